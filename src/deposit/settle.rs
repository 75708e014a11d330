//! Applies the policy to the pending deposits that are now confirmed.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::{
    BlockedSenders, Journal,
    policy::{self, Facts},
    velocity::{Traffic, limited_ends},
};
use crate::{
    config::{Chain, Policy},
    model::{Address, Amount, AssetId, Deposit, DepositState, Hash},
    store::{self, Tx, chains::ChainState},
};

/// Settles what is due at the chain's position, both stored deposits and those new in the journal.
pub async fn settle(
    tx: &mut Tx,
    journal: &mut Journal,
    chain: &Chain,
    state: &ChainState,
    blocked_in_file: &BlockedSenders,
) -> Result<()> {
    let due = due(tx, journal, chain, state).await?;
    if due.is_empty() {
        return Ok(());
    }
    let payers = payers(tx, chain, &due).await?;
    let senders: Vec<_> =
        due.iter().filter_map(|deposit| deposit.from).chain(payers.values().flatten().copied()).collect();
    let parties: Vec<_> = due.iter().map(|deposit| deposit.address).chain(senders.iter().copied()).collect();
    let users: Vec<_> = due.iter().map(|deposit| deposit.user_id.as_str()).collect();
    let ours = store::addresses::watched(tx, state, &parties).await?;
    let blocked: HashSet<_> = store::risk::blocked_among(tx, &senders).await?.into_iter().collect();
    let frozen: HashSet<_> = store::risk::frozen_among(tx, &users).await?.into_iter().collect();
    let mut traffic = recent_traffic(tx, chain, &due).await?;
    let mut held_dust = held_dust(tx, chain, &due).await?;

    for deposit in due {
        let (asset, rules) = (chain.asset(deposit.asset), rules_for(chain, &deposit));
        let from = || deposit.from.iter().chain(payers.get(&deposit.tx_hash).into_iter().flatten());
        let facts = Facts {
            credit_from: ours.get(&deposit.address).and_then(|owner| owner.credit_from),
            from_our_address: from().any(|sender| ours.contains_key(sender)),
            from_blocked_sender: from().any(|sender| blocked.contains(sender) || blocked_in_file.contains(sender)),
            account_frozen: frozen.contains(&deposit.user_id),
            too_frequent: rules.and_then(|rules| traffic.exceeded_by(&deposit, rules)),
            held_dust: held_dust.get(&deposit.asset).copied().unwrap_or(0),
        };
        let (next, reason) = policy::judge(&deposit, asset, &facts);
        if let Some(rules) = rules.filter(|_| !matches!(next, DepositState::Ignored | DepositState::Historical)) {
            traffic.add(&deposit, rules);
        }
        if next == DepositState::Held && is_dust(chain, deposit.asset, deposit.amount) {
            *held_dust.entry(deposit.asset).or_default() += 1;
        }
        if next == DepositState::Credited {
            let fee = rules.map(|rules| rules.fee(deposit.amount)).unwrap_or_default();
            journal.credit(deposit, fee, reason)?;
        } else {
            journal.change(deposit, next, reason)?;
        }
    }
    Ok(())
}

async fn due(tx: &mut Tx, journal: &Journal, chain: &Chain, state: &ChainState) -> Result<Vec<Deposit>> {
    let (Some(cursor), Some(settled), None) = (state.position.cursor, state.position.settled, &state.halted_because)
    else {
        return Ok(Vec::new());
    };
    let mut due = store::deposits::pending_through(tx, chain.id, settled.at.number).await?;
    due.retain(|stored| journal.current(stored.id).is_none());
    due.extend(journal.pending().filter(|new| new.block.number <= settled.at.number).cloned());
    due.retain(|deposit| deposit.confirmations(cursor.at.number) >= chain.confirmations_for(deposit));
    Ok(due)
}

/// By transaction. In the Bitcoin family they stand in for a sender.
async fn payers(tx: &mut Tx, chain: &Chain, due: &[Deposit]) -> Result<HashMap<Option<Hash>, Vec<Address>>> {
    let mut payers = HashMap::<_, Vec<_>>::new();
    if chain.id.network().is_some() {
        let hashes: Vec<_> = due.iter().filter_map(|deposit| deposit.tx_hash).collect();
        for (hash, payer) in store::outputs::payers(tx, &hashes).await? {
            payers.entry(Some(hash)).or_default().push(payer);
        }
    }
    Ok(payers)
}

/// The earlier deposits that count towards the velocity limits of those due.
async fn recent_traffic(tx: &mut Tx, chain: &Chain, due: &[Deposit]) -> Result<Traffic> {
    let (mut addresses, mut times) = (Vec::new(), Vec::new());
    for deposit in due {
        for (_, address, limit) in rules_for(chain, deposit).into_iter().flat_map(|rules| limited_ends(deposit, rules))
        {
            addresses.push(address);
            times.extend([limit.window_start(deposit.block_time), deposit.block_time]);
        }
    }
    let mut traffic = Traffic::default();
    if let (Some(first), Some(last)) = (times.iter().min(), times.iter().max()) {
        for earlier in store::risk::recent(tx, chain.id, *first..=*last, &addresses).await? {
            rules_for(chain, &earlier).inspect(|rules| traffic.add(&earlier, rules));
        }
    }
    Ok(traffic)
}

/// How much dust of each asset waits for review. Read only when some is due.
async fn held_dust(tx: &mut Tx, chain: &Chain, due: &[Deposit]) -> Result<HashMap<AssetId, usize>> {
    let mut counts = HashMap::new();
    if due.iter().any(|deposit| is_dust(chain, deposit.asset, deposit.amount)) {
        for (asset, amount) in store::risk::held_amounts(tx, chain.id).await? {
            *counts.entry(asset).or_default() += usize::from(is_dust(chain, asset, amount));
        }
    }
    Ok(counts)
}

fn rules_for<'a>(chain: &'a Chain, deposit: &Deposit) -> Option<&'a Policy> {
    chain.asset(deposit.asset).map(|asset| &asset.policy)
}

fn is_dust(chain: &Chain, asset: AssetId, amount: Amount) -> bool {
    chain.asset(asset).is_some_and(|asset| amount <= asset.policy.dust)
}
