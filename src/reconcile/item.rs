//! What a run says about each row.

use serde::Serialize;

use super::{
    Decimal,
    read::{Entry, Standing},
    rules::Side,
};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::IntoStaticStr, strum::FromRepr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[repr(u8)]
pub enum Outcome {
    Matched,
    MissingInLedger,
    MissingOnChain,
    Mismatch,
    Duplicate,
    /// Mined in one window and booked in another.
    InTransit,
    /// A deposit without a live credit, which the ledger rightly lacks.
    NotCredited,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    NotBooked,
    EventNotAcknowledged,
    Overdue,
    HashUnknown,
    NoSuchDeposit,
    KeyMissing,
    OtherDay,
    StillConfirming,
    Held,
    Rejected,
    BelowMinimum,
    Historical,
    Reorged,
    WrongUser,
    WrongAsset,
    WrongAddress,
    WrongChain,
    FeeDeducted,
    FeeNotDeducted,
    PowerOfTen,
    DigitsLost,
    Rounded,
    WrongSign,
    AmountDiffers,
    SumDiffers,
    ValueDiffers,
    CreditedTwice,
    BookedInAnotherWindow,
    CutOff,
    WithinTolerance,
    Summed,
}

/// A row, or a pair of rows, and what became of it.
#[derive(Clone, Debug)]
pub struct Item {
    pub outcome: Outcome,
    /// None for an exact match.
    pub cause: Option<Cause>,
    /// The cause, with its particulars.
    pub explanation: String,
    /// For a duplicate, the deposit that was booked again.
    pub chain: Option<Located>,
    pub ledger: Option<Located>,
    pub ledger_line: Option<u32>,
    /// The fields of the mapping in which the two differ.
    pub differing: Vec<usize>,
    pub deposit_id: Option<String>,
    /// A leftover of the other side that may be this row's partner.
    pub suggestion: Option<String>,
    /// The transaction in a block explorer.
    pub link: Option<String>,
    /// Whether it is a further row of a sum that another item counts for.
    pub continued: bool,
}

#[derive(Clone, Debug)]
pub struct Located {
    /// The name of its table.
    pub file: std::sync::Arc<str>,
    pub entry: Entry,
}

impl Outcome {
    /// As reports and stored breaks spell it.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether it fails the day.
    pub fn is_break(self) -> bool {
        matches!(self, Self::MissingInLedger | Self::MissingOnChain | Self::Mismatch | Self::Duplicate)
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Matched => "Matched",
            Self::MissingInLedger => "Missing in ledger",
            Self::MissingOnChain => "Missing on chain",
            Self::Mismatch => "Mismatch",
            Self::Duplicate => "Duplicate",
            Self::InTransit => "In transit",
            Self::NotCredited => "Not credited",
        }
    }
}

impl Cause {
    pub fn label(self) -> &'static str {
        match self {
            Self::NotBooked => "Not booked",
            Self::EventNotAcknowledged => "Event not yet acknowledged",
            Self::Overdue => "Did not clear",
            Self::HashUnknown => "Hash unknown",
            Self::NoSuchDeposit => "No such deposit",
            Self::KeyMissing => "Key missing",
            Self::OtherDay => "Belongs to another day",
            Self::StillConfirming => "Still confirming",
            Self::Held => "Held for review",
            Self::Rejected => "Rejected",
            Self::BelowMinimum => "Below the minimum",
            Self::Historical => "Before the cut-over",
            Self::Reorged => "Reorged",
            Self::WrongUser => "Wrong user",
            Self::WrongAsset => "Wrong asset",
            Self::WrongAddress => "Wrong address",
            Self::WrongChain => "Wrong chain",
            Self::FeeDeducted => "Fee deducted",
            Self::FeeNotDeducted => "Fee not deducted",
            Self::PowerOfTen => "Scaled by a power of ten",
            Self::DigitsLost => "Digits lost to a spreadsheet",
            Self::Rounded => "Rounded",
            Self::WrongSign => "Wrong sign",
            Self::AmountDiffers => "Amount differs",
            Self::SumDiffers => "Sum differs",
            Self::ValueDiffers => "Value differs",
            Self::CreditedTwice => "Credited twice",
            Self::BookedInAnotherWindow => "Booked on another day too",
            Self::CutOff => "Across the cut-off",
            Self::WithinTolerance => "Within tolerance",
            Self::Summed => "Summed by key",
        }
    }
}

impl Item {
    pub fn row(&self, side: Side) -> Option<&Located> {
        match side {
            Side::Chain => self.chain.as_ref(),
            Side::Ledger => self.ledger.as_ref(),
        }
    }

    /// By asset, what it adds to the ledger's total less the chain's.
    pub fn effects(&self) -> impl Iterator<Item = (&str, Decimal)> {
        // A duplicate's deposit is counted with its first booking, unless that is another window's.
        let is_counted_here = self.outcome != Outcome::Duplicate || self.cause == Some(Cause::BookedInAnotherWindow);
        let deposit = self.chain.as_ref().filter(|_| is_counted_here);
        [(deposit, true), (self.ledger.as_ref(), false)].into_iter().filter_map(|(row, is_deposit)| {
            let entry = &row.filter(|row| row.entry.standing == Standing::Counted)?.entry;
            let amount = entry.amount.unwrap_or_default();
            Some((entry.asset.as_str(), if is_deposit { -amount } else { amount }))
        })
    }

    /// The sum of its effects, unless they are on different assets.
    pub fn difference(&self) -> Option<Decimal> {
        self.effects()
            .map(Some)
            .reduce(|a, b| a.zip(b).filter(|(a, b)| a.0 == b.0).map(|(a, b)| (a.0, a.1 + b.1)))?
            .map(|(_, sum)| sum)
    }
}
