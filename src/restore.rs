//! Keeps a restored backup from repeating what happened after it was taken.

use std::collections::BTreeSet;

use anyhow::Result;
use jiff::Timestamp;

use crate::{
    catalog,
    config::Config,
    model::{Act, Alert, AlertKind, RESTORE_HALT, Xpub},
    outbox,
    store::{self, Tx},
    transfer, wallet,
};

/// Skips so many indexes, halts every chain and pauses every channel. Returns the new epoch.
pub async fn begin_epoch(tx: &mut Tx, config: &Config, skip: u64, act: &Act) -> Result<u64> {
    // From the clock, so that restoring one backup twice gives two epochs.
    let epoch = Timestamp::now().as_second().cast_unsigned().max(store::outbox::epoch(tx).await? + 1);
    store::outbox::set_epoch(tx, epoch).await?;
    let xpubs = config.chains.iter().filter_map(|chain| chain.xpub.as_ref());
    for wallet in xpubs.map(Xpub::fingerprint).collect::<BTreeSet<_>>() {
        wallet::skip_indexes(tx, wallet, skip).await?;
    }
    // Blocks, freezes and verdicts since the backup are gone too, and crediting would go on without them.
    for chain in &config.chains {
        // It may have been added since the backup.
        catalog::register_chain(tx, chain).await?;
    }
    for mut state in store::chains::all(tx).await? {
        let halted = Alert::halted(state.halted_because.get_or_insert(format!(
            "{RESTORE_HALT}: reissue the addresses that came after it, and repeat the imports, blocks and \
             account freezes; then run `chaintally chain resume {} --reason …`",
            state.name
        )));
        store::chains::save(tx, &state).await?;
        if let Some(chain) = config.chains.iter().find(|chain| chain.id == state.id) {
            outbox::alerts::update(tx, chain, |kind| kind == AlertKind::Halted, &[halted]).await?;
        }
    }
    transfer::recover::pause(tx, config).await?;
    store::acts::record(tx, act, "database.restored", &format!("epoch {epoch}")).await?;
    Ok(epoch)
}
