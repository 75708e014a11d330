//! Start-up: whether the configuration is true of the chain, and what can be seen and proven on it.

use std::sync::Arc;

use alloy::primitives::{Bytes, U256};
use futures_util::future::try_join_all;
use serde_json::json;

use super::{
    EvmSource, blocks,
    decode::{Check, Checks},
    node::Node,
};
use crate::{
    config::{Asset, Chain},
    model::{Address, AssetId, SourceMode},
    rpc::{Call, Failures, Fault, FaultKind::*, Lane, Member},
    source::{Abilities, SourceError},
};

const DECIMALS_SELECTOR: &str = "0x313ce567";
const NATIVE_DECIMALS: u8 = 18;
/// How far back the self-test looks for a block with transactions.
const SELF_TEST_BLOCKS: usize = 8;

/// What one endpoint says. Each part may have failed alone.
struct Findings {
    /// In the order of the chain's tokens.
    tokens: Result<Vec<Token>, Fault>,
    traces: Result<bool, Fault>,
    /// Absent where the profile says.
    checks: Option<Result<Checks, Fault>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Token {
    Decimals(U256),
    /// `decimals()` is optional in ERC-20.
    Silent,
    NoCode,
}

pub async fn prepare(source: &EvmSource) -> Result<Abilities, SourceError> {
    let chain = &source.chain;
    check_native(chain)?;
    let wants_traces = chain.wants_traces();
    let wants_self_test = source.checks.get().is_none();
    let contracts: Vec<_> = tokens(chain).map(|(_, contract)| contract).collect();
    let (found, absent) = (source.pool)
        .admit(
            |node| examine(node, contracts.clone(), wants_traces, wants_self_test),
            |found| found.iter().any(|(_, it)| it.is_complete() && (!wants_traces || it.traces == Ok(true))),
        )
        .await;
    if found.is_empty() {
        return Err(absent.none_admitted(chain));
    }

    let accounts = answers(source, &found, "the tokens' decimals", |it| Some(&it.tokens))?;
    for (place, (asset, contract)) in tokens(chain).enumerate() {
        check_token(chain, asset, contract, accounts.iter().map(|tokens| tokens[place]).collect())?;
    }
    if wants_self_test {
        let passed = answers(source, &found, "a block for the self-test", |it| it.checks.as_ref())?;
        // A check that holds on any endpoint holds on the chain.
        let failed = passed.iter().fold(Checks::ALL, |failed, passed| failed.without(**passed));
        let checks = *source.checks.get_or_init(|| Checks::ALL.without(failed));
        if checks.contains(Check::HeaderHash) && checks.contains(Check::ReceiptsRoot) {
            tracing::info!(chain = chain.name, "self-test: can recompute {checks}");
        } else {
            tracing::warn!(
                chain = chain.name,
                "self-test: cannot recompute {failed}, so list two endpoints to compare"
            );
        }
    }
    let traces = found.iter().any(|(_, it)| it.traces == Ok(true));
    if !traces && let Some((at, Err(fault))) = found.iter().map(|(at, it)| (at, &it.traces)).find(|it| it.1.is_err()) {
        let why = source.pool.members[*at].endpoint.describe(fault);
        let message = format!("cannot tell whether traces are served ({why}): wait, or set traces = \"off\"");
        return Err(SourceError::Unavailable(message));
    }
    let logs_native_moves = chain.source == SourceMode::Receipts
        && found.iter().all(|(at, _)| source.pool.members[*at].logs_native_moves());
    Ok(Abilities { traces, logs_native_moves })
}

async fn examine(node: Arc<Node>, contracts: Vec<Address>, wants_traces: bool, wants_self_test: bool) -> Findings {
    let (tokens, traces, checks) = tokio::join!(
        try_join_all(contracts.iter().map(|contract| node.endpoint.insist(|| ask_token(&node, *contract)))),
        async { Ok(wants_traces && node.tracer().await?.is_some()) },
        async { if wants_self_test { Some(self_test(&node).await) } else { None } },
    );
    Findings { tokens, traces, checks }
}

async fn ask_token(node: &Node, contract: Address) -> Result<Token, Fault> {
    let call = Call::new("eth_call", json!([{"to": contract, "data": DECIMALS_SELECTOR}, "latest"]));
    match node.endpoint.call::<Bytes>(call, Lane::Data).await {
        Ok(word) if word.len() >= 32 => Ok(Token::Decimals(U256::from_be_slice(&word[..32]))),
        Ok(_) => {
            let code: Bytes =
                node.endpoint.call(Call::new("eth_getCode", json!([contract, "latest"])), Lane::Data).await?;
            Ok(if code.is_empty() { Token::NoCode } else { Token::Silent })
        }
        Err(fault) if fault.kind == Reverted => Ok(Token::Silent),
        Err(fault) => Err(fault),
    }
}

/// What recomputes on the live head. A failure is tried twice, lest one bad reply weaken the whole run.
pub async fn self_test(node: &Node) -> Result<Checks, Fault> {
    let head = node.endpoint.insist(|| node.view()).await?.latest.at.number;
    let mut passed = Checks::ALL;
    for number in (0..=head).rev().take(SELF_TEST_BLOCKS) {
        let test = || node.endpoint.insist(move || blocks::self_test(node, number));
        let (checks, has_transactions) = test().await?;
        let failed = Checks::ALL.without(checks);
        if !failed.is_empty() {
            passed = passed.without(failed.without(test().await?.0));
        }
        if has_transactions {
            break;
        }
    }
    Ok(passed)
}

/// One part of the findings, from every endpoint that gave it. It is an error if none did.
fn answers<'a, T>(
    source: &EvmSource,
    found: &'a [(usize, Findings)],
    what: &str,
    part: impl Fn(&'a Findings) -> Option<&'a Result<T, Fault>>,
) -> Result<Vec<&'a T>, SourceError> {
    let (mut answers, mut failures) = (Vec::new(), Failures::default());
    for (at, outcome) in found.iter().filter_map(|(at, findings)| Some((*at, part(findings)?))) {
        match outcome {
            Ok(answer) => answers.push(answer),
            Err(fault) => failures.add(&source.pool.members[at].endpoint, fault),
        }
    }
    if answers.is_empty() { Err(failures.unavailable(what)) } else { Ok(answers) }
}

fn check_native(chain: &Chain) -> Result<(), SourceError> {
    match chain.asset(AssetId::Native) {
        Some(Asset { symbol, decimals, .. }) if chain.profile.is_some() && *decimals != NATIVE_DECIMALS => {
            Err(SourceError::Misconfigured(format!(
                "{symbol} has no contract, so it is the native coin of {}, which has {NATIVE_DECIMALS} decimals \
                 and not {decimals}: correct decimals, or add the contract",
                chain.name
            )))
        }
        _ => Ok(()),
    }
}

/// One endpoint's confirmation is enough, since another may lie or still be syncing.
fn check_token(chain: &Chain, asset: &Asset, contract: Address, said: Vec<Token>) -> Result<(), SourceError> {
    let (Asset { symbol, decimals, .. }, name) = (asset, &chain.name);
    if said.contains(&Token::Decimals(U256::from(*decimals))) {
        return Ok(());
    }
    let problem = match said.iter().find(|token| matches!(token, Token::Decimals(_))) {
        Some(Token::Decimals(real)) => format!("has {real} decimals, not {decimals}: set decimals = {real}"),
        _ if said.contains(&Token::Silent) => {
            tracing::warn!(chain = name, "{symbol} has no decimals(), so decimals = {decimals} is not checked");
            return Ok(());
        }
        _ => "has no code: check that the contract is this chain's, and that the endpoint has synced".into(),
    };
    Err(SourceError::Misconfigured(format!("{symbol} ({contract}) on {name} {problem}")))
}

fn tokens(chain: &Chain) -> impl Iterator<Item = (&Asset, Address)> {
    chain.assets.iter().filter_map(|asset| Some((asset, asset.id.contract()?)))
}

impl Findings {
    fn is_complete(&self) -> bool {
        self.tokens.is_ok() && self.checks.as_ref().is_none_or(Result::is_ok)
    }
}
