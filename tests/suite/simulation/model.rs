//! What the books should say, worked out from the world's own list of moves. Nothing here is the product's.

use std::collections::BTreeMap;

use alloy::primitives::{Address, U256};

use super::{
    plan::{FEE_BPS, MIN_DEPOSIT, REVIEW_ABOVE},
    traffic::{HOUSE, Move, NATIVE, ShownBy, TOKEN, amount},
    world::Branch,
};

/// By user and asset, without zeros.
pub type Balances = BTreeMap<(String, Address), U256>;

#[derive(Clone, Debug, Default)]
pub struct Model {
    pub owners: BTreeMap<Address, Owner>,
}

#[derive(Clone, Debug)]
pub struct Owner {
    pub user_id: String,
    /// The cut-over block of an imported address.
    pub credit_from: Option<u64>,
}

/// Value that reached a watched address.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub block_number: u64,
    pub moved: Move,
}

/// The operator approves whatever such a user has waiting, and rejects the held deposits of any other.
pub fn is_trusted(user_id: &str) -> bool {
    user_id.starts_with("trusted")
}

impl Model {
    pub fn arrivals(&self, branch: &Branch) -> Vec<Arrival> {
        let all = branch.blocks.iter().flat_map(|sealed| {
            sealed.moves.iter().map(|moved| Arrival { block_number: sealed.block.number, moved: *moved })
        });
        all.filter(|Arrival { moved, .. }| self.owners.contains_key(&moved.to) && moved.from != moved.to).collect()
    }

    /// The arrivals that are ours to pay: no gas top-ups, and nothing from before a cut-over.
    pub fn deposits(&self, branch: &Branch) -> Vec<Arrival> {
        let mut deposits = self.arrivals(branch);
        deposits.retain(|it| !(it.moved.from == HOUSE && it.moved.asset == NATIVE));
        deposits.retain(|it| it.block_number >= self.owners[&it.moved.to].credit_from.unwrap_or(0));
        deposits
    }

    /// Once all of the branch is confirmed, and the operator has gone through what was waiting.
    pub fn balances(&self, branch: &Branch) -> Balances {
        let mut balances = Balances::new();
        for Arrival { moved, .. } in self.deposits(branch) {
            let user_id = &self.owners[&moved.to].user_id;
            let is_ordinary = (amount(moved.asset, MIN_DEPOSIT)..=amount(moved.asset, REVIEW_ABOVE))
                .contains(&moved.amount)
                && !self.owners.contains_key(&moved.from)
                && moved.shown_by != ShownBy::Balance;
            if is_ordinary || is_trusted(user_id) {
                let fee_bps = if moved.asset == TOKEN { FEE_BPS } else { 0 };
                let fee = moved.amount * U256::from(fee_bps) / U256::from(10_000);
                *balances.entry((user_id.clone(), moved.asset)).or_default() += moved.amount - fee;
            }
        }
        balances
    }
}
