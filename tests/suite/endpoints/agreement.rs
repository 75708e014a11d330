//! Who is in the quorum, and where it says the chain is.

use AlertKind::{Disagreement, EndpointDown};
use EndpointState::*;

use super::{stand_in::http, *};
use crate::support::wait_until;

#[tokio::test]
async fn lag_lowers_the_tip_and_is_no_disagreement() {
    let blocks = chain_of(10);
    let rig = Rig::of(&[&StandIn::new(&blocks), &StandIn::new(&blocks[..10])]);
    assert_eq!(rig.source.survey().await.unwrap().tip.at.hash, blocks[9].hash);
    assert_eq!((rig.alerts(), rig.states()), (vec![], vec![Healthy, Healthy]));
    failure(rig.source.agreed(10).await, SourceError::Unavailable);
    assert_eq!(rig.states(), [Healthy, Healthy]);
}

#[tokio::test]
async fn a_race_at_the_head_falls_back_until_it_has_lasted_too_long() {
    let blocks = chain_of(10);
    let nodes = [&StandIn::new(&blocks), &StandIn::new(&fork(&blocks, 9, 10, 1))];
    let rig = Rig::of(&nodes);
    assert_eq!((rig.tip().await, rig.alerts()), (Ok(8), vec![]));

    let rig = Rig::with(&nodes, json!({}), Timing { race: Duration::ZERO, ..Timing::immediate() });
    failure(rig.tip().await, SourceError::Disagreement);
}

#[tokio::test]
async fn a_fork_without_a_majority_pauses_and_alerts_until_it_heals() {
    let blocks = chain_of(10);
    let other = StandIn::new(&fork(&blocks, 5, 10, 1));
    let timing = Timing { bench: Duration::ZERO, ..Timing::immediate() };
    let rig = Rig::with(&[&StandIn::new(&blocks), &other], json!({}), timing);
    assert!(failure(rig.tip().await, SourceError::Disagreement).contains("rpc1 and rpc2 disagree"));
    failure(rig.source.agreed(5).await, SourceError::Disagreement);
    assert_eq!(rig.source.agreed(4).await.unwrap().at.hash, blocks[4].hash);
    assert_eq!(rig.alerts(), [alert(Disagreement, "rpc1"), alert(Disagreement, "rpc2")]);

    other.state().blocks = blocks;
    assert_eq!((rig.tip().await, rig.alerts()), (Ok(10), vec![]));
}

#[tokio::test]
async fn a_majority_outvotes_a_liar_and_says_so() {
    let blocks = chain_of(10);
    let rig = Rig::of(&[&StandIn::new(&fork(&blocks, 5, 30, 1)), &StandIn::new(&blocks), &StandIn::new(&blocks)]);
    assert_eq!(rig.paid().await, Ok(all_payments(10)));
    assert_eq!(rig.source.survey().await.unwrap().tip.at.hash, blocks[10].hash);
    assert_eq!((rig.alerts(), rig.states()), (vec![alert(Disagreement, "rpc1")], vec![Benched, Healthy, Healthy]));
}

#[tokio::test]
async fn a_liar_that_runs_ahead_cannot_push_the_honest_endpoint_out() {
    let blocks = chain_of(10);
    let rig = Rig::of(&[&StandIn::new(&fork(&blocks, 11, 60, 1)), &StandIn::new(&blocks)]);
    assert_eq!((rig.tip().await, rig.tip().await), (Ok(10), Ok(10)));
    assert_eq!(rig.states(), [Healthy, Benched]);
}

#[tokio::test]
async fn an_endpoint_with_an_old_head_leaves_and_comes_back() {
    let blocks = chain_of(30);
    let stuck = StandIn::new(&blocks[..5]);
    let rig = Rig::of(&[&stuck, &StandIn::new(&blocks)]);
    assert_eq!(rig.paid().await, Ok(all_payments(30)));
    assert_eq!((rig.alerts(), rig.states()), (vec![alert(EndpointDown, "rpc1")], vec![Stale, Healthy]));

    stuck.state().blocks = blocks;
    assert_eq!((rig.tip().await, rig.alerts(), rig.states()), (Ok(30), vec![], vec![Healthy, Healthy]));
}

#[tokio::test]
async fn an_idle_chain_makes_nobody_stale() {
    let blocks = chain_with(1, 3, 1_000_000);
    let rig = Rig::of(&[&StandIn::new(&blocks), &StandIn::new(&blocks)]);
    assert_eq!((rig.tip().await, rig.states()), (Ok(3), vec![Healthy, Healthy]));
}

#[tokio::test]
async fn finalized_needs_the_quorum_and_never_falls_back_to_latest() {
    let blocks = chain_of(10);
    let (first, second) = (StandIn::new(&blocks), StandIn::new(&blocks));
    let rig = Rig::of(&[&first, &second]);
    for (tags, agreed) in
        [([None, None], None), ([Some(8), None], None), ([Some(8), Some(8)], Some(8)), ([Some(10), Some(2)], Some(2))]
    {
        [first.state().finalized, second.state().finalized] = tags;
        let finalized = rig.source.survey().await.unwrap().finalized;
        assert_eq!(finalized.map(|header| header.at.hash), agreed.map(|number: usize| blocks[number].hash));
    }
    let refusal = json!({"id": 0, "error": {"code": -32602, "message": "invalid block number"}});
    second.intercept(move |calls, _| (calls[0]["params"][0] == "finalized").then(|| http(400, &refusal)));
    assert_eq!((rig.source.survey().await.unwrap().finalized, rig.states()), (None, vec![Healthy, Healthy]));
}

#[tokio::test]
async fn an_unreachable_endpoint_leaves_with_an_alert_and_is_taken_back() {
    let blocks = chain_of(4);
    let (primary, backup) = (StandIn::new(&blocks), StandIn::new(&blocks));
    let rig = Rig::with(&[&primary, &backup], json!({}), Timing { bench: Duration::ZERO, ..Timing::immediate() });
    primary.state().down = true;
    assert_eq!(rig.paid().await, Ok(all_payments(4)));
    assert_eq!((rig.alerts(), rig.states()), (vec![alert(EndpointDown, "rpc1")], vec![Down, Healthy]));

    primary.behave();
    wait_until("the probe", async || rig.tip().await.is_ok() && rig.alerts().is_empty()).await;
    let spans = rig.spans(4, &rig.scope().await.unwrap()).await.unwrap();
    assert!(spans.iter().all(|span| span.served_by == 0));
}

#[tokio::test]
async fn a_strict_quorum_waits_for_the_missing_endpoint() {
    let blocks = chain_of(4);
    let second = StandIn::new(&blocks);
    let rig = Rig::with(&[&StandIn::new(&blocks), &second], json!({"quorum": 2}), Timing::immediate());
    second.state().down = true;
    assert!(failure(rig.tip().await, SourceError::Unavailable).contains("rpc2: eth_"));
    failure(rig.source.agreed(2).await, SourceError::Unavailable);
    second.behave();
    assert_eq!(rig.tip().await, Ok(4));
}

#[tokio::test]
async fn throttled_and_benched_endpoints_keep_their_vote() {
    let blocks = chain_of(10);
    let second = StandIn::new(&blocks);
    let rig = Rig::of(&[&StandIn::new(&blocks), &second]);
    second.intercept(|_, _| Some(http(429, &json!("slow down"))));
    assert!(failure(rig.tip().await, SourceError::Unavailable).contains("429"));

    second.behave();
    rig.source.distrust(1, "for the test");
    second.state().blocks = fork(&blocks, 2, 10, 1);
    failure(rig.tip().await, SourceError::Disagreement);
}

#[tokio::test(start_paused = true)]
async fn a_hanging_endpoint_delays_no_survey_once_it_is_out() {
    let blocks = chain_of(4);
    let hanging = StandIn::new(&blocks);
    hanging.state().delay = FOREVER;
    for healthy in [1, 2] {
        let node = StandIn::new(&blocks);
        let nodes = [vec![&hanging], vec![&node; healthy]].concat();
        let rig = Rig::with(&nodes, json!({}), Timing::default());
        assert_eq!(rig.tip().await, Ok(4));
        for _ in 0..30 {
            let asked = tokio::time::Instant::now();
            assert_eq!(rig.tip().await, Ok(4));
            assert!(asked.elapsed() < Duration::from_millis(5), "on the simulated clock");
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        assert_eq!(rig.alerts(), [alert(EndpointDown, "rpc1")]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_endpoint_that_hides_its_blocks_leaves_only_after_a_long_time() {
    let blocks = chain_of(4);
    let evasive = StandIn::new(&blocks);
    evasive.rewrite("eth_getBlockByNumber", |params, reply| {
        if params[0] != "latest" {
            reply["result"] = Value::Null;
        }
    });
    let rig = Rig::of(&[&evasive, &StandIn::new(&blocks)]);
    failure(rig.source.agreed(2).await, SourceError::Unavailable);
    tokio::time::sleep(rig.chain.stale_after * 2).await;
    assert_eq!(rig.source.agreed(2).await.unwrap().at.hash, blocks[2].hash);
    assert_eq!(rig.alerts(), [alert(EndpointDown, "rpc1")]);
}

#[tokio::test]
async fn an_endpoint_on_another_chain_is_never_used() {
    let (blocks, foreign) = (chain_of(4), chain_with(5, 9, 0));
    let message = failure(Rig::of(&[&StandIn::new(&foreign)]).source.prepare().await, SourceError::Misconfigured);
    assert_eq!(message, "rpc1: serves chain 5, not 1: correct chain_id or rpc in [chains.test]");

    // Whether it was so from the start, came up so, or became so.
    for at_first in [None, Some(true), Some(false)] {
        let wrong = StandIn::new(if at_first.is_none() { &foreign } else { &blocks });
        wrong.state().down = at_first == Some(true);
        let rig = Rig::of(&[&wrong, &StandIn::new(&blocks)]);
        rig.source.prepare().await.unwrap();
        wrong.behave();
        wrong.state().blocks = foreign.clone();
        wait_until("the check", async || rig.tip().await == Ok(4) && rig.states()[0] == WrongChain).await;
        assert_eq!((rig.paid().await, rig.alerts()), (Ok(all_payments(4)), vec![alert(EndpointDown, "rpc1")]));
    }
}

#[tokio::test]
async fn prepare_says_when_nobody_answers_and_can_be_called_again() {
    let node = StandIn::new(&chain_of(1));
    let rig = Rig::of(&[&node]);
    node.intercept(|_, _| Some(http(401, &json!({"error": "bad key secret-key-0"}))));
    let message = failure(rig.source.prepare().await, SourceError::Unavailable);
    assert!(message.contains("bad key ***") && message.contains("[chains.test]"), "{message}");
    assert!(!format!("{:?}{:?}", rig.source.health(), rig.source.alerts()).contains("secret"));
    node.behave();
    assert!(rig.source.prepare().await.unwrap().traces);
}
