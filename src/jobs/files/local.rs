//! A folder on this machine.

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use async_trait::async_trait;
use rustix::fs::{Mode, OFlags};
use tokio::{
    fs::{self, File},
    io::{BufReader, copy_buf},
};

use super::folder::{CHUNK_BYTES, Folder, NOT_A_FILE, Stamp};

pub struct Local(PathBuf);

impl Local {
    /// Does not create it: a volume that is not mounted must not swallow results.
    pub fn open(path: &Path) -> Result<Self> {
        ensure!(path.is_dir(), "there is no such folder: create it, or correct `folder`");
        Ok(Self(path.into()))
    }
}

#[async_trait]
impl Folder for Local {
    async fn stamp(&mut self, name: &str) -> Result<Option<Stamp>> {
        let metadata = match fs::symlink_metadata(self.0.join(name)).await {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            metadata => metadata?,
        };
        ensure!(metadata.is_file(), NOT_A_FILE);
        Ok(Some(Stamp { bytes: metadata.len(), modified: format!("{:?}", metadata.modified()?) }))
    }

    async fn download(&mut self, name: &str, to: &mut File) -> Result<()> {
        let file =
            rustix::fs::open(self.0.join(name), OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?;
        copy_buf(&mut BufReader::with_capacity(CHUNK_BYTES, File::from_std(file.into())), to).await?;
        Ok(())
    }

    async fn upload(&mut self, from: &mut File, name: &str) -> Result<()> {
        let mut file = File::create_new(self.0.join(name)).await?;
        copy_buf(&mut BufReader::with_capacity(CHUNK_BYTES, from), &mut file).await?;
        Ok(file.sync_all().await?)
    }

    async fn rename(&mut self, from: &str, to: &str) -> Result<()> {
        fs::rename(self.0.join(from), self.0.join(to)).await?;
        Ok(File::open(&self.0).await?.sync_all().await?)
    }

    async fn remove(&mut self, name: &str) -> Result<()> {
        Ok(fs::remove_file(self.0.join(name)).await?)
    }
}
