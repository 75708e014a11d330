//! Transfers between this ledger and a partner's.

use clap::ValueEnum;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};
use utoipa::ToSchema;

use super::{Amount, Refusal, check_name};

/// What the payer asks for. It is the body of the request, and the same on every attempt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Terms {
    pub payer_serial: String,
    /// By the payer's clock. It puts the transfer in the same window on both sides.
    #[serde(rename = "time_ms", with = "jiff::fmt::serde::timestamp::millisecond::required")]
    pub time: Timestamp,
    pub from: String,
    pub to: String,
    /// The channel's code for it.
    pub asset: String,
    /// In whole units, as the two sides may keep different decimals.
    pub amount: String,
}

/// The payee's answer, which is given once and for good.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Settlement {
    Succeeded { payee_serial: String },
    Refused { code: RefusalCode },
}

/// The agreed list. A reply with any other code releases nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RefusalCode {
    UnknownAccount,
    AccountFrozen,
    AssetNotAllowed,
    AmountTooPrecise,
    LimitExceeded,
    /// A person or a risk rule said no.
    Declined,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Flow {
    /// We pay.
    Out,
    In,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema, Display, EnumString, ValueEnum,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TransferStatus {
    /// In flight: the payer does not know the outcome yet.
    Pending,
    Succeeded,
    Refused,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PartnerTransfer {
    pub channel: String,
    pub flow: Flow,
    pub terms: Terms,
    /// None while it is in flight.
    pub settlement: Option<Settlement>,
    pub settled_at: Option<Timestamp>,
    /// The platform's idempotency key, for a transfer that we pay, unless a statement brought it back.
    pub request_id: Option<String>,
    /// Those whose outcome stayed unknown.
    pub attempts: u64,
    pub last_error: Option<String>,
    pub next_attempt_at: Option<Timestamp>,
}

/// A transfer as a statement lists it. Refused ones moved nothing, and are left out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StatementLine {
    pub payer_serial: String,
    /// Empty while it is in flight.
    pub payee_serial: String,
    pub time_ms: u64,
    pub from: String,
    pub to: String,
    pub asset: String,
    pub amount: String,
    pub status: TransferStatus,
}

impl Terms {
    /// The most digits that an amount has on either side of its point.
    pub const DIGITS: u8 = 36;

    pub fn check(&self) -> Result<(), Refusal> {
        check_code("serial", &self.payer_serial)?;
        check_code("asset", &self.asset)?;
        check_name("paying account", &self.from)?;
        check_name("receiving account", &self.to)?;
        Refusal::unless(self.time >= Timestamp::UNIX_EPOCH, || "time_ms is negative".into())?;
        let whole_digits = self.amount.find('.').unwrap_or(self.amount.len());
        let plain = Amount::from_decimal(&self.amount, Self::DIGITS)
            .is_ok_and(|amount| !amount.is_zero() && amount.to_decimal(Self::DIGITS) == self.amount);
        Refusal::unless(plain && whole_digits <= Self::DIGITS.into(), || {
            "the amount must be above zero, without spare zeros, and have at most 36 digits on each side".into()
        })
    }
}

/// Serials, asset codes and parties' ids go into headers and files as they are.
pub fn check_code(what: &str, code: &str) -> Result<(), Refusal> {
    let plain = code.starts_with(|c: char| c.is_ascii_alphanumeric())
        && code.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    Refusal::unless(plain && code.len() <= 64, || {
        format!("the {what} {code:?} must be 1 to 64 letters, digits and `._-`, and start with a letter or digit")
    })
}

impl PartnerTransfer {
    /// One that was never in flight here.
    pub fn settled(channel: &str, flow: Flow, terms: Terms, settlement: Settlement, at: Timestamp) -> Self {
        Self {
            channel: channel.into(),
            flow,
            terms,
            settlement: Some(settlement),
            settled_at: Some(at),
            request_id: None,
            attempts: 0,
            last_error: None,
            next_attempt_at: None,
        }
    }

    /// As a statement lists it, if one does.
    pub fn line(&self) -> Option<StatementLine> {
        let Terms { payer_serial, time, from, to, asset, amount } = self.terms.clone();
        let (payee_serial, status) = (self.payee_serial().unwrap_or_default(), self.status());
        let time_ms = time.as_millisecond().cast_unsigned();
        let line = StatementLine { payer_serial, payee_serial, time_ms, from, to, asset, amount, status };
        (status != TransferStatus::Refused).then_some(line)
    }

    pub fn status(&self) -> TransferStatus {
        match self.settlement {
            None => TransferStatus::Pending,
            Some(Settlement::Succeeded { .. }) => TransferStatus::Succeeded,
            Some(Settlement::Refused { .. }) => TransferStatus::Refused,
        }
    }

    pub fn payee_serial(&self) -> Option<String> {
        let Some(Settlement::Succeeded { payee_serial }) = &self.settlement else { return None };
        Some(payee_serial.clone())
    }

    pub fn refusal(&self) -> Option<RefusalCode> {
        let Some(Settlement::Refused { code }) = self.settlement else { return None };
        Some(code)
    }
}

impl StatementLine {
    pub const COLUMNS: [&str; 8] =
        ["payer_serial", "payee_serial", "time_ms", "from", "to", "asset", "amount", "status"];

    /// In the order of [`Self::COLUMNS`].
    pub fn cells(self) -> [String; 8] {
        let Self { payer_serial, payee_serial, time_ms, from, to, asset, amount, status } = self;
        [payer_serial, payee_serial, time_ms.to_string(), from, to, asset, amount, status.to_string()]
    }
}
