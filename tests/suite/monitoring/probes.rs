//! The probes, the watchdog, and what systemd is told.

use std::{env, os::unix::net::UnixDatagram};

use sqlx::{AssertSqlSafe, Connection, PgConnection};

use super::{LOCAL, add_dead_webhook, open, patiently_following};
use crate::support::{Anvil, Engine, Port, Project, assert_says, ether, wait_for, wait_until};

#[tokio::test]
async fn without_its_database_it_is_alive_but_not_ready_and_claims_nothing() {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, Engine::Postgres).await;
    let service = project.run().await;
    assert_eq!(service.get("/readyz").await.status(), 200);
    let name = project.database.url.rsplit('/').next().unwrap();
    let mut admin = PgConnection::connect(&env::var("CHAINTALLY_TEST_POSTGRES").unwrap()).await.unwrap();
    let mut administer = async |sql: String| sqlx::query(AssertSqlSafe(sql)).execute(&mut admin).await.unwrap();

    administer(format!("ALTER DATABASE {name} ALLOW_CONNECTIONS false")).await;
    administer(format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'")).await;

    wait_until("it not to be ready", async || service.get("/readyz").await.status() == 503).await;
    assert_eq!(service.get("/healthz").await.status(), 200);
    wait_until("metrics to say so", async || service.metric("chaintally_database_up", "").await == Some(0.0)).await;
    assert_eq!(service.metric("chaintally_following", LOCAL).await, None);

    administer(format!("ALTER DATABASE {name} ALLOW_CONNECTIONS true")).await;
    wait_until("it to be ready", async || service.get("/readyz").await.status() == 200).await;
}

#[tokio::test]
async fn a_step_that_hangs_is_begun_again() {
    let anvil = Anvil::start().await;
    let (project, proxy, service) = patiently_following(&anvil, "watchdog.stall_after_seconds", 1).await;
    let stalls = async || service.metric("chaintally_task_stalls_total", "\"following\"").await.unwrap();

    proxy.hold(|call| call["params"][1] == true);
    anvil.pay(project.address("alice").await, ether("1")).await;
    proxy.wait_until_holding().await;
    let before = stalls().await;

    wait_until("a stall", async || stalls().await > before).await;
    proxy.release();
    project.eventually(&["alice 1 ETH credited"]).await;
    assert_says(&service.log(), &["watchdog"]);
}

#[tokio::test]
async fn a_stuck_task_fails_the_liveness_probe() {
    let anvil = Anvil::start().await;
    let (project, receiver) = (Project::following(&anvil, Engine::Sqlite).await, Port::reserve());
    project.set("watchdog.stall_after_seconds", 1);
    add_dead_webhook(&project, &receiver);
    let (service, store) = (project.run().await, open(&project).await);

    let turn_to_write = store.write().await.unwrap();

    let stuck = async || service.metric("chaintally_tasks_stuck", "\"delivery\"").await == Some(1.0);
    wait_until("delivery to be stuck", stuck).await;
    assert_says(project.client_with("").try_get("/healthz").await.problem(503), &["stuck", "restart"]);
    drop(turn_to_write);
    wait_until("it to recover", async || service.get("/healthz").await.status() == 200).await;
}

#[tokio::test]
async fn systemd_hears_that_it_is_ready_and_alive() {
    let anvil = Anvil::start().await;
    let mut project = Project::following(&anvil, Engine::Sqlite).await;
    let path = project.path("notify");
    let socket = UnixDatagram::bind(&path).unwrap();
    socket.set_nonblocking(true).unwrap();
    project.env("NOTIFY_SOCKET", path.to_str().unwrap());

    let service = project.spawn("run");

    let mut message = [0; 64];
    let length = wait_for("a report", async || socket.recv(&mut message).ok()).await;
    assert_eq!(&message[..length], b"READY=1\nWATCHDOG=1\n");
    assert_eq!(service.get("/healthz").await.status(), 200);
}
