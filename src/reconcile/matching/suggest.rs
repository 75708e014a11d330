//! Proposes pairs among the rows that found no partner, in case a key is missing or mistyped.
//! A suggestion changes no outcome.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashMap};

use crate::reconcile::{
    Side,
    mapping::Mapping,
    read::{Entry, Spot},
};

/// With more rows than this left over, the fault is not one of typing.
const MAX_LEFTOVERS: usize = 100_000;
/// More rows than this that look alike say nothing about each other.
const MAX_ALIKE: usize = 64;
const MAX_TYPOS: usize = 4;
/// The letters at one end of a long key, which two keys do not share by chance.
const END_LETTERS: usize = 16;

#[derive(Default)]
pub struct Leftovers {
    rows: Vec<Leftover>,
    too_many: bool,
    hasher: DefaultHashBuilder,
}

struct Leftover {
    spot: Spot,
    side: Side,
    key: Vec<u8>,
    /// A hash of the compared values.
    values: u64,
}

#[derive(Default)]
pub struct Suggestions {
    /// For either row of a pair, the other.
    pub pairs: HashMap<Spot, Suggestion>,
    pub given_up: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Suggestion {
    pub other: Spot,
    pub reason: &'static str,
}

impl Leftovers {
    pub fn add(&mut self, side: Side, entry: &Entry, mapping: &Mapping) {
        self.too_many |= self.rows.len() == MAX_LEFTOVERS;
        if !self.too_many {
            let (key, values) = entry.values.split_at(mapping.keys);
            let key = key.iter().flat_map(|value| value.letters()).take(256).collect();
            self.rows.push(Leftover { spot: entry.spot, side, key, values: self.hasher.hash_one(values) });
        }
    }

    pub fn suggest(mut self) -> Suggestions {
        let mut found = Suggestions { pairs: HashMap::new(), given_up: self.too_many };
        if self.too_many {
            return found;
        }
        self.rows.sort_unstable_by_key(|row| row.spot);
        let by_values = |row: &Leftover| Some(row.values);
        found.add(&self.rows, by_values, "the same values, and nearly the same key", |a, b, _| are_near(a, b));
        found.add(&self.rows, by_values, "the same values, and a key is missing", |a, b, _| {
            a.is_empty() || b.is_empty()
        });
        found.add(&self.rows, by_values, "the same values, which no other leftover has", |_, _, alike| alike == 2);
        let long = |row: &&Leftover| row.key.len() >= 2 * END_LETTERS;
        let start = |row: &Leftover| Some(row).filter(long).map(|row| self.hasher.hash_one(&row.key[..END_LETTERS]));
        let end = |row: &Leftover| {
            Some(row).filter(long).map(|row| self.hasher.hash_one(&row.key[row.key.len() - END_LETTERS..]))
        };
        found.add(&self.rows, start, "nearly the same key", |a, b, alike| alike == 2 && are_near(a, b));
        found.add(&self.rows, end, "nearly the same key", |a, b, alike| alike == 2 && are_near(a, b));
        found
    }
}

impl Suggestions {
    /// Among the rows with the same `likeness`, pairs those whose keys `fit`, which is also told how many are alike.
    fn add(
        &mut self,
        rows: &[Leftover],
        likeness: impl Fn(&Leftover) -> Option<u64>,
        reason: &'static str,
        fit: impl Fn(&[u8], &[u8], usize) -> bool,
    ) {
        let open = rows.iter().filter(|row| !self.pairs.contains_key(&row.spot));
        let mut open: Vec<_> = open.filter_map(|row| Some((likeness(row)?, row))).collect();
        open.sort_by_key(|&(likeness, _)| likeness);
        for alike in open.chunk_by(|a, b| a.0 == b.0).filter(|alike| alike.len() <= MAX_ALIKE) {
            let of = |side| alike.iter().map(|&(_, row)| row).filter(move |row| row.side == side);
            for deposit in of(Side::Chain) {
                let fits = |booking: &&Leftover| {
                    !self.pairs.contains_key(&booking.spot) && fit(&deposit.key, &booking.key, alike.len())
                };
                if let Some(booking) = of(Side::Ledger).find(fits) {
                    self.pairs.insert(deposit.spot, Suggestion { other: booking.spot, reason });
                    self.pairs.insert(booking.spot, Suggestion { other: deposit.spot, reason });
                }
            }
        }
    }
}

/// Whether a few letters are wrong, or a stretch is left out as in `0xc2ce6f…f16adf`.
fn are_near(one: &[u8], other: &[u8]) -> bool {
    let shorter = one.len().min(other.len());
    let start = one.iter().zip(other).take_while(|(a, b)| a == b).count();
    let end = one.iter().rev().zip(other.iter().rev()).take_while(|(a, b)| a == b).count();
    let typos = if one.len() == other.len() {
        one.iter().zip(other).filter(|(a, b)| a != b).count()
    } else {
        shorter.saturating_sub(start + end)
    };
    shorter > 0 && typos <= MAX_TYPOS.min(shorter / 3)
}
