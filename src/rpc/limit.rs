//! A size that adapts to a provider: halved when refused, and raised again after a long run of successes.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const SUCCESSES_BEFORE_GROWTH: usize = 32;

#[derive(Debug)]
pub struct Limit {
    current: AtomicUsize,
    ceiling: usize,
    successes: AtomicUsize,
}

impl Limit {
    pub fn new(ceiling: usize) -> Self {
        Self { current: ceiling.into(), ceiling, successes: 0.into() }
    }

    pub fn get(&self) -> usize {
        self.current.load(Relaxed)
    }

    /// Takes the size that failed, so that many failures of one size halve the limit once.
    pub fn refused(&self, size: usize) {
        self.current.fetch_min((size / 2).max(1), Relaxed);
        self.successes.store(0, Relaxed);
    }

    pub fn accepted(&self, size: usize) {
        let current = self.get();
        if size >= current && self.successes.fetch_add(1, Relaxed) + 1 >= SUCCESSES_BEFORE_GROWTH {
            self.successes.store(0, Relaxed);
            // A refusal in the meantime wins.
            let grown = (current + current.div_ceil(4)).min(self.ceiling);
            let _ = self.current.compare_exchange(current, grown, Relaxed, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_halves_once_for_one_size_and_grows_back_to_its_ceiling() {
        let limit = Limit::new(100);
        (0..10).for_each(|_| limit.refused(100));
        assert_eq!(limit.get(), 50);
        (0..1_000).for_each(|_| limit.accepted(3));
        assert_eq!(limit.get(), 50, "small requests say nothing about large ones");
        (0..1_000).for_each(|_| limit.accepted(limit.get()));
        assert_eq!(limit.get(), 100);
        limit.refused(1);
        assert_eq!(limit.get(), 1);
    }
}
