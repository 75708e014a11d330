//! What is known about well-known chains, as data in `config/profiles.toml`.

use std::{fmt, sync::LazyLock};

use serde::Deserialize;
use strum::IntoEnumIterator;

use crate::model::{Address, ChainId, Finality, Hash, Network};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    /// The name that `init` gives the chain.
    pub name: String,
    pub chain_ids: Vec<ChainId>,
    pub native_symbol: String,
    pub block_time_ms: u64,
    /// Whether deposits wait for the `finalized` tag by default.
    finalized: bool,
    /// The confirmations they need, besides the tag or in place of it.
    min_depth: u64,
    /// Token contracts whose balances are the native coin's.
    #[serde(default)]
    pub native_twins: Vec<Address>,
    /// What can be recomputed. Where that is not known, a self-test on the live chain decides.
    pub checks: Option<Checks>,
    /// How the chain logs every move of its native coin, if it always has.
    pub native_logs: Option<NativeLogs>,
    /// Whether beacon withdrawals pay a token through its contract, and not the native coin.
    #[serde(default)]
    pub withdrawals_in_token: bool,
    /// The block before which Polygon's state syncs lie outside the roots.
    #[serde(default)]
    pub state_sync_unrooted_before: u64,
    /// What its providers ask of a transaction before they pass it on.
    #[serde(default)]
    pub min_priority_fee_gwei: u32,
    explorer: Option<String>,
}

/// A commitment that can be recomputed from what a node serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, strum::Display, strum::EnumIter)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    #[strum(to_string = "header hash")]
    HeaderHash,
    #[strum(to_string = "receiptsRoot")]
    ReceiptsRoot,
    #[strum(to_string = "transactionsRoot")]
    TransactionsRoot,
    #[strum(to_string = "transaction hashes")]
    TransactionHashes,
    #[strum(to_string = "withdrawalsRoot")]
    WithdrawalsRoot,
}

/// A set of checks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "Vec<Check>")]
pub struct Checks(u8);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NativeLogs {
    Eip7708,
    Polygon,
    Zksync,
}

static PROFILES: LazyLock<Vec<Profile>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        profile: Vec<Profile>,
    }
    let file: File = toml::from_str(include_str!("../config/profiles.toml")).expect("a test reads the profiles");
    file.profile
});

impl Profile {
    pub fn of(chain: ChainId) -> Option<&'static Self> {
        PROFILES.iter().find(|profile| profile.chain_ids.contains(&chain))
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        PROFILES.iter().find(|profile| profile.name == name)
    }

    pub fn native_decimals(&self) -> u8 {
        if self.chain_ids[0].network().is_some() { Network::DECIMALS } else { 18 }
    }

    pub fn default_finality(&self) -> Finality {
        if self.finalized { self.finalized() } else { Finality::Depth(self.min_depth) }
    }

    /// What `confirmations = "finalized"` means on this chain.
    pub fn finalized(&self) -> Finality {
        Finality::Finalized { min_depth: if self.finalized { self.min_depth } else { 1 } }
    }

    pub fn transaction_url(&self, hash: Hash) -> Option<String> {
        self.explorer.as_ref().map(|explorer| format!("{explorer}/tx/{}", self.chain_ids[0].spell(hash)))
    }
}

impl Checks {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self((2 << Check::WithdrawalsRoot as u8) - 1);

    pub fn contains(self, check: Check) -> bool {
        self.with(check) == self
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    pub fn with(self, check: Check) -> Self {
        Self(self.0 | 1 << check as u8)
    }

    pub fn without(self, others: Self) -> Self {
        Self(self.0 & !others.0)
    }

    /// Those in both sets.
    pub fn and(self, others: Self) -> Self {
        Self(self.0 & others.0)
    }
}

impl From<Vec<Check>> for Checks {
    fn from(checks: Vec<Check>) -> Self {
        checks.into_iter().fold(Self::NONE, Self::with)
    }
}

impl fmt::Display for Checks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> =
            Check::iter().filter(|&check| self.contains(check)).map(|check| check.to_string()).collect();
        if names.is_empty() { f.write_str("nothing") } else { f.write_str(&names.join(", ")) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_chain_id_has_one_profile() {
        for profile in PROFILES.iter() {
            for &chain in &profile.chain_ids {
                assert_eq!(Profile::of(chain).unwrap().name, profile.name);
            }
        }
        assert_eq!(Profile::of(ChainId(1)).unwrap().checks, Some(Checks::from(Check::iter().collect::<Vec<_>>())));
        assert_eq!(Profile::of(ChainId(1)).unwrap().checks, Some(Checks::ALL));
        assert_eq!(Profile::of(ChainId(137)).unwrap().default_finality(), Finality::Finalized { min_depth: 200 });
    }
}
