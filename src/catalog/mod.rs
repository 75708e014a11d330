//! Names and decimals for stored ids, including chains and assets that are no longer configured.

mod register;

use std::collections::HashMap;

use anyhow::{Context, Result};

pub use register::{check, register_assets, register_chain};

use crate::{
    config::{Chain, Config},
    model::{AssetId, ChainId},
    store::{
        Tx,
        chains::{self, ChainState, KnownAsset},
    },
};

pub struct Catalog {
    chains: HashMap<ChainId, ChainState>,
    assets: HashMap<(ChainId, AssetId), KnownAsset>,
}

impl Catalog {
    /// With the names under which each chain was last followed.
    pub async fn stored(tx: &mut Tx) -> Result<Self> {
        let chains = chains::all(tx).await?.into_iter().map(|chain| (chain.id, chain)).collect();
        let assets = chains::assets(tx).await?.into_iter().map(|asset| ((asset.chain, asset.id), asset)).collect();
        Ok(Self { chains, assets })
    }

    /// With the configuration's names where it has them.
    pub async fn load(tx: &mut Tx, config: &Config) -> Result<Self> {
        let mut catalog = Self::stored(tx).await?;
        for chain in &config.chains {
            if let Some(stored) = catalog.chains.get_mut(&chain.id) {
                stored.name.clone_from(&chain.name);
            }
            catalog.assets.extend(listed_assets(chain).map(|asset| ((asset.chain, asset.id), asset)));
        }
        Ok(catalog)
    }

    pub fn chain(&self, id: ChainId) -> Result<&ChainState> {
        self.chains.get(&id).with_context(|| format!("chain {id} is not registered"))
    }

    pub fn asset(&self, chain: ChainId, id: AssetId) -> Result<&KnownAsset> {
        self.assets.get(&(chain, id)).with_context(|| format!("asset {id} of chain {chain} is not registered"))
    }

    /// A listed asset, or one that is no longer listed and that users may still hold.
    pub fn asset_named(&self, chain: &Chain, symbol: &str) -> Result<&KnownAsset> {
        let delisted = || self.assets.values().find(|asset| asset.chain == chain.id && asset.symbol == symbol);
        match chain.asset_named(symbol) {
            Ok(listed) => self.asset(chain.id, listed.id),
            Err(unlisted) => Ok(delisted().ok_or(unlisted)?),
        }
    }
}

fn listed_assets(chain: &Chain) -> impl Iterator<Item = KnownAsset> {
    chain.assets.iter().map(|asset| KnownAsset {
        chain: chain.id,
        id: asset.id,
        symbol: asset.symbol.clone(),
        decimals: asset.decimals,
    })
}
