//! `address`: issuing, importing, and reissuing after a restore.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::Context;
use crate::{table, wallet};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a user's address; the same one every time
    New {
        #[arg(value_name = "USER")]
        user_id: String,
        #[arg(long)]
        chain: String,
    },
    /// Watch existing addresses
    Import {
        /// A table with the columns user_id and address
        file: PathBuf,
        #[arg(long)]
        chain: String,
        /// The first block that is ours to credit. Earlier transfers were the old system's
        #[arg(long, value_name = "BLOCK", value_parser = clap::value_parser!(u64).range(..1 << 62))]
        credit_from: u64,
        /// The file's encoding, where it is not UTF-8 and has no byte order mark
        #[arg(long, value_parser = table::encoding_named)]
        encoding: Option<&'static table::Encoding>,
    },
    /// After `restored`, give users back the addresses that were issued since the backup
    Reissue {
        /// A table with the columns user_id and address. It may also have those that the backup has
        file: PathBuf,
        /// Any chain of their xpub
        #[arg(long)]
        chain: String,
    },
}

pub async fn run(command: Command, context: &Context) -> Result<()> {
    let (config, store) = context.open().await?;
    match command {
        Command::New { user_id, chain } => {
            let chain = config.chain_named(&chain)?;
            let issued = wallet::issue(&store, chain, std::slice::from_ref(&user_id)).await?[0];
            let address = issued.spelled_on(chain.id).to_string();
            let result = json!({ "user_id": user_id, "chain": chain.name, "address": address, "index": issued.index });
            context.print(&result, || address)
        }
        Command::Reissue { file, chain } => {
            let chain = config.chain_named(&chain)?;
            let claims = wallet::read_import_file(&file, chain.id, &table::Options::default())?;
            let added = wallet::reissue(&store, chain, &claims).await?;
            context.print(&json!({ "added": added }), || format!("Reissued {added} addresses."))
        }
        Command::Import { file, chain, credit_from, encoding } => {
            let chain = config.chain_named(&chain)?;
            let claims = wallet::read_import_file(&file, chain.id, &table::Options { encoding, ..Default::default() })?;
            let imported = wallet::import(&store, chain, &claims, credit_from).await?;
            context.print(&imported, || {
                let rescan =
                    imported.rescan.map(|_| format!(" `run` or `sync` will rescan them from block {credit_from}."));
                let wallet::Imported { added, already_watched, .. } = imported;
                format!(
                    "Imported {added} addresses; {already_watched} were watched already.{}",
                    rescan.unwrap_or_default()
                )
            })
        }
    }
}
