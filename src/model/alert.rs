//! Conditions that an operator should know about.

use serde::Serialize;

/// How the reason begins for which `restored` halts a chain.
pub const RESTORE_HALT: &str = "a backup was restored";

/// One condition on one chain. It is raised once and stays open while it holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema)]
pub struct Alert {
    pub kind: AlertKind,
    /// Tells apart alerts of one kind: an endpoint's name, an asset. May be empty.
    pub subject: String,
    /// What happened and what to do. Never holds an endpoint's URL.
    pub message: String,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    utoipa::ToSchema,
    strum::Display,
    strum::EnumString,
    strum::EnumIter,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AlertKind {
    /// An endpoint left the quorum: unreachable, stale or on another chain.
    EndpointDown,
    /// Endpoints told different stories, whether or not a majority settled it.
    Disagreement,
    /// Recomputation fails, and the chain goes on because endpoints agree.
    Unverified,
    /// No endpoint serves traces, so payments made by contracts are not seen.
    NoTraces,
    /// The chain cannot advance or credit for now.
    Paused,
    /// The chain waits for an operator.
    Halted,
    /// A deposit has been pending for a day.
    PendingTooLong,
    /// Transfers to a partner have been in flight for long.
    TransferStuck,
    /// An audit found the books and the chain apart.
    AuditDrift,
    GasWalletLow,
    /// Sweeps have failed, or are not getting mined.
    SweepStuck,
}

impl AlertKind {
    /// Whether the chain's follower raises and clears it.
    pub fn is_followers(self) -> bool {
        use AlertKind::*;
        matches!(self, EndpointDown | Disagreement | Unverified | NoTraces | Paused | Halted | PendingTooLong)
    }
}

impl Alert {
    pub fn new(kind: AlertKind, subject: impl Into<String>, message: impl Into<String>) -> Self {
        Self { kind, subject: subject.into(), message: message.into() }
    }

    pub fn halted(why: &str) -> Self {
        Self::new(AlertKind::Halted, if why.starts_with(RESTORE_HALT) { "restore" } else { "" }, why)
    }

    /// The chain cannot advance: for a reason of chaintally's own, or else for one of its endpoints.
    pub fn paused(is_own_fault: bool, message: impl Into<String>) -> Self {
        Self::new(AlertKind::Paused, if is_own_fault { "chaintally" } else { "" }, message)
    }
}
