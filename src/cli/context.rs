//! What every command may need: the configuration, the store, and who is asking.

use std::{
    env,
    io::{self, Write},
    path::PathBuf,
    sync::OnceLock,
};

use anyhow::Result;
use serde::Serialize;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::logs;
use crate::{catalog, config::Config, jobs::Stages, model::Act, service::Service, store::Store};

pub struct Context {
    pub config_path: PathBuf,
    pub json: bool,
    pub(super) log_format: logs::Format,
    pub(super) stages: Box<dyn Stages>,
    store: OnceLock<Store>,
}

#[derive(clap::Args)]
pub struct Reason {
    /// Why, for the log of manual acts
    #[arg(long)]
    reason: String,
}

impl Context {
    pub(super) fn new(config_path: PathBuf, json: bool, log_format: logs::Format, stages: Box<dyn Stages>) -> Self {
        Self { config_path, json, log_format, stages, store: OnceLock::new() }
    }

    pub fn config(&self) -> Result<Config> {
        Config::load(&self.config_path)
    }

    /// Fails if the configuration contradicts what is stored.
    pub async fn open(&self) -> Result<(Config, Store)> {
        let config = self.config()?;
        let store = self.keep(Store::open(&config.database).await?);
        let mut tx = store.read().await?;
        for chain in &config.chains {
            catalog::check(&mut tx, chain).await?;
        }
        Ok((config, store))
    }

    pub async fn service(&self) -> Result<Service> {
        let (config, store) = self.open().await?;
        Service::new(config, store)
    }

    /// Prints the value with `--json`, and the text without.
    pub fn print(&self, value: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        let output = if self.json { serde_json::to_string_pretty(value)? } else { text() };
        Ok(writeln!(io::stdout(), "{}", output.trim_end())?)
    }

    /// Has the store closed when the command ends.
    pub(super) fn keep(&self, store: Store) -> Store {
        self.store.get_or_init(|| store).clone()
    }

    pub(super) async fn close(self) {
        if let Some(store) = self.store.into_inner() {
            store.close().await;
        }
    }
}

impl Reason {
    pub fn act(&self) -> Result<Act> {
        act(&self.reason)
    }
}

/// An act by whoever runs this command.
pub(super) fn act(reason: &str) -> Result<Act> {
    let login = env::var("SUDO_USER").or_else(|_| env::var("USER"));
    Ok(Act::new(&login.map_or_else(|_| "cli".into(), |login| format!("cli:{login}")), reason)?)
}

/// Cancelled on SIGTERM or Ctrl-C.
pub(super) fn stop_signal() -> Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stop = CancellationToken::new();
    let guard = stop.clone().drop_guard();
    tokio::spawn(async move {
        tokio::select! { _ = terminate.recv() => {} _ = interrupt.recv() => {} }
        drop(guard);
    });
    Ok(stop)
}
