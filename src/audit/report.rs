//! What an audit found on one chain.

use serde::{Serialize, Serializer, ser::SerializeMap};

use super::{books::Booked, narrow::Finding};
use crate::{
    config::{Asset, Chain},
    model::{Amount, Balance, Checkpoint, DepositId, Output},
    store::addresses::WatchedAddress,
};

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub chain: String,
    pub block_number: Option<u64>,
    pub addresses: usize,
    /// Balances of imported addresses that had no earlier one to be checked against. A later audit checks them.
    pub opened: usize,
    pub assets: Vec<AssetTotals>,
    pub drifts: Vec<Drift>,
}

#[derive(Clone, Debug)]
pub struct AssetTotals {
    pub symbol: String,
    decimals: u8,
    sums: [Balance; 5],
}

#[derive(Clone, Debug, Serialize)]
pub struct Drift {
    pub address: String,
    pub user_id: String,
    pub asset: String,
    /// On the chain and not in the books. Negative for an outflow.
    pub amount: String,
    pub from_block: u64,
    pub to_block: u64,
    /// The deposit that an inflow is booked as.
    pub deposit: Option<String>,
    /// In the Bitcoin family, the output that only one side has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
}

impl Report {
    pub(super) fn new(chain: &Chain, at: Option<Checkpoint>) -> Self {
        let totals = |asset: &Asset| AssetTotals {
            symbol: asset.symbol.clone(),
            decimals: asset.decimals,
            sums: Default::default(),
        };
        Self {
            chain: chain.name.clone(),
            block_number: at.map(|block| block.at.number),
            addresses: 0,
            opened: 0,
            assets: chain.assets.iter().map(totals).collect(),
            drifts: Vec::new(),
        }
    }

    pub(super) fn alert_message(&self) -> Option<String> {
        let Drift { address, asset, amount, to_block, output, .. } = self.drifts.first()?;
        let advice = match output {
            Some(_) => "`audit` lists the outputs, and the blocks to `rescan`",
            None => "review the held deposits, and `rescan` those blocks with traces",
        };
        Some(format!(
            "the audit found {} unexplained changes of balance, the first of {amount} {asset} at {address} by block \
             {to_block}: {advice}",
            self.drifts.len()
        ))
    }
}

impl AssetTotals {
    const COLUMNS: [&str; 5] = ["opening", "in", "out", "gas", "on_chain"];

    /// Opening, in, out, gas and on chain, in whole units.
    pub fn figures(&self) -> [String; 5] {
        self.sums.map(|sum| sum.to_decimal(self.decimals))
    }

    pub(super) fn add(&mut self, booked: &Booked, on_chain: Amount) {
        let figures = [booked.opening, booked.inflow, booked.outflow, booked.gas, on_chain.into()];
        self.sums.iter_mut().zip(figures).for_each(|(sum, figure)| *sum += figure);
    }
}

impl Serialize for AssetTotals {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("asset", &self.symbol)?;
        Self::COLUMNS
            .iter()
            .zip(self.figures())
            .try_for_each(|(column, figure)| map.serialize_entry(column, &figure))?;
        map.end()
    }
}

impl Drift {
    pub(super) fn new(
        chain: &Chain,
        finding: &Finding,
        owner: &WatchedAddress,
        asset: &Asset,
        deposit: Option<DepositId>,
    ) -> Self {
        Self {
            address: owner.spelled_on(chain.id).to_string(),
            user_id: owner.user_id.clone(),
            asset: asset.symbol.clone(),
            amount: finding.change.to_decimal(asset.decimals),
            from_block: finding.since_block,
            to_block: finding.by.at.number,
            deposit: deposit.map(|id| id.to_string()),
            output: None,
        }
    }

    pub(super) fn of_output(
        chain: &Chain,
        owner: &WatchedAddress,
        output: Output,
        change: Balance,
        to_block: u64,
    ) -> Self {
        let coin = &chain.assets[0];
        Self {
            address: owner.spelled_on(chain.id).to_string(),
            user_id: owner.user_id.clone(),
            asset: coin.symbol.clone(),
            amount: change.to_decimal(coin.decimals),
            from_block: output.block_number,
            to_block,
            deposit: None,
            output: Some(output.at.to_string()),
        }
    }
}
