//! What an operator can ask of a chain's follower. Each is a write that the follower picks up.

use anyhow::Result;

use super::{Station, scope};
use crate::{
    model::{Act, Address, AlertKind, Hash, Refusal},
    outbox,
    store::{self, Tx, chains::ChainState, rescans::Only},
};

/// What to scan again. An absent bound is as far as the follower has come, in that direction.
#[derive(Clone, Debug, Default)]
pub struct RescanRequest {
    pub from_block: Option<u64>,
    pub to_block: Option<u64>,
    pub tx_hash: Option<Hash>,
    pub address: Option<Address>,
    pub without_traces: bool,
}

impl Station {
    /// Lets a halted chain go on.
    pub async fn resume(&self, act: &Act) -> Result<()> {
        let mut tx = self.store.write().await?;
        let mut state = self.followed_state(&mut tx).await?;
        if state.halted_because.take().is_none() {
            return Err(Refusal::Conflict(format!("{} is not halted", self.chain.name)).into());
        }
        outbox::alerts::update(&mut tx, &self.chain, |kind| kind == AlertKind::Halted, &[]).await?;
        self.save_by_hand(tx, &state, act, "chain.resume").await
    }

    /// Accepts that from the next start on, only what the configuration and endpoints offer is covered.
    pub async fn narrow(&self, act: &Act) -> Result<()> {
        let mut tx = self.store.write().await?;
        let mut state = self.followed_state(&mut tx).await?;
        state.scope = Some(scope::configured(&self.chain, false));
        self.save_by_hand(tx, &state, act, "chain.narrow").await
    }

    /// Queues a rescan, and returns its id.
    pub async fn request_rescan(&self, request: &RescanRequest, act: &Act) -> Result<u64> {
        let RescanRequest { mut from_block, mut to_block, tx_hash, address, without_traces } = *request;
        let name = &self.chain.name;
        if let Some(hash) = tx_hash {
            let mined = self.source.transaction(hash).await?;
            let unknown = format!("no endpoint of {name} knows a mined {}", self.chain.id.spell(hash));
            let mined = mined.ok_or(Refusal::NotFound(unknown))?;
            (from_block, to_block) = (Some(mined.block.number), Some(mined.block.number));
        }

        let mut tx = self.store.write().await?;
        let state = self.followed_state(&mut tx).await?;
        let mut only = Only { tx_hash, addresses: None, without_traces };
        if let Some(address) = address {
            let owner = store::addresses::watched(&mut tx, &state, &[address]).await?.remove(&address);
            let owner = owner.ok_or_else(|| Refusal::NotFound(format!("that address is not watched on {name}")))?;
            only.addresses = Some(owner.seq..=owner.seq);
        }
        // Later blocks are the follower's, which will scan them for everything.
        let cursor = state.next_block(self.chain.start_block).saturating_sub(1);
        let first = from_block.or(state.first_block).unwrap_or(self.chain.start_block);
        let last = to_block.unwrap_or(cursor).min(cursor);
        Refusal::unless(first <= cursor, || {
            format!("{name} is indexed to block {cursor}, so block {first} is still to come")
        })?;
        Refusal::unless(first <= last, || format!("the range ends at block {last}, before it begins at {first}"))?;

        let id = store::rescans::add(&mut tx, self.chain.id, first..=last, &only).await?;
        store::acts::record(&mut tx, act, "rescan.request", &format!("rescan {id} of {name}")).await?;
        tx.commit().await?;
        Ok(id)
    }

    pub async fn cancel_rescan(&self, id: u64, act: &Act) -> Result<()> {
        let mut tx = self.store.write().await?;
        let (name, rescan) = (&self.chain.name, store::rescans::find(&mut tx, self.chain.id, id).await?);
        if rescan.is_none_or(|rescan| rescan.is_done()) {
            return Err(Refusal::NotFound(format!("{name} has no unfinished rescan {id}")).into());
        }
        store::rescans::cancel(&mut tx, id).await?;
        store::acts::record(&mut tx, act, "rescan.cancel", &format!("rescan {id} of {name}")).await?;
        tx.commit().await
    }

    /// The state of a chain that a follower has started on.
    pub(crate) async fn followed_state(&self, tx: &mut Tx) -> Result<ChainState> {
        let state = store::chains::find(tx, self.chain.id).await?.filter(|state| state.scope.is_some());
        Ok(state.ok_or_else(|| {
            Refusal::Conflict(format!("{} is not indexed yet: run `chaintally sync`", self.chain.name))
        })?)
    }

    async fn save_by_hand(&self, mut tx: Tx, state: &ChainState, act: &Act, action: &str) -> Result<()> {
        store::chains::save(&mut tx, state).await?;
        store::acts::record(&mut tx, act, action, &self.chain.name).await?;
        tx.commit().await
    }
}
