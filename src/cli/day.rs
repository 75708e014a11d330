//! `day` and `break`: what finance does after a reconciliation.

use anyhow::{Context as _, Result};
use jiff::{Timestamp, civil::Date};
use serde_json::json;

use super::{
    Context, Reason,
    output::{or_dash, table},
};
use crate::{
    audit::{self, StatementLine},
    closing::{self, Day},
    config::Config,
    export::ALL_TIME,
    store::{
        self,
        closing::{Break, DayState},
    },
    window::{self, Window},
};

#[derive(clap::Subcommand)]
pub enum DayCommand {
    /// List the reconciled days
    List {
        /// Only this day, with the runs that it has superseded
        #[arg(long, value_name = "YYYY-MM-DD")]
        date: Option<Date>,
    },
    /// Sign a day off, by the run that `day list` shows
    SignOff {
        run: u64,
        #[command(flatten)]
        reason: Reason,
    },
    /// Show opening + deposits − sweeps − gas = closing for each asset, beside the on-chain balance
    Statement {
        #[arg(long, value_name = "YYYY-MM-DD")]
        date: Date,
    },
}

#[derive(clap::Subcommand)]
pub enum BreakCommand {
    /// List what is open or in transit, oldest first
    List {
        /// This day's breaks instead, closed ones too
        #[arg(long, value_name = "YYYY-MM-DD")]
        date: Option<Date>,
    },
    /// Close a break with a note
    Resolve {
        id: u64,
        #[command(flatten)]
        reason: Reason,
    },
}

pub async fn day(command: DayCommand, context: &Context) -> Result<()> {
    let service = context.service().await?;
    let (config, store) = (&service.config, &service.store);
    match command {
        DayCommand::List { date } => {
            closing::refresh(store).await?;
            let mut tx = store.read().await?;
            let mut runs = store::closing::runs(&mut tx, &window_of(date, config)?.unwrap_or(ALL_TIME)).await?;
            runs.retain(|run| date.is_some() || run.status != DayState::Superseded);
            let days = closing::days(&mut tx, runs).await?;
            context.print(&json!({ "data": days }), || list_days(&days))
        }
        DayCommand::SignOff { run, reason } => {
            let run = closing::sign_off(store, run, &reason.act()?).await?;
            context.print(&run, || format!("{} of {} is signed off.", run.name, run.source))
        }
        DayCommand::Statement { date } => {
            let (window, mut lines) = (window::day(date, &config.time_zone)?, Vec::new());
            window::check(&mut store.read().await?, config, &window).await?;
            for station in &service.stations {
                lines.extend(audit::statement(station, &window).await.with_context(|| station.chain.name.clone())?);
            }
            context.print(&json!({ "date": date, "data": lines }), || {
                let row = |line: &StatementLine| {
                    let StatementLine {
                        chain,
                        asset,
                        opening,
                        deposits,
                        top_ups,
                        sweeps,
                        gas,
                        closing,
                        on_chain,
                        difference,
                    } = line.clone();
                    [chain, asset, opening, deposits, top_ups, sweeps, gas, closing, on_chain, difference]
                };
                let header = [
                    "chain",
                    "asset",
                    "opening",
                    "+ deposits",
                    "+ top-ups",
                    "- sweeps",
                    "- gas",
                    "= closing",
                    "on chain",
                    "difference",
                ];
                table(header, lines.iter().map(row))
            })
        }
    }
}

pub async fn breaks(command: BreakCommand, context: &Context) -> Result<()> {
    let (config, store) = context.open().await?;
    match command {
        BreakCommand::List { date } => {
            closing::refresh(&store).await?;
            let mut tx = store.read().await?;
            let breaks = match window_of(date, &config)? {
                Some(day) => store::closing::breaks_within(&mut tx, &day).await?,
                None => store::closing::unsettled(&mut tx).await?,
            };
            context.print(&json!({ "data": breaks }), || list_breaks(&breaks, &config))
        }
        BreakCommand::Resolve { id, reason } => {
            context.print(&closing::resolve(&store, id, &reason.act()?).await?, || format!("Break {id} is resolved."))
        }
    }
}

fn window_of(date: Option<Date>, config: &Config) -> Result<Option<Window>> {
    date.map(|date| window::day(date, &config.time_zone)).transpose()
}

fn list_days(days: &[Day]) -> String {
    let row = |Day { run, open_breaks, in_transit }: &Day| {
        let remark = run.reopened_because.as_ref().or(run.signed_by.as_ref()).cloned().unwrap_or_default();
        let (open, in_transit) = (or_dash(*open_breaks), or_dash(*in_transit));
        [run.id.to_string(), run.source.clone(), run.name.clone(), run.status.to_string(), open, in_transit, remark]
    };
    table(["run", "source", "day", "status", "open", "in transit", "signed by, or reopened as"], days.iter().map(row))
}

fn list_breaks(breaks: &[Break], config: &Config) -> String {
    if breaks.is_empty() {
        return "There are no breaks.".into();
    }
    let row = |item: &Break| {
        let (finding, day) = (&item.finding, config.time_zone.to_datetime(item.from).date().to_string());
        let age_days = item.closed_at.unwrap_or_else(Timestamp::now).duration_since(item.to).as_hours().max(0) / 24;
        let cells = finding
            .ledger
            .iter()
            .chain(&finding.chain)
            .take(1)
            .flat_map(|row| &row.cells)
            .map(|(_, cell)| cell.as_str());
        let row = cells.collect::<Vec<_>>().join(" ");
        let remark = if item.note.is_empty() { &finding.explanation } else { &item.note }.clone();
        [
            item.id.to_string(),
            item.source.clone(),
            day,
            age_days.to_string(),
            item.status.to_string(),
            finding.outcome.clone(),
            row,
            remark,
        ]
    };
    table(["break", "source", "day", "days old", "status", "outcome", "row", ""], breaks.iter().map(row))
}
