//! A `[chains.NAME.sweep]` section. It says when to sweep; where to, and how much, only approvers can say.

use std::{num::NonZeroU32, time::Duration};

use anyhow::{Context, Result};
use serde::Deserialize;

use super::text::Expanded;
use crate::model::Amount;

#[derive(Clone, Debug)]
pub struct Sweeping {
    /// How often everything worth moving is swept, whatever its threshold.
    pub interval: Duration,
    pub max_in_flight: usize,
    /// How long a transaction may wait before its fees are raised.
    pub bump_after: Duration,
    /// How long an asset stays at an address after its sweep failed.
    pub retry_after: Duration,
    pub min_priority_fee: u128,
    pub gas_wallet_low: Amount,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Section {
    interval_seconds: Option<NonZeroU32>,
    max_in_flight: Option<NonZeroU32>,
    bump_after_seconds: Option<NonZeroU32>,
    retry_after_seconds: Option<NonZeroU32>,
    min_priority_fee_gwei: Option<Expanded<String>>,
    gas_wallet_low: Option<Expanded<String>>,
}

impl Section {
    pub(super) fn check(self, usual_priority_fee_gwei: u32) -> Result<Sweeping> {
        let seconds =
            |given: Option<NonZeroU32>, usual| Duration::from_secs(given.map_or(usual, NonZeroU32::get).into());
        let floor = self.min_priority_fee_gwei.map_or(usual_priority_fee_gwei.to_string(), |gwei| gwei.0);
        let low = self.gas_wallet_low.map_or("0.05".into(), |coins| coins.0);
        Ok(Sweeping {
            interval: seconds(self.interval_seconds, 86_400),
            max_in_flight: self.max_in_flight.map_or(500, NonZeroU32::get) as usize,
            bump_after: seconds(self.bump_after_seconds, 60),
            retry_after: seconds(self.retry_after_seconds, 86_400),
            min_priority_fee: Amount::from_decimal(&floor, 9).context("min_priority_fee_gwei")?.0.saturating_to(),
            gas_wallet_low: Amount::from_decimal(&low, 18).context("gas_wallet_low")?,
        })
    }
}
