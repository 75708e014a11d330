//! `init`: creates what is missing, and overwrites nothing.

use std::{
    collections::BTreeMap,
    fs::{self, OpenOptions},
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::{self, Path, PathBuf},
};

use anyhow::{Context as _, Result, ensure};
use futures_util::{FutureExt, future::select_ok};
use serde_json::json;

use super::{
    Context,
    passphrase::{self, Occasion, SEED_FILE},
};
use crate::{
    catalog,
    config::{Config, Endpoint, Expanded, HttpUrl, Login},
    evm,
    model::{ChainId, Xpub},
    profile::Profile,
    store::{self, Store},
    utxo,
    wallet::{seal::check_passphrase, seed::Seed},
};

/// Values are parsed here and not by clap, whose messages would repeat a secret given by mistake.
#[derive(clap::Args)]
pub struct Args {
    /// An endpoint of the chain to follow; repeat it for more. '${VAR}' is kept for reading at each start
    #[arg(long, value_name = "URL")]
    rpc: Vec<String>,
    /// The cookie file of the Bitcoin or Litecoin node at --rpc. A password goes in the URL instead
    #[arg(long, value_name = "FILE", requires = "rpc")]
    cookie: Option<PathBuf>,
    /// The xpub of m/44'/60'/0'; for Bitcoin and Litecoin an xpub, zpub or descriptor. Without it a new wallet is
    /// made, sealed with a passphrase that is asked for or read from CHAINTALLY_PASSPHRASE
    #[arg(long, requires = "rpc")]
    xpub: Option<String>,
    /// The chain's name in the configuration [default: its usual one]
    #[arg(long, value_name = "NAME", requires = "rpc")]
    chain: Option<String>,
    /// Credit after this many confirmations [default: once the block is finalized; 6 on Bitcoin, 24 on Litecoin]
    #[arg(long, value_name = "N", requires = "rpc")]
    confirmations: Option<std::num::NonZeroU32>,
    /// sqlite://FILE or postgres://…
    #[arg(long, value_name = "URL", requires = "rpc", default_value = "sqlite://chaintally.db")]
    database: String,
}

pub async fn run(args: Args, context: &Context) -> Result<()> {
    let path = &context.config_path;
    if !path.exists() {
        return found(args, context).await;
    }
    let config = context.config()?;
    if !args.rpc.is_empty() {
        eprintln!("{} exists and is kept as it is: the options given were not used.", path.display());
    }
    let store = context.keep(Store::create(&config.database).await?);
    let mut tx = store.read().await?;
    for chain in &config.chains {
        catalog::check(&mut tx, chain).await?;
    }
    context.print(&json!({ "config": path }), || "The database is ready.".into())
}

/// Everything that can fail is tried before the first file is written.
async fn found(mut args: Args, context: &Context) -> Result<()> {
    let path = &context.config_path;
    ensure!(!args.rpc.is_empty(), "there is no {}: to create it, give --rpc URL", path.display());
    let folder = path.parent().unwrap_or(Path::new(""));
    ensure!(
        args.cookie.is_none() || args.rpc.len() == 1,
        "a cookie is one node's: give one --rpc, and add others later"
    );
    args.cookie = args.cookie.map(path::absolute).transpose()?;
    let (chain_id, head) = identify(&args).await?;
    let given = args.xpub.as_deref().map(|text| Xpub::parse_for(chain_id, text)).transpose().context("--xpub")?;
    let seed_path = folder.join(SEED_FILE);
    let (xpub, wallet) = match given {
        Some(xpub) => (xpub, None),
        None => {
            ensure!(!seed_path.exists(), "{} holds a wallet already: give its xpub with --xpub", seed_path.display());
            let (seed, passphrase) = (Seed::generate(), passphrase::obtain(None, None, Occasion::Seal)?);
            check_passphrase(&passphrase)?;
            (seed.account(chain_id)?, Some((seed, passphrase)))
        }
    };
    let text = configuration(&args, chain_id, head, &xpub);
    let config = Config::parse(&text, folder)?;
    let chain = &config.chains[0];
    fs::create_dir_all(folder)?;
    let store = context.keep(Store::create(&config.database).await?);
    let mut tx = store.write().await?;
    let mut state = catalog::register_chain(&mut tx, chain).await?;
    if store::addresses::last_seq(&mut tx).await? == 0 {
        state.founded_at_block.get_or_insert(head);
        store::chains::save(&mut tx, &state).await?;
    }
    // Sealing takes longer than PostgreSQL lets a writer idle.
    tx.allow_idling().await?;

    let phrase = wallet.as_ref().map(|(seed, _)| seed.phrase());
    if let Some((seed, passphrase)) = &wallet {
        seed.seal(&seed_path, passphrase)?;
    }
    // Shown before the configuration exists, so that no address is issued from a wallet whose phrase was lost.
    let result = json!({
        "config": path, "chain": chain.name, "chain_id": chain_id, "start_block": head, "xpub": xpub.to_string(),
        "phrase": phrase.as_deref(),
    });
    context.print(&result, || welcome(path, &chain.name, head, phrase.as_deref().map(String::as_str)))?;
    let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot create {}", path.display()))?;
    tx.commit().await
}

/// The endpoints' chain, and the lowest of their heads.
async fn identify(args: &Args) -> Result<(ChainId, u64)> {
    let mut found: Option<(ChainId, u64)> = None;
    for url in &args.rpc {
        let Expanded::<HttpUrl>(url) = serde_json::from_value(json!(url)).context("--rpc")?;
        let endpoint =
            Endpoint { login: args.cookie.clone().map(Login::Cookie), ..Endpoint::new("the endpoint".into(), url) };
        let ((id, head), _) = select_ok([evm::identify(&endpoint).boxed(), utxo::identify(&endpoint).boxed()]).await?;
        let (first_id, lowest) = found.get_or_insert((id, head));
        ensure!(id == *first_id, "the endpoints serve chains {first_id} and {id}: give those of one chain");
        *lowest = head.min(*lowest);
    }
    found.context("give --rpc URL")
}

fn configuration(args: &Args, chain_id: ChainId, head: u64, xpub: &Xpub) -> String {
    let profile = Profile::of(chain_id);
    let usual_name = profile.map_or_else(|| format!("chain{chain_id}"), |profile| profile.name.clone());
    let name = args.chain.clone().unwrap_or(usual_name);
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    let name = if is_bare { name } else { toml::Value::from(name).to_string() };
    let (database, mut rpc) = (toml::Value::from(args.database.as_str()), toml::Value::from(args.rpc.clone()));
    if let Some(cookie) = &args.cookie {
        let entry = [("url", args.rpc[0].clone()), ("cookie", cookie.display().to_string())];
        rpc = vec![BTreeMap::from(entry)].into();
    }
    let (identity, usual_confirmations, tokens) = match chain_id.network().zip(profile) {
        Some((network, profile)) => {
            (format!("network = \"{network}\""), profile.default_finality().depth().to_string(), String::new())
        }
        None => (
            format!("chain_id = {chain_id}"),
            "\"finalized\" # or a number of blocks".into(),
            format!(
                "\n# Only listed tokens are deposits:\n# [chains.{name}.assets.USDT]\n# contract = \"0x…\"\n# decimals = 6\n"
            ),
        ),
    };
    let confirmations = args.confirmations.map_or(usual_confirmations, |n| n.to_string());
    let (native, decimals) = profile.map_or(("ETH", 18), |profile| (&profile.native_symbol, profile.native_decimals()));
    format!(
        r#"database = {database}

[api]
listen = "127.0.0.1:8645"

[chains.{name}]
{identity}
rpc = {rpc}
start_block = {head}
confirmations = {confirmations}
xpub = "{xpub}"

[chains.{name}.assets.{native}]
decimals = {decimals}
{tokens}
# Takes the ledgers that are uploaded in the console.
[jobs.ledger]
"#
    )
}

fn welcome(path: &Path, chain: &str, head: u64, phrase: Option<&str>) -> String {
    let wallet = phrase.map(|phrase| {
        format!(
            "Write down this recovery phrase and keep it offline. It is not shown again, and whoever has it has the funds.\n\
             \n  {phrase}\n\nThe seed is sealed in {SEED_FILE}, which `run` never opens.\n"
        )
    });
    format!(
        "{}{} follows {chain} from block {head}. Next:\n\n  chaintally address new USER --chain {chain}\n  chaintally run",
        wallet.unwrap_or_default(),
        path.display()
    )
}
