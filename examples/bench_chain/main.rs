//! Generates a mainnet-shaped chain from a seed and serves it on loopback, for `scripts/bench`.
//!
//! It writes `addresses.csv` and the planted `deposits.csv`, prints its URL, and serves until its input closes.
//! `URL/50` answers each request 50 ms late.

#[path = "../../tests/chain/mod.rs"]
pub mod chain;
mod generate;
mod serve;

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    path::PathBuf,
};

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
struct Options {
    /// The folder for the two files.
    out: PathBuf,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[arg(long, default_value_t = 2_000)]
    blocks: u64,
    /// How many addresses are watched.
    #[arg(long, default_value_t = 100_000)]
    addresses: u64,
    /// In each block, on average, besides those that only traces show.
    #[arg(long, default_value_t = 5)]
    deposits: u64,
}

#[tokio::main]
async fn main() -> Result<()> {
    let options = Options::parse();
    let (blocks, deposits) = generate::chain(&options);

    let mut file = BufWriter::new(File::create(options.out.join("addresses.csv"))?);
    writeln!(file, "user_id,address")?;
    for user in 0..options.addresses {
        writeln!(file, "user-{user},{:#x}", generate::watched(options.seed, user))?;
    }
    file.flush()?;
    let mut file = csv::Writer::from_path(options.out.join("deposits.csv"))?;
    deposits.iter().try_for_each(|deposit| file.serialize(deposit))?;
    file.flush()?;

    println!("http://{}", serve::start(blocks).await?);
    tokio::task::spawn_blocking(|| io::copy(&mut io::stdin(), &mut io::sink())).await??;
    Ok(())
}
