//! `sweep plan` and `sweep status`.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result, ensure};
use serde_json::{Value, json};

use super::psbt;
use crate::{
    catalog::Catalog,
    cli::{Context, output::table},
    evm::EvmSource,
    model::{Address, AnyAddress, AssetId, Balance},
    store,
    sweep::{
        mandate,
        plan::{self, Priced},
        standing::{self, MandateView},
    },
    treasury::SweepView,
};

/// Holds nothing, so a transfer to it costs the most that one can.
const ANY_TREASURY: Address = Address::repeat_byte(0x7e);

#[derive(clap::Args)]
pub struct Plan {
    #[arg(long)]
    chain: String,
    /// The recipient. On an EVM chain it only serves the estimate [default there: an empty address]
    #[arg(long, value_name = "ADDRESS")]
    treasury: Option<String>,
    #[command(flatten)]
    psbt: psbt::Options,
}

pub async fn plan(args: Plan, context: &Context) -> Result<()> {
    let (config, store) = context.open().await?;
    let chain = config.chain_named(&args.chain)?;
    let treasury = match args
        .treasury
        .as_ref()
        .map(|text| AnyAddress::parse_for(chain.id, text))
        .transpose()
        .context("--treasury")?
    {
        Some(AnyAddress::Script(treasury)) => {
            let own = treasury.in_own_spelling(chain.id);
            ensure!(own == treasury, "--treasury may be a Bitcoin address: if it is the right one, write it as {own}");
            return psbt::plan(&store, chain, treasury, args.psbt, context).await;
        }
        Some(AnyAddress::Evm(treasury)) => treasury,
        None => ANY_TREASURY,
    };
    ensure!(chain.id.network().is_none(), "say where to with --treasury ADDRESS");
    ensure!(!args.psbt.are_given(), "--out, --fee-rate and --max-inputs are for Bitcoin and Litecoin");
    let lots = plan::survey(&store, chain, &*EvmSource::new(chain)?, treasury).await?;
    let catalog = Catalog::load(&mut store.read().await?, &config).await?;
    let native = catalog.asset(chain.id, AssetId::Native)?;

    let (mut rows, mut sums) = (Vec::new(), BTreeMap::<_, (usize, Balance, Balance)>::new());
    for Priced { lot, fee, obstacle, .. } in lots {
        let asset = catalog.asset(chain.id, lot.asset)?;
        let (amount, waits) = (lot.amount.to_decimal(asset.decimals), obstacle.map(|obstacle| obstacle.to_string()));
        rows.push([
            lot.address.to_string(),
            asset.symbol.clone(),
            amount,
            fee.to_decimal(native.decimals),
            waits.unwrap_or_default(),
        ]);
        if obstacle.is_none() {
            let sum = sums.entry((&asset.symbol, asset.decimals)).or_default();
            *sum = (sum.0 + 1, sum.1 + lot.amount.into(), sum.2 + fee.into());
        }
    }
    let total = |((symbol, decimals), (count, amount, fee)): ((&String, u8), (usize, Balance, Balance))| {
        [symbol.clone(), count.to_string(), amount.to_decimal(decimals), fee.to_decimal(native.decimals)]
    };
    let totals: Vec<_> = sums.into_iter().map(total).collect();
    let (columns, total_columns) =
        (["address", "asset", "amount", "fee", "waits"], ["asset", "addresses", "amount", "fee"]);
    context.print(&json!({ "data": objects(columns, &rows), "totals": objects(total_columns, &totals) }), || {
        if rows.is_empty() {
            return "There is nothing to sweep.".into();
        }
        let (lots, totals) = (table(columns, rows.clone()), table(total_columns, totals.clone()));
        format!("{lots}\n{totals}\nFees are estimates in {}, at today's prices. Nothing was sent.", native.symbol)
    })
}

pub async fn status(context: &Context) -> Result<()> {
    let (config, store) = context.open().await?;
    let mut tx = store.read().await?;
    let (gas_wallet, committee) = mandate::setup(&mut tx).await?;
    let catalog = Catalog::load(&mut tx, &config).await?;
    let (mandates, mut sweeps) = (standing::mandates(&mut tx, &config.chains).await?, Vec::new());
    for chain in &config.chains {
        let failed = plan::recently_failed(&mut tx, chain).await?;
        for sweep in store::sweeps::open(&mut tx, chain.id).await?.iter().chain(&failed) {
            sweeps.push(SweepView::new(sweep, &catalog)?);
        }
    }
    let columns = ["mandate", "chain", "kind", "state", "treasury", "expires", "signers"];
    let result = json!({
        "gas_wallet": gas_wallet.to_string(), "committee": committee, "mandates": mandates, "sweeps": sweeps,
    });
    context.print(&result, || {
        let row = |s: &SweepView| {
            [&s.id, &s.chain, &s.address, &s.amount, &s.asset, &s.status.to_string(), &s.reason].map(String::clone)
        };
        let sweeps =
            table(["sweep", "chain", "address", "amount", "asset", "status", "reason"], sweeps.iter().map(row));
        let mandate = |m: &MandateView| {
            [&m.mandate, &m.chain, m.kind, m.state, &m.treasury, &m.expires.to_string(), &m.signers].map(String::from)
        };
        format!(
            "Gas wallet {gas_wallet}\nDeployment {}\n\n{}\n{sweeps}",
            committee.deployment,
            table(columns, mandates.iter().map(mandate))
        )
    })
}

fn objects<const N: usize>(columns: [&str; N], rows: &[[String; N]]) -> Vec<Value> {
    rows.iter().map(|row| columns.iter().copied().zip(row.iter().cloned()).collect()).collect()
}
