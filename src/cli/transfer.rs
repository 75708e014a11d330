//! `transfer`: keys, stuck transfers, statements and recovery.

use std::{fs, io, path::PathBuf, process::ExitCode};

use anyhow::{Context as _, Result};
use jiff::civil::Date;
use serde_json::json;
use tokio::task::block_in_place;

use super::{
    Context, Reason,
    output::{BREAKS, or_dash, table},
};
use crate::{
    closing::{self, Findings, Sink},
    config::Config,
    model::{Flow, TransferStatus},
    reconcile::{self, Job, Reports, Rules, Scope, Settings, Side, Sides, Verdict},
    store::{self, Keyset},
    transfer::{
        self, Channels, TransferView,
        compare::{Comparison, Evidence},
        keys,
        matched::{self, Gathered},
        outgoing,
        pause::Paused,
        recover::{self, Recovered},
        repay::{Repayment, repay},
        statement,
    },
    window::{self, Window},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a new signing key to a file, and print its public key for the partner
    Keygen { file: PathBuf },
    /// List the latest transfers
    List {
        #[arg(long)]
        status: Option<TransferStatus>,
        #[arg(long, default_value_t = 100)]
        limit: u32,
    },
    /// End a stuck transfer as the partner says it ended
    Settle {
        /// Its idempotency key
        id: String,
        /// The partner credited it under this serial: take the frozen funds
        #[arg(long, value_name = "SERIAL", required_unless_present = "refused", conflicts_with = "refused")]
        succeeded: Option<String>,
        /// The partner has not credited it and never will: release them
        #[arg(long)]
        refused: bool,
        #[command(flatten)]
        reason: Reason,
    },
    /// Refuse one of the partner's transfers for good, so that the partner can release its funds
    Refuse {
        channel: String,
        /// The partner's serial
        serial: String,
        #[command(flatten)]
        reason: Reason,
    },
    /// After `restored`, book the transfers that the backup lacks from the partner's statement
    Recover {
        channel: String,
        /// The partner's statement files, from before the backup until ten minutes after the restore, in place of its API
        #[arg(long, value_name = "FILE", num_args = 1..)]
        statement: Vec<PathBuf>,
        #[command(flatten)]
        reason: Reason,
    },
    /// After `recover` on every channel, and once the platform has repeated its debits, let users pay out again
    Resume(Reason),
    /// Record that a debt between the two sides was paid, on a chain or through a bank
    Repaid {
        channel: String,
        amount: String,
        asset: String,
        /// `in` if the partner paid us, `out` if we paid the partner
        #[arg(long)]
        direction: Flow,
        /// The idempotency key, such as the payment's hash
        #[arg(long)]
        id: String,
        /// It may be more than the debt
        #[arg(long)]
        in_advance: bool,
        #[command(flatten)]
        reason: Reason,
    },
    /// Print our statement for the partner, as CSV
    Statement(Period),
    /// Compare our record with the partner's. Exits with 0 if balanced, 1 with breaks, and 2 if it could not decide
    Reconcile(Reconcile),
}

#[derive(clap::Args)]
pub struct Reconcile {
    #[command(flatten)]
    period: Period,
    /// Compare counts and sums, and single transfers only if those differ
    #[arg(long)]
    totals: bool,
    /// Compare with the partner's statement file, and do not call the partner
    #[arg(long, value_name = "FILE", conflicts_with = "totals")]
    statement: Option<PathBuf>,
    /// The folder for the reports
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

#[derive(clap::Args)]
pub struct Period {
    channel: String,
    /// One day of the payer's time, in the configured time zone
    #[arg(long, value_name = "YYYY-MM-DD", required_unless_present = "from", conflicts_with_all = ["from", "to"])]
    date: Option<Date>,
    /// The start of any other window, such as 2026-03-01 or 2026-03-01T09:00Z
    #[arg(long, value_name = "TIME", requires = "to")]
    from: Option<String>,
    /// Its end, which is not part of it
    #[arg(long, value_name = "TIME")]
    to: Option<String>,
}

pub async fn run(command: Command, context: &Context) -> Result<ExitCode> {
    match command {
        Command::Keygen { file } => {
            let public_key = keys::create(&file)?;
            context.print(&json!({ "public_key": public_key }), || public_key.clone())?;
        }
        Command::List { status, limit } => {
            let (_, store) = context.open().await?;
            let latest = Keyset { after: None, limit: limit.into(), descending: true };
            let transfers = store::transfers::page(&mut store.read().await?, status, None, None, latest).await?;
            let data: Vec<_> = transfers.into_iter().map(|(_, transfer)| TransferView::from(transfer)).collect();
            context.print(&json!({ "data": data }), || list(&data))?;
        }
        Command::Settle { id, succeeded, reason, .. } => {
            let (_, store) = context.open().await?;
            let view = TransferView::from(outgoing::settle(&store, &id, succeeded, &reason.act()?).await?);
            context.print(&view, || format!("{id} is settled as {}.", view.status))?;
        }
        Command::Refuse { channel, serial, reason } => {
            let (config, store) = context.open().await?;
            let channels = Channels::new(&config, &store)?;
            transfer::refuse(&store, &channels.named(&channel)?.channel, &serial, &reason.act()?).await?;
            let outcome = json!({ "payer_serial": serial, "status": TransferStatus::Refused });
            context.print(&outcome, || format!("{serial} is not credited, and never will be."))?;
        }
        Command::Recover { channel, statement, reason } => {
            let (config, store) = context.open().await?;
            let channels = Channels::new(&config, &store)?;
            let recovered = recover::recover(channels.named(&channel)?, &statement, &reason.act()?).await?;
            context.print(&recovered, || describe_recovery(&recovered))?;
            if !(recovered.differing.is_empty() && recovered.resolved.is_empty()) {
                return Ok(ExitCode::from(BREAKS));
            }
        }
        Command::Resume(reason) => {
            let (config, store) = context.open().await?;
            recover::resume(&store, &config, &reason.act()?).await?;
            context.print(&json!({ "resumed": true }), || "Payouts are resumed.".into())?;
        }
        Command::Repaid { channel, amount, asset, direction, id, in_advance, reason } => {
            let (config, store) = context.open().await?;
            let repayment = Repayment { id, flow: direction, asset: asset.clone(), amount, in_advance };
            let owed = repay(Channels::new(&config, &store)?.named(&channel)?, repayment, &reason.act()?).await?;
            context.print(&json!({ "owed": owed }), || match owed.strip_prefix('-') {
                Some(ours) => format!("We now owe {channel} {ours} {asset}."),
                None => format!("{channel} now owes {owed} {asset}."),
            })?;
        }
        Command::Statement(period) => {
            let (config, store) = context.open().await?;
            let (channels, span) = (Channels::new(&config, &store)?, statement::closed(&period.window(&config)?)?);
            if Paused::records_are_incomplete(&mut store.read().await?, &period.channel).await? {
                tracing::warn!("a backup was restored, and this statement lacks what came after it");
            }
            statement::write_csv(channels.named(&period.channel)?, &span, io::stdout()).await?;
        }
        Command::Reconcile(args) => return reconcile(args, context).await,
    }
    Ok(ExitCode::SUCCESS)
}

async fn reconcile(Reconcile { period, totals, statement, out }: Reconcile, context: &Context) -> Result<ExitCode> {
    let (config, store) = context.open().await?;
    let (channels, window) = (Channels::new(&config, &store)?, period.window(&config)?);
    let link = channels.named(&period.channel)?;
    let evidence = Evidence::choose(link, statement.as_deref(), totals, &window)?;
    fs::create_dir_all(&out).with_context(|| format!("cannot create the folder {}", out.display()))?;
    let mut findings = Findings::begin();
    let files = ["our_lines.csv", "partner_lines.csv"].map(|name| out.join(name));
    let gathered = matched::gather(link, &window, &evidence, &files).await?;
    gathered.save(&out)?;

    let summary = block_in_place(|| {
        // Equal totals must not supersede the breaks that a look at the detail found.
        let source = format!("{}.{}", if totals { "transfer_totals" } else { "transfers" }, period.channel);
        let rules = Rules { name: Some(source), ..matched::rules() };
        let open = |side: Side| reconcile::open(&files[side as usize..][..1], side, &rules, &out);
        let sides = Sides { chain: open(Side::Chain)?, ledger: open(Side::Ledger)?, ..Sides::default() };
        let job =
            Job::new(sides, rules, Scope { window: Some(window), time_zone: config.time_zone, chains: Vec::new() })?;
        let mut sink = Sink::new(&out, job.fields(), &mut findings)?;
        let mut summary = job.run(&Settings::new(&out), None, |items| sink.add(items))?;
        gathered.add_to(&mut summary, sink.findings);
        sink.finish(&summary).map(|()| summary)
    })?;
    let mut tx = store.write().await?;
    closing::record(&mut tx, &summary, findings, None).await?;
    tx.commit().await?;
    context.print(&json!({ "verdict": summary.verdict, "counts": summary.counts, "transfers": gathered }), || {
        let report = out.join(Reports::FILES[0]);
        format!("{}\n{}\nReports: {}", totals_table(&gathered), reconcile::describe(&summary), report.display())
    })?;
    Ok(if summary.verdict == Verdict::Breaks { ExitCode::from(BREAKS) } else { ExitCode::SUCCESS })
}

fn describe_recovery(Recovered { paid, received, differing, resolved }: &Recovered) -> String {
    let mut text = format!("Booked {paid} paid and {received} received transfers.\n");
    for (serials, why) in
        [(differing, "the partner's record differs"), (resolved, "a person had resolved their breaks")]
    {
        if !serials.is_empty() {
            text += &format!("Not booked, as {why}: {}\n", serials.join(", "));
        }
    }
    text + "Payouts wait for `chaintally transfer resume`."
}

fn totals_table(gathered: &Gathered) -> String {
    let mut rows = Vec::new();
    for Comparison { direction, our_totals, partner_totals, .. } in &gathered.directions {
        for (whose, totals) in [("ours", our_totals), ("partner's", partner_totals)] {
            rows.extend(totals.iter().map(|total| {
                let (asset, amount) = (total.asset.clone(), total.amount.clone());
                [direction.to_string(), asset, whose.into(), total.status.to_string(), total.count.to_string(), amount]
            }));
        }
    }
    rows.sort();
    table(["direction", "asset", "record", "status", "count", "amount"], rows)
}

impl Period {
    fn window(&self, config: &Config) -> Result<Window> {
        window::day_or_between(self.date, self.from.as_deref(), self.to.as_deref(), &config.time_zone)
    }
}

fn list(transfers: &[TransferView]) -> String {
    let row = |t: &TransferView| {
        let error = t.last_error.clone().filter(|_| t.status == TransferStatus::Pending);
        [
            t.id.clone().unwrap_or_else(|| t.payer_serial.clone()),
            format!("{:.0}", t.time),
            format!("{} {}", t.channel, t.direction),
            t.user_id.clone(),
            format!("{} {}", t.amount, t.asset),
            t.status.to_string(),
            or_dash(t.refusal.map(|code| code.to_string()).or(error)),
        ]
    };
    table(["id", "time", "channel", "user", "amount", "status", "why"], transfers.iter().map(row))
}
