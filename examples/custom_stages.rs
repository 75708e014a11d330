//! chaintally with two stages of its own: it reads a bank's fixed-width ledger, and leaves a line for the morning shift.
//!
//! It is the whole program, so use it as you would `chaintally`:
//! `cargo run --example custom_stages -- job run bank --date 2026-05-22`

use std::{fs, path::Path, process::ExitCode};

use anyhow::{Context, Result};
use async_trait::async_trait;
use chaintally::{
    jobs::{Run, Stages, Standard, stages::Compared},
    reconcile::Side,
    table::{Batch, Table},
};
use serde_json::{Map, Value};

/// Obtaining, matching, exporting and delivering stay as they come.
struct Bank;

#[async_trait(?Send)]
impl Stages for Bank {
    /// Each line is an order in ten characters, then its amount.
    async fn parse(&self, run: &Run<'_>, path: &Path, side: Side) -> Result<Table> {
        if side == Side::Chain {
            return Standard.parse(run, path, side).await;
        }
        let mut rows = Batch::default();
        for (line, number) in fs::read_to_string(path)?.lines().zip(1..) {
            let (order, amount) = line.split_at_checked(10).with_context(|| format!("line {number} is too short"))?;
            rows.push(number, [order, amount]);
        }
        let (columns, options) = (vec!["order".into(), "amount".into()], run.rules.ledger.table_options(&run.folder)?);
        Table::from_rows(run.task.file_name.as_str(), columns, [Ok(rows)].into_iter(), &options)
    }

    async fn notify(&self, run: &Run<'_>, compared: &Compared) -> Result<Map<String, Value>> {
        let line = format!("{}: {} breaks\n", run.task.file_name, compared.summary.counts.breaks());
        fs::write(run.config.folder.join("morning.txt"), line)?;
        Standard.notify(run, compared).await
    }
}

fn main() -> ExitCode {
    chaintally::cli::main_with(Box::new(Bank))
}
