//! The vocabulary of the double-entry ledger.

use serde::Serialize;

use super::{Amount, AssetId, Balance, ChainId};

/// One user's stake in one asset.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Stake {
    pub user_id: String,
    pub chain: ChainId,
    pub asset: AssetId,
}

/// Accounts are per chain and asset. Only `Available` and `Frozen` are per user and keep a balance row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, utoipa::ToSchema, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Account {
    /// What has arrived at deposit addresses.
    Custody,
    Available,
    Frozen,
    /// Confirmed, and not credited.
    Suspense,
    Fees,
    /// What the platform has debited or captured from users.
    Platform,
    /// What partners owe for transfers.
    Partner,
    /// What partners have paid of that, less what we have paid them.
    Repayments,
    /// The other side of corrections.
    Adjustments,
    /// What sweeps have delivered.
    Treasury,
    /// What sweeps and their top-ups have paid the chain.
    Gas,
    /// Where top-ups and their gas come from.
    GasWallet,
    /// What tokens have kept of a sweep.
    TokenFees,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, utoipa::ToSchema, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum EntryKind {
    Deposit,
    Reversal,
    Debit,
    Adjustment,
    /// A partner paid the user.
    Transfer,
    Freeze,
    Capture,
    Release,
    Sweep,
}

/// Moves `amount` out of the `debit` account and into the `credit` account.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub stake: Stake,
    pub debit: Account,
    pub credit: Account,
    pub amount: Amount,
    pub kind: EntryKind,
    /// What caused it, such as a deposit's id.
    pub reference: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Funds {
    /// Negative when a reorg took back what was already spent.
    pub available: Balance,
    pub frozen: Balance,
}

impl Stake {
    /// For entries between the house's own accounts. No user has an empty id.
    pub fn of_house(chain: ChainId, asset: AssetId) -> Self {
        Self { user_id: String::new(), chain, asset }
    }
}

impl Funds {
    pub fn total(self) -> Balance {
        self.available + self.frozen
    }

    pub fn apply(&mut self, entry: &Entry) {
        let amount = Balance::from(entry.amount);
        for (account, change) in [(entry.debit, -amount), (entry.credit, amount)] {
            match account {
                Account::Available => self.available += change,
                Account::Frozen => self.frozen += change,
                _ => {}
            }
        }
    }
}
