//! Windows of block time, and whether the index has seen the whole of one.

use std::ops::Range;

use anyhow::{Result, anyhow, bail, ensure};
use jiff::{Timestamp, civil::Date, tz::TimeZone};
use serde::Serialize;

use crate::{
    config::{Chain, Config},
    model::AssetId,
    store::{self, Tx, chains::ChainState, coverage::Covered},
};

/// Half-open, so that each block is in one window.
pub type Window = Range<Timestamp>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ChainWindow {
    pub chain: String,
    pub chain_id: u64,
    /// The lowest and highest stored blocks in the window.
    pub first_block: Option<u64>,
    pub last_block: Option<u64>,
    /// The assets that were indexed in the window. Those listed only later are not part of it.
    pub assets: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Undecided {
    /// Waiting will mend it.
    #[error("{0}")]
    NotYet(String),
    /// A rescan will mend it.
    #[error("{0}")]
    Gap(String),
}

/// The window of a command that takes `--date`, or `--from` and `--to`.
pub fn day_or_between(date: Option<Date>, from: Option<&str>, to: Option<&str>, zone: &TimeZone) -> Result<Window> {
    match (date, from.zip(to)) {
        (Some(date), _) => day(date, zone),
        (None, Some((from, to))) => between(from, to, zone),
        (None, None) => bail!("give --date, or --from and --to"),
    }
}

pub fn day(date: Date, zone: &TimeZone) -> Result<Window> {
    let start = |date: Date| anyhow::Ok(date.to_zoned_datetime(zone.clone())?.start_of_day()?.timestamp());
    Ok(start(date)?..start(date.tomorrow()?)?)
}

/// Each end is a date, a time in `zone`, or a time with an offset.
pub fn between(from: &str, to: &str, zone: &TimeZone) -> Result<Window> {
    let instant = |text: &str| {
        let time = text.parse::<Timestamp>().or_else(|_| zone.to_timestamp(text.parse()?));
        time.map_err(|_| anyhow!("{text:.80?} is not a time such as 2026-12-01 or 2026-12-01T08:00+08:00"))
    };
    let window = instant(from)?..instant(to)?;
    ensure!(!window.is_empty(), "the window must end after it starts: its end is the first instant after it");
    Ok(window)
}

/// Fails with [`Undecided`] unless every configured chain is covered and settled over the window.
pub async fn check(tx: &mut Tx, config: &Config, window: &Window) -> Result<Vec<ChainWindow>> {
    let mut seen = Vec::new();
    for chain in &config.chains {
        let (name, state) = (&chain.name, store::chains::find(tx, chain.id).await?);
        let state = settled_past(name, state, window.end)?;
        if chain.id.network().is_some() {
            check_median_time(tx, name, &state, window.end).await?;
        }
        let blocks = store::blocks::within(tx, chain.id, window).await?;
        let at_most = store::blocks::at_most_within(tx, chain.id, window).await?;
        for rescan in store::rescans::unfinished(tx, chain.id).await? {
            if at_most.is_none_or(|(first, last)| rescan.next_block <= last + 1 && rescan.blocks.end() + 1 >= first) {
                let (id, next) = (rescan.id, rescan.next_block);
                Err(Undecided::NotYet(format!(
                    "rescan {id} of {name} is at block {next}: let `run` or `sync` finish it"
                )))?;
            }
        }
        let assets = covered_assets(chain, &state, &store::coverage::of(tx, chain.id).await?, window)?;
        let (first_block, last_block) = blocks.unzip();
        if !assets.is_empty() {
            seen.push(ChainWindow { chain: name.clone(), chain_id: chain.id.0, first_block, last_block, assets });
        }
    }
    if seen.is_empty() {
        Err(Undecided::Gap(format!("no chain was indexed before {}: `rescan` the window's blocks", window.end)))?;
    }
    Ok(seen)
}

fn settled_past(name: &str, state: Option<ChainState>, end: Timestamp) -> Result<ChainState, Undecided> {
    let not_yet = |how_far: String| Undecided::NotYet(format!("{name} {how_far}"));
    let Some((cursor, state)) = state.and_then(|state| Some((state.position.cursor?, state))) else {
        return Err(not_yet("is not indexed yet: run `chaintally sync`".into()));
    };
    if let Some(reason) = &state.halted_because {
        return Err(not_yet(format!("is halted: {reason}")));
    }
    let settled = match state.position.settled {
        Some(settled) if settled.time >= end => return Ok(state),
        Some(settled) => format!("settled to block {} ({})", settled.at.number, settled.time),
        None => "has no settled block".into(),
    };
    Err(not_yet(format!(
        "is indexed to block {} ({}) and {settled}, but the window ends at {end}: wait, or run `chaintally sync`",
        cursor.at.number, cursor.time
    )))
}

/// A block of the Bitcoin family may be dated before its parent, though not before the median of the last eleven.
async fn check_median_time(tx: &mut Tx, name: &str, state: &ChainState, end: Timestamp) -> Result<()> {
    let [cursor, settled] = [state.position.cursor, state.position.settled].map(|it| it.map_or(0, |it| it.at.number));
    let recent = store::blocks::since(tx, state.id, settled.min(cursor.saturating_sub(10))).await?;
    let past_the_end = recent.iter().rev().take(11).filter(|block| block.time >= end).count();
    if past_the_end < 6 || recent.iter().any(|block| block.at.number > settled && block.time < end) {
        Err(Undecided::NotYet(format!(
            "{name} may yet confirm a block that is dated before {end}: wait for six blocks after that, or run \
             `chaintally sync`"
        )))?;
    }
    Ok(())
}

fn covered_assets(
    chain: &Chain,
    state: &ChainState,
    coverage: &[Covered],
    window: &Window,
) -> Result<Vec<String>, Undecided> {
    // Nothing of ours can lie before the genesis, or before the head at which `init` ran.
    let origin = state.founded_at_block.unwrap_or(0) + 1;
    let mut symbols = Vec::new();
    for ranges in coverage.chunk_by(|a, b| a.asset == b.asset) {
        let (ranges, asset) = (merged(ranges), ranges[0].asset);
        let (earliest, latest) = (ranges[0], ranges[ranges.len() - 1]);
        let listed = chain.asset(asset);
        if earliest.first_time >= window.end || (listed.is_none() && latest.last_time < window.start) {
            continue;
        }
        let symbol = listed.map_or_else(|| AssetId::to_string(&asset), |listed| listed.symbol.clone());
        let reaching = ranges.iter().find(|range| range.last_time >= window.end);
        if !reaching.is_some_and(|range| range.first_time < window.start || range.first_block <= origin) {
            let extent = match reaching {
                Some(range) => format!("from block {} ({})", range.first_block, range.first_time),
                None => format!("up to block {} ({})", latest.last_block, latest.last_time),
            };
            return Err(Undecided::Gap(format!(
                "{symbol} on {} is indexed without a gap only {extent}: `rescan` the rest of the window, \
                 or choose another with --from and --to",
                chain.name
            )));
        }
        symbols.push(symbol);
    }
    Ok(symbols)
}

/// Joins ranges that touch or overlap. They come ordered by first block.
fn merged(ranges: &[Covered]) -> Vec<Covered> {
    let mut merged: Vec<Covered> = Vec::new();
    for range in ranges {
        match merged.last_mut().filter(|last| range.first_block <= last.last_block + 1) {
            Some(last) if range.last_block > last.last_block => {
                (last.last_block, last.last_time) = (range.last_block, range.last_time)
            }
            Some(_) => {}
            None => merged.push(*range),
        }
    }
    merged
}
