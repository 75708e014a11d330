//! Nothing moves without the sealed committee's signatures, whatever is written to the database.

use alloy::primitives::U256;

use super::{APPROVERS, TERMS, TREASURY, Treasury};
use crate::support::{Anvil, Engine, ether};

const THIEF: &str = "000000000000000000000000000000000000dead";

async fn funded(anvil: &Anvil) -> Treasury<'_> {
    let treasury = Treasury::new(anvil, Engine::Sqlite).await;
    anvil.pay(treasury.addresses(1).await[0], ether("10")).await;
    treasury.project.ok("sync").await;
    treasury
}

impl Treasury<'_> {
    async fn assert_refused(&self, case: &str) {
        let output = self.sweep().await;
        assert!(output.stderr.contains("is refused") && self.signed().await == 0, "{case}: {output}");
        self.project.database.query("DELETE FROM sweep_mandate").await;
    }
}

#[tokio::test]
async fn short_forged_edited_and_replayed_approvals_are_refused() {
    let anvil = Anvil::start().await;
    let treasury = funded(&anvil).await;
    let (project, policy) = (&treasury.project, format!("policy {TERMS} --daily-cap ETH=100"));

    let signatures = treasury.propose(&policy, &[1, 1]).await;
    assert_eq!(project.json(&format!("sweep approve terms.json {signatures}")).await["approved"], false);
    treasury.assert_refused("one approver twice").await;

    // The public copy of the committee is rewritten, to name the thief's key, number 4.
    let signatures = treasury.propose(&policy, &[1, 4]).await;
    assert!(project.fails(&format!("sweep approve terms.json {signatures}")).await.contains("no approver's signature"));
    let (third, fourth) = ("6813eb9362372eef6200f3b1dbc3f819671cba69", "1eff47bc3a10a45d4b230b5d10e37751fe6aa718");
    project
        .database
        .query(&format!("UPDATE sweep_setup SET committee = REPLACE(committee, '{third}', '{fourth}')"))
        .await;
    assert_eq!(project.json(&format!("sweep approve terms.json {signatures}")).await["approved"], true);
    treasury.assert_refused("a forged approver").await;

    treasury.approve(&policy).await;
    treasury.edit_mandate(&format!("{TREASURY:x}"), THIEF).await;
    treasury.assert_refused("an edited treasury").await;

    treasury.approve(&policy).await;
    project.ok(&format!("sweep approvers --threshold 2 {APPROVERS}")).await;
    treasury.assert_refused("another deployment").await;

    let other = Anvil::with(&["--chain-id", "1337"]).await;
    project.add_chain("other", &other).await;
    treasury.approve(&policy.replace("local", "other")).await;
    project.unset("chains.other");
    project.database.query("UPDATE sweep_mandate SET chain_id = 31337").await;
    treasury.assert_refused("another chain").await;

    // A sweep is planted beside a real policy.
    let digest = treasury.approve(&policy).await;
    let planted = format!(
        "INSERT INTO sweep SELECT 1, 31337, address, 0, 'native', '{}', '0x{THIEF}', 'open', '', 0, NULL, '0', '0', '0', '0', '0',
        NULL, NULL FROM deposit_address",
        ether("10")
    );
    project.database.query(&planted).await;
    treasury.sweep().await;
    assert_eq!((treasury.sweeps("cancelled").await, anvil.balance(THIEF.parse().unwrap()).await), (1, U256::ZERO));

    project.ok(&format!("sweep revoke {digest} --reason done")).await;
    anvil.pay(treasury.addresses(1).await[0], ether("1")).await;
    let signed = treasury.signed().await;
    treasury.sweep().await;
    project.database.query("UPDATE sweep_mandate SET revoked = 0").await;
    treasury.sweep().await;
    assert_eq!(treasury.signed().await, signed, "a revocation was undone");
}

#[tokio::test]
async fn caps_hold_when_the_database_forgets_and_a_batch_runs_once_outside_them() {
    let anvil = Anvil::start().await;
    let treasury = funded(&anvil).await;
    let (project, alice) = (&treasury.project, treasury.addresses(1).await[0]);
    let forget = async || {
        for table in ["sweep", "sweep_transaction"] {
            project.database.query(&format!("DELETE FROM {table}")).await;
        }
    };
    treasury.approve(&format!("policy {} --daily-cap ETH=4", TERMS.replace("price 500", "price 0.000001"))).await;
    treasury.sweep().await;
    assert_eq!(treasury.signed().await, 0, "gas is dearer than the policy allows");

    let today = || jiff::Timestamp::now().as_second() / 86_400;
    let (day, digest) = (today(), treasury.approve(&format!("policy {TERMS} --daily-cap ETH=4")).await);
    for _ in 0..2 {
        treasury.sweep().await;
        assert!(anvil.balance(alice).await == ether("6") || today() != day);
        forget().await;
    }

    project.ok(&format!("sweep revoke {digest} --reason done")).await;
    treasury.approve(&format!("batch {TERMS}")).await;
    treasury.sweep().await;
    assert_eq!(anvil.balance(alice).await, U256::ZERO);
    forget().await;
    anvil.pay(alice, ether("6")).await;
    treasury.sweep().await;
    assert_eq!(anvil.balance(alice).await, ether("6"));
}
