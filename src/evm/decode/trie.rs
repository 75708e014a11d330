//! The root of the Merkle Patricia trie that keys a list's items by their positions.
//!
//! It is built a level at a time, so that each level's nodes are hashed together.

use alloy::{
    rlp::{self, EMPTY_STRING_CODE},
    trie::EMPTY_ROOT_HASH,
};

use super::{
    encode::{Encoded, bytes, list_of_about},
    keccak::hash_each,
};
use crate::model::Hash;

#[derive(Clone, Copy)]
struct Entry<'a> {
    /// Nibbles, from the top of the word down.
    key: u128,
    nibbles: u32,
    item: &'a [u8],
}

pub(super) fn ordered_root(items: &[&[u8]]) -> Hash {
    if items.is_empty() {
        return EMPTY_ROOT_HASH;
    }
    let mut entries: Vec<_> = items.iter().enumerate().map(|(position, item)| Entry::new(position, item)).collect();
    entries.sort_by_key(|entry| entry.key);
    hash_each(&level(&[(&entries, 0)]).items())[0]
}

/// Encodes the node over each group of entries, whose keys agree in as many nibbles as its depth.
fn level(groups: &[(&[Entry<'_>], u32)]) -> Encoded {
    let mut below = Vec::new();
    for &(entries, depth) in groups.iter().filter(|(entries, _)| entries.len() > 1) {
        match shared_nibbles(entries) {
            shared if shared > depth => below.push((entries, shared)),
            _ => below.extend(branches(entries, depth).map(|branch| (branch, depth + 1))),
        }
    }
    let children = if below.is_empty() { Encoded::with_capacity(0, 0) } else { level(&below) };
    let children = children.items();
    let mut children = children.iter().zip(hash_each(&children));
    let mut refer_to_next_child = |out: &mut Vec<u8>| {
        match children.next()? {
            (node, _) if node.len() < 32 => out.extend_from_slice(node),
            (_, hash) => bytes(hash.as_slice(), out),
        }
        Some(())
    };

    let size_of = |entries: &[Entry<'_>]| if let [leaf] = entries { leaf.item.len() + 4 } else { 540 };
    let room = groups.iter().map(|(entries, _)| size_of(entries) + 12).sum();
    let mut nodes = Encoded::with_capacity(groups.len(), room);
    for &(entries, depth) in groups {
        let node = |out: &mut Vec<u8>| match entries {
            [leaf] => {
                leaf.path(depth, leaf.nibbles, true, out);
                bytes(leaf.item, out);
                Some(())
            }
            _ if shared_nibbles(entries) > depth => {
                entries[0].path(depth, shared_nibbles(entries), false, out);
                refer_to_next_child(out)
            }
            _ => {
                let mut taken = branches(entries, depth).map(|branch| branch[0].nibble(depth)).peekable();
                // The seventeenth slot is for a value, and stays empty because no key begins another.
                (0..17).try_for_each(|slot| match taken.next_if_eq(&slot) {
                    Some(_) => refer_to_next_child(out),
                    None => {
                        out.push(EMPTY_STRING_CODE);
                        Some(())
                    }
                })
            }
        };
        nodes.push(|out| list_of_about(size_of(entries), out, node)).expect("each child was encoded above");
    }
    nodes
}

fn shared_nibbles(sorted: &[Entry<'_>]) -> u32 {
    (sorted[0].key ^ sorted[sorted.len() - 1].key).leading_zeros() / 4
}

fn branches<'s, 'a>(sorted: &'s [Entry<'a>], depth: u32) -> impl Iterator<Item = &'s [Entry<'a>]> {
    sorted.chunk_by(move |a, b| a.nibble(depth) == b.nibble(depth))
}

impl<'a> Entry<'a> {
    fn new(position: usize, item: &'a [u8]) -> Self {
        let (encoded, mut key) = (rlp::encode_fixed_size(&position), [0; 16]);
        key[..encoded.len()].copy_from_slice(&encoded);
        Self { key: u128::from_be_bytes(key), nibbles: 2 * encoded.len() as u32, item }
    }

    fn nibble(&self, depth: u32) -> u8 {
        (self.key << (4 * depth) >> 124) as u8
    }

    /// Writes these nibbles of the key in hex-prefix form.
    fn path(&self, from: u32, to: u32, is_leaf: bool, out: &mut Vec<u8>) {
        let count = to - from;
        let flags = u128::from(is_leaf) << 1 | u128::from(count % 2);
        let nibbles = (self.key << (4 * from)).checked_shr(128 - 4 * count).unwrap_or(0);
        let length = count / 2 + 1;
        bytes(&(flags << (8 * length - 4) | nibbles).to_be_bytes()[16 - length as usize..], out);
    }
}

#[cfg(test)]
mod tests {
    use alloy::trie::root::ordered_trie_root_encoded;

    use super::*;

    #[test]
    fn roots_equal_the_librarys() {
        let bytes: Vec<u8> = (0..5000u32).map(|n| (n * n / 7) as u8).collect();
        // Counts around those at which a key grows; items short enough to be inlined, and longer ones.
        for count in (0..20).chain([127, 128, 129, 130, 145, 256, 257, 258, 273, 530]) {
            for longest in [1, 40, 300] {
                let items: Vec<_> = (0..count).map(|n| &bytes[n..=n + n * 13 % longest]).collect();
                assert_eq!(ordered_root(&items), ordered_trie_root_encoded(&items), "{count} items to {longest} bytes");
            }
        }
    }
}
