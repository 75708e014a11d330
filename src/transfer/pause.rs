//! How far a channel is paused after a backup was restored.

use anyhow::Result;

use crate::store::{self, Tx, transfers::Recovery};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Paused {
    #[error("the channel is paused, as a backup was restored: an operator must run `chaintally transfer recover`")]
    Wholly,
    #[error("payouts are paused, as a backup was restored: an operator must run `chaintally transfer resume`")]
    Payouts,
}

impl Paused {
    pub(super) async fn of(tx: &mut Tx, channel: &str) -> Result<Option<Self>> {
        Ok(match store::transfers::recovery(tx, channel).await? {
            Recovery::Paused => Some(Self::Wholly),
            Recovery::Applied => Some(Self::Payouts),
            Recovery::Resumed => None,
        })
    }

    /// Whether the channel's records may lack transfers.
    pub async fn records_are_incomplete(tx: &mut Tx, channel: &str) -> Result<bool> {
        Ok(Self::of(tx, channel).await? == Some(Self::Wholly))
    }

    /// Fails while they may.
    pub async fn check_records(tx: &mut Tx, channel: &str) -> Result<()> {
        if Self::records_are_incomplete(tx, channel).await? { Err(Self::Wholly.into()) } else { Ok(()) }
    }
}
