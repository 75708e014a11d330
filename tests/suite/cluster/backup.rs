//! Backing up and restoring, step by step as docs/operations.md has it.

use std::{fs, process::Command};

use crate::support::{Anvil, Database, Engine, Output, Project, assert_says, ether};

on_both_engines!(a_restored_backup_catches_up_and_reissues_no_address);

async fn a_restored_backup_catches_up_and_reissues_no_address(engine: Engine) {
    let anvil = Anvil::start().await;
    let mut project = Project::following(&anvil, engine).await;
    let (alice, platform) = (project.address("alice").await, project.client("platform").await);
    let service = project.run().await;
    anvil.pay(alice, ether("1")).await;
    project.eventually(&["alice 1 ETH credited"]).await;

    match engine {
        Engine::Sqlite => _ = project.ok("database backup backup").await,
        Engine::Postgres => tool(&project, "pg_dump --format=custom --file=backup", &project.database).await,
    }
    let bob = project.address("bob").await;
    anvil.pay(alice, ether("2")).await;
    anvil.pay(bob, ether("3")).await;
    let credits = ["alice 1 ETH credited", "alice 2 ETH credited", "bob 3 ETH credited"];
    project.eventually(&credits).await;
    let ids = async |project: &Project| project.database.query("SELECT id FROM deposit_record ORDER BY id").await;
    let (ids_before, cursor) = (ids(&project).await, platform.get("/v1/events").await["next"].take());
    service.kill().await;

    project.database = Database::new(engine).await;
    project.set("database", &project.database.url);
    match project.database.url.strip_prefix("sqlite://") {
        Some(path) => _ = fs::copy(project.path("backup"), path).unwrap(),
        None => tool(&project, "pg_restore --single-transaction --no-owner backup", &project.database).await,
    }
    for command in ["run", "address new carol --chain local", "init"] {
        assert_says(&project.fails(command).await, &["is a backup", "chaintally restored"]);
    }
    project.ok("restored --reason drill --skip 100").await;
    assert_eq!(project.alerts().await, ["halted"]);
    project.expect(&credits[..1]).await;
    assert_ne!(project.address("carol").await, bob);
    let reissue = "address reissue issued.csv --chain local";
    for (row, why) in [
        (format!("dave,{alice}"), "belongs to"),
        (format!("carol,{bob}"), "another address"),
        (format!("dave,{}", alice.create(1)), "no address of this xpub"),
    ] {
        project.write("issued.csv", format!("user_id,address\n{row}\n"));
        project.refuses(reissue, &["nothing was stored", "line 2", why]).await;
    }
    project.write("issued.csv", format!("user_id,address\nalice,{alice}\nbob,{bob}\n"));
    assert_says(&project.ok(reissue).await, &["Reissued 1 "]);
    assert_eq!(project.address("bob").await, bob);
    project.ok("chain resume local --reason drill").await;
    project.refuses(reissue, &["not halted"]).await;
    let _service = project.run().await;

    project.eventually(&credits).await;
    assert_eq!(ids(&project).await, ids_before);
    let stale = platform.try_get(&format!("/v1/events?after={}", cursor.as_str().unwrap())).await;
    assert_says(stale.problem(410), &["restored"]);
    assert!(project.database.try_query("DELETE FROM ledger_entry").await.is_err(), "the triggers are restored too");
}

#[tokio::test]
async fn a_copy_that_lacks_nothing_goes_on_where_its_original_stopped() {
    let anvil = Anvil::start().await;
    let mut project = Project::following(&anvil, Engine::Sqlite).await;
    let alice = project.address("alice").await;
    project.ok("database backup backup").await;
    project.database = Database::new(Engine::Sqlite).await;
    project.set("database", &project.database.url);
    fs::copy(project.path("backup"), project.database.url.trim_start_matches("sqlite://")).unwrap();

    project.ok("restored --nothing-lost --reason moved").await;
    anvil.pay(alice, ether("1")).await;
    project.sync_to(&["alice 1 ETH credited"]).await;
}

#[tokio::test]
async fn a_backup_that_cannot_be_made_says_why() {
    let anvil = Anvil::start().await;
    let project = Project::following(&anvil, Engine::Sqlite).await;
    project.refuses("database backup chaintally.toml", &["exists"]).await;
    project.refuses("database backup nowhere/backup", &["cannot write nowhere/backup"]).await;
    Project::following(&anvil, Engine::Postgres).await.refuses("database backup backup", &["pg_dump"]).await;
}

async fn tool(project: &Project, line: &str, database: &Database) {
    let mut words = line.split(' ');
    let mut command = Command::new(words.next().unwrap());
    command.args(["--dbname", &database.url]).args(words).current_dir(project.path("."));
    let output = Output::of(command).await;
    assert_eq!(output.code, Some(0), "{line}: {output}");
}
