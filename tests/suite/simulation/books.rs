//! The product's books at one moment, and what must be true of them whatever has gone wrong.

use std::collections::{BTreeMap, HashMap};

use alloy::primitives::{Address, I256, U256};
use anyhow::{Context, Result, ensure};
use chaintally::{
    model::{Account, AssetId, ChainId, Deposit, DepositState, Entry, Event, TransferKind},
    store::{self, Store, chains::ChainState},
};
use jiff::Timestamp;
use serde::Deserialize;

use super::{
    model::{Arrival, Balances, Model},
    plan::{LARGE, LARGE_CONFIRMATIONS, Plan},
    traffic::{ASSETS, NATIVE, TOKEN, amount},
    world::World,
};

const ALL: u64 = 1_000_000;

pub struct Books {
    pub state: Option<ChainState>,
    pub deposits: Vec<Deposit>,
    pub balances: Balances,
    entries: Vec<Entry>,
    events: Vec<Event>,
}

impl Books {
    pub async fn read(store: &Store, plan: &Plan, model: &Model) -> Result<Self> {
        let users: Vec<_> = model.owners.values().map(|owner| owner.user_id.as_str()).collect();
        let tx = &mut store.read().await?;
        let deposits = store::deposits::page_by_time(tx, &(Timestamp::UNIX_EPOCH..Timestamp::MAX), None, ALL).await?;
        let mut balances = Balances::new();
        for (stake, funds) in store::ledger::funds_of(tx, &users).await? {
            let available = funds.available.to_amount().context("a balance is negative, though nothing was spent")?;
            add(&mut balances, &stake.user_id, contract(stake.asset), available.0);
        }
        Ok(Self {
            state: store::chains::find(tx, ChainId(plan.chain_id)).await?,
            deposits: deposits.into_iter().map(|(_, deposit)| deposit).collect(),
            balances,
            entries: store::ledger::entries_of(tx, &users).await?,
            events: store::outbox::after(tx, 0, ALL).await?.into_iter().map(|(_, event)| event).collect(),
        })
    }

    pub fn check(&self, plan: &Plan, world: &World, model: &Model) -> Result<()> {
        self.check_one_credit_each()?;
        self.check_nothing_invented(plan, world, model)?;
        self.check_confirmations(plan, world)?;
        let told = self.told_to_a_consumer()?;
        ensure!(told == self.balances, "events add up to {told:?}, and balances are {:?}", self.balances);
        ensure!(world.finality_in_doubt || self.halts() == 0, "the chain was halted, though finality held");
        Ok(())
    }

    pub fn halts(&self) -> usize {
        self.events.iter().filter(|it| it.kind == "chain.alert" && it.data.get().contains(r#""halted""#)).count()
    }

    /// Fails unless each of these has a deposit of its own.
    pub fn check_recorded(&self, arrivals: &[Arrival]) -> Result<()> {
        let mut deposits: Vec<_> = self.on_chain().collect();
        for arrival in arrivals {
            let found = deposits.iter().position(|deposit| records(deposit, arrival));
            deposits.swap_remove(found.with_context(|| format!("missed {arrival:?}"))?);
        }
        Ok(())
    }

    /// Entries are only ever added, so replaying them shows the books after every commit so far.
    fn check_one_credit_each(&self) -> Result<()> {
        let mut live: HashMap<&str, I256> = HashMap::new();
        for Entry { reference, debit, credit, amount, .. } in &self.entries {
            let (live, amount) = (live.entry(reference).or_default(), I256::from_raw(amount.0));
            if *credit == Account::Available {
                ensure!(live.is_zero(), "{reference} was credited while it held a credit");
                *live += amount;
            } else if *debit == Account::Available {
                *live -= amount;
                ensure!(live.is_zero(), "{reference} was reversed by another amount than its credit");
            }
        }
        for deposit in &self.deposits {
            let due =
                if deposit.state == DepositState::Credited { deposit.amount.0 - deposit.fee.0 } else { U256::ZERO };
            let posted = live.get(&*deposit.id.to_string()).copied().unwrap_or_default().into_raw();
            ensure!(posted == due, "the ledger has {posted} for {deposit:?}");
        }
        Ok(())
    }

    /// Each deposit has a move of its own on the cursor's branch, and no address has more booked than it received.
    fn check_nothing_invented(&self, plan: &Plan, world: &World, model: &Model) -> Result<()> {
        let cursor = self.state.as_ref().and_then(|state| state.position.cursor).map(|cursor| cursor.at);
        ensure!(cursor.is_none_or(|at| at.number >= plan.start_block), "the cursor is before the start block");
        let Some(last) = cursor.or(self.on_chain().map(|it| it.block).max_by_key(|at| at.number)) else {
            return Ok(());
        };
        let branch = world.branches.get(&last.hash).with_context(|| format!("{last:?} was never on the chain"))?;
        let arrivals = model.arrivals(branch);

        let mut unclaimed = arrivals.clone();
        for deposit in self.on_chain() {
            ensure!(branch.holds(deposit.block.number, deposit.block.hash), "off the cursor's branch: {deposit:?}");
            ensure!(model.owners[&deposit.address].user_id == deposit.user_id, "another user's: {deposit:?}");
            if deposit.kind != TransferKind::Unexplained {
                let found = unclaimed.iter().position(|arrival| records(deposit, arrival));
                unclaimed.swap_remove(found.with_context(|| format!("invented or doubled: {deposit:?}"))?);
            }
        }
        for (address, asset) in model.owners.keys().flat_map(|address| ASSETS.map(|asset| (*address, asset))) {
            let deposits = self.on_chain().filter(|it| (it.address, contract(it.asset)) == (address, asset));
            let moves = arrivals.iter().map(|it| it.moved).filter(|it| (it.to, it.asset) == (address, asset));
            let (booked, received): (U256, U256) =
                (deposits.map(|it| it.amount.0).sum(), moves.map(|it| it.amount).sum());
            ensure!(booked <= received, "{address} received {received} of {asset}, and {booked} is booked");
        }
        Ok(())
    }

    fn check_confirmations(&self, plan: &Plan, world: &World) -> Result<()> {
        for deposit in self.deposits.iter().filter(|deposit| deposit.state == DepositState::Credited) {
            let is_large = contract(deposit.asset) == TOKEN && deposit.amount.0 > amount(TOKEN, LARGE);
            let needed = plan.depth.unwrap_or(1).max(if is_large { LARGE_CONFIRMATIONS } else { 1 });
            let is_final = world.finality_in_doubt || world.ever_final.contains(&deposit.block.hash);
            let is_confirmed = world.confirmations[&deposit.block.hash] >= needed && (plan.depth.is_some() || is_final);
            ensure!(is_confirmed, "credited too early: {deposit:?}");
        }
        Ok(())
    }

    /// The balances of a platform that gets each event twice and out of order, and keeps the highest version.
    fn told_to_a_consumer(&self) -> Result<Balances> {
        #[derive(Deserialize)]
        struct Told<'a> {
            id: &'a str,
            version: u64,
            status: &'a str,
            user_id: &'a str,
            contract: Option<Address>,
            net: &'a str,
        }
        let mut latest: BTreeMap<&str, Told> = BTreeMap::new();
        for event in self.events.iter().rev().chain(&self.events).filter(|it| it.kind.starts_with("deposit.")) {
            let told: Told = serde_json::from_str(event.data.get())?;
            if latest.get(told.id).is_none_or(|known| known.version < told.version) {
                latest.insert(told.id, told);
            }
        }
        let mut balances = Balances::new();
        for told in latest.values().filter(|told| told.status == "credited") {
            let net = crate::support::units(told.net, if told.contract.is_some() { 6 } else { 18 });
            add(&mut balances, told.user_id, told.contract.unwrap_or(NATIVE), net);
        }
        Ok(balances)
    }

    fn on_chain(&self) -> impl Iterator<Item = &Deposit> {
        self.deposits.iter().filter(|it| !matches!(it.state, DepositState::Orphaned | DepositState::Reversed))
    }
}

fn records(deposit: &Deposit, Arrival { block_number, moved }: &Arrival) -> bool {
    let recorded = (deposit.block.number, deposit.tx_hash, deposit.address, contract(deposit.asset), deposit.amount.0);
    recorded == (*block_number, moved.tx_hash, moved.to, moved.asset, moved.amount)
}

fn add(balances: &mut Balances, user_id: &str, asset: Address, amount: U256) {
    if !amount.is_zero() {
        *balances.entry((user_id.into(), asset)).or_default() += amount;
    }
}

fn contract(asset: AssetId) -> Address {
    match asset {
        AssetId::Native => NATIVE,
        AssetId::Token(contract) => contract,
    }
}
