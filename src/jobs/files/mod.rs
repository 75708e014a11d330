//! Moves files to and from a folder, here or on a server. Nothing half-written is read, or shown to a reader.

mod folder;
mod ftp;
mod local;
mod sftp;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tokio::{fs::File, io::AsyncWriteExt};

use self::folder::{Folder, Stamp};
use super::Wait;
use crate::{
    config::{Job, Place},
    model::FileName,
};

/// A file to deliver, and the name to give it.
pub struct Output {
    pub path: PathBuf,
    pub name: String,
}

async fn open(place: &Place) -> Result<Box<dyn Folder>> {
    Ok(match place {
        Place::Local(path) => Box::new(local::Local::open(path)?),
        Place::Ftp(settings) => Box::new(ftp::Ftp::open(settings).await?),
        Place::Sftp(settings) => Box::new(sftp::Sftp::open(settings).await?),
    })
}

/// Copies a file into the folder `into`, or fails with [`Wait`] if it is missing or still growing.
pub async fn fetch(place: &Place, job: &Job, name: &FileName, into: &Path) -> Result<PathBuf> {
    let fetch = async {
        let mut folder = open(place).await?;
        let (name, stamp) = find(&mut *folder, job, name).await?;
        let unfinished = |why: &str| Wait::ForFile(format!("{name} {why}"));
        if let Some(marker) = job.done_suffix.as_ref().map(|suffix| format!("{name}{suffix}"))
            && folder.stamp(&marker).await?.is_none()
        {
            Err(unfinished(&format!("has no {marker} beside it yet")))?;
        }
        ensure!(stamp.bytes > 0, unfinished("is empty"));

        tokio::time::sleep(job.quiet).await;
        ensure!(folder.stamp(&name).await?.as_ref() == Some(&stamp), unfinished("is still being written"));
        let path = into.join(&name);
        let mut copy = File::create(&path).await?;
        folder.download(&name, &mut copy).await?;
        copy.flush().await?;
        ensure!(folder.stamp(&name).await?.as_ref() == Some(&stamp), unfinished("is still being written"));
        let received = copy.metadata().await?.len();
        ensure!(received == stamp.bytes, "the transfer ended after {received} of {} bytes", stamp.bytes);
        Ok(path)
    };
    fetch.await.with_context(|| format!("cannot fetch {name} from {}", describe(place)))
}

async fn find(folder: &mut dyn Folder, job: &Job, name: &FileName) -> Result<(String, Stamp)> {
    for spelling in job.spellings(name.as_str()) {
        if let Some(stamp) = folder.stamp(&spelling).await? {
            return Ok((spelling, stamp));
        }
    }
    Err(Wait::ForFile(format!("{name} has not arrived")).into())
}

/// Uploads each file under a hidden name, then gives it its own.
pub async fn deliver(place: &Place, files: &[Output]) -> Result<()> {
    let deliver = async {
        let mut folder = open(place).await?;
        for Output { path, name } in files {
            let (mut file, hidden) =
                (File::open(path).await?, format!(".chaintally-{:016x}.part", rand::random::<u64>()));
            let put = async {
                folder.upload(&mut file, &hidden).await?;
                let (sent, stored) = (file.metadata().await?.len(), folder.stamp(&hidden).await?);
                // A drop box may hide what it is given.
                ensure!(stored.is_none_or(|stored| stored.bytes == sent), "it was not stored whole");
                folder.rename(&hidden, name).await
            };
            if let Err(error) = put.await {
                // What failed the upload may well fail this too, and is the error worth telling.
                let _ = folder.remove(&hidden).await;
                return Err(error.context(name.clone()));
            }
        }
        Ok(())
    };
    deliver.await.with_context(|| format!("cannot deliver to {}", describe(place)))
}

fn describe(place: &Place) -> String {
    let (protocol, server) = match place {
        Place::Local(path) => return path.display().to_string(),
        Place::Ftp(ftp) => (if ftp.tls { "FTPS" } else { "FTP" }, &ftp.server),
        Place::Sftp(sftp) => ("SFTP", &sftp.server),
    };
    format!("the {protocol} server {}:{}", server.host, server.port)
}
