//! `restored`: keeps a restored backup from repeating what happened after it was taken.

use std::collections::BTreeSet;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::json;

use super::{Context, Reason};
use crate::{model::Xpub, store, transfer, wallet};

#[derive(clap::Args)]
pub struct Args {
    /// More than the number of addresses issued, and indexes skipped, since the backup was taken
    #[arg(long, value_name = "INDEXES", default_value_t = 1_000_000, value_parser = clap::value_parser!(u32).range(1..1 << 30))]
    skip: u32,
    #[command(flatten)]
    reason: Reason,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let ((config, store), act) = (context.open().await?, args.reason.act()?);
    let mut tx = store.write().await?;
    // From the clock, so that restoring one backup twice gives two epochs.
    let epoch = Timestamp::now().as_second().cast_unsigned().max(store::outbox::epoch(&mut tx).await? + 1);
    store::outbox::set_epoch(&mut tx, epoch).await?;
    let xpubs = config.chains.iter().filter_map(|chain| chain.xpub.as_ref());
    for wallet in xpubs.map(Xpub::fingerprint).collect::<Result<BTreeSet<_>>>()? {
        wallet::skip_indexes(&mut tx, wallet, args.skip.into()).await?;
    }
    // Blocks, freezes and verdicts since the backup are gone too, and crediting would go on without them.
    for mut state in store::chains::all(&mut tx).await? {
        state.halted_because.get_or_insert(format!(
            "a backup was restored: import the addresses, and repeat the blocks and account freezes, that came after it, \
             then run `chaintally chain resume {} --reason …`",
            state.name
        ));
        store::chains::save(&mut tx, &state).await?;
    }
    transfer::recover::pause(&mut tx, &config).await?;
    store::acts::record(&mut tx, &act, "database.restored", &format!("epoch {epoch}")).await?;
    tx.commit().await?;
    context.print(&json!({ "epoch": epoch, "indexes_skipped": args.skip }), || {
        format!(
            "Epoch {epoch} begins, {} indexes on. The chains are halted: `status` says what to do first.",
            args.skip
        )
    })
}
