//! The sides of a job that compares a channel's transfers with the partner's record.

use std::{fs, path::PathBuf};

use anyhow::{Result, ensure};
use jiff::Timestamp;

use super::{
    Run, Wait, archive,
    run::{Inputs, stem},
};
use crate::transfer::{
    Channels,
    compare::Evidence,
    matched::{self, Gathered},
    pause::Paused,
    signature::MAX_CLOCK_GAP,
};

/// Without a statement file, it asks the partner.
pub(super) async fn obtain(run: &Run<'_>, channel: &str, statement: Option<PathBuf>) -> Result<Inputs> {
    let (channels, window) = (Channels::new(run.config, run.store)?, run.task.window());
    // Whatever is credited after that counts as late, and is compared with a later window.
    let complete_at = window.end + MAX_CLOCK_GAP;
    ensure!(complete_at <= Timestamp::now(), Wait::ForWindow(format!("transfers may arrive until {complete_at}")));
    let link = channels.named(channel)?;
    let evidence = Evidence::choose(link, statement.as_deref(), run.job.totals, &window)?;
    let lines = run.folder.join(archive::LEDGER).join(format!("lines_{}.csv", stem(run.task.file_name.as_str())));
    let files = [run.chain_path(), lines];
    let wait_out_pause = |error: anyhow::Error| match error.downcast_ref::<Paused>() {
        Some(paused) => Wait::ForWindow(paused.to_string()).into(),
        None => error,
    };
    matched::gather(link, &window, &evidence, &files)
        .await
        .map_err(wait_out_pause)?
        .save(&run.folder.join(archive::RESULTS))?;
    let [ours, theirs] = files;
    Ok(Inputs { ledger: theirs, chain: Some(ours) })
}

/// What [`obtain`] kept from the matcher, if the job has a channel.
pub(super) fn gathered(run: &Run<'_>) -> Result<Option<Gathered>> {
    let read = |_| Ok(serde_json::from_slice(&fs::read(run.folder.join(archive::RESULTS).join(Gathered::FILE))?)?);
    run.job.channel.as_ref().map(read).transpose()
}
