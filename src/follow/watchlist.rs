//! A chain's watched addresses, in memory.
//!
//! It keeps a keyed 64-bit hash of each. A false hit costs one look-up, since owners come from the store.

use std::{collections::HashSet, hash::BuildHasher, sync::RwLock};

use anyhow::Result;
use hashbrown::{DefaultHashBuilder, HashTable};

use crate::{
    model::{Address, Span},
    store::{Store, Tx, addresses, chains::ChainState},
};

const PAGE: u64 = 100_000;

#[derive(Default)]
pub(super) struct Watchlist {
    hasher: DefaultHashBuilder,
    loaded: RwLock<Loaded>,
}

#[derive(Default)]
struct Loaded {
    hashes: HashTable<u64>,
    through_seq: u64,
    wallet: Option<Address>,
}

impl Watchlist {
    /// Takes in what any process has added, and returns the `seq` through which it is complete.
    pub async fn refresh(&self, store: &Store, chain: &ChainState) -> Result<u64> {
        let mut tx = store.read().await?;
        let last_seq = addresses::last_seq(&mut tx).await?;
        loop {
            let after = self.loaded.write().expect("no holder panics").through_seq_for(chain.wallet);
            if after >= last_seq {
                return Ok(after);
            }
            let through = last_seq.min(after + PAGE);
            let page = addresses::bare_between(&mut tx, chain, after, through).await?;
            let mut loaded = self.loaded.write().expect("no holder panics");
            for hash in page.iter().map(|address| self.hasher.hash_one(address)) {
                loaded.hashes.entry(hash, |known| *known == hash, |known| *known).or_insert(hash);
            }
            if (loaded.wallet, loaded.through_seq) == (chain.wallet, after) {
                loaded.through_seq = through;
            }
        }
    }

    pub fn may_contain(&self, address: &Address) -> bool {
        let hash = self.hasher.hash_one(address);
        self.loaded.read().expect("no holder panics").hashes.find(hash, |known| *known == hash).is_some()
    }
}

impl Loaded {
    /// A chain that is given an xpub watches the addresses issued from it earlier too, so all are read again.
    fn through_seq_for(&mut self, wallet: Option<Address>) -> u64 {
        if std::mem::replace(&mut self.wallet, wallet) != wallet {
            self.through_seq = 0;
        }
        self.through_seq
    }
}

/// Whether an address added after `seq` appears in the spans. Asked inside the transaction that
/// commits them, this closes the race with whoever adds addresses.
pub(super) async fn newcomer_appears(tx: &mut Tx, chain: &ChainState, seq: u64, spans: &[Span]) -> Result<bool> {
    let last_seq = addresses::last_seq(tx).await?;
    if last_seq == seq {
        return Ok(false);
    }
    let newcomers: HashSet<_> = addresses::bare_between(tx, chain, seq, last_seq).await?.into_iter().collect();
    let mut transfers = spans.iter().flat_map(|span| &span.blocks).flat_map(|block| &block.transfers);
    Ok(transfers.any(|transfer| transfer.touches(|address| newcomers.contains(address))))
}
