//! What a task read and wrote, kept with digests. No attempt overwrites another's files.
//!
//! ```text
//! archive/JOB/DATE_TASK/upload/      the file that came with the request
//!                      /ATTEMPT/     business/  bc/  result/  SHA256SUMS
//! ```

use std::{
    fs::{self, File},
    io::{Read, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use jiff::tz::TimeZone;
use rayon::prelude::*;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::{config::Config, model::Task};

pub const LEDGER: &str = "business";
pub const CHAIN: &str = "bc";
pub const RESULTS: &str = "result";

#[derive(Debug, Serialize)]
pub struct Archived {
    /// Relative to the attempt's folder.
    pub path: String,
    pub bytes: u64,
    pub sha256: String,
}

pub fn task_folder(config: &Config, task: &Task) -> PathBuf {
    let zone = config.job_named(&task.job).map_or(TimeZone::UTC, |job| job.time_zone.clone());
    config.tasks.archive.join(&task.job).join(format!("{}_{}", zone.to_datetime(task.window_start).date(), task.id))
}

/// How the database names a path in the archive.
pub fn relative(config: &Config, path: &Path) -> String {
    path.strip_prefix(&*config.tasks.archive).unwrap_or(path).display().to_string()
}

pub fn upload(config: &Config, task: &Task) -> PathBuf {
    task_folder(config, task).join("upload").join(task.file_name.as_str())
}

pub async fn keep_upload(config: &Config, task: &Task, source: &Path) -> Result<()> {
    let mut source =
        tokio::fs::File::open(source).await.with_context(|| format!("cannot open {}", source.display()))?;
    let path = upload(config, task);
    let keep = async {
        tokio::fs::create_dir_all(path.parent().expect("it is in a folder")).await?;
        let mut copy = tokio::fs::File::create(&path).await?;
        tokio::io::copy_buf(&mut tokio::io::BufReader::with_capacity(1 << 20, &mut source), &mut copy).await?;
        copy.sync_all().await
    };
    keep.await.with_context(|| format!("cannot copy the file to {}", path.display()))
}

/// Makes the empty folders of the task's present attempt.
pub fn begin(config: &Config, task: &Task) -> Result<PathBuf> {
    let folder = task_folder(config, task).join(task.attempt.to_string());
    for part in [LEDGER, CHAIN, RESULTS] {
        fs::create_dir_all(folder.join(part)).with_context(|| format!("cannot create {}", folder.display()))?;
    }
    Ok(folder)
}

/// Puts the attempt's files on disk, and lists them in a file that `sha256sum -c` checks.
pub fn seal(folder: &Path) -> Result<Vec<Archived>> {
    let mut paths = Vec::new();
    for part in [LEDGER, CHAIN, RESULTS] {
        for entry in fs::read_dir(folder.join(part))? {
            let entry = entry?;
            if entry.file_type()?.is_file() {
                paths.push(format!("{part}/{}", entry.file_name().display()));
            }
        }
    }
    paths.sort();
    let files = paths.into_par_iter().map(|path| digest(folder, path)).collect::<Result<Vec<_>>>()?;
    let mut sums = File::create(folder.join("SHA256SUMS"))?;
    files.iter().try_for_each(|file| writeln!(sums, "{}  {}", file.sha256, file.path))?;
    sums.sync_all()?;
    Ok(files)
}

fn digest(folder: &Path, path: String) -> Result<Archived> {
    let (mut file, mut hasher, mut buffer) = (File::open(folder.join(&path))?, Sha256::new(), vec![0; 1 << 18]);
    while let length @ 1.. = file.read(&mut buffer)? {
        hasher.update(&buffer[..length]);
    }
    file.sync_all()?;
    Ok(Archived { path, bytes: file.metadata()?.len(), sha256: alloy::hex::encode(hasher.finalize()) })
}
