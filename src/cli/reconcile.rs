//! `reconcile`: a ledger against the stored deposits of a window, or against another file.

use std::{fs, path::PathBuf, process::ExitCode};

use anyhow::{Context as _, Result, ensure};
use jiff::{civil::Date, tz::TimeZone};
use tokio::task::spawn_blocking;

use super::{Context, context::stop_signal, output::BREAKS};
use crate::{
    closing::{self, Findings, Sink},
    reconcile::{
        self, DateOrder, DecimalMark, Job, Pair, Reports, Rules, Scope, Settings, Side, Sides, Summary, Verdict,
        stored::Stored,
    },
    window::{self, Window},
};

const MIN_MEMORY_LIMIT: u64 = 1 << 10;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("chain_side").required(true))]
#[command(after_help = "Exits with 0 if balanced, 1 with breaks, and 2 if it could not decide.")]
pub struct Args {
    /// The ledger's file or files: CSV, TSV, xlsx, xls, JSON, JSON Lines or #_# text, gzipped or not
    #[arg(long, value_name = "FILE", required = true, num_args = 1..)]
    ledger: Vec<PathBuf>,
    /// Compare with one day's deposits, by block time in the configured time zone
    #[arg(long, value_name = "YYYY-MM-DD", group = "chain_side")]
    date: Option<Date>,
    /// Compare with the deposits from this date or time on
    #[arg(long, value_name = "TIME", group = "chain_side", requires = "to")]
    from: Option<String>,
    /// The first date or time that is no longer in the window
    #[arg(long, value_name = "TIME", requires = "from")]
    to: Option<String>,
    /// Compare with these files. This needs no configuration or database
    #[arg(long, value_name = "FILE", group = "chain_side", num_args = 1..)]
    chain_file: Vec<PathBuf>,
    /// The folder for the reports
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// A column of each side that identifies a row [default: the deposit id, or else the transaction hash]
    #[arg(long, value_name = "CHAIN=LEDGER")]
    key: Vec<Pair>,
    /// A column of each side that must be equal [default: chain, address, user, asset and amount]
    #[arg(long, value_name = "CHAIN=LEDGER")]
    compare: Vec<Pair>,
    /// The source's rules in TOML. The other options override them
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// The ledger's encoding, such as gbk, if it is not UTF-8 and has no byte order mark
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The same for the chain files
    #[arg(long, value_name = "NAME", requires = "chain_file")]
    chain_encoding: Option<String>,
    /// The sheet of the ledger's workbook
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// How the ledger writes 1,234 or 1.234, if its amounts do not show it
    #[arg(long, value_name = "MARK")]
    decimal_mark: Option<DecimalMark>,
    /// How the ledger writes 03/04/2026, if its dates do not show it
    #[arg(long, value_name = "ORDER")]
    date_order: Option<DateOrder>,
    /// Beyond this, such as 256MiB, rows are partitioned to disk in the reports' folder
    #[arg(long, value_name = "SIZE", default_value = "1GiB", value_parser = bytes)]
    memory_limit: u64,
}

pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let rules = args.rules()?;
    fs::create_dir_all(&args.out).with_context(|| format!("cannot create the folder {}", args.out.display()))?;
    args.protect_inputs()?;
    let settings = Settings { memory_limit: args.memory_limit, stop: stop_signal()?, ..Settings::new(&args.out) };
    let out = args.out.clone();
    let summary = if args.chain_file.is_empty() {
        against_store(args, rules, settings, context).await?
    } else {
        spawn_blocking(move || against_files(&args, rules, &settings)).await??
    };
    context.print(&summary, || {
        format!("{}\nReports: {}", reconcile::describe(&summary), out.join(Reports::FILES[0]).display())
    })?;
    Ok(if summary.verdict == Verdict::Breaks { ExitCode::from(BREAKS) } else { ExitCode::SUCCESS })
}

fn against_files(args: &Args, rules: Rules, settings: &Settings) -> Result<Summary> {
    let open = |paths, side| reconcile::open(paths, side, &rules, &settings.scratch);
    let (chain, ledger) = rayon::join(|| open(&args.chain_file, Side::Chain), || open(&args.ledger, Side::Ledger));
    let job = Job::new(Sides { chain: chain?, carried: Vec::new(), ledger: ledger? }, rules, Scope::default())?;
    let mut reports = Reports::new(&args.out, job.fields())?;
    let summary = job.run(settings, None, |items| reports.add(items))?;
    reports.finish(&summary).map(|()| summary)
}

async fn against_store(args: Args, rules: Rules, settings: Settings, context: &Context) -> Result<Summary> {
    let (config, store) = context.open().await?;
    let mut findings = Findings::begin();
    let stored = Stored::open(&store, &config, args.window(&config.time_zone)?, rules.clone()).await?;
    let (summary, memory, findings) = spawn_blocking(move || {
        let job =
            stored.job(reconcile::open(&args.ledger, Side::Ledger, &rules, &settings.scratch)?, &settings.scratch)?;
        let mut sink = Sink::new(&args.out, job.fields(), &mut findings)?;
        let (summary, memory) = stored.run(job, &settings, |items| sink.add(items))?;
        sink.finish(&summary).map(|()| (summary, memory, findings))
    })
    .await??;
    let mut tx = store.write().await?;
    let run = closing::record(&mut tx, &summary, findings, Some(&memory)).await?;
    let closing::Day { run, open_breaks, .. } = closing::day(&mut tx, run).await?;
    tx.commit().await?;
    // The reports tell what the file holds, resolved or not.
    tracing::info!(open_breaks, "recorded as run {}, for `break list` and `day sign-off`", run.id);
    Ok(summary)
}

impl Args {
    fn rules(&self) -> Result<Rules> {
        let mut rules = Rules::overridden(self.rules.as_deref(), &self.key, &self.compare)?;
        rules.chain.encoding = self.chain_encoding.clone().or(rules.chain.encoding);
        rules.ledger.encoding = self.encoding.clone().or(rules.ledger.encoding);
        rules.ledger.sheet = self.sheet.clone().or(rules.ledger.sheet);
        rules.ledger.decimal_mark = self.decimal_mark.or(rules.ledger.decimal_mark);
        rules.ledger.date_order = self.date_order.or(rules.ledger.date_order);
        Ok(rules)
    }

    fn window(&self, zone: &TimeZone) -> Result<Window> {
        window::day_or_between(self.date, self.from.as_deref(), self.to.as_deref(), zone)
    }

    fn protect_inputs(&self) -> Result<()> {
        let reports: Vec<_> =
            Reports::FILES.iter().filter_map(|name| self.out.join(name).canonicalize().ok()).collect();
        for input in self.ledger.iter().chain(&self.chain_file) {
            let is_report = input.canonicalize().is_ok_and(|input| reports.contains(&input));
            ensure!(!is_report, "a report would replace {}: choose another folder with --out", input.display());
        }
        Ok(())
    }
}

/// Units are powers of 1024, with or without their `i`.
fn bytes(text: &str) -> Result<u64> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let unit = unit.trim().to_ascii_lowercase();
    let power =
        ["", "k", "m", "g", "t"].iter().position(|&name| name == unit.trim_end_matches('b').trim_end_matches('i'));
    let size = number.parse::<u64>().ok().zip(power).and_then(|(number, power)| number.checked_mul(1 << (10 * power)));
    size.filter(|&size| size >= MIN_MEMORY_LIMIT).context("give a size such as 512MiB or 2GiB")
}
