//! From SQLite to PostgreSQL.

use crate::support::{Anvil, Database, Engine, Project, assert_says, ether};

fn move_to(target: &Database) -> String {
    format!("database move --to {}", target.url)
}

#[tokio::test]
async fn a_moved_deployment_goes_on_where_it_was_and_the_file_is_retired() {
    let anvil = Anvil::start().await;
    let (mut project, target) =
        (Project::following(&anvil, Engine::Sqlite).await, Database::new(Engine::Postgres).await);
    let (alice, platform) = (project.address("Zoë").await, project.client("platform").await);
    let service = project.run().await;
    anvil.pay(alice, ether("1")).await;
    project.eventually(&["Zoë 1 ETH credited"]).await;
    let (deposits, cursor) = (project.deposits().await, platform.get("/v1/events").await["next"].take());
    project.refuses(&move_to(&target), &["stop the service"]).await;
    service.kill().await;
    // As if later events had been written and pruned.
    project.database.query("UPDATE sqlite_sequence SET seq = 500 WHERE name = 'local_message'").await;

    let moved = project.json(&move_to(&target)).await;

    assert_eq!(moved["rows"]["deposit_record"], 1);
    let tables = target.count("pg_tables WHERE schemaname = 'public'").await;
    assert_eq!(moved["rows"].as_object().unwrap().len(), tables);
    for command in ["run", "init", "address new bob --chain local"] {
        project.refuses(command, &["has moved to PostgreSQL"]).await;
    }
    assert_says(&project.database.try_query("DELETE FROM wallet").await.unwrap_err().to_string(), &["has moved"]);
    project.refuses(&move_to(&target), &["already"]).await;
    project.refuses(&move_to(&Database::new(Engine::Postgres).await), &["out of date"]).await;

    project.set("database", &target.url);
    project.database = target;
    assert_eq!(project.deposits().await, deposits);
    let _service = project.run().await;
    anvil.pay(project.address("bob").await, ether("2")).await;
    project.eventually(&["Zoë 1 ETH credited", "bob 2 ETH credited"]).await;
    let news = platform.get(&format!("/v1/events?after={}", cursor.as_str().unwrap())).await;
    assert_eq!(news["data"][0]["seq"], 501);
    project.ok("audit").await;
}

#[tokio::test]
async fn a_move_that_fails_leaves_one_usable_database_at_most_and_can_be_repeated() {
    let anvil = Anvil::start().await;
    let (project, target) = (Project::following(&anvil, Engine::Sqlite).await, Database::new(Engine::Postgres).await);
    let is_empty = async || target.count("pg_tables WHERE schemaname = 'public'").await == 0;
    project.refuses("database move --to sqlite://other.db", &["postgres://"]).await;
    let in_use = Project::following(&anvil, Engine::Postgres).await;
    project.refuses(&move_to(&in_use.database), &["tables already"]).await;

    project.database.query("CREATE TABLE notes (note TEXT)").await;
    project.refuses(&move_to(&target), &["nothing was moved", "notes"]).await;
    assert!(is_empty().await);
    project.address("alice").await;

    // A table of that name which changes what it is given, and then one that fails only at the commit.
    project.database.query("INSERT INTO notes VALUES ('twice  '), ('twice  ')").await;
    target.query("CREATE TABLE notes (note VARCHAR(5))").await;
    project.refuses(&move_to(&target), &["the copy of notes differs"]).await;
    target.query("DROP TABLE notes").await;
    target.query("CREATE TABLE notes (note TEXT CONSTRAINT late UNIQUE INITIALLY DEFERRED)").await;
    project.refuses(&move_to(&target), &["run this command again"]).await;
    project.refuses("status", &["has moved"]).await;
    assert_eq!(target.count("pg_tables WHERE tablename = 'schema_version'").await, 0);

    target.query("ALTER TABLE notes DROP CONSTRAINT late").await;
    project.ok(&move_to(&target)).await;
    assert_eq!(target.query("SELECT user_id FROM deposit_address").await, ["alice"]);
}
