//! One chain's sweeper. A round reads everything afresh, so a restart is just the next round.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use tokio::time::Instant;

use super::{
    Keys,
    flight::{self, Flight},
    mandate::Mandate,
    plan,
    queue::Queue,
};
use crate::{
    config::Chain,
    evm::{EvmSource, Market},
    model::{Address, Alert, AlertKind, Amount, AssetId, Committee, Hash},
    outbox,
    source::Source,
    store::{self, Store, Tx, chains::ChainState, sweeps::StoredMandate},
};

/// So many waits for a bump without being mined, and a sweep is stuck.
const STUCK_AFTER_BUMPS: u32 = 60;

pub struct Sweeper {
    pub(super) chain: Chain,
    pub(super) store: Store,
    pub(super) node: Arc<EvmSource>,
    pub(super) keys: Keys,
    committee: Committee,
    pub(super) queue: Queue,
    /// When each transaction was last sent.
    pub(super) sent_at: HashMap<Hash, Instant>,
    /// For nonces that the chain has used though the follower saw none of our transactions: the head at which that showed.
    pub(super) used_by_block: HashMap<(Address, u64), u64>,
    pub(super) lacks_gas: bool,
    /// Recovering signers is slow, so it is done once for each content of a row.
    verified: HashMap<(String, String), Option<Mandate>>,
    alerts_checked_at: Option<Instant>,
    /// Since when rounds have failed, and why the last did.
    failing: Option<(Instant, String)>,
}

/// What one round works from.
pub(super) struct Round {
    pub state: ChainState,
    pub flights: Vec<Flight>,
    /// Those that the sealed committee has approved.
    pub mandates: Vec<Mandate>,
    last_ids: (u64, u64),
}

impl Sweeper {
    pub fn new(chain: Chain, store: Store, node: Arc<EvmSource>, keys: Keys, committee: Committee) -> Self {
        let (queue, sent_at, used_by_block, verified) = Default::default();
        Self {
            chain,
            store,
            node,
            keys,
            committee,
            queue,
            sent_at,
            used_by_block,
            lacks_gas: false,
            verified,
            alerts_checked_at: None,
            failing: None,
        }
    }

    /// Ends, opens and drives sweeps. Returns whether any is still under way or due.
    pub async fn round(&mut self) -> Result<bool> {
        // A stage that fails must not keep the others from resending and alerting.
        let mut round = self.read().await?;
        let concluded = self.conclude(&round).await;
        if matches!(concluded, Ok(true)) {
            round = self.read().await?;
        }
        let opened = self.open_due(&round).await;
        if matches!(opened, Ok(true)) {
            round = self.read().await?;
        }
        let outcome = concluded.and(opened).and(self.drive(&round).await);
        let since = self.failing.take().map_or_else(Instant::now, |(since, _)| since);
        self.failing = outcome.as_ref().err().map(|error| (since, format!("{error:#}")));
        if self.alerts_checked_at.is_none_or(|then| then.elapsed() >= self.chain.sweep.bump_after) {
            self.update_alerts(&round).await?;
        }
        outcome.map(|()| round.flights.iter().any(|flight| !self.is_stalled(&round, flight)) || self.queue.has_due())
    }

    /// Checks the gas wallet and stuck sweeps now, and not at their next turn.
    pub async fn check_alerts(&mut self) -> Result<()> {
        let round = self.read().await?;
        self.update_alerts(&round).await
    }

    /// The turn to write, unless another sweeper has written since the round began.
    pub(super) async fn write(&self, round: &Round) -> Result<Tx> {
        let mut tx = self.store.write().await?;
        let unchanged = store::sweeps::last_ids(&mut tx, self.chain.id).await? == round.last_ids;
        ensure!(unchanged, "another sweeper works on this chain: run only one");
        Ok(tx)
    }

    pub(super) async fn market(&self) -> Result<Market> {
        let market = self.node.market().await?;
        Ok(Market { priority_fee: market.priority_fee.max(self.chain.sweep.min_priority_fee), ..market })
    }

    pub(super) async fn gas_wallet_balance(&self) -> Result<Amount> {
        let tip = self.node.survey().await?.tip.at;
        Ok(self.node.balances(tip, &[(self.keys.gas_wallet(), AssetId::Native)]).await?[0])
    }

    async fn read(&mut self) -> Result<Round> {
        let mut tx = self.store.read().await?;
        let state = plan::sweepable(&mut tx, &self.chain).await?;
        let flights = flight::load(&mut tx, &state).await?;
        let last_ids = store::sweeps::last_ids(&mut tx, state.id).await?;
        let mandates = self.approved(store::sweeps::mandates(&mut tx, state.id).await?)?;

        let slots = || flights.iter().flat_map(|flight| &flight.slots).filter(|slot| slot.mined.is_none());
        let (hashes, keys): (HashSet<_>, HashSet<_>) = slots().map(|slot| (slot.last().hash, slot.key())).unzip();
        self.sent_at.retain(|hash, _| hashes.contains(hash));
        self.used_by_block.retain(|key, _| keys.contains(key));
        Ok(Round { state, flights, mandates, last_ids })
    }

    fn approved(&mut self, rows: Vec<StoredMandate>) -> Result<Vec<Mandate>> {
        let (mut known, mut guard, mut approved) = (std::mem::take(&mut self.verified), self.keys.guard(), Vec::new());
        for row in rows {
            let content = (row.terms.clone(), row.signatures.clone());
            let mandate = known.remove(&content).unwrap_or_else(|| {
                let mandate = Mandate::read(&row, self.chain.id, &self.committee).ok();
                let mandate = mandate.filter(|mandate| mandate.is_approved(&self.committee));
                if mandate.is_none() {
                    tracing::warn!(
                        "mandate {} is refused: {} approvers have not signed it",
                        row.digest,
                        self.committee.threshold
                    );
                }
                mandate
            });
            if row.revoked {
                guard.revoke(mandate.as_ref().map_or(row.digest, |mandate| mandate.digest))?;
            }
            approved.extend(mandate.clone().filter(|mandate| guard.is_in_force(mandate, Timestamp::now())));
            self.verified.insert(content, mandate);
        }
        guard.flush()?;
        // Or a batch's sweeps would be charged to a policy, and the batch could run again.
        approved.sort_by_key(|mandate| !mandate.is_batch());
        Ok(approved)
    }

    async fn update_alerts(&mut self, round: &Round) -> Result<()> {
        let (settings, mut alerts) = (&self.chain.sweep, Vec::new());
        let (wallet, balance) = (self.keys.gas_wallet(), self.gas_wallet_balance().await?);
        let lists_tokens = self.chain.assets.iter().any(|asset| asset.id != AssetId::Native);
        if self.lacks_gas || (lists_tokens && balance < settings.gas_wallet_low) {
            let message = format!("the gas wallet {wallet} holds only {}: fund it", balance.to_decimal(18));
            alerts.push(Alert::new(AlertKind::GasWalletLow, "", message));
        }

        let long_ago = Timestamp::now() - settings.bump_after * STUCK_AFTER_BUMPS;
        let stuck =
            round.flights.iter().filter(|flight| flight.is_unmined() && flight.sweep.changed_at < long_ago).count();
        let mut tx = self.store.write().await?;
        store::figures::save_sweeper_report(&mut tx, self.chain.id, balance, self.queue.waiting()).await?;
        let failed = plan::parked(&mut tx, &self.chain).await?.len();
        if stuck + failed > 0 {
            let message =
                format!("{failed} sweeps have failed and {stuck} are not getting mined: see `chaintally sweep status`");
            alerts.push(Alert::new(AlertKind::SweepStuck, "", message));
        }
        if let Some((_, failure)) = self.failing.as_ref().filter(|(since, _)| since.elapsed() >= settings.bump_after) {
            alerts.push(Alert::new(AlertKind::SweepStuck, "sweeper", failure));
        }
        let owns = |kind| matches!(kind, AlertKind::GasWalletLow | AlertKind::SweepStuck);
        outbox::alerts::update(&mut tx, &self.chain, owns, &alerts).await?;
        self.alerts_checked_at = Some(Instant::now());
        tx.commit().await
    }
}
