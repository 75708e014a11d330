//! A deposit's life, from the transfer that a follower found to its credit, and back on a reorg.
//!
//! ```text
//! pending ─► credited ─► reversed     a reorg took a credited deposit
//!    ├─► held ─► credited | rejected  a risk rule; a person decides
//!    └─► ignored | historical         a person may still credit it
//! any state without a credit ─► orphaned
//! ```
//!
//! Every change goes through a [`Journal`], which writes state, history, entries and events together.

mod arrival;
mod blocklist;
mod journal;
pub mod outputs;
mod policy;
pub mod review;
mod settle;
mod states;
pub mod unexplained;
mod velocity;
mod view;

pub use arrival::{Sighting, record, sight};
pub use blocklist::{BlockedSenders, Blocklist};
pub use journal::Journal;
pub use settle::settle;
pub use view::DepositView;
