//! What to offer for gas. Nothing here does I/O.

use alloy::primitives::U256;

use crate::{
    evm::Market,
    model::{Amount, AssetId, GasPrice},
};

/// The gas of a payment that runs no code. An estimate this low cannot turn out short.
const LEAST_GAS: u64 = 21_000;
/// A token balance that has become zero since the estimate costs this much more to write.
const FRESH_SLOT_GAS: u64 = 20_000;

/// The prices that would do for one transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Offer {
    /// Below this it would not be mined, or not replace the last one.
    pub least: u128,
    pub wanted: GasPrice,
}

impl Offer {
    /// None if the cap is too low for the market, or for replacing `last`.
    pub fn new(market: &Market, last: Option<GasPrice>, cap: u128) -> Option<Self> {
        // Nodes ask for a tenth more on both prices.
        let raise = |old: u128| old.saturating_add(old / 8 + 1);
        let floor = last.map_or(GasPrice { max: 0, priority: 0 }, |old| GasPrice {
            max: raise(old.max),
            priority: raise(old.priority),
        });
        let priority = market.priority_fee.max(floor.priority);
        let least = market.base_fee.saturating_add(market.priority_fee).max(floor.max).max(priority);
        let max = market.base_fee.saturating_mul(2).saturating_add(priority).max(least).min(cap);
        (least <= cap).then_some(Self { least, wanted: GasPrice { max, priority } })
    }

    /// One price for both, so that the cost is known in advance and a native sweep leaves nothing behind.
    /// It allows for one block's rise of the base fee.
    pub fn exact(self, market: &Market) -> GasPrice {
        let price = self.least.saturating_add(market.base_fee / 8).min(self.wanted.max);
        GasPrice { max: price, priority: price }
    }

    /// As much of the wanted price as these funds pay for, unless that is too little.
    pub fn within(self, funds: Amount, gas_limit: u64, market: &Market) -> Option<GasPrice> {
        let for_gas = funds.checked_sub(market.rollup_fee(gas_limit))?;
        let max = self.wanted.max.min((for_gas.0 / U256::from(gas_limit.max(1))).saturating_to());
        (max >= self.least).then_some(GasPrice { max, ..self.wanted })
    }
}

pub(super) fn gas_limit(estimate: u64, asset: AssetId) -> u64 {
    let margin = match asset {
        AssetId::Native if estimate <= LEAST_GAS => 0,
        AssetId::Native => estimate / 4,
        AssetId::Token(_) => estimate / 4 + FRESH_SLOT_GAS,
    };
    estimate.saturating_add(margin)
}

/// The most that a transaction can cost its sender.
pub(super) fn cost(gas: u64, price: u128, market: &Market) -> Amount {
    Amount((U256::from(gas) * U256::from(price)).saturating_add(market.rollup_fee(gas).0))
}

#[cfg(test)]
mod tests {
    use super::*;

    const MARKET: Market =
        Market { base_fee: 800, priority_fee: 100, l1_fee: Amount(U256::ZERO), operator_fee: Amount(U256::ZERO) };

    #[test]
    fn a_replacement_raises_both_prices_by_a_tenth_or_is_not_made() {
        let mut last = Offer::new(&MARKET, None, 3_000).unwrap().wanted;
        assert_eq!(last, GasPrice { max: 1_700, priority: 100 });
        let mut bumps = 0;
        while let Some(Offer { wanted, .. }) = Offer::new(&MARKET, Some(last), 3_000) {
            assert!(
                wanted.max * 10 >= last.max * 11 && wanted.priority * 10 >= last.priority * 11 && wanted.max <= 3_000
            );
            (last, bumps) = (wanted, bumps + 1);
        }
        assert_eq!(bumps, 4);
        assert_eq!(Offer::new(&MARKET, None, 899), None);
    }

    #[test]
    fn leftover_gas_is_used_at_a_lower_price_and_rollup_fees_are_reserved() {
        let rollup = Market { l1_fee: 5_000.into(), ..MARKET };
        let offer = Offer::new(&rollup, None, u128::MAX).unwrap();
        let max = |funds: u128| offer.within(funds.into(), 100, &rollup).map(|price| price.max);
        assert_eq!([94_999, 95_000, 1_000_000].map(max), [None, Some(900), Some(1_700)]);
        assert_eq!(cost(100, offer.exact(&rollup).max, &rollup), 105_000.into());
    }
}
