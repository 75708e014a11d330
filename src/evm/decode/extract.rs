//! The transfers of one transaction: its fee, its native value from exactly one source, and its tokens.

use alloy::primitives::U256;

use super::{
    DecodeError, Decoder,
    logs::{self, Move},
    mismatch,
    trace::Execution,
    wire::{Receipt, Transaction, Withdrawal, kind},
};
use crate::{
    model::{Address, Amount, AssetId, Hash, Transfer, TransferKind},
    profile::NativeLogs,
};

const WEI_PER_GWEI: u128 = 1_000_000_000;
const PLAIN_PAYMENT_GAS: u64 = 21_000;

/// Gathers transfers in order.
pub(super) struct Extractor<'a> {
    pub decoder: &'a Decoder,
    /// Where present, the only source of native moves: adding transactions' values or traces would double them.
    pub native_logs: Option<NativeLogs>,
    pub receipts_proven: bool,
    pub transactions_proven: bool,
    pub transfers: Vec<Transfer>,
}

impl Extractor<'_> {
    /// Returns whether the transaction succeeded.
    pub fn executed(
        &mut self,
        transaction: &Transaction<'_>,
        receipt: &Receipt<'_>,
        execution: Option<&Execution>,
    ) -> Result<bool, DecodeError> {
        let succeeded = succeeded(transaction, receipt, execution)?;
        if self.decoder.native {
            self.fee(transaction, fee_paid(transaction, receipt));
            self.mint(transaction);
        }
        if !succeeded {
            // Polygon and zkSync log the fee of a failed transaction, which is counted above.
            return Ok(false);
        }
        let own = own_move(transaction, receipt.contract_address.map(|created| created.0));
        if self.decoder.native && self.native_logs.is_none() {
            // A created contract's address, and success before Byzantium, are only the node's word.
            let proven = self.transactions_proven && self.receipts_proven;
            self.own_value(transaction, own, proven && transaction.to.is_some() && receipt.status.is_some());
            for payment in execution.iter().flat_map(|execution| execution.payments()) {
                let paid = Move { from: Some(payment.from), to: payment.to, value: payment.value };
                self.push(transaction.hash.0, TransferKind::Internal, AssetId::Native, paid, false);
            }
        }
        let inner_kind = if is_bridged(transaction) { TransferKind::Bridge } else { TransferKind::Internal };
        self.logs(receipt, own.map(|own| (own, own_kind(transaction))), inner_kind)?;
        Ok(true)
    }

    /// What a transaction does if it succeeds and uses all its gas.
    pub fn intended(&mut self, transaction: &Transaction<'_>) {
        let price = transaction.max_fee_per_gas.or(transaction.gas_price).unwrap_or_default().0;
        self.fee(transaction, price.saturating_mul(U256::from(transaction.gas.unwrap_or_default().0)));
        self.mint(transaction);
        self.own_value(transaction, own_move(transaction, None), false);
    }

    /// The first native move that equals the transaction's own is that one, and the rest are of `inner_kind`.
    pub fn logs(
        &mut self,
        receipt: &Receipt<'_>,
        mut own: Option<(Move, TransferKind)>,
        inner_kind: TransferKind,
    ) -> Result<(), DecodeError> {
        let (tx_hash, proven) = (receipt.transaction_hash.0, self.receipts_proven);
        for log in &receipt.logs {
            if self.decoder.lists(log.address.0) {
                if let Some(moved) = logs::erc20(&log.topics, log.data)? {
                    self.push(tx_hash, TransferKind::Token, AssetId::Token(log.address.0), moved, proven);
                }
            } else if let Some(style) = self.native_logs.filter(|_| self.decoder.native)
                && let Some(moved) = logs::native(style, log)?
            {
                let other_kind = if moved.from.is_some() { inner_kind } else { TransferKind::Bridge };
                let kind = own.take_if(|(own, _)| *own == moved).map_or(other_kind, |(_, kind)| kind);
                self.push(tx_hash, kind, AssetId::Native, moved, proven);
            }
        }
        Ok(())
    }

    pub fn withdrawals(&mut self, withdrawals: &[Withdrawal], proven: bool) {
        let paid = withdrawals.iter().filter(|withdrawal| withdrawal.amount_gwei.0 > 0);
        self.transfers.extend(paid.map(|withdrawal| Transfer {
            tx_hash: None,
            kind: TransferKind::Withdrawal,
            asset: AssetId::Native,
            from: None,
            to: Some(withdrawal.address.0),
            amount: Amount::from(u128::from(withdrawal.amount_gwei.0) * WEI_PER_GWEI),
            index: Some(withdrawal.index.0),
            proven,
        }));
    }

    fn own_value(&mut self, transaction: &Transaction<'_>, own: Option<Move>, proven: bool) {
        if let Some(own) = own {
            self.push(transaction.hash.0, own_kind(transaction), AssetId::Native, own, proven);
        }
    }

    /// An OP deposit mints to its sender even if it then fails, and no log or frame shows it.
    fn mint(&mut self, transaction: &Transaction<'_>) {
        if let (kind::OP_DEPOSIT, Some(mint)) = (transaction.kind(), transaction.mint) {
            let minted = Move { from: None, to: transaction.from.0, value: mint.0 };
            self.push(transaction.hash.0, TransferKind::Bridge, AssetId::Native, minted, self.transactions_proven);
        }
    }

    /// No root covers the payer or the price.
    fn fee(&mut self, transaction: &Transaction<'_>, fee: U256) {
        if !fee.is_zero() && pays_native_fee(transaction) {
            self.transfers.push(Transfer {
                tx_hash: Some(transaction.hash.0),
                kind: TransferKind::Gas,
                asset: AssetId::Native,
                from: Some(transaction.from.0),
                to: None,
                amount: Amount(fee),
                index: None,
                proven: false,
            });
        }
    }

    fn push(&mut self, tx_hash: Hash, kind: TransferKind, asset: AssetId, moved: Move, proven: bool) {
        self.transfers.extend(transfer(tx_hash, kind, asset, moved, proven));
    }
}

/// A move of nothing, or to oneself, is no transfer.
pub(super) fn transfer(
    tx_hash: Hash,
    kind: TransferKind,
    asset: AssetId,
    moved: Move,
    proven: bool,
) -> Option<Transfer> {
    let Move { from, to, value } = moved;
    (!value.is_zero() && from != Some(to)).then_some(Transfer {
        tx_hash: Some(tx_hash),
        kind,
        asset,
        from,
        to: Some(to),
        amount: Amount(value),
        index: None,
        proven,
    })
}

fn succeeded(
    transaction: &Transaction<'_>,
    receipt: &Receipt<'_>,
    execution: Option<&Execution>,
) -> Result<bool, DecodeError> {
    let traced = execution.map(|execution| !execution.failed);
    match (receipt.status.map(|status| status.0 == 1), traced) {
        (Some(status), Some(traced)) if status != traced && transaction.is_ordinary() => {
            mismatch!("the trace and the receipt of {} disagree on whether it succeeded", transaction.hash.0)
        }
        (Some(succeeded), _) | (None, Some(succeeded)) => Ok(succeeded),
        // Before Byzantium a failure used all the gas and left no log, and a plain payment to a key could not fail.
        (None, None) => Ok(Some(receipt.gas_used) != transaction.gas
            || !receipt.logs.is_empty()
            || receipt.gas_used.0 == PLAIN_PAYMENT_GAS),
    }
}

/// Where a transaction's own value goes if it succeeds.
fn own_move(transaction: &Transaction<'_>, created: Option<Address>) -> Option<Move> {
    let from = match transaction.kind() {
        // A retryable ticket holds its value in escrow until a retry delivers it.
        kind::ARBITRUM_SUBMIT_RETRYABLE | kind::ARBITRUM_INTERNAL => return None,
        // The value only passes through the sender, whose balance ends as it began.
        kind::ARBITRUM_DEPOSIT | kind::ARBITRUM_RETRY => None,
        _ => Some(transaction.from.0),
    };
    Some(Move { from, to: transaction.to.map(|to| to.0).or(created)?, value: transaction.value() })
}

fn own_kind(transaction: &Transaction<'_>) -> TransferKind {
    match transaction.kind() {
        kind::OP_DEPOSIT | kind::ARBITRUM_DEPOSIT | kind::ARBITRUM_RETRY => TransferKind::Bridge,
        _ => TransferKind::Native,
    }
}

/// Whether all that the transaction moves comes from the bridge.
fn is_bridged(transaction: &Transaction<'_>) -> bool {
    transaction.kind() == kind::POLYGON_STATE_SYNC
}

/// A bridge's transactions were paid for on the parent chain.
fn pays_native_fee(transaction: &Transaction<'_>) -> bool {
    use kind::*;
    let prepaid = [OP_DEPOSIT, ARBITRUM_DEPOSIT, ARBITRUM_RETRY, ARBITRUM_SUBMIT_RETRYABLE, ARBITRUM_INTERNAL];
    !prepaid.contains(&transaction.kind()) && transaction.fee_currency.is_none()
}

/// Arbitrum's `gasUsed` already holds its fee for the parent chain.
fn fee_paid(transaction: &Transaction<'_>, receipt: &Receipt<'_>) -> U256 {
    let gas_used = U256::from(receipt.gas_used.0);
    let gas_price = receipt.effective_gas_price.or(transaction.gas_price).unwrap_or_default().0;
    let mut fee = gas_used.saturating_mul(gas_price).saturating_add(receipt.l1_fee.unwrap_or_default().0);
    // OP chains reuse `blobGasUsed` for a measure that is not charged.
    if let (kind::BLOB, Some(used), Some(price)) = (transaction.kind(), receipt.blob_gas_used, receipt.blob_gas_price) {
        fee = fee.saturating_add(price.0.saturating_mul(U256::from(used.0)));
    }
    if let Some(scalar) = receipt.operator_fee_scalar {
        let scaled = gas_used * U256::from(scalar.0);
        // Jovian changed the formula, and added `daFootprintGasScalar` to receipts.
        let jovian = receipt.da_footprint_gas_scalar.is_some();
        fee = fee.saturating_add(if jovian { scaled * U256::from(100) } else { scaled / U256::from(1_000_000) });
    }
    fee.saturating_add(U256::from(receipt.operator_fee_constant.unwrap_or_default().0))
}
