//! `litecoind` in regtest, with networking off, no `txindex`, and a wallet that pays.

use std::{
    fs,
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use jiff::Timestamp;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Port, http_client, wait_for, wait_until};

/// The node takes these besides its cookie.
pub const USER: &str = "indexer";
pub const PASSWORD: &str = "p@ss/word";
const RPC_AUTH: &str = "-rpcauth=indexer:salt$f933603df143ebfc18061750661711210fc1b0e1b3d0e789b4315bbfd29cff19";
/// The time of its blocks until `set_time` is called.
pub const NOON: &str = "2025-06-01T12:00Z";

pub struct Litecoind {
    process: Child,
    port: Port,
    folder: TempDir,
    client: reqwest::Client,
    /// An address of the paying wallet.
    pub miner: String,
}

impl Litecoind {
    /// At block 110, when the wallet has ten rewards to spend.
    pub async fn start() -> Self {
        let (port, folder) = (Port::reserve(), TempDir::new().unwrap());
        let process = spawn(&port, &folder);
        let mut node = Self { process, port, folder, client: http_client(), miner: String::new() };
        node.await_ready().await;
        node.call("createwallet", json!(["payer"])).await;
        node.miner = node.new_address("bech32").await;
        node.mine(110).await;
        node
    }

    /// It comes back with another cookie.
    pub async fn restart(&mut self) {
        self.call("stop", json!([])).await;
        wait_for("litecoind to stop", async || self.process.try_wait().unwrap()).await;
        self.process = spawn(&self.port, &self.folder);
        self.await_ready().await;
        self.call("loadwallet", json!(["payer"])).await;
    }

    pub fn url(&self) -> String {
        self.port.url()
    }

    pub fn cookie(&self) -> PathBuf {
        self.folder.path().join("regtest/.cookie")
    }

    pub async fn call(&self, method: &str, params: Value) -> Value {
        self.wallet("payer", method, params).await
    }

    pub async fn text(&self, method: &str, params: Value) -> String {
        self.call(method, params).await.as_str().unwrap().into()
    }

    pub async fn wallet(&self, name: &str, method: &str, params: Value) -> Value {
        self.try_call(name, method, params).await.unwrap_or_else(|error| panic!("{method}: {error}"))
    }

    pub async fn new_address(&self, kind: &str) -> String {
        self.text("getnewaddress", json!(["", kind])).await
    }

    pub async fn head(&self) -> u64 {
        self.call("getblockcount", json!([])).await.as_u64().unwrap()
    }

    /// Returns the first new block's hash.
    pub async fn mine(&self, blocks: u64) -> String {
        self.call("generatetoaddress", json!([blocks, self.miner])).await[0].as_str().unwrap().into()
    }

    /// A block with these signed transactions, whatever waits in the mempool.
    pub async fn mine_only(&self, transactions: &[&str]) -> String {
        let miner = self.new_address("bech32").await;
        self.call("generateblock", json!([miner, transactions])).await["hash"].as_str().unwrap().into()
    }

    pub async fn set_time(&self, time: &str) {
        self.call("setmocktime", json!([seconds(time)])).await;
    }

    /// Returns the payment's hash. It is not mined yet.
    pub async fn pay(&self, address: &str, amount: &str) -> String {
        self.text("sendtoaddress", json!([address, amount])).await
    }

    /// A signed, replaceable transaction with these outputs in this order, which may repeat an address. What is left
    /// of the input is its fee.
    pub async fn sign(&self, wallet: &str, (hash, vout): (&str, u32), outputs: &[(&str, &str)]) -> String {
        use bitcoin::{Amount, Denomination, OutPoint, Sequence, Transaction, TxIn, TxOut};
        let output = |(address, amount): &(&str, &str)| TxOut {
            value: Amount::from_str_in(amount, Denomination::Bitcoin).unwrap(),
            script_pubkey: address.parse::<chaintally::model::ScriptAddress>().unwrap().script().into(),
        };
        let previous_output = OutPoint::new(hash.parse().unwrap(), vout);
        let unsigned = bitcoin::consensus::encode::serialize_hex(&Transaction {
            version: bitcoin::transaction::Version::TWO,
            lock_time: bitcoin::absolute::LockTime::ZERO,
            input: vec![TxIn { previous_output, sequence: Sequence::ENABLE_RBF_NO_LOCKTIME, ..TxIn::default() }],
            output: outputs.iter().map(output).collect(),
        });
        let signed = self.wallet(wallet, "signrawtransactionwithwallet", json!([unsigned])).await;
        assert_eq!(signed["complete"], true, "{signed}");
        signed["hex"].as_str().unwrap().into()
    }

    pub async fn send(&self, signed: &str) -> String {
        self.text("sendrawtransaction", json!([signed, 0])).await
    }

    /// The hash of a block's reward, whose output 0 is worth 50 and is kept from the wallet's own payments.
    pub async fn reward(&self, block: u64) -> String {
        let hash = self.text("getblockhash", json!([block])).await;
        let reward = self.call("getblock", json!([hash])).await["tx"][0].take();
        self.call("lockunspent", json!([false, [{"txid": reward, "vout": 0}]])).await;
        reward.as_str().unwrap().into()
    }

    async fn try_call(&self, wallet: &str, method: &str, params: Value) -> Result<Value, String> {
        let cookie = fs::read_to_string(self.cookie()).map_err(|error| error.to_string())?;
        let (user, password) = cookie.split_once(':').ok_or("no cookie yet")?;
        let request = self.client.post(format!("{}/wallet/{wallet}", self.url())).basic_auth(user, Some(password));
        let response = request.json(&json!({"id": 1, "method": method, "params": params})).send().await;
        let mut reply: Value = response.map_err(|e| e.to_string())?.json().await.map_err(|e| e.to_string())?;
        if reply["error"].is_null() { Ok(reply["result"].take()) } else { Err(reply["error"].to_string()) }
    }

    async fn await_ready(&mut self) {
        wait_until("litecoind to answer", async || {
            assert!(self.process.try_wait().unwrap().is_none(), "litecoind exited");
            self.try_call("payer", "getblockcount", json!([])).await.is_ok()
        })
        .await;
    }
}

fn spawn(port: &Port, folder: &TempDir) -> Child {
    Command::new("litecoind")
        .args(["-regtest", "-listen=0", "-connect=0", "-dnsseed=0", "-networkactive=0", "-printtoconsole=0", RPC_AUTH])
        .args(["-rpcbind=127.0.0.1", "-rpcallowip=127.0.0.1", "-fallbackfee=0.0001", "-keypool=5", "-par=1"])
        .arg("-mempoolreplacement=1")
        .arg(format!("-datadir={}", folder.path().display()))
        .arg(format!("-rpcport={}", port.address.port()))
        .arg(format!("-mocktime={}", seconds(NOON)))
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .spawn()
        .expect("litecoind is not on PATH: run the tests with scripts/test")
}

fn seconds(time: &str) -> i64 {
    time.parse::<Timestamp>().unwrap().as_second()
}

impl Drop for Litecoind {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
