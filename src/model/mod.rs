//! Plain types that every stage shares. Nothing here does I/O.

mod act;
mod address;
mod alert;
mod amount;
mod chain;
mod deposit;
mod event;
mod key;
mod ledger;
mod movement;
mod operation;
mod partner;
mod refusal;
mod sweep;
mod task;
mod transfer;
mod user;

pub use act::Act;
pub use address::{DEPOSIT_ACCOUNT, TypedAddress, Xpub, address_of};
pub use alert::{Alert, AlertKind};
pub use alloy::primitives::{Address, B256 as Hash};
pub use amount::{Amount, AmountError, Balance};
pub use chain::{AssetId, BlockRef, ChainId, Checkpoint, Finality, Header, Scope, SourceMode};
pub use deposit::{Deposit, DepositId, DepositState, Verdict};
pub use event::Event;
pub use key::{ApiKey, Role};
pub use ledger::{Account, Entry, EntryKind, Funds, Stake};
pub use movement::{Direction, Movement};
pub use operation::{Decline, Freeze, FreezeState, Instruction, Operation, OperationId, OperationKind};
pub use partner::{Flow, PartnerTransfer, RefusalCode, Settlement, StatementLine, Terms, TransferStatus, check_code};
pub use refusal::Refusal;
pub use sweep::{Attempt, Committee, GasPrice, Payment, Sweep, SweepOutcome, SweepState};
pub use task::{FileName, Task, TaskState, Trigger};
pub use transfer::{Block, Span, Transfer, TransferKind};
pub use user::{check_name, check_user_id};
