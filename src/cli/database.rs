//! `database`: backing SQLite up, and leaving it for PostgreSQL.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use serde_json::json;

use super::Context;
use crate::{
    config::{Database, Secret},
    store,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Copy a SQLite database to a new file, while the service runs
    Backup { file: PathBuf },
    /// Copy a SQLite database to PostgreSQL, verify the copy, and retire the file
    Move {
        /// A new or empty database, as postgres://USER@HOST/NAME
        #[arg(long, value_name = "URL", env = "CHAINTALLY_MOVE_TO", hide_env_values = true)]
        to: Secret,
    },
}

pub async fn run(command: Command, context: &Context) -> Result<()> {
    match command {
        Command::Backup { file } => {
            context.open().await?.1.back_up(&file).await?;
            context.print(&json!({ "file": file }), || format!("Wrote {}", file.display()))
        }
        Command::Move { to } => {
            ensure!(Database::is_postgres(&to), "--to must start with postgres://");
            let Database::Sqlite(path) = context.config()?.database else {
                bail!("`database` is PostgreSQL already: to move from SQLite, change it only after this command");
            };
            let tables = store::move_to_postgres(&path, &to).await?;
            context.print(&json!({ "rows": tables }), || {
                format!(
                    "Moved and verified {} rows of {} tables. {} is retired: set `database` in {} to the new URL.",
                    tables.values().sum::<u64>(),
                    tables.len(),
                    path.display(),
                    context.config_path.display()
                )
            })
        }
    }
}
