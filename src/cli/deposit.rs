//! `deposit`: the review queue, and verdicts.

use anyhow::Result;
use serde_json::json;

use super::{Context, Reason, output::table};
use crate::{
    catalog::Catalog,
    deposit::{DepositView, review},
    model::DepositId,
    store,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the deposits that wait for review
    Held,
    /// Show a deposit, and each state that it has been in
    Show { id: DepositId },
    /// Credit a held, ignored or historical deposit
    #[command(visible_alias = "credit")]
    Approve {
        id: DepositId,
        #[command(flatten)]
        reason: Reason,
    },
    /// Refuse a held deposit
    Reject {
        id: DepositId,
        #[command(flatten)]
        reason: Reason,
    },
}

pub async fn run(command: Command, context: &Context) -> Result<()> {
    let service = context.service().await?;
    let store = &service.store;
    let id = match command {
        Command::Held => None,
        Command::Show { id } => Some(id),
        Command::Approve { id, reason } => {
            let (act, station) =
                (reason.act()?, service.station(review::find(&mut store.read().await?, id).await?.chain)?);
            Some(review::approve(store, &station.chain, station.source.as_ref(), id, &act).await?.id)
        }
        Command::Reject { id, reason } => Some(review::reject(store, id, &reason.act()?).await?.id),
    };

    let mut tx = store.read().await?;
    let catalog = Catalog::load(&mut tx, &service.config).await?;
    let Some(id) = id else {
        let held = store::deposits::held(&mut tx).await?;
        let held = held.iter().map(|deposit| DepositView::new(deposit, &catalog)).collect::<Result<Vec<_>>>()?;
        return context
            .print(&json!({ "data": held }), || if held.is_empty() { "Nothing is held.".into() } else { list(&held) });
    };
    let view = DepositView::new(&review::find(&mut tx, id).await?, &catalog)?;
    let history = store::deposits::history(&mut tx, id).await?.into_iter();
    let history = history.map(|change| [format!("{:.0}", change.changed_at), change.state.to_string(), change.reason]);
    context.print(&view, || list(std::slice::from_ref(&view)) + "\n" + &table(["time", "status", "reason"], history))
}

fn list(deposits: &[DepositView]) -> String {
    let row = |d: &DepositView| {
        [&d.id, &d.chain, &d.user_id, &d.amount, &d.asset, &d.status.to_string(), &d.reason].map(String::clone)
    };
    table(["id", "chain", "user", "amount", "asset", "status", "reason"], deposits.iter().map(row))
}
