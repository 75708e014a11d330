//! Plain types that every stage shares. Nothing here does I/O.

mod address;
mod alert;
mod amount;
mod chain;
mod deposit;
mod transfer;

pub use address::{TypedAddress, Xpub};
pub use alert::{Alert, AlertKind};
pub use alloy::primitives::{Address, B256 as Hash};
pub use amount::{Amount, AmountError, Balance};
pub use chain::{AssetId, BlockRef, ChainId, Finality, Header, Scope, SourceMode};
pub use deposit::{Deposit, DepositId, DepositState, Verdict};
pub use transfer::{Block, Span, Transfer, TransferKind};
