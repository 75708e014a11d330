//! Finds the chain that a sweeper command names.

use anyhow::{Result, ensure};

use crate::config::{Chain, Config};

pub(super) fn evm_chain<'a>(config: &'a Config, name: &str) -> Result<&'a Chain> {
    let chain = config.chain_named(name)?;
    ensure!(
        chain.id.network().is_none(),
        "{name} is swept with a PSBT that you sign: see `chaintally sweep plan --help`"
    );
    Ok(chain)
}
