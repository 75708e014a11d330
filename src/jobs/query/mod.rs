//! Runs a user's query over a window, read-only, and streams its rows into a CSV file.
//!
//! The query is wrapped, never edited. The database turns each value into text, so decimals stay exact.

mod mysql;
mod postgres;
mod sql;
mod sqlite;

use std::{path::Path, time::Duration};

use anyhow::{Context, Result};

use crate::{
    config::{Query, QueryDatabase},
    window::Window,
};

/// The server gives up after `timeout` too, so that a stopped task leaves no query running.
pub async fn export(query: &Query, window: &Window, timeout: Duration, path: &Path) -> Result<()> {
    let out = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_path(path)?;
    match &query.database {
        QueryDatabase::MySql { url, password } => {
            mysql::export(url, password.as_ref(), query, window, timeout, out).await.context("MySQL")
        }
        QueryDatabase::Postgres { url, password } => {
            postgres::export(url, password.as_ref(), query, window, timeout, out).await.context("PostgreSQL")
        }
        QueryDatabase::Sqlite(file) => {
            sqlite::export(file, query, window, out).await.with_context(|| file.display().to_string())
        }
    }
}
