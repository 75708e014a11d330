//! Where a job fetches its files, or delivers its results.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use encoding_rs::{Encoding, UTF_8};
use serde::Deserialize;
use url::Url;

use super::{Expanded, Secret};

#[derive(Clone, Debug)]
pub enum Place {
    Local(PathBuf),
    Ftp(Ftp),
    Sftp(Sftp),
}

#[derive(Clone, Debug)]
pub struct Server {
    pub host: String,
    pub port: u16,
    pub user: String,
    pub password: Option<Secret>,
    /// Where the login leads, unless given.
    pub folder: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Ftp {
    pub server: Server,
    pub tls: bool,
    /// The certificates to trust in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// Of file names.
    pub encoding: &'static Encoding,
}

#[derive(Clone, Debug)]
pub struct Sftp {
    pub server: Server,
    pub key_file: Option<PathBuf>,
    /// In place of the user's and the system's.
    pub known_hosts: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Section {
    folder: Option<Expanded<String>>,
    server: Option<Expanded<Secret>>,
    user: Option<Expanded<String>>,
    password: Option<Expanded<Secret>>,
    ca_file: Option<Expanded<PathBuf>>,
    name_encoding: Option<String>,
    key_file: Option<Expanded<PathBuf>>,
    known_hosts: Option<Expanded<PathBuf>>,
}

const SERVER_FORM: &str = "server must be ftp://, ftps:// or sftp://, a host and perhaps a port: \
    `user`, `password` and `folder` have keys of their own";

impl Section {
    pub(super) fn check(self, base: &Path) -> Result<Place> {
        let url = self.server.as_ref().map(|server| Url::parse(server.expose())).transpose().context(SERVER_FORM)?;
        self.check_keys(url.as_ref().map_or("a local folder", Url::scheme))?;
        let folder = self.folder.map(|folder| folder.0);
        let Some(url) = url else { return Ok(Place::Local(base.join(folder.context("give `folder` or `server`")?))) };

        let is_bare = url.username().is_empty() && url.password().is_none() && matches!(url.path(), "" | "/");
        let host = url.host_str().filter(|_| is_bare).context(SERVER_FORM)?.trim_matches(['[', ']']).to_owned();
        let user = self.user.context("give `user`")?.0;
        let password = self.password.map(|password| password.0);
        let server = |usual_port| Server { host, port: url.port().unwrap_or(usual_port), user, password, folder };
        let path = |path: Option<Expanded<PathBuf>>| path.map(|path| base.join(path.0));
        Ok(match url.scheme() {
            scheme @ ("ftp" | "ftps") => {
                let encoding = self.name_encoding.map_or(Some(UTF_8), |label| Encoding::for_label(label.as_bytes()));
                let encoding = encoding.context("name_encoding is unknown: use a name such as \"gbk\"")?;
                Place::Ftp(Ftp { server: server(21), tls: scheme == "ftps", ca_file: path(self.ca_file), encoding })
            }
            "sftp" => {
                let (key_file, known_hosts) = (path(self.key_file), path(self.known_hosts));
                Place::Sftp(Sftp { server: server(22), key_file, known_hosts })
            }
            _ => bail!(SERVER_FORM),
        })
    }

    /// A `ca_file` beside plain FTP must not pass for protection.
    fn check_keys(&self, scheme: &str) -> Result<()> {
        let keys: [(_, _, &[&str]); 6] = [
            ("user", self.user.is_some(), &["ftp", "ftps", "sftp"]),
            ("password", self.password.is_some(), &["ftp", "ftps", "sftp"]),
            ("ca_file", self.ca_file.is_some(), &["ftps"]),
            ("name_encoding", self.name_encoding.is_some(), &["ftp", "ftps"]),
            ("key_file", self.key_file.is_some(), &["sftp"]),
            ("known_hosts", self.known_hosts.is_some(), &["sftp"]),
        ];
        for (key, given, schemes) in keys {
            ensure!(!given || schemes.contains(&scheme), "{key} is for {}, not for {scheme}", schemes.join(" or "));
        }
        Ok(())
    }
}
