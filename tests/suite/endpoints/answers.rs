//! Incomplete and false answers move no cursor.

use EndpointState::*;
use futures_util::StreamExt;

use super::{
    stand_in::{http, items, number, set_error},
    *,
};

type Spoil = fn(&mut Value);

fn drop_the_log(reply: &mut Value) {
    reply["result"][1]["logs"] = json!([]);
}

const SPOILT: &[(&str, &str, Spoil)] = &[
    ("a null block", "eth_getBlockByNumber", |reply| reply["result"] = Value::Null),
    ("a changed value", "eth_getBlockByNumber", |reply| reply["result"]["transactions"][0]["value"] = json!("0x63")),
    ("a changed time", "eth_getBlockByNumber", |reply| reply["result"]["timestamp"] = json!("0x1")),
    ("null receipts", "eth_getBlockReceipts", |reply| reply["result"] = Value::Null),
    ("no receipts", "eth_getBlockReceipts", |reply| reply["result"] = json!([])),
    ("a receipt too few", "eth_getBlockReceipts", |reply| drop(items(&mut reply["result"]).pop())),
    ("a dropped log under an unchanged bloom", "eth_getBlockReceipts", drop_the_log),
    ("an invented log", "eth_getBlockReceipts", |it| it["result"][0]["logs"] = it["result"][1]["logs"].clone()),
    ("a failure as a success", "eth_getBlockReceipts", |reply| reply["result"][3]["status"] = json!("0x1")),
    ("an orphan's receipt", "eth_getBlockReceipts", |it| it["result"][0]["blockHash"] = json!(ALICE.into_word())),
    ("a trace that failed", "debug_", |reply| reply["result"][2] = json!({"error": "execution timeout"})),
    ("an unknown block", "eth_getBlockReceipts", |reply| set_error(reply, -32000, "unknown block")),
    ("a missing header", "debug_", |reply| set_error(reply, -32000, "header not found")),
];

/// Spoils what is said of block 3's contents, and leaves its header alone.
fn spoiling(blocks: &[Block], method: &'static str, spoil: Spoil) -> StandIn {
    let (node, hash) = (StandIn::new(blocks), json!(blocks[3].hash));
    node.rewrite(method, move |params, reply| {
        if (number(&params[0]) == Some(3) || params[0] == hash) && params[1] != false {
            spoil(reply);
        }
    });
    node
}

#[tokio::test]
async fn a_spoilt_answer_benches_the_endpoint_and_another_serves() {
    let blocks = chain_of(6);
    for (case, method, spoil) in SPOILT {
        let rig = Rig::of(&[&spoiling(&blocks, method, *spoil), &StandIn::new(&blocks)]);
        let spans = rig.spans(6, &rig.scope().await.unwrap()).await.unwrap();
        let span = spans.iter().find(|span| span.last.at.number >= 3).unwrap();
        let ours = span.blocks.iter().flat_map(|block| &block.transfers).filter(|it| it.to == Some(ALICE));
        assert_eq!((span.served_by, ours.count()), (1, span.blocks.len() * 3), "{case}");
        assert_eq!(rig.states(), [Benched, Healthy], "{case}");
    }
}

#[tokio::test]
async fn a_spoilt_answer_from_the_only_endpoint_ends_the_stream_before_its_block() {
    let blocks = chain_of(6);
    for (case, method, spoil) in SPOILT {
        let node = spoiling(&blocks, method, *spoil);
        let rig = Rig::of(&[&node]);
        let mut spans: Vec<_> = rig.source.clone().fetch(1..=6, rig.scope().await.unwrap()).collect().await;
        assert!(spans.pop().unwrap().is_err(), "{case}");
        assert!(spans.iter().all(|span| span.as_ref().unwrap().last.at.number < 3), "{case}");
        node.behave();
        assert_eq!(rig.paid().await, Ok(all_payments(6)), "{case}");
    }
}

#[tokio::test]
async fn a_passing_fault_is_retried() {
    let (node, mut faults) = (StandIn::new(&chain_of(6)), [502, 500, 503].into_iter());
    node.intercept(move |calls, _| {
        (calls[0]["method"] == "eth_getBlockReceipts").then(|| faults.next().map(|it| http(it, &json!(""))))?
    });
    assert_eq!(Rig::of(&[&node]).paid().await, Ok(all_payments(6)));
}

#[tokio::test]
async fn pruned_history_is_read_elsewhere() {
    let blocks = chain_of(6);
    let pruned = spoiling(&blocks, "eth_getBlockReceipts", |it| set_error(it, 4444, "pruned history unavailable"));
    let rig = Rig::of(&[&pruned, &StandIn::new(&blocks)]);
    assert_eq!((rig.paid().await, rig.states()), (Ok(all_payments(6)), vec![Healthy, Healthy]));
}

#[tokio::test]
async fn batches_may_be_reordered_cut_short_or_refused() {
    type Mangle = fn(&mut Vec<Value>) -> Option<(u16, Value)>;
    fn error(code: i64, message: &str) -> Value {
        json!({"id": null, "error": {"code": code, "message": message}})
    }
    let cases: [(&str, Mangle); 6] = [
        ("reordered", |replies| Some((200, replies.drain(..).rev().collect()))),
        ("partial", |replies| Some((200, json!(replies[1..])))),
        ("too large", |_| Some((200, json!([error(-32600, "batch too large")])))),
        ("no batches at all", |_| Some((400, error(-32600, "invalid request")))),
        ("HTTP 413", |_| Some((413, json!("")))),
        ("a tail that is too large", |replies| {
            replies[1..].iter_mut().for_each(|reply| set_error(reply, -32003, "response too large"));
            None
        }),
    ];
    for (case, mangle) in cases {
        let node = StandIn::new(&chain_of(8));
        node.intercept(move |_, body| mangle(body.as_array_mut()?).map(|(status, body)| http(status, &body)));
        assert_eq!(Rig::of(&[&node]).paid().await, Ok(all_payments(8)), "{case}");
    }
}

#[tokio::test]
async fn receipts_are_read_one_by_one_where_a_blocks_are_refused() {
    for (code, message) in [(-32601, "method not found"), (-32003, "response too large")] {
        let node = StandIn::new(&chain_of(6));
        node.fail("eth_getBlockReceipts", code, message);
        assert_eq!(Rig::of(&[&node]).paid().await, Ok(all_payments(6)));
        assert_eq!(node.take_calls("eth_getTransactionReceipt"), 6 * 4);
    }
}

#[tokio::test]
async fn traces_come_from_whoever_serves_them_and_are_then_waited_for() {
    let blocks = chain_of(70);
    let (plain, tracer) = (StandIn::new(&blocks).without_traces(), StandIn::new(&blocks));
    assert!(!Rig::of(&[&plain]).source.prepare().await.unwrap().traces);
    let off = Rig::with(&[&tracer], json!({"traces": "off"}), Timing::immediate());
    assert!(!off.source.prepare().await.unwrap().traces);

    let rig = Rig::of(&[&plain, &tracer]);
    assert_eq!(rig.paid().await, Ok(all_payments(70)));
    let scope = rig.scope().await.unwrap();
    let tracer = tracer.without_traces();
    assert!(failure(rig.spans(2, &scope).await, SourceError::Unavailable).contains("Traces are waited for"));
    tracer.behave();
    tracer.fail("debug_", -32601, "method not found");
    assert_eq!(rig.paid().await, Ok(all_payments(70)), "in parity's format");
}

#[tokio::test]
async fn a_tracer_that_fails_at_the_start_is_not_taken_for_none() {
    let node = StandIn::new(&chain_of(1));
    node.fail("debug_", -32000, "execution timeout");
    node.fail("trace_", -32601, "method not found");
    failure(Rig::of(&[&node]).source.prepare().await, SourceError::Unavailable);
}

#[tokio::test]
async fn fetching_runs_ahead_only_so_far_and_stops_when_dropped() {
    let mut blocks = chain_of(0);
    (0..6_000).for_each(|_| blocks.push(blocks.last().unwrap().child(Body::default())));
    let node = StandIn::new(&blocks);
    let rig = Rig::with(&[&node], json!({"traces": "off"}), Timing::immediate());
    let mut spans = rig.source.clone().fetch(1..=6_000, rig.scope().await.unwrap());
    spans.next().await.unwrap().unwrap();
    let settle = async || {
        let mut calls = 0;
        while let (_, more @ 1..) =
            (tokio::time::sleep(Duration::from_millis(50)).await, node.take_calls("eth_getBlockReceipts"))
        {
            calls += more;
        }
        calls
    };
    assert!((50..4_500).contains(&settle().await));
    drop(spans);
    assert_eq!(settle().await, 0);
}
