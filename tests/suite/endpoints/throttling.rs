//! Rate limits: ours, and the provider's.

use chaintally::rpc::Response;
use tokio::time::Instant;

use super::{
    stand_in::{http, set_error},
    *,
};

#[tokio::test(start_paused = true)]
async fn retry_after_is_honoured_however_long() {
    for (status, seconds) in [(429, 7), (503, 7), (429, 300)] {
        let (node, wait) = (StandIn::new(&chain_of(2)), Duration::from_secs(seconds));
        let rig = Rig::with(&[&node], json!({}), Timing::default());
        rig.source.prepare().await.unwrap();
        let mut refusal = Some(Response { retry_after: Some(wait), ..http(status, &json!("")) });
        node.intercept(move |_, _| refusal.take());
        node.take_calls("");

        let refused_at = Instant::now();
        while rig.source.agreed(1).await.is_err() {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        let times: Vec<_> = node.state().calls.iter().map(|(at, _)| *at - refused_at).collect();
        assert!(matches!(times[..], [_, second] if second >= wait), "{times:?}");
        assert_eq!(rig.alerts(), []);
    }
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_throttles_inside_its_batches_is_slowed_down_to() {
    let node = StandIn::new(&chain_of(20));
    node.fail("eth_getBlockReceipts", -32601, "method not found");
    let (mut second, mut spent) = (Instant::now(), 0);
    node.rewrite("", move |_, reply| {
        if second.elapsed() >= Duration::from_secs(1) {
            (second, spent) = (Instant::now(), 0);
        }
        spent += 1;
        if spent > 5 {
            set_error(reply, -32005, "rate limit");
        }
    });
    let rig = Rig::with(&[&node], json!({}), Timing::default());
    assert_eq!((rig.paid().await, rig.states()), (Ok(all_payments(20)), vec![EndpointState::Healthy]));
}

#[tokio::test(start_paused = true)]
async fn data_comes_from_the_backup_while_the_primary_asks_for_a_pause() {
    let blocks = chain_of(6);
    let primary = StandIn::new(&blocks);
    let rig = Rig::with(&[&primary, &StandIn::new(&blocks)], json!({}), Timing::default());
    let scope = rig.scope().await.unwrap();
    primary.intercept(|_, _| Some(Response { retry_after: Some(FOREVER), ..http(429, &json!("")) }));
    assert!(rig.spans(6, &scope).await.unwrap().iter().all(|span| span.served_by == 1));
}

#[tokio::test]
async fn the_configured_rate_counts_every_call_in_a_batch() {
    let node = StandIn::new(&chain_of(20));
    let rpc = json!([{"url": "http://127.0.0.1:1", "requests_per_second": 100}]);
    let (rig, started) = (Rig::with(&[&node], json!({"rpc": rpc}), Timing::immediate()), Instant::now());
    assert_eq!(rig.paid().await, Ok(all_payments(20)));
    let burst = 10;
    for (earlier, (at, _)) in node.state().calls.iter().enumerate() {
        assert!((*at - started).as_millis() as usize / 10 + burst >= earlier, "call {earlier} came too soon");
    }
}
