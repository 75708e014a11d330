//! Decides what may be signed, and keeps count in a file of the sweeper's own.
//!
//! Caps that were counted in the database could be reset by whoever can write to it. A charge is the
//! most that a transaction can cost or move, and is on disk before its signature leaves the process.

use std::{
    collections::{HashMap, HashSet},
    fs::{File, OpenOptions},
    io::{Read, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use alloy::primitives::U256;
use anyhow::{Context, Result, anyhow};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::mandate::{Mandate, Terms};
use crate::model::{Address, AssetId, ChainId, Hash};

pub struct Guard {
    log: File,
    unwritten: Vec<u8>,
    revoked: HashSet<Hash>,
    /// What each transaction was charged so far. A replacement pays only the difference.
    charged: HashMap<Purpose, Spend>,
    fees: HashMap<Pot, U256>,
    moved: HashMap<(Pot, AssetId, Option<Address>), U256>,
}

/// One nonce, used for one end. At most one of the transactions signed for it can be mined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Purpose {
    pub chain: ChainId,
    pub sender: Address,
    pub nonce: u64,
    /// The deposit address that is being swept.
    pub address: Address,
    pub asset: AssetId,
    pub treasury: Address,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Spend {
    pub amount: U256,
    /// Gas, and a top-up's value.
    pub fees: U256,
}

/// What a cap applies to. All of a chain's policies share the day, so a second one adds nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Pot {
    Day(ChainId, i64),
    Batch(Hash),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Charge(Pot, Purpose, Spend),
    Revoke(Hash),
}

impl Guard {
    /// Opens or creates the log, and locks it against a second sweeper.
    pub fn open(path: &Path) -> Result<Self> {
        let opened = || {
            let mut log = OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path)?;
            log.try_lock().map_err(|_| anyhow!("another sweeper is using it"))?;
            File::open(std::path::absolute(path)?.parent().context("it is not a file name")?)?.sync_all()?;
            let mut text = Vec::new();
            log.read_to_end(&mut text)?;
            // A line that a crash cut short was never acted on.
            text.truncate(memchr::memrchr(b'\n', &text).map_or(0, |end| end + 1));
            log.set_len(text.len() as u64)?;
            let (unwritten, revoked, charged, fees, moved) = Default::default();
            let mut guard = Self { log, unwritten, revoked, charged, fees, moved };
            for line in serde_json::Deserializer::from_slice(&text).into_iter() {
                guard.apply(&line?);
            }
            anyhow::Ok(guard)
        };
        opened().with_context(|| format!("cannot use the spending log {}", path.display()))
    }

    /// From now on the mandate is void, whatever the database comes to say.
    pub(super) fn revoke(&mut self, digest: Hash) -> Result<()> {
        if self.revoked.contains(&digest) { Ok(()) } else { self.record(&Line::Revoke(digest)) }
    }

    pub(super) fn is_in_force(&self, mandate: &Mandate, now: Timestamp) -> bool {
        now < mandate.terms.expires_at() && !self.revoked.contains(&mandate.digest)
    }

    /// What the mandate still allows for this asset at this address, if it covers them at all.
    pub(super) fn room(
        &self,
        mandate: &Mandate,
        chain: ChainId,
        address: Address,
        asset: AssetId,
        now: Timestamp,
    ) -> Option<Spend> {
        let cap = mandate.terms.cap(address, asset).filter(|_| self.is_in_force(mandate, now))?;
        let moved = self.moved.get(&Pot::of(mandate, chain, now).account(asset, address)).copied().unwrap_or_default();
        Some(Spend { amount: cap.0.saturating_sub(moved), fees: self.fees_left(mandate, chain, now) })
    }

    fn fees_left(&self, mandate: &Mandate, chain: ChainId, now: Timestamp) -> U256 {
        mandate
            .terms
            .fee_cap()
            .0
            .saturating_sub(self.fees.get(&Pot::of(mandate, chain, now)).copied().unwrap_or_default())
    }

    /// Charges the transaction to the first of these approved mandates that allows it, if one does.
    pub(super) fn charge(
        &mut self,
        mandates: &[Mandate],
        purpose: Purpose,
        spend: Spend,
        max_fee_per_gas: u128,
        now: Timestamp,
    ) -> Result<bool> {
        let before = self.charged.get(&purpose).copied().unwrap_or_default();
        let more =
            Spend { amount: spend.amount.saturating_sub(before.amount), fees: spend.fees.saturating_sub(before.fees) };
        // Every later top-up waits behind this one's nonce, so any mandate in force may pay to raise its fees.
        let unblocks = purpose.sender != purpose.address && self.charged.contains_key(&purpose);
        let allows = |mandate: &&Mandate| {
            let room = self.room(mandate, purpose.chain, purpose.address, purpose.asset, now);
            let covers =
                mandate.terms.treasury() == purpose.treasury && room.is_some_and(|room| more.amount <= room.amount);
            (covers || (unblocks && self.is_in_force(mandate, now)))
                && max_fee_per_gas <= mandate.terms.max_fee_per_gas()
                && more.fees <= self.fees_left(mandate, purpose.chain, now)
        };
        let Some(mandate) = mandates.iter().find(allows) else { return Ok(false) };
        self.record(&Line::Charge(Pot::of(mandate, purpose.chain, now), purpose, more))?;
        Ok(true)
    }

    /// Call it before any signature is stored or sent.
    pub(super) fn flush(&mut self) -> Result<()> {
        if !self.unwritten.is_empty() {
            let whole = self.log.metadata()?.len();
            if let Err(error) = self.log.write_all(&self.unwritten).and_then(|()| self.log.sync_data()) {
                self.log.set_len(whole)?;
                return Err(error).context("cannot write the spending log");
            }
            self.unwritten.clear();
        }
        Ok(())
    }

    fn record(&mut self, line: &Line) -> Result<()> {
        writeln!(self.unwritten, "{}", serde_json::to_string(line)?)?;
        self.apply(line);
        Ok(())
    }

    fn apply(&mut self, line: &Line) {
        let add = |total: &mut U256, more| *total = total.saturating_add(more);
        match *line {
            Line::Revoke(digest) => _ = self.revoked.insert(digest),
            Line::Charge(pot, purpose, Spend { amount, fees }) => {
                let charged = self.charged.entry(purpose).or_default();
                add(&mut charged.amount, amount);
                add(&mut charged.fees, fees);
                add(self.fees.entry(pot).or_default(), fees);
                add(self.moved.entry(pot.account(purpose.asset, purpose.address)).or_default(), amount);
            }
        }
    }
}

impl Pot {
    fn of(mandate: &Mandate, chain: ChainId, now: Timestamp) -> Self {
        match mandate.terms {
            Terms::Policy(_) => Self::Day(chain, now.as_second().div_euclid(86_400)),
            Terms::Batch(_) => Self::Batch(mandate.digest),
        }
    }

    /// A day's cap is for an asset, and a batch's for an asset at one address.
    fn account(self, asset: AssetId, address: Address) -> (Self, AssetId, Option<Address>) {
        (self, asset, matches!(self, Self::Batch(_)).then_some(address))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sweep::mandate::{AssetCap, BatchItem, SweepBatch, SweepPolicy};

    const TREASURY: Address = Address::repeat_byte(1);
    const USER: Address = Address::repeat_byte(2);
    const PURPOSE: Purpose = Purpose {
        chain: ChainId(1),
        sender: USER,
        nonce: 0,
        address: USER,
        asset: AssetId::Native,
        treasury: TREASURY,
    };

    fn mandate(terms: Terms) -> [Mandate; 1] {
        [Mandate { digest: Hash::repeat_byte(9), terms, signers: Default::default() }]
    }

    /// 100 a day, for 10 in fees at 5 a unit of gas, for three days.
    fn policy() -> [Mandate; 1] {
        let assets = vec![AssetCap { token: Address::ZERO, dailyCap: U256::from(100) }];
        let (max_fee, fee_cap) = (U256::from(5), U256::from(10));
        mandate(Terms::Policy(SweepPolicy {
            treasury: TREASURY,
            assets,
            maxFeePerGas: max_fee,
            dailyFeeCap: fee_cap,
            expiry: 3 * 86_400,
        }))
    }

    fn charge(guard: &mut Guard, mandates: &[Mandate], purpose: Purpose, (amount, fees): (u64, u64), day: i64) -> bool {
        let spend = Spend { amount: U256::from(amount), fees: U256::from(fees) };
        let allowed = guard.charge(mandates, purpose, spend, 5, Timestamp::from_second(day * 86_400).unwrap()).unwrap();
        guard.flush().unwrap();
        allowed
    }

    fn log() -> (tempfile::NamedTempFile, Guard) {
        let file = tempfile::NamedTempFile::new().unwrap();
        let guard = Guard::open(file.path()).unwrap();
        (file, guard)
    }

    #[test]
    fn a_policy_allows_only_its_own_terms() {
        let (_file, mut guard) = log();
        for (case, purpose, spend, day) in [
            ("another treasury", Purpose { treasury: USER, ..PURPOSE }, (1, 1), 0),
            ("another asset", Purpose { asset: AssetId::Token(USER), ..PURPOSE }, (1, 1), 0),
            ("over the daily cap", PURPOSE, (101, 1), 0),
            ("over the fee cap", PURPOSE, (1, 11), 0),
            ("expired", PURPOSE, (1, 1), 3),
        ] {
            assert!(!charge(&mut guard, &policy(), purpose, spend, day), "{case}");
        }
        assert!(!guard.charge(&policy(), PURPOSE, Spend::default(), 6, Timestamp::UNIX_EPOCH).unwrap(), "too dear");
        assert!(charge(&mut guard, &policy(), PURPOSE, (100, 10), 0));
    }

    #[test]
    fn caps_and_revocations_outlast_a_crash_and_a_replacement_pays_the_difference() {
        let (mut file, mut guard) = log();
        assert!(Guard::open(file.path()).is_err(), "a second sweeper");
        assert!(charge(&mut guard, &policy(), PURPOSE, (60, 4), 0));
        assert!(charge(&mut guard, &policy(), PURPOSE, (60, 7), 0));
        drop(guard);
        std::io::Seek::seek(&mut file, std::io::SeekFrom::End(0)).unwrap();
        file.write_all(b"{\"charge\":[{\"da").unwrap();

        let (mut guard, next) = (Guard::open(file.path()).unwrap(), Purpose { nonce: 1, ..PURPOSE });
        assert!(!charge(&mut guard, &policy(), next, (41, 1), 0) && !charge(&mut guard, &policy(), next, (1, 4), 0));
        assert!(charge(&mut guard, &policy(), next, (40, 3), 0));
        assert!(charge(&mut guard, &policy(), Purpose { nonce: 2, ..PURPOSE }, (100, 10), 1), "a new day");
        guard.revoke(policy()[0].digest).and_then(|()| guard.flush()).unwrap();
        drop(guard);
        assert!(!charge(&mut Guard::open(file.path()).unwrap(), &policy(), Purpose { nonce: 3, ..PURPOSE }, (1, 1), 2));
    }

    #[test]
    fn any_mandate_may_raise_the_fees_of_a_top_up_but_not_begin_one() {
        let (_file, mut guard) = log();
        let (top_up, mut other) = (Purpose { sender: Address::repeat_byte(3), ..PURPOSE }, policy());
        if let Terms::Policy(policy) = &mut other[0].terms {
            policy.treasury = USER;
        }
        assert!(!charge(&mut guard, &other, top_up, (0, 1), 0));
        assert!(charge(&mut guard, &policy(), top_up, (0, 1), 0) && charge(&mut guard, &other, top_up, (0, 2), 0));
        assert!(!charge(&mut guard, &other, top_up, (0, 11), 0));
    }

    #[test]
    fn a_batch_runs_once() {
        let items = vec![BatchItem { from: USER, token: Address::ZERO, amount: U256::from(50) }];
        let (id, max_fee, fee_cap) = (Hash::ZERO, U256::from(5), U256::from(10));
        let batch = mandate(Terms::Batch(SweepBatch {
            id,
            treasury: TREASURY,
            items,
            maxFeePerGas: max_fee,
            feeCap: fee_cap,
            expiry: u64::MAX,
        }));
        let (_file, mut guard) = log();
        assert!(!charge(&mut guard, &batch, Purpose { address: TREASURY, ..PURPOSE }, (1, 1), 0), "not in the batch");
        assert!(charge(&mut guard, &batch, PURPOSE, (50, 1), 0));
        assert!(!charge(&mut guard, &batch, Purpose { nonce: 1, ..PURPOSE }, (1, 1), 1), "again, the next day");
    }
}
