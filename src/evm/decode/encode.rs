//! The consensus encodings that hashes and roots are taken over, written straight from a reply's hex.
//!
//! Each gives `None` where the reply lacks a field, or the type is one whose encoding is not known.

use alloy::{
    hex,
    primitives::{Address, Bloom, FixedBytes, U256},
    rlp::{self, EMPTY_STRING_CODE},
};

use super::{
    hex::{Data, Hex},
    wire::{Access, Authorization, Block, Log, Receipt, Transaction, Withdrawal, kind},
};

pub(super) trait Encode {
    fn encode(&self, out: &mut Vec<u8>) -> Option<()>;
}

/// Encodings end to end in one buffer.
pub(super) struct Encoded {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Encoded {
    pub fn of<T: Encode>(items: &[T]) -> Option<Self> {
        let mut encoded = Self::with_capacity(items.len(), items.len() * 1024);
        items.iter().try_for_each(|item| encoded.push(|out| item.encode(out)))?;
        Some(encoded)
    }

    pub fn with_capacity(items: usize, bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes), ends: Vec::with_capacity(items) }
    }

    pub fn push(&mut self, encode: impl FnOnce(&mut Vec<u8>) -> Option<()>) -> Option<()> {
        encode(&mut self.bytes)?;
        self.ends.push(self.bytes.len());
        Some(())
    }

    pub fn items(&self) -> Vec<&[u8]> {
        let mut start = 0;
        self.ends.iter().map(|&end| &self.bytes[std::mem::replace(&mut start, end)..end]).collect()
    }
}

/// Encodes each field in turn.
macro_rules! fields {
    ($out:ident: $($field:expr),+) => {{ $($field.encode($out)?;)+ Some(()) }};
}

impl<T> Encode for Block<'_, T> {
    fn encode(&self, out: &mut Vec<u8>) -> Option<()> {
        list(out, |out| {
            fields!(out: self.parent_hash, self.sha3_uncles, self.miner, self.state_root, self.transactions_root)?;
            fields!(out: self.receipts_root, self.logs_bloom, self.difficulty, self.number, self.gas_limit)?;
            fields!(out: self.gas_used, self.timestamp, self.extra_data, self.mix_hash)?;
            bytes(&self.nonce?.0.to_be_bytes(), out);
            // Each fork appended fields, so the header ends at the first that is absent.
            let later: [&dyn Encode; 8] = [
                &self.base_fee_per_gas,
                &self.withdrawals_root,
                &self.blob_gas_used,
                &self.excess_blob_gas,
                &self.parent_beacon_block_root,
                &self.requests_hash,
                &self.block_access_list_hash,
                &self.slot_number,
            ];
            later.iter().try_for_each(|field| field.encode(out));
            Some(())
        })
    }
}

impl Encode for Transaction<'_> {
    fn encode(&self, out: &mut Vec<u8>) -> Option<()> {
        let to = OrEmpty(self.to);
        match self.kind() {
            kind::LEGACY => list(
                out,
                |out| fields!(out: self.nonce, self.gas_price, self.gas, to, self.value, self.input, self.v, self.r, self.s),
            ),
            kind @ kind::ACCESS_LIST..=kind::SET_CODE => typed(kind, out, |out| {
                fields!(out: self.chain_id, self.nonce)?;
                match kind {
                    kind::ACCESS_LIST => fields!(out: self.gas_price)?,
                    _ => fields!(out: self.max_priority_fee_per_gas, self.max_fee_per_gas)?,
                }
                fields!(out: self.gas, to, self.value, self.input, self.access_list)?;
                match kind {
                    kind::BLOB => fields!(out: self.max_fee_per_blob_gas, self.blob_versioned_hashes)?,
                    kind::SET_CODE => fields!(out: self.authorization_list)?,
                    _ => {}
                }
                fields!(out: self.parity(), self.r, self.s)
            }),
            kind::OP_DEPOSIT => typed(kind::OP_DEPOSIT, out, |out| {
                let is_system = Hex(u64::from(self.is_system_tx == Some(true)));
                fields!(out: self.source_hash, self.from, to, OrEmpty(self.mint), self.value, self.gas, is_system, self.input)
            }),
            kind::ARBITRUM_INTERNAL => {
                typed(kind::ARBITRUM_INTERNAL, out, |out| fields!(out: self.chain_id, self.input))
            }
            _ => None,
        }
    }
}

impl Transaction<'_> {
    /// Older nodes give a typed transaction's parity only as `v`.
    fn parity(&self) -> Option<Hex<u64>> {
        self.y_parity.or_else(|| self.v?.0.try_into().ok().filter(|&v| v <= 1).map(Hex))
    }
}

impl Encode for Receipt<'_> {
    fn encode(&self, out: &mut Vec<u8>) -> Option<()> {
        let body = |out: &mut Vec<u8>| {
            self.status.encode(out).or_else(|| self.root.encode(out))?;
            self.cumulative_gas_used.encode(out)?;
            match self.logs_bloom {
                Some(bloom) => bloom.encode(out)?,
                None => bytes(bloom_of(&self.logs).as_slice(), out),
            }
            self.logs.encode(out)?;
            // Before Canyon, OP nodes reported the nonce but left it out of the root.
            match self.deposit_receipt_version {
                Some(version) => fields!(out: self.deposit_nonce, version),
                None => Some(()),
            }
        };
        match self.kind.unwrap_or_default().0 {
            kind::LEGACY | kind::ARBITRUM_CLASSIC => {}
            kind => out.push(kind.try_into().ok()?),
        }
        list_of_about(Bloom::len_bytes(), out, body)
    }
}

fn bloom_of(logs: &[Log<'_>]) -> Bloom {
    let mut bloom = Bloom::ZERO;
    for log in logs {
        bloom.m3_2048(log.address.0.as_slice());
        log.topics.iter().for_each(|topic| bloom.m3_2048(topic.0.as_slice()));
    }
    bloom
}

impl Encode for Log<'_> {
    fn encode(&self, out: &mut Vec<u8>) -> Option<()> {
        list(out, |out| fields!(out: self.address, self.topics, self.data))
    }
}

impl Encode for Withdrawal {
    fn encode(&self, out: &mut Vec<u8>) -> Option<()> {
        list(out, |out| fields!(out: self.index, self.validator_index, self.address, self.amount_gwei))
    }
}

impl Encode for Access<'_> {
    fn encode(&self, out: &mut Vec<u8>) -> Option<()> {
        list(out, |out| fields!(out: self.address, self.storage_keys))
    }
}

impl Encode for Authorization<'_> {
    fn encode(&self, out: &mut Vec<u8>) -> Option<()> {
        list(out, |out| fields!(out: self.chain_id, self.address, self.nonce, self.y_parity, self.r, self.s))
    }
}

/// A field whose absence is encoded, as the recipient of a contract creation is.
struct OrEmpty<T>(Option<T>);

impl<T: Encode> Encode for OrEmpty<T> {
    fn encode(&self, out: &mut Vec<u8>) -> Option<()> {
        self.0.as_ref().map_or(&Data::default() as &dyn Encode, |field| field).encode(out)
    }
}

impl<T: Encode> Encode for Option<T> {
    fn encode(&self, out: &mut Vec<u8>) -> Option<()> {
        self.as_ref()?.encode(out)
    }
}

impl<T: Encode> Encode for Vec<T> {
    fn encode(&self, out: &mut Vec<u8>) -> Option<()> {
        list(out, |out| self.iter().try_for_each(|item| item.encode(out)))
    }
}

impl Encode for Data<'_> {
    fn encode(&self, out: &mut Vec<u8>) -> Option<()> {
        if self.len() == 1 {
            bytes(&hex::decode_to_array::<_, 1>(self.digits()).ok()?, out);
            return Some(());
        }
        rlp::Header { list: false, payload_length: self.len() }.encode(out);
        let start = out.len();
        out.resize(start + self.len(), 0);
        hex::decode_to_slice(self.digits(), &mut out[start..]).ok()
    }
}

impl<const N: usize> Encode for Hex<FixedBytes<N>> {
    fn encode(&self, out: &mut Vec<u8>) -> Option<()> {
        bytes(self.0.as_slice(), out);
        Some(())
    }
}

impl Encode for Hex<Address> {
    fn encode(&self, out: &mut Vec<u8>) -> Option<()> {
        Hex(self.0.0).encode(out)
    }
}

impl Encode for Hex<u64> {
    fn encode(&self, out: &mut Vec<u8>) -> Option<()> {
        bytes(&self.0.to_be_bytes()[self.0.leading_zeros() as usize / 8..], out);
        Some(())
    }
}

impl Encode for Hex<U256> {
    fn encode(&self, out: &mut Vec<u8>) -> Option<()> {
        bytes(&self.0.to_be_bytes::<32>()[self.0.leading_zeros() / 8..], out);
        Some(())
    }
}

/// The short cases are spelled out because the library's go through a virtual call for every few bytes.
#[inline]
pub(super) fn bytes(bytes: &[u8], out: &mut Vec<u8>) {
    match bytes {
        [..EMPTY_STRING_CODE] => {}
        _ if bytes.len() < 56 => out.push(EMPTY_STRING_CODE + bytes.len() as u8),
        _ => rlp::Header { list: false, payload_length: bytes.len() }.encode(out),
    }
    out.extend_from_slice(bytes);
}

fn typed(kind: u64, out: &mut Vec<u8>, items: impl FnOnce(&mut Vec<u8>) -> Option<()>) -> Option<()> {
    out.push(kind.try_into().ok()?);
    list(out, items)
}

/// For one that is likely to be 56 to 255 bytes long, as most are.
pub(super) fn list(out: &mut Vec<u8>, items: impl FnOnce(&mut Vec<u8>) -> Option<()>) -> Option<()> {
    list_of_about(56, out, items)
}

/// Writes the items first and their length afterwards, which costs less than measuring them beforehand.
/// They are moved only if their header is not as long as that of `likely_bytes`.
pub(super) fn list_of_about(
    likely_bytes: usize,
    out: &mut Vec<u8>,
    items: impl FnOnce(&mut Vec<u8>) -> Option<()>,
) -> Option<()> {
    let (start, gap) = (out.len(), if likely_bytes < 256 { 2 } else { 3 });
    out.extend_from_slice(&[0; 3]);
    out.truncate(start + gap);
    items(out)?;
    let payload_length = out.len() - start - gap;
    match (gap, payload_length.to_le_bytes()) {
        (2, [low, ..]) if (56..1 << 8).contains(&payload_length) => out[start..][..2].copy_from_slice(&[0xf8, low]),
        (3, [low, high, ..]) if (1 << 8..1 << 16).contains(&payload_length) => {
            out[start..][..3].copy_from_slice(&[0xf9, high, low]);
        }
        _ => {
            let (header, mut encoded) = (rlp::Header { list: true, payload_length }, [0; 9]);
            header.encode(&mut encoded.as_mut_slice());
            out.splice(start..start + gap, encoded[..header.length()].iter().copied());
        }
    }
    Some(())
}
