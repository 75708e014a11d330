//! What the follower looks for. It widens by itself, and narrows only when an operator says so.

use anyhow::{Result, bail};

use crate::{
    config::Chain,
    model::{AssetId, Scope},
    store::chains::ChainState,
};

/// Fails if the configuration would see less than was seen so far.
pub fn check_scope(chain: &Chain, state: &ChainState) -> Result<()> {
    settle(chain, state, false).map(drop)
}

/// Once traces have been read they stay in scope, so a tracer that is down is waited for.
pub(super) fn settle(chain: &Chain, state: &ChainState, tracer_found: bool) -> Result<Scope> {
    let covered = state.scope.as_ref().filter(|_| state.position.cursor.is_some());
    let wanted = configured(chain, tracer_found || covered.is_some_and(|covered| covered.traces));
    let loss = match covered {
        Some(covered) if !covered.assets.is_subset(&wanted.assets) => {
            let dropped: Vec<_> = covered.assets.difference(&wanted.assets).map(AssetId::to_string).collect();
            format!("no longer lists the asset {}", dropped.join(", "))
        }
        // Before the traces, which go with the receipts.
        Some(covered) if covered.source > wanted.source => format!("went from {} to {}", covered.source, wanted.source),
        Some(covered) if covered.traces && !wanted.traces => "no longer reads traces".into(),
        _ => return Ok(wanted),
    };
    let name = &chain.name;
    bail!(
        "[chains.{name}] {loss}, so deposits could be missed: undo that, or run `chaintally chain narrow {name} --reason …`"
    )
}

pub(super) fn configured(chain: &Chain, has_tracer: bool) -> Scope {
    Scope {
        assets: chain.assets.iter().map(|asset| asset.id).collect(),
        traces: has_tracer && chain.wants_traces(),
        source: chain.source,
    }
}
