//! A PostgreSQL server that belongs to one test, which may crash it.

use std::{
    fs::File,
    os::unix::{fs::chown, process::CommandExt},
    process::{Child, Command, Stdio},
};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use sqlx::{Connection, PgConnection};
use tempfile::TempDir;

use crate::support::{Database, Output, Port, wait_until};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;

pub struct Server {
    process: Option<Child>,
    port: Port,
    folder: TempDir,
}

impl Server {
    pub async fn new() -> Self {
        let mut server = Self { process: None, port: Port::reserve(), folder: TempDir::new().unwrap() };
        if geteuid().is_root() {
            chown(&server.folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let mut initdb = server.command("initdb");
        initdb.args(["--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]);
        let made = Output::of(initdb).await;
        assert_eq!(made.code, Some(0), "{made}");
        server.start().await;
        server
    }

    pub fn database(&self) -> Database {
        Database::on_own_server(format!("postgres://postgres@{}/postgres", self.port.address))
    }

    pub async fn connect(&self) -> PgConnection {
        PgConnection::connect(&self.database().url).await.unwrap()
    }

    pub async fn start(&mut self) {
        let mut postgres = self.command("postgres");
        postgres.args(["-F", "-h", "127.0.0.1", "-k", "", "-p", &self.port.address.port().to_string()]);
        let log = self.folder.path().join("log");
        let process = postgres.stdin(Stdio::null()).stderr(File::create(&log).unwrap()).spawn().unwrap();
        let url = self.database().url.clone();
        let process = self.process.insert(process);
        wait_until("PostgreSQL to start", async || {
            assert!(process.try_wait().unwrap().is_none(), "{}", std::fs::read_to_string(&log).unwrap());
            PgConnection::connect(&url).await.is_ok()
        })
        .await;
    }

    /// Ends it without a checkpoint, so that its next start is a recovery.
    pub fn crash(&mut self) {
        if let Some(mut process) = self.process.take() {
            // It may have ended by itself.
            let _ = kill_process(Pid::from_child(&process), Signal::QUIT);
            process.wait().unwrap();
        }
    }

    /// None of its processes can write to a file from now on. Only their own user may say so.
    #[cfg(target_os = "linux")]
    pub fn limit_files(&self) {
        let script = "prlimit --fsize=0 --pid $0 && for child in $(cat /proc/$0/task/$0/children); do prlimit --fsize=0 --pid $child || :; done";
        let postmaster = self.process.as_ref().unwrap().id().to_string();
        assert!(self.command("sh").args(["-c", script, &postmaster]).status().unwrap().success());
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).env("PGDATA", self.folder.path().join("data"));
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.crash();
    }
}
