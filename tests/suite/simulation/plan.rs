//! What a seed fixes for the whole run: the configuration, the chain's habits and each endpoint's limits.

use std::{path::Path, time::Duration};

use alloy::primitives::Address;
use chaintally::{config::Config, rpc::Timing};

use super::{
    dice::Dice,
    traffic::{HOUSE, NATIVE, OTHER_TOKEN, TOKEN},
};
use crate::support::XPUB;

/// In units, of which a transfer moves 1 to 100.
pub const MIN_DEPOSIT: u64 = 5;
pub const REVIEW_ABOVE: u64 = 85;
/// Of `TOKEN` alone.
pub const FEE_BPS: u64 = 150;
/// What `TOKEN` deposits above `LARGE` units wait for.
pub const LARGE_CONFIRMATIONS: u64 = 5;
pub const LARGE: u64 = 60;

#[derive(Clone, Debug)]
pub struct Plan {
    pub chain_id: u64,
    /// Until traces are switched on, which need receipts.
    pub reads_logs: bool,
    /// Without one, deposits wait for the `finalized` tag.
    pub depth: Option<u64>,
    pub finality_lag: u64,
    pub start_block: u64,
    pub at_first: Settings,
    pub block_rewards: bool,
    /// The block from which the chain logs native moves (EIP-7708).
    pub native_logs_from: u64,
    /// Whether blocks are so old that an endpoint that lags counts as stale.
    pub old_blocks: bool,
    pub strict_quorum: bool,
    /// The endpoint that may alter data. Two that alter it alike are a hard fork, for all that anyone can tell.
    pub liar: usize,
    /// Whether it also tells the lies that only a second endpoint can expose.
    pub bold_liar: bool,
    pub long_bench: bool,
    pub nodes: Vec<Traits>,
}

#[derive(Clone, Copy, Debug)]
pub struct Traits {
    pub tracer: Option<Tracer>,
    pub block_receipts: bool,
    pub max_batch: usize,
    pub max_range_blocks: u64,
    /// How far below its head it has state.
    pub state_blocks: u64,
    pub keeps_orphans: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tracer {
    Geth,
    Parity,
}

/// What the operator has switched on so far.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub traces: bool,
    pub unlisted: Option<Address>,
}

impl Settings {
    pub const EVERYTHING: Self = Self { traces: true, unlisted: None };
}

impl Plan {
    pub fn roll(dice: &mut Dice) -> Self {
        let endpoints = dice.roll(1..=3);
        let (bold_liar, strict_quorum) = (endpoints > 1 && dice.chance(50), endpoints > 1 && dice.chance(35));
        let (pruned, reads_logs) = (dice.chance(35), dice.chance(40));
        let traits = |position| Traits {
            // A traced payment can be confirmed only by an endpoint that serves traces.
            tracer: (position == 0 || bold_liar || dice.chance(60)).then(|| dice.pick([Tracer::Geth, Tracer::Parity])),
            block_receipts: dice.chance(70),
            max_batch: dice.pick([1, 3, 1_000, 1_000]),
            max_range_blocks: dice.pick([1, 4, 1_000]),
            state_blocks: if pruned || dice.chance(20) { dice.roll(2..=6) } else { u64::MAX },
            keeps_orphans: dice.chance(50),
        };
        let mut nodes: Vec<_> = (0..endpoints).map(traits).collect();
        nodes.rotate_left(dice.roll(0..=endpoints - 1) as usize);
        Self {
            // The second has no profile.
            chain_id: dice.weighted(&[(5, 1), (1, 424_242)]),
            reads_logs,
            depth: dice.chance(60).then(|| dice.roll(1..=4)),
            finality_lag: dice.roll(2..=7),
            start_block: dice.pick([1, 1, 3, 5]),
            // With logs and without the native coin, most blocks are never read.
            at_first: Settings {
                traces: !reads_logs && dice.chance(70),
                unlisted: dice.weighted(&[
                    (5, None),
                    (1, Some(OTHER_TOKEN)),
                    (if reads_logs { 5 } else { 1 }, Some(NATIVE)),
                ]),
            },
            block_rewards: dice.chance(20),
            native_logs_from: if dice.chance(20) { dice.roll(0..=15) } else { u64::MAX },
            // A stale endpoint leaves the quorum, and could leave the liar alone in it.
            old_blocks: (strict_quorum || !bold_liar) && dice.chance(50),
            strict_quorum,
            liar: dice.weighted(&[(3, 0), (1, endpoints as usize - 1)]),
            bold_liar,
            long_bench: dice.chance(50),
            nodes,
        }
    }

    pub fn config(&self, database_url: &str, settings: Settings) -> Config {
        let Self { chain_id, start_block, .. } = self;
        let urls: Vec<_> = (0..self.nodes.len()).map(|position| format!("http://node{position}.invalid")).collect();
        let quorum = if self.strict_quorum { "quorum = 2" } else { "" };
        let confirmations = self.depth.map_or("\"finalized\"".into(), |depth| depth.to_string());
        let source = if self.reads_logs && !settings.traces { "logs" } else { "receipts" };
        let traces = if settings.traces { "auto" } else { "off" };
        // A unit of a token is a whole one, and a unit of the native coin a thousandth.
        let token = format!("decimals = 6\nmin_deposit = '{MIN_DEPOSIT}'\nreview_above = '{REVIEW_ABOVE}'");
        let mut text = format!(
            "database = '{database_url}'
            [chains.sim]
            chain_id = {chain_id}
            rpc = {urls:?}
            {quorum}
            start_block = {start_block}
            confirmations = {confirmations}
            source = '{source}'
            traces = '{traces}'
            xpub = '{XPUB}'
            house_senders = ['{HOUSE}']
            [chains.sim.assets.TOKEN]
            contract = '{TOKEN}'
            {token}
            fee_bps = {FEE_BPS}
            confirmations_above = [{{ amount = '{LARGE}', confirmations = {LARGE_CONFIRMATIONS} }}]\n"
        );
        if settings.unlisted != Some(OTHER_TOKEN) {
            text += &format!("[chains.sim.assets.OTHER]\ncontract = '{OTHER_TOKEN}'\n{token}\n");
        }
        if settings.unlisted != Some(NATIVE) {
            text += "[chains.sim.assets.ETH]\ndecimals = 18\n";
            text += &format!("min_deposit = '0.{MIN_DEPOSIT:03}'\nreview_above = '0.{REVIEW_ABOVE:03}'");
        }
        Config::parse(&text, Path::new("")).unwrap()
    }

    /// A term is either over at once or outlasts the run, so that the speed of the machine decides nothing.
    pub fn timing(&self) -> Timing {
        let term = if self.long_bench { Duration::from_secs(3_600) } else { Duration::ZERO };
        Timing { bench: term, race: term, ..Timing::immediate() }
    }
}
