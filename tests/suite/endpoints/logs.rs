//! `source = "logs"`.

use TransferKind::{Native, Token};

use super::{
    stand_in::{http, items, number, set_error},
    *,
};

fn tokens_only(nodes: &[&StandIn]) -> Rig {
    let settings = json!({"source": "logs", "assets": {"USD": {"contract": TOKEN, "decimals": 6}}});
    Rig::with(nodes, settings, Timing::immediate())
}

fn width(params: &Value) -> u64 {
    number(&params[0]["toBlock"]).zip(number(&params[0]["fromBlock"])).map_or(1, |(to, from)| to - from + 1)
}

#[tokio::test]
async fn each_deposit_costs_a_receipt_and_no_filter_names_a_recipient() {
    let node = StandIn::new(&chain_of(150));
    assert_eq!(tokens_only(&[&node]).paid().await, Ok(payments(150, &[Token])));
    let calls: Vec<_> = node.state().calls.iter().map(|(_, call)| call.clone()).collect();
    let of = |method: &'static str| calls.iter().filter(move |call| call["method"] == method);
    assert_eq!((of("eth_getTransactionReceipt").count(), of("eth_getBlockReceipts").count()), (150, 0));
    assert!(of("eth_getLogs").count() <= 6);
    assert!(of("eth_getLogs").all(|call| call["params"][0]["topics"].as_array().unwrap().len() == 1));
}

#[tokio::test]
async fn the_native_coin_is_read_from_blocks_and_failed_payments_are_dropped() {
    let blocks = chain_of(10);
    let (node, logs) = (StandIn::new(&blocks), json!({"source": "logs"}));
    let rig = Rig::with(&[&node, &StandIn::new(&blocks)], logs, Timing::immediate());
    assert_eq!(rig.paid().await, Ok(payments(10, &[Native, Token])));
    assert_eq!(node.take_calls("eth_getBlockReceipts"), 0);
}

#[tokio::test]
async fn a_range_is_split_for_each_way_of_saying_too_large() {
    for (status, code, message) in [
        (200, -32005, "query returned more than 10000 results"),
        (200, -32602, "range 1000000 exceeds limit of 10000"),
        (400, -32602, "Log response size exceeded"),
        (400, -32600, "You can make eth_getLogs requests with up to a 500 block range"),
        (200, -32000, "Block range is too large"),
        (500, -32020, "backend response too large"),
        (200, -32602, "query exceeds max results"),
    ] {
        let node = StandIn::new(&chain_of(20));
        node.rewrite("eth_getLogs", move |params, reply| {
            if width(params) > 3 {
                set_error(reply, code, message);
            }
        });
        node.intercept(move |_, body| body.to_string().contains(message).then(|| http(status, body)));
        assert_eq!(tokens_only(&[&node]).paid().await, Ok(payments(20, &[Token])), "{message}");
    }
}

#[tokio::test]
async fn a_single_block_that_is_too_large_is_read_from_its_receipts() {
    let blocks = chain_of(4);
    let node = StandIn::new(&blocks);
    node.fail("eth_getLogs", -32005, "query returned more than 10000 results");
    assert_eq!(tokens_only(&[&node, &StandIn::new(&blocks)]).paid().await, Ok(payments(4, &[Token])));
}

#[tokio::test]
async fn an_answer_that_stops_at_a_round_number_is_not_believed() {
    let mut blocks = chain_of(0);
    for nonce in 0..4 {
        let mut airdrop = Transaction::token_transfer(nonce, TOKEN, STRANGER, ALICE, U256::from(nonce + 1));
        let filler = crate::chain::Log::transfer(TOKEN, STRANGER, WALLET, U256::ONE);
        airdrop.logs.splice(..0, vec![filler; 350]);
        blocks.push(blocks.last().unwrap().child(Body { transactions: vec![airdrop], ..Body::default() }));
    }
    let node = StandIn::new(&blocks);
    node.rewrite("eth_getLogs", |_, reply| items(&mut reply["result"]).truncate(1_000));
    assert_eq!(tokens_only(&[&node]).paid().await, Ok(payments(4, &[Token])));
}

#[tokio::test]
async fn an_endpoint_with_the_method_off_is_passed_over() {
    let blocks = chain_of(4);
    let seed = StandIn::new(&blocks);
    seed.fail("eth_getLogs", -32005, "limit exceeded");
    assert_eq!(tokens_only(&[&seed, &StandIn::new(&blocks)]).paid().await, Ok(payments(4, &[Token])));
}

#[tokio::test]
async fn a_lagging_node_behind_a_balancer_cannot_pass_for_empty() {
    let node = StandIn::new(&chain_of(4));
    node.rewrite("eth_getLogs", |params, reply| match params[0].get("blockHash") {
        Some(_) => set_error(reply, -32000, "unknown block"),
        None => reply["result"] = json!([]),
    });
    failure(tokens_only(&[&node]).paid().await, SourceError::Unavailable);
}

#[tokio::test]
async fn a_dropped_log_is_caught_by_the_cross_check() {
    let blocks = chain_of(4);
    let (lossy, honest) = (StandIn::new(&blocks), StandIn::new(&blocks));
    lossy.rewrite("eth_getLogs", |_, reply| items(&mut reply["result"]).retain(|log| log["blockNumber"] != "0x2"));
    failure(tokens_only(&[&lossy, &honest]).paid().await, SourceError::Disagreement);
    assert_eq!(tokens_only(&[&lossy, &honest, &honest]).paid().await, Ok(payments(4, &[Token])));
}

#[tokio::test]
async fn the_root_decides_between_a_log_and_its_receipt() {
    let blocks = chain_of(4);
    let (inflating, forgetful) = (StandIn::new(&blocks), StandIn::new(&blocks));
    inflating.rewrite("eth_getLogs", |_, reply| reply["result"][0]["data"] = json!(ALICE.into_word()));
    forgetful.rewrite("eth_getTransactionReceipt", |_, reply| reply["result"]["logs"] = json!([]));
    for node in [inflating, forgetful] {
        assert_eq!(tokens_only(&[&node]).paid().await, Ok(payments(4, &[Token])));
    }
}
