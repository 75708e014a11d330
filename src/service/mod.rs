//! Wires the stages to a configuration, and drives them: once for `sync`, without end for `run`.

mod deliver;
mod once;
mod repeat;
mod steady;
mod transfers;
mod upkeep;

use std::sync::Arc;

use anyhow::Result;

pub use deliver::start_delivery;
pub use once::{catch_up, catch_up_unless_followed};
pub use repeat::{Pace, repeat};
pub use steady::keep_following;
pub use transfers::start_compensation;
pub use upkeep::start_upkeep;

use crate::{
    config::{Chain, Config},
    deposit::Blocklist,
    evm::EvmSource,
    follow::{self, Station},
    model::{ChainId, Refusal},
    source::Source,
    store::{self, Store},
    transfer::Channels,
    utxo::UtxoSource,
};

pub struct Service {
    pub config: Config,
    pub store: Store,
    /// One for each configured chain.
    pub stations: Vec<Station>,
    pub channels: Channels,
}

/// The source of the chain's family. Makes no network call.
pub fn source_for(chain: &Chain) -> Result<Arc<dyn Source>> {
    Ok(if chain.id.network().is_some() { UtxoSource::new(chain)? } else { EvmSource::new(chain)? })
}

impl Service {
    /// Makes no network call.
    pub fn new(config: Config, store: Store) -> Result<Self> {
        let blocklist = Arc::new(Blocklist::new(config.blocklist.clone()));
        let mut stations = Vec::new();
        for chain in &config.chains {
            let source = source_for(chain)?;
            stations.push(Station {
                chain: Arc::new(chain.clone()),
                store: store.clone(),
                source,
                blocklist: blocklist.clone(),
            });
        }
        let channels = Channels::new(&config, &store)?;
        Ok(Self { config, store, stations, channels })
    }

    /// Fails on what would stop a follower whatever its endpoints say.
    pub async fn check_followable(&self) -> Result<()> {
        let has_work = !self.stations.is_empty() || !self.config.jobs.is_empty();
        anyhow::ensure!(has_work, "the configuration has no chain: add a [chains.NAME] section");
        let mut tx = self.store.read().await?;
        for Station { chain, blocklist, .. } in &self.stations {
            blocklist.current()?;
            if let Some(state) = store::chains::find(&mut tx, chain.id).await? {
                follow::check_scope(chain, &state)?;
            }
        }
        Ok(())
    }

    pub fn station_named(&self, name: &str) -> Result<&Station, Refusal> {
        self.station(self.config.chain_named(name)?.id)
    }

    pub fn station(&self, id: ChainId) -> Result<&Station, Refusal> {
        let station = self.stations.iter().find(|station| station.chain.id == id);
        station.ok_or_else(|| Refusal::Conflict(format!("chain {id} is no longer configured")))
    }
}
