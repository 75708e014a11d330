//! `restored`: takes a copy of the database into use.

use anyhow::Result;
use serde_json::json;

use super::{Context, Reason};
use crate::{
    restore,
    store::{self, Store},
};

#[derive(clap::Args)]
pub struct Args {
    /// Enough to pass the highest index ever issued, also after an earlier restore
    #[arg(long, value_name = "INDEXES", default_value_t = 1_000_000, value_parser = clap::value_parser!(u32).range(1..1 << 30))]
    skip: u32,
    /// The copy was taken after every process had stopped, and its original will never run again
    #[arg(long, conflicts_with = "skip")]
    nothing_lost: bool,
    #[command(flatten)]
    reason: Reason,
}

pub async fn run(Args { skip, nothing_lost, reason }: Args, context: &Context) -> Result<()> {
    let (config, act) = (context.config()?, reason.act()?);
    let mut tx = context.keep(Store::open_copy(&config.database).await?).write().await?;
    store::original::adopt(&mut tx).await?;
    if nothing_lost {
        store::acts::record(&mut tx, &act, "database.restored", "nothing lost").await?;
        let epoch = store::outbox::epoch(&mut tx).await?;
        tx.commit().await?;
        return context.print(&json!({ "epoch": epoch, "indexes_skipped": 0 }), || "The copy is in use.".into());
    }
    let epoch = restore::begin_epoch(&mut tx, &config, skip.into(), &act).await?;
    tx.commit().await?;
    context.print(&json!({ "epoch": epoch, "indexes_skipped": skip }), || {
        format!("Epoch {epoch} begins, {skip} indexes on. The chains are halted: `status` says what to do first.")
    })
}
