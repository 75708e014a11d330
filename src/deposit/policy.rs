//! What becomes of a confirmed deposit. Nothing here does I/O.

use crate::{
    config::{Asset, Chain, Policy},
    model::{Amount, Deposit, DepositState, TransferKind, Verdict},
};

/// How many dust deposits of one asset may wait for review before further ones are ignored.
pub(super) const MAX_HELD_DUST: usize = 100;

/// What is known about a deposit beyond its own record.
#[derive(Clone, Debug, Default)]
pub(super) struct Facts {
    pub credit_from: Option<u64>,
    pub from_our_address: bool,
    pub from_blocked_sender: bool,
    pub account_frozen: bool,
    /// The velocity limit that it breaks.
    pub too_frequent: Option<String>,
    /// Dust deposits of its asset that wait for review.
    pub held_dust: usize,
}

impl Policy {
    pub fn fee(&self, amount: Amount) -> Amount {
        self.fee_flat.checked_add(amount.basis_points(self.fee_bps)).unwrap_or(amount).min(amount)
    }

    /// The confirmations that this amount needs for its size alone.
    pub fn confirmations_for(&self, amount: Amount) -> u64 {
        let tiers = self.confirmations_above.iter().filter(|(above, _)| amount > *above);
        tiers.map(|(_, confirmations)| *confirmations).max().unwrap_or(0)
    }
}

impl Chain {
    /// The confirmations that the chain, the deposit's size and its maturity ask for.
    pub fn confirmations_for(&self, deposit: &Deposit) -> u64 {
        let for_its_size = self.asset(deposit.asset).map_or(0, |asset| asset.policy.confirmations_for(deposit.amount));
        for_its_size.max(self.finality.depth()).max(deposit.kind.maturity())
    }
}

/// Its next state, and why.
pub(super) fn judge(deposit: &Deposit, asset: Option<&Asset>, facts: &Facts) -> (DepositState, String) {
    use DepositState::*;
    match deposit.verdict {
        Some(Verdict::Approved) => return (Credited, "a person approved this amount earlier".into()),
        Some(Verdict::Rejected) => return (Rejected, "a person rejected this amount earlier".into()),
        Some(Verdict::Doubted) => return (Held, "a person rejected this value before its transfer was found".into()),
        None => {}
    }
    if let Some(block) = facts.credit_from.filter(|block| deposit.block.number < *block) {
        return (Historical, format!("before the address's cut-over at block {block}"));
    }
    let Some(asset @ Asset { policy, .. }) = asset else { return (Held, "its asset is no longer listed".into()) };
    if deposit.amount < policy.min_deposit {
        return (Ignored, format!("below the minimum of {}", show(policy.min_deposit, asset)));
    }
    if policy.fee(deposit.amount) == deposit.amount {
        return (Ignored, "the fee would take all of it".into());
    }
    match reason_to_hold(deposit, asset, facts) {
        None => (Credited, "confirmed".into()),
        Some(reason) if deposit.amount <= policy.dust && facts.held_dust >= MAX_HELD_DUST => {
            (Ignored, format!("dust, of which {MAX_HELD_DUST} already wait for review; {reason}"))
        }
        Some(reason) => (Held, reason),
    }
}

fn reason_to_hold(deposit: &Deposit, asset: &Asset, facts: &Facts) -> Option<String> {
    let flags = [
        (deposit.kind == TransferKind::Unexplained, "an audit found this value, and no transfer that explains it"),
        (facts.from_blocked_sender, "the sender is on the blocklist"),
        (facts.from_our_address, "paid from another of our deposit addresses"),
        (facts.account_frozen, "the user's account is frozen"),
    ];
    let flagged = flags.into_iter().find_map(|(holds, reason)| holds.then(|| reason.to_owned()));
    let threshold = asset.policy.review_above.filter(|threshold| deposit.amount > *threshold);
    let large = threshold.map(|threshold| format!("above the review threshold of {}", show(threshold, asset)));
    flagged.or(large).or_else(|| facts.too_frequent.clone())
}

fn show(amount: Amount, asset: &Asset) -> String {
    format!("{} {}", amount.to_decimal(asset.decimals), asset.symbol)
}

#[cfg(test)]
pub(super) mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::{
        deposit::arrival::new_deposit,
        model::{Address, AssetId, BlockRef, ChainId, Checkpoint, DepositId, Direction, Hash, Movement},
    };

    /// A pending deposit in block 50.
    pub fn deposit(amount: u128) -> Deposit {
        let (chain, address, asset) = (ChainId(1), Address::repeat_byte(1), AssetId::Native);
        let inflow = Movement {
            block_number: 50,
            tx_hash: Some(Hash::repeat_byte(3)),
            address,
            asset,
            direction: Direction::In,
            ordinal: 0,
            kind: TransferKind::Native,
            counterparty: Some(Address::repeat_byte(2)),
            amount: amount.into(),
        };
        let mined = Checkpoint { at: BlockRef { number: 50, hash: Hash::ZERO }, time: Timestamp::UNIX_EPOCH };
        new_deposit(DepositId::new(chain, inflow.tx_hash, asset, address, 0), chain, mined, &inflow, "user")
    }

    fn policy() -> Policy {
        Policy { min_deposit: 10.into(), review_above: Some(1_000.into()), dust: 20.into(), ..Policy::default() }
    }

    #[test]
    fn each_rule_has_its_outcome() {
        use DepositState::*;
        let asset = Asset {
            symbol: "X".into(),
            id: AssetId::Native,
            decimals: 0,
            policy: policy(),
            sweep_above: None,
            sweep_max_fee: None,
        };
        let plain = Facts::default;
        let flooded = || Facts { from_blocked_sender: true, held_dust: MAX_HELD_DUST, ..plain() };
        let with_verdict = |verdict, amount| Deposit { verdict: Some(verdict), ..deposit(amount) };
        for (case, deposit, facts, expected) in [
            ("at the minimum", deposit(10), plain(), Credited),
            ("below the minimum", deposit(9), plain(), Ignored),
            ("at the threshold", deposit(1_000), plain(), Credited),
            ("above the threshold", deposit(1_001), plain(), Held),
            ("in the cut-over block", deposit(50), Facts { credit_from: Some(50), ..plain() }, Credited),
            ("before the cut-over", deposit(50), Facts { credit_from: Some(51), ..plain() }, Historical),
            ("from our own address", deposit(50), Facts { from_our_address: true, ..plain() }, Held),
            ("to a frozen account", deposit(50), Facts { account_frozen: true, ..plain() }, Held),
            ("too frequent", deposit(50), Facts { too_frequent: Some("often".into()), ..plain() }, Held),
            ("blocked dust", deposit(20), Facts { from_blocked_sender: true, ..plain() }, Held),
            ("blocked dust in a flood", deposit(20), flooded(), Ignored),
            ("a blocked real deposit in a flood", deposit(21), flooded(), Held),
            ("unexplained", Deposit { kind: TransferKind::Unexplained, ..deposit(50) }, plain(), Held),
            ("approved before a reorg", with_verdict(Verdict::Approved, 5_000), plain(), Credited),
            ("rejected before a reorg", with_verdict(Verdict::Rejected, 50), plain(), Rejected),
        ] {
            assert_eq!(judge(&deposit, Some(&asset), &facts).0, expected, "{case}");
        }
        assert_eq!(judge(&deposit(50), None, &plain()).0, Held, "delisted while pending");
    }

    #[test]
    fn fees_round_down_and_never_pass_the_amount() {
        let policy = Policy { fee_flat: 5.into(), fee_bps: 25, ..policy() };
        assert_eq!([10_399, 10_400, 3].map(|amount| policy.fee(amount.into())), [30, 31, 3].map(Amount::from));
        let most = Amount(alloy::primitives::U256::MAX);
        assert!(policy.fee(most) < most);
    }

    #[test]
    fn larger_amounts_wait_longer() {
        let policy = Policy { confirmations_above: vec![(1_000.into(), 64), (100.into(), 20)], ..policy() };
        assert_eq!([100, 101, 1_001].map(|amount| policy.confirmations_for(amount.into())), [0, 20, 64]);
    }
}
