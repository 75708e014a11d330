//! What a transfer writes: its ledger entries, and the partner's debt that goes with them.

use anyhow::Result;

use crate::{
    ledger,
    model::{Account, Amount, AssetId, Balance, ChainId, Entry, EntryKind, Flow, PartnerTransfer, Stake},
    store::{self, Tx},
};

pub(super) struct Written {
    pub transfer: PartnerTransfer,
    pub is_new: bool,
}

/// Moves funds straight between a user and the partner's account.
pub(super) async fn post(
    tx: &mut Tx,
    (channel, flow): (&str, Flow),
    stake: Stake,
    amount: Amount,
    serial: &str,
) -> Result<()> {
    let (debit, credit, change) = match flow {
        Flow::In => (Account::Partner, Account::Available, Balance::from(amount)),
        Flow::Out => (Account::Available, Account::Partner, -Balance::from(amount)),
    };
    add_owed(tx, channel, (stake.chain, stake.asset), change).await?;
    let entry = Entry { stake, debit, credit, amount, kind: EntryKind::Transfer, reference: serial.into() };
    ledger::post(tx, &[entry], store::now()).await
}

/// Goes with every entry to or from the `partner` account.
pub(super) async fn add_owed(
    tx: &mut Tx,
    channel: &str,
    (chain, asset): (ChainId, AssetId),
    change: Balance,
) -> Result<()> {
    let owed = store::transfers::owed(tx, channel, chain, asset).await?;
    store::transfers::set_owed(tx, channel, chain, asset, owed + change).await
}
