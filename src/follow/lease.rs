//! A follower's hold on its chain: taking the lease, the fence on every write, and the heartbeat.

use std::sync::Mutex;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::{Follower, Station, Watchlist, scope};
use crate::{
    catalog,
    lease::{Claim, Lease, Work},
    model::{Alert, AlertKind, Finality},
    outbox,
    source::Abilities,
    store::{self, Tx, chains::ChainState},
};

const PENDING_TOO_LONG: SignedDuration = SignedDuration::from_hours(24);

impl Station {
    /// Fails with `LeaseLost` unless the claim would succeed.
    pub async fn check_claim(&self, claim: Claim<'_>) -> Result<()> {
        Lease::check_claim(&mut self.store.read().await?, &Work::following(self.chain.id), claim).await
    }
}

impl Follower {
    /// Checks the endpoints, then takes the lease. Nothing is stored unless both succeed.
    pub async fn start(station: Station, claim: Claim<'_>) -> Result<Self> {
        station.check_claim(claim).await?;
        let abilities = station.source.prepare().await?;
        Self::start_prepared(station, claim, abilities).await
    }

    /// For a source that was prepared earlier.
    pub async fn start_prepared(station: Station, claim: Claim<'_>, abilities: Abilities) -> Result<Self> {
        let Station { chain, store, .. } = &station;
        let mut tx = store.write().await?;
        let mut state = catalog::register_chain(&mut tx, chain).await?;
        let lease = Lease::take(&mut tx, Work::following(chain.id), claim).await?;
        catalog::register_assets(&mut tx, chain).await?;
        let scope = scope::settle(chain, &state, abilities.traces)?;
        if state.first_block.is_some_and(|first| chain.start_block < first) {
            tracing::warn!(chain = chain.name, "start_block counts only the first time: `rescan` reads earlier blocks");
        }
        state.scope = Some(scope.clone());
        state.unaudited_since.get_or_insert(Timestamp::now());
        store::chains::save(&mut tx, &state).await?;
        tx.commit().await?;

        Ok(Self {
            lacks_traces: chain.wants_internal_payments() && !scope.traces && !abilities.logs_native_moves,
            station,
            lease,
            scope,
            watchlist: Watchlist::default(),
            condition: Mutex::default(),
        })
    }

    /// Renews the lease, and publishes the head, the endpoints' health and the alerts.
    pub async fn heartbeat(&self) -> Result<()> {
        let mut tx = self.publish().await?;
        self.lease.renew(&mut tx).await?;
        tx.commit().await
    }

    /// A last heartbeat, which frees the lease.
    pub async fn release(self) -> Result<()> {
        let mut tx = self.publish().await?;
        self.lease.release(&mut tx).await?;
        tx.commit().await
    }

    /// The chain's state, if the lease is still ours.
    pub(super) async fn fenced(&self, tx: &mut Tx) -> Result<ChainState> {
        self.lease.check(tx).await?;
        store::chains::get(tx, self.station.chain.id).await
    }

    async fn publish(&self) -> Result<Tx> {
        let Station { chain, store, source, .. } = &self.station;
        let (_, oldest_pending) = store::deposits::backlog(&mut store.read().await?, chain.id).await?;
        let mut tx = store.write().await?;
        let mut state = self.fenced(&mut tx).await?;
        state.head_number = self.condition().head_number.or(state.head_number);
        state.endpoints = source.health();
        store::chains::save(&mut tx, &state).await?;

        let mut alerts = source.alerts();
        alerts.extend(self.own_alerts(&state, oldest_pending));
        alerts.extend(
            self.condition().rescan_paused_because.as_ref().map(|why| Alert::new(AlertKind::Paused, "rescan", why)),
        );
        outbox::alerts::update(&mut tx, chain, AlertKind::is_followers, &alerts).await?;
        Ok(tx)
    }

    fn own_alerts(&self, state: &ChainState, oldest_pending: Option<Timestamp>) -> impl Iterator<Item = Alert> {
        let waits_for_tag = matches!(self.station.chain.finality, Finality::Finalized { .. });
        let untagged = (waits_for_tag && self.condition().lacks_finalized).then(|| {
            "the endpoints agree on no finalized block, so nothing is credited: \
             if this chain has no such tag, set `confirmations` to a number"
                .to_owned()
        });
        let blind = self.lacks_traces.then(|| {
            let (cause, remedy) = if self.station.chain.wants_traces() {
                ("no endpoint serves traces", "add one that does")
            } else {
                ("source = \"logs\" reads no traces", "set source = \"receipts\"")
            };
            format!(
                "{cause}, so native payments made by contracts are found only by the audit: \
                 {remedy}, or set traces = \"off\""
            )
        });
        let overdue = oldest_pending.filter(|since| Timestamp::now().duration_since(*since) > PENDING_TOO_LONG);
        let overdue =
            overdue.map(|since| format!("a deposit has been pending since {since}: see whether the chain finalizes"));
        let paused = self.condition().paused_because.clone().or(untagged.map(|why| Alert::paused(false, why)));
        let halted = state.halted_because.as_deref().map(Alert::halted);
        let others = [(AlertKind::NoTraces, blind), (AlertKind::PendingTooLong, overdue)];
        let others = others.into_iter().filter_map(|(kind, message)| Some(Alert::new(kind, "", message?)));
        halted.into_iter().chain(paused).chain(others)
    }
}
