//! What the stored movements say that some addresses held at any block.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};

use crate::{
    model::{Address, AssetId, Balance, ChainId, Direction, Movement, TransferKind},
    store::{self, Tx, addresses::WatchedAddress, movements::Opening},
};

pub(super) type Holding = (Address, AssetId);

pub(super) struct Books {
    imported: HashSet<Address>,
    openings: HashMap<Holding, Opening>,
    movements: HashMap<Holding, HashSet<Movement>>,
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
    /// Up to and including the block `pin`.
    pub async fn load(tx: &mut Tx, chain: ChainId, owners: &[WatchedAddress], pin: u64) -> Result<Self> {
        let addresses: Vec<_> = owners.iter().map(|owner| owner.address).collect();
        let openings = store::movements::openings(tx, chain, &addresses).await?;
        let mut movements: HashMap<_, HashSet<_>> = HashMap::new();
        for movement in store::movements::of_addresses(tx, chain, &addresses).await? {
            if movement.block_number <= pin {
                movements.entry((movement.address, movement.asset)).or_default().insert(movement);
            } else if movement.kind == TransferKind::Unexplained {
                // It may stand for value that had arrived by `pin`, which would be booked a second time.
                bail!("another audit has concluded at a later block: audit again");
            }
        }
        Ok(Self {
            imported: owners.iter().filter(|owner| owner.credit_from.is_some()).map(|owner| owner.address).collect(),
            openings: openings.into_iter().map(|o| ((o.address, o.asset), o)).collect(),
            movements,
        })
    }

    pub fn agree_on(&self, holding: Holding, other: &Self) -> bool {
        self.openings.get(&holding) == other.openings.get(&holding)
            && self.movements.get(&holding) == other.movements.get(&holding)
    }

    /// After this block, unless it is before the opening. An address that we issued opens with nothing.
    pub fn at(&self, holding: Holding, block_number: u64) -> Option<Booked> {
        let (opened_at, opening) = match self.openings.get(&holding) {
            Some(opening) => (opening.block_number, opening.amount),
            None if self.imported.contains(&holding.0) => return None,
            None => Default::default(),
        };
        let mut booked = Booked { opening: opening.into(), ..Booked::default() };
        for movement in self.counted(holding).filter(|movement| movement.block_number <= block_number) {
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

    /// The movements since the opening.
    pub fn counted(&self, holding: Holding) -> impl Iterator<Item = &Movement> {
        let opened_at = self.openings.get(&holding).map_or(0, |opening| opening.block_number);
        self.of(holding).filter(move |movement| movement.block_number > opened_at)
    }

    fn of(&self, holding: Holding) -> impl Iterator<Item = &Movement> {
        self.movements.get(&holding).into_iter().flatten()
    }
}
