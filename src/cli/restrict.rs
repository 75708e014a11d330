//! `account` and `blocklist`: restrictions set by hand.

use anyhow::Result;
use serde_json::json;

use super::{Context, Reason, output::table};
use crate::{
    model::{AnyAddress, Role},
    restrict::{self, AccountStanding, SenderStanding},
    store::{
        Keyset,
        restrictions::{self, Restriction},
    },
};

#[derive(clap::Subcommand)]
pub enum AccountCommand {
    /// Decline a user's debits and hold their deposits
    Freeze(User),
    /// Lift that. Deposits that were held still wait for review
    Unfreeze(User),
    /// List the frozen accounts
    Frozen,
}

#[derive(clap::Subcommand)]
pub enum BlocklistCommand {
    /// Hold a sender's deposits from now on
    Add(Sender),
    /// Lift that. The blocklist file is not changed
    Remove(Sender),
    /// List the senders blocked by command or through the API
    List,
}

#[derive(clap::Args)]
pub struct User {
    #[arg(value_name = "USER")]
    user_id: String,
    #[command(flatten)]
    reason: Reason,
}

#[derive(clap::Args)]
pub struct Sender {
    address: AnyAddress,
    #[command(flatten)]
    reason: Reason,
}

pub async fn account(command: AccountCommand, context: &Context) -> Result<()> {
    let (_, store) = context.open().await?;
    let frozen = matches!(command, AccountCommand::Freeze(_));
    let (AccountCommand::Freeze(user) | AccountCommand::Unfreeze(user)) = command else {
        let users = restrictions::frozen_users(&mut store.read().await?, Keyset::ALL).await?;
        let data: Vec<_> =
            users.iter().map(|(user, why)| AccountStanding::new(user.clone(), Some(why.clone()))).collect();
        return context.print(&json!({ "data": data }), || list("user", users));
    };
    let standing = restrict::set_account_frozen(&store, user.user_id, frozen, Role::Ops, &user.reason.act()?).await?;
    context.print(&standing, || format!("{} is {}.", standing.user_id, if frozen { "frozen" } else { "not frozen" }))
}

pub async fn blocklist(command: BlocklistCommand, context: &Context) -> Result<()> {
    let (_, store) = context.open().await?;
    let blocked = matches!(command, BlocklistCommand::Add(_));
    let (BlocklistCommand::Add(sender) | BlocklistCommand::Remove(sender)) = command else {
        let senders = restrictions::blocked_senders(&mut store.read().await?, Keyset::ALL).await?;
        let senders: Vec<_> =
            senders.into_iter().map(|(key, (spelling, why))| (AnyAddress::new(key, spelling), why)).collect();
        let data: Vec<_> =
            senders.iter().map(|(sender, why)| SenderStanding::new(*sender, Some(why.clone()))).collect();
        return context.print(&json!({ "data": data }), || list("address", senders));
    };
    let standing = restrict::set_sender_blocked(&store, sender.address, blocked, &sender.reason.act()?).await?;
    let state = if blocked { "is blocked" } else { "is not blocked, unless the blocklist file names it" };
    context.print(&standing, || format!("{} {state}.", standing.address))
}

fn list(whom: &str, rows: Vec<(impl ToString, Restriction)>) -> String {
    let rows = rows.into_iter().map(|(whom, why)| [whom.to_string(), format!("{:.0}", why.since), why.reason]);
    table([whom, "since", "reason"], rows)
}
