//! Ties a configured chain to its stored data. Renaming is harmless; changing what a name means is refused.

use anyhow::{Result, bail, ensure};

use super::listed_assets;
use crate::{
    config::Chain,
    model::{Address, Xpub},
    store::{
        Tx, addresses,
        chains::{self, ChainState},
    },
};

/// Fails if the configuration contradicts what is stored.
pub async fn check(tx: &mut Tx, chain: &Chain) -> Result<()> {
    let Some(state) = chains::find(tx, chain.id).await? else { return Ok(()) };
    let name = &chain.name;
    if let Some(stored) = state.wallet
        && wallet_of(chain) != Some(stored)
        && addresses::next_index(tx, stored).await?.is_some()
    {
        let first = addresses::find(tx, &[stored]).await?.pop().map_or(stored.into(), |row| row.spelled_on(chain.id));
        bail!(
            "[chains.{name}] has issued addresses from another xpub, whose first address is {first}: put that xpub back"
        );
    }
    for known in chains::assets(tx).await?.iter().filter(|known| known.chain == chain.id) {
        let (symbol, id, decimals) = (&known.symbol, known.id, known.decimals);
        if let Some(listed) = chain.asset(id) {
            ensure!(
                listed.decimals == decimals,
                "[chains.{name}.assets.{}] is stored with decimals = {decimals}: put that back",
                listed.symbol
            );
        }
        ensure!(
            !chain.asset_named(symbol).is_ok_and(|listed| listed.id != id),
            "[chains.{name}.assets.{symbol}] is stored with the contract {id}: put that back, \
             and list a new contract under another symbol"
        );
    }
    Ok(())
}

pub async fn register_chain(tx: &mut Tx, chain: &Chain) -> Result<ChainState> {
    check(tx, chain).await?;
    chains::register(tx, chain.id, &chain.name, wallet_of(chain)).await?;
    chains::get(tx, chain.id).await
}

/// Binding from here on, so call it only once the chain has confirmed the contracts and their decimals.
pub async fn register_assets(tx: &mut Tx, chain: &Chain) -> Result<()> {
    chains::register_assets(tx, &listed_assets(chain).collect::<Vec<_>>()).await
}

fn wallet_of(chain: &Chain) -> Option<Address> {
    chain.xpub.as_ref().map(Xpub::fingerprint)
}
