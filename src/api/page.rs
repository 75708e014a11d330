//! Lists, a page at a time.

use std::{fmt::Display, str::FromStr};

use anyhow::Result;
use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::problem::{Problem, Reply};
use crate::store::Keyset;

const DEFAULT_LIMIT: u64 = 100;
const MAX_LIMIT: u64 = 1_000;

#[derive(Serialize, ToSchema)]
pub struct Page<T> {
    pub data: Vec<T>,
    /// Pass it as `after` to go on. Null on the last page.
    #[schema(required)]
    pub next: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The `next` of the page before.
    after: Option<String>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<u64>,
    order: Option<Order>,
}

/// Oldest first, or newest first.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Asc,
    Desc,
}

impl Paging {
    /// One row more than the page holds, which tells whether another page follows.
    pub fn keyset<K: FromStr>(&self) -> Result<Keyset<K>, Problem> {
        if !(1..=MAX_LIMIT).contains(&self.limit()) {
            return Err(Problem::invalid(format!("limit must be from 1 to {MAX_LIMIT}")));
        }
        let after = self.after.as_deref().map(str::parse).transpose();
        let after = after.map_err(|_| Problem::invalid("after must be the `next` of an earlier page of this list"))?;
        Ok(Keyset { after, limit: self.limit() + 1, descending: self.order == Some(Order::Desc) })
    }

    /// Shows the rows that were read with `keyset`.
    pub fn page<K: Display, R, T>(&self, mut rows: Vec<(K, R)>, show: impl Fn(K, R) -> Result<T>) -> Reply<Page<T>> {
        let more = rows.len() as u64 > self.limit();
        rows.truncate(self.limit() as usize);
        let next = rows.last().filter(|_| more).map(|(key, _)| key.to_string());
        Ok(Json(Page { data: rows.into_iter().map(|(key, row)| show(key, row)).collect::<Result<_>>()?, next }))
    }

    fn limit(&self) -> u64 {
        self.limit.unwrap_or(DEFAULT_LIMIT)
    }
}

impl<T> Page<T> {
    /// A list that is short by nature.
    pub fn whole(data: Vec<T>) -> Json<Self> {
        Json(Self { data, next: None })
    }
}
