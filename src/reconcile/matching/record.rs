//! A row, and a finding about rows, in 32 bytes each.

use std::{hash::BuildHasher, ops::Range};

use anyhow::Result;
use hashbrown::DefaultHashBuilder;
use polyval::{BLOCK_SIZE, Polyval, universal_hash::UniversalHash};

use super::shelves::{SHELVES, Shelves, Slot, Stocker};
use crate::reconcile::{Outcome, read::Spot, settings::Settings};

const WAITING_BYTES: usize = 8 << 10;
const NOWHERE: Spot = Spot { source: u16::MAX, offset: 0, line: 0 };

/// All rows, shelved by key.
pub struct Records {
    shelves: Shelves,
    /// POLYVAL under a key drawn for this run: two different rows of n 16-byte blocks have the same fingerprint
    /// with a probability of at most n / 2^128, however they were chosen.
    fingerprints: Polyval,
    /// This one only brings rows together. It never decides a match.
    keys: DefaultHashBuilder,
}

/// One thread's way to add to them.
pub struct Recorder<'a> {
    records: &'a Records,
    stocker: Stocker<'a>,
    fingerprints: Polyval,
    values: Vec<u8>,
    waiting: Vec<Waiting>,
    hashed: Vec<(usize, Slot)>,
}

struct Waiting {
    spot: Spot,
    pairing: Pairing,
    key_bytes: Option<usize>,
    values: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairing {
    ByFingerprint,
    /// It is never a plain match, so it must be looked at.
    ByValues,
    /// It has no outcome of its own, but may explain that of another row.
    OnlyAsEvidence,
}

pub struct Record {
    /// Of the key and the compared values.
    pub fingerprint: u128,
    pub spot: Spot,
    /// 30 bits of the key's hash.
    pub tag: u32,
    pub pairing: Pairing,
}

/// What the matcher decided about a row, or a pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Finding {
    pub outcome: Outcome,
    pub chain: Option<Spot>,
    pub ledger: Option<Spot>,
    /// The source and line of the booking that a duplicate repeats.
    pub original: Option<(u16, u32)>,
    /// Whether the values differ, within their tolerance.
    pub tolerated: bool,
    /// Whether it is part of a sum, and whether another finding counts for that sum.
    pub summed: bool,
    pub continued: bool,
    /// Whether the other side has rows with this key.
    pub key_known: bool,
}

impl Records {
    pub fn new(settings: &Settings) -> Self {
        let shelves = Shelves::new(settings.memory_for_rows() / 8 * 7, &settings.scratch);
        Self {
            shelves,
            fingerprints: Polyval::new(&rand::random::<[u8; 16]>().into()),
            keys: DefaultHashBuilder::default(),
        }
    }

    pub fn recorder(&self) -> Recorder<'_> {
        let (stocker, fingerprints) = (self.shelves.stocker(), self.fingerprints.clone());
        Recorder { records: self, stocker, fingerprints, values: Vec::new(), waiting: Vec::new(), hashed: Vec::new() }
    }

    pub(super) fn take(&self, shelf: usize, slots: &mut Vec<Slot>) -> Result<()> {
        self.shelves.take(shelf, slots)
    }
}

impl Recorder<'_> {
    /// `values` start with the key's `key_bytes`. They must start with a byte that is not zero and tell their own
    /// length, since they are padded with zeros.
    #[inline(always)]
    pub fn add(&mut self, spot: Spot, values: &[u8], key_bytes: Option<usize>, pairing: Pairing) -> Result<()> {
        let start = self.values.len();
        self.values.extend_from_slice(values);
        self.values.extend_from_slice(&[0; BLOCK_SIZE]);
        self.values.truncate(start + values.len().next_multiple_of(BLOCK_SIZE));
        self.waiting.push(Waiting { spot, pairing, key_bytes, values: start..self.values.len() });
        if self.values.len() < WAITING_BYTES { Ok(()) } else { self.flush() }
    }

    /// A CPU stalls when it reads in wide steps what it has just written in narrow ones, and stalls for long if a
    /// write to a shelf is still on its way to memory. So rows are hashed, and then shelved, many at a time.
    fn flush(&mut self) -> Result<()> {
        let keys = &self.records.keys;
        for row in self.waiting.drain(..) {
            let values = &self.values[row.values];
            let hash = row.key_bytes.map_or_else(|| keys.hash_one(row.spot), |bytes| keys.hash_one(&values[..bytes]));
            self.fingerprints.update_padded(values);
            let mut slot = Slot::default();
            slot[..16].copy_from_slice(&self.fingerprints.finalize_reset());
            slot[16..28].copy_from_slice(&pack(row.spot));
            slot[28..].copy_from_slice(&((hash >> 32) as u32 & !3 | row.pairing as u32).to_le_bytes());
            self.hashed.push((hash as usize % SHELVES, slot));
        }
        self.values.clear();
        self.hashed.drain(..).try_for_each(|(shelf, slot)| self.stocker.add(shelf, slot))
    }

    pub fn finish(mut self) -> Result<()> {
        self.flush()?;
        self.stocker.finish()
    }
}

impl Record {
    #[inline]
    pub fn equals(&self, other: &Self) -> bool {
        self.fingerprint == other.fingerprint
            && self.pairing == Pairing::ByFingerprint
            && other.pairing == Pairing::ByFingerprint
    }
}

impl From<&Slot> for Record {
    #[inline(always)]
    fn from(slot: &Slot) -> Self {
        let tail = u32::from_le_bytes(part(slot, 28));
        let pairing = match tail & 3 {
            0 => Pairing::ByFingerprint,
            1 => Pairing::ByValues,
            _ => Pairing::OnlyAsEvidence,
        };
        Self { fingerprint: u128::from_le_bytes(part(slot, 0)), spot: unpack(part(slot, 16)), tag: tail >> 2, pairing }
    }
}

impl Finding {
    pub fn new(outcome: Outcome, chain: Option<Spot>, ledger: Option<Spot>) -> Self {
        Self {
            outcome,
            chain,
            ledger,
            original: None,
            tolerated: false,
            summed: false,
            continued: false,
            key_known: false,
        }
    }

    pub fn is_exact_match(&self) -> bool {
        self.outcome == Outcome::Matched && !self.tolerated && !self.summed
    }

    /// Its place among the findings.
    pub(super) fn position(&self) -> (bool, Spot) {
        (self.ledger.is_none(), self.ledger.or(self.chain).unwrap_or(NOWHERE))
    }
}

impl From<Finding> for Slot {
    fn from(finding: Finding) -> Self {
        let (source, line) = finding.original.unwrap_or((NOWHERE.source, 0));
        let flags = [finding.tolerated, finding.summed, finding.continued, finding.key_known];
        let mut slot = Slot::default();
        slot[..12].copy_from_slice(&pack(finding.chain.unwrap_or(NOWHERE)));
        slot[12..24].copy_from_slice(&pack(finding.ledger.unwrap_or(NOWHERE)));
        slot[24..26].copy_from_slice(&source.to_le_bytes());
        slot[26..30].copy_from_slice(&line.to_le_bytes());
        slot[30] = finding.outcome as u8;
        slot[31] = flags.iter().zip(0..).map(|(&flag, bit)| u8::from(flag) << bit).sum();
        slot
    }
}

impl From<&Slot> for Finding {
    fn from(slot: &Slot) -> Self {
        let [chain, ledger] = [0, 12].map(|start| Some(unpack(part(slot, start))).filter(|&spot| spot != NOWHERE));
        let original = (u16::from_le_bytes(part(slot, 24)), u32::from_le_bytes(part(slot, 26)));
        let [tolerated, summed, continued, key_known] = [0, 1, 2, 3].map(|bit| slot[31] >> bit & 1 == 1);
        let outcome = Outcome::from_repr(slot[30]).expect("it was stored from an outcome");
        let original = Some(original).filter(|&(source, _)| source != NOWHERE.source);
        Self { outcome, chain, ledger, original, tolerated, summed, continued, key_known }
    }
}

/// 48 bits of offset are 256 TiB.
#[inline(always)]
fn pack(spot: Spot) -> [u8; 12] {
    let mut bytes = [0; 12];
    bytes[..8].copy_from_slice(&(spot.offset << 16 | u64::from(spot.source)).to_le_bytes());
    bytes[8..].copy_from_slice(&spot.line.to_le_bytes());
    bytes
}

#[inline(always)]
fn unpack(bytes: [u8; 12]) -> Spot {
    let word = u64::from_le_bytes(part(&bytes, 0));
    Spot { source: word as u16, offset: word >> 16, line: u32::from_le_bytes(part(&bytes, 8)) }
}

#[inline(always)]
fn part<const N: usize>(bytes: &[u8], start: usize) -> [u8; N] {
    std::array::from_fn(|index| bytes[start + index])
}
