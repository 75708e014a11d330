//! How far a chain's index is behind, also when nobody can see the chain, and the history of that.

use std::time::Duration;

use anyhow::Result;
use jiff::{RoundMode, SignedDuration, Timestamp, TimestampRound, Unit};

use crate::{
    config::{Chain, Config},
    model::ChainId,
    source::EndpointState,
    store::{self, Store, Tx, chains::ChainState, lag::LagSample},
};

pub const SAMPLE_EVERY: Duration = Duration::from_secs(10);
const POINTS_IN_A_HISTORY: u64 = 360;
/// How many blocks show the pace of a chain that has no profile.
const BLOCKS_TO_TIME: u64 = 100;
/// Block times are whole seconds, so a few blocks cannot show a faster pace.
const FASTEST_TIMED_PACE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, Default)]
pub struct Lag {
    pub blocks: Option<u64>,
    /// Whether `blocks` counts some that the chain has probably made unseen.
    pub estimated: bool,
    pub seconds: Option<u64>,
    pub head_age_seconds: Option<u64>,
}

/// A head that no endpoint reports, or that has stood still for too long, is moved on at the chain's usual pace.
/// Otherwise an outage would look like being caught up.
pub async fn of(tx: &mut Tx, chain: &Chain, state: &ChainState) -> Result<Lag> {
    let head_age = store::lag::head_moved_at(tx, chain.id).await?.map(seconds_since);
    let in_service = |state| matches!(state, EndpointState::Healthy | EndpointState::Benched);
    let is_blind = !state.endpoints.is_empty() && !state.endpoints.iter().any(|endpoint| in_service(endpoint.state));
    let unseen = match head_age.map(Duration::from_secs).filter(|age| is_blind || *age > chain.stale_after) {
        Some(age) => age.div_duration_f64(block_time(tx, chain, state).await?) as u64,
        None => 0,
    };
    let next_block = state.next_block(chain.start_block);
    Ok(Lag {
        blocks: state.head_number.map(|head| (head + 1 + unseen).saturating_sub(next_block)),
        estimated: unseen > 0,
        seconds: state.position.cursor.map(|block| seconds_since(block.time)),
        head_age_seconds: head_age,
    })
}

/// Stores each chain's lag, unless another instance has done so for this interval.
pub async fn sample(store: &Store, config: &Config) -> Result<()> {
    let interval = TimestampRound::new().smallest(Unit::Second).increment(SAMPLE_EVERY.as_secs().cast_signed());
    let time = Timestamp::now().round(interval.mode(RoundMode::Floor))?;
    let (mut tx, mut samples) = (store.read().await?, Vec::new());
    for chain in &config.chains {
        if store::lag::worst_since(&mut tx, chain.id, time, 1).await?.is_empty() {
            let lag = match store::chains::find(&mut tx, chain.id).await? {
                Some(state) => of(&mut tx, chain, &state).await?,
                None => Lag::default(),
            };
            samples.push((chain.id, LagSample { time, lag_blocks: lag.blocks, lag_seconds: lag.seconds }));
        }
    }
    drop(tx);
    if samples.is_empty() {
        return Ok(());
    }
    let mut tx = store.write().await?;
    store::lag::add(&mut tx, &samples).await?;
    tx.commit().await
}

/// Oldest first. Each point is the worst of its stretch, so that thinning hides no spike.
pub async fn history(tx: &mut Tx, chain: ChainId, hours: u16) -> Result<Vec<LagSample>> {
    let span = SignedDuration::from_hours(hours.into());
    let step_ms = span.as_secs().cast_unsigned() * 1_000 / POINTS_IN_A_HISTORY;
    store::lag::worst_since(tx, chain, Timestamp::now() - span, step_ms).await
}

/// Zero for a time to come, as a block's may be.
pub fn seconds_since(time: Timestamp) -> u64 {
    Timestamp::now().duration_since(time).as_secs().try_into().unwrap_or(0)
}

async fn block_time(tx: &mut Tx, chain: &Chain, state: &ChainState) -> Result<Duration> {
    if let Some(profile) = chain.profile {
        return Ok(Duration::from_millis(profile.block_time_ms));
    }
    let Some(last) = state.position.cursor else { return Ok(FASTEST_TIMED_PACE) };
    let earlier = last.at.number.saturating_sub(BLOCKS_TO_TIME).max(state.first_block.unwrap_or(0));
    let timed = store::blocks::at_or_below(tx, chain.id, earlier).await?.and_then(|first| {
        let blocks = last.at.number.checked_sub(first.at.number)?.try_into().ok()?;
        last.time.duration_since(first.time).unsigned_abs().checked_div(blocks)
    });
    Ok(timed.unwrap_or_default().max(FASTEST_TIMED_PACE))
}
