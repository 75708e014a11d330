//! The cookie, what it admits and when it ends, and how the console's files are served.

use std::{fs, path::Path};

use reqwest::{Method, RequestBuilder};
use serde_json::Value;

use crate::support::{Anvil, Engine, Port, Project, Service, assert_says, http_client};

on_both_engines!(a_session_holds_on_every_instance_until_it_or_its_key_ends);

/// What a browser has after signing in.
struct Session {
    cookie: String,
    csrf: String,
}

impl Session {
    async fn begin(url: &str, key: &str) -> Self {
        let response = http_client().post(format!("{url}/v1/session")).bearer_auth(key).send().await.unwrap();
        let cookie = response.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap().into();
        Self { cookie, csrf: response.json::<Value>().await.unwrap()["csrf_token"].as_str().unwrap().into() }
    }

    fn request(&self, method: Method, url: String) -> RequestBuilder {
        let request = http_client().request(method, url).body(r#"{"reason": "a test"}"#);
        request.header("cookie", format!("other=1; {}; last=1", self.cookie))
    }

    async fn status(&self, method: Method, url: String, csrf: &str) -> u16 {
        self.request(method, url).header("x-csrf-token", csrf).send().await.unwrap().status().as_u16()
    }

    async fn is_live(&self, url: &str) -> bool {
        let status = self.status(Method::GET, format!("{url}/v1/session"), "").await;
        assert!(matches!(status, 200 | 401), "{status}");
        status == 200
    }
}

async fn a_session_holds_on_every_instance_until_it_or_its_key_ends(engine: Engine) {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, engine).await;
    let (key, first, _first) = (project.client("ops").await.key, project.api.url(), project.run().await);
    let port = Port::reserve();
    project.set("api.listen", port.address);
    let (second, _second) = (port.url(), Service::spawn(project.command("run"), port.url()).listening().await);

    let (leaving, staying) = (Session::begin(&first, &key).await, Session::begin(&first, &key).await);
    assert!(leaving.is_live(&second).await);
    let stored = project.database.query("SELECT hash || key_hash FROM console_session").await.concat();
    assert!(!stored.contains(leaving.cookie.split_once('=').unwrap().1) && !stored.contains(&leaving.csrf));

    assert_eq!(leaving.status(Method::DELETE, format!("{second}/v1/session"), &leaving.csrf).await, 204);
    assert!(!leaving.is_live(&first).await && staying.is_live(&first).await);

    project.database.query("UPDATE console_session SET expires_at = expires_at - 12 * 3600000").await;
    assert!(!staying.is_live(&first).await);
    let last = Session::begin(&second, &key).await;
    assert_eq!(project.database.count("console_session").await, 1, "expired sessions are kept");

    assert!(last.is_live(&first).await);
    project.ok("key revoke ops --reason left").await;
    assert!(!last.is_live(&first).await && !last.is_live(&second).await);
}

#[tokio::test]
async fn a_cookie_changes_nothing_without_its_csrf_token_and_has_its_keys_role() {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, Engine::Sqlite).await;
    let (ops, url, _service) = (project.client("ops").await, project.api.url(), project.run().await);
    let (ours, other) = (Session::begin(&url, &ops.key).await, Session::begin(&url, &ops.key).await);

    let freeze = format!("{url}/v1/users/alice/freeze");
    assert_eq!(ours.request(Method::POST, freeze.clone()).send().await.unwrap().status(), 403);
    for csrf in ["", &other.csrf] {
        assert_eq!(ours.status(Method::POST, freeze.clone(), csrf).await, 403);
    }
    assert_eq!(ops.get("/v1/users/alice").await["frozen"], false);
    assert_eq!(ours.status(Method::POST, freeze, &ours.csrf).await, 200);
    assert_eq!(ops.list("/v1/acts?subject=alice").await[0]["actor"], "key:ops");

    assert_eq!(ours.status(Method::POST, format!("{url}/v1/days/1/sign-off"), &ours.csrf).await, 403);
    assert_eq!(ours.status(Method::POST, format!("{url}/v1/session"), &ours.csrf).await, 403, "it renewed itself");
    let token = ours.cookie.split_once('=').unwrap().1;
    project.client_with(token).try_get("/v1/status").await.problem(401);
    let read = ours.request(Method::GET, format!("{url}/v1/deposits")).send().await.unwrap();
    assert_eq!(read.headers()["cache-control"], "no-store");

    for (origin, name, is_secure) in
        [("http://localhost", "chaintally=", false), ("https://localhost", "__Host-", true)]
    {
        let request = http_client().post(format!("{url}/v1/session")).bearer_auth(&ops.key).header("origin", origin);
        let cookie = request.send().await.unwrap().headers()["set-cookie"].to_str().unwrap().to_owned();
        assert_says(&cookie, &["; HttpOnly", "; SameSite=Strict", "; Path=/", "; Max-Age=43200"]);
        assert!(cookie.starts_with(name) && cookie.contains("; Secure") == is_secure, "{cookie}");
        assert!(Session { cookie, csrf: String::new() }.is_live(&url).await);
    }
}

#[tokio::test]
async fn every_file_is_built_in_and_served_under_the_policy() {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, Engine::Sqlite).await;
    let service = project.run().await;
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/console/assets");
    let mut paths = vec![root.clone()];
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        let route =
            format!("/console/{}", path.strip_prefix(&root).unwrap().display()).replace("/console/index.html", "/");
        let response = service.get(&route).await;
        assert_eq!(response.status(), 200, "{route} is missing from ASSETS");
        let policy = response.headers()["content-security-policy"].to_str().unwrap();
        assert_says(policy, &["default-src 'none'", "frame-ancestors 'none'", "require-trusted-types-for 'script'"]);
        assert!(!policy.contains("unsafe"));
        let again = http_client().get(response.url().clone()).header("if-none-match", &response.headers()["etag"]);
        assert_eq!(again.send().await.unwrap().status(), 304);
        assert_eq!(response.text().await.unwrap(), fs::read_to_string(path).unwrap());
    }
}
