//! What the engines share: the SQL around a user's query, and the writing of its rows.

use std::fs::File;

use anyhow::{Context, Result};
use futures_util::{TryStreamExt, stream::BoxStream};
use jiff::{Timestamp, tz::TimeZone};
use sqlx::{AssertSqlSafe, Column, Executor, SqlSafeStr, Statement, TypeInfo};

use crate::{config::Query, window::Window};

/// A column of the query's result.
pub(super) struct Field {
    pub(super) name: String,
    /// The name of its type, in capitals.
    pub(super) kind: String,
    /// As the wrapping query spells it.
    pub(super) sql: String,
}

/// The query as a table. The line break ends a trailing comment.
pub(super) fn source(query: &Query) -> String {
    format!("({}\n) AS q", query.sql)
}

pub(super) async fn fields<'c>(connection: impl Executor<'c>, query: &Query, quote: &str) -> Result<Vec<Field>> {
    let sql = AssertSqlSafe(format!("SELECT * FROM {}", source(query))).into_sql_str();
    let statement = connection.prepare(sql).await.context("`query` must be one valid SELECT")?;
    let fields = statement.columns().iter().map(|column| Field {
        name: column.name().into(),
        kind: column.type_info().name().to_uppercase(),
        sql: format!("q.{quote}{}{quote}", column.name().replace(quote, &quote.repeat(2))),
    });
    Ok(fields.collect())
}

pub(super) fn time_field<'f>(fields: &'f [Field], query: &Query) -> Result<&'f Field> {
    fields.iter().find(|field| field.name.eq_ignore_ascii_case(&query.time_column)).with_context(|| {
        let names: Vec<_> = fields.iter().map(|field| field.name.as_str()).collect();
        format!("the query must select its time_column {:?}; it selects {}", query.time_column, names.join(", "))
    })
}

pub(super) fn select(
    fields: &[Field],
    as_text: impl Fn(&Field) -> String,
    query: &Query,
    condition: &str,
) -> AssertSqlSafe<String> {
    let columns: Vec<_> = fields.iter().map(as_text).collect();
    AssertSqlSafe(format!("SELECT {} FROM {} WHERE {condition}", columns.join(", "), source(query)))
}

/// The window in Unix seconds, milliseconds and microseconds. No real date in one unit is a real date in
/// another, so a numeric column may be in any.
pub(super) fn unix_bounds(window: &Window) -> [i64; 6] {
    let in_unit = |micros: i64| [window.start, window.end].map(|time| (time.as_microsecond() + micros - 1) / micros);
    let ([a, b], [c, d], [e, f]) = (in_unit(1_000_000), in_unit(1_000), in_unit(1));
    [a, b, c, d, e, f]
}

/// Takes [`unix_bounds`] as the first six parameters.
pub(super) fn in_unix_bounds(time: &str, parameter: impl Fn(usize) -> String) -> String {
    let range = |n| format!("({time} >= {} AND {time} < {})", parameter(n), parameter(n + 1));
    [1, 3, 5].map(range).join(" OR ")
}

pub(super) fn clock_bounds(window: &Window, zone: &TimeZone) -> [String; 2] {
    let on_clock = |time: Timestamp| zone.to_datetime(time).strftime("%Y-%m-%d %H:%M:%S%.6f").to_string();
    [window.start, window.end].map(on_clock)
}

/// A row whose time cannot be read would be in no window, and so never be reconciled.
pub(super) fn refuse_unreadable(time: &Field, example: Option<String>) -> Result<()> {
    let Some(text) = example else { return Ok(()) };
    anyhow::bail!("{} holds {text:.80?}, which is not a time: convert it in the query", time.name)
}

pub(super) async fn write<R>(
    mut out: csv::Writer<File>,
    fields: &[Field],
    mut rows: BoxStream<'_, sqlx::Result<R>>,
    cell: impl Fn(&R, usize) -> sqlx::Result<Option<String>>,
) -> Result<()> {
    out.write_record(fields.iter().map(|field| &field.name))?;
    while let Some(row) = rows.try_next().await? {
        for column in 0..fields.len() {
            out.write_field(crate::export::as_text(cell(&row, column)?.unwrap_or_default()))?;
        }
        out.write_record(None::<&[u8]>)?;
    }
    Ok(out.flush()?)
}
