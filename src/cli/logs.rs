//! Logs on standard error, as text or as JSON lines.

use std::io::{self, IsTerminal};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

use crate::progress::AboveBars;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Format {
    Text,
    Json,
}

pub(super) fn start(format: Format) {
    let level = std::env::var("CHAINTALLY_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::INFO);
    // Our own lines only: the HTTP libraries' would show endpoint URLs.
    let logs = tracing_subscriber::registry().with(Targets::new().with_target("chaintally", level));
    let lines = fmt::layer().with_writer(|| AboveBars).with_target(false);
    match format {
        Format::Text => logs.with(lines.with_ansi(io::stderr().is_terminal())).init(),
        Format::Json => logs.with(lines.json().flatten_event(true).with_span_list(false)).init(),
    }
}

pub(super) fn fatal(format: Format, error: &anyhow::Error) {
    match format {
        Format::Text => eprintln!("error: {error:#}"),
        Format::Json => tracing::error!("{error:#}"),
    }
}
