//! Restrictions that people set by hand. Each holds from its commit on, and setting it twice changes nothing.

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    model::{Act, AnyAddress, Refusal, Role, check_user_id},
    store::{
        self, Store,
        restrictions::{self, Restriction},
    },
};

#[derive(Debug, Serialize, ToSchema)]
pub struct AccountStanding {
    pub user_id: String,
    pub frozen: bool,
    pub reason: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub since: Option<Timestamp>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct SenderStanding {
    pub address: String,
    /// By hand. The blocklist file is apart from this.
    pub blocked: bool,
    pub reason: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub since: Option<Timestamp>,
}

/// A frozen account's debits are declined, and its deposits held. Staff's freeze takes over the platform's,
/// and only staff can lift it.
pub async fn set_account_frozen(
    store: &Store,
    user_id: String,
    frozen: bool,
    role: Role,
    act: &Act,
) -> Result<AccountStanding> {
    check_user_id(&user_id)?;
    let (mut tx, by_platform) = (store.write().await?, role == Role::Platform);
    let was_by_platform = restrictions::frozen_by_platform(&mut tx, &user_id).await?;
    if !frozen && by_platform && was_by_platform == Some(false) {
        return Err(Refusal::Conflict("staff have frozen this account, and only they can unfreeze it".into()).into());
    }
    let takes_over = frozen && !by_platform && was_by_platform == Some(true);
    if restrictions::set_frozen(&mut tx, &user_id, frozen.then_some(act.reason())).await? || takes_over {
        restrictions::set_freezer(&mut tx, &user_id, by_platform, act.reason()).await?;
        store::acts::record(&mut tx, act, if frozen { "account.freeze" } else { "account.unfreeze" }, &user_id).await?;
    }
    let restriction = restrictions::on_user(&mut tx, &user_id).await?;
    tx.commit().await?;
    Ok(AccountStanding::new(user_id, restriction))
}

/// A blocked sender's deposits are held, on every chain.
pub async fn set_sender_blocked(store: &Store, sender: AnyAddress, blocked: bool, act: &Act) -> Result<SenderStanding> {
    let mut tx = store.write().await?;
    if restrictions::set_blocked(&mut tx, sender, blocked.then_some(act.reason())).await? {
        let action = if blocked { "blocklist.add" } else { "blocklist.remove" };
        store::acts::record(&mut tx, act, action, &sender.to_string()).await?;
    }
    let restriction = restrictions::on_sender(&mut tx, sender.key()).await?;
    tx.commit().await?;
    Ok(SenderStanding::new(sender, restriction))
}

impl AccountStanding {
    pub fn new(user_id: String, restriction: Option<Restriction>) -> Self {
        let (reason, since) = restriction.map(|restriction| (restriction.reason, restriction.since)).unzip();
        Self { user_id, frozen: since.is_some(), reason, since }
    }
}

impl SenderStanding {
    pub fn new(sender: AnyAddress, restriction: Option<Restriction>) -> Self {
        let (reason, since) = restriction.map(|restriction| (restriction.reason, restriction.since)).unzip();
        Self { address: sender.to_string(), blocked: since.is_some(), reason, since }
    }
}
