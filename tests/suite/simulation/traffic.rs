//! What people do on the chain. An order becomes a transaction for the product to read and, written down
//! separately, the moves of value that the model adds up.

use alloy::primitives::{Address, B256, U256, address};

use super::dice::Dice;
use crate::chain::{Call, CallKind, Log, Transaction};

/// An asset is named by its contract.
pub const NATIVE: Address = Address::ZERO;
pub const TOKEN: Address = Address::repeat_byte(0x70);
pub const OTHER_TOKEN: Address = Address::repeat_byte(0x71);
const UNLISTED_TOKEN: Address = Address::repeat_byte(0x72);
pub const ASSETS: [Address; 3] = [NATIVE, TOKEN, OTHER_TOKEN];

pub const HOUSE: Address = Address::repeat_byte(0x40);
pub const STRANGER: Address = Address::repeat_byte(0x50);
pub const CONTRACT: Address = Address::repeat_byte(0x60);
const INNER_CONTRACT: Address = Address::repeat_byte(0x61);
const NATIVE_LOG_EMITTER: Address = address!("fffffffffffffffffffffffffffffffffffffffe");
/// Where new value comes from, and where fees go.
pub const NOBODY: Address = Address::ZERO;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    pub tx_hash: Option<B256>,
    pub shown_by: ShownBy,
    pub asset: Address,
    pub from: Address,
    pub to: Address,
    pub amount: U256,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShownBy {
    BlockOrReceipt,
    /// A contract's payment, on a chain that logs it.
    NativeLog,
    Trace,
    Balance,
}

/// A signed transaction. What comes of it depends on the block that it lands in.
#[derive(Clone, Copy, Debug)]
pub struct Order {
    pub nonce: u64,
    kind: Kind,
    pub from: Address,
    to: Address,
    asset: Address,
    units: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Transfer,
    /// A contract pays once or several times.
    Payout,
    SelfDestruct,
    Mint,
    /// Each looks like a deposit somewhere, and is none.
    Decoys,
}

/// Base units of this many units.
pub fn amount(asset: Address, units: u64) -> U256 {
    U256::from(units) * U256::from(if asset == NATIVE { 10u64.pow(15) } else { 10u64.pow(6) })
}

impl Order {
    pub fn transfer(from: Address, to: Address, asset: Address, units: u64) -> Self {
        Self { nonce: 0, kind: Kind::Transfer, from, to, asset, units }
    }

    /// In the native coin, so that only a trace shows it.
    pub fn payout(to: Address) -> Self {
        Self { kind: Kind::Payout, ..Self::transfer(STRANGER, to, NATIVE, 20) }
    }

    pub fn numbered(self, nonce: u64) -> Self {
        Self { nonce, ..self }
    }

    /// `ours` may be paid. Only those `issued` pay each other, as the others are strangers until they are imported.
    pub fn roll(dice: &mut Dice, nonce: u64, ours: &[Address], issued: &[Address]) -> Self {
        let asset = dice.weighted(&[(3, NATIVE), (2, TOKEN), (1, OTHER_TOKEN)]);
        // Equal amounts must not pass for one deposit.
        let units = if dice.chance(30) { 10 } else { dice.roll(1..=100) };
        let to = *dice.pick(ours);
        let payment = Self::transfer(STRANGER, to, asset, units).numbered(nonce);
        let spending = Self { from: to, to: STRANGER, units: dice.roll(1..=12), ..payment };
        let neighbour = dice.any(issued).copied().unwrap_or(STRANGER);
        dice.weighted(&[
            (6, payment),
            (6, Self { kind: Kind::Payout, ..payment }),
            (1, Self { kind: Kind::SelfDestruct, asset: NATIVE, ..payment }),
            (1, Self { kind: Kind::Mint, asset: TOKEN, ..payment }),
            (2, Self { kind: Kind::Decoys, ..payment }),
            (1, Self { from: HOUSE, ..payment }),
            (5, spending),
            (2, Self { from: neighbour, to, ..spending }),
            (1, Self { to, ..spending }),
        ])
    }

    pub fn execute(&self, dice: &mut Dice, chain_id: u64, logs_native: bool, fails: bool) -> (Transaction, Vec<Move>) {
        let mut paid = Vec::new();
        let mut transaction = self.transaction(dice, &mut paid);
        if fails {
            (transaction, paid) = (transaction.failed(), Vec::new());
        }
        let tx_hash = Some(transaction.hash(chain_id));
        let mut moves = Vec::new();
        for (from, to, amount) in paid {
            let shown_by = match (self.asset, self.kind) {
                (NATIVE, Kind::Payout | Kind::SelfDestruct) if logs_native => ShownBy::NativeLog,
                (NATIVE, Kind::Payout | Kind::SelfDestruct) => ShownBy::Trace,
                _ => ShownBy::BlockOrReceipt,
            };
            if self.asset == NATIVE && logs_native && from != to {
                transaction.logs.push(Log::transfer(NATIVE_LOG_EMITTER, from, to, amount));
            }
            moves.push(Move { tx_hash, shown_by, asset: self.asset, from, to, amount });
        }
        let (shown_by, amount) = (ShownBy::BlockOrReceipt, transaction.fee());
        moves.push(Move { tx_hash, shown_by, asset: NATIVE, from: self.from, to: NOBODY, amount });
        (transaction, moves)
    }

    /// Notes who paid whom how much, if it succeeds.
    fn transaction(&self, dice: &mut Dice, paid: &mut Vec<(Address, Address, U256)>) -> Transaction {
        let Self { nonce, kind, from, to, asset, units } = *self;
        let value = amount(asset, units);
        let calling = |calls: Vec<Call>| Transaction::new(nonce, Call::new(from, CONTRACT, U256::ZERO).calling(calls));
        let logging = |logs: Vec<Log>| Transaction { logs, ..calling(Vec::new()) };
        match kind {
            Kind::Transfer => {
                paid.push((from, to, value));
                match asset {
                    NATIVE => Transaction::payment(nonce, from, to, value),
                    token => Transaction::token_transfer(nonce, token, from, to, value),
                }
            }
            Kind::Payout => {
                for _ in 0..dice.weighted(&[(3, 1), (2, 2), (1, 3)]) {
                    let value = if dice.chance(35) { amount(asset, dice.roll(1..=100)) } else { value };
                    paid.push((CONTRACT, to, value));
                }
                match asset {
                    NATIVE => calling(paid.iter().map(|&(from, to, value)| Call::new(from, to, value)).collect()),
                    token => {
                        logging(paid.iter().map(|&(from, to, value)| Log::transfer(token, from, to, value)).collect())
                    }
                }
            }
            Kind::SelfDestruct => {
                paid.push((INNER_CONTRACT, to, value));
                let last_act = Call::new(INNER_CONTRACT, to, value).of_kind(CallKind::SelfDestruct);
                calling(vec![Call::new(CONTRACT, INNER_CONTRACT, U256::ZERO).calling([last_act])])
            }
            Kind::Mint => {
                paid.push((NOBODY, to, value));
                logging(vec![Log::transfer(asset, NOBODY, to, value)])
            }
            Kind::Decoys => {
                let payment = Call::new(INNER_CONTRACT, to, amount(NATIVE, units));
                let calls = vec![
                    Call::new(CONTRACT, INNER_CONTRACT, U256::ZERO).calling([payment.clone()]).reverted(),
                    payment.clone().of_kind(CallKind::DelegateCall),
                    payment.clone().of_kind(CallKind::CallCode),
                    payment.reverted(),
                ];
                let logs = vec![
                    Log::transfer(UNLISTED_TOKEN, from, to, value),
                    Log::nft_transfer(TOKEN, from, to, value),
                    Log::transfer(TOKEN, from, to, U256::ZERO),
                ];
                // The call of `transfer` succeeds, and returns false.
                let unpaid = Transaction::token_transfer(nonce, TOKEN, from, to, value);
                Transaction { logs, call: unpaid.call.calling(calls), ..unpaid }
            }
        }
    }
}
