//! What every kind of folder can do, here or on a server.

use anyhow::Result;
use async_trait::async_trait;
use tokio::fs::File;

/// Names given to it are plain: they come from a [`FileName`].
#[async_trait]
pub(super) trait Folder: Send {
    /// `None` if there is no such file.
    async fn stamp(&mut self, name: &str) -> Result<Option<Stamp>>;
    async fn download(&mut self, name: &str, to: &mut File) -> Result<()>;
    async fn upload(&mut self, from: &mut File, name: &str) -> Result<()>;
    /// Replaces `to` if it exists.
    async fn rename(&mut self, from: &str, to: &str) -> Result<()>;
    async fn remove(&mut self, name: &str) -> Result<()>;
}

/// Changes when a file is written to.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    pub(super) bytes: u64,
    pub(super) modified: String,
}

pub(super) const CHUNK_BYTES: usize = 1 << 20;
pub(super) const NOT_A_FILE: &str = "it is a link or a folder, and only plain files are read";
