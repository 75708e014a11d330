//! Deposits as the text that is stored, a column at a time.
//!
//! Each column of a page comes as one string, which is many times faster than a row for each deposit.

use std::ops::Range;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use strum::{EnumCount, VariantArray};

use super::{
    Tx,
    value::{FromRow, Row, Value},
};
use crate::model::DepositId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, VariantArray)]
pub enum Field {
    Id,
    Chain,
    BlockNumber,
    BlockHash,
    BlockTime,
    TxHash,
    Kind,
    Sender,
    Address,
    UserId,
    Asset,
    Amount,
    Fee,
    Status,
    CreditedAt,
}

/// Some deposits, by block time. Each field has a line for each; one that was not asked for has none.
pub struct Texts(Vec<Option<String>>);

/// One deposit's fields. What is null, or was not asked for, is empty.
pub struct Text<'a>([&'a str; Field::COUNT]);

/// Where a page that starts with the window ends: after about so many deposits, and never within a block.
pub async fn page_end(tx: &mut Tx, window: &Range<Timestamp>, deposits: u64) -> Result<Timestamp> {
    let sql = "SELECT block_time FROM deposit_record WHERE block_time >= $1 AND block_time < $2
        ORDER BY block_time LIMIT 1 OFFSET $3";
    let last: Option<Timestamp> = tx.first(sql, params![window.start, window.end, deposits]).await?;
    Ok(last.map_or(window.end, |last| last + SignedDuration::from_millis(1)))
}

pub async fn within(tx: &mut Tx, window: &Range<Timestamp>, fields: &[Field]) -> Result<Texts> {
    select(tx, fields, "block_time >= $1 AND block_time < $2", params![window.start, window.end]).await
}

pub async fn by_ids(tx: &mut Tx, ids: &[DepositId], fields: &[Field]) -> Result<Texts> {
    select(tx, fields, "id = ANY($1)", params![ids]).await
}

async fn select(tx: &mut Tx, fields: &[Field], condition: &str, params: Vec<Value>) -> Result<Texts> {
    let (mut inner, mut outer) = (Vec::new(), Vec::new());
    for (n, field) in Field::VARIANTS.iter().enumerate() {
        if fields.contains(field) {
            inner.push(format!("{} AS f{n}", field.sql()));
            // No field can hold a line break.
            outer.push(format!("string_agg(f{n}, '\n')"));
        } else {
            outer.push("CAST(NULL AS TEXT)".into());
        }
    }
    let (inner, outer) = (inner.join(", "), outer.join(", "));
    let page = format!("SELECT {inner} FROM deposit_record WHERE {condition} ORDER BY block_time, seq");
    tx.one(&format!("SELECT {outer} FROM ({page}) page"), params).await
}

impl Field {
    fn sql(self) -> &'static str {
        match self {
            Self::Id => "id",
            Self::Chain => "CAST(chain_id AS TEXT)",
            Self::BlockNumber => "CAST(block_number AS TEXT)",
            Self::BlockHash => "block_hash",
            Self::BlockTime => "CAST(block_time AS TEXT)",
            Self::TxHash => "COALESCE(tx_hash, '')",
            Self::Kind => "kind",
            Self::Sender => "COALESCE(sender, '')",
            Self::Address => "COALESCE(spelling, address)",
            Self::UserId => "user_id",
            Self::Asset => "asset",
            Self::Amount => "amount",
            Self::Fee => "fee",
            Self::Status => "status",
            Self::CreditedAt => "COALESCE(CAST(credited_at AS TEXT), '')",
        }
    }
}

impl Texts {
    /// The id must be among the fields.
    pub fn iter(&self) -> impl Iterator<Item = Text<'_>> {
        let texts = self.0.iter().enumerate().filter_map(|(field, text)| Some((field, text.as_deref()?)));
        let mut lines: Vec<_> =
            texts.map(|(field, text)| (field, text, 0, memchr::memchr_iter(b'\n', text.as_bytes()))).collect();
        std::iter::from_fn(move || {
            let mut row = Text([""; Field::COUNT]);
            for (field, text, start, ends) in &mut lines {
                let end = ends.next().unwrap_or(text.len());
                row.0[*field] = text.get(std::mem::replace(start, end + 1)..end)?;
            }
            (!row.get(Field::Id).is_empty()).then_some(row)
        })
    }
}

impl<'a> Text<'a> {
    pub fn get(&self, field: Field) -> &'a str {
        self.0[field as usize]
    }
}

impl FromRow for Texts {
    fn from_row(row: &mut Row) -> Result<Self> {
        Field::VARIANTS.iter().map(|_| row.take()).collect::<Result<_>>().map(Self)
    }
}
