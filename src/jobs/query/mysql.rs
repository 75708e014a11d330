//! MySQL and MariaDB.

use std::{fs::File, time::Duration};

use anyhow::{Context, Result};
use jiff::tz::TimeZone;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Row, mysql::MySqlConnectOptions};

use super::sql::{
    Field, clock_bounds, fields, in_unix_bounds, refuse_unreadable, select, source, time_field, unix_bounds, write,
};
use crate::{
    config::{Query, Secret},
    window::Window,
};

pub async fn export(
    url: &Secret,
    password: Option<&Secret>,
    query: &Query,
    window: &Window,
    timeout: Duration,
    out: csv::Writer<File>,
) -> Result<()> {
    let mut options: MySqlConnectOptions = url.expose().parse().context("the URL is malformed")?;
    if let Some(password) = password {
        options = options.password(password.expose());
    }
    // The user's `||` must mean what it means in their own client.
    let options = options.pipes_as_concat(false).timezone(Some("+00:00".into())).disable_statement_logging();
    let mut connection = options.connect().await?;
    let version: String = sqlx::query_scalar("SELECT VERSION()").fetch_one(&mut connection).await?;
    let limit = match version.contains("MariaDB") {
        true => format!("SET max_statement_time = {}", timeout.as_secs()),
        false => format!("SET max_execution_time = {}", timeout.as_millis()),
    };
    sqlx::query(AssertSqlSafe(limit)).execute(&mut connection).await?;
    let mut tx = connection.begin_with("START TRANSACTION READ ONLY").await?;

    let fields = fields(&mut *tx, query, "`").await?;
    let time = time_field(&fields, query)?;
    let statement = if time.kind.contains("INT") || matches!(time.kind.as_str(), "DECIMAL" | "DOUBLE") {
        let sql = select(&fields, as_text, query, &in_unix_bounds(&time.sql, |_| "?".into()));
        unix_bounds(window).into_iter().fold(sqlx::query(sql), |statement, bound| statement.bind(bound))
    } else {
        let mut at = time.sql.clone();
        if !matches!(time.kind.as_str(), "TIMESTAMP" | "DATETIME" | "DATE") {
            at = format!("CAST({at} AS DATETIME(6))");
            let (text, source) = (&time.sql, source(query));
            let sql = format!("SELECT CAST({text} AS CHAR) FROM {source} WHERE {text} <> '' AND {at} IS NULL LIMIT 1");
            refuse_unreadable(time, sqlx::query_scalar(AssertSqlSafe(sql)).fetch_optional(&mut *tx).await?)?;
        }
        // A TIMESTAMP is an instant, which this session shows in UTC.
        let zone = if time.kind == "TIMESTAMP" { TimeZone::UTC } else { query.time_zone.clone() };
        let [start, end] = clock_bounds(window, &zone);
        let condition = format!("{at} >= CAST(? AS DATETIME(6)) AND {at} < CAST(? AS DATETIME(6))");
        sqlx::query(select(&fields, as_text, query, &condition)).bind(start).bind(end)
    };
    write(out, &fields, statement.fetch(&mut *tx), |row, column| row.try_get_unchecked(column)).await
}

fn as_text(Field { kind, sql, .. }: &Field) -> String {
    match kind.as_str() {
        "TIMESTAMP" => format!("CONCAT({sql}, 'Z')"),
        "BIT" => format!("CAST({sql} + 0 AS CHAR)"),
        // Text with a binary collation is reported as binary too.
        kind if kind.ends_with("BINARY") || kind.ends_with("BLOB") => {
            format!("IF(CHARSET({sql}) = 'binary', CONCAT('0x', LOWER(HEX({sql}))), CAST({sql} AS CHAR))")
        }
        _ => format!("CAST({sql} AS CHAR)"),
    }
}
