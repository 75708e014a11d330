//! Lag, probes, the watchdog and pruning through the binary; the dashboard and the alerts through a real Prometheus.

mod lag;
mod probes;
mod prometheus;
mod pruning;
mod shipped;

use std::time::Duration;

use chaintally::{config::Config, store::Store};
use jiff::Timestamp;
use serde_json::json;

use crate::support::{Anvil, Engine, Port, Project, Proxy, Service};

const LOCAL: &str = "chain=\"local\"";
const DAY: Duration = Duration::from_secs(86_400);

async fn anvil_on_june_first() -> Anvil {
    let noon: Timestamp = "2025-06-01T12:00Z".parse().unwrap();
    Anvil::with(&["--timestamp", &noon.as_second().to_string()]).await
}

async fn open(project: &Project) -> Store {
    Store::open(&Config::load(&project.path("chaintally.toml")).unwrap().database).await.unwrap()
}

/// Configures a webhook "wallet" at a port on which nothing listens.
fn add_dead_webhook(project: &Project, port: &Port) {
    let secret = "whsec_Y2hhaW50YWxseSB0ZXN0IHNlY3JldCAwMDAwMDAwMQ==";
    project.set("webhooks", [json!({"name": "wallet", "url": port.url(), "secret": secret})]);
}

/// A service that has reached block 1, through a proxy whose answers it will wait for. `setting` is its only other one.
async fn patiently_following(anvil: &Anvil, setting: &str, seconds: u64) -> (Project, Proxy, Service) {
    let (project, proxy) = (Project::following(anvil, Engine::Sqlite).await, Proxy::to(anvil));
    project.set("chains.local.rpc", [json!({"url": proxy.url(), "timeout_ms": 600_000})]);
    project.set(setting, seconds);
    anvil.mine(1).await;
    let service = project.run().await;
    project.wait_for_block(1).await;
    (project, proxy, service)
}

async fn second_instance(project: &Project, port: &Port) -> Service {
    project.set("api.listen", port.address);
    Service::spawn(project.command("run"), port.url()).listening().await
}
