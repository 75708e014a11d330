//! Whether replies belong together, and whether the block's hash commits to them.

use alloy::primitives::keccak256;

use super::{
    DecodeError,
    encode::{Encode, Encoded},
    hex::Hex,
    keccak::hash_each,
    mismatch,
    trie::ordered_root,
    wire::{Block, Receipt, Transaction, Withdrawal},
};
use crate::{
    model::Hash,
    profile::{Check, Checks},
};

/// Which checks were made and held, and which were made and failed. One that could not be made is in neither.
#[derive(Clone, Copy, Default)]
pub(super) struct Findings {
    held: Checks,
    pub failed: Checks,
}

impl Findings {
    pub fn of_header<T>(block: &Block<'_, T>, wanted: Checks) -> Self {
        let mut findings = Self::default();
        if wanted.contains(Check::HeaderHash) {
            let mut encoded = Vec::with_capacity(1024);
            findings
                .note(Check::HeaderHash, block.encode(&mut encoded).is_some() && keccak256(encoded) == block.hash.0);
        }
        findings
    }

    pub fn check_transactions(&mut self, transactions: &[Transaction<'_>], root: Option<Hex<Hash>>, wanted: Checks) {
        if !wanted.contains(Check::TransactionsRoot) {
            return;
        }
        let Some(encoded) = Encoded::of(transactions) else { return };
        let encoded = encoded.items();
        self.note(Check::TransactionsRoot, Some(Hex(ordered_root(&encoded))) == root);
        // A deposit's id rests on its transaction's hash, which no root covers.
        if wanted.contains(Check::TransactionHashes) {
            let reported = transactions.iter().map(|transaction| transaction.hash.0);
            self.note(Check::TransactionHashes, hash_each(&encoded).into_iter().eq(reported));
        }
    }

    pub fn check_receipts(&mut self, receipts: &[Receipt<'_>], root: Option<Hex<Hash>>, wanted: Checks) {
        if wanted.contains(Check::ReceiptsRoot) {
            self.note(Check::ReceiptsRoot, root.is_some() && root_of(receipts) == root);
        }
    }

    pub fn check_withdrawals(&mut self, withdrawals: &[Withdrawal], root: Option<Hex<Hash>>, wanted: Checks) {
        if wanted.contains(Check::WithdrawalsRoot) && (root.is_some() || !withdrawals.is_empty()) {
            self.note(Check::WithdrawalsRoot, root_of(withdrawals) == root);
        }
    }

    /// A root proves nothing unless the block's hash is shown to commit to it.
    pub fn proves(self, root: Check) -> bool {
        self.held.contains(Check::HeaderHash) && self.held.contains(root)
    }

    pub fn or_error(self, block: u64) -> Result<Self, DecodeError> {
        if self.failed.is_empty() {
            Ok(self)
        } else {
            Err(DecodeError::DoesNotRecompute { block, failed: self.failed })
        }
    }

    fn note(&mut self, check: Check, held: bool) {
        let side = if held { &mut self.held } else { &mut self.failed };
        *side = side.with(check);
    }
}

/// Whether a lone transaction's fields give its hash, if they can be encoded.
pub(super) fn hash_recomputes(transaction: &Transaction<'_>) -> Option<bool> {
    let mut encoded = Vec::new();
    transaction.encode(&mut encoded).map(|()| keccak256(encoded) == transaction.hash.0)
}

pub(super) fn receipts_belong(
    block: &Block<'_>,
    transactions: &[Transaction<'_>],
    receipts: &[Receipt<'_>],
) -> Result<(), DecodeError> {
    let (number, expected, found) = (block.number.0, transactions.len(), receipts.len());
    if expected != found {
        return mismatch!("block {number} has {expected} transactions, but {found} receipts came");
    }
    transactions.iter().zip(receipts).try_for_each(|(transaction, receipt)| {
        if receipt.at() != block.at() {
            return mismatch!("a receipt for block {number} is from block {}", receipt.block_hash.0);
        }
        receipt_belongs(transaction, receipt)
    })
}

pub(super) fn receipt_belongs(transaction: &Transaction<'_>, receipt: &Receipt<'_>) -> Result<(), DecodeError> {
    let hash = transaction.hash.0;
    if receipt.transaction_hash.0 != hash {
        return mismatch!("the receipt of {} came in place of that of {hash}", receipt.transaction_hash.0);
    }
    // Otherwise a made-up type would excuse a block from its `transactionsRoot`.
    if receipt.kind.is_some_and(|kind| kind.0 != transaction.kind()) {
        return mismatch!("transaction {hash} and its receipt are of different types");
    }
    if receipt.status.is_none() && receipt.root.is_none() {
        return mismatch!("the receipt of {hash} has no status");
    }
    Ok(())
}

fn root_of<T: Encode>(items: &[T]) -> Option<Hex<Hash>> {
    Encoded::of(items).map(|encoded| Hex(ordered_root(&encoded.items())))
}
