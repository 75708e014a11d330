//! Sweeps in the books: entries and an event when one ends, and the same backwards when a reorg reopens it.
//!
//! They move value between the house's own accounts. No user's balance changes.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, ensure};
use serde::Serialize;

use crate::{
    catalog::Catalog,
    config::Chain,
    ledger,
    model::{
        Account, Address, Amount, AnyAddress, AssetId, ChainId, Entry, EntryKind, Hash, ScriptAddress, Stake, Sweep,
        SweepOutcome, SweepState,
    },
    outbox,
    store::{self, Tx},
};

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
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

/// A mined transaction of the Bitcoin family that moved our outputs to a treasury.
pub struct Consolidation {
    pub tx_hash: Hash,
    pub block_number: u64,
    /// What it spent of each address.
    pub sources: BTreeMap<Address, Amount>,
    pub treasury: ScriptAddress,
    pub received: Amount,
    pub fee: Amount,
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

/// Books a sweep for each address, with its share of what arrived and of the fee.
pub async fn book_mined(tx: &mut Tx, chain: ChainId, mined: &[Consolidation]) -> Result<()> {
    let mut ended = Vec::new();
    for Consolidation { tx_hash, block_number, sources, treasury, received, fee } in mined {
        let rows = store::addresses::find(tx, &Vec::from_iter(sources.keys().copied())).await?;
        let owners: HashMap<_, _> = rows.iter().map(|row| (row.address, row)).collect();
        let weights: Vec<_> = sources.values().copied().collect();
        let shares = received.apportion(&weights).zip(fee.apportion(&weights));
        for ((&address, &amount), (received, gas)) in sources.iter().zip(shares) {
            let owner = owners[&address];
            let mut sweep = Sweep {
                id: 0,
                chain,
                address,
                index: owner.index.unwrap_or(0),
                asset: AssetId::Native,
                amount,
                treasury: treasury.key(),
                state: SweepState::Open,
                reason: format!("mined in transaction {}", chain.spell(*tx_hash)),
                changed_at: store::now(),
                outcome: SweepOutcome {
                    block_number: Some(*block_number),
                    sent: received,
                    received,
                    gas,
                    ..<_>::default()
                },
                spelling: owner.spelled_on(chain).spelling(),
                treasury_spelling: Some(*treasury),
            };
            sweep.id = store::sweeps::add(tx, &sweep).await?;
            ended.push(Sweep { state: SweepState::Done, ..sweep });
        }
    }
    end(tx, &ended).await
}

/// Reopens the sweeps that rest on this block or a later one. With no sweeper to take it up again, one of the Bitcoin
/// family is cancelled: what is mined next may move other outputs, or go elsewhere.
pub async fn reopen_from(tx: &mut Tx, chain: ChainId, block_number: u64) -> Result<()> {
    let mut sweeps = store::sweeps::from_block(tx, chain, block_number).await?;
    let backwards =
        |entry: Entry| Entry { debit: entry.credit, credit: entry.debit, kind: EntryKind::Reversal, ..entry };
    let reversals = sweeps.iter().flat_map(entries).map(backwards).collect();
    let state = if chain.network().is_some() { SweepState::Cancelled } else { SweepState::Open };
    for sweep in &mut sweeps {
        let was = std::mem::replace(&mut sweep.state, state);
        (sweep.reason, sweep.outcome, sweep.changed_at) =
            ("a reorg removed it".into(), SweepOutcome::default(), store::now());
        store::sweeps::update(tx, sweep, was).await?;
    }
    publish(tx, &sweeps, reversals).await
}

async fn publish(tx: &mut Tx, sweeps: &[Sweep], entries: Vec<Entry>) -> Result<()> {
    if sweeps.is_empty() {
        return Ok(());
    }
    let (catalog, now) = (Catalog::stored(tx).await?, store::now());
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

/// Whose native payments are gas top-ups: the senders that the chain lists, and the sweeper's gas wallets.
pub async fn house_senders(tx: &mut Tx, chain: &Chain) -> Result<Vec<Address>> {
    Ok([&chain.house_senders[..], &store::sweeps::gas_wallets(tx).await?].concat())
}
