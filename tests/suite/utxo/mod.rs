//! The Bitcoin family, against a real Litecoin node.

mod deposits;
mod node;
mod setup;
mod spends;
mod together;

use bitcoin::{
    NetworkKind,
    bip32::{DerivationPath, Xpriv, Xpub},
    secp256k1::Secp256k1,
};
use node::Litecoind;
use serde_json::{Value, json};

use crate::support::{Engine, Project};

/// The deposit account's descriptors, public and private.
fn account() -> (String, String) {
    let (curve, master) = (Secp256k1::new(), Xpriv::new_master(NetworkKind::Test, &[7; 32]).unwrap());
    let private = master.derive_priv(&curve, &"m/84h/1h/0h".parse::<DerivationPath>().unwrap()).unwrap();
    let describe = |key: String| format!("wpkh([{}/84h/1h/0h]{key}/0/*)", master.fingerprint(&curve));
    (describe(Xpub::from_priv(&curve, &private).to_string()), describe(private.to_string()))
}

/// A project with the chain "ltc", followed from the node's next block and credited at two confirmations.
async fn following(node: &Litecoind, engine: Engine) -> Project {
    let project = Project::empty(engine).await;
    let chain = json!({
        "network": "litecoin-regtest",
        "rpc": [{"url": node.url(), "cookie": node.cookie()}],
        "start_block": node.head().await,
        "confirmations": 2,
        "poll_interval_ms": 50,
        "xpub": account().0,
        "assets": {"LTC": {"decimals": 8}},
    });
    project.set("chains.ltc", chain);
    project.ok("init").await;
    project
}

async fn address(project: &Project, user: &str) -> String {
    project.ok(&format!("address new {user} --chain ltc")).await.trim().into()
}

/// Gives the node a wallet, "signer", with the keys of the first deposit addresses.
async fn add_signer(node: &Litecoind) {
    let private = account().1;
    let checksum = node.call("getdescriptorinfo", json!([private])).await["checksum"].take();
    let keys = json!({"desc": format!("{private}#{}", checksum.as_str().unwrap()), "range": 5, "timestamp": "now"});
    node.call("createwallet", json!(["signer", false, true])).await;
    assert_eq!(node.wallet("signer", "importmulti", json!([[keys]])).await[0]["success"], true);
}

async fn deposit_in(project: &Project, hash: &str) -> Value {
    project.deposits().await.into_iter().find(|deposit| deposit["tx_hash"] == hash).unwrap()
}
