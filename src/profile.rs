//! What is known about well-known chains, as data in `config/profiles.toml`.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::model::{Address, ChainId, Finality, Hash};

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
    explorer: Option<String>,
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

    pub fn default_finality(&self) -> Finality {
        if self.finalized { self.finalized() } else { Finality::Depth(self.min_depth) }
    }

    /// What `confirmations = "finalized"` means on this chain.
    pub fn finalized(&self) -> Finality {
        Finality::Finalized { min_depth: if self.finalized { self.min_depth } else { 1 } }
    }

    pub fn transaction_url(&self, hash: Hash) -> Option<String> {
        self.explorer.as_ref().map(|explorer| format!("{explorer}/tx/{hash}"))
    }
}
