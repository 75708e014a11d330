//! Gives each chain and each destination to one process at a time, and spreads them over the instances.
//!
//! A lease's term only decides when others may take it. Safety rests on its epoch, which the holder checks inside
//! every write: one that was paused or cut off writes nothing after another has taken over, whatever any clock says.

use std::{net::SocketAddr, time::Duration};

use anyhow::Result;

pub use crate::store::leases::Work;
use crate::store::{Tx, leases};

/// It outlasts a renewal's interval plus the time for which a paused writer can hold up all others.
const TERM: Duration = Duration::from_secs(7);
pub const RENEW_EVERY: Duration = Duration::from_secs(1);
/// How often an instance that stands by tries its claim again.
pub const STANDBY_POLL: Duration = Duration::from_millis(250);
/// The holder, when that is `sync` or the like.
const COMMAND: &str = "command";

#[derive(Debug)]
pub struct Lease {
    work: Work,
    epoch: u64,
}

/// Who asks for a lease, and whom it may displace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim<'a> {
    /// A command that must do the work itself displaces anyone.
    TakeOver,
    /// A command that would as soon leave the work to another.
    IfFree,
    /// An instance displaces one that holds at least two more leases of the kind than it does.
    Share(&'a str),
    /// An instance that has just started also displaces its namesake, which must be its dead predecessor.
    Resume(&'a str),
}

#[derive(Debug, thiserror::Error)]
#[error("another process holds the lease")]
pub struct LeaseLost;

/// The name of the instance that listens here. Only one process can, and a restart gets the same name.
pub fn instance_name(listening_on: SocketAddr) -> String {
    format!("{}/{listening_on}", rustix::system::uname().nodename().to_string_lossy())
}

impl Lease {
    /// Fails with `LeaseLost` unless the claim would succeed. It only reads, so standing by takes no turn to write.
    pub async fn check_claim(tx: &mut Tx, work: &Work, claim: Claim<'_>) -> Result<()> {
        held(claim.prevails(&work.subject, &leases::live_like(tx, work).await?))
    }

    pub async fn take(tx: &mut Tx, work: Work, claim: Claim<'_>) -> Result<Self> {
        Self::check_claim(tx, &work, claim).await?;
        Ok(Self { epoch: leases::take(tx, &work, claim.holder(), TERM).await?, work })
    }

    /// The fence: it fails with `LeaseLost` once another has taken the lease, as do `renew` and `release`.
    pub async fn check(&self, tx: &mut Tx) -> Result<()> {
        held(leases::epoch(tx, &self.work).await? == Some(self.epoch))
    }

    pub async fn renew(&self, tx: &mut Tx) -> Result<()> {
        held(leases::end_after(tx, &self.work, self.epoch, TERM).await?)
    }

    pub async fn release(&self, tx: &mut Tx) -> Result<()> {
        held(leases::end_after(tx, &self.work, self.epoch, Duration::ZERO).await?)
    }
}

fn held(is_ours: bool) -> Result<()> {
    if is_ours { Ok(()) } else { Err(LeaseLost.into()) }
}

impl<'a> Claim<'a> {
    fn holder(self) -> &'a str {
        match self {
            Self::TakeOver | Self::IfFree => COMMAND,
            Self::Share(instance) | Self::Resume(instance) => instance,
        }
    }

    /// `live` has the subject and holder of each lease. Every move narrows a gap in load, so the moves come to an end.
    fn prevails(self, subject: &str, live: &[(String, String)]) -> bool {
        let Some((_, holder)) = live.iter().find(|(held, _)| held == subject) else { return true };
        let load = |of: &str| live.iter().filter(|(_, holder)| holder == of).count();
        match self {
            Self::TakeOver => true,
            Self::IfFree => false,
            Self::Resume(instance) if instance == holder => true,
            Self::Share(instance) | Self::Resume(instance) => holder != COMMAND && load(holder) >= load(instance) + 2,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Claim::*, *};

    #[test]
    fn a_claim_displaces_only_whom_it_should() {
        // The claim is for the first lease.
        for (case, claim, holders, prevails) in [
            ("free", IfFree, &[][..], true),
            ("a command that can wait", IfFree, &["a"], false),
            ("a command that cannot", TakeOver, &["a"], true),
            ("nothing to gain", Resume("b"), &["a"], false),
            ("a restart", Resume("a"), &["a"], true),
            ("two by one name do not fight on", Share("a"), &["a", "a"], false),
            ("two against none", Share("b"), &["a", "a"], true),
            ("two against one", Share("b"), &["a", "a", "b"], false),
            ("another is the busy one", Share("c"), &["a", "b", "b"], false),
            ("a command is left to finish", Resume("a"), &[COMMAND, COMMAND], false),
        ] {
            let live: Vec<_> = holders.iter().enumerate().map(|(n, name)| (n.to_string(), name.to_string())).collect();
            assert_eq!(claim.prevails("0", &live), prevails, "{case}");
        }
    }
}
