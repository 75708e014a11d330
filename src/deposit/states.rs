//! Which changes of state exist, and what each posts to the ledger.

use crate::model::{
    Account, Amount, Deposit,
    DepositState::{self, *},
    Entry, EntryKind, Stake,
};

pub(super) fn may_change(from: DepositState, to: DepositState) -> bool {
    match from {
        Pending => matches!(to, Credited | Held | Rejected | Ignored | Historical | Orphaned),
        Held => matches!(to, Credited | Rejected | Orphaned),
        Ignored | Historical => matches!(to, Credited | Orphaned),
        Rejected => to == Orphaned,
        Credited => to == Reversed,
        Orphaned | Reversed => to == Pending,
    }
}

/// What a deposit becomes when it leaves the chain, unless it already has.
pub(super) fn off_chain(state: DepositState) -> Option<DepositState> {
    match state {
        Credited => Some(Reversed),
        Pending | Held | Rejected | Ignored | Historical => Some(Orphaned),
        Orphaned | Reversed => None,
    }
}

pub(super) fn event_type(state: DepositState) -> &'static str {
    match state {
        Pending => "deposit.detected",
        Credited => "deposit.credited",
        Held => "deposit.held",
        Rejected => "deposit.rejected",
        Ignored | Historical => "deposit.ignored",
        Orphaned => "deposit.orphaned",
        Reversed => "deposit.reversed",
    }
}

/// The entries that take a deposit from the state `from` to the one it is in.
pub(super) fn entries(from: DepositState, deposit: &Deposit) -> impl Iterator<Item = Entry> {
    let (old, new) = (account(from), account(deposit.state));
    let to_fees = |account| if account == Account::Available { Account::Fees } else { account };
    let parts = if from == Credited || deposit.state == Credited {
        [(old, new, deposit.net()), (to_fees(old), to_fees(new), deposit.fee)]
    } else {
        [(old, new, deposit.amount), (old, new, Amount::ZERO)]
    };
    let moves = parts.into_iter().filter(|(debit, credit, amount)| debit != credit && !amount.is_zero());
    moves.map(|(debit, credit, amount)| Entry {
        stake: Stake { user_id: deposit.user_id.clone(), chain: deposit.chain, asset: deposit.asset },
        debit,
        credit,
        amount,
        kind: if deposit.state.is_on_chain() { EntryKind::Deposit } else { EntryKind::Reversal },
        reference: deposit.id.to_string(),
    })
}

/// Where a deposit's value stands. In `Custody` it is not in the books at all, as it is drawn from there.
fn account(state: DepositState) -> Account {
    match state {
        Pending | Orphaned | Reversed => Account::Custody,
        Held | Rejected | Ignored | Historical => Account::Suspense,
        Credited => Account::Available,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use strum::IntoEnumIterator;

    use super::*;
    use crate::{deposit::policy::tests::deposit, model::Balance};

    /// Follows every path of up to six changes, and checks the accounts after each.
    fn walk(state: DepositState, books: &HashMap<Account, Balance>, steps_left: u32) {
        let held = |account| books.get(&account).copied().unwrap_or_default().to_string();
        let expected = match state {
            Credited => ["-100", "93", "7", "0"],
            Held | Rejected | Ignored | Historical => ["-100", "0", "0", "100"],
            Pending | Orphaned | Reversed => ["0"; 4],
        };
        assert_eq!([Account::Custody, Account::Available, Account::Fees, Account::Suspense].map(held), expected);
        for next in DepositState::iter().filter(|next| steps_left > 0 && may_change(state, *next)) {
            let mut books = books.clone();
            for entry in entries(state, &Deposit { state: next, fee: 7.into(), ..deposit(100) }) {
                *books.entry(entry.debit).or_default() += -Balance::from(entry.amount);
                *books.entry(entry.credit).or_default() += entry.amount.into();
            }
            walk(next, &books, steps_left - 1);
        }
    }

    #[test]
    fn the_books_depend_on_the_state_and_not_on_the_path_to_it() {
        walk(Pending, &HashMap::new(), 6);
    }

    #[test]
    fn every_state_on_the_chain_can_leave_it() {
        for state in DepositState::iter() {
            assert_eq!(off_chain(state).is_some_and(|next| may_change(state, next)), state.is_on_chain());
        }
    }
}
