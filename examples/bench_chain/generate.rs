//! Mainnet's mix of transactions, with deposits and decoys planted in it.

use alloy::primitives::{Address, B256, Bytes, U256, address, keccak256};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};
use serde::Serialize;

use crate::{
    Options,
    chain::{Block, Body, Call, CallKind, Log, Transaction, Withdrawal},
};

pub const CHAIN_ID: u64 = 1;
/// Both have 6 decimals.
pub const TOKENS: [(&str, Address); 2] = [
    ("USDT", address!("dAC17F958D2ee523a2206206994597C13D831ec7")),
    ("USDC", address!("A0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48")),
];
const GENESIS_TIME: u64 = 1_767_225_600;

#[derive(Serialize)]
pub struct Deposit {
    tx_hash: B256,
    kind: &'static str,
    address: Address,
    asset: &'static str,
    amount_raw: String,
}

struct Generator<'a> {
    options: &'a Options,
    rng: StdRng,
    deposits: Vec<Deposit>,
}

/// The blocks from genesis on, and the deposits in them.
pub fn chain(options: &Options) -> (Vec<Block>, Vec<Deposit>) {
    let mut generator = Generator { options, rng: StdRng::seed_from_u64(options.seed), deposits: Vec::new() };
    let mut blocks = vec![Block::genesis(CHAIN_ID, GENESIS_TIME)];
    for number in 1..=options.blocks {
        blocks.push(blocks[blocks.len() - 1].child(generator.body(number)));
    }
    (blocks, generator.deposits)
}

pub fn watched(seed: u64, user: u64) -> Address {
    Address::from_word(keccak256([seed.to_be_bytes(), user.to_be_bytes()].concat()))
}

impl Generator<'_> {
    fn body(&mut self, number: u64) -> Body {
        let mut transactions: Vec<_> = (0..self.rng.random_range(118..=238)).map(|_| self.ordinary()).collect();
        for _ in 0..self.rng.random_range(0..=2 * self.options.deposits) {
            transactions.push(self.deposit());
        }
        if self.rng.random_ratio(1, 2) {
            transactions.push(self.internal_deposit());
        }
        transactions.extend([self.decoy(), self.decoy(), self.decoy()]);
        transactions.shuffle(&mut self.rng);
        let withdrawals = (number * 16..(number + 1) * 16).map(|index| Withdrawal {
            index,
            to: self.stranger(),
            gwei: self.rng.random_range(1..20_000_000),
        });
        Body { withdrawals: withdrawals.collect(), transactions, salt: 0 }
    }

    fn ordinary(&mut self) -> Transaction {
        let (nonce, from, to, amount) = (self.nonce(), self.stranger(), self.stranger(), self.amount());
        let transaction = match self.rng.random_range(0..100) {
            0..30 => Transaction::payment(nonce, from, to, amount),
            30..54 => Transaction::token_transfer(nonce, self.any_token(), from, to, amount),
            _ => self.contract_call(from, to),
        };
        if self.rng.random_ratio(3, 100) { transaction.failed() } else { transaction }
    }

    fn contract_call(&mut self, from: Address, contract: Address) -> Transaction {
        let value = if self.rng.random_ratio(1, 4) { self.amount() } else { U256::ZERO };
        let calls: Vec<_> = (0..self.rng.random_range(0..=9)).map(|_| self.inner_call(contract)).collect();
        let call = Call { input: self.words(0, 36, 4), ..Call::new(from, contract, value).calling(calls) };
        let logs = (0..self.rng.random_range(0..=9)).map(|_| self.log()).collect();
        Transaction { logs, ..Transaction::new(self.nonce(), call) }
    }

    fn inner_call(&mut self, from: Address) -> Call {
        let to = self.stranger();
        let call = Call { input: self.words(0, 4, 4), ..Call::new(from, to, U256::ZERO) };
        match self.rng.random_range(0..10) {
            0 => Call::new(from, to, self.amount()),
            1..4 => call.of_kind(CallKind::StaticCall),
            4..7 => call.calling([self.inner_call(to).of_kind(CallKind::DelegateCall)]),
            _ => call,
        }
    }

    fn log(&mut self) -> Log {
        if self.rng.random_ratio(1, 3) {
            return Log::transfer(self.any_token(), self.stranger(), self.stranger(), self.amount());
        }
        let mut topics = vec![B256::from(self.rng.random::<[u8; 32]>())];
        topics.extend((0..self.rng.random_range(0..=3)).map(|_| self.stranger().into_word()));
        Log { address: self.stranger(), topics, data: self.words(1, 5, 0) }
    }

    fn deposit(&mut self) -> Transaction {
        let (nonce, from, to, amount) = (self.nonce(), self.stranger(), self.user(), self.amount());
        let (symbol, token) = TOKENS[self.rng.random_range(0..TOKENS.len())];
        let (kind, asset, transaction) = match self.rng.random_range(0..5) {
            0..2 => ("native", "ETH", Transaction::payment(nonce, from, to, amount)),
            2..4 => ("token", symbol, Transaction::token_transfer(nonce, token, from, to, amount)),
            _ => {
                let router = self.stranger();
                let mut transaction = self.contract_call(from, router);
                transaction.logs.push(Log::transfer(token, router, to, amount));
                ("token", symbol, transaction)
            }
        };
        self.plant(transaction, kind, to, asset, amount)
    }

    fn internal_deposit(&mut self) -> Transaction {
        let (from, wallet, to, amount) = (self.stranger(), self.stranger(), self.user(), self.amount());
        let call = Call::new(from, wallet, U256::ZERO).calling([Call::new(wallet, to, amount)]);
        let transaction = Transaction::new(self.nonce(), call);
        self.plant(transaction, "internal", to, "ETH", amount)
    }

    /// Looks like a deposit and is none.
    fn decoy(&mut self) -> Transaction {
        let (nonce, from, to, amount) = (self.nonce(), self.stranger(), self.user(), self.amount());
        let (listed, other) = (TOKENS[0].1, self.stranger());
        let call = Call::new(from, other, U256::ZERO);
        match self.rng.random_range(0..6) {
            0 => Transaction::payment(nonce, from, to, amount).failed(),
            1 => Transaction::token_transfer(nonce, listed, from, to, amount).failed(),
            2 => Transaction::token_transfer(nonce, listed, from, to, U256::ZERO),
            3 => Transaction::token_transfer(nonce, other, from, to, amount),
            4 => {
                Transaction { logs: vec![Log::nft_transfer(other, from, to, amount)], ..Transaction::new(nonce, call) }
            }
            _ => {
                let undone = Call::new(other, other, U256::ZERO).calling([Call::new(other, to, amount)]).reverted();
                Transaction::new(nonce, call.calling([undone]))
            }
        }
    }

    fn plant(
        &mut self,
        it: Transaction,
        kind: &'static str,
        address: Address,
        asset: &'static str,
        amount: U256,
    ) -> Transaction {
        self.deposits.push(Deposit {
            tx_hash: it.hash(CHAIN_ID),
            kind,
            address,
            asset,
            amount_raw: amount.to_string(),
        });
        it
    }

    fn any_token(&mut self) -> Address {
        TOKENS.get(self.rng.random_range(0..6)).map_or_else(|| self.stranger(), |token| token.1)
    }

    fn user(&mut self) -> Address {
        watched(self.options.seed, self.rng.random_range(0..self.options.addresses))
    }

    fn stranger(&mut self) -> Address {
        Address::from(self.rng.random::<[u8; 20]>())
    }

    fn nonce(&mut self) -> u64 {
        self.rng.random_range(0..50_000)
    }

    /// Of any magnitude, some past 64 bits.
    fn amount(&mut self) -> U256 {
        U256::from(self.rng.random::<u128>() >> self.rng.random_range(56..108)) + U256::ONE
    }

    /// Between `least` and `most` words of noise, after a selector of this many bytes.
    fn words(&mut self, least: usize, most: usize, selector_bytes: usize) -> Bytes {
        let mut bytes = vec![0; selector_bytes + 32 * self.rng.random_range(least..=most)];
        self.rng.fill(bytes.as_mut_slice());
        bytes.into()
    }
}
