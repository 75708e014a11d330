//! Proposing terms, handing in signatures, and withdrawing them. None of it needs the seed.

use std::{fs, path::PathBuf};

use alloy::primitives::{Bytes, U256};
use anyhow::{Context as _, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::json;

use super::chain::evm_chain;
use crate::{
    cli::{Context, Reason, context::act},
    config::Chain,
    evm::EvmSource,
    model::{Address, Amount, ChainId, Hash, TypedAddress},
    store::{self, Store},
    sweep::{
        mandate::{self, AssetCap, BatchItem, SweepBatch, SweepPolicy, Terms},
        plan::{self, Obstacle},
    },
};

#[derive(clap::Subcommand)]
pub enum Proposal {
    /// Standing terms, under which sweeps run unattended
    Policy {
        #[command(flatten)]
        common: Common,
        /// An asset that may be swept, and how much of it in a UTC day; repeat it for more
        #[arg(long, value_name = "ASSET=AMOUNT", required = true)]
        daily_cap: Vec<String>,
    },
    /// One sweep of what `sweep plan` shows now, whatever any policy says
    Batch {
        #[command(flatten)]
        common: Common,
        /// Only this asset; repeat it for more
        #[arg(long)]
        asset: Vec<String>,
        /// Only this deposit address; repeat it for more
        #[arg(long)]
        address: Vec<TypedAddress>,
    },
}

#[derive(clap::Args)]
pub struct Common {
    #[arg(long)]
    chain: String,
    #[arg(long, value_name = "ADDRESS")]
    treasury: TypedAddress,
    /// The highest gas price, in gwei
    #[arg(long, value_name = "GWEI")]
    max_gas_price: String,
    /// The most that may be committed to gas and top-ups, in the native coin: in a UTC day, or in all for a batch
    #[arg(long, value_name = "AMOUNT")]
    fee_cap: String,
    /// Days until it expires
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    days: u16,
}

#[derive(clap::Args)]
pub struct Approve {
    /// The proposal
    file: PathBuf,
    /// As `cast wallet sign --data --from-file FILE` prints it
    #[arg(value_name = "SIGNATURE", required = true)]
    signatures: Vec<Bytes>,
    /// Why, for the log of manual acts
    #[arg(long, default_value = "signed by approvers")]
    reason: String,
}

#[derive(clap::Args)]
pub struct Revoke {
    /// As `sweep status` shows it
    mandate: Hash,
    #[command(flatten)]
    reason: Reason,
}

pub async fn propose(proposal: Proposal, context: &Context) -> Result<()> {
    let (Proposal::Policy { common, .. } | Proposal::Batch { common, .. }) = &proposal;
    let (config, store) = context.open().await?;
    let (chain, TypedAddress(treasury)) = (evm_chain(&config, &common.chain)?, common.treasury);
    let mut tx = store.read().await?;
    let (gas_wallet, committee) = mandate::setup(&mut tx).await?;
    let is_ours = treasury == gas_wallet || !store::addresses::find(&mut tx, &[treasury]).await?.is_empty();
    ensure!(
        !is_ours && !treasury.is_zero(),
        "{treasury} is a deposit address, the gas wallet or nobody's: name the cold wallet"
    );
    drop(tx);

    let max_fee = Amount::from_decimal(&common.max_gas_price, 9).context("--max-gas-price")?.0;
    let fee_cap = Amount::from_decimal(&common.fee_cap, 18).context("--fee-cap")?.0;
    let expiry =
        (Timestamp::now() + SignedDuration::from_hours(24 * i64::from(common.days))).as_second().cast_unsigned();
    let terms = match &proposal {
        Proposal::Policy { daily_cap, .. } => {
            let assets = daily_cap.iter().map(|cap| asset_cap(chain, cap)).collect::<Result<_>>()?;
            Terms::Policy(SweepPolicy { treasury, assets, maxFeePerGas: max_fee, dailyFeeCap: fee_cap, expiry })
        }
        Proposal::Batch { asset, address, .. } => {
            let (id, items) = (Hash::new(rand::random()), batch_items(&store, chain, treasury, asset, address).await?);
            Terms::Batch(SweepBatch { id, treasury, items, maxFeePerGas: max_fee, feeCap: fee_cap, expiry })
        }
    };
    let document = terms.typed_data(chain.id, &committee)?;
    context.print(&document, || format!("{document:#}"))
}

fn asset_cap(chain: &Chain, text: &str) -> Result<AssetCap> {
    let (symbol, amount) = text.split_once('=').context("write --daily-cap as ASSET=AMOUNT")?;
    let asset = chain.asset_named(symbol)?;
    Ok(AssetCap { token: asset.id.contract_or_zero(), dailyCap: Amount::from_decimal(amount, asset.decimals)?.0 })
}

async fn batch_items(
    store: &Store,
    chain: &Chain,
    treasury: Address,
    symbols: &[String],
    addresses: &[TypedAddress],
) -> Result<Vec<BatchItem>> {
    let assets = symbols.iter().map(|symbol| Ok(chain.asset_named(symbol)?.id)).collect::<Result<Vec<_>>>()?;
    let mut lots = plan::survey(store, chain, &*EvmSource::new(chain)?, treasury).await?;
    lots.retain(|priced| {
        priced.obstacle.is_none_or(Obstacle::yields_to_batch)
            && (assets.is_empty() || assets.contains(&priced.lot.asset))
            && (addresses.is_empty() || addresses.contains(&TypedAddress(priced.lot.address)))
    });
    ensure!(!lots.is_empty(), "there is nothing to sweep: see `chaintally sweep plan`");
    let item =
        |lot: plan::Lot| BatchItem { from: lot.address, token: lot.asset.contract_or_zero(), amount: lot.amount.0 };
    Ok(lots.into_iter().map(|priced| item(priced.lot)).collect())
}

pub async fn approve(args: Approve, context: &Context) -> Result<()> {
    #[derive(Deserialize)]
    struct Document {
        domain: Domain,
        #[serde(flatten)]
        terms: Terms,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Domain {
        chain_id: U256,
    }
    let read = || anyhow::Ok(serde_json::from_str(&encoding_rs::UTF_8.decode(&fs::read(&args.file)?).0)?);
    let Document { domain, terms } = read().with_context(|| format!("{} is not a proposal", args.file.display()))?;
    let (config, store) = context.open().await?;
    let chain =
        config.chain(ChainId(domain.chain_id.saturating_to())).context("the proposal's chain is not configured")?;

    let mut tx = store.write().await?;
    let mandate = mandate::approve(&mut tx, chain.id, &terms, &args.signatures, &act(&args.reason)?).await?;
    let (_, committee) = mandate::setup(&mut tx).await?;
    tx.commit().await?;
    let (approved, signers) = (mandate.is_approved(&committee), Vec::from_iter(mandate.signers));
    context.print(&json!({ "mandate": mandate.digest, "signers": signers, "approved": approved }), || {
        let verdict =
            if approved { "It is approved".into() } else { format!("It needs {} signatures", committee.threshold) };
        format!("{} is signed by {}. {verdict}.", mandate.digest, signers.join(", "))
    })
}

pub async fn revoke(args: Revoke, context: &Context) -> Result<()> {
    let ((_, store), act, digest) = (context.open().await?, args.reason.act()?, args.mandate);
    let mut tx = store.write().await?;
    ensure!(store::sweeps::revoke_mandate(&mut tx, digest).await?, "there is no mandate {digest}");
    store::acts::record(&mut tx, &act, "sweep.revoke", &digest.to_string()).await?;
    tx.commit().await?;
    context.print(&json!({ "mandate": digest }), || "Revoked. What is already signed may still be mined.".into())
}
