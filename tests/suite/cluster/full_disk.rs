//! A disk that takes no more, as a limit of nothing on the size of files. It fails logs too, and writes in place.

use std::process::Command;

use rustix::process::{Resource, Rlimit, prlimit};
use serde_json::json;

use super::{following, server::Server};
use crate::support::{Anvil, Client, Engine, Project, Service, ether};

#[tokio::test]
async fn sqlite_loses_nothing_and_goes_on_once_there_is_room() {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, Engine::Sqlite).await;
    // The limit's signal would kill it, which a full disk does not.
    let mut run = Command::new("sh");
    run.args(["-c", "trap '' XFSZ; exec \"$0\" run", env!("CARGO_BIN_EXE_chaintally")]).current_dir(project.path("."));
    let service = Service::spawn(run, project.api.url()).listening().await;
    let limit_files =
        |current| _ = prlimit(Some(service.pid()), Resource::Fsize, Rlimit { current, maximum: None }).unwrap();

    let platform = fill_up(&anvil, &project, || limit_files(Some(0))).await;
    project.expect(&["alice 1 ETH credited"]).await;
    assert_eq!(platform.list("/v1/deposits").await.len(), 1);
    limit_files(None);

    check_recovery(&project, &platform).await;
    assert_eq!(project.database.query("PRAGMA integrity_check").await, ["ok"]);
}

#[tokio::test]
async fn postgres_loses_nothing_and_goes_on_once_there_is_room() {
    let (anvil, mut server) = (Anvil::start().await, Server::new().await);
    let project = following(server.database(), &[&anvil]).await;
    let _service = project.run().await;

    let platform = fill_up(&anvil, &project, || server.limit_files()).await;
    // PostgreSQL stops when it cannot write its log, and is started again once there is room.
    server.crash();
    server.start().await;

    check_recovery(&project, &platform).await;
}

/// One payment comes before the disk is full, and one after.
async fn fill_up(anvil: &Anvil, project: &Project, fill: impl FnOnce()) -> Client {
    let (alice, platform) = (project.address("alice").await, project.client("platform").await);
    anvil.pay(alice, ether("1")).await;
    project.eventually(&["alice 1 ETH credited"]).await;
    fill();
    anvil.pay(alice, ether("2")).await;
    platform.try_post("/v1/addresses", json!({"user_id": "bob", "chain": "local"})).await.problem(503);
    platform
}

async fn check_recovery(project: &Project, platform: &Client) {
    project.eventually(&["alice 1 ETH credited", "alice 2 ETH credited"]).await;
    platform.post("/v1/addresses", json!({"user_id": "bob", "chain": "local"})).await;
    project.ok("audit").await;
}
