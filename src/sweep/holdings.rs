//! What may leave a deposit address: what the follower saw arrive and stay, less every deposit without a credit.

use std::collections::HashMap;

use anyhow::Result;

use crate::{
    model::{Address, Amount, AssetId, Balance, Direction, Movement},
    store::{self, Tx, chains::ChainState},
};

#[derive(Clone, Debug, Default)]
pub(super) struct Holding {
    pub index: u64,
    pub movements: Vec<Movement>,
    uncredited: HashMap<AssetId, Balance>,
}

impl Holding {
    /// Leftover gas is part of it.
    pub fn movable(&self, asset: AssetId) -> Amount {
        let change =
            |m: &Movement| if m.direction == Direction::In { m.amount.into() } else { -Balance::from(m.amount) };
        self.movable_of(asset, self.movements.iter().filter(|movement| movement.asset == asset).map(change).sum())
    }

    /// The same, if the address held this much.
    pub fn movable_of(&self, asset: AssetId, balance: Balance) -> Amount {
        (balance - self.uncredited.get(&asset).copied().unwrap_or_default()).to_amount().unwrap_or_default()
    }
}

/// Those of these addresses that were issued from the chain's xpub. We have no key to the others.
pub(super) async fn load(tx: &mut Tx, chain: &ChainState, addresses: &[Address]) -> Result<HashMap<Address, Holding>> {
    let owners = store::addresses::watched(tx, chain, addresses).await?;
    let issued = owners
        .values()
        .filter_map(|owner| Some((owner.address, Holding { index: owner.index?, ..Holding::default() })));
    let mut holdings: HashMap<_, _> = issued.collect();
    for movement in store::movements::of_addresses(tx, chain.id, addresses).await? {
        holdings.entry(movement.address).and_modify(|holding| holding.movements.push(movement));
    }
    let users: Vec<_> = owners.values().map(|owner| owner.user_id.as_str()).collect();
    for (address, asset, amount) in store::sweeps::uncredited(tx, chain.id, &users).await? {
        holdings.entry(address).and_modify(|holding| *holding.uncredited.entry(asset).or_default() += amount.into());
    }
    Ok(holdings)
}
