//! What the stored movements say that some addresses held at any block.

use std::collections::HashMap;

use anyhow::Result;

use crate::{
    model::{Address, AssetId, Balance, ChainId, Direction, Movement, TransferKind},
    store::{self, Tx, addresses::WatchedAddress, movements::Opening},
};

pub(super) type Holding = (Address, AssetId);

pub(super) struct Books {
    openings: HashMap<Holding, Opening>,
    movements: HashMap<Holding, Vec<Movement>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Booked {
    pub opening: Balance,
    pub inflow: Balance,
    pub outflow: Balance,
    pub gas: Balance,
}

impl Booked {
    pub fn closing(&self) -> Balance {
        self.opening + self.inflow - self.outflow - self.gas
    }
}

impl Books {
    pub async fn load(tx: &mut Tx, chain: ChainId, owners: &[WatchedAddress]) -> Result<Self> {
        let addresses: Vec<_> = owners.iter().map(|owner| owner.address).collect();
        let openings = store::movements::openings(tx, chain, &addresses).await?;
        let mut movements: HashMap<_, Vec<_>> = HashMap::new();
        for movement in store::movements::of_addresses(tx, chain, &addresses).await? {
            movements.entry((movement.address, movement.asset)).or_default().push(movement);
        }
        Ok(Self { openings: openings.into_iter().map(|o| ((o.address, o.asset), o)).collect(), movements })
    }

    /// After this block, unless it is before the opening. An address that we issued opens with nothing.
    pub fn at(&self, holding: Holding, block_number: u64) -> Option<Booked> {
        let (opened_at, opening) =
            self.openings.get(&holding).map_or_else(Default::default, |o| (o.block_number, o.amount));
        let mut booked = Booked { opening: opening.into(), ..Booked::default() };
        for movement in
            self.of(holding).filter(|movement| (opened_at + 1..=block_number).contains(&movement.block_number))
        {
            *match movement.direction {
                Direction::In => &mut booked.inflow,
                Direction::Out => &mut booked.outflow,
                Direction::Gas => &mut booked.gas,
            } += movement.amount.into();
        }
        (block_number >= opened_at).then_some(booked)
    }

    /// The block from which the books can be compared block by block. Before an inflow that was booked
    /// for a whole range of blocks they cannot: it would be found a second time, at its true block.
    pub fn exact_from(&self, holding: Holding) -> u64 {
        let ranges = self.of(holding).filter(|m| m.kind == TransferKind::Unexplained && m.ordinal < m.block_number);
        let opened_at = self.openings.get(&holding).map(|opening| opening.block_number);
        ranges.map(|movement| movement.block_number).chain(opened_at).max().unwrap_or(0)
    }

    fn of(&self, holding: Holding) -> impl Iterator<Item = &Movement> {
        self.movements.get(&holding).into_iter().flatten()
    }
}
