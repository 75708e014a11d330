//! Keyset paging: a page costs the same wherever in a table it lies.

use anyhow::Result;

use super::{
    Tx,
    value::{FromRow, Param, Value},
};

/// Which rows make a page: the first `limit` past the key `after`.
#[derive(Clone, Copy, Debug)]
pub struct Keyset<K = u64> {
    pub after: Option<K>,
    pub limit: u64,
    pub descending: bool,
}

impl<K> Keyset<K> {
    pub const ALL: Self = Self { after: None, limit: i64::MAX.cast_unsigned(), descending: false };
}

/// A query for one page of a table.
pub(super) struct Listing {
    table: &'static str,
    key: &'static str,
    /// The first column of the index to walk, unless that is the key's own.
    along: Option<&'static str>,
    conditions: Vec<String>,
    params: Vec<Value>,
}

impl Listing {
    pub fn of(table: &'static str, key: &'static str) -> Self {
        Self { table, key, along: None, conditions: vec!["TRUE".into()], params: Vec::new() }
    }

    /// Keeps the rows whose text column has this value, if one is given. The first such column must begin an
    /// index that ends in the key, and that index is walked; later ones only sift what it yields.
    pub fn along(mut self, column: &'static str, value: Option<impl Param>) -> Self {
        let Some(value) = value else { return self };
        if self.along.is_some() {
            return self.filter(&format!("{column} || '' ="), Some(value));
        }
        // Given a plain `=`, PostgreSQL may walk the whole table in key order instead, hoping for early matches.
        self.params.push([value][..].to_value());
        self.conditions.push(format!("{column} = ANY(${})", self.params.len()));
        Self { along: Some(column), ..self }
    }

    /// Keeps the rows that pass a test such as `"posted_at <"`, if a value is given.
    pub fn filter(mut self, test: &str, value: Option<impl Param>) -> Self {
        if let Some(value) = value {
            self.params.push(value.to_value());
            self.conditions.push(format!("{test} ${}", self.params.len()));
        }
        self
    }

    pub fn only(mut self, condition: &str) -> Self {
        self.conditions.push(format!("({condition})"));
        self
    }

    /// Each row comes with its key.
    pub async fn page<K: Param + FromRow, T: FromRow>(
        self,
        tx: &mut Tx,
        columns: &str,
        keyset: Keyset<K>,
    ) -> Result<Vec<(K, T)>> {
        let (past, direction) = if keyset.descending { ("<", "DESC") } else { (">", "ASC") };
        let past = format!("{} {past}", self.key);
        let Self { table, key, along, conditions, mut params } = self.filter(&past, keyset.after);
        let order: Vec<_> = along.into_iter().chain([key]).map(|column| format!("{column} {direction}")).collect();
        params.push(keyset.limit.to_value());
        let (conditions, order, limit) = (conditions.join(" AND "), order.join(", "), params.len());
        let sql = format!("SELECT {key}, {columns} FROM {table} WHERE {conditions} ORDER BY {order} LIMIT ${limit}");
        tx.all(&sql, params).await
    }
}
