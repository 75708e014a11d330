//! PostgreSQL.

use std::{fs::File, time::Duration};

use anyhow::{Context, Result};
use sqlx::{ConnectOptions, Connection, Row, postgres::PgConnectOptions};

use super::sql::{Field, fields, in_unix_bounds, select, time_field, unix_bounds, write};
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
    let mut options: PgConnectOptions = url.expose().parse().context("the URL is malformed")?;
    if let Some(password) = password {
        options = options.password(password.expose());
    }
    let mut connection = options.disable_statement_logging().connect().await?;
    let mut tx = connection.begin_with("BEGIN READ ONLY").await?;
    // The session's zone is the one in which a time without a zone meets the window.
    sqlx::query("SELECT set_config('TimeZone', $1, true), set_config('statement_timeout', $2, true)")
        .bind(query.time_zone.iana_name().unwrap_or("UTC"))
        .bind(format!("{}s", timeout.as_secs()))
        .execute(&mut *tx)
        .await?;

    let fields = fields(&mut *tx, query, "\"").await?;
    let time = time_field(&fields, query)?;
    let statement = if matches!(time.kind.as_str(), "INT4" | "INT8" | "NUMERIC" | "FLOAT8") {
        let sql = select(&fields, as_text, query, &in_unix_bounds(&time.sql, |n| format!("${n}")));
        unix_bounds(window).into_iter().fold(sqlx::query(sql), |statement, bound| statement.bind(bound))
    } else {
        // A needless cast would keep the column's index from being used.
        let is_time = matches!(time.kind.as_str(), "TIMESTAMPTZ" | "TIMESTAMP" | "DATE");
        let at = if is_time { time.sql.clone() } else { format!("{}::timestamptz", time.sql) };
        let sql = select(&fields, as_text, query, &format!("{at} >= $1::timestamptz AND {at} < $2::timestamptz"));
        sqlx::query(sql).bind(window.start.to_string()).bind(window.end.to_string())
    };
    write(out, &fields, statement.fetch(&mut *tx), |row, column| row.try_get(column)).await
}

fn as_text(Field { kind, sql, .. }: &Field) -> String {
    match kind.as_str() {
        "BYTEA" => format!("'0x' || encode({sql}, 'hex')"),
        "MONEY" => format!("{sql}::numeric::text"),
        _ => format!("{sql}::text"),
    }
}
