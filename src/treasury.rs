//! Sweeps in the books: entries and an event when one ends, and the same backwards when a reorg reopens it.
//!
//! They move value between the house's own accounts. No user's balance changes.

use anyhow::{Result, ensure};
use serde::Serialize;

use crate::{
    catalog::Catalog,
    ledger,
    model::{Account, AnyAddress, AssetId, ChainId, Entry, EntryKind, Stake, Sweep, SweepOutcome, SweepState},
    outbox,
    store::{self, Tx},
};

#[derive(Clone, Debug, Serialize)]
pub struct SweepView {
    pub id: String,
    pub chain: String,
    pub address: String,
    pub treasury: String,
    pub asset: String,
    pub status: SweepState,
    pub reason: String,
    /// The most that was to leave the address.
    pub amount: String,
    pub sent: String,
    pub received: String,
    /// These three are in the native coin.
    pub gas: String,
    pub top_up: String,
    pub top_up_gas: String,
    pub block_number: Option<u64>,
}

impl SweepView {
    pub fn new(sweep: &Sweep, catalog: &Catalog) -> Result<Self> {
        let (asset, native) = (catalog.asset(sweep.chain, sweep.asset)?, catalog.asset(sweep.chain, AssetId::Native)?);
        let SweepOutcome { block_number, sent, received, gas, top_up, top_up_gas } = sweep.outcome;
        Ok(Self {
            id: reference(sweep),
            chain: catalog.chain(sweep.chain)?.name.clone(),
            address: AnyAddress::new(sweep.address, sweep.spelling).to_string(),
            treasury: AnyAddress::new(sweep.treasury, sweep.treasury_spelling).to_string(),
            asset: asset.symbol.clone(),
            status: sweep.state,
            reason: sweep.reason.clone(),
            amount: sweep.amount.to_decimal(asset.decimals),
            sent: sent.to_decimal(asset.decimals),
            received: received.to_decimal(asset.decimals),
            gas: gas.to_decimal(native.decimals),
            top_up: top_up.to_decimal(native.decimals),
            top_up_gas: top_up_gas.to_decimal(native.decimals),
            block_number,
        })
    }
}

/// Stores open sweeps as ended, in the state and with the outcome that they now have.
pub async fn end(tx: &mut Tx, sweeps: &[Sweep]) -> Result<()> {
    for sweep in sweeps {
        ensure!(store::sweeps::update(tx, sweep, SweepState::Open).await?, "{} has ended already", reference(sweep));
    }
    publish(tx, sweeps, sweeps.iter().flat_map(entries).collect()).await
}

/// Reopens the sweeps that rest on this block or a later one.
pub async fn reopen_from(tx: &mut Tx, chain: ChainId, block_number: u64) -> Result<()> {
    let mut sweeps = store::sweeps::from_block(tx, chain, block_number).await?;
    let backwards =
        |entry: Entry| Entry { debit: entry.credit, credit: entry.debit, kind: EntryKind::Reversal, ..entry };
    let reversals = sweeps.iter().flat_map(entries).map(backwards).collect();
    for sweep in &mut sweeps {
        let was = std::mem::replace(&mut sweep.state, SweepState::Open);
        (sweep.reason, sweep.outcome, sweep.changed_at) =
            ("a reorg removed it".into(), SweepOutcome::default(), outbox::now());
        store::sweeps::update(tx, sweep, was).await?;
    }
    publish(tx, &sweeps, reversals).await
}

async fn publish(tx: &mut Tx, sweeps: &[Sweep], entries: Vec<Entry>) -> Result<()> {
    if sweeps.is_empty() {
        return Ok(());
    }
    let (catalog, now) = (Catalog::stored(tx).await?, outbox::now());
    let event = |sweep: &Sweep| {
        let kind = match sweep.state {
            SweepState::Open => "sweep.reopened",
            SweepState::Done => "sweep.completed",
            SweepState::Failed => "sweep.failed",
            SweepState::Cancelled => "sweep.cancelled",
        };
        let id = format!("{}_{:016x}", reference(sweep), rand::random::<u64>());
        outbox::event(id, kind, reference(sweep), &SweepView::new(sweep, &catalog)?, now)
    };
    let events = sweeps.iter().map(event).collect::<Result<Vec<_>>>()?;
    ledger::post(tx, &entries, now).await?;
    store::outbox::append(tx, &events).await
}

fn entries(sweep: &Sweep) -> impl Iterator<Item = Entry> {
    use Account::*;
    let SweepOutcome { sent, received, gas, top_up, top_up_gas, .. } = sweep.outcome;
    let moves = [
        (AssetId::Native, Custody, GasWallet, top_up),
        (AssetId::Native, Gas, GasWallet, top_up_gas),
        (AssetId::Native, Gas, Custody, gas),
        (sweep.asset, Treasury, Custody, received),
        (sweep.asset, TokenFees, Custody, sent.saturating_sub(received)),
    ];
    moves.into_iter().filter(|(.., amount)| !amount.is_zero()).map(|(asset, debit, credit, amount)| Entry {
        stake: Stake::of_house(sweep.chain, asset),
        debit,
        credit,
        amount,
        kind: EntryKind::Sweep,
        reference: reference(sweep),
    })
}

fn reference(sweep: &Sweep) -> String {
    format!("sweep_{}", sweep.id)
}
