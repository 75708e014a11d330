//! An open sweep, with its transactions and what the follower has seen of them.

use std::collections::HashMap;

use anyhow::Result;

use super::holdings::{self, Holding};
use crate::{
    model::{Address, Attempt, Hash, Movement, Sweep},
    store::{self, Tx, chains::ChainState},
};

pub(super) struct Flight {
    pub sweep: Sweep,
    pub holding: Holding,
    pub slots: Vec<Slot>,
}

/// One nonce of one sender.
pub(super) struct Slot {
    /// Each replaces the one before. There is at least one.
    pub attempts: Vec<Attempt>,
    /// The attempt that the follower saw, and its block.
    pub mined: Option<(Hash, u64)>,
}

impl Slot {
    pub fn last(&self) -> &Attempt {
        &self.attempts[self.attempts.len() - 1]
    }

    pub fn key(&self) -> (Address, u64) {
        (self.last().sender, self.last().nonce)
    }
}

impl Flight {
    /// The transaction that moves the funds, once it is signed.
    pub fn main_slot(&self) -> Option<&Slot> {
        self.slots.iter().find(|slot| slot.last().sender == self.sweep.address)
    }

    /// Whether the funds have yet to move in a block.
    pub fn is_unmined(&self) -> bool {
        self.main_slot().is_none_or(|slot| slot.mined.is_none())
    }

    pub fn top_ups(&self) -> impl Iterator<Item = &Slot> {
        self.slots.iter().filter(|slot| slot.last().sender != self.sweep.address)
    }

    pub fn movements_of(&self, hash: Hash) -> impl Iterator<Item = &Movement> {
        self.holding.movements.iter().filter(move |movement| movement.tx_hash == Some(hash))
    }
}

pub(super) async fn load(tx: &mut Tx, chain: &ChainState) -> Result<Vec<Flight>> {
    let sweeps = store::sweeps::open(tx, chain.id).await?;
    let addresses: Vec<_> = sweeps.iter().map(|sweep| sweep.address).collect();
    let holdings = holdings::load(tx, chain, &addresses).await?;
    let mut attempts: HashMap<u64, Vec<Attempt>> = HashMap::new();
    for attempt in store::sweeps::open_attempts(tx, chain.id).await? {
        attempts.entry(attempt.sweep).or_default().push(attempt);
    }

    let flight = |sweep: Sweep| {
        let holding = holdings.get(&sweep.address).cloned().unwrap_or_default();
        let mut attempts = attempts.remove(&sweep.id).unwrap_or_default();
        attempts.sort_by_key(|attempt| (attempt.sender, attempt.nonce));
        let seen = |attempt: &Attempt| {
            let movement = holding.movements.iter().find(|movement| movement.tx_hash == Some(attempt.hash))?;
            Some((attempt.hash, movement.block_number))
        };
        let slots = attempts.chunk_by(|a, b| (a.sender, a.nonce) == (b.sender, b.nonce));
        let slots =
            slots.map(|attempts| Slot { mined: attempts.iter().find_map(seen), attempts: attempts.to_vec() }).collect();
        Flight { sweep, holding, slots }
    };
    Ok(sweeps.into_iter().map(flight).collect())
}
