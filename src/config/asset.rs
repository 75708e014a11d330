//! A `[chains.NAME.assets.SYMBOL]` section: what the asset is, and its deposit policy.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::text::Expanded;
use crate::model::{Amount, AssetId, TypedAddress};

#[derive(Clone, Debug)]
pub struct Asset {
    pub symbol: String,
    pub id: AssetId,
    pub decimals: u8,
    pub min_deposit: Amount,
    pub review_above: Option<Amount>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Section {
    contract: Option<Expanded<TypedAddress>>,
    decimals: u8,
    min_deposit: Option<Expanded<String>>,
    review_above: Option<Expanded<String>>,
}

impl Section {
    pub(super) fn check(self, symbol: &str) -> Result<Asset> {
        ensure!(self.decimals <= 77, "decimals is at most 77, the digits of a 256-bit amount");
        let amount = |key: &'static str, text: Option<Expanded<String>>| {
            text.map(|text| Amount::from_decimal(&text, self.decimals)).transpose().context(key)
        };
        Ok(Asset {
            symbol: symbol.into(),
            id: self.contract.map_or(AssetId::Native, |contract| AssetId::Token(contract.0.0)),
            decimals: self.decimals,
            min_deposit: amount("min_deposit", self.min_deposit)?.unwrap_or_default(),
            review_above: amount("review_above", self.review_above)?,
        })
    }
}
