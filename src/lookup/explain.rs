//! From what the books and a chain say, to why a payment was or was not credited. Nothing here does I/O.

use std::collections::{BTreeSet, HashMap};

use super::finding::{Finding, Outcome, Payment};
use crate::{
    config::{Chain, Config},
    deposit::DepositView,
    model::{Address, AssetId, Deposit, DepositState, Output, Transfer},
    source::Mined,
    store::{addresses::WatchedAddress, chains::ChainState},
};

const RECIPIENTS_NAMED: usize = 3;

/// What is known about a transaction on one chain that has it.
pub(super) struct Evidence<'a> {
    pub chain: &'a Chain,
    /// Absent until the chain is first followed.
    pub state: Option<&'a ChainState>,
    pub mined: &'a Mined,
    /// The recipients that are ours, on any chain.
    pub ours: &'a [WatchedAddress],
    /// The transaction's stored deposits, on any chain.
    pub deposits: &'a [Deposit],
    /// Its outputs on this chain that are known to be change.
    pub change: &'a [Output],
    /// Whose native payments are gas top-ups.
    pub house_senders: &'a [Address],
}

pub(super) fn summary(findings: &[Finding], expected: Option<&Chain>, config: &Config) -> (Outcome, String) {
    let Some(Finding { chain, outcome, explanation, .. }) = findings.first() else {
        let names = config.chains.iter().map(|chain| chain.name.as_str()).collect::<Vec<_>>().join(", ");
        let causes = "it is not mined yet, was dropped or replaced, or was sent on a network that we do not follow";
        let hidden = config.chains.iter().any(|chain| chain.id.network().is_some());
        let hidden =
            if hidden { ". A node without txindex also loses sight of one whose outputs are spent" } else { "" };
        return (Outcome::NotFound, format!("no block of {names} holds this transaction: {causes}{hidden}"));
    };
    match expected.filter(|expected| findings.iter().all(|finding| finding.chain != expected.name)) {
        Some(Chain { name, .. }) => (Outcome::OtherChain, format!("sent on {chain}, not {name}; there: {explanation}")),
        None => (*outcome, explanation.clone()),
    }
}

pub(super) fn deposit(deposit: &Deposit, view: DepositView, chain: Option<&Chain>) -> Finding {
    let policy = chain.and_then(|chain| chain.asset(deposit.asset)).map(|asset| &asset.policy);
    let DepositView { amount, net, asset, reason, confirmations, .. } = &view;
    let (outcome, explanation) = match deposit.state {
        DepositState::Credited => (Outcome::Credited, format!("{net} {asset} was credited")),
        DepositState::Pending => {
            let needed = chain.map_or(0, |chain| chain.confirmations_for(deposit));
            let awaited = if *confirmations < needed {
                format!("has {confirmations} of the {needed} confirmations that it needs")
            } else {
                "waits for its block to be settled as final".into()
            };
            (Outcome::Pending, format!("{amount} {asset} {awaited}"))
        }
        // Why is for staff: it may name a blocklist, or quote a reviewer.
        DepositState::Held => (Outcome::Held, format!("{amount} {asset} is under review")),
        DepositState::Rejected => (Outcome::Rejected, format!("{amount} {asset} was reviewed, and is not credited")),
        state => {
            let outcome = match state {
                DepositState::Historical => Outcome::Historical,
                DepositState::Orphaned | DepositState::Reversed => Outcome::Reorged,
                _ if policy.is_some_and(|policy| deposit.amount < policy.min_deposit) => Outcome::BelowMinimum,
                _ => Outcome::Ignored,
            };
            let public_reason = reason.split(';').next().unwrap_or_default();
            (outcome, format!("{amount} {asset} is {state}: {public_reason}"))
        }
    };
    let (chain, block_number) = (view.chain.clone(), view.block_number);
    Finding { chain, block_number, outcome, explanation, payment: None, deposit: Some(view) }
}

impl Evidence<'_> {
    /// What the stored deposits leave unexplained.
    pub fn findings(&self) -> Vec<Finding> {
        let here = self.deposits.iter().filter(|deposit| deposit.chain == self.chain.id && deposit.state.is_on_chain());
        let mut booked: HashMap<_, usize> = HashMap::new();
        for deposit in here {
            *booked.entry((deposit.address, deposit.asset, deposit.amount)).or_default() += 1;
        }
        let mut owners: HashMap<Address, Vec<_>> = HashMap::new();
        for row in self.ours {
            owners.entry(row.address).or_default().push(row);
        }

        let mut findings = Vec::new();
        for transfer in &self.mined.transfers {
            let Some((to, rows)) = transfer.to.and_then(|to| owners.get_key_value(&to)) else { continue };
            if let Some(unmatched @ 1..) = booked.get_mut(&(*to, transfer.asset, transfer.amount)) {
                *unmatched -= 1;
                continue;
            }
            let payment = Payment {
                address: rows[0].spelled_on(self.chain.id).to_string(),
                user_id: rows[0].user_id.clone(),
                contract: transfer.asset.contract().map(|contract| contract.to_string()),
                amount_raw: transfer.amount.to_string(),
            };
            findings.push(self.finding(self.why_no_deposit(transfer, rows), Some(payment)));
        }
        if findings.is_empty() && booked.is_empty() {
            findings.push(self.finding(self.why_no_payment(), None));
        }
        findings
    }

    fn why_no_deposit(&self, transfer: &Transfer, rows: &[&WatchedAddress]) -> (Outcome, String) {
        let (Chain { name, start_block, .. }, block) = (self.chain, self.mined.block.number);
        let next_block = self.state.map_or(*start_block, |state| state.next_block(*start_block));
        let is_top_up =
            transfer.asset == AssetId::Native && transfer.from.is_some_and(|from| self.house_senders.contains(&from));
        if self.state.is_some_and(|state| !rows.iter().any(|row| row.is_watched_on(state))) {
            let address = rows[0].spelled_on(self.chain.id);
            (Outcome::OtherChain, format!("{address} is ours on another chain, and is not watched on {name}"))
        } else if self.chain.asset(transfer.asset).is_none() {
            let asset = match transfer.asset {
                AssetId::Native => "the native coin".into(),
                AssetId::Token(contract) => format!("the token {contract}"),
            };
            (Outcome::UnlistedToken, format!("{asset} is not listed on {name}"))
        } else if is_top_up || transfer.from == transfer.to {
            (Outcome::Internal, "a gas top-up, or a payment from an address to itself, is not a deposit".into())
        } else if self.change.iter().any(|change| Some(change.at.vout) == transfer.index) {
            (Outcome::Internal, "change from our own outputs is not a deposit".into())
        } else if block >= next_block {
            (Outcome::NotIndexedYet, format!("it is in block {block}, and {name} is to index block {next_block} next"))
        } else {
            let cause = "this address, asset or kind of transfer was not watched when that block was passed";
            (Outcome::NotScanned, format!("it is in block {block}, and {cause}: an operator can rescan it"))
        }
    }

    fn why_no_payment(&self) -> (Outcome, String) {
        let recipients: BTreeSet<_> = self.mined.transfers.iter().filter_map(|transfer| transfer.to).collect();
        if !self.mined.succeeded {
            (Outcome::Failed, "the transaction failed, so nothing moved".into())
        } else if recipients.is_empty() {
            (Outcome::NoTransfer, "the transaction succeeded, and no coin or token was seen to move".into())
        } else if self.chain.id.network().is_some() {
            (Outcome::NotOurAddress, "it paid none of our deposit addresses".into())
        } else {
            let named: Vec<_> = recipients.iter().take(RECIPIENTS_NAMED).map(Address::to_string).collect();
            let more = if recipients.len() > RECIPIENTS_NAMED { " and others" } else { "" };
            (Outcome::NotOurAddress, format!("it paid {}{more}, and none of our deposit addresses", named.join(", ")))
        }
    }

    fn finding(&self, (outcome, explanation): (Outcome, String), payment: Option<Payment>) -> Finding {
        let (chain, block_number) = (self.chain.name.clone(), self.mined.block.number);
        Finding { chain, block_number, outcome, explanation, payment, deposit: None }
    }
}
