//! The hex strings of JSON-RPC. They are read as bytes, which spares the parser a UTF-8 check of each.

use std::fmt;

use alloy::{
    hex,
    primitives::{Address, FixedBytes, U256},
};
use serde::{Deserialize, Deserializer, de};

/// Each byte's value as a hex digit, or 255.
static NIBBLES: [u8; 256] = {
    let (mut table, mut byte) = ([u8::MAX; 256], 0);
    while byte < table.len() {
        if let Some(nibble) = (byte as u8 as char).to_digit(16) {
            table[byte] = nibble as u8;
        }
        byte += 1;
    }
    table
};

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
        // By table and without branches, which digits and letters in turn would have mispredicted.
        let (excess, digits) = digits.split_at(digits.len().saturating_sub(16));
        let (mut sum, mut seen) = (0, 0);
        for &digit in digits {
            let nibble = NIBBLES[usize::from(digit)];
            (sum, seen) = (sum << 4 | u64::from(nibble), seen | nibble);
        }
        (seen < 16 && excess.iter().all(|&digit| digit == b'0')).then_some(sum)
    }
}

impl FromDigits for U256 {
    const EXPECTED: &'static str = "a hex quantity of at most 256 bits";

    fn from_digits(digits: &[u8]) -> Option<Self> {
        if digits.len() <= 16 {
            return u64::from_digits(digits).map(Self::from);
        }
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
