//! The command line. Results go to standard output; logs, errors and progress to standard error.

mod address;
mod audit;
mod chain;
mod completions;
mod context;
mod database;
mod day;
mod deposit;
mod doctor;
mod events;
mod export;
mod init;
mod job;
mod key;
mod logs;
mod output;
mod passphrase;
mod reconcile;
mod rescan;
mod restored;
mod restrict;
mod run;
mod status;
mod sweep;
mod sync;
mod transfer;

use std::{io, path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

pub use context::Context;
use context::Reason;
use output::UNDECIDED;

use crate::jobs::{Stages, Standard};

/// A deposit indexer with built-in reconciliation.
#[derive(Parser)]
#[command(name = "chaintally", version)]
struct Cli {
    /// The configuration file
    #[arg(long, global = true, value_name = "FILE", default_value = "chaintally.toml", env = "CHAINTALLY_CONFIG")]
    config: PathBuf,
    /// Print results as JSON
    #[arg(long, global = true)]
    json: bool,
    /// How logs are written. CHAINTALLY_LOG sets their level, such as "debug"
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text", env = "CHAINTALLY_LOG_FORMAT")]
    log_format: logs::Format,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Create what is missing: a configuration, a wallet, the database
    Init(init::Args),
    /// Run the service: follow, credit, audit and serve
    Run,
    /// Catch up to the present head, credit what is due, and exit
    Sync,
    /// Show each chain's head, cursor, lag, endpoints and alerts
    Status,
    /// Try out each endpoint: its chain, head, methods, limits and latency
    Doctor(doctor::Args),
    /// Issue or import deposit addresses
    #[command(subcommand)]
    Address(address::Command),
    /// Look at a deposit, or give a verdict on it
    #[command(subcommand)]
    Deposit(deposit::Command),
    /// Freeze or unfreeze a user's account
    #[command(subcommand)]
    Account(restrict::AccountCommand),
    /// Block or unblock a sender
    #[command(subcommand)]
    Blocklist(restrict::BlocklistCommand),
    /// Create, list or revoke API keys
    #[command(subcommand)]
    Key(key::Command),
    /// See how delivery stands, or replay events
    #[command(subcommand)]
    Events(events::Command),
    /// Look after transfers to and from partners
    #[command(subcommand)]
    Transfer(transfer::Command),
    /// Print deposits
    Export(export::Args),
    /// Compare a ledger with the chain, and explain each difference
    Reconcile(Box<reconcile::Args>),
    /// List reconciled days, sign one off, or show its statement
    #[command(subcommand)]
    Day(day::DayCommand),
    /// List the breaks that are open, or resolve one
    #[command(subcommand)]
    Break(day::BreakCommand),
    /// List or run reconciliation jobs, or convert Data-Reconcile's settings
    #[command(subcommand)]
    Job(job::JobCommand),
    /// Look at the runs of jobs, or cancel one
    #[command(subcommand)]
    Task(job::TaskCommand),
    /// Check the books against on-chain balances
    Audit(audit::Args),
    /// Scan a range, a transaction or an address again, crediting nothing twice
    Rescan(rescan::Args),
    /// Resume a halted chain, or narrow what it covers
    #[command(subcommand)]
    Chain(chain::Command),
    /// Move credited funds to the treasury
    #[command(subcommand)]
    Sweep(sweep::Command),
    /// Print the script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Back a SQLite database up, or move it to PostgreSQL
    #[command(subcommand)]
    Database(database::Command),
    /// Begin a new epoch after restoring a backup, before anything else runs
    Restored(restored::Args),
}

pub fn main() -> ExitCode {
    main_with(Box::new(Standard))
}

/// The whole program, with these stages for its reconciliation jobs.
// Neither generic nor async to its caller, or every command would be compiled again in the caller's crate.
#[inline(never)]
#[tokio::main]
pub async fn main_with(stages: Box<dyn Stages>) -> ExitCode {
    let cli = Cli::parse();
    logs::start(cli.log_format);
    let context = Context::new(cli.config, cli.json, cli.log_format, stages);
    let outcome = cli.command.run(&context).await;
    context.close().await;
    outcome.unwrap_or_else(|error| {
        // As when the output is piped to `head`.
        let reader_left =
            error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe);
        if !reader_left {
            logs::fatal(cli.log_format, &error);
        }
        ExitCode::from(UNDECIDED)
    })
}

impl Command {
    async fn run(self, context: &Context) -> Result<ExitCode> {
        match self {
            Self::Init(args) => init::run(args, context).await?,
            Self::Run => run::run(context).await?,
            Self::Sync => sync::run(context).await?,
            Self::Doctor(args) => return doctor::run(args, context).await,
            Self::Status => status::run(context).await?,
            Self::Address(command) => address::run(command, context).await?,
            Self::Deposit(command) => deposit::run(command, context).await?,
            Self::Account(command) => restrict::account(command, context).await?,
            Self::Blocklist(command) => restrict::blocklist(command, context).await?,
            Self::Key(command) => key::run(command, context).await?,
            Self::Events(command) => events::run(command, context).await?,
            Self::Transfer(command) => return transfer::run(command, context).await,
            Self::Export(args) => export::run(args, context).await?,
            Self::Reconcile(args) => return reconcile::run(*args, context).await,
            Self::Job(command) => return job::job(command, context).await,
            Self::Task(command) => job::task(command, context).await?,
            Self::Audit(args) => return audit::run(args, context).await,
            Self::Rescan(args) => rescan::run(args, context).await?,
            Self::Chain(command) => chain::run(command, context).await?,
            Self::Sweep(command) => sweep::run(command, context).await?,
            Self::Day(command) => day::day(command, context).await?,
            Self::Break(command) => day::breaks(command, context).await?,
            Self::Completions { shell } => completions::run(shell, Cli::command())?,
            Self::Database(command) => database::run(command, context).await?,
            Self::Restored(args) => restored::run(args, context).await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
