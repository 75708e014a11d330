//! A deposit indexer with built-in reconciliation.
//!
//! ```text
//! endpoints ─ rpc ─── evm, utxo ─ follow ── deposit ─ ledger ─ outbox ─► the platform
//!             pool,   fetch,      cursor,   policy,   entries  events
//!             quorum  prove and   forks,    states
//!                     extract     rescans      ├─ audit: the books against on-chain balances
//!      wallet ─ watched addresses              └─ export ─► reconcile ◄─ table ◄─ business files
//! ```
//!
//! Imports run one way, down the groups below.

// Plain types and settings.
pub mod config;
pub mod model;
pub mod profile;
pub mod progress;
pub mod source;
mod text;
pub mod watchdog;

// The outside: database, endpoints, files.
pub mod http;
pub mod rpc;
pub mod store;
pub mod table;

// The stages.
pub mod audit;
pub mod catalog;
pub mod closing;
pub mod deposit;
pub mod evm;
pub mod export;
pub mod follow;
pub mod keys;
pub mod lag;
pub mod lease;
pub mod ledger;
pub mod lookup;
pub mod outbox;
pub mod reconcile;
pub mod restore;
pub mod restrict;
pub mod retention;
pub mod sessions;
pub mod status;
pub mod sweep;
pub mod transfer;
pub mod treasury;
pub mod utxo;
pub mod wallet;
pub mod window;

// What drives them.
pub mod api;
pub mod cli;
pub mod console;
pub mod jobs;
pub mod service;
pub mod telemetry;
