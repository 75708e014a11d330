//! The wire: a request's bytes in, the reply's bytes out.

use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use bytes::Bytes;
use reqwest::{Client, RequestBuilder, StatusCode, header::CONTENT_TYPE};

use crate::{
    config::{self, HttpUrl, Login},
    http::{http_client, retry_after},
};

/// Well above the traces of the heaviest real blocks.
const LARGEST_BODY_BYTES: usize = 512 << 20;

#[async_trait]
pub trait Transport: Send + Sync {
    /// An error says why no reply came. The caller applies the time-out.
    async fn post(&self, body: Vec<u8>) -> Result<Response, String>;
}

#[derive(Clone, Debug)]
pub struct Response {
    pub status: u16,
    pub retry_after: Option<Duration>,
    pub body: Bytes,
}

pub struct Http {
    client: Client,
    url: HttpUrl,
    login: Option<Login>,
}

impl Http {
    pub fn new(config::Endpoint { url, login, .. }: &config::Endpoint) -> Result<Self> {
        let mut client = http_client();
        if url.expose().scheme() == "http" {
            // Reading the system's certificates takes time, and fails where there are none.
            client = client.tls_certs_only([]);
        }
        let client = client.build().context("cannot set up TLS: install the system's CA certificates")?;
        Ok(Self { client, url: url.clone(), login: login.clone() })
    }

    /// A cookie is read for each request, as the node may have been restarted.
    async fn request(&self) -> Result<RequestBuilder, String> {
        let request = self.client.post(self.url.expose().clone()).header(CONTENT_TYPE, "application/json");
        Ok(match &self.login {
            None => request,
            Some(Login::Password { user, password }) => request.basic_auth(user, Some(password.expose())),
            Some(Login::Cookie(path)) => {
                let unreadable = |error| format!("cannot read its cookie, which a running node has: {error}");
                let cookie = tokio::fs::read_to_string(path).await.map_err(unreadable)?;
                let (user, password) = cookie.trim().split_once(':').ok_or("its cookie file holds no cookie")?;
                request.basic_auth(user, Some(password))
            }
        })
    }

    async fn exchange(request: RequestBuilder) -> reqwest::Result<Response> {
        let mut response = request.send().await?;
        let retry_after = retry_after(response.headers());

        let announced = response.content_length().unwrap_or(0);
        let mut body = Vec::with_capacity(announced.min(LARGEST_BODY_BYTES as u64) as usize);
        while let Some(chunk) = response.chunk().await? {
            if body.len() + chunk.len() > LARGEST_BODY_BYTES {
                return Ok(Response { status: StatusCode::PAYLOAD_TOO_LARGE.into(), retry_after, body: Bytes::new() });
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Response { status: response.status().into(), retry_after, body: body.into() })
    }
}

#[async_trait]
impl Transport for Http {
    async fn post(&self, body: Vec<u8>) -> Result<Response, String> {
        Self::exchange(self.request().await?.body(body))
            .await
            .map_err(|error| anyhow::Error::new(error.without_url()).root_cause().to_string())
    }
}
