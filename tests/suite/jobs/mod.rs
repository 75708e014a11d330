//! Reconciliation jobs, through the real binary and against real FTP, SFTP and database servers.

pub mod support;

mod compensation;
mod data_reconcile;
mod files;
mod queries;
mod scheduled;
mod triggers;
