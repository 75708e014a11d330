//! Where each chain stands, as its follower last stored it. Any process can tell, following or not.

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    config::{Chain, Config},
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
    pub halted: bool,
    /// The highest block on which the endpoints last agreed.
    pub head: Option<u64>,
    /// The last block indexed.
    pub cursor: Option<u64>,
    /// The last block whose deposits are confirmed.
    pub settled: Option<u64>,
    pub finalized: Option<u64>,
    pub lag_blocks: Option<u64>,
    /// The age of the last block indexed, which grows on while no endpoint answers.
    pub lag_seconds: Option<u64>,
    pub pending_deposits: u64,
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

async fn of_chain(tx: &mut Tx, chain: &Chain) -> Result<ChainStatus> {
    let unknown = ChainStatus { chain: chain.name.clone(), chain_id: chain.id.0, ..ChainStatus::default() };
    let Some(state) = store::chains::find(tx, chain.id).await? else { return Ok(unknown) };
    let (position, next_block) = (state.position, state.next_block(chain.start_block));
    let rescans = store::rescans::unfinished(tx, chain.id).await?.into_iter();
    Ok(ChainStatus {
        following: state.is_leased(),
        halted: state.halted_because.is_some(),
        head: state.head_number,
        cursor: position.cursor.map(|block| block.at.number),
        settled: position.settled.map(|block| block.at.number),
        finalized: position.finalized.map(|block| block.number),
        lag_blocks: state.head_number.map(|head| (head + 1).saturating_sub(next_block)),
        lag_seconds: position
            .cursor
            .map(|block| Timestamp::now().duration_since(block.time).as_secs().try_into().unwrap_or(0)),
        pending_deposits: store::deposits::backlog(tx, chain.id).await?.0,
        endpoints: state.endpoints,
        alerts: store::alerts::open(tx, chain.id).await?,
        rescans: rescans
            .map(|r| RescanStatus { id: r.id, next_block: r.next_block, last_block: *r.blocks.end() })
            .collect(),
        ..unknown
    })
}
