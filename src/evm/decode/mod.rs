//! Reads what EVM nodes answer into transfers, after checking it. Nothing here does I/O.
//!
//! Deserialize a reply straight into the types exported here, then hand them to a [`Decoder`].
//! It reports everyone's transfers of the assets in its scope: matching addresses is the follower's job.

mod encode;
mod extract;
mod hex;
mod keccak;
mod logs;
mod trace;
mod trie;
mod verify;
mod wire;

use alloy::primitives::keccak256;
use extract::Extractor;
pub use hex::Hex;
use jiff::Timestamp;
pub use logs::TRANSFER_TOPIC;
pub use trace::{CallTrace, FlatTrace, Traces};
use verify::Findings;
pub use wire::{Block, Header, LoneLog, Receipt, Transaction};

pub use crate::profile::{Check, Checks};
use crate::{
    model::{self, Address, AssetId, BlockRef, ChainId, Hash, Scope, TransferKind},
    profile::{NativeLogs, Profile},
    source::Mined,
};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// The replies are incomplete, or are not all about one block: ask again, or ask another endpoint.
    #[error("{0}")]
    Mismatched(String),
    /// The endpoint altered the data, or a hard fork changed an encoding. Independent endpoints tell which.
    #[error("block {block} does not recompute: {failed}")]
    DoesNotRecompute { block: u64, failed: Checks },
}

macro_rules! mismatch {
    ($($message:tt)+) => { Err($crate::evm::decode::DecodeError::Mismatched(format!($($message)+))) };
}
use mismatch;

/// How to read one chain, for one set of assets.
#[derive(Clone, Debug)]
pub struct Decoder {
    profile: Option<&'static Profile>,
    checks: Checks,
    native: bool,
    /// Sorted. `None` takes any contract's word.
    tokens: Option<Vec<Address>>,
}

impl Decoder {
    /// `checks` are the profile's, or else those that [`Decoder::self_test`] found to hold.
    pub fn new(chain: ChainId, checks: Checks, scope: &Scope) -> Self {
        let tokens = scope.assets.iter().filter_map(|asset| match asset {
            AssetId::Token(contract) => Some(*contract),
            AssetId::Native => None,
        });
        let native = scope.assets.contains(&AssetId::Native);
        Self { profile: Profile::of(chain), checks, native, tokens: Some(tokens.collect()) }
    }

    /// Reports the native coin and every token, listed or not.
    pub fn of_any_asset(chain: ChainId, checks: Checks) -> Self {
        Self { profile: Profile::of(chain), checks, native: true, tokens: None }
    }

    /// The same, less some checks. What they would have covered is then not `proven`.
    pub fn without(&self, checks: Checks) -> Self {
        Self { checks: self.checks.without(checks), ..self.clone() }
    }

    /// The checks that this block does not fail. One without transactions says little about the roots.
    pub fn self_test(block: &Block<'_>, receipts: &[Receipt<'_>]) -> Result<Checks, DecodeError> {
        verify::receipts_belong(block, &block.transactions, receipts)?;
        Ok(Checks::ALL.without(recompute(block, &block.transactions, Some(receipts), Checks::ALL).failed))
    }

    /// Whether this block's receipts show the payments that contracts make, so that traces add nothing.
    pub fn logs_native_moves<T>(&self, block: &Block<'_, T>) -> bool {
        // Glamsterdam brings both this header field and EIP-7708.
        self.profile.is_some_and(|profile| profile.native_logs.is_some()) || block.block_access_list_hash.is_some()
    }

    pub fn header<T>(&self, block: &Block<'_, T>) -> Result<model::Header, DecodeError> {
        Findings::of_header(block, self.checks).or_error(block.number.0)?;
        reported_header(block)
    }

    /// A block's transfers. Without traces, payments made by contracts are seen only where the chain logs them.
    pub fn block(
        &self,
        block: &Block<'_>,
        receipts: &[Receipt<'_>],
        traces: Option<Traces<'_>>,
    ) -> Result<(model::Header, model::Block), DecodeError> {
        let (transactions, sync_listed) = self.split_state_sync(block.at(), &block.transactions, |it| it.hash.0);
        let (receipts, state_sync) = self.split_state_sync(block.at(), receipts, |it| it.transaction_hash.0);
        if sync_listed.is_some() && state_sync.is_none() {
            return mismatch!("the state-sync receipt of block {} is missing", block.number.0);
        }
        verify::receipts_belong(block, transactions, receipts)?;
        let findings = recompute(block, transactions, Some(receipts), self.checks).or_error(block.number.0)?;

        let mut extractor = self.extractor(findings, receipts);
        let executions = match traces.filter(|_| self.native && extractor.native_logs.is_none()) {
            Some(traces) => traces.of_each(block.at(), transactions)?,
            None => Vec::new(),
        };
        for (position, (transaction, receipt)) in transactions.iter().zip(receipts).enumerate() {
            extractor.executed(transaction, receipt, executions.get(position).and_then(Option::as_ref))?;
        }
        if let Some(receipt) = state_sync {
            extractor.receipts_proven = false;
            extractor.logs(receipt, None, TransferKind::Bridge)?;
        }
        self.finish(block, extractor, findings)
    }

    /// The native transfers that a block holds if all its transactions succeed, with fees at their limits.
    /// Withdrawals are certain. The rest only say which transactions to pass to [`Decoder::transaction`].
    pub fn candidates(&self, block: &Block<'_>) -> Result<(model::Header, model::Block), DecodeError> {
        let (transactions, _) = self.split_state_sync(block.at(), &block.transactions, |it| it.hash.0);
        let findings = recompute(block, transactions, None, self.checks).or_error(block.number.0)?;
        let mut extractor = self.extractor(findings, &[]);
        if self.native {
            transactions.iter().for_each(|transaction| extractor.intended(transaction));
        }
        self.finish(block, extractor, findings)
    }

    /// The token transfers in an answer to `eth_getLogs`, by block. None is `proven`, and no block has its time.
    pub fn logs(&self, logs: &[LoneLog<'_>]) -> Result<Vec<model::Block>, DecodeError> {
        let place =
            |log: &LoneLog<'_>| (log.block_number.0, log.transaction_index.unwrap_or_default().0, log.log_index.0);
        let mut logs: Vec<_> =
            logs.iter().filter(|log| log.removed != Some(true) && self.lists(log.address.0)).collect();
        logs.sort_by_key(|log| place(log));
        let mut blocks = Vec::new();
        for logs in logs.chunk_by(|a, b| a.block_number == b.block_number) {
            let at = BlockRef { number: logs[0].block_number.0, hash: logs[0].block_hash.0 };
            if logs.windows(2).any(|pair| pair[1].block_hash.0 != at.hash || place(pair[0]) == place(pair[1])) {
                return mismatch!("the logs of block {} repeat, or come from two forks", at.number);
            }
            let mut transfers = Vec::with_capacity(logs.len());
            for log in logs {
                let (tx_hash, asset) = (log.transaction_hash.0, AssetId::Token(log.address.0));
                let moved = logs::erc20(&log.topics, log.data)?;
                transfers
                    .extend(moved.and_then(|it| extract::transfer(tx_hash, TransferKind::Token, asset, it, false)));
            }
            if !transfers.is_empty() {
                blocks.push(model::Block { at, time: None, transfers });
            }
        }
        Ok(blocks)
    }

    /// One transaction's transfers, as [`Decoder::block`] would give them, but none `proven`.
    pub fn transaction(
        &self,
        transaction: &Transaction<'_>,
        receipt: &Receipt<'_>,
        traces: Option<Traces<'_>>,
    ) -> Result<Mined, DecodeError> {
        verify::receipt_belongs(transaction, receipt)?;
        let block = receipt.at();
        let mut extractor = self.extractor(Findings::default(), std::slice::from_ref(receipt));
        if self.is_state_sync(block, transaction.hash.0) {
            extractor.logs(receipt, None, TransferKind::Bridge)?;
            return Ok(Mined { block, succeeded: true, transfers: extractor.transfers });
        }
        if self.checks.contains(Check::TransactionHashes) && verify::hash_recomputes(transaction) == Some(false) {
            let failed = Checks::NONE.with(Check::TransactionHashes);
            return Err(DecodeError::DoesNotRecompute { block: block.number, failed });
        }
        let execution = match traces.filter(|_| self.native && extractor.native_logs.is_none()) {
            Some(traces) => traces.of_each(block, std::slice::from_ref(transaction))?.pop().flatten(),
            None => None,
        };
        let succeeded = extractor.executed(transaction, receipt, execution.as_ref())?;
        Ok(Mined { block, succeeded, transfers: extractor.transfers })
    }

    /// A receipt's token transfers, for a scope without the native coin, which needs no more than the receipt.
    pub fn receipt(&self, receipt: &Receipt<'_>) -> Result<Mined, DecodeError> {
        let succeeded = receipt.status.is_none_or(|status| status.0 == 1);
        let mut extractor = Extractor { native_logs: None, ..self.extractor(Findings::default(), &[]) };
        if succeeded {
            extractor.logs(receipt, None, TransferKind::Internal)?;
        }
        Ok(Mined { block: receipt.at(), succeeded, transfers: extractor.transfers })
    }

    fn extractor(&self, findings: Findings, receipts: &[Receipt<'_>]) -> Extractor<'_> {
        // No contract can log from this address, and under EIP-7708 a block without such a log moved nothing.
        // So the logs themselves say which source to read, whenever the chain adopts them.
        let logged = || receipts.iter().flat_map(|it| &it.logs).any(|log| log.address.0 == logs::EIP_7708_EMITTER);
        let by_profile = self.profile.and_then(|profile| profile.native_logs);
        Extractor {
            decoder: self,
            native_logs: by_profile.or_else(|| logged().then_some(NativeLogs::Eip7708)),
            receipts_proven: findings.proves(Check::ReceiptsRoot),
            transactions_proven: findings.proves(Check::TransactionsRoot),
            transfers: Vec::with_capacity(receipts.len() * 2),
        }
    }

    fn finish(
        &self,
        block: &Block<'_>,
        mut extractor: Extractor<'_>,
        findings: Findings,
    ) -> Result<(model::Header, model::Block), DecodeError> {
        if self.native && !self.profile.is_some_and(|profile| profile.withdrawals_in_token) {
            extractor.withdrawals(block.withdrawals(), findings.proves(Check::WithdrawalsRoot));
        }
        let (header, mut transfers) = (reported_header(block)?, extractor.transfers);
        transfers.shrink_to_fit();
        Ok((header, model::Block { at: header.at, time: Some(header.time), transfers }))
    }

    fn lists(&self, contract: Address) -> bool {
        match &self.tokens {
            Some(tokens) => tokens.binary_search(&contract).is_ok(),
            None => {
                let is_twin = self.profile.is_some_and(|profile| profile.native_twins.contains(&contract));
                !is_twin && contract != logs::EIP_7708_EMITTER
            }
        }
    }

    /// Sets apart the entry that Polygon nodes used to append for state syncs, which lies outside the roots.
    fn split_state_sync<'a, T>(&self, at: BlockRef, items: &'a [T], hash: fn(&T) -> Hash) -> (&'a [T], Option<&'a T>) {
        match items.split_last() {
            Some((last, rest)) if self.is_state_sync(at, hash(last)) => (rest, Some(last)),
            _ => (items, None),
        }
    }

    fn is_state_sync(&self, at: BlockRef, tx_hash: Hash) -> bool {
        self.profile.is_some_and(|profile| at.number < profile.state_sync_unrooted_before)
            && tx_hash == keccak256([b"matic-bor-receipt-", &at.number.to_be_bytes()[..], at.hash.as_slice()].concat())
    }
}

fn recompute(
    block: &Block<'_>,
    transactions: &[Transaction<'_>],
    receipts: Option<&[Receipt<'_>]>,
    checks: Checks,
) -> Findings {
    let mut findings = Findings::of_header(block, checks);
    findings.check_transactions(transactions, block.transactions_root, checks);
    findings.check_withdrawals(block.withdrawals(), block.withdrawals_root, checks);
    if let Some(receipts) = receipts {
        findings.check_receipts(receipts, block.receipts_root, checks);
    }
    findings
}

fn reported_header<T>(block: &Block<'_, T>) -> Result<model::Header, DecodeError> {
    match i64::try_from(block.timestamp.0).ok().and_then(|seconds| Timestamp::from_second(seconds).ok()) {
        Some(time) => Ok(model::Header { at: block.at(), parent: block.parent_hash.0, time }),
        None => mismatch!("the timestamp of block {} is not a time in seconds", block.number.0),
    }
}
