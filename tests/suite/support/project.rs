//! A folder with a configuration and a database, in which the real binary runs.

use std::{
    fmt, fs,
    path::PathBuf,
    process::{Command, Stdio},
    sync::Mutex,
};

use alloy::primitives::Address;
use chaintally::model::Xpub;
use serde::Serialize;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::time::timeout;

use super::{Anvil, Database, Engine, PATIENCE, Port, Service, Token};

/// m/44'/60'/0' of BIP39's first test phrase, "abandon" eleven times and "about".
pub const XPUB: &str =
    "xpub6DCoCpSuQZB2jawqnGMEPS63ePKWkwWPH4TU45Q7LPXWuNd8TMtVxRrgjtEshuqpK3mdhaWHPFsBngh5GFZaM6si3yZdUsT8ddYM3PwnATt";

/// The address that `XPUB` gives at an index, which a test can pay before it is issued.
pub fn derived(index: u32) -> Address {
    XPUB.parse::<Xpub>().unwrap().address(index).unwrap()
}

pub struct Project {
    pub database: Database,
    /// Where `run` listens.
    pub api: Port,
    folder: TempDir,
    settings: Mutex<Value>,
    environment: Vec<(String, String)>,
}

/// What a command left behind.
pub struct Output {
    /// Absent when a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    /// Initialised, and following `anvil` as the chain "local": see `add_chain`.
    pub async fn following(anvil: &Anvil, engine: Engine) -> Self {
        let project = Self::empty(engine).await;
        project.add_chain("local", anvil).await;
        project.ok("init").await;
        project
    }

    /// An empty folder. The first `set` writes a configuration into it.
    pub async fn empty(engine: Engine) -> Self {
        Self::on(Database::new(engine).await)
    }

    pub fn on(database: Database) -> Self {
        let api = Port::reserve();
        let settings = json!({"database": database.url, "api": {"listen": api.address}});
        Self { database, api, folder: TempDir::new().unwrap(), settings: settings.into(), environment: Vec::new() }
    }

    /// A chain with `XPUB` and ETH, followed from block 1 and credited at one confirmation.
    pub async fn add_chain(&self, name: &str, anvil: &Anvil) {
        let chain = json!({
            "chain_id": anvil.chain_id().await,
            "rpc": [anvil.url()],
            "start_block": 1,
            "confirmations": 1,
            "poll_interval_ms": 50,
            "xpub": XPUB,
            "assets": {"ETH": {"decimals": 18}},
        });
        self.set(&format!("chains.{name}"), chain);
    }

    /// Lists a token on the chain "local".
    pub fn list(&self, symbol: &str, token: Token<'_>) {
        let asset = json!({"contract": token.address, "decimals": token.decimals});
        self.set(&format!("chains.local.assets.{symbol}"), asset);
    }

    /// Writes a setting such as `chains.local.confirmations` to the configuration.
    pub fn set(&self, path: &str, value: impl Serialize) {
        self.edit(path, |table, key| table[key] = json!(value));
    }

    /// Removes a setting from the configuration, and returns it.
    pub fn unset(&self, path: &str) -> Value {
        self.edit(path, |table, key| table.as_object_mut().unwrap().remove(key).unwrap())
    }

    fn edit<T>(&self, path: &str, change: impl FnOnce(&mut Value, &str) -> T) -> T {
        let mut settings = self.settings.lock().unwrap();
        let mut tables = path.split('.');
        let key = tables.next_back().unwrap();
        let outcome = change(tables.fold(&mut *settings, |table, name| &mut table[name]), key);
        self.write("chaintally.toml", toml::to_string(&*settings).unwrap());
        outcome
    }

    /// Sets a variable for every later command.
    pub fn env(&mut self, name: &str, value: &str) {
        self.environment.push((name.into(), value.into()));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// The binary, with arguments that are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_chaintally"));
        command.args(arguments.split_whitespace()).current_dir(&self.folder).stdin(Stdio::null());
        command.env_clear().envs(self.environment.iter().cloned());
        command
    }

    /// Runs a command to its end, whatever that is.
    pub async fn exec(&self, arguments: &str) -> Output {
        Output::of(self.command(arguments)).await
    }

    /// The standard output of a command that must succeed.
    pub async fn ok(&self, arguments: &str) -> String {
        let output = self.exec(arguments).await;
        assert_eq!(output.code, Some(0), "chaintally {arguments}: {output}");
        output.stdout
    }

    /// The standard error of a command that must fail, and not by panicking.
    pub async fn fails(&self, arguments: &str) -> String {
        let output = self.exec(arguments).await;
        assert!(matches!(output.code, Some(1 | 2)), "chaintally {arguments} should have failed: {output}");
        output.stderr
    }

    /// What a command that must succeed prints with `--json`.
    pub async fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{arguments} --json")).await).unwrap()
    }

    /// The user's address on the chain "local".
    pub async fn address(&self, user: &str) -> Address {
        self.ok(&format!("address new {user} --chain local")).await.trim().parse().unwrap()
    }

    /// Imports one address on the chain "local".
    pub async fn import(&self, user: &str, address: Address, credit_from: u64) {
        self.write("import.csv", format!("user_id,address\n{user},{address}\n"));
        self.ok(&format!("address import import.csv --chain local --credit-from {credit_from}")).await;
    }

    /// Every deposit, as `export` gives it.
    pub async fn deposits(&self) -> Vec<Value> {
        self.ok("export --format jsonl").await.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Starts a command in the background.
    pub fn spawn(&self, arguments: &str) -> Service {
        Service::spawn(self.command(arguments), self.api.url())
    }

    /// Starts `run`, and waits until it serves HTTP.
    pub async fn run(&self) -> Service {
        self.spawn("run").listening().await
    }
}

impl Output {
    pub async fn of(command: Command) -> Self {
        let mut command = tokio::process::Command::from(command);
        let output = timeout(PATIENCE, command.kill_on_drop(true).output()).await;
        let output = output.unwrap_or_else(|_| panic!("{:?} did not end", command.as_std().get_args())).unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exit code {:?}\n--- stdout\n{}--- stderr\n{}", self.code, self.stdout, self.stderr)
    }
}
