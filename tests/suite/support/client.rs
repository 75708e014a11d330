//! A caller of the HTTP API, with one key.

use reqwest::{Method, header::HeaderMap};
use serde_json::Value;

use super::{Project, http_client};

#[derive(Clone)]
pub struct Client {
    pub key: String,
    url: String,
    http: reqwest::Client,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    /// Null if it is not JSON.
    pub body: Value,
}

impl Project {
    /// A client with a new key, which is named after its role.
    pub async fn client(&self, role: &str) -> Client {
        self.client_with(self.ok(&format!("key create {role} --role {role}")).await.trim())
    }

    /// With an empty key it sends no `Authorization`.
    pub fn client_with(&self, key: &str) -> Client {
        Client { key: key.into(), url: self.api.url(), http: http_client() }
    }
}

impl Client {
    /// The body of a GET that must succeed.
    pub async fn get(&self, path: &str) -> Value {
        self.call(Method::GET, path, None).await.ok()
    }

    /// The body of a POST that must succeed.
    pub async fn post(&self, path: &str, body: Value) -> Value {
        self.try_post(path, body).await.ok()
    }

    pub async fn try_get(&self, path: &str) -> Answer {
        self.call(Method::GET, path, None).await
    }

    pub async fn try_post(&self, path: &str, body: Value) -> Answer {
        self.call(Method::POST, path, Some(body.to_string())).await
    }

    /// Every item of a list, page after page until `next` is null.
    pub async fn list(&self, path: &str) -> Vec<Value> {
        let (mut items, mut page) = (Vec::new(), self.get(path).await);
        loop {
            items.append(page["data"].as_array_mut().unwrap());
            let Some(next) = page["next"].as_str() else { return items };
            page = self.get(&format!("{path}{}after={next}", if path.contains('?') { '&' } else { '?' })).await;
        }
    }

    pub async fn call(&self, method: Method, path: &str, body: Option<String>) -> Answer {
        let mut request = self.http.request(method, format!("{}{path}", self.url));
        if !self.key.is_empty() {
            request = request.bearer_auth(&self.key);
        }
        if let Some(body) = body {
            request = request.header("content-type", "application/json").body(body);
        }
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Answer { status, headers, body: response.json().await.unwrap_or_default() }
    }
}

impl Answer {
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!((200..300).contains(&self.status), "{} {}", self.status, self.body);
        self.body
    }

    /// The detail of what must be a problem document with this status.
    #[track_caller]
    pub fn problem(&self, status: u16) -> &str {
        assert_eq!(self.status, status, "{}", self.body);
        assert_eq!(self.headers["content-type"], "application/problem+json");
        assert_eq!(self.body["status"], status);
        self.body["detail"].as_str().unwrap()
    }
}
