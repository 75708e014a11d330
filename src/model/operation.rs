//! What a book of record is asked to do with a user's funds, and what came of it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};
use utoipa::ToSchema;

use super::{Amount, Funds, Stake};

/// Chosen by the caller, so that a repeat can be told from a new request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OperationId {
    /// Who chose it. Each origin has its own ids, and resolves only its own freezes.
    pub origin: String,
    pub id: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub id: OperationId,
    pub kind: OperationKind,
    pub stake: Stake,
    pub amount: Amount,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum OperationKind {
    Debit,
    AdjustUp,
    AdjustDown,
    Freeze,
}

/// An instruction, and its outcome for good.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operation {
    pub instruction: Instruction,
    pub reason: String,
    pub actor: String,
    /// Why it moved nothing, if it did not.
    pub declined: Option<Decline>,
    pub after: Funds,
    pub decided_at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Decline {
    AccountFrozen,
    /// The user owes something, in this asset or another.
    NegativeBalance,
    InsufficientFunds,
}

/// What holds a part of a frozen balance.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Freeze {
    pub id: OperationId,
    pub stake: Stake,
    pub amount: Amount,
    pub reason: String,
    pub state: FreezeState,
    /// The rest went back to the user.
    pub captured: Amount,
    pub frozen_at: Timestamp,
    pub resolved_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FreezeState {
    Open,
    Captured,
    Released,
}
