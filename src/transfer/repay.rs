//! Records that a debt between the two sides was paid, on a chain or through a bank.

use anyhow::Result;

use super::{Link, books::add_owed};
use crate::{
    ledger,
    model::{Account, Act, Amount, Balance, Entry, EntryKind, Flow, Refusal, Stake, check_name},
    store,
};

pub struct Repayment {
    /// The idempotency key, such as the payment's hash.
    pub id: String,
    /// `In` if the partner paid us.
    pub flow: Flow,
    pub asset: String,
    pub amount: String,
    /// Whether it may be more than the debt.
    pub in_advance: bool,
}

/// Returns what the partner owes afterwards, in whole units. A repeat changes nothing.
pub async fn repay(link: &Link, repayment: Repayment, act: &Act) -> Result<String> {
    let Repayment { id, flow, asset: code, amount, in_advance } = repayment;
    check_name("id", &id)?;
    let name = &link.channel.name;
    let not_carried = || Refusal::Invalid(format!("channel {name} does not carry {code}"));
    let asset = link.channel.asset(&code).ok_or_else(not_carried)?;
    let amount = Amount::from_decimal(&amount, asset.decimals)?;
    Refusal::unless(!amount.is_zero(), || "the amount must be above zero".into())?;
    anyhow::ensure!(link.is_ready().await?, "{code} is not checked against its chain yet: run `chaintally sync`");
    let (debit, credit, change) = match flow {
        Flow::In => (Account::Repayments, Account::Partner, -Balance::from(amount)),
        Flow::Out => (Account::Partner, Account::Repayments, Balance::from(amount)),
    };

    let mut tx = link.store.write().await?;
    if let Some(first) = store::transfers::repayment(&mut tx, name, &id).await? {
        if first != (code, change) {
            Err(Refusal::Conflict(format!("the id {id:?} was used for another repayment")))?;
        }
    } else {
        let owed = store::transfers::owed(&mut tx, name, asset.chain, asset.id).await?;
        let debt = if flow == Flow::In { owed } else { -owed };
        Refusal::unless(in_advance || Balance::from(amount) <= debt, || {
            let debt = debt.max(Balance::default()).to_decimal(asset.decimals);
            format!("the debt in this direction is {debt} {code}: correct the amount, or add --in-advance")
        })?;
        store::transfers::add_repayment(&mut tx, name, &id, &code, change).await?;
        add_owed(&mut tx, name, (asset.chain, asset.id), change).await?;
        let (stake, reference) = (Stake::of_house(asset.chain, asset.id), format!("{name} {id}"));
        store::acts::record(&mut tx, act, "transfer.repaid", &reference).await?;
        let entry = Entry { stake, debit, credit, amount, kind: EntryKind::Transfer, reference };
        ledger::post(&mut tx, &[entry], store::now()).await?;
    }
    let owed = store::transfers::owed(&mut tx, name, asset.chain, asset.id).await?;
    tx.commit().await.map(|()| owed.to_decimal(asset.decimals))
}
