//! Sends a transfer to the partner, and hands what comes of the call to the clerk.

use anyhow::Result;
use serde::Deserialize;
use tokio::sync::SemaphorePermit;

use super::{Link, Route, books::Written, clerk::Write, outgoing::Order};
use crate::model::{PartnerTransfer, Settlement, Terms, check_code};

#[derive(Deserialize)]
struct Reply {
    payer_serial: String,
    #[serde(flatten)]
    settlement: Settlement,
}

/// Freezes, records, and calls the partner once. A repeat only says how the transfer stands.
pub async fn pay(link: &Link, order: Order) -> Result<PartnerTransfer> {
    let (id, Written { transfer, is_new }) = (order.id.clone(), link.clerk.write(Write::Open(order)).await?);
    if !is_new {
        return Ok(transfer);
    }
    // Behind a long queue of calls it is left to the compensation job.
    match tokio::time::timeout(link.channel.timeout, link.calls.acquire()).await {
        Ok(turn) => attempt(link, turn?, id, &transfer.terms).await,
        Err(_) => Ok(transfer),
    }
}

pub(super) async fn attempt(
    link: &Link,
    turn: SemaphorePermit<'_>,
    request_id: String,
    terms: &Terms,
) -> Result<PartnerTransfer> {
    let ask = async {
        let Reply { payer_serial, settlement } = link.call(Route::Transfers, terms).await?;
        anyhow::ensure!(payer_serial == terms.payer_serial, "the reply is about another serial");
        if let Settlement::Succeeded { payee_serial } = &settlement {
            check_code("partner's serial", payee_serial)?;
        }
        anyhow::Ok(settlement)
    };
    // The text may quote the partner.
    let why = |error| format!("{error:#}").chars().filter(|c| !c.is_control()).take(400).collect::<String>();
    let reply = ask.await.map_err(why);
    // The next call need not wait for the database.
    drop(turn);
    Ok(link.clerk.write(Write::Conclude { request_id, reply }).await?.transfer)
}
