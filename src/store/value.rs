//! How our types are stored. Every column is a 64-bit integer or text, which both engines keep exactly.

use anyhow::{Context, Result};
use jiff::Timestamp;
use sqlx::{Row as _, postgres::PgRow, sqlite::SqliteRow};

use crate::model::*;

#[derive(Debug)]
pub(super) enum Value {
    Integer(Option<i64>),
    Text(Option<String>),
    List(Vec<String>),
}

/// A result row, read from left to right.
pub(super) struct Row {
    native: NativeRow,
    position: usize,
}

enum NativeRow {
    Sqlite(SqliteRow),
    Postgres(PgRow),
}

pub(super) trait Param {
    fn to_value(&self) -> Value;
}

pub(super) trait FromRow: Sized {
    fn from_row(row: &mut Row) -> Result<Self>;
}

/// A type that fills one column.
pub(super) trait Column: Param + Sized {
    /// PostgreSQL wants to know a null's type.
    const NULL: Value;

    fn read(row: &mut Row) -> Result<Option<Self>>;
}

macro_rules! params {
    ($($param:expr),* $(,)?) => { vec![$($crate::store::value::Param::to_value(&$param)),*] };
}

/// Reads a struct's fields from columns in the order given.
macro_rules! from_row {
    ($type:ident { $($field:ident),+ $(,)? }) => {
        impl $crate::store::value::FromRow for $type {
            fn from_row(row: &mut $crate::store::value::Row) -> anyhow::Result<Self> {
                Ok(Self { $($field: row.take()?),+ })
            }
        }
    };
}

macro_rules! column {
    ($variant:ident, $getter:ident, $type:ty, $encode:expr, $decode:expr) => {
        impl $crate::store::value::Param for $type {
            fn to_value(&self) -> $crate::store::value::Value {
                $crate::store::value::Value::$variant(Some($encode(self)))
            }
        }

        impl $crate::store::value::Column for $type {
            const NULL: $crate::store::value::Value = $crate::store::value::Value::$variant(None);

            fn read(row: &mut $crate::store::value::Row) -> anyhow::Result<Option<Self>> {
                row.$getter()?.map($decode).transpose().map_err(anyhow::Error::from)
            }
        }
    };
}

/// Stores types by their `Display` and `FromStr`.
macro_rules! text_columns {
    ($($type:ty),+) => { $(column!(Text, text, $type, <$type>::to_string, str::parse::<$type>);)+ };
}

text_columns!(String, Amount, Balance, AssetId, DepositId, DepositState, Verdict, TransferKind, SourceMode, AlertKind);
text_columns!(Account, EntryKind, Direction, ScriptAddress);
column!(Text, text, Address, alloy::hex::encode_prefixed, str::parse::<Address>);
column!(Text, text, Hash, alloy::hex::encode_prefixed, str::parse::<Hash>);
column!(Integer, integer, u64, |n: &u64| n.cast_signed(), |n: i64| anyhow::Ok(n.cast_unsigned()));
column!(Integer, integer, u8, |n: &u8| i64::from(*n), u8::try_from);
column!(Integer, integer, bool, |yes: &bool| i64::from(*yes), |n: i64| anyhow::Ok(n != 0));
column!(Integer, integer, ChainId, |id: &ChainId| id.0.cast_signed(), |n: i64| anyhow::Ok(ChainId(n.cast_unsigned())));
column!(Integer, integer, Timestamp, |time: &Timestamp| time.as_millisecond(), Timestamp::from_millisecond);
from_row!(BlockRef { number, hash });
from_row!(Checkpoint { at, time });

impl Row {
    pub(super) fn sqlite(row: SqliteRow) -> Self {
        Self { native: NativeRow::Sqlite(row), position: 0 }
    }

    pub(super) fn postgres(row: PgRow) -> Self {
        Self { native: NativeRow::Postgres(row), position: 0 }
    }

    /// Reads as many columns as `T` fills.
    pub(super) fn take<T: FromRow>(&mut self) -> Result<T> {
        T::from_row(self)
    }

    pub(super) fn integer(&mut self) -> sqlx::Result<Option<i64>> {
        self.next_column()
    }

    pub(super) fn text(&mut self) -> sqlx::Result<Option<&str>> {
        self.next_column()
    }

    fn next_column<'r, T>(&'r mut self) -> sqlx::Result<T>
    where
        T: sqlx::Decode<'r, sqlx::Sqlite> + sqlx::Type<sqlx::Sqlite>,
        T: sqlx::Decode<'r, sqlx::Postgres> + sqlx::Type<sqlx::Postgres>,
    {
        self.position += 1;
        match &self.native {
            NativeRow::Sqlite(row) => row.try_get(self.position - 1),
            NativeRow::Postgres(row) => row.try_get(self.position - 1),
        }
    }
}

impl<T: Column> FromRow for T {
    fn from_row(row: &mut Row) -> Result<Self> {
        T::read(row)?.with_context(|| format!("column {} is null", row.position))
    }
}

impl<T: Column> FromRow for Option<T> {
    fn from_row(row: &mut Row) -> Result<Self> {
        T::read(row)
    }
}

macro_rules! tuple_rows {
    ($(($($item:ident),+)),+) => {$(
        impl<$($item: FromRow),+> FromRow for ($($item,)+) {
            fn from_row(row: &mut Row) -> Result<Self> {
                Ok(($(row.take::<$item>()?,)+))
            }
        }
    )+};
}

tuple_rows!((A, B), (A, B, C), (A, B, C, D));

impl<T: Column> Param for Option<T> {
    fn to_value(&self) -> Value {
        self.as_ref().map_or(T::NULL, T::to_value)
    }
}

impl<T: Param + ?Sized> Param for &T {
    fn to_value(&self) -> Value {
        T::to_value(self)
    }
}

impl Param for str {
    fn to_value(&self) -> Value {
        Value::Text(Some(self.into()))
    }
}

/// Sorted, so that the engine walks its index in one direction.
impl<T: Param> Param for [T] {
    fn to_value(&self) -> Value {
        let text = |item: &T| match item.to_value() {
            Value::Text(Some(text)) => text,
            _ => unreachable!("list parameters are of text columns"),
        };
        let mut list: Vec<_> = self.iter().map(text).collect();
        list.sort_unstable();
        list.dedup();
        Value::List(list)
    }
}
