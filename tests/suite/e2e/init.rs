//! `init`, from an empty folder to a first credit.

use std::fs;

use chaintally::wallet::seed::Seed;

use crate::support::{Anvil, Engine, Project, XPUB, assert_says, derived, ether};

on_both_engines!(an_empty_folder_gets_to_a_first_credit, only_init_creates_a_database);

const PASSPHRASE: &str = "correct horse battery";

async fn an_empty_folder_gets_to_a_first_credit(engine: Engine) {
    let (anvil, project) = (Anvil::start().await, Project::empty(engine).await);
    anvil.pay(derived(0), ether("9")).await;
    anvil.mine(3).await;

    let (rpc, database) = (anvil.url(), &project.database.url);
    project.ok(&format!("init --rpc {rpc} --xpub {XPUB} --confirmations 1 --database {database}")).await;
    anvil.pay(project.address("alice").await, ether("1")).await;

    project.sync_to(&["alice 1 ETH credited"]).await;
}

#[tokio::test]
async fn a_new_wallets_phrase_is_shown_once_and_stored_only_sealed() {
    let (anvil, mut project) = (Anvil::start().await, Project::empty(Engine::Sqlite).await);
    project.env("CHAINTALLY_PASSPHRASE", PASSPHRASE);
    let init = format!("init --rpc {}", anvil.url());

    let first = project.exec(&init).await;

    let seed = Seed::open(&project.path("chaintally.seed"), PASSPHRASE).unwrap();
    let phrase = seed.phrase();
    assert_eq!((first.stdout.matches(&*phrase).count(), first.stderr.contains(&*phrase)), (1, false));
    assert_eq!(
        project.address("alice").await,
        seed.xpub(chaintally::model::DEPOSIT_ACCOUNT).unwrap().address(0).unwrap()
    );
    assert!(!project.exec(&init).await.to_string().contains(&*phrase));
    for file in fs::read_dir(project.path("")).unwrap() {
        let content = fs::read(file.unwrap().path()).unwrap();
        assert!(!String::from_utf8_lossy(&content).contains(&phrase[..24]));
    }
}

#[tokio::test]
async fn the_indexer_works_without_the_seed() {
    let (anvil, mut project) = (Anvil::start().await, Project::empty(Engine::Sqlite).await);
    project.env("CHAINTALLY_PASSPHRASE", PASSPHRASE);
    project.ok(&format!("init --rpc {} --confirmations 1 --database {}", anvil.url(), project.database.url)).await;
    fs::remove_file(project.path("chaintally.seed")).unwrap();
    let listen = project.api.address.to_string();
    project.write("chaintally.toml", project.read("chaintally.toml").replace("127.0.0.1:8645", &listen));

    let _service = project.run().await;
    anvil.pay(project.address("alice").await, ether("1")).await;

    project.eventually(&["alice 1 ETH credited"]).await;
}

#[tokio::test]
async fn init_overwrites_nothing() {
    let (anvil, mut project) = (Anvil::start().await, Project::empty(Engine::Sqlite).await);
    project.env("CHAINTALLY_PASSPHRASE", PASSPHRASE);
    let init = format!("init --rpc {}", anvil.url());
    project.ok(&init).await;
    let alice = project.address("alice").await;
    let (configuration, seed) = (project.read("chaintally.toml"), project.read("chaintally.seed"));

    project.ok(&init).await;
    project.ok(&format!("{init} --xpub {XPUB}")).await;
    assert_eq!(project.read("chaintally.toml"), configuration);
    assert_eq!(project.address("alice").await, alice);

    // Without its configuration, a wallet is replaced neither in its file nor in the database.
    fs::remove_file(project.path("chaintally.toml")).unwrap();
    assert_says(&project.fails(&init).await, &["chaintally.seed", "--xpub"]);
    assert_says(&project.fails(&format!("{init} --xpub {XPUB}")).await, &["another xpub"]);
    assert_eq!(project.read("chaintally.seed"), seed);
    assert!(!project.path("chaintally.toml").exists());
}

async fn only_init_creates_a_database(engine: Engine) {
    let (anvil, project) = (Anvil::start().await, Project::empty(engine).await);
    project.add_chain("local", &anvil).await;

    for command in ["sync", "run", "status", "export", "address new alice --chain local"] {
        assert_says(&project.fails(command).await, &["chaintally init"]);
    }
}

#[tokio::test]
async fn the_database_path_is_relative_to_the_configuration() {
    let (anvil, project) = (Anvil::start().await, Project::empty(Engine::Sqlite).await);

    project.ok(&format!("init --config books/main.toml --rpc {} --xpub {XPUB}", anvil.url())).await;
    project.ok("sync --config books/main.toml").await;

    assert!(project.path("books/chaintally.db").exists() && !project.path("chaintally.db").exists());
}
