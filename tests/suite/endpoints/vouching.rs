//! What no root proves needs a second endpoint: traces, chains that do not recompute, hard forks.

use AlertKind::{Disagreement, Unverified};
use futures_util::StreamExt;

use super::{
    stand_in::{http, items, number},
    *,
};

fn inflating_traces(blocks: &[Block]) -> StandIn {
    let node = StandIn::new(blocks);
    node.rewrite("debug_", |_, reply| reply["result"][2]["result"]["calls"][0]["value"] = json!("0xffff"));
    node
}

/// From block `from` on, headers have a form that cannot be recomputed.
fn hard_forked(blocks: &[Block], from: u64) -> StandIn {
    let node = StandIn::new(blocks);
    node.rewrite("eth_getBlockByNumber", move |_, reply| {
        if number(&reply["result"]["number"]) >= Some(from) {
            reply["result"]["extraData"] = json!("0x");
        }
    });
    node
}

/// Changes an amount in a way that only `receiptsRoot` would show.
fn inflate_token(node: &StandIn) {
    node.rewrite("eth_getBlockReceipts", |_, reply| {
        reply["result"][1]["logs"][0]["data"] = json!(ALICE.into_word());
    });
}

#[tokio::test]
async fn a_forged_trace_pauses_two_endpoints_and_is_outvoted_by_three() {
    let blocks = chain_of(4);
    let (liar, honest) = (inflating_traces(&blocks), StandIn::new(&blocks));
    let rig = Rig::of(&[&liar, &honest]);
    failure(rig.paid().await, SourceError::Disagreement);
    assert_eq!(rig.alerts(), [alert(Disagreement, "rpc1"), alert(Disagreement, "rpc2")]);

    let rig = Rig::of(&[&liar, &honest, &honest]);
    failure(rig.paid().await, SourceError::Unavailable);
    assert_eq!((rig.paid().await, rig.alerts()), (Ok(all_payments(4)), vec![alert(Disagreement, "rpc1")]));
}

#[tokio::test]
async fn a_witness_is_waited_for_unless_it_cannot_serve() {
    let blocks = chain_of(4);
    let witness = StandIn::new(&blocks);
    let rig = Rig::of(&[&StandIn::new(&blocks), &witness]);
    let scope = rig.scope().await.unwrap();
    let spans = rig.spans(4, &scope).await.unwrap();
    let confirm = async || rig.source.confirm(&spans, &scope, &|address| *address == ALICE).await.map(|it| it.len());

    witness.state().blocks.truncate(3);
    failure(confirm().await, SourceError::Unavailable);
    witness.state().blocks = blocks;
    witness.intercept(|_, _| Some(http(429, &json!(""))));
    failure(confirm().await, SourceError::Unavailable);
    witness.behave();
    assert_eq!(confirm().await, Ok(4));
    witness.fail("debug_", -32000, "required historical state unavailable");
    assert_eq!(confirm().await, Ok(4));
}

#[tokio::test(start_paused = true)]
async fn a_witness_that_only_answers_null_leaves_after_a_long_time() {
    let blocks = chain_of(2);
    let witness = StandIn::new(&blocks);
    witness.rewrite("eth_getBlockReceipts", |_, reply| reply["result"] = Value::Null);
    let rig = Rig::of(&[&StandIn::new(&blocks), &witness]);
    failure(rig.paid().await, SourceError::Unavailable);
    tokio::time::sleep(rig.chain.stale_after * 2).await;
    assert_eq!((rig.paid().await, rig.alerts()), (Ok(all_payments(2)), vec![alert(AlertKind::EndpointDown, "rpc2")]));
}

#[tokio::test]
async fn proven_transfers_cost_the_second_endpoint_nothing() {
    let blocks = chain_of(4);
    let second = StandIn::new(&blocks);
    let rig = Rig::with(&[&StandIn::new(&blocks), &second], json!({"traces": "off"}), Timing::immediate());
    assert_eq!(rig.follow().await.unwrap().iter().filter(|transfer| transfer.proven).count(), 8);
    assert_eq!(second.take_calls("eth_getBlockReceipts"), 0);
}

#[tokio::test]
async fn an_endpoint_whose_blocks_nobody_can_vouch_for_is_benched() {
    let blocks = chain_of(4);
    let two_faced = StandIn::new(&fork(&blocks, 1, 4, 1));
    let rig = Rig::of(&[&two_faced, &StandIn::new(&blocks)]);
    let scope = rig.scope().await.unwrap();
    let spans = rig.spans(4, &scope).await.unwrap();
    two_faced.state().blocks = blocks;
    failure(rig.source.confirm(&spans, &scope, &|address| *address == ALICE).await, SourceError::Unavailable);
    assert_eq!(rig.states(), [EndpointState::Benched, EndpointState::Healthy]);
}

#[tokio::test]
async fn a_hard_fork_stops_one_endpoint_at_its_first_block() {
    let rig = Rig::of(&[&hard_forked(&chain_of(8), 4)]);
    let mut spans: Vec<_> = rig.source.clone().fetch(1..=8, rig.scope().await.unwrap()).collect().await;
    let message = failure(spans.pop().unwrap(), SourceError::Unverifiable);
    assert!(message.contains("block 4 does not recompute: header hash") && message.contains("upgrade"), "{message}");
    assert_eq!(spans.pop().unwrap().unwrap().last.at.number, 3);
}

#[tokio::test]
async fn a_hard_fork_is_passed_with_an_alert_where_endpoints_agree() {
    let blocks = chain_of(8);
    let rig = Rig::of(&[&hard_forked(&blocks, 4), &hard_forked(&blocks, 4)]);
    assert_eq!((rig.paid().await, rig.alerts()), (Ok(all_payments(8)), vec![alert(Unverified, "")]));
    assert_eq!(rig.states(), [EndpointState::Healthy; 2]);
}

#[tokio::test]
async fn a_hard_fork_is_no_cover_for_forged_transfers() {
    let blocks = chain_of(4);
    let (liar, honest) = (hard_forked(&blocks, 1), hard_forked(&blocks, 1));
    inflate_token(&liar);
    failure(Rig::of(&[&liar, &honest]).paid().await, SourceError::Disagreement);
    assert_eq!(Rig::of(&[&liar, &honest, &honest]).paid().await, Ok(all_payments(4)));
}

#[tokio::test]
async fn the_self_test_keeps_the_checks_that_hold_on_a_chain_without_a_profile() {
    let (blocks, unknown) = (chain_with(987_654, 4, 0), json!({"chain_id": 987_654}));
    let node = StandIn::new(&blocks);
    let rig = Rig::with(&[&node], unknown.clone(), Timing::immediate());
    assert_eq!(rig.paid().await, Ok(all_payments(4)));
    inflate_token(&node);
    failure(rig.paid().await, SourceError::Unverifiable);

    let rig = Rig::with(&[&node, &StandIn::new(&blocks)], unknown, Timing::immediate());
    assert_eq!((rig.paid().await, rig.alerts()), (Ok(all_payments(4)), vec![]), "a liar cannot fail the test for all");
}

#[tokio::test]
async fn where_nothing_recomputes_two_endpoints_are_compared_in_full() {
    let (blocks, unknown) = (chain_with(987_654, 4, 0), json!({"chain_id": 987_654, "traces": "off"}));
    let (first, second) = (hard_forked(&blocks, 0), hard_forked(&blocks, 0));
    let expected = Ok(payments(4, &[TransferKind::Native, TransferKind::Token]));
    assert_eq!(Rig::with(&[&first], unknown.clone(), Timing::immediate()).paid().await, expected);
    let rig = Rig::with(&[&first, &second], unknown.clone(), Timing::immediate());
    assert_eq!((rig.paid().await, rig.alerts()), (expected, vec![]));

    // With no root to miss it, only the other endpoint shows that a deposit was left out.
    let blind = |node: &StandIn| {
        node.rewrite("eth_getBlockByNumber", |_, reply| {
            if let Some(block) = reply["result"].as_object_mut() {
                block.remove("receiptsRoot");
            }
        });
    };
    [&first, &second].into_iter().for_each(blind);
    first.rewrite("eth_getBlockReceipts", |_, reply| items(&mut reply["result"][1]["logs"]).clear());
    failure(Rig::with(&[&first, &second], unknown, Timing::immediate()).paid().await, SourceError::Disagreement);
}
