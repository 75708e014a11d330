//! SQLite, where each value has a type of its own.

use std::{fs::File, path::Path};

use anyhow::Result;
use jiff::tz::TimeZone;
use sqlx::{
    AssertSqlSafe, ConnectOptions, Row, TypeInfo, ValueRef,
    sqlite::{SqliteConnectOptions, SqliteRow},
};

use super::sql::{
    clock_bounds, fields, in_unix_bounds, refuse_unreadable, select, source, time_field, unix_bounds, write,
};
use crate::{config::Query, window::Window};

pub async fn export(file: &Path, query: &Query, window: &Window, out: csv::Writer<File>) -> Result<()> {
    let options = SqliteConnectOptions::new().filename(file).read_only(true).row_buffer_size(4096);
    let mut connection = options.disable_statement_logging().connect().await?;
    let fields = fields(&mut connection, query, "\"").await?;
    let time = time_field(&fields, query)?;
    let at = &time.sql;
    let is_number = format!("{at} NOT GLOB '*[^0-9.]*'");

    let sql = format!("SELECT {at} FROM {} WHERE NOT ({is_number}) AND julianday({at}) IS NULL LIMIT 1", source(query));
    refuse_unreadable(time, sqlx::query_scalar(AssertSqlSafe(sql)).fetch_optional(&mut connection).await?)?;

    let between = |n: u8| format!("julianday({at}) >= julianday(?{n}) AND julianday({at}) < julianday(?{})", n + 1);
    let condition = format!(
        "CASE WHEN {is_number} THEN {} WHEN {at} GLOB '*[Zz]' OR {at} GLOB '*[+-]??:??' THEN {} ELSE {} END",
        in_unix_bounds(&format!("CAST({at} AS NUMERIC)"), |n| format!("?{n}")),
        between(7),
        between(9),
    );
    let statement = sqlx::query(select(&fields, |field| field.sql.clone(), query, &condition));
    let statement = unix_bounds(window).into_iter().fold(statement, |statement, bound| statement.bind(bound));
    let clocks = [clock_bounds(window, &TimeZone::UTC), clock_bounds(window, &query.time_zone)].into_iter().flatten();
    let statement = clocks.fold(statement, |statement, bound| statement.bind(bound));
    write(out, &fields, statement.fetch(&mut connection), cell).await
}

fn cell(row: &SqliteRow, column: usize) -> sqlx::Result<Option<String>> {
    let value = row.try_get_raw(column)?;
    Ok(match value.type_info().name() {
        _ if value.is_null() => None,
        // The shortest decimal that is this number, where SQLite's own text would round it or add noise.
        "REAL" => Some(row.try_get_unchecked::<f64, _>(column)?.to_string()),
        "BLOB" => Some(alloy::hex::encode_prefixed(row.try_get_unchecked::<&[u8], _>(column)?)),
        _ => Some(row.try_get_unchecked(column)?),
    })
}
