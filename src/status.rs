//! Where each chain stands, as its follower last stored it. Any process can tell, following or not.

use anyhow::Result;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    config::{Chain, Config},
    lag,
    model::Alert,
    source::EndpointHealth,
    store::{self, Tx},
};

#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct ChainStatus {
    pub chain: String,
    pub chain_id: u64,
    /// Whether a process holds its lease.
    pub following: bool,
    /// That process: an instance's host and address, or `command`.
    pub followed_by: Option<String>,
    pub halted: bool,
    /// The highest block on which the endpoints last agreed.
    pub head: Option<u64>,
    /// How long the head has stood still.
    pub head_age_seconds: Option<u64>,
    /// The last block indexed.
    pub cursor: Option<u64>,
    /// The last block whose deposits are confirmed.
    pub settled: Option<u64>,
    pub finalized: Option<u64>,
    pub lag_blocks: Option<u64>,
    /// Whether `lag_blocks` counts blocks that the chain has probably made while its endpoints were down or stale.
    pub lag_estimated: bool,
    /// The age of the last block indexed, which grows on while no endpoint answers.
    pub lag_seconds: Option<u64>,
    /// Blocks that are indexed and not yet confirmed, and the block time that they span.
    pub finality_lag_blocks: Option<u64>,
    pub finality_lag_seconds: Option<u64>,
    pub pending_deposits: u64,
    /// Zero when none is pending.
    pub oldest_pending_seconds: u64,
    pub endpoints: Vec<EndpointHealth>,
    pub alerts: Vec<Alert>,
    pub rescans: Vec<RescanStatus>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct RescanStatus {
    pub id: u64,
    pub next_block: u64,
    pub last_block: u64,
}

pub async fn of_chains(tx: &mut Tx, config: &Config) -> Result<Vec<ChainStatus>> {
    let mut all = Vec::new();
    for chain in &config.chains {
        all.push(of_chain(tx, chain).await?);
    }
    Ok(all)
}

pub async fn of_chain(tx: &mut Tx, chain: &Chain) -> Result<ChainStatus> {
    let unknown = ChainStatus { chain: chain.name.clone(), chain_id: chain.id.0, ..ChainStatus::default() };
    let Some(state) = store::chains::find(tx, chain.id).await? else { return Ok(unknown) };
    let (position, lag) = (state.position, lag::of(tx, chain, &state).await?);
    let unconfirmed = position.settled.zip(position.cursor);
    let (pending_deposits, oldest_pending) = store::deposits::backlog(tx, chain.id).await?;
    let rescans = store::rescans::unfinished(tx, chain.id).await?.into_iter();
    Ok(ChainStatus {
        following: state.is_leased(),
        followed_by: state.followed_by,
        halted: state.halted_because.is_some(),
        head: state.head_number,
        cursor: position.cursor.map(|block| block.at.number),
        settled: position.settled.map(|block| block.at.number),
        finalized: position.finalized.map(|block| block.number),
        head_age_seconds: lag.head_age_seconds,
        lag_blocks: lag.blocks,
        lag_estimated: lag.estimated,
        lag_seconds: lag.seconds,
        finality_lag_blocks: unconfirmed.map(|(settled, cursor)| cursor.at.number.saturating_sub(settled.at.number)),
        finality_lag_seconds: unconfirmed
            .map(|(settled, cursor)| cursor.time.duration_since(settled.time).as_secs().unsigned_abs()),
        pending_deposits,
        oldest_pending_seconds: oldest_pending.map_or(0, lag::seconds_since),
        endpoints: state.endpoints,
        alerts: store::alerts::open(tx, chain.id).await?,
        rescans: rescans
            .map(|r| RescanStatus { id: r.id, next_block: r.next_block, last_block: *r.blocks.end() })
            .collect(),
        ..unknown
    })
}
