//! A transfer as the API, the command line and events show it.

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use crate::{
    model::{Flow, PartnerTransfer, RefusalCode, TransferStatus},
    outbox,
    store::{self, Tx},
};

#[derive(Serialize, utoipa::ToSchema)]
#[schema(as = Transfer)]
pub struct TransferView {
    /// The idempotency key of a transfer that we pay. Lists and events lack it for one that a statement brought back.
    pub id: Option<String>,
    pub channel: String,
    pub direction: Flow,
    /// Our user, who pays or is paid.
    pub user_id: String,
    /// The account on the partner's side.
    pub partner_account: String,
    /// The channel's code for the asset.
    pub asset: String,
    pub amount: String,
    pub status: TransferStatus,
    pub refusal: Option<RefusalCode>,
    pub payer_serial: String,
    pub payee_serial: Option<String>,
    /// By the payer's clock.
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub settled_at: Option<Timestamp>,
    /// Calls whose outcome stayed unknown.
    pub attempts: u64,
    /// Why the last of them did.
    pub last_error: Option<String>,
}

impl From<PartnerTransfer> for TransferView {
    fn from(transfer: PartnerTransfer) -> Self {
        let (status, refusal, payee_serial) = (transfer.status(), transfer.refusal(), transfer.payee_serial());
        let PartnerTransfer { channel, flow, terms, settled_at, request_id, attempts, last_error, .. } = transfer;
        let (user_id, partner_account) = match flow {
            Flow::Out => (terms.from, terms.to),
            Flow::In => (terms.to, terms.from),
        };
        Self {
            id: request_id,
            channel,
            direction: flow,
            user_id,
            partner_account,
            asset: terms.asset,
            amount: terms.amount,
            status,
            refusal,
            payer_serial: terms.payer_serial,
            payee_serial,
            time: terms.time,
            settled_at,
            attempts,
            last_error,
        }
    }
}

/// Writes the event `transfer.WHAT`.
pub(super) async fn announce(tx: &mut Tx, what: &str, transfer: &PartnerTransfer) -> Result<()> {
    let subject = format!("transfer_{}_{}_{}", transfer.channel, transfer.flow, transfer.terms.payer_serial);
    let (id, data) = (format!("{subject}_{what}"), TransferView::from(transfer.clone()));
    store::outbox::append(tx, &[outbox::event(id, &format!("transfer.{what}"), subject, &data, store::now())?]).await
}
