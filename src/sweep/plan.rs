//! What could be swept now, and what it would cost. It needs no key, and sends nothing.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Result, ensure};
use jiff::Timestamp;

use super::{
    fees::{self, Offer},
    holdings::{self, Holding},
};
use crate::{
    config::{Asset, Chain},
    evm::{Estimate, EvmSource, Market},
    model::{Address, Amount, AssetId, Payment, Sweep, SweepState},
    source::Source,
    store::{self, Store, Tx, chains::ChainState},
};

pub(super) const PAGE: usize = 500;

/// Funds that may leave an address.
#[derive(Clone, Copy, Debug)]
pub struct Lot {
    pub address: Address,
    pub index: u64,
    pub asset: AssetId,
    pub amount: Amount,
}

#[derive(Clone, Debug)]
pub struct Priced {
    pub lot: Lot,
    /// At today's prices, with any top-up's, in the native coin.
    pub fee: Amount,
    /// The most that signing it can be charged to a fee cap.
    pub charge: Amount,
    pub obstacle: Option<Obstacle>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Obstacle {
    #[strum(to_string = "the address has code, which could forward its funds")]
    HasCode,
    #[strum(to_string = "the transfer reverts, as it does when an issuer has frozen the address")]
    Reverts,
    #[strum(to_string = "the fee would take half of it or more")]
    WorthLessThanFee,
    #[strum(to_string = "the fee is above sweep_max_fee")]
    TooDear,
    #[strum(to_string = "the endpoint gave no estimate")]
    NoEstimate,
}

impl Obstacle {
    /// Approvers who name a lot have accepted its fee.
    pub fn yields_to_batch(self) -> bool {
        self == Self::TooDear
    }
}

/// Every lot on the chain that is more than dust, and neither in flight nor parked.
pub async fn survey(store: &Store, chain: &Chain, node: &EvmSource, treasury: Address) -> Result<Vec<Priced>> {
    let mut tx = store.read().await?;
    let state = sweepable(&mut tx, chain).await?;
    let addresses = newly_credited(&mut tx, chain, &mut 0).await?;
    let busy: HashSet<_> = store::sweeps::open(&mut tx, chain.id).await?.iter().map(|sweep| sweep.address).collect();
    let parked = parked(&mut tx, chain).await?;
    let gas_wallet = store::sweeps::setup(&mut tx).await?.map(|(wallet, _)| wallet);
    drop(tx);

    let (market, mut priced) = (node.market().await?, Vec::new());
    let addresses: Vec<_> = addresses.into_iter().filter(|address| !busy.contains(address)).collect();
    for page in addresses.chunks(PAGE) {
        let holdings = holdings::load(&mut store.read().await?, &state, page).await?;
        let held = page.iter().filter_map(|address| Some((*address, holdings.get(address)?)));
        let lots = held.flat_map(|(address, holding)| lots(chain, address, holding, &parked));
        let lots: Vec<_> =
            lots.filter(|(lot, asset)| lot.amount > asset.policy.dust).map(|(lot, _)| (lot, treasury)).collect();
        priced.extend(price(chain, node, &market, gas_wallet, &holdings, &lots).await?);
    }
    Ok(priced)
}

/// The chain's state, if its books can be swept by.
pub(super) async fn sweepable(tx: &mut Tx, chain: &Chain) -> Result<ChainState> {
    let name = &chain.name;
    ensure!(chain.asset(AssetId::Native).is_some(), "sweeping pays gas, so {name} must list its native coin");
    let state = store::chains::find(tx, chain.id).await?.filter(|state| state.position.cursor.is_some());
    let Some(state) = state else { anyhow::bail!("{name} is not indexed yet: start `chaintally run`") };
    ensure!(state.halted_because.is_none(), "{name} is halted");
    Ok(state)
}

/// The addresses that were credited since the ledger stood at `seq`, which is moved on.
pub(super) async fn newly_credited(tx: &mut Tx, chain: &Chain, seq: &mut u64) -> Result<BTreeSet<Address>> {
    let (mut addresses, mut next) = (BTreeSet::new(), *seq);
    while let page @ [.., (last, _)] = &store::sweeps::credited_after(tx, chain.id, next, 10_000).await?[..] {
        addresses.extend(page.iter().filter_map(|(_, address)| *address));
        next = *last;
    }
    *seq = next;
    Ok(addresses)
}

/// The sweeps that failed too recently to be tried again.
pub async fn recently_failed(tx: &mut Tx, chain: &Chain) -> Result<Vec<Sweep>> {
    store::sweeps::in_state(tx, chain.id, SweepState::Failed, Timestamp::now() - chain.sweep.retry_after).await
}

/// The lots of the sweeps that failed recently.
pub(super) async fn parked(tx: &mut Tx, chain: &Chain) -> Result<HashSet<(Address, AssetId)>> {
    let failed = recently_failed(tx, chain).await?;
    Ok(failed.iter().map(|sweep| (sweep.address, sweep.asset)).collect())
}

/// Tokens first, since the native coin pays their gas.
pub(super) fn lots<'a>(
    chain: &'a Chain,
    address: Address,
    holding: &Holding,
    parked: &HashSet<(Address, AssetId)>,
) -> Vec<(Lot, &'a Asset)> {
    let lot = |asset: &'a Asset| {
        (Lot { address, index: holding.index, asset: asset.id, amount: holding.movable(asset.id) }, asset)
    };
    let mut lots: Vec<_> =
        chain.assets.iter().filter(|asset| !parked.contains(&(address, asset.id))).map(lot).collect();
    lots.retain(|(lot, _)| !lot.amount.is_zero() && (lot.asset != AssetId::Native || holding.has_deposited_coins()));
    lots.sort_by_key(|(lot, _)| lot.asset == AssetId::Native);
    lots
}

/// Tries each lot against the chain, for the treasury beside it. One that the chain does not hold is left out.
pub(super) async fn price(
    chain: &Chain,
    node: &EvmSource,
    market: &Market,
    gas_wallet: Option<Address>,
    holdings: &HashMap<Address, Holding>,
    lots: &[(Lot, Address)],
) -> Result<Vec<Priced>> {
    if lots.is_empty() {
        return Ok(Vec::new());
    }
    // A token's logs may overstate a balance, as when it takes its fee without one.
    let wanted: Vec<_> = lots.iter().map(|(lot, _)| (lot.address, lot.asset)).collect();
    let on_chain = node.balances(node.survey().await?.tip.at, &wanted).await?;
    let real = |(&(lot, treasury), balance): (&(Lot, Address), Amount)| {
        let amount = lot.amount.min(holdings[&lot.address].movable_of(lot.asset, balance.into()));
        (!amount.is_zero()).then_some((Lot { amount, ..lot }, treasury))
    };
    let lots: Vec<_> = lots.iter().zip(on_chain).filter_map(real).collect();

    let sweep =
        |(lot, to): &(Lot, Address)| Payment { from: lot.address, to: *to, asset: lot.asset, amount: lot.amount };
    let top_up = |(lot, _): &(Lot, Address)| Payment::probe(gas_wallet.unwrap_or_default(), lot.address);
    let (sweeps, top_ups): (Vec<_>, Vec<_>) = (lots.iter().map(sweep).collect(), lots.iter().map(top_up).collect());
    let addresses: Vec<_> = lots.iter().map(|(lot, _)| lot.address).collect();
    let (sweep_gas, top_up_gas, has_code) =
        tokio::try_join!(node.estimate(&sweeps), node.estimate(&top_ups), node.have_code(&addresses))?;

    let now = market.base_fee.saturating_add(market.priority_fee.max(chain.sweep.min_priority_fee));
    let most = Offer::new(market, None, u128::MAX).map_or(now, |offer| offer.wanted.max.max(now));
    let priced = lots.iter().enumerate().map(|(at, &(lot, _))| {
        let (gas, top_up) = (sweep_gas[at].gas().unwrap_or(0), top_up_gas[at].gas().unwrap_or(0));
        let (mut fee, mut charge) =
            (fees::cost(gas, now, market), fees::cost(fees::gas_limit(gas, lot.asset), most, market));
        let gas_held = holdings[&lot.address].movable(AssetId::Native);
        if lot.asset != AssetId::Native && gas_held < charge {
            fee = fee.saturating_add(fees::cost(top_up, now, market));
            let top_up_gas = fees::cost(fees::gas_limit(top_up, AssetId::Native), most, market);
            charge = charge.saturating_add(charge.saturating_sub(gas_held)).saturating_add(top_up_gas);
        }
        let limit = chain.asset(lot.asset).and_then(|asset| asset.sweep_max_fee);
        let obstacles = [
            (has_code[at], Obstacle::HasCode),
            (sweep_gas[at] == Estimate::Reverts, Obstacle::Reverts),
            (sweep_gas[at] == Estimate::Unknown, Obstacle::NoEstimate),
            (lot.asset == AssetId::Native && fee.saturating_add(fee) >= lot.amount, Obstacle::WorthLessThanFee),
            (limit.is_some_and(|limit| fee > limit), Obstacle::TooDear),
        ];
        Priced {
            lot,
            fee,
            charge,
            obstacle: obstacles.into_iter().find_map(|(holds, obstacle)| holds.then_some(obstacle)),
        }
    });
    Ok(priced.collect())
}
