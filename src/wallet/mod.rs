//! Deposit addresses, and the wallet they come from.
//!
//! An address has one owner. It is watched from the commit that stores it, which comes before anyone is told of it.

mod import;
mod issue;
mod reissue;
pub mod seal;
pub mod seed;

pub use import::{Claim, Imported, import, read_import_file};
pub use issue::{Issued, issue, skip_indexes};
pub use reissue::reissue;
