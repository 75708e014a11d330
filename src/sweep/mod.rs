//! Moves credited funds from deposit addresses to the treasury. Only this module signs.
//!
//! ```text
//! holdings ─► plan ─► open sweeps ─► drive ─► signer ─► stored ─► sent
//!                          ▲                    │ guard: mandates, spending log
//!                          └─ conclude ◄─ the follower's movements
//! ```
//!
//! The database, the configuration and the endpoints decide what is attempted. What may be signed is
//! decided by the approvers' signatures and the sweeper's own log alone.
//!
//! That is for EVM chains. In the Bitcoin family, `psbt` writes a transaction for an outside signer.

mod conclude;
mod drive;
mod fees;
mod flight;
mod guard;
mod holdings;
pub mod mandate;
mod opening;
pub mod plan;
pub mod psbt;
mod queue;
mod signer;
pub mod standing;
mod sweeper;

pub use guard::Guard;
pub use signer::{Keys, gas_wallet};
pub use sweeper::Sweeper;
