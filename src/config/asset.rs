//! A `[chains.NAME.assets.SYMBOL]` section: what the asset is, and its deposit policy.

use std::num::NonZeroU32;

use alloy::primitives::U256;
use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::text::Expanded;
use crate::model::{Amount, AssetId, TypedAddress};

#[derive(Clone, Debug)]
pub struct Asset {
    pub symbol: String,
    pub id: AssetId,
    pub decimals: u8,
    pub policy: Policy,
    /// An address that holds this much is swept at once, and not on the schedule.
    pub sweep_above: Option<Amount>,
    /// In the native coin. What costs more to move waits.
    pub sweep_max_fee: Option<Amount>,
}

#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub min_deposit: Amount,
    pub review_above: Option<Amount>,
    pub fee_flat: Amount,
    pub fee_bps: u16,
    /// Deposits above each amount need this many confirmations.
    pub confirmations_above: Vec<(Amount, u64)>,
    pub max_to_address: Option<Velocity>,
    pub max_from_address: Option<Velocity>,
    /// Deposits up to this amount can neither get larger ones held nor fill the review queue.
    pub dust: Amount,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Velocity {
    pub deposits: NonZeroU32,
    pub window_seconds: NonZeroU32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Section {
    contract: Option<Expanded<TypedAddress>>,
    decimals: u8,
    min_deposit: Option<Expanded<String>>,
    review_above: Option<Expanded<String>>,
    fee_flat: Option<Expanded<String>>,
    #[serde(default)]
    fee_bps: u16,
    #[serde(default)]
    confirmations_above: Vec<Tier>,
    max_to_address: Option<Velocity>,
    max_from_address: Option<Velocity>,
    dust: Option<Expanded<String>>,
    sweep_above: Option<Expanded<String>>,
    sweep_max_fee: Option<Expanded<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Tier {
    amount: Expanded<String>,
    confirmations: u32,
}

impl Section {
    pub(super) fn check(self, symbol: &str) -> Result<Asset> {
        let decimals = self.decimals;
        ensure!(decimals <= 77, "decimals is at most 77, the digits of a 256-bit amount");
        ensure!(self.fee_bps < 10_000, "fee_bps must be below 10000, which is the whole deposit");
        let counts_deposits = self.max_to_address.is_some() || self.max_from_address.is_some();
        ensure!(
            !counts_deposits || self.min_deposit.is_some() || self.dust.is_some(),
            "a spray of worthless payments would trip max_to_address or max_from_address: set min_deposit or dust too"
        );
        let amount = |key: &'static str, text: Expanded<String>| Amount::from_decimal(&text, decimals).context(key);
        let optional = |key, text: Option<_>| text.map(|text| amount(key, text)).transpose();
        let tier = |tier: Tier| Ok((amount("confirmations_above", tier.amount)?, tier.confirmations.into()));
        let thousandth = Amount(U256::from(10).pow(U256::from(decimals)) / U256::from(1_000));
        let policy = Policy {
            min_deposit: optional("min_deposit", self.min_deposit)?.unwrap_or_default(),
            review_above: optional("review_above", self.review_above)?,
            fee_flat: optional("fee_flat", self.fee_flat)?.unwrap_or_default(),
            fee_bps: self.fee_bps,
            confirmations_above: self.confirmations_above.into_iter().map(tier).collect::<Result<_>>()?,
            max_to_address: self.max_to_address,
            max_from_address: self.max_from_address,
            dust: optional("dust", self.dust)?.unwrap_or(thousandth),
        };
        let id = self.contract.map_or(AssetId::Native, |contract| AssetId::Token(contract.0.0));
        let sweep_above = optional("sweep_above", self.sweep_above)?;
        let sweep_max_fee =
            self.sweep_max_fee.map(|fee| Amount::from_decimal(&fee, 18)).transpose().context("sweep_max_fee")?;
        Ok(Asset { symbol: symbol.into(), id, decimals, policy, sweep_above, sweep_max_fee })
    }
}
