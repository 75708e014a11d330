//! Exact signed decimals, wide enough for any 256-bit amount at any scale that an asset uses.

use std::{fmt, ops, str::FromStr, sync::LazyLock};

use alloy::primitives::{Signed, Uint};
use serde::{Deserialize, Serialize};

pub const MAX_WHOLE_DIGITS: usize = 80;
pub const MAX_DECIMALS: usize = 60;
/// As many digits as leave room in an `i128`.
pub const SHORT_DIGITS: usize = 37;

type Units = Signed<512, 8>;

static POWERS_OF_TEN: LazyLock<Vec<Uint<512, 8>>> = LazyLock::new(|| {
    let powers = std::iter::successors(Some(Uint::ONE), |power| Some(power * Uint::from(10)));
    powers.take(MAX_WHOLE_DIGITS + MAX_DECIMALS + 1).collect()
});

/// In units of 10^-60. That leaves 13 digits to spare, so the sum of a table's rows cannot overflow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct Decimal(Units);

/// A decimal in the form that is quick to read, hash and add. Each value has one form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Number {
    /// `digits` / 10^`scale`, with the least scale that will do.
    Short {
        digits: i128,
        scale: u8,
    },
    Long(Box<Decimal>),
}

/// Adds numbers with one machine addition each.
#[derive(Clone, Debug, Default)]
pub struct Sum {
    by_scale: Vec<i128>,
    rest: Decimal,
}

impl Number {
    /// `digits` times 10^`exponent`, unless that is beyond the limits.
    pub fn from_digits(negative: bool, digits: &[u8], exponent: i32) -> Option<Self> {
        let Some(first) = digits.iter().position(|&digit| digit != b'0') else {
            return Some(Self::Short { digits: 0, scale: 0 });
        };
        let end = digits.iter().rposition(|&digit| digit != b'0')? + 1;
        let (exponent, digits) = (exponent + (digits.len() - end) as i32, &digits[first..end]);
        if -exponent > MAX_DECIMALS as i32 || digits.len() as i32 + exponent > MAX_WHOLE_DIGITS as i32 {
            return None;
        }
        let zeros = exponent.max(0) as u32;
        if digits.len() + zeros as usize <= SHORT_DIGITS {
            let value = |part: &[u8]| part.iter().fold(0, |value, digit| value * 10 + u64::from(digit - b'0'));
            let (high, low) = digits.split_at(digits.len().saturating_sub(18));
            let size = (i128::from(value(high)) * 10_i128.pow(18) + i128::from(value(low))) * 10_i128.pow(zeros);
            return Some(Self::Short { digits: if negative { -size } else { size }, scale: (-exponent).max(0) as u8 });
        }
        let size = Uint::from_str_radix(str::from_utf8(digits).ok()?, 10).ok()?;
        Some(Self::Long(Box::new(Decimal::new(negative, size, exponent))))
    }

    pub fn to_decimal(&self) -> Decimal {
        match *self {
            Self::Short { digits, scale } => Decimal::scaled(digits, scale),
            Self::Long(ref decimal) => **decimal,
        }
    }
}

impl Sum {
    #[inline]
    pub fn add(&mut self, number: &Number) {
        if let Number::Short { digits, scale } = *number {
            if self.by_scale.len() <= scale.into() {
                self.by_scale.resize(usize::from(scale) + 1, 0);
            }
            let sum = &mut self.by_scale[usize::from(scale)];
            if let Some(more) = sum.checked_add(digits) {
                *sum = more;
                return;
            }
        }
        self.rest += number.to_decimal();
    }

    pub fn total(&self) -> Decimal {
        self.by_scale.iter().zip(0..).map(|(&sum, scale)| Decimal::scaled(sum, scale)).sum::<Decimal>() + self.rest
    }
}

impl Decimal {
    pub const ZERO: Self = Self(Units::ZERO);

    /// `digits` / 10^`scale`.
    pub fn scaled(digits: i128, scale: u8) -> Self {
        Self::new(digits < 0, Uint::from(digits.unsigned_abs()), -i32::from(scale))
    }

    fn new(negative: bool, digits: Uint<512, 8>, exponent: i32) -> Self {
        let size = Units::from_raw(digits * POWERS_OF_TEN[(MAX_DECIMALS as i32 + exponent) as usize]);
        Self(if negative { -size } else { size })
    }

    /// 10^`exponent`, or the nearest power that can be held.
    pub fn power_of_ten(exponent: i32) -> Self {
        Self::new(false, Uint::ONE, exponent.clamp(-(MAX_DECIMALS as i32), MAX_WHOLE_DIGITS as i32))
    }

    pub fn abs(self) -> Self {
        Self(self.0.abs())
    }

    /// The digits without zeros at either end, and the power of ten of the last.
    pub fn significand(self) -> (String, i32) {
        let mut digits = self.0.unsigned_abs().to_string();
        let zeros = digits.len() - digits.trim_end_matches('0').len();
        digits.truncate(digits.len() - zeros);
        (digits, zeros as i32 - MAX_DECIMALS as i32)
    }

    pub fn to_bytes(self) -> [u8; 64] {
        self.0.to_le_bytes()
    }

    pub fn from_bytes(bytes: [u8; 64]) -> Self {
        Self(Units::from_le_bytes(bytes))
    }
}

impl ops::Add for Decimal {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.checked_add(other.0).expect("it takes 10^13 of the largest amounts to overflow"))
    }
}

impl ops::Neg for Decimal {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0)
    }
}

impl ops::Sub for Decimal {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl ops::AddAssign for Decimal {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl std::iter::Sum for Decimal {
    fn sum<I: Iterator<Item = Self>>(decimals: I) -> Self {
        decimals.fold(Self::ZERO, ops::Add::add)
    }
}

/// Every digit, without an exponent or trailing zeros.
impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (digits, exponent) = self.significand();
        let sign = if self.0.is_negative() { "-" } else { "" };
        let places = exponent.unsigned_abs() as usize;
        match digits.len().checked_sub(places) {
            _ if digits.is_empty() => f.write_str("0"),
            _ if exponent >= 0 => write!(f, "{sign}{digits}{:0<places$}", ""),
            Some(whole @ 1..) => write!(f, "{sign}{}.{}", &digits[..whole], &digits[whole..]),
            _ => write!(f, "{sign}0.{digits:0>places$}"),
        }
    }
}

/// Only the plain spelling, as `Display` writes it.
impl FromStr for Decimal {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let size = text.strip_prefix('-').unwrap_or(text);
        let (whole, fraction) = size.split_once('.').unwrap_or((size, ""));
        let digits = [whole, fraction].concat().into_bytes();
        let plain = !digits.is_empty() && digits.iter().all(u8::is_ascii_digit);
        let number = plain.then(|| Number::from_digits(size != text, &digits, -(fraction.len() as i32))).flatten();
        number
            .map(|number| number.to_decimal())
            .ok_or_else(|| anyhow::anyhow!("{text:?} is not a number such as \"0.01\""))
    }
}

impl TryFrom<String> for Decimal {
    type Error = anyhow::Error;

    fn try_from(text: String) -> anyhow::Result<Self> {
        text.parse()
    }
}

impl Serialize for Decimal {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Total {
    pub count: u64,
    pub sum: Decimal,
}

impl ops::Add for Total {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { count: self.count + other.count, sum: self.sum + other.sum }
    }
}

impl ops::AddAssign for Total {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_digit_survives() {
        let widest = format!("-{}.{}", "9".repeat(MAX_WHOLE_DIGITS), "9".repeat(MAX_DECIMALS));
        for text in ["0", "-0.05", "1200", "7.654519064075202005", &"9".repeat(37), &"9".repeat(38), &widest] {
            assert_eq!(text.parse::<Decimal>().unwrap().to_string(), text);
        }
        assert!(format!("{widest}9").parse::<Decimal>().is_err());
    }

    #[test]
    fn a_sum_carries_past_128_bits() {
        let mut sum = Sum::default();
        (0..1000).for_each(|_| sum.add(&Number::from_digits(false, &[b'9'; 37], -2).unwrap()));
        sum.add(&Number::Short { digits: -5, scale: 1 });
        assert_eq!(sum.total().to_string(), format!("{}89.5", "9".repeat(36)));
    }
}
