//! What a person can say about a source, in a TOML file or on the command line. All of it is optional.

use std::{collections::BTreeMap, fs, path::Path, str::FromStr};

use anyhow::{Context, Result, ensure};
use jiff::SignedDuration;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::Decimal;
use crate::table;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Rules {
    /// Keeps the cut-off items of one source apart from another's.
    pub name: Option<String>,
    /// The columns that together identify a row.
    #[serde(deserialize_with = "pairs")]
    pub key: Vec<Pair>,
    #[serde(deserialize_with = "pairs")]
    pub compare: Vec<Pair>,
    /// Which of the chain's amounts the ledger books.
    pub amount: Basis,
    /// How far the amounts of a matched pair may differ.
    pub tolerance: Option<PerAsset<Decimal>>,
    /// Whether rows that differ only in amount are compared by their sum.
    pub sum_by_key: bool,
    /// How close to the window's end an unbooked deposit is still in transit.
    pub cut_off: Option<SignedDuration>,
    pub chain: SideRules,
    pub ledger: SideRules,
}

/// A column of each side.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pair {
    pub chain: String,
    pub ledger: String,
    #[serde(rename = "type")]
    pub kind: Option<Kind>,
    /// A number, or for times a duration such as "15m".
    pub tolerance: Option<String>,
}

/// When two cells are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Letter for letter.
    Text,
    /// In any case.
    Name,
    /// Hex digits in any case, with or without `0x`. Anything else letter for letter.
    Hex,
    Number,
    Time,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    #[default]
    Gross,
    Net,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct SideRules {
    pub encoding: Option<String>,
    pub sheet: Option<String>,
    pub decimal_mark: Option<DecimalMark>,
    pub date_order: Option<DateOrder>,
    /// Of times that state none.
    pub time_zone: Option<String>,
    /// The column that says to which day a row belongs. Empty if every row belongs to the window.
    pub time_column: Option<String>,
    /// The decimals of amounts that are written in base units.
    pub scale: Option<PerAsset<u8>>,
    /// By column, the values that a row must have.
    pub only: BTreeMap<String, Vec<String>>,
    /// By column, the values that leave a row out.
    pub except: BTreeMap<String, Vec<String>>,
    /// By column, what each value stands for.
    pub aliases: BTreeMap<String, BTreeMap<String, String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum DecimalMark {
    #[serde(alias = ".")]
    #[value(alias = ".")]
    Point,
    #[serde(alias = ",")]
    #[value(alias = ",")]
    Comma,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum DateOrder {
    #[serde(alias = "dmy")]
    #[value(alias = "dmy")]
    DayFirst,
    #[serde(alias = "mdy")]
    #[value(alias = "mdy")]
    MonthFirst,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected one value, or a table by asset: scale = 6, tolerance = { USDT = \"0.01\" }")]
pub enum PerAsset<T> {
    All(T),
    Each(BTreeMap<String, T>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Side {
    Chain,
    Ledger,
}

impl Rules {
    pub fn load(path: &Path) -> Result<Self> {
        let read = || anyhow::Ok(toml::from_str(&fs::read_to_string(path)?)?);
        read().with_context(|| format!("cannot read the rules in {}", path.display()))
    }

    /// Those of the file, if there is one. A `key` or `compare` that is not empty replaces the file's.
    pub fn overridden(file: Option<&Path>, key: &[Pair], compare: &[Pair]) -> Result<Self> {
        let mut rules = file.map(Self::load).transpose()?.unwrap_or_default();
        for (given, pairs) in [(key, &mut rules.key), (compare, &mut rules.compare)] {
            if !given.is_empty() {
                *pairs = given.to_vec();
            }
        }
        Ok(rules)
    }

    pub fn of(&self, side: Side) -> &SideRules {
        match side {
            Side::Chain => &self.chain,
            Side::Ledger => &self.ledger,
        }
    }

    /// The columns of one side that the rules name.
    pub fn columns(&self, side: Side) -> impl Iterator<Item = &str> {
        let rules = self.of(side);
        let others = rules.only.keys().chain(rules.except.keys()).chain(&rules.time_column).map(String::as_str);
        self.key
            .iter()
            .chain(&self.compare)
            .map(move |pair| pair.column(side))
            .chain(others)
            .filter(|name| !name.is_empty())
    }
}

impl SideRules {
    pub fn table_options(&self, scratch: &Path) -> Result<table::Options> {
        let encoding = self.encoding.as_deref().map(table::encoding_named).transpose()?;
        let decimal_comma = self.decimal_mark == Some(DecimalMark::Comma);
        Ok(table::Options { encoding, decimal_comma, sheet: self.sheet.clone(), scratch: Some(scratch.into()) })
    }
}

impl Kind {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Name => "text in any case",
            Self::Hex => "hex in any case",
            Self::Number => "number",
            Self::Time => "time",
        }
    }
}

impl Pair {
    pub fn column(&self, side: Side) -> &str {
        match side {
            Side::Chain => &self.chain,
            Side::Ledger => &self.ledger,
        }
    }
}

/// `CHAIN=LEDGER`, or one name for both.
impl FromStr for Pair {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (chain, ledger) = text.split_once('=').unwrap_or((text, text));
        let (chain, ledger) = (chain.trim().to_owned(), ledger.trim().to_owned());
        ensure!(!chain.is_empty() && !ledger.is_empty(), "name a column of each side, as in tx_hash=reference");
        Ok(Self { chain, ledger, kind: None, tolerance: None })
    }
}

impl<T: Copy> PerAsset<T> {
    pub fn of(&self, asset: &[u8]) -> Option<T> {
        match self {
            Self::All(value) => Some(*value),
            Self::Each(values) => {
                values.iter().find(|(name, _)| name.as_bytes().eq_ignore_ascii_case(asset)).map(|(_, value)| *value)
            }
        }
    }
}

/// Each pair is `"chain=ledger"`, or a table if there is more to say.
fn pairs<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Pair>, D::Error> {
    let pair = |value| match value {
        toml::Value::String(text) => text.parse().map_err(de::Error::custom),
        table => table.try_into().map_err(de::Error::custom),
    };
    match toml::Value::deserialize(deserializer)? {
        toml::Value::Array(values) => values.into_iter().map(pair).collect(),
        lone => Ok(vec![pair(lone)?]),
    }
}
