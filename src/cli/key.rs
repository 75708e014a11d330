//! `key`: API keys.

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    Context, Reason,
    context::act,
    output::{or_dash, table},
};
use crate::{
    keys,
    model::{ApiKey, Role},
    store,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a new key, which cannot be shown again
    Create {
        /// Who holds it, for the log of manual acts
        name: String,
        #[arg(long)]
        role: Role,
        /// Why, for the log of manual acts
        #[arg(long, default_value = "a new key")]
        reason: String,
    },
    /// List the keys, revoked ones too
    List,
    /// End a key at once
    Revoke {
        /// Its name, or its id where keys share a name
        key: String,
        #[command(flatten)]
        reason: Reason,
    },
}

pub async fn run(command: Command, context: &Context) -> Result<()> {
    let (_, store) = context.open().await?;
    match command {
        Command::Create { name, role, reason } => {
            let (secret, key) = keys::create(&store, &name, role, &act(&reason)?).await?;
            let mut shown = to_json(&key);
            shown["key"] = json!(secret);
            context.print(&shown, || secret)
        }
        Command::List => {
            let keys = store::keys::all(&mut store.read().await?).await?;
            context.print(&json!({ "data": keys.iter().map(to_json).collect::<Vec<_>>() }), || list(&keys))
        }
        Command::Revoke { key, reason } => {
            let key = keys::revoke(&store, &key, &reason.act()?).await?;
            context.print(&to_json(&key), || format!("{} ({}) is revoked.", key.name, key.id()))
        }
    }
}

fn to_json(key: &ApiKey) -> Value {
    let ApiKey { name, role, created_at, revoked_at, .. } = key;
    json!({ "id": key.id(), "name": name, "role": role, "created_at": created_at, "revoked_at": revoked_at })
}

fn list(keys: &[ApiKey]) -> String {
    let row = |key: &ApiKey| {
        let revoked = or_dash(key.revoked_at.map(|time| format!("{time:.0}")));
        [key.id(), key.name.clone(), key.role.to_string(), format!("{:.0}", key.created_at), revoked]
    };
    table(["id", "name", "role", "created", "revoked"], keys.iter().map(row))
}
