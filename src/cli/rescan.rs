//! `rescan`: queues a rescan, and sees it through unless told not to.

use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use serde_json::json;

use super::{
    Context,
    context::{act, stop_signal},
};
use crate::{
    follow::{Station, operate::RescanRequest},
    model::{AnyAddress, Hash},
    progress::Progress,
    service,
    store::{self, rescans::Rescan},
};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).multiple(true))]
pub struct Args {
    #[arg(long)]
    chain: String,
    /// The first block [default: the first one followed]
    #[arg(long, value_name = "BLOCK", group = "what")]
    from: Option<u64>,
    /// The last block [default: the last one followed]
    #[arg(long, value_name = "BLOCK", group = "what")]
    to: Option<u64>,
    /// Only this transaction
    #[arg(long, value_name = "HASH", group = "what", conflicts_with_all = ["from", "to"])]
    tx: Option<Hash>,
    /// Only this watched address
    #[arg(long, group = "what")]
    address: Option<AnyAddress>,
    /// Leave out payments by contracts, for blocks that no endpoint can trace any more
    #[arg(long)]
    no_traces: bool,
    /// Only queue it, for `run` or `sync`
    #[arg(long)]
    background: bool,
    /// End an unfinished rescan
    #[arg(long, value_name = "ID", group = "what", conflicts_with_all = ["from", "to", "tx", "address", "background"])]
    cancel: Option<u64>,
    /// Why, for the log of manual acts
    #[arg(long, default_value = "not given")]
    reason: String,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let (service, act) = (context.service().await?, act(&args.reason)?);
    let station = service.station_named(&args.chain)?;
    if let Some(id) = args.cancel {
        station.cancel_rescan(id, &act).await?;
        return context.print(&json!({ "id": id }), || {
            format!(
                "Cancelled rescan {id}. What it had not read stays unseen, by `reconcile` too, until it is rescanned."
            )
        });
    }
    let stop = stop_signal()?;
    if !args.background {
        service::catch_up_unless_followed(station, &stop).await?;
    }
    let request = RescanRequest {
        from_block: args.from,
        to_block: args.to,
        tx_hash: args.tx,
        address: args.address.map(|address| address.key()),
        without_traces: args.no_traces,
    };
    let id = station.request_rescan(&request, &act).await?;
    if args.background {
        return context.print(&json!({ "id": id }), || format!("Queued rescan {id}; `status` shows how far it is."));
    }

    let work = async {
        loop {
            service::catch_up_unless_followed(station, &stop).await?;
            if read(station, id).await?.is_done() {
                return anyhow::Ok(());
            }
            anyhow::ensure!(!stop.is_cancelled(), "rescan {id} stays queued for `run` or `sync`");
            tokio::time::sleep(POLL).await;
        }
    };
    tokio::select! { done = work => done?, failed = show_progress(station, id) => failed? }
    let Rescan { blocks, deposits_found, .. } = read(station, id).await?;
    let (first, last) = blocks.into_inner();
    let result = json!({ "id": id, "from_block": first, "to_block": last, "deposits_found": deposits_found });
    context.print(&result, || format!("Rescanned blocks {first} to {last}: {deposits_found} new deposits."))
}

const POLL: Duration = Duration::from_millis(100);

/// Ends only if the rescan cannot go on.
async fn show_progress(station: &Station, id: u64) -> Result<()> {
    let (first, last) = read(station, id).await?.blocks.into_inner();
    let progress = Progress::new("rescan", "blocks", last + 1 - first);
    loop {
        progress.set(read(station, id).await?.next_block - first);
        if let Some(reason) =
            store::chains::get(&mut station.store.read().await?, station.chain.id).await?.halted_because
        {
            bail!("rescan {id} stays queued while the chain is halted: {reason}");
        }
        tokio::time::sleep(POLL).await;
    }
}

async fn read(station: &Station, id: u64) -> Result<Rescan> {
    store::rescans::find(&mut station.store.read().await?, station.chain.id, id).await?.context("the rescan is gone")
}
