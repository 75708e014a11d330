//! Deposit addresses, and the wallet they come from.

pub mod seal;
pub mod seed;
