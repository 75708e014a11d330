//! Values as bytes that are equal exactly when the values are.
//!
//! Each starts with a tag that is not zero and tells its length, so rows of them can be hashed end to end.

use alloy::hex;
use anyhow::{Context, Result};

use crate::{
    model::ScriptAddress,
    reconcile::{Decimal, Kind, decimal::Number},
    table,
    window::Window,
};

const BLANK: u8 = 1;
const TEXT: u8 = 2;
const HASH: u8 = 3;
const ADDRESS: u8 = 4;
const SHORT_NUMBER: u8 = 5;
const LONG_NUMBER: u8 = 6;
const TIME: u8 = 7;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(Box<[u8]>);

/// The values of one row. Reused from row to row.
#[derive(Default)]
pub struct Values {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    has_blank: bool,
}

impl AsRef<[u8]> for Value {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Values {
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
        self.has_blank = false;
    }

    /// The first `count` values, end to end.
    #[inline]
    pub fn first(&self, count: usize) -> &[u8] {
        &self.bytes[..count.checked_sub(1).map_or(0, |last| self.ends[last])]
    }

    #[inline]
    pub fn all(&self) -> &[u8] {
        &self.bytes
    }

    #[inline]
    fn get(&self, index: usize) -> &[u8] {
        &self.bytes[self.first(index).len()..self.ends[index]]
    }

    #[inline]
    pub fn is_blank(&self, index: usize) -> bool {
        self.get(index)[0] == BLANK
    }

    #[inline]
    pub fn has_blank(&self) -> bool {
        self.has_blank
    }

    /// The letters of a value that is text.
    #[inline]
    pub fn text(&self, index: usize) -> &[u8] {
        self.get(index).get(3..).unwrap_or_default()
    }

    pub fn to_vec(&self) -> Vec<Value> {
        (0..self.ends.len()).map(|index| Value(self.get(index).into())).collect()
    }

    #[inline(always)]
    fn push<const N: usize>(&mut self, head: [u8; N], body: &[u8]) {
        self.bytes.extend_from_slice(&head);
        self.bytes.extend_from_slice(body);
        self.ends.push(self.bytes.len());
    }

    pub fn push_blank(&mut self) {
        self.push([BLANK], &[]);
        self.has_blank = true;
    }

    #[inline(always)]
    pub fn push_text(&mut self, cell: &[u8], kind: Kind) -> Result<()> {
        let mut cell = cell;
        let mut any_case = kind == Kind::Name;
        if kind == Kind::Hex {
            let digits = if let [b'0', b'x' | b'X', digits @ ..] = cell { digits } else { cell };
            if self.push_hex::<32>(HASH, digits) || self.push_hex::<20>(ADDRESS, digits) {
                return Ok(());
            }
            if !digits.is_empty() && digits.iter().all(u8::is_ascii_hexdigit) {
                (cell, any_case) = (digits, true);
            }
            any_case |= ScriptAddress::looks_like_bech32(cell);
        }
        let capitals;
        if !cell.is_ascii() {
            let text = table::utf8(cell)?;
            if any_case {
                capitals = narrow(text).to_uppercase();
                cell = capitals.as_bytes();
            }
        }
        let [low, high] =
            u16::try_from(cell.len()).ok().context("it is longer than the limit of 65,535 bytes")?.to_le_bytes();
        self.push([TEXT, low, high], cell);
        if any_case {
            let start = self.bytes.len() - cell.len();
            self.bytes[start..].make_ascii_uppercase();
        }
        Ok(())
    }

    #[inline(always)]
    fn push_hex<const N: usize>(&mut self, tag: u8, digits: &[u8]) -> bool {
        let mut bytes = [0; N];
        let is_hex = digits.len() == 2 * N && hex::decode_to_slice(digits, &mut bytes).is_ok();
        if is_hex {
            self.push([tag], &bytes);
        }
        is_hex
    }

    #[inline(always)]
    pub fn push_number(&mut self, number: &Number) {
        match number {
            Number::Short { digits, scale } => self.push([SHORT_NUMBER, *scale], &digits.to_le_bytes()),
            Number::Long(decimal) => self.push([LONG_NUMBER], &decimal.to_bytes()),
        }
    }

    pub fn push_time(&mut self, time: &Window) {
        self.push([TIME], [time.start, time.end].map(|time| time.as_second().to_le_bytes()).as_flattened());
    }
}

/// With the full-width digits, letters and signs of East Asian keyboards as plain ones.
pub fn narrow(text: &str) -> String {
    text.chars().map(|c| if ('！'..='～').contains(&c) { char::from((c as u32 - 0xfee0) as u8) } else { c }).collect()
}

impl Value {
    pub fn is_blank(&self) -> bool {
        self.0[0] == BLANK
    }

    pub fn number(&self) -> Option<Decimal> {
        match *self.0 {
            [SHORT_NUMBER, scale, ref digits @ ..] => {
                Some(Decimal::scaled(i128::from_le_bytes(digits.try_into().ok()?), scale))
            }
            [LONG_NUMBER, ref bytes @ ..] => Some(Decimal::from_bytes(bytes.try_into().ok()?)),
            _ => None,
        }
    }

    /// How far apart two numbers are, or two times in seconds. A day is no distance from a time within it.
    pub fn distance(&self, other: &Self) -> Option<Decimal> {
        if let (Some([start, end]), Some([other_start, other_end])) = (self.seconds(), other.seconds()) {
            return Some(Decimal::scaled((start.max(other_start) - end.min(other_end) + 1).max(0).into(), 0));
        }
        Some((self.number()? - other.number()?).abs())
    }

    /// A number or time, for putting values in order.
    pub fn size(&self) -> Option<Decimal> {
        self.number().or_else(|| Some(Decimal::scaled(self.seconds()?[0].into(), 0)))
    }

    fn seconds(&self) -> Option<[i64; 2]> {
        let (&[start, end], []) = self.0.strip_prefix(&[TIME])?.as_chunks() else { return None };
        Some([start, end].map(i64::from_le_bytes))
    }

    /// Spelled so that a mistyped key lies few letters away from the right one.
    pub fn letters(&self) -> Vec<u8> {
        match *self.0 {
            [HASH | ADDRESS, ref bytes @ ..] => hex::encode_upper(bytes).into_bytes(),
            [TEXT, _, _, b'0', b'x' | b'X', ref text @ ..] | [TEXT, _, _, ref text @ ..] => text.to_ascii_uppercase(),
            _ => self.0[1..].to_vec(),
        }
    }
}
