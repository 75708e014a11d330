//! API keys, and what each may do.

use jiff::Timestamp;
use serde::Serialize;

use super::Hash;

/// What is kept of a key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ApiKey {
    pub hash: Hash,
    pub name: String,
    pub role: Role,
    pub created_at: Timestamp,
    pub revoked_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    /// The wallet platform's servers: issue addresses, read events, move funds
    Platform,
    /// Read the books, review deposits, adjust balances
    Finance,
    /// Read the books, review deposits, block senders, freeze accounts
    Ops,
    /// Everything
    Admin,
}

impl ApiKey {
    /// Tells apart keys of one name, and is safe to show.
    pub fn id(&self) -> String {
        format!("key_{}", alloy::hex::encode(&self.hash[..6]))
    }

    /// Who it is in the log of manual acts.
    pub fn actor(&self) -> String {
        format!("key:{}", self.name)
    }
}
