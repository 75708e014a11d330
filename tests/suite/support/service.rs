//! The binary in the background. It is killed when dropped, and shows its log if the test is failing.

use std::{
    fs,
    process::{Child, Command},
    thread,
};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use super::{Output, http_client, wait_for, wait_until};

pub struct Service {
    process: Child,
    url: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Service {
    pub fn spawn(mut command: Command, url: String) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let process = command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap()).spawn().unwrap();
        Self { process, url, stdout, stderr }
    }

    pub async fn listening(mut self) -> Self {
        wait_until("the service to listen", async || {
            assert!(self.is_running(), "the service exited");
            http_client().get(format!("{}/healthz", self.url)).send().await.is_ok()
        })
        .await;
        self
    }

    pub fn is_running(&mut self) -> bool {
        self.process.try_wait().unwrap().is_none()
    }

    /// Its standard error so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).into()
    }

    pub async fn get(&self, path: &str) -> reqwest::Response {
        http_client().get(format!("{}{path}", self.url)).send().await.unwrap()
    }

    /// The value at `/metrics` of the first series with this name and label, such as `chain="local"`.
    pub async fn metric(&self, name: &str, label: &str) -> Option<f64> {
        let page = self.get("/metrics").await.text().await.unwrap();
        let line = page.lines().find(|line| line.split(['{', ' ']).next() == Some(name) && line.contains(label))?;
        line.rsplit(' ').next()?.parse().ok()
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.process)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    /// Sends SIGTERM and waits for the end.
    pub async fn terminate(self) -> Output {
        self.signal(Signal::TERM);
        self.finish().await
    }

    /// `kill -9`.
    pub async fn kill(mut self) -> Output {
        self.process.kill().unwrap();
        self.finish().await
    }

    /// Waits for it to end by itself.
    pub async fn finish(mut self) -> Output {
        let status = wait_for("the process to end", async || self.process.try_wait().unwrap()).await;
        Output { code: status.code(), stdout: fs::read_to_string(&self.stdout).unwrap(), stderr: self.log() }
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        if thread::panicking() {
            eprintln!("--- the service's log\n{}", self.log());
        }
    }
}
