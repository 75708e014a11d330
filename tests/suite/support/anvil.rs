//! A local node. It mines a block for each transaction, unless `automine` is turned off.

use std::{
    process::{Child, Command, Stdio},
    time::Duration,
};

use alloy::primitives::{Address, B256, Bytes, U64, U256, address};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::net::TcpStream;

use super::{Port, http_client, wait_for, wait_until};

/// The first of anvil's funded accounts, which sends whatever names no other sender.
pub const PAYER: Address = address!("f39Fd6e51aad88F6F4ce6aB8827279cffFb92266");

/// The second funded account.
pub const OTHER_PAYER: Address = address!("70997970C51812dc3A010C7d01b50e0d17dc79C8");

pub struct Anvil {
    process: Child,
    port: Port,
    client: reqwest::Client,
}

/// What a receipt says.
#[derive(Clone, Copy, Debug)]
pub struct Mined {
    pub hash: B256,
    pub block: u64,
    pub succeeded: bool,
    pub created: Option<Address>,
}

impl Anvil {
    /// Chain 31337, on which `finalized` is 64 blocks behind the head.
    pub async fn start() -> Self {
        Self::with(&[]).await
    }

    /// With options such as `--chain-id 5`, or `--slots-in-an-epoch 1` for `finalized` two blocks behind.
    pub async fn with(options: &[&str]) -> Self {
        let port = Port::reserve();
        let process = Command::new("anvil")
            .args(["--quiet", "--accounts", "2", "--port", &port.address.port().to_string()])
            .args(options)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .spawn()
            .expect("anvil is not on PATH: run the tests with scripts/test");
        let mut anvil = Self { process, port, client: http_client() };
        wait_until("anvil to listen", async || {
            assert!(anvil.process.try_wait().unwrap().is_none(), "anvil {options:?} exited");
            TcpStream::connect(anvil.port.address).await.is_ok()
        })
        .await;
        anvil
    }

    pub fn url(&self) -> String {
        self.port.url()
    }

    /// The result, or the node's error object.
    pub async fn try_call<T: DeserializeOwned>(&self, method: &str, params: Value) -> Result<T, Value> {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let response = self.client.post(self.url()).json(&request).send().await.unwrap();
        let mut reply: Value = response.json().await.unwrap();
        match reply["error"].take() {
            Value::Null => Ok(serde_json::from_value(reply["result"].take()).unwrap()),
            error => Err(error),
        }
    }

    pub async fn call<T: DeserializeOwned>(&self, method: &str, params: Value) -> T {
        self.try_call(method, params).await.unwrap_or_else(|error| panic!("{method}: {error}"))
    }

    pub async fn chain_id(&self) -> u64 {
        self.call::<U64>("eth_chainId", json!([])).await.to()
    }

    pub async fn head(&self) -> u64 {
        self.call::<U64>("eth_blockNumber", json!([])).await.to()
    }

    pub async fn balance(&self, address: Address) -> U256 {
        self.call("eth_getBalance", json!([address, "latest"])).await
    }

    /// Changes a balance with no transaction.
    pub async fn set_balance(&self, address: Address, wei: U256) {
        self.call::<Value>("anvil_setBalance", json!([address, wei])).await;
    }

    pub async fn pay(&self, to: Address, wei: U256) -> Mined {
        self.send(json!({"to": to, "value": wei})).await
    }

    /// Any address can send, but only the two payers' transactions bear real signatures.
    pub async fn pay_from(&self, from: Address, to: Address, wei: U256) -> Mined {
        self.send(json!({"from": from, "to": to, "value": wei})).await
    }

    /// Sends a transaction and waits for its receipt.
    pub async fn send(&self, transaction: Value) -> Mined {
        self.mined(self.submit(transaction).await).await
    }

    /// Sends a transaction without waiting. It is mined even if it reverts, as its gas is not estimated.
    pub async fn submit(&self, mut transaction: Value) -> B256 {
        let fields = transaction.as_object_mut().unwrap();
        let from = fields.entry("from").or_insert(json!(PAYER)).clone();
        fields.entry("gas").or_insert(json!(U64::from(2_000_000)));
        if ![json!(PAYER), json!(OTHER_PAYER)].contains(&from) {
            self.call::<Value>("anvil_impersonateAccount", json!([from])).await;
        }
        self.call("eth_sendTransaction", json!([transaction])).await
    }

    /// The signed bytes of a transaction, with which `resend` brings it back after a reorg.
    pub async fn signed(&self, hash: B256) -> Bytes {
        self.call("eth_getRawTransactionByHash", json!([hash])).await
    }

    pub async fn resend(&self, signed: &Bytes) -> Mined {
        self.mined(self.call("eth_sendRawTransaction", json!([signed])).await).await
    }

    pub async fn mined(&self, hash: B256) -> Mined {
        let receipt = async || self.call::<Option<Value>>("eth_getTransactionReceipt", json!([hash])).await;
        let mut receipt = wait_for("a receipt", receipt).await;
        Mined {
            hash,
            block: serde_json::from_value::<U64>(receipt["blockNumber"].take()).unwrap().to(),
            succeeded: receipt["status"] == "0x1",
            created: serde_json::from_value(receipt["contractAddress"].take()).unwrap(),
        }
    }

    pub async fn automine(&self, on: bool) {
        self.call::<Value>("evm_setAutomine", json!([on])).await;
    }

    pub async fn mine(&self, blocks: u64) {
        self.call::<Value>("anvil_mine", json!([blocks])).await;
    }

    /// Replaces `block` and all after it with as many empty blocks.
    pub async fn reorg_from(&self, block: u64) {
        let depth = self.head().await + 1 - block;
        self.call::<Value>("anvil_reorg", json!([depth, []])).await;
    }

    /// Moves the clock of later blocks forward.
    pub async fn warp(&self, by: Duration) {
        self.call::<Value>("evm_increaseTime", json!([by.as_secs()])).await;
    }
}

impl Drop for Anvil {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
