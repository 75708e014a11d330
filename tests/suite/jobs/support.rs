//! A project with the job "shop", the folders that it can fetch from, and its tasks.

use std::{
    env, fs,
    ops::Deref,
    path::{Path, PathBuf},
};

use jiff::{Timestamp, ToSpan, civil::Date, tz::TimeZone};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Engine, Project, wait_for};

pub const DAY: &str = "2026-05-22";
pub const FILE: &str = "shop_2026-05-22.csv";
pub const RESULT: &str = "result_shop_2026-05-22.txt";
/// Balances with `Shop::on_sql`.
pub const LEDGER: &str = "order,amount\nA,1.5\nB,2\n";
pub const BOTH_MATCH: &str =
    "id#_#success#_#note#_#state#_#\nA#_#true#_#null#_#success#_#\nB#_#true#_#null#_#success#_#\n";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Local,
    Ftp,
    Ftps,
    Sftp,
}

/// A new folder that the file servers serve. The test reaches it through the file system.
pub struct Inbox {
    folder: TempDir,
    protocol: Protocol,
}

pub struct Shop {
    pub project: Project,
    pub inbox: Inbox,
}

pub fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run the tests with scripts/test"))
}

/// A key or certificate of the file servers.
pub fn credential(name: &str) -> PathBuf {
    Path::new(&variable("CHAINTALLY_TEST_FILES")).join(name)
}

pub fn days_ago(days: i64) -> Date {
    TimeZone::UTC.to_datetime(Timestamp::now()).date() - days.days()
}

impl Inbox {
    pub fn new(protocol: Protocol) -> Self {
        let folder = if protocol == Protocol::Local { TempDir::new() } else { TempDir::new_in(credential("root")) };
        Self { folder: folder.unwrap(), protocol }
    }

    /// As `fetch` or `deliver`.
    pub fn settings(&self) -> Value {
        let path = self.folder.path();
        let ftp = |scheme| {
            let server = format!("{scheme}://127.0.0.1:{}", variable("CHAINTALLY_TEST_FTP_PORT"));
            let folder = format!("/{}", path.file_name().unwrap().display());
            json!({"server": server, "folder": folder, "user": "shop", "password": "ftp-secret"})
        };
        match self.protocol {
            Protocol::Local => json!({"folder": path}),
            Protocol::Ftp => ftp("ftp"),
            Protocol::Ftps => {
                let mut settings = ftp("ftps");
                settings["ca_file"] = json!(credential("ca.pem"));
                settings
            }
            Protocol::Sftp => json!({
                "server": format!("sftp://127.0.0.1:{}", variable("CHAINTALLY_TEST_SFTP_PORT")),
                "folder": path,
                "user": variable("CHAINTALLY_TEST_SFTP_USER"),
                "key_file": credential("client_key"),
                "password": "passphrase",
                "known_hosts": credential("known_hosts"),
            }),
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Makes the file appear whole.
    pub fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(".new"), content).unwrap();
        fs::rename(self.path(".new"), self.path(name)).unwrap();
    }

    pub fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}; {:?}", self.names()))
    }

    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.folder).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

impl Shop {
    /// Adds the job, which has no cron, waits for nothing longer than a second and compares with our deposits.
    pub fn new(project: Project, protocol: Protocol) -> Self {
        let inbox = Inbox::new(protocol);
        let job =
            json!({"fetch": inbox.settings(), "quiet_seconds": 0, "poll_seconds": 1, "retry_interval_seconds": 0});
        project.set("jobs.shop", job);
        Self { project, inbox }
    }

    /// With no chain: the other side is a query that has the rows of `LEDGER` on `DAY` and on each of the last 3 days.
    pub async fn on_sql(engine: Engine, protocol: Protocol) -> Self {
        let shop = Self::new(Project::empty(engine).await, protocol);
        let days = [DAY.parse().unwrap(), days_ago(1), days_ago(2), days_ago(3)];
        let rows = days.map(|day| format!("('A', '1.50', '{day} 00:00:00'), ('B', '2', '{day} 23:59:59')")).join(", ");
        shop.write("empty.db", "");
        let query = format!("SELECT column1 AS ref, column2 AS value, column3 AS at FROM (VALUES {rows})");
        shop.configure("chain_sql", json!({"url": "sqlite://empty.db", "query": query, "time_column": "at"}));
        shop.configure("key", ["ref=order"]);
        shop.configure("compare", ["value=amount"]);
        shop.ok("init").await;
        shop
    }

    pub fn configure(&self, key: &str, value: impl serde::Serialize) {
        self.set(&format!("jobs.shop.{key}"), value);
    }

    /// Runs the job for `DAY` to its end, and returns the exit code and the task.
    pub async fn run_day(&self) -> (i32, Value) {
        self.run_with(&format!("--date {DAY}")).await
    }

    pub async fn run_with(&self, arguments: &str) -> (i32, Value) {
        let output = self.exec(&format!("job run shop {arguments} --json")).await;
        (output.code.unwrap(), serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output}")))
    }

    /// Leaves a task for `DAY` to the service.
    pub async fn request_day(&self) {
        self.ok(&format!("job run shop --date {DAY} --no-wait")).await;
    }

    /// Oldest first.
    pub async fn tasks(&self) -> Vec<Value> {
        self.json("task list").await.as_array().unwrap().iter().rev().cloned().collect()
    }

    /// Waits until the newest task is so.
    pub async fn task_where(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        wait_for(what, async || self.tasks().await.pop().filter(&holds)).await
    }

    pub async fn task_in(&self, state: &str) -> Value {
        self.task_where(&format!("a task to be {state}"), |task| task["state"] == state).await
    }

    /// Waits until the newest task has looked for something twice, and checks that this cost no retry.
    pub async fn waiting_for(&self, part: &str) {
        let waits = |task: &Value| task["state"] == "waiting" && says(task, part) && task["attempt"].as_u64() > Some(1);
        assert_eq!(self.task_where(part, waits).await["retry_count"], 0);
    }

    /// The type of each event about a task, with an alert's kind.
    pub async fn task_events(&self) -> Vec<String> {
        let sql = "SELECT type || ' ' || data FROM local_message WHERE type LIKE 'task.%' ORDER BY seq";
        let describe = |row: String| {
            let (kind, data) = row.split_once(' ').unwrap();
            let alert = serde_json::from_str::<Value>(data).unwrap()["kind"].as_str().map(|alert| format!(" {alert}"));
            format!("{kind}{}", alert.unwrap_or_default())
        };
        self.database.query(sql).await.into_iter().map(describe).collect()
    }

    /// A file in the archive, by its path in a task.
    pub fn archived(&self, path: &Value) -> String {
        self.read(&format!("archive/{}", path.as_str().unwrap()))
    }
}

impl Deref for Shop {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

pub fn says(task: &Value, part: &str) -> bool {
    task["message"].as_str().is_some_and(|message| message.contains(part))
}
