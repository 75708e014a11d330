//! What may leave a deposit address: what the follower saw arrive and stay, less every deposit without a credit.

use std::collections::{HashMap, HashSet};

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
    topped_up: Balance,
}

impl Holding {
    /// Leftover gas is part of it.
    pub fn movable(&self, asset: AssetId) -> Amount {
        let change =
            |m: &Movement| if m.direction == Direction::In { m.amount.into() } else { -Balance::from(m.amount) };
        self.movable_of(asset, self.movements.iter().filter(|movement| movement.asset == asset).map(change).sum())
    }

    /// Whether more than leftover gas is there, which stays for the next token sweep.
    pub fn has_deposited_coins(&self) -> bool {
        let coins = || self.movements.iter().filter(|movement| movement.asset == AssetId::Native);
        let sent: HashSet<_> = coins().filter(|m| m.direction == Direction::Out).map(|m| m.tx_hash).collect();
        let other_gas = coins().filter(|m| m.direction == Direction::Gas && !sent.contains(&m.tx_hash));
        let gas_left = self.topped_up - other_gas.map(|movement| movement.amount.into()).sum();
        Balance::from(self.movable(AssetId::Native)) > gas_left
    }

    /// What would be movable if the address held this much.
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
    let gas_wallets = store::sweeps::gas_wallets(tx).await?;
    for movement in store::movements::of_addresses(tx, chain.id, addresses).await? {
        let Some(holding) = holdings.get_mut(&movement.address) else { continue };
        let from_gas_wallet = movement.counterparty.is_some_and(|from| gas_wallets.contains(&from));
        if from_gas_wallet && (movement.direction, movement.asset) == (Direction::In, AssetId::Native) {
            holding.topped_up += movement.amount.into();
        }
        holding.movements.push(movement);
    }
    let users: Vec<_> = owners.values().map(|owner| owner.user_id.as_str()).collect();
    for (address, asset, amount) in store::sweeps::uncredited(tx, chain.id, &users).await? {
        holdings.entry(address).and_modify(|holding| *holding.uncredited.entry(asset).or_default() += amount.into());
    }
    Ok(holdings)
}
