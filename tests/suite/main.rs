//! The integration tests: one binary, with a module for each subject. `scripts/test` starts what they need.

#[macro_use]
pub mod support;

#[path = "../chain/mod.rs"]
pub mod chain;

mod api;
mod closing;
mod cluster;
mod console;
mod contracts;
mod e2e;
mod endpoints;
mod events;
mod harness;
mod hostile;
mod jobs;
mod monitoring;
mod reconcile;
mod simulation;
mod store;
mod sweep;
mod transfer;
mod utxo;
mod wire;
