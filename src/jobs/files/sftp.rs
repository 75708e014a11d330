//! A folder on an SFTP server, reached through the system's `ssh`, which checks the host key.

use std::{
    fs::Permissions,
    io::Write,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    pin::pin,
    process::Stdio,
};

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use openssh_sftp_client::{Error, SftpOptions, error::SftpErrorKind, file::TokioCompatFile};
use tempfile::TempPath;
use tokio::{
    fs::File,
    io::{BufReader, copy_buf},
    process::{Child, Command},
};

use super::folder::{CHUNK_BYTES, Folder, NOT_A_FILE, Stamp};
use crate::config;

const OPTIONS: [&str; 7] = [
    "StrictHostKeyChecking=yes",
    "UpdateHostKeys=no",
    "ConnectTimeout=60",
    "ServerAliveInterval=15",
    "ServerAliveCountMax=4",
    "NumberOfPasswordPrompts=1",
    "LogLevel=ERROR",
];
/// The password reaches `ssh` through the environment, never through a file or a command line.
const ASKPASS: &str = "#!/bin/sh\nprintf '%s\\n' \"$CHAINTALLY_SSH_PASSWORD\"\n";

pub struct Sftp {
    session: openssh_sftp_client::Sftp,
    folder: PathBuf,
    _ssh: Child,
}

impl Sftp {
    pub async fn open(settings: &config::Sftp) -> Result<Self> {
        let (mut command, _askpass) = command(settings)?;
        let mut ssh = command.spawn().context("cannot run `ssh`: install OpenSSH's client")?;
        let (input, output) = ssh.stdin.take().zip(ssh.stdout.take()).expect("both are piped");
        let Ok(session) = openssh_sftp_client::Sftp::new(input, output, SftpOptions::default()).await else {
            let said = ssh.wait_with_output().await?.stderr;
            let said = String::from_utf8_lossy(&said);
            let last_lines: Vec<_> = said.lines().rev().take(2).collect();
            bail!("ssh says: {}", last_lines.into_iter().rev().collect::<Vec<_>>().join(" "));
        };
        let folder = PathBuf::from(settings.server.folder.as_deref().unwrap_or("."));
        session.fs().metadata(&folder).await.with_context(|| format!("cannot enter {}", folder.display()))?;
        Ok(Self { session, folder, _ssh: ssh })
    }
}

fn command(settings: &config::Sftp) -> Result<(Command, Option<TempPath>)> {
    let (server, mut ssh) = (&settings.server, Command::new("ssh"));
    // No configuration file, so that none can turn the check off.
    ssh.args(["-F", "none", "-l", &server.user, "-p", &server.port.to_string()]);
    ssh.args(OPTIONS.iter().flat_map(|option| ["-o", option]));
    if let Some(path) = &settings.known_hosts {
        ssh.args(["-o", "GlobalKnownHostsFile=/dev/null", "-o", &format!("UserKnownHostsFile={}", quoted(path))]);
    }
    if let Some(path) = &settings.key_file {
        ssh.args(["-o", "IdentitiesOnly=yes", "-o", &format!("IdentityFile={}", quoted(path))]);
    }
    let mut askpass = None;
    if let Some(password) = &server.password {
        let mut script = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempfile()?;
        script.write_all(ASKPASS.as_bytes())?;
        ssh.env("SSH_ASKPASS", askpass.insert(script.into_temp_path())).env("SSH_ASKPASS_REQUIRE", "force");
        ssh.env("CHAINTALLY_SSH_PASSWORD", password.expose());
    } else {
        ssh.args(["-o", "BatchMode=yes"]);
    }
    ssh.args(["-s", "--", &server.host, "sftp"]);
    ssh.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    Ok((ssh, askpass))
}

/// As an option's value, in which a space would separate and `%` expand.
fn quoted(path: &Path) -> String {
    format!("\"{}\"", path.display().to_string().replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%"))
}

#[async_trait]
impl Folder for Sftp {
    async fn stamp(&mut self, name: &str) -> Result<Option<Stamp>> {
        let metadata = match self.session.fs().symlink_metadata(self.folder.join(name)).await {
            Err(Error::SftpError(SftpErrorKind::NoSuchFile, _)) => return Ok(None),
            metadata => metadata?,
        };
        ensure!(metadata.file_type().is_none_or(|kind| kind.is_file()), NOT_A_FILE);
        let bytes = metadata.len().context("the server does not tell a file's size")?;
        Ok(Some(Stamp { bytes, modified: format!("{:?}", metadata.modified()) }))
    }

    async fn download(&mut self, name: &str, to: &mut File) -> Result<()> {
        let file = TokioCompatFile::new(self.session.open(self.folder.join(name)).await?);
        copy_buf(&mut BufReader::with_capacity(CHUNK_BYTES, pin!(file)), to).await?;
        Ok(())
    }

    async fn upload(&mut self, from: &mut File, name: &str) -> Result<()> {
        let file = self.session.create(self.folder.join(name)).await?;
        copy_buf(&mut BufReader::with_capacity(CHUNK_BYTES, from), &mut pin!(TokioCompatFile::new(file.clone())))
            .await?;
        Ok(file.close().await?)
    }

    async fn rename(&mut self, from: &str, to: &str) -> Result<()> {
        // The protocol's own rename does not replace.
        if !self.session.support_posix_rename() && self.stamp(to).await?.is_some() {
            self.remove(to).await?;
        }
        Ok(self.session.fs().rename(self.folder.join(from), self.folder.join(to)).await?)
    }

    async fn remove(&mut self, name: &str) -> Result<()> {
        Ok(self.session.fs().remove_file(self.folder.join(name)).await?)
    }
}
