//! What a sender asks of the endpoints: prices, nonces, estimates, and to pass its transactions on.

use std::{collections::HashMap, sync::Arc};

use alloy::{
    primitives::{Bytes, U64, U128, U256, address},
    sol,
    sol_types::SolCall,
};
use futures_util::future::join_all;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::json;

use super::{EvmSource, node::Node, payment::call_of};
use crate::{
    model::{Address, Amount, BlockRef, Payment},
    rpc::{Call, Fault, FaultKind::*, Lane},
    source::SourceError,
};

/// Where OP Stack chains say what they charge beside gas.
const GAS_PRICE_ORACLE: Address = address!("0x420000000000000000000000000000000000000F");
/// More than a signed token transfer has.
const TRANSACTION_BYTES: u64 = 200;
/// The operator fee is quoted once, for this much gas.
const QUOTED_GAS: u64 = 200_000;

sol! {
    function getL1FeeUpperBound(uint256 size);
    function getOperatorFee(uint256 gas);
}

/// One quote, from which all of a transaction's costs are reckoned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Market {
    pub base_fee: u128,
    pub priority_fee: u128,
    pub l1_fee: Amount,
    pub operator_fee: Amount,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Estimate {
    Gas(u64),
    Reverts,
    /// The endpoint gave an error that says nothing about the payment.
    Unknown,
}

impl Estimate {
    pub fn gas(self) -> Option<u64> {
        if let Self::Gas(gas) = self { Some(gas) } else { None }
    }
}

impl Market {
    /// The most that a rollup charges beside the gas.
    pub fn rollup_fee(&self, gas_limit: u64) -> Amount {
        let quotes = U256::from(gas_limit.div_ceil(QUOTED_GAS));
        self.l1_fee.saturating_add(Amount(self.operator_fee.0.saturating_mul(quotes)))
    }
}

impl EvmSource {
    pub async fn market(&self) -> Result<Market, SourceError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Latest {
            base_fee_per_gas: Option<U128>,
        }
        let latest = [Call::new("eth_getBlockByNumber", json!(["latest", false]))];
        let tip = [Call::new("eth_maxPriorityFeePerGas", json!([]))];
        let ask_oracle = |data: Vec<u8>| {
            Call::new("eth_call", json!([{"to": GAS_PRICE_ORACLE, "data": Bytes::from(data)}, "latest"]))
        };
        let rollup = [
            ask_oracle(getL1FeeUpperBoundCall { size: U256::from(TRANSACTION_BYTES) }.abi_encode()),
            ask_oracle(getOperatorFeeCall { gas: U256::from(QUOTED_GAS) }.abi_encode()),
        ];
        let (latest, tip, rollup) = tokio::try_join!(
            self.answers::<Latest>("the base fee", 0, &latest),
            self.answers::<U128>("the priority fee", 0, &tip),
            self.each("the rollup's fees", 0, &rollup, unless_reverted::<Bytes>),
        )?;
        let no_base_fee = || SourceError::Misconfigured("sweeping needs a chain with EIP-1559 fees".into());
        // Other chains have no code there and answer with nothing. Before Isthmus there is no operator fee.
        let fee =
            |at: usize| Amount(rollup[at].as_ref().and_then(|word| U256::try_from_be_slice(word)).unwrap_or_default());
        Ok(Market {
            base_fee: latest[0].base_fee_per_gas.ok_or_else(no_base_fee)?.to(),
            priority_fee: tip[0].to(),
            l1_fee: fee(0),
            operator_fee: fee(1),
        })
    }

    /// How many transactions each sender has had mined, up to this block.
    pub async fn nonces(&self, at: BlockRef, senders: &[Address]) -> Result<HashMap<Address, u64>, SourceError> {
        let call = |sender| Call::new("eth_getTransactionCount", json!([sender, {"blockHash": at.hash}]));
        let counts: Vec<U64> = self.answers("nonces", at.number, &senders.iter().map(call).collect::<Vec<_>>()).await?;
        Ok(senders.iter().copied().zip(counts.iter().map(U64::to)).collect())
    }

    pub async fn have_code(&self, addresses: &[Address]) -> Result<Vec<bool>, SourceError> {
        let calls: Vec<_> =
            addresses.iter().map(|address| Call::new("eth_getCode", json!([address, "latest"]))).collect();
        Ok(self.answers::<Bytes>("code", 0, &calls).await?.iter().map(|code| !code.is_empty()).collect())
    }

    /// With no price given, the sender needs no gas for it. One payment's error never holds up the others.
    pub async fn estimate(&self, payments: &[Payment]) -> Result<Vec<Estimate>, SourceError> {
        let call = |payment: &Payment| {
            let (to, value, data) = call_of(payment);
            Call::new("eth_estimateGas", json!([{"from": payment.from, "to": to, "value": value, "data": data}]))
        };
        let read = |outcome| {
            let gas = unless_reverted::<U64>(outcome);
            Ok(gas.map_or(Estimate::Unknown, |gas| gas.map_or(Estimate::Reverts, |gas| Estimate::Gas(gas.to()))))
        };
        self.each("gas estimates", 0, &payments.iter().map(call).collect::<Vec<_>>(), read).await
    }

    /// Offers the transactions to every endpoint. A refusal proves nothing, as another may have taken
    /// them or they may be mined already, so it is only logged.
    pub async fn broadcast(&self, signed: &[Bytes]) -> Result<(), SourceError> {
        if signed.is_empty() {
            return Ok(());
        }
        self.ready().await?;
        let calls: Vec<_> = signed.iter().map(|bytes| Call::new("eth_sendRawTransaction", json!([bytes]))).collect();
        let send = |node: &Arc<Node>| {
            let (node, calls) = (node.clone(), &calls);
            async move {
                let outcomes =
                    node.endpoint.ask(calls, Lane::Data).await.and_then(|replies| replies.parse_each::<Bytes>());
                let refusals = outcomes.unwrap_or_else(|fault| vec![Err(fault)]).into_iter().filter_map(Result::err);
                refusals.for_each(|fault| {
                    tracing::debug!("a transaction was not taken: {}", node.endpoint.describe(&fault))
                });
            }
        };
        let sends: Vec<_> = self.pool.ranked(0).map(send).collect();
        join_all(sends).await;
        Ok(())
    }

    async fn answers<T: DeserializeOwned>(
        &self,
        what: &str,
        height: u64,
        calls: &[Call],
    ) -> Result<Vec<T>, SourceError> {
        self.each(what, height, calls, |outcome| outcome).await
    }

    async fn each<T: DeserializeOwned, U>(
        &self,
        what: &str,
        height: u64,
        calls: &[Call],
        read: impl Fn(Result<T, Fault>) -> Result<U, Fault> + Copy,
    ) -> Result<Vec<U>, SourceError> {
        self.ready().await?;
        let ask = |node: Arc<Node>| async move {
            node.endpoint.ask(calls, Lane::Data).await?.parse_each()?.into_iter().map(read).collect()
        };
        self.pool.serve(height, ask).await.map(|(_, answers)| answers).map_err(|failures| failures.unavailable(what))
    }
}

fn unless_reverted<T>(outcome: Result<T, Fault>) -> Result<Option<T>, Fault> {
    // Old tokens fail by an invalid opcode or by burning all gas, which nodes word in their own ways.
    let halts =
        |text: String| ["evm error", "out of gas", "gas required exceeds"].iter().any(|words| text.contains(words));
    match outcome {
        Err(fault) if fault.kind == Reverted || halts(fault.text.to_lowercase()) => Ok(None),
        outcome => outcome.map(Some),
    }
}
