//! `export`: deposits on standard output.

use std::io::{self, BufWriter};

use anyhow::Result;
use jiff::civil::Date;

use super::Context;
use crate::{catalog::Catalog, export, window};

#[derive(clap::Args)]
pub struct Args {
    /// One day by block time, in the configured time zone [default: every deposit]
    #[arg(long, value_name = "YYYY-MM-DD")]
    date: Option<Date>,
    /// [default: csv, or jsonl with --json]
    #[arg(long)]
    format: Option<export::Format>,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let (config, store) = context.open().await?;
    let day = args.date.map(|date| window::day(date, &config.time_zone)).transpose()?;
    let mut tx = store.read().await?;
    if let Some(day) = &day
        && let Err(error) = window::check(&mut tx, &config, day).await
    {
        tracing::warn!("this is not the whole day: {}", error.downcast::<window::Undecided>()?);
    }
    let format = args.format.unwrap_or(if context.json { export::Format::Jsonl } else { export::Format::Csv });
    let catalog = Catalog::load(&mut tx, &config).await?;
    export::write(&mut tx, &catalog, day.unwrap_or(export::ALL_TIME), format, &mut BufWriter::new(io::stdout())).await
}
