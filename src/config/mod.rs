//! `chaintally.toml`, read and checked. Past this module every setting can be trusted.

mod asset;
mod chain;
mod channel;
mod destination;
mod endpoint;
mod job;
mod pattern;
mod place;
mod sweep;
mod text;
mod upkeep;

use std::{
    collections::BTreeMap,
    fs, io,
    net::SocketAddr,
    num::NonZeroU32,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::tz::TimeZone;
use serde::Deserialize;

pub use asset::{Asset, Policy, Velocity};
pub use chain::{Chain, Traces};
pub use channel::{Channel, ChannelAsset};
pub use destination::{AmqpUrl, Destination, Route, SigningKey, Target};
pub use endpoint::{Endpoint, HttpUrl, Login};
pub use job::{Job, Limits, Query, QueryDatabase, RequestQueue, ResultFormat, Span, Tasks};
pub use pattern::FilePattern;
pub use place::{Ftp, Place, Server, Sftp};
pub use sweep::Sweeping;
pub use text::{Expanded, PASSPHRASE_VARIABLE, Secret};
pub use upkeep::{Retention, Watchdog};

use self::text::time_zone_named;
use crate::model::{ChainId, Refusal};

#[derive(Clone, Debug)]
pub struct Config {
    /// The folder of the file, to which its paths are relative.
    pub folder: PathBuf,
    pub database: Database,
    /// Where a day begins and ends.
    pub time_zone: TimeZone,
    /// A file of senders whose deposits are held.
    pub blocklist: Option<PathBuf>,
    pub api: Api,
    pub chains: Vec<Chain>,
    /// Partners for transfers.
    pub channels: Vec<Channel>,
    /// Webhooks and brokers.
    pub destinations: Vec<Destination>,
    pub jobs: Vec<Job>,
    pub tasks: Tasks,
    pub retention: Retention,
    pub watchdog: Watchdog,
}

#[derive(Clone, Debug)]
pub enum Database {
    Sqlite(PathBuf),
    Postgres(Secret),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Api {
    pub listen: Expanded<SocketAddr>,
    /// For each key, and for each route that needs none.
    pub requests_per_second: NonZeroU32,
    /// Lookups by transaction hash, for all keys together.
    pub lookups_per_second: NonZeroU32,
    pub max_body_bytes: usize,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    database: Expanded<Secret>,
    time_zone: Option<Expanded<String>>,
    blocklist: Option<Expanded<PathBuf>>,
    #[serde(default)]
    api: Api,
    #[serde(default)]
    chains: BTreeMap<String, chain::Section>,
    #[serde(default)]
    book_of_record: bool,
    #[serde(default)]
    channels: BTreeMap<String, channel::Section>,
    #[serde(default)]
    webhooks: Vec<destination::Webhook>,
    #[serde(default)]
    brokers: Vec<destination::Broker>,
    #[serde(default)]
    jobs: BTreeMap<String, job::Section>,
    #[serde(default)]
    tasks: Tasks,
    #[serde(default)]
    retention: Retention,
    #[serde(default)]
    watchdog: Watchdog,
}

impl Config {
    pub fn load(path: &Path) -> Result<Self> {
        let text = fs::read_to_string(path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => anyhow!(
                "there is no {}: create it with `chaintally init --rpc URL`, or name another with --config",
                path.display()
            ),
            _ => anyhow!("cannot read {}: {error}", path.display()),
        })?;
        let folder = path.parent().unwrap_or(Path::new(""));
        Self::parse(&text, folder).with_context(|| path.display().to_string())
    }

    pub fn parse(text: &str, folder: &Path) -> Result<Self> {
        let file: File = text::from_toml(text)?;
        let time_zone = file.time_zone.map_or(Ok(TimeZone::UTC), |name| time_zone_named(&name))?;
        let mut chains: Vec<Chain> = Vec::new();
        for (name, section) in file.chains {
            let chain = section.check(&name, folder, text).with_context(|| format!("[chains.{name}]"))?;
            if let Some(twin) = chains.iter().find(|other| other.id == chain.id) {
                let same = chain.id.network().map_or(format!("chain_id {}", chain.id), |it| format!("network {it}"));
                bail!("[chains.{}] and [chains.{name}] both have {same}: keep one", twin.name);
            }
            chains.push(chain);
        }
        let channels = channel::check(file.channels, file.book_of_record, &chains, folder)?;
        let database = Database::parse(file.database.0, folder)?;
        let blocklist = file.blocklist.map(|path| folder.join(path.0));
        let destinations = destination::check(file.webhooks, file.brokers)?;
        let job = |(name, section): (String, job::Section)| {
            section.check(&name, folder, &time_zone).with_context(|| format!("[jobs.{name}]"))
        };
        let jobs: Vec<Job> = file.jobs.into_iter().map(job).collect::<Result<_>>()?;
        for Job { name, channel, .. } in &jobs {
            if let Some(unknown) = channel.as_ref().filter(|named| channels.iter().all(|known| known.name != **named)) {
                bail!("[jobs.{name}]: there is no [channels.{unknown}]");
            }
        }
        let tasks = Tasks { archive: Expanded(folder.join(&*file.tasks.archive)), ..file.tasks };
        Ok(Self {
            folder: folder.into(),
            database,
            time_zone,
            blocklist,
            api: file.api,
            chains,
            channels,
            destinations,
            jobs,
            tasks,
            retention: file.retention,
            watchdog: file.watchdog,
        })
    }

    pub fn chain_named(&self, name: &str) -> Result<&Chain, Refusal> {
        self.chains.iter().find(|chain| chain.name == name).ok_or_else(|| {
            let names: Vec<_> = self.chains.iter().map(|chain| chain.name.as_str()).collect();
            Refusal::Invalid(format!("no chain is named {name:?}; the configuration has: {}", names.join(", ")))
        })
    }

    pub fn job_named(&self, name: &str) -> Result<&Job, Refusal> {
        self.jobs.iter().find(|job| job.name == name).ok_or_else(|| {
            let names: Vec<_> = self.jobs.iter().map(|job| job.name.as_str()).collect();
            Refusal::NotFound(format!("no job is named {name:.80?}; the configuration has: {}", names.join(", ")))
        })
    }

    pub fn chain(&self, id: ChainId) -> Option<&Chain> {
        self.chains.iter().find(|chain| chain.id == id)
    }
}

impl Database {
    pub fn is_postgres(url: &Secret) -> bool {
        matches!(url.expose().split_once("://"), Some(("postgres" | "postgresql", _)))
    }

    fn parse(url: Secret, folder: &Path) -> Result<Self> {
        match url.expose().split_once("://") {
            _ if Self::is_postgres(&url) => Ok(Self::Postgres(url)),
            Some(("sqlite", path)) => {
                ensure!(
                    !path.is_empty() && !path.contains(['?', ':']),
                    "database: give SQLite a file and no options, as in \"sqlite://chaintally.db\""
                );
                Ok(Self::Sqlite(folder.join(path)))
            }
            _ => bail!("database must start with sqlite:// or postgres://"),
        }
    }
}

impl Default for Api {
    fn default() -> Self {
        Self {
            listen: Expanded(SocketAddr::from(([127, 0, 0, 1], 8645))),
            requests_per_second: NonZeroU32::new(50_000).expect("it is not zero"),
            lookups_per_second: NonZeroU32::new(20).expect("it is not zero"),
            max_body_bytes: 4 << 20,
        }
    }
}
