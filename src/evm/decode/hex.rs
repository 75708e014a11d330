//! The hex strings of JSON-RPC. They are read as bytes, which spares the parser a UTF-8 check of each.

use std::fmt;

use alloy::{
    hex,
    primitives::{Address, FixedBytes, U256},
};
use serde::{Deserialize, Deserializer, de};

/// A byte string, left as the reply's own hex digits until something needs the bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Data<'a>(&'a [u8]);

/// A value that is decoded as it is parsed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hex<T>(pub T);

impl<'a> Data<'a> {
    pub(super) fn len(self) -> usize {
        self.0.len().div_ceil(2)
    }

    pub(super) fn digits(self) -> &'a [u8] {
        self.0
    }

    pub(super) fn first_word(self) -> Option<U256> {
        FixedBytes::from_digits(self.0.get(..64)?).map(|word| U256::from_be_bytes::<32>(word.0))
    }
}

pub trait FromDigits: Sized {
    const EXPECTED: &'static str;

    fn from_digits(digits: &[u8]) -> Option<Self>;
}

impl<const N: usize> FromDigits for FixedBytes<N> {
    const EXPECTED: &'static str = "hex digits of a fixed length";

    fn from_digits(digits: &[u8]) -> Option<Self> {
        hex::decode_to_array(digits).ok().map(Self)
    }
}

impl FromDigits for Address {
    const EXPECTED: &'static str = "an address";

    fn from_digits(digits: &[u8]) -> Option<Self> {
        FixedBytes::from_digits(digits).map(Self)
    }
}

impl FromDigits for u64 {
    const EXPECTED: &'static str = "a hex quantity of at most 64 bits";

    fn from_digits(digits: &[u8]) -> Option<Self> {
        digits
            .iter()
            .try_fold(0u64, |sum, &digit| Some(sum.checked_mul(16)? | u64::from(char::from(digit).to_digit(16)?)))
    }
}

impl FromDigits for U256 {
    const EXPECTED: &'static str = "a hex quantity of at most 256 bits";

    fn from_digits(digits: &[u8]) -> Option<Self> {
        let mut padded = [b'0'; 64];
        padded[64usize.checked_sub(digits.len())?..].copy_from_slice(digits);
        hex::decode_to_array::<_, 32>(padded).ok().map(Self::from_be_bytes)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Data<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(Digits).map(Self)
    }
}

impl<'de, T: FromDigits> Deserialize<'de> for Hex<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let digits = deserializer.deserialize_bytes(Digits)?;
        T::from_digits(digits).map(Self).ok_or_else(|| de::Error::custom(format_args!("expected {}", T::EXPECTED)))
    }
}

/// What follows `0x`.
struct Digits;

impl<'de> de::Visitor<'de> for Digits {
    type Value = &'de [u8];

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string that starts with 0x")
    }

    fn visit_borrowed_bytes<E: de::Error>(self, text: &'de [u8]) -> Result<Self::Value, E> {
        text.strip_prefix(b"0x").ok_or_else(|| E::invalid_value(de::Unexpected::Other("other text"), &self))
    }

    fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<Self::Value, E> {
        self.visit_borrowed_bytes(text.as_bytes())
    }
}
