//! Transfers to and from partner systems, which move money exactly once or not at all.
//!
//! ```text
//! pay      freeze ─► call ─┬─ succeeded ─► capture
//!                     ▲    ├─ refused ───► release
//!          compensate └────┴─ anything else: unknown, and the funds stay frozen
//! receive  verify ─► the first outcome of this serial, or decide one ─► sign
//! compare  totals, tree, statement ─► the lines that differ ─► reconcile ─► follow up those in flight
//! recover  a restored backup ─► pause ─► book what only the partner's statement has ─► resume payouts
//! ```

mod books;
mod channels;
mod clerk;
pub mod compare;
mod compensate;
mod follow_up;
pub mod keys;
mod link;
pub mod matched;
pub mod outgoing;
pub mod pause;
pub mod pay;
mod receive;
pub mod recover;
pub mod repay;
mod route;
mod serve;
pub mod signature;
pub mod statement;
pub mod tree;
mod view;

pub use channels::Channels;
pub use compensate::{retry_due, watch};
pub use follow_up::follow_up;
pub use link::Link;
pub use receive::refuse;
pub use route::Route;
pub use serve::answer;
pub use view::TransferView;
