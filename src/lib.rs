//! A deposit indexer with built-in reconciliation.

pub mod config;

pub mod evm;

pub mod model;

pub mod profile;

pub mod source;

pub mod wallet;
