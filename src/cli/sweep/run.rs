//! `sweep run`: the one process that holds the keys.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context as _, Result, ensure};
use futures_util::FutureExt;
use tokio::task::JoinSet;
use tracing::Instrument;

use super::{chain::evm_chain, keys::Sealing};
use crate::{
    cli::{Context, context::stop_signal},
    config::Chain,
    evm::EvmSource,
    service::{Pace, repeat},
    store,
    sweep::{self, Guard, Keys, Sweeper},
};

/// Rounds that may fail in a row before `--once` gives up.
const MAX_FAILURES: u32 = 4;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    sealing: Sealing,
    /// [default: every EVM chain with an xpub]
    #[arg(long)]
    chain: Option<String>,
    /// Sweep all that is worth moving, wait until it is confirmed, and exit
    #[arg(long)]
    once: bool,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let (config, store) = context.open().await?;
    let chains: Vec<&Chain> = match &args.chain {
        Some(name) => vec![evm_chain(&config, name)?],
        None => config.chains.iter().filter(|chain| chain.has_sweeper()).collect(),
    };
    ensure!(!chains.is_empty(), "no EVM chain has an xpub, so there is no address that the seed could sweep");
    let (seed, _) = args.sealing.open(context)?;
    let committee =
        seed.committee.clone().context("no approvers are sealed with the seed: run `chaintally sweep approvers`")?;
    let guard = Arc::new(Mutex::new(Guard::open(&args.sealing.path(context).with_added_extension("spent"))?));
    let mut sweepers = Vec::new();
    for chain in chains {
        let keys = Keys::new(&seed, chain, guard.clone())?;
        sweepers
            .push((chain, Sweeper::new(chain.clone(), store.clone(), EvmSource::new(chain)?, keys, committee.clone())));
    }
    // The follower must know the gas wallet before it sees a top-up, in a restored database too.
    let mut tx = store.write().await?;
    store::sweeps::save_setup(&mut tx, sweep::gas_wallet(&seed)?, &committee).await?;
    tx.commit().await?;
    drop(seed);

    let (stop, mut tasks) = (stop_signal()?, JoinSet::new());
    for (chain, sweeper) in sweepers {
        let span = tracing::info_span!("chain", name = chain.name);
        let poll = chain.poll_interval;
        let work = if args.once { sweep_once(sweeper, poll).boxed() } else { keep_sweeping(sweeper, poll).boxed() };
        tasks.spawn(stop.clone().run_until_cancelled_owned(work).instrument(span));
    }
    tracing::info!("sweeping");
    tasks.join_all().await.into_iter().flatten().collect()
}

async fn keep_sweeping(sweeper: Sweeper, poll: Duration) -> Result<()> {
    let sweeper = tokio::sync::Mutex::new(sweeper);
    repeat("sweeping", poll, || async { sweeper.lock().await.round().await.map(|_| Pace::Idle) }).await;
    Ok(())
}

async fn sweep_once(mut sweeper: Sweeper, poll: Duration) -> Result<()> {
    let mut failures = 0;
    loop {
        match sweeper.round().await {
            Ok(false) => return sweeper.check_alerts().await,
            Ok(true) => failures = 0,
            Err(error) if failures == MAX_FAILURES => return Err(error),
            Err(_) => failures += 1,
        }
        tokio::time::sleep(poll * 2u32.pow(failures)).await;
    }
}
