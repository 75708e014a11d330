//! The real sweeper against anvil, with approvers who sign through `cast`.

mod approval;
mod funds;
mod keys;

use std::{fs::File, process::Stdio};

use alloy::primitives::{Address, U256, address};
use chaintally::{config::Config, store::Store, wallet};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::support::{Anvil, Engine, Output, Project, Service, ether};

const PHRASE: &str = "abandon abandon abandon abandon abandon abandon abandon abandon abandon abandon abandon about";
const TREASURY: Address = address!("0x000000000000000000000000000000000000c01d");
/// Private keys 1, 2 and 3.
const APPROVERS: &str = "a=0x7E5F4552091A69125d5DfCb7b8C2659029395Bdf b=0x2B5AD5c4795c026514f8317c7a215E218DcCD6cF \
                         c=0x6813Eb9362372EEF6200f3b1dbC3f819671cBA69";
pub const TERMS: &str =
    "--chain local --treasury 0x000000000000000000000000000000000000c01d --max-gas-price 500 --fee-cap 50 --days 1";

/// A project with its seed sealed, two of three approvers required, and a funded gas wallet.
pub struct Treasury<'a> {
    anvil: &'a Anvil,
    pub project: Project,
    gas_wallet: Address,
}

impl<'a> Treasury<'a> {
    pub async fn new(anvil: &'a Anvil, engine: Engine) -> Self {
        let mut project = Project::following(anvil, engine).await;
        project.env("CHAINTALLY_PASSPHRASE", "correct horse battery");
        project.set("chains.local.sweep.bump_after_seconds", 1);
        project.set("chains.local.traces", "off");
        assert_eq!(import_phrase(&project, PHRASE, "").await.code, Some(0));
        let setup = project.json(&format!("sweep approvers --threshold 2 {APPROVERS}")).await;
        let gas_wallet = setup["gas_wallet"].as_str().unwrap().parse().unwrap();
        anvil.pay(gas_wallet, ether("100")).await;
        Self { anvil, project, gas_wallet }
    }

    async fn addresses(&self, count: usize) -> Vec<Address> {
        let config = Config::load(&self.project.path("chaintally.toml")).unwrap();
        let store = Store::open(&config.database).await.unwrap();
        let users: Vec<_> = (0..count).map(|n| format!("user{n}")).collect();
        let issued = wallet::issue(&store, &config.chains[0], &users).await.unwrap();
        store.close().await;
        issued.iter().map(|issued| issued.address).collect()
    }

    /// Writes a proposal to `terms.json`, and returns the signatures of these private keys.
    async fn propose(&self, proposal: &str, keys: &[u8]) -> String {
        self.project.write("terms.json", self.project.ok(&format!("sweep propose {proposal}")).await);
        let mut signatures = Vec::new();
        for key in keys {
            let mut cast = Command::new("cast");
            cast.args(["wallet", "sign", "--private-key", &format!("0x{key:064x}"), "--data", "--from-file"]);
            let output = cast.arg(self.project.path("terms.json")).output().await.expect("cast is not on PATH");
            assert!(output.status.success(), "{output:?}");
            signatures.push(String::from_utf8(output.stdout).unwrap());
        }
        signatures.concat()
    }

    /// Returns the mandate's digest.
    pub async fn approve(&self, proposal: &str) -> String {
        let signatures = self.propose(proposal, &[1, 3]).await;
        let approved = self.project.json(&format!("sweep approve terms.json {signatures}")).await;
        assert_eq!((&approved["approved"], &approved["signers"]), (&json!(true), &json!(["a", "c"])));
        approved["mandate"].as_str().unwrap().into()
    }

    /// `sweep run --once`, with an indexer beside it.
    pub async fn sweep(&self) -> Output {
        self.project.ok("sync").await;
        let indexer = self.project.run().await;
        let output = self.project.exec("sweep run --once").await;
        assert_eq!(output.code, Some(0), "{output}");
        indexer.terminate().await;
        output
    }

    fn spawn(&self) -> Service {
        self.project.spawn("sweep run")
    }

    async fn sweeps(&self, status: &str) -> usize {
        self.project.database.count(&format!("sweep WHERE status = '{status}'")).await
    }

    /// What the ledger has moved into one of the house's accounts, less what it has moved out.
    async fn booked(&self, account: &str, asset: &str) -> U256 {
        let sum = async |side: &str| {
            let sql = format!("SELECT amount FROM ledger_entry WHERE {side} = '{account}' AND asset = '{asset}'");
            self.project.database.query(&sql).await.iter().map(|amount| amount.parse::<U256>().unwrap()).sum::<U256>()
        };
        sum("debit").await.abs_diff(sum("credit").await)
    }

    async fn user_balances(&self) -> Vec<String> {
        self.project.database.query("SELECT user_id || ' ' || asset || ' ' || total FROM user_account ORDER BY 1").await
    }

    /// The chain and the ledger agree to the wei, for deposit addresses, the treasury and the gas wallet.
    async fn assert_balanced(&self) {
        self.project.ok("sync").await;
        assert_eq!(self.project.json("audit").await["verdict"], "balanced");
        assert_eq!(self.booked("treasury", "native").await, self.anvil.balance(TREASURY).await);
        assert_eq!(self.booked("gas_wallet", "native").await, ether("100") - self.anvil.balance(self.gas_wallet).await);
    }

    async fn signed(&self) -> usize {
        self.project.database.count("sweep_transaction").await
    }

    async fn edit_mandate(&self, from: &str, to: &str) {
        self.project
            .database
            .query(&format!("UPDATE sweep_mandate SET terms = REPLACE(terms, '{from}', '{to}')"))
            .await;
    }
}

async fn import_phrase(project: &Project, phrase: &str, options: &str) -> Output {
    project.write("phrase.txt", phrase);
    let mut import = project.command(&format!("sweep key import {options}"));
    import.stdin(Stdio::from(File::open(project.path("phrase.txt")).unwrap()));
    Output::of(import).await
}

fn texts(list: &Value, field: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap().to_owned()).collect()
}
