//! What a lookup can say about one payment.

use serde::Serialize;
use utoipa::ToSchema;

use crate::deposit::DepositView;

#[derive(Debug, Serialize, ToSchema)]
pub struct Finding {
    pub chain: String,
    pub block_number: u64,
    pub outcome: Outcome,
    pub explanation: String,
    /// The payment, where there is one and it is not a deposit.
    pub payment: Option<Payment>,
    pub deposit: Option<DepositView>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Payment {
    pub address: String,
    pub user_id: String,
    /// Null for the native coin.
    pub contract: Option<String>,
    /// In base units, as an unlisted token's decimals are not known.
    pub amount_raw: String,
}

// Findings are sorted in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    OtherChain,
    UnlistedToken,
    NotIndexedYet,
    NotScanned,
    Held,
    Rejected,
    BelowMinimum,
    Ignored,
    Historical,
    Reorged,
    Pending,
    Credited,
    Internal,
    Failed,
    NotOurAddress,
    NoTransfer,
    NotFound,
}
