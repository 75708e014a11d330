//! Sealing the seed with a passphrase, a file, and a real Vault.

use std::{env, process::Stdio};

use tokio::process::Command;

use super::{APPROVERS, PHRASE, import_phrase};
use crate::support::{Anvil, Engine, Output, Port, Project, XPUB, wait_until};

#[tokio::test]
async fn the_key_rotates_from_a_passphrase_to_a_file_to_vault() {
    // An address of its own, since Vault takes the next port too.
    let port = Port::reserve();
    let listen = format!("127.0.0.82:{}", port.address.port());
    let mut project = Project::empty(Engine::Sqlite).await;
    let environment = [
        ("VAULT_ADDR", format!("http://{listen}")),
        ("VAULT_TOKEN", "test".into()),
        ("PATH", env::var("PATH").unwrap()),
    ];
    let home = project.path("");
    let vault = |arguments: &str| {
        let mut command = Command::new("vault");
        command.args(arguments.split(' ')).env_clear().envs(environment.clone()).env("HOME", &home).kill_on_drop(true);
        command
    };
    let mut server =
        vault(&format!("server -dev -dev-no-store-token -dev-root-token-id=test -dev-listen-address={listen}"));
    let mut server = server.stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("vault is not on PATH");
    wait_until("Vault", async || vault("secrets enable transit").output().await.unwrap().status.success()).await;
    vault("write -f transit/keys/chaintally").output().await.unwrap();
    let wrapped = vault("write -f -field=ciphertext transit/datakey/wrapped/chaintally").output().await.unwrap();
    project.write("key.wrapped", wrapped.stdout);
    project.write("key.txt", "8c1f0b7d3a5e49c2b6d8f0a1c3e5d7b9\r\n");
    environment.iter().for_each(|(name, value)| project.env(name, value));
    project.env("CHAINTALLY_PASSPHRASE", "correct horse battery");

    let with_vault = async |arguments: &str| {
        let mut command = project.command(arguments);
        command.arg("vault write -field=plaintext transit/decrypt/chaintally ciphertext=@key.wrapped");
        Output::of(command).await
    };
    assert!(import_phrase(&project, PHRASE, "").await.stdout.contains(XPUB));
    project.ok("sweep key rotate --new-key-file key.txt").await;
    assert!(project.fails("sweep key xpub").await.contains("passphrase is wrong"));
    assert_eq!(with_vault("sweep key rotate --key-file key.txt --new-key-command").await.code, Some(0));
    project.fails("sweep key xpub --key-file key.txt").await;
    assert_eq!(with_vault("sweep key xpub --key-command").await.stdout.trim(), XPUB);
    assert!(!project.read("chaintally.seed").contains("abandon"));

    server.kill().await.unwrap();
    assert!(with_vault("sweep key xpub --key-command").await.stderr.contains("the key command failed"));
}

#[tokio::test]
async fn a_seed_must_give_the_configured_xpub_at_the_chains_path() {
    let anvil = Anvil::start().await;
    let mut project = Project::following(&anvil, Engine::Sqlite).await;
    project.env("CHAINTALLY_PASSPHRASE", "correct horse battery");
    let stranger = format!("{}junk", "test ".repeat(11));
    for (phrase, reason) in
        [(&*stranger, "does not give the xpub"), (&PHRASE.replace("about", "above"), "not a BIP39 phrase")]
    {
        let refusal = import_phrase(&project, phrase, "").await.stderr;
        assert!(refusal.contains(reason) && !refusal.contains("junk") && !refusal.contains("abandon"), "{refusal}");
    }
    assert_eq!(import_phrase(&project, PHRASE, "").await.code, Some(0));
    assert_eq!(import_phrase(&project, PHRASE, "").await.code, Some(2), "it overwrote the seed");
    assert!(project.fails("sweep run").await.contains("no approvers"));
    project.ok(&format!("sweep approvers --threshold 2 {APPROVERS}")).await;

    project.set("chains.local.xpub", project.ok("sweep key xpub --path m/44'/60'/7'").await.trim());
    assert!(project.fails("sweep run").await.contains("does not give the xpub"));
    project.set("chains.local.derivation_path", "m/44'/60'/7'");
    assert!(project.fails("sweep run --once").await.contains("not indexed yet"));
    anvil.mine(1).await;
    project.ok("sync").await;
    project.ok("sweep run --once").await;

    project.set("chains.local.rpc", [format!("{}/${{CHAINTALLY_PASSPHRASE}}", anvil.url())]);
    assert!(project.fails("sweep run").await.contains("opens the seed"));
}
