//! `reconcile`, through the binary and through the library.

mod days;
mod files;
mod model;
mod reports;
mod rules;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::assert_says;

const FILES: &str = "--chain-file chain.csv --ledger ledger.csv";

/// A folder with no configuration, in which two files are compared.
struct Desk(TempDir);

/// What a run wrote.
struct Report {
    summary: Value,
    /// The rows of `breaks.csv`, by column.
    rows: Vec<BTreeMap<String, String>>,
}

impl Desk {
    /// `<1>` in either text stands for a transaction hash.
    fn new(chain: &str, ledger: &str) -> Self {
        let desk = Self(TempDir::new().unwrap());
        desk.write("chain.csv", chain);
        desk.write("ledger.csv", ledger);
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        let text = (1..=9).fold(text.to_owned(), |text, n| text.replace(&format!("<{n}>"), &hash(n)));
        fs::write(self.path(name), text).unwrap();
    }

    fn with_rules(&self, rules: &str) -> String {
        self.write("rules.toml", rules);
        format!("{FILES} --rules rules.toml")
    }

    /// The exit status and what was printed.
    fn exec(&self, arguments: &str) -> (i32, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_chaintally"));
        command.current_dir(self.0.path()).args(["reconcile", "--out", "out"]).args(arguments.split_whitespace());
        let output = command.output().unwrap();
        (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }

    #[track_caller]
    fn run(&self, arguments: &str) -> Report {
        let (status, printed) = self.exec(arguments);
        Report::read(&self.path("out"), status, &printed)
    }

    #[track_caller]
    fn refuses(&self, arguments: &str, words: &[&str]) {
        let (status, printed) = self.exec(arguments);
        assert_eq!(status, 2, "{printed}");
        assert_says(&printed, words);
    }
}

impl Report {
    #[track_caller]
    fn read(folder: &Path, status: i32, printed: &str) -> Self {
        assert!(status < 2, "{printed}");
        let summary: Value = serde_json::from_slice(&fs::read(folder.join("summary.json")).unwrap()).unwrap();
        assert_eq!(status == 1, summary["verdict"] == "breaks");
        let rows =
            csv::Reader::from_path(folder.join("breaks.csv")).unwrap().deserialize().map(Result::unwrap).collect();
        Self { summary, rows }
    }

    /// So many matched, and these rows in `breaks.csv`, each as its outcome and cause.
    #[track_caller]
    fn expect(&self, matched: u64, listed: &[&str]) -> &Self {
        let rows: Vec<_> = self.rows.iter().map(|row| format!("{} {}", row["outcome"], row["cause"])).collect();
        assert_eq!(rows, listed, "{:#?}", self.rows);
        assert_eq!(self.summary["counts"]["matched"], matched);
        self
    }
}

fn hash(n: u8) -> String {
    alloy::primitives::keccak256([n]).to_string()
}
