//! The Bitcoin family's outputs to watched addresses, who paid them, and where they are swept to.

use anyhow::Result;

use super::Tx;
use crate::model::{Address, ChainId, Hash, OutPoint, Output, ScriptAddress};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OurOutput {
    pub output: Output,
    pub origin: Origin,
    pub spent_in_block: Option<u64>,
    pub spent_by: Option<Hash>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Origin {
    Deposit,
    Change,
    /// From before its imported address's cut-over. An audit found it.
    Opening,
    /// Change of a transaction that spent only openings, or such change.
    OldChange,
}

impl Origin {
    /// Whether the ledger has ever been told of its value.
    pub fn is_in_custody(self) -> bool {
        matches!(self, Self::Deposit | Self::Change)
    }
}

/// An unspent output whose deposit is credited, at an address that we issued.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sweepable {
    pub output: Output,
    pub block_hash: Hash,
    pub index: u64,
}

text_columns!(Origin);
from_row!(OutPoint { tx_hash, vout });
from_row!(Output { at, block_number, address, amount });
from_row!(OurOutput { output, origin, spent_in_block, spent_by });
from_row!(Sweepable { output, block_hash, index });

const COLUMNS: &str = "tx_hash, vout, block_number, address, amount, origin, spent_in_block, spent_by";

impl OurOutput {
    pub fn unspent(output: Output, origin: Origin) -> Self {
        Self { output, origin, spent_in_block: None, spent_by: None }
    }

    pub fn is_unspent_after(&self, block_number: u64) -> bool {
        self.output.block_number <= block_number && self.spent_in_block.is_none_or(|spent| spent > block_number)
    }
}

/// Adds outputs and notes spends. No spend is forgotten. Each output may appear once.
pub async fn save(tx: &mut Tx, chain: ChainId, outputs: &[OurOutput]) -> Result<()> {
    let row = |OurOutput { output: o, origin, spent_in_block, spent_by }: &OurOutput| {
        params![chain, o.at.tx_hash, o.at.vout, o.block_number, o.address, o.amount, origin, spent_in_block, spent_by]
    };
    let on_conflict = "ON CONFLICT (tx_hash, vout, chain_id) DO UPDATE
        SET spent_in_block = excluded.spent_in_block, spent_by = excluded.spent_by WHERE excluded.spent_by IS NOT NULL";
    tx.insert(&format!("output_record (chain_id, {COLUMNS})"), outputs.iter().map(row).collect(), on_conflict).await
}

pub async fn of_transactions(tx: &mut Tx, chain: ChainId, hashes: &[Hash]) -> Result<Vec<OurOutput>> {
    let sql = format!("SELECT {COLUMNS} FROM output_record WHERE tx_hash = ANY($2) AND chain_id + 0 = $1");
    tx.all(&sql, params![chain, hashes]).await
}

pub async fn of_addresses(tx: &mut Tx, chain: ChainId, addresses: &[Address]) -> Result<Vec<OurOutput>> {
    let sql = format!("SELECT {COLUMNS} FROM output_record WHERE address = ANY($2) AND chain_id + 0 = $1");
    tx.all(&sql, params![chain, addresses]).await
}

pub async fn change_in(tx: &mut Tx, chain: ChainId, hash: Hash) -> Result<Vec<Output>> {
    let ours = of_transactions(tx, chain, &[hash]).await?.into_iter();
    Ok(ours.filter(|it| matches!(it.origin, Origin::Change | Origin::OldChange)).map(|it| it.output).collect())
}

/// Oldest first, so that one plan after another begins with the same output, and can replace it.
pub async fn sweepable(tx: &mut Tx, chain: ChainId, wallet: Address) -> Result<Vec<Sweepable>> {
    let sql = "SELECT o.tx_hash, o.vout, o.block_number, o.address, o.amount, d.block_hash, a.derivation_index
        FROM output_record o
        JOIN deposit_record d ON d.tx_hash = o.tx_hash AND d.vout = o.vout AND d.chain_id + 0 = o.chain_id
        JOIN deposit_address a ON a.address = o.address AND a.wallet = $2
        WHERE o.chain_id = $1 AND o.spent_in_block IS NULL AND d.status || '' = 'credited'
        ORDER BY o.block_number + 0, o.tx_hash, o.vout";
    tx.all(sql, params![chain, wallet]).await
}

pub async fn unspent_before(tx: &mut Tx, chain: ChainId, block_number: u64) -> Result<Vec<OutPoint>> {
    let sql = "SELECT tx_hash, vout FROM output_record WHERE chain_id = $1 AND spent_in_block IS NULL AND block_number + 0 < $2";
    tx.all(sql, params![chain, block_number]).await
}

pub async fn count_unspent(tx: &mut Tx, chain: ChainId) -> Result<u64> {
    tx.one("SELECT COUNT(*) FROM output_record WHERE chain_id = $1 AND spent_in_block IS NULL", params![chain]).await
}

/// Forgets what this block and later ones created and spent.
pub async fn remove_from(tx: &mut Tx, chain: ChainId, block_number: u64) -> Result<()> {
    for sql in [
        "DELETE FROM output_record WHERE chain_id = $1 AND block_number >= $2",
        "UPDATE output_record SET spent_in_block = NULL, spent_by = NULL WHERE chain_id = $1 AND spent_in_block >= $2",
    ] {
        tx.execute(sql, params![chain, block_number]).await?;
    }
    Ok(())
}

pub async fn add_payers(tx: &mut Tx, payers: &[(Hash, Address)]) -> Result<()> {
    let rows = payers.iter().map(|(hash, address)| params![hash, address]).collect();
    tx.insert("payer (tx_hash, address)", rows, "ON CONFLICT DO NOTHING").await
}

pub async fn payers(tx: &mut Tx, hashes: &[Hash]) -> Result<Vec<(Hash, Address)>> {
    tx.all("SELECT tx_hash, address FROM payer WHERE tx_hash = ANY($1)", params![hashes]).await
}

pub async fn add_treasury(tx: &mut Tx, chain: ChainId, treasury: ScriptAddress) -> Result<()> {
    tx.insert("sweep_treasury (chain_id, spelling)", vec![params![chain, treasury]], "ON CONFLICT DO NOTHING").await
}

pub async fn treasuries(tx: &mut Tx) -> Result<Vec<(ChainId, ScriptAddress)>> {
    tx.all("SELECT chain_id, spelling FROM sweep_treasury", params![]).await
}
