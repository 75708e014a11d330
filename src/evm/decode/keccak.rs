//! Keccak-256 of many messages at once, one in each lane of a vector.
//!
//! Hashing is half the cost of checking a block when it is done one message at a time, as the libraries do it.

use std::array;

use alloy::primitives::keccak256;
use fearless_simd::prelude::*;

use crate::model::Hash;

/// Two narrow vectors in place of one wide one would not fit the registers.
const AVX512_LANES: usize = 8;
const AVX2_LANES: usize = 4;
const RATE_BYTES: usize = 136;
const ROUND_CONSTANTS: [u64; 24] = round_constants();
/// By position x + 5y in the state.
const ROTATIONS: [u32; 25] =
    [0, 1, 62, 28, 27, 36, 44, 6, 55, 20, 3, 10, 43, 25, 39, 41, 45, 15, 21, 8, 18, 2, 61, 56, 14];

pub(super) fn hash_each(messages: &[&[u8]]) -> Vec<Hash> {
    // Narrower vectors are no faster than the library's assembly.
    #[cfg(target_arch = "x86_64")]
    if messages.len() >= AVX2_LANES {
        let level = fearless_simd::Level::new();
        if let Some(simd) = level.as_avx512() {
            return in_lanes::<_, AVX512_LANES>(simd, messages);
        }
        if let Some(simd) = level.as_avx2() {
            return in_lanes::<_, AVX2_LANES>(simd, messages);
        }
    }
    messages.iter().map(keccak256).collect()
}

/// Each lane takes the next message as soon as it has finished one.
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
fn in_lanes<S: Simd, const LANES: usize>(simd: S, messages: &[&[u8]]) -> Vec<Hash> {
    let mut hashes = vec![Hash::ZERO; messages.len()];
    // The long ones go first, so that none is left to run alone at the end.
    let by_length = |long| messages.iter().enumerate().filter(move |(_, it)| (it.len() > 8 * RATE_BYTES) == long);
    let mut waiting = by_length(true).chain(by_length(false)).map(|(index, message)| (index, Some(*message)));
    // Which message each lane has, and what is left of it until its padding has gone in.
    let mut lanes: [_; LANES] = array::from_fn(|_| waiting.next());
    let mut state = [[0; LANES]; 25];
    while lanes.iter().any(Option::is_some) {
        let mut input = [[0; LANES]; RATE_BYTES / 8];
        let mut keep = [u64::MAX; LANES];
        for (lane, job) in lanes.iter_mut().enumerate() {
            let Some((_, rest)) = job else { continue };
            let mut last = [0; RATE_BYTES];
            let block = next_block(rest, &mut last);
            for (words, bytes) in input.iter_mut().zip(block.as_chunks().0) {
                words[lane] = u64::from_le_bytes(*bytes);
            }
            if rest.is_none() {
                keep[lane] = 0;
            }
        }
        let digests = simd.vectorize(
            #[inline(always)]
            || absorb(simd, &mut state, &input, keep),
        );
        for (lane, job) in lanes.iter_mut().enumerate() {
            if let Some((index, None)) = *job {
                for (bytes, words) in hashes[index].as_chunks_mut().0.iter_mut().zip(&digests) {
                    *bytes = words[lane].to_le_bytes();
                }
                *job = waiting.next();
            }
        }
    }
    hashes
}

fn next_block<'a: 'b, 'b>(rest: &mut Option<&'a [u8]>, last: &'b mut [u8; RATE_BYTES]) -> &'b [u8; RATE_BYTES] {
    let bytes = rest.take().unwrap_or_default();
    if let Some((block, after)) = bytes.split_first_chunk() {
        *rest = Some(after);
        return block;
    }
    last[..bytes.len()].copy_from_slice(bytes);
    last[bytes.len()] = 0x01;
    last[RATE_BYTES - 1] |= 0x80;
    last
}

/// Unrolls a loop over 0..5, so that every index and rotation is a constant and the state stays in registers.
macro_rules! five {
    ($index:ident => $body:expr) => {
        [
            five!(0, $index, $body),
            five!(1, $index, $body),
            five!(2, $index, $body),
            five!(3, $index, $body),
            five!(4, $index, $body),
        ]
    };
    ($value:literal, $index:ident, $body:expr) => {{
        let $index: usize = $value;
        $body
    }};
}

/// Takes in one block for each lane, and returns the digests so far. Lanes not to `keep` then start afresh.
#[inline(always)]
fn absorb<S: Simd, const LANES: usize>(
    simd: S,
    state: &mut [[u64; LANES]; 25],
    input: &[[u64; LANES]; RATE_BYTES / 8],
    keep: [u64; LANES],
) -> [[u64; LANES]; 4] {
    let mut a = five!(y => five!(x => {
        S::u64s::from_slice(simd, &state[x + 5 * y]) ^ S::u64s::from_slice(simd, input.get(x + 5 * y).unwrap_or(&[0; LANES]))
    }));
    for constant in ROUND_CONSTANTS {
        let parity = five!(x => a[0][x] ^ a[1][x] ^ a[2][x] ^ a[3][x] ^ a[4][x]);
        let theta = five!(x => parity[(x + 4) % 5] ^ rotate::<S>(parity[(x + 1) % 5], 1));
        a = five!(y => {
            let row = five!(x => {
                let column = (x + 3 * y) % 5;
                rotate::<S>(a[x][column] ^ theta[column], ROTATIONS[column + 5 * x])
            });
            five!(x => row[x] ^ (!row[(x + 1) % 5] & row[(x + 2) % 5]))
        });
        a[0][0] ^= constant;
    }
    for (words, vector) in state.iter_mut().zip(a.as_flattened()) {
        (*vector & S::u64s::from_slice(simd, &keep)).store_slice(words);
    }
    let mut digests = [[0; LANES]; 4];
    for (words, vector) in digests.iter_mut().zip(a[0]) {
        vector.store_slice(words);
    }
    digests
}

#[inline(always)]
fn rotate<S: Simd>(words: S::u64s, bits: u32) -> S::u64s {
    if bits == 0 { words } else { (words << bits) | (words >> (64 - bits)) }
}

/// From the shift register that FIPS 202 defines them by.
const fn round_constants() -> [u64; 24] {
    let (mut constants, mut register, mut step) = ([0; 24], 1u8, 0);
    while step < 24 * 7 {
        constants[step / 7] |= ((register & 1) as u64) << ((1 << (step % 7)) - 1);
        register = (register << 1) ^ ((register >> 7) * 0x71);
        step += 1;
    }
    constants
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_hashes_as_the_library_has_it() {
        let bytes: Vec<u8> = (0..2000u32).map(|n| (n * n / 7) as u8).collect();
        let lengths = (0..=2 * RATE_BYTES + 1).chain([1500, 0, 3 * RATE_BYTES]);
        let messages: Vec<_> = lengths.enumerate().map(|(start, length)| &bytes[start..start + length]).collect();
        let expected: Vec<_> = messages.iter().map(keccak256).collect();
        assert_eq!(hash_each(&messages), expected);
        #[cfg(target_arch = "x86_64")]
        if let Some(simd) = fearless_simd::Level::new().as_avx2() {
            assert_eq!(in_lanes::<_, AVX2_LANES>(simd, &messages), expected);
        }
    }
}
