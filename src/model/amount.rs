//! Exact quantities in an asset's base units.

use std::{fmt, str::FromStr};

use alloy::primitives::{Signed, U256, Uint};

/// An unsigned quantity, as wide as the widest that a chain can carry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Amount(pub U256);

/// A signed sum of amounts. The 63 spare bits keep a token that mints 2^256 − 1 from overflowing it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Balance(Signed<320, 5>);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum AmountError {
    #[error("{0:?} is not a plain decimal number such as \"12.5\"")]
    Malformed(String),
    #[error("{0:?} has more than the asset's {1} decimals")]
    TooPrecise(String, u8),
    #[error("{0:?} does not fit in 256 bits")]
    TooLarge(String),
}

impl Amount {
    pub const ZERO: Self = Self(U256::ZERO);

    pub fn is_zero(self) -> bool {
        self.0.is_zero()
    }

    pub fn checked_add(self, other: Self) -> Option<Self> {
        self.0.checked_add(other.0).map(Self)
    }

    pub fn checked_sub(self, other: Self) -> Option<Self> {
        self.0.checked_sub(other.0).map(Self)
    }

    pub fn saturating_add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }

    pub fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }

    /// So many ten-thousandths of it, rounded down. `points` is at most 10,000.
    pub fn basis_points(self, points: u16) -> Self {
        let (whole, points) = (U256::from(10_000), U256::from(points));
        Self(self.0 / whole * points + self.0 % whole * points / whole)
    }

    /// In proportion to the weights, and adding up exactly. They are not all zero, and all is below 2^128.
    pub fn apportion(self, weights: &[Self]) -> impl Iterator<Item = Self> {
        let whole: U256 = weights.iter().map(|weight| weight.0).sum();
        weights.iter().scan(U256::ZERO, move |so_far, weight| {
            let given = self.0 * *so_far / whole;
            *so_far += weight.0;
            Some(Self(self.0 * *so_far / whole - given))
        })
    }

    /// Reads whole units, such as `"12.5"`. It never rounds.
    pub fn from_decimal(text: &str, decimals: u8) -> Result<Self, AmountError> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
        let all_digits = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
        if !all_digits(whole) || !all_digits(fraction) {
            return Err(AmountError::Malformed(text.into()));
        }
        let (fraction, width) = (fraction.trim_end_matches('0'), usize::from(decimals));
        if fraction.len() > width {
            return Err(AmountError::TooPrecise(text.into(), decimals));
        }
        U256::from_str_radix(&format!("{whole}{fraction:0<width$}"), 10)
            .map(Self)
            .map_err(|_| AmountError::TooLarge(text.into()))
    }

    /// Whole units, without trailing zeros.
    pub fn to_decimal(self, decimals: u8) -> String {
        place_point(&self.to_string(), decimals)
    }
}

impl Balance {
    pub const ZERO: Self = Self(Signed::ZERO);

    pub fn is_negative(self) -> bool {
        self.0.is_negative()
    }

    /// The same quantity as an amount, unless it is negative or too wide.
    pub fn to_amount(self) -> Option<Amount> {
        let limbs = self.0.into_raw().into_limbs();
        U256::checked_from_limbs_slice(&limbs).map(Amount)
    }

    /// Whole units, without trailing zeros.
    pub fn to_decimal(self, decimals: u8) -> String {
        let sign = if self.is_negative() { "-" } else { "" };
        let digits = self.0.unsigned_abs().to_string();
        format!("{sign}{}", place_point(&digits, decimals))
    }
}

fn place_point(digits: &str, decimals: u8) -> String {
    let mut text = String::with_capacity(digits.len() + 2);
    write_whole_units(digits, decimals, &mut text);
    text
}

/// Appends base units as whole units, without trailing zeros.
pub fn write_whole_units(digits: &str, decimals: u8, text: &mut String) {
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(decimals.into()));
    text.push_str(if whole.is_empty() { "0" } else { whole });
    if let Some(last) = fraction.bytes().rposition(|digit| digit != b'0') {
        text.push('.');
        text.extend(std::iter::repeat_n('0', usize::from(decimals) - fraction.len()));
        text.push_str(&fraction[..=last]);
    }
}

impl From<u128> for Amount {
    fn from(base_units: u128) -> Self {
        Self(U256::from(base_units))
    }
}

impl From<Amount> for Balance {
    fn from(amount: Amount) -> Self {
        Self(Signed::from_raw(Uint::from(amount.0)))
    }
}

impl std::ops::Add for Balance {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.checked_add(other.0).expect("it takes 2^63 amounts to overflow a balance"))
    }
}

impl std::ops::Neg for Balance {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0)
    }
}

impl std::ops::Sub for Balance {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl std::ops::AddAssign for Balance {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl std::iter::Sum for Balance {
    fn sum<I: Iterator<Item = Self>>(balances: I) -> Self {
        balances.fold(Self::ZERO, |sum, balance| sum + balance)
    }
}

/// Base units.
impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Base units.
impl fmt::Display for Balance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Amount {
    type Err = AmountError;

    fn from_str(base_units: &str) -> Result<Self, AmountError> {
        Self::from_decimal(base_units, 0)
    }
}

impl FromStr for Balance {
    type Err = AmountError;

    fn from_str(base_units: &str) -> Result<Self, AmountError> {
        Signed::from_dec_str(base_units).map(Self).map_err(|_| AmountError::Malformed(base_units.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_round_trip_exactly() {
        for (text, decimals, base_units) in [
            ("0", 18, "0"),
            ("1.5", 6, "1500000"),
            ("0.000000000000000001", 18, "1"),
            ("100", 0, "100"),
            ("340282366920938463463.374607431768211457", 18, "340282366920938463463374607431768211457"),
        ] {
            let amount = Amount::from_decimal(text, decimals).unwrap();
            assert_eq!(amount.to_string(), base_units);
            assert_eq!(amount.to_decimal(decimals), text);
        }
    }

    #[test]
    fn shares_add_up() {
        let shares: Vec<_> = Amount::from(100).apportion(&[1, 1, 1].map(Amount::from)).collect();
        assert_eq!(shares, [33, 33, 34].map(Amount::from));
    }

    #[test]
    fn doubtful_text_is_refused() {
        for text in ["", ".", "1.", "-1", "1e3", "1,5", "0x10", "1_0", " 1", "0.0000001", &"9".repeat(80)] {
            assert!(Amount::from_decimal(text, 6).is_err(), "{text}");
        }
    }

    #[test]
    fn balances_hold_sums_of_the_largest_amounts_and_debts() {
        let most = Balance::from(Amount(U256::MAX));
        assert_eq!((most + most).to_amount(), None);
        assert_eq!((most + most - most).to_amount(), Some(Amount(U256::MAX)));
        let debt = -Balance::from(Amount::from(1_500));
        assert_eq!((debt.to_decimal(6), debt.to_amount()), ("-0.0015".into(), None));
        assert_eq!(debt.to_string().parse(), Ok(debt));
    }
}
