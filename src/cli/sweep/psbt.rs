//! `sweep plan` on Bitcoin and Litecoin, where it writes a transaction for somebody else to sign.

use std::{fs, path::PathBuf};

use anyhow::{Context as _, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use bitcoin::FeeRate;
use serde_json::json;

use crate::{
    cli::Context,
    config::Chain,
    model::{Amount, Network, ScriptAddress},
    store::Store,
    sweep::psbt::{self, MOST_INPUTS, Plan, Request},
};

/// Bitcoin Core refuses to send at a higher rate, as a likely slip.
const MOST_PER_KVB: u64 = 10_000_000;

#[derive(clap::Args)]
#[command(next_help_heading = "Bitcoin and Litecoin")]
pub struct Options {
    /// Where to write the PSBT [default: sweep-TXID.psbt]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Base units a virtual byte [default: the node's estimate for six blocks]
    #[arg(long, value_name = "RATE", value_parser = fee_rate)]
    fee_rate: Option<FeeRate>,
    /// Spend only so many outputs, oldest first [default: 1400, the most that nodes relay]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=i64::from(MOST_INPUTS)))]
    max_inputs: Option<u16>,
}

impl Options {
    pub fn are_given(&self) -> bool {
        self.out.is_some() || self.fee_rate.is_some() || self.max_inputs.is_some()
    }
}

pub async fn plan(
    store: &Store,
    chain: &Chain,
    treasury: ScriptAddress,
    options: Options,
    context: &Context,
) -> Result<()> {
    let max_inputs = options.max_inputs.unwrap_or(MOST_INPUTS).into();
    let request = Request { treasury, fee_rate: options.fee_rate, max_inputs };
    let Some(Plan { psbt, amount, fee, fee_rate, notes }) = psbt::plan(store, chain, &request).await? else {
        return context.print(&json!({ "inputs": 0 }), || {
            format!(
                "There is nothing to sweep until a deposit is credited. Change, and the outputs of imported addresses, are left to a wallet: \
                 what it moves to {treasury} is booked as a sweep."
            )
        });
    };
    let (tx_hash, bytes, inputs) = (psbt.unsigned_tx.compute_txid().to_string(), psbt.serialize(), psbt.inputs.len());
    let file = options.out.unwrap_or_else(|| format!("sweep-{tx_hash:.12}.psbt").into());
    fs::write(&file, &bytes).with_context(|| format!("cannot write {}", file.display()))?;

    let [amount, fee, net] = [amount, fee, amount.saturating_sub(fee)].map(|it| it.to_decimal(Network::DECIMALS));
    let (rate, symbol) =
        (Amount::from(u128::from(fee_rate.to_sat_per_kwu()) * 4).to_decimal(3), &chain.assets[0].symbol);
    let result = json!({
        "file": file, "psbt": BASE64_STANDARD.encode(&bytes), "tx_hash": tx_hash, "treasury": treasury.to_string(),
        "asset": symbol, "inputs": inputs, "amount": amount, "fee": fee, "net": net, "fee_rate": rate, "notes": notes,
    });
    context.print(&result, || {
        format!(
            "{} moves {inputs} outputs, worth {amount} {symbol}, to {treasury}.\n\
             The treasury gets {net}, after a fee of {fee} at {rate} a virtual byte.\n\
             {}Nothing was sent. Check the treasury's address on the signer's own screen.",
            file.display(),
            notes.iter().map(|note| format!("{note}\n")).collect::<String>()
        )
    })
}

fn fee_rate(text: &str) -> Result<FeeRate> {
    let per_kvb = u64::try_from(Amount::from_decimal(text, 3)?.0).ok().filter(|rate| (1..=MOST_PER_KVB).contains(rate));
    Ok(FeeRate::from_sat_per_kwu(per_kvb.context("give a rate above 0, and up to 10000")?.div_ceil(4)))
}
