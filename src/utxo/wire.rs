//! A node's JSON, and what it proves.
//!
//! Each transaction is rebuilt from its fields and hashed, the hashes give the Merkle root, and that the block's
//! hash. So every amount and script that leaves here is one that the block commits to. The `hex` beside the fields
//! is not read: Litecoin flags its MWEB transactions there in a way that no Bitcoin parser knows.

use std::collections::HashSet;

use alloy::hex;
use bitcoin::{
    BlockHash, CompactTarget, ScriptBuf, Sequence, TxIn, TxMerkleNode, TxOut, Txid, Witness, absolute::LockTime,
    hashes::sha256d, merkle_tree,
};
use jiff::Timestamp;
use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;

use super::payer::script_spent;
use crate::{
    model::{
        self, Address, Amount, AssetId, BlockRef, Hash, Header, Network, OutPoint, Span, Spend, Transfer, TransferKind,
        key_of,
    },
    rpc::{
        Fault,
        FaultKind::{Invalid, Missing, Unproven},
    },
};

/// The answer of `getblock`, or without transactions that of `getblockheader`.
#[derive(Deserialize)]
pub struct Block<'a> {
    hash: Hash,
    height: u64,
    /// Signed or not, by the node's version.
    version: i64,
    #[serde(default)]
    previousblockhash: Hash,
    merkleroot: Hash,
    time: u32,
    bits: &'a str,
    nonce: u32,
    #[serde(default, borrow)]
    tx: Vec<Transaction<'a>>,
}

#[derive(Deserialize)]
pub struct Transaction<'a> {
    txid: Hash,
    version: i64,
    locktime: u32,
    #[serde(borrow)]
    vin: Vec<Input<'a>>,
    #[serde(borrow)]
    vout: Vec<Output<'a>>,
}

/// An MWEB input or output has none of the other fields, and is no part of the transaction's hash.
#[derive(Deserialize)]
struct Input<'a> {
    #[serde(default)]
    ismweb: bool,
    coinbase: Option<&'a str>,
    #[serde(default)]
    txid: Hash,
    vout: Option<u32>,
    #[serde(rename = "scriptSig", borrow)]
    script_sig: Option<Script<'a>>,
    #[serde(default, borrow)]
    txinwitness: Vec<&'a str>,
    #[serde(default)]
    sequence: u32,
    #[serde(borrow)]
    prevout: Option<Output<'a>>,
}

#[derive(Deserialize)]
struct Output<'a> {
    #[serde(default)]
    ismweb: bool,
    #[serde(default)]
    value: Coins,
    #[serde(default, rename = "scriptPubKey", borrow)]
    script: Script<'a>,
}

#[derive(Clone, Copy, Default, Deserialize)]
struct Script<'a> {
    hex: &'a str,
}

/// The answer of `scantxoutset`.
#[derive(Deserialize)]
pub struct Scan<'a> {
    success: bool,
    height: u64,
    bestblock: Hash,
    #[serde(borrow)]
    unspents: Vec<Unspent<'a>>,
}

#[derive(Deserialize)]
struct Unspent<'a> {
    txid: Hash,
    vout: u64,
    #[serde(rename = "scriptPubKey")]
    script: &'a str,
    amount: Coins,
    height: u64,
}

/// Base units, from the text of a JSON number of whole coins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Coins(pub u64);

/// Fails unless these are the blocks that were asked for, each the child of the one before.
pub fn span(served: &[Block], asked: &[BlockRef], served_by: usize) -> Result<Span, Fault> {
    let headers = served.iter().map(Block::header).collect::<Result<Vec<_>, _>>()?;
    if !headers.iter().map(|header| &header.at).eq(asked) {
        return Err(Fault::new(Invalid, "answered with another block"));
    }
    if headers.windows(2).any(|pair| pair[1].parent != pair[0].at.hash) {
        return Err(Fault::new(Missing, "changed branch while it was read"));
    }
    let (mut blocks, mut spends) = (Vec::new(), Vec::new());
    for (block, header) in served.iter().zip(&headers) {
        blocks.push(model::Block { at: header.at, time: Some(header.time), transfers: block.read(&mut spends)? });
    }
    Ok(Span { first: headers[0], last: headers[headers.len() - 1], blocks, spends, served_by })
}

/// One for each output that is worth anything.
pub fn transfers(whole: &bitcoin::Transaction, hash: Hash, kind: TransferKind) -> impl Iterator<Item = Transfer> {
    let outputs = whole.output.iter().zip(0..).filter(|(output, _)| output.value.to_sat() > 0);
    outputs.map(move |(output, vout)| Transfer {
        tx_hash: Some(hash),
        kind,
        asset: AssetId::Native,
        from: None,
        to: Some(key_of(&output.script_pubkey)),
        amount: u128::from(output.value.to_sat()).into(),
        index: Some(vout),
        proven: true,
    })
}

impl Block<'_> {
    pub fn header(&self) -> Result<Header, Fault> {
        let bits = u32::from_str_radix(self.bits, 16).map_err(|_| Fault::new(Invalid, "sent malformed `bits`"))?;
        let rebuilt = bitcoin::block::Header {
            version: bitcoin::block::Version::from_consensus(self.version as i32),
            prev_blockhash: BlockHash::from_raw_hash(digest(self.previousblockhash)),
            merkle_root: TxMerkleNode::from_raw_hash(digest(self.merkleroot)),
            time: self.time,
            bits: CompactTarget::from_consensus(bits),
            nonce: self.nonce,
        };
        self.prove(rebuilt.block_hash().to_raw_hash() == digest(self.hash), "header does not give its hash")?;
        let time = Timestamp::from_second(self.time.into()).expect("32 bits of seconds are in range");
        Ok(Header { at: BlockRef { number: self.height, hash: self.hash }, parent: self.previousblockhash, time })
    }

    /// Returns its outputs, and adds its inputs.
    fn read(&self, spends: &mut Vec<Spend>) -> Result<Vec<Transfer>, Fault> {
        let root = merkle_tree::calculate_root(self.tx.iter().map(|it| digest(it.txid)));
        // Repeating the last transactions leaves the root as it is.
        let distinct = self.tx.iter().map(|it| it.txid).collect::<HashSet<_>>().len() == self.tx.len();
        self.prove(distinct && root == Some(digest(self.merkleroot)), "transactions do not give its Merkle root")?;

        let mut outputs = Vec::new();
        for (position, transaction) in self.tx.iter().enumerate() {
            let (whole, tx_hash) = (transaction.rebuild_as(transaction.txid)?, transaction.txid);
            self.prove(whole.is_coinbase() == (position == 0), "coinbase is out of place")?;
            let kind = match position {
                0 => TransferKind::Coinbase,
                _ if position + 1 == self.tx.len() && is_hogex(&whole) => TransferKind::PegOut,
                _ => TransferKind::Native,
            };
            outputs.extend(transfers(&whole, tx_hash, kind));
            for (input, rebuilt) in transaction.inputs().zip(&whole.input).filter(|_| position > 0) {
                let spent = OutPoint { tx_hash: input.txid, vout: rebuilt.previous_output.vout.into() };
                let payer = input.payer(&rebuilt.script_sig)?;
                spends.push(Spend { block_number: self.height, tx_hash, spent, payer });
            }
        }
        Ok(outputs)
    }

    fn prove(&self, holds: bool, otherwise: &str) -> Result<(), Fault> {
        if holds { Ok(()) } else { Err(Fault::new(Unproven, format!("block {}'s {otherwise}", self.height))) }
    }
}

impl<'a> Transaction<'a> {
    /// Without its witnesses. Fails unless it then has this hash.
    pub fn rebuild_as(&self, hash: Hash) -> Result<bitcoin::Transaction, Fault> {
        let input = |input: &Input| -> Result<TxIn, Fault> {
            let spent = Txid::from_raw_hash(digest(input.txid));
            Ok(TxIn {
                previous_output: bitcoin::OutPoint::new(spent, input.vout.unwrap_or(u32::MAX)),
                script_sig: script(input.coinbase.unwrap_or(input.script_sig.unwrap_or_default().hex))?,
                sequence: Sequence(input.sequence),
                witness: Witness::new(),
            })
        };
        let output = |output: &Output| -> Result<TxOut, Fault> {
            Ok(TxOut { value: bitcoin::Amount::from_sat(output.value.0), script_pubkey: script(output.script.hex)? })
        };
        let whole = bitcoin::Transaction {
            version: bitcoin::transaction::Version(self.version as i32),
            lock_time: LockTime::from_consensus(self.locktime),
            input: self.inputs().map(input).collect::<Result<_, _>>()?,
            output: self.vout.iter().filter(|output| !output.ismweb).map(output).collect::<Result<_, _>>()?,
        };
        if whole.compute_txid().to_raw_hash() != digest(hash) {
            return Err(Fault::new(Unproven, format!("transaction {hash:x} does not give its hash")));
        }
        Ok(whole)
    }

    fn inputs(&self) -> impl Iterator<Item = &Input<'a>> {
        self.vin.iter().filter(|input| !input.ismweb)
    }
}

impl Input<'_> {
    fn payer(&self, script_sig: &bitcoin::Script) -> Result<Option<Address>, Fault> {
        let spent = match &self.prevout {
            Some(output) => Some(script(output.script.hex)?),
            None => {
                let witness_end = script(self.txinwitness.last().copied().unwrap_or_default())?;
                script_spent(script_sig, self.txinwitness.len(), witness_end.as_bytes())
            }
        };
        Ok(spent.map(|script| key_of(&script)))
    }
}

impl Scan<'_> {
    pub fn outputs(&self) -> Result<(BlockRef, Vec<model::Output>), Fault> {
        if !self.success {
            return Err(Fault::new(Missing, "broke off its scan"));
        }
        let output = |it: &Unspent| -> Result<model::Output, Fault> {
            let (at, address) = (OutPoint { tx_hash: it.txid, vout: it.vout }, key_of(&script(it.script)?));
            Ok(model::Output { at, block_number: it.height, address, amount: u128::from(it.amount.0).into() })
        };
        let outputs = self.unspents.iter().filter(|it| it.amount.0 > 0).map(output).collect::<Result<_, _>>()?;
        Ok((BlockRef { number: self.height, hash: self.bestblock }, outputs))
    }
}

impl<'de> Deserialize<'de> for Coins {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = <&RawValue>::deserialize(deserializer)?.get();
        // A proxy in front of the node may respell 0.00000001 as 1e-8.
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let decimals = exponent.parse().ok().and_then(|exponent| Network::DECIMALS.checked_add_signed(exponent));
        let amount = decimals.and_then(|decimals| Amount::from_decimal(digits, decimals).ok());
        let units = amount.and_then(|amount| u64::try_from(amount.0).ok());
        units.map(Self).ok_or_else(|| de::Error::custom(format!("{text:.40} is not an amount")))
    }
}

/// Whether it is the transaction with which Litecoin's MWEB settles up: its first output, of SegWit version 8, holds
/// the MWEB's coins, and the others are peg-outs.
fn is_hogex(whole: &bitcoin::Transaction) -> bool {
    whole.output.first().is_some_and(|first| first.script_pubkey.as_bytes().starts_with(&[0x58, 32]))
}

/// Hashes are shown, and kept by us, in the reverse of the order in which they are hashed.
pub fn digest(shown: Hash) -> sha256d::Hash {
    let mut bytes = shown.0;
    bytes.reverse();
    bitcoin::hashes::Hash::from_byte_array(bytes)
}

fn script(digits: &str) -> Result<ScriptBuf, Fault> {
    hex::decode(digits).map(ScriptBuf::from_bytes).map_err(|_| Fault::new(Invalid, "sent a script that is not hex"))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::ScriptAddress;

    /// Bitcoin's genesis block in Bitcoin Core's JSON, which has no `ismweb`.
    fn genesis() -> Value {
        let block = bitcoin::constants::genesis_block(bitcoin::Network::Bitcoin);
        let (coinbase, root) = (&block.txdata[0], block.header.merkle_root.to_string());
        let script = json!({"hex": coinbase.output[0].script_pubkey.to_hex_string(), "type": "pubkey"});
        json!({
            "hash": block.block_hash().to_string(), "height": 0, "version": 1, "merkleroot": root, "time": 1231006505,
            "bits": "1d00ffff", "nonce": 2083236893,
            "tx": [{
                "txid": root, "version": 1, "locktime": 0,
                "vin": [{"coinbase": coinbase.input[0].script_sig.to_hex_string(), "sequence": 4294967295u32}],
                "vout": [{"value": 50, "n": 0, "scriptPubKey": script}],
            }],
        })
    }

    fn read(block: &Value) -> Result<Span, Fault> {
        let (text, asked) = (block.to_string(), BlockRef { number: 0, hash: Network::Bitcoin.genesis() });
        span(&[serde_json::from_str(&text).unwrap()], &[asked], 0)
    }

    #[test]
    fn a_block_is_taken_only_as_it_was_mined() {
        let reward = read(&genesis()).unwrap().blocks[0].transfers[0];
        assert_eq!((reward.kind, reward.amount), (TransferKind::Coinbase, 5_000_000_000.into()));

        let twice = json!([genesis()["tx"][0], genesis()["tx"][0]]);
        for (place, forged) in [
            ("/tx/0/vout/0/value", json!(51)),
            ("/tx/0/vout/0/scriptPubKey/hex", json!("51")),
            ("/tx", json!([])),
            ("/tx", twice),
            ("/time", json!(1231006506)),
        ] {
            let mut block = genesis();
            *block.pointer_mut(place).unwrap() = forged;
            assert_eq!(read(&block).unwrap_err().kind, Unproven, "{place}");
        }
    }

    #[test]
    fn mweb_entries_are_skipped() {
        let mut block = genesis();
        for side in ["vin", "vout"] {
            block["tx"][0][side].as_array_mut().unwrap().push(json!({"ismweb": true, "output_id": "ab".repeat(32)}));
        }
        assert_eq!(read(&block).unwrap().blocks[0].transfers.len(), 1);
    }

    #[test]
    fn amounts_are_exact_where_a_float_is_not() {
        for (text, units) in [
            ("0.29000000", Some(29_000_000)),
            ("83999999.99999999", Some(8_399_999_999_999_999)),
            ("1e-8", Some(1)),
            ("1.234E-05", Some(1_234)),
            ("0.000000001", None),
            ("-1", None),
            ("\"1\"", None),
        ] {
            assert_eq!(serde_json::from_str(text).ok(), units.map(Coins), "{text}");
        }
    }

    /// The key is the curve's generator, whose addresses are BIP173's examples.
    #[test]
    fn an_input_names_its_payer() {
        let key = "0279be667ef9dcbbac55a06295ce870b07029bfcdb2dce28d959f2815b16f81798";
        let taproot = "bc1p0xlxvlhemja6c4dqv22uapctqupfhlxm9h8z3k2e72q4k9hcz7vqzk5jj0";
        let prevout = json!({"value": 1, "scriptPubKey": {"hex": format!("5120{}", &key[2..])}});
        for (input, script_sig, payer) in [
            (json!({"txinwitness": ["30", key]}), String::new(), Some("bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4")),
            (
                json!({"txinwitness": ["30", format!("21{key}ac")]}),
                String::new(),
                Some("bc1qrp33g0q5c5txsp9arysrx4k6zdkfs4nce4xj0gdcccefvpysxf3qccfmv3"),
            ),
            (json!({}), format!("013021{key}"), Some("1BgGZ9tcN4rm9KBzDn7KprQz87SZ26SAMH")),
            (json!({"txinwitness": ["30"], "prevout": prevout}), String::new(), Some(taproot)),
            (json!({"txinwitness": ["30"]}), String::new(), None),
        ] {
            let text = input.to_string();
            let found = serde_json::from_str::<Input>(&text).unwrap().payer(&script(&script_sig).unwrap()).unwrap();
            assert_eq!(found, payer.map(|payer| payer.parse::<ScriptAddress>().unwrap().key()), "{text}");
        }
    }
}
