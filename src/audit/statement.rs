//! One window's statement for each asset: opening + deposits + top-ups − sweeps − gas = closing, beside the chain's figure.

use std::ops::RangeInclusive;

use anyhow::{Result, anyhow, ensure};
use futures_util::{FutureExt, future};
use serde::Serialize;

use super::{books::Books, outputs, read};
use crate::{
    config::Asset,
    follow::Station,
    model::{AssetId, Balance, Direction, Movement},
    source::SourceError,
    store::{
        self,
        chains::{ChainState, Position},
        outputs::Origin,
    },
    treasury,
    window::Window,
};

/// Over all of a chain's deposit addresses, in whole units.
#[derive(Clone, Debug, Serialize)]
pub struct StatementLine {
    pub chain: String,
    pub asset: String,
    pub opening: String,
    /// In any state, credited or not.
    pub deposits: String,
    pub top_ups: String,
    /// All that left, whoever sent it.
    pub sweeps: String,
    pub gas: String,
    pub closing: String,
    pub on_chain: String,
    pub difference: String,
}

#[derive(Clone, Copy, Default)]
struct Sums {
    deposits: Balance,
    top_ups: Balance,
    sweeps: Balance,
    gas: Balance,
    closing: Balance,
    on_chain: Balance,
}

pub async fn statement(station: &Station, window: &Window) -> Result<Vec<StatementLine>> {
    let (chain, mut tx) = (&station.chain, station.store.read().await?);
    let state = station.followed_state(&mut tx).await?;
    let Some((first, last)) = store::blocks::around(&mut tx, chain.id, window).await? else { return Ok(Vec::new()) };
    drop(tx);
    let sums = match chain.id.network() {
        Some(_) => vec![of_outputs(station, &state, first..=last).await?],
        None => of_balances(station, &state, first..=last).await?,
    };
    let line = |(asset, sums): (&Asset, Sums)| {
        let Sums { deposits, top_ups, sweeps, gas, closing, on_chain } = sums;
        let figures = [
            closing - deposits - top_ups + sweeps + gas,
            deposits,
            top_ups,
            sweeps,
            gas,
            closing,
            on_chain,
            on_chain - closing,
        ];
        let [opening, deposits, top_ups, sweeps, gas, closing, on_chain, difference] =
            figures.map(|figure| figure.to_decimal(asset.decimals));
        StatementLine {
            chain: chain.name.clone(),
            asset: asset.symbol.clone(),
            opening,
            deposits,
            top_ups,
            sweeps,
            gas,
            closing,
            on_chain,
            difference,
        }
    };
    Ok(chain.assets.iter().zip(sums).map(line).collect())
}

/// A node has only its present outputs, so its figure is taken back by what the books say happened since.
async fn of_outputs(station: &Station, state: &ChainState, blocks: RangeInclusive<u64>) -> Result<Sums> {
    let behind =
        || future::ready(Err(anyhow!("the node is ahead of the index: run `chaintally sync`, and ask again"))).boxed();
    let mut sums = Sums::default();
    for census in outputs::censuses(station, state, &behind).await? {
        sums.on_chain += Balance::from(census.on_chain()) - census.booked().closing();
        for ours in &census.ours {
            let amount = Balance::from(ours.output.amount);
            match ours.origin {
                _ if !blocks.contains(&ours.output.block_number) => {}
                Origin::Change | Origin::OldChange => sums.sweeps += -amount,
                Origin::Deposit | Origin::Opening => sums.deposits += amount,
            }
            if ours.spent_in_block.is_some_and(|spent| blocks.contains(&spent)) {
                sums.sweeps += amount;
            }
            if ours.is_unspent_after(*blocks.end()) {
                sums.closing += amount;
                sums.on_chain += amount;
            }
        }
    }
    Ok(sums)
}

/// The chain's figure is read at the window's last block. Where no endpoint has that state, it is read at the
/// cursor and taken back by the movements since.
async fn of_balances(station: &Station, state: &ChainState, blocks: RangeInclusive<u64>) -> Result<Vec<Sums>> {
    let (chain, last, mut tx) = (&station.chain, *blocks.end(), station.store.read().await?);
    let house = treasury::house_senders(&mut tx, chain).await?;
    let closing_block = store::blocks::at(&mut tx, chain.id, last).await?;
    drop(tx);

    let mut pin = closing_block;
    if let Some(block) = closing_block
        && let Err(SourceError::Pruned(_)) =
            station.source.balances(block.at, &[(Default::default(), AssetId::Native)]).await
    {
        pin = state.position.cursor;
    }
    let pinned = ChainState { position: Position { settled: pin, ..state.position }, ..state.clone() };
    let mut sums = vec![Sums::default(); chain.assets.len()];
    for reading in read::balances(station, &pinned).await? {
        ensure!(
            Some(reading.at) == pin,
            "no endpoint has the state of a block that is indexed: run `chaintally sync`, and ask again"
        );
        let owners = reading.owners(&mut station.store.read().await?, state).await?;
        read::open_imported(station, &reading, &owners).await?;
        let books = Books::load(&mut station.store.read().await?, chain.id, &owners, u64::MAX).await?;
        for owner in &owners {
            for (asset, sums) in chain.assets.iter().zip(&mut sums) {
                let holding = (owner.address, asset.id);
                let (Some(closing), Some(pinned)) = (books.at(holding, last), books.at(holding, reading.at.at.number))
                else {
                    continue;
                };
                sums.closing += closing.closing();
                sums.on_chain += Balance::from(reading.balance(holding)) - (pinned.closing() - closing.closing());
                for movement in books.counted(holding).filter(|movement| blocks.contains(&movement.block_number)) {
                    sums.add(
                        movement,
                        asset.id == AssetId::Native && movement.counterparty.is_some_and(|from| house.contains(&from)),
                    );
                }
            }
        }
    }
    Ok(sums)
}

impl Sums {
    fn add(&mut self, movement: &Movement, from_the_house: bool) {
        *match movement.direction {
            Direction::In if from_the_house => &mut self.top_ups,
            Direction::In => &mut self.deposits,
            Direction::Out => &mut self.sweeps,
            Direction::Gas => &mut self.gas,
        } += movement.amount.into();
    }
}
