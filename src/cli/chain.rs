//! `chain resume` and `chain narrow`.

use anyhow::Result;
use serde_json::json;

use super::{Context, Reason};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Let a chain go on that a reorg past finality halted
    Resume(Args),
    /// Accept that the configuration now covers less: an asset dropped, no traces, or logs for receipts
    Narrow(Args),
}

#[derive(clap::Args)]
pub struct Args {
    chain: String,
    #[command(flatten)]
    reason: Reason,
}

pub async fn run(command: Command, context: &Context) -> Result<()> {
    let service = context.service().await?;
    let (Command::Resume(Args { chain, reason }) | Command::Narrow(Args { chain, reason })) = &command;
    let (station, act) = (service.station_named(chain)?, reason.act()?);
    let outcome = match command {
        Command::Resume(_) => station.resume(&act).await.map(|()| "is resumed")?,
        Command::Narrow(_) => {
            station.narrow(&act).await.map(|()| "covers what is configured from its next start on")?
        }
    };
    context.print(&json!({ "chain": chain }), || format!("{chain} {outcome}."))
}
