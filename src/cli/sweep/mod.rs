//! `sweep`: keys, approvals, and the sweeper itself.

mod approval;
mod chain;
mod keys;
mod psbt;
mod report;
mod run;

use anyhow::Result;

use super::Context;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Import the seed, rotate its sealing key, or print an xpub
    #[command(subcommand)]
    Key(keys::Command),
    /// Seal the set of approvers with the seed
    Approvers(keys::Approvers),
    /// Show what could be swept and what it would cost; on Bitcoin and Litecoin, write it as a PSBT. Sends nothing
    Plan(report::Plan),
    /// Print terms for approvers to sign, as EIP-712 typed data
    #[command(subcommand)]
    Propose(approval::Proposal),
    /// Hand in approvers' signatures of a proposal
    Approve(approval::Approve),
    /// Withdraw a policy or a batch
    Revoke(approval::Revoke),
    /// Show mandates, and sweeps that are open or have failed
    Status,
    /// Sweep, within what the approvers have signed. It needs `chaintally run` beside it
    Run(run::Args),
}

pub async fn run(command: Command, context: &Context) -> Result<()> {
    match command {
        Command::Key(command) => keys::run(command, context),
        Command::Approvers(args) => keys::set_approvers(args, context).await,
        Command::Plan(args) => report::plan(args, context).await,
        Command::Propose(proposal) => approval::propose(proposal, context).await,
        Command::Approve(args) => approval::approve(args, context).await,
        Command::Revoke(args) => approval::revoke(args, context).await,
        Command::Status => report::status(context).await,
        Command::Run(args) => run::run(args, context).await,
    }
}
