//! Finds the few bytes that give a text its structure, 64 bytes at a time.
//!
//! `memchr` starts afresh for each find, which is slow when they lie only a few bytes apart.

use wide::u8x16;

const STRIDE: usize = 64;

/// The positions of `N` wanted bytes, in order. It does not borrow the text, so cells can be unescaped behind it.
pub struct Marks<const N: usize> {
    wanted: [u8x16; N],
    /// Where the stretch that `found` describes ends.
    end: usize,
    found: u64,
}

impl<const N: usize> Marks<N> {
    pub fn new(wanted: [u8; N]) -> Self {
        Self { wanted: wanted.map(u8x16::splat), end: 0, found: 0 }
    }

    /// The next position, or the length of the text when there is none.
    #[inline(always)]
    pub fn next(&mut self, text: &[u8]) -> usize {
        while self.found == 0 {
            if self.end >= text.len() {
                return text.len();
            }
            self.found = match text[self.end..].first_chunk() {
                Some(stretch) => self.search(stretch),
                None => self.search_short(&text[self.end..]),
            };
            self.end += STRIDE;
        }
        let position = self.end - STRIDE + self.found.trailing_zeros() as usize;
        self.found &= self.found - 1;
        position
    }

    /// The next position that is not before `from`.
    #[inline(always)]
    pub fn next_from(&mut self, text: &[u8], from: usize) -> usize {
        loop {
            let position = self.next(text);
            if position >= from.min(text.len()) {
                return position;
            }
        }
    }

    #[inline(always)]
    fn search(&self, stretch: &[u8; STRIDE]) -> u64 {
        let mut found = 0;
        for (index, lane) in stretch.as_chunks::<16>().0.iter().enumerate() {
            let lane = u8x16::from_array(*lane);
            let hits = self.wanted.iter().fold(u8x16::ZERO, |hits, &wanted| hits | lane.simd_eq(wanted));
            found |= u64::from(hits.to_bitmask()) << (16 * index);
        }
        found
    }

    #[cold]
    fn search_short(&self, tail: &[u8]) -> u64 {
        let mut stretch = [0; STRIDE];
        stretch[..tail.len()].copy_from_slice(tail);
        self.search(&stretch)
    }
}

pub fn count(byte: u8, text: &[u8]) -> u32 {
    memchr::memchr_iter(byte, text).count() as u32
}
