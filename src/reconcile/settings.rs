//! What a run may use, and how it is stopped.

use std::path::{Path, PathBuf};

use anyhow::Result;
use tokio_util::sync::CancellationToken;

pub const DEFAULT_MEMORY_LIMIT: u64 = 1 << 30;
/// What buffers and reports take however few rows stay in memory.
pub const WORKING_MEMORY: u64 = 128 << 20;

#[derive(Debug, thiserror::Error)]
#[error("the reconciliation was stopped before it was complete")]
pub struct Stopped;

#[derive(Clone)]
pub struct Settings {
    /// Where nameless temporary files go.
    pub scratch: PathBuf,
    /// In bytes. What is kept of each row goes to disk beyond it.
    pub memory_limit: u64,
    /// Whether exact matches are streamed too, and not only counted.
    pub every_row: bool,
    /// Whether those then have only their `ledger_line`, which spares reading both rows again.
    pub brief_matches: bool,
    /// Once it is cancelled, the run ends with [`Stopped`].
    pub stop: CancellationToken,
}

impl Settings {
    pub fn new(scratch: &Path) -> Self {
        Self {
            scratch: scratch.into(),
            memory_limit: DEFAULT_MEMORY_LIMIT,
            every_row: false,
            brief_matches: false,
            stop: CancellationToken::new(),
        }
    }

    pub(super) fn memory_for_rows(&self) -> u64 {
        self.memory_limit.saturating_sub(WORKING_MEMORY)
    }

    pub(super) fn check_stop(&self) -> Result<()> {
        if self.stop.is_cancelled() { Err(Stopped.into()) } else { Ok(()) }
    }
}
