//! The real binary against a real node.

mod addresses;
mod audit;
mod bad_input;
mod crashes;
mod deposits;
mod doubtful_ledgers;
mod endpoints;
mod identity;
mod init;
mod reconcile;
mod reorgs;
mod rescan;
mod service;
