//! Chance, from a seed.

use std::ops::RangeInclusive;

use rand::{Rng, SeedableRng, rngs::Xoshiro256PlusPlus};

/// Takes only raw words from a named generator, so that a seed means the same after an upgrade of `rand`.
pub struct Dice(Xoshiro256PlusPlus);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    pub fn word(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// Dice of their own, so that what one party rolls does not shift what the next one does.
    pub fn split(&mut self) -> Self {
        Self::new(self.word())
    }

    pub fn roll(&mut self, range: RangeInclusive<u64>) -> u64 {
        range.start() + self.word() % (range.end() - range.start() + 1)
    }

    pub fn chance(&mut self, percent: u64) -> bool {
        self.roll(1..=100) <= percent
    }

    pub fn any<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        let mut items: Vec<_> = items.into_iter().collect();
        let last = items.len().checked_sub(1)?;
        Some(items.swap_remove(self.roll(0..=last as u64) as usize))
    }

    pub fn pick<T>(&mut self, items: impl IntoIterator<Item = T>) -> T {
        self.any(items).expect("there is something to pick")
    }

    pub fn weighted<T: Copy>(&mut self, items: &[(usize, T)]) -> T {
        self.pick(items.iter().flat_map(|(weight, item)| std::iter::repeat_n(*item, *weight)))
    }
}
