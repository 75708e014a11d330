//! A folder on an FTP server, in passive mode, with explicit TLS if asked for.

use std::{io, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use suppaftp::{
    FtpError, Mode, Status,
    tokio::{AsyncRustlsConnector, AsyncRustlsFtpStream},
    tokio_rustls::TlsConnector,
    types::FileType,
};
use tokio::{
    fs::File,
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::TcpStream,
    time::timeout,
};

use super::folder::{CHUNK_BYTES, Folder, Stamp};
use crate::config::{self, Secret};

/// A connection that goes dead without a word must fail, and be retried, before the task's time-out terminates it.
const SILENCE: Duration = Duration::from_secs(60);

pub struct Ftp(AsyncRustlsFtpStream);

#[derive(Debug)]
struct Names(&'static encoding_rs::Encoding);

impl Ftp {
    pub async fn open(settings: &config::Ftp) -> Result<Self> {
        let server = &settings.server;
        let socket = answered(TcpStream::connect((server.host.as_str(), server.port))).await??;
        let is_ipv6 = socket.peer_addr()?.is_ipv6();
        let mut ftp = answered(AsyncRustlsFtpStream::connect_with_stream(socket)).await??;
        if settings.tls {
            let secured = answered(ftp.into_secure(connector(settings)?, &server.host)).await?;
            ftp = secured.context("no trusted TLS connection (`ca_file` names a private authority)")?;
        }
        ftp.set_encoding(Names(settings.encoding)).await;
        ftp.set_mode(if is_ipv6 { Mode::ExtendedPassive } else { Mode::Passive });
        // Data goes to the server that we called, whichever address it names.
        ftp.set_passive_nat_workaround(true);
        let password = server.password.as_ref().map_or("", Secret::expose);
        answered(ftp.login(server.user.as_str(), password)).await?.context("the login was refused")?;
        answered(ftp.transfer_type(FileType::Binary)).await??;
        if let Some(folder) = &server.folder {
            answered(ftp.cwd(folder)).await?.with_context(|| format!("cannot enter {folder}"))?;
        }
        Ok(Self(ftp))
    }
}

#[async_trait]
impl Folder for Ftp {
    async fn stamp(&mut self, name: &str) -> Result<Option<Stamp>> {
        let bytes = match answered(self.0.size(name)).await? {
            Err(FtpError::UnexpectedResponse(reply)) if reply.status == Status::FileUnavailable => return Ok(None),
            size => size? as u64,
        };
        Ok(Some(Stamp { bytes, modified: answered(self.0.mdtm(name)).await??.to_string() }))
    }

    async fn download(&mut self, name: &str, to: &mut File) -> Result<()> {
        let mut transfer = answered(self.0.retr_as_stream(name)).await??;
        pump(&mut transfer, to).await?;
        Ok(answered(transfer.finish()).await??)
    }

    async fn upload(&mut self, from: &mut File, name: &str) -> Result<()> {
        let mut transfer = answered(self.0.put_with_stream(name)).await??;
        pump(from, &mut transfer).await?;
        Ok(answered(transfer.finish()).await??)
    }

    async fn rename(&mut self, from: &str, to: &str) -> Result<()> {
        match answered(self.0.rename(from, to)).await? {
            // Servers on Windows do not rename over a file.
            Err(FtpError::UnexpectedResponse(_)) if self.stamp(to).await?.is_some() => {
                self.remove(to).await?;
                Ok(answered(self.0.rename(from, to)).await??)
            }
            renamed => Ok(renamed?),
        }
    }

    async fn remove(&mut self, name: &str) -> Result<()> {
        Ok(answered(self.0.rm(name)).await??)
    }
}

async fn answered<T>(step: impl Future<Output = T>) -> Result<T> {
    timeout(SILENCE, step).await.with_context(|| format!("the server was silent for {} s", SILENCE.as_secs()))
}

async fn pump(from: &mut (impl AsyncRead + Unpin), to: &mut (impl AsyncWrite + Unpin)) -> Result<()> {
    let mut buffer = vec![0; CHUNK_BYTES / 4];
    while let length @ 1.. = answered(from.read(&mut buffer)).await?? {
        answered(to.write_all(&buffer[..length])).await??;
    }
    Ok(())
}

fn connector(settings: &config::Ftp) -> Result<AsyncRustlsConnector> {
    let certificates = match &settings.ca_file {
        Some(path) => {
            let certificates = CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
            certificates.with_context(|| format!("cannot read certificates from {}", path.display()))?
        }
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    ensure!(!roots.is_empty(), "there is no certificate to trust: name a PEM file with `ca_file`");
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds with a C compiler alone")]
    let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let config = builder.with_safe_default_protocol_versions()?.with_root_certificates(roots).with_no_client_auth();
    Ok(TlsConnector::from(Arc::new(config)).into())
}

impl suppaftp::Encoding for Names {
    fn decode(&self, bytes: &[u8]) -> String {
        self.0.decode_without_bom_handling(bytes).0.into_owned()
    }

    fn encode(&self, text: &str) -> io::Result<Vec<u8>> {
        match self.0.encode(text) {
            (bytes, _, false) => Ok(bytes.into_owned()),
            _ => Err(io::Error::other(format!("a name cannot be written in {}", self.0.name()))),
        }
    }
}
