//! Transfers both ways through a bad network, while either side is killed.
//! `CHAINTALLY_STORM_TRANSFERS=10000` is the full size.

use std::{
    cell::Cell,
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use alloy::primitives::I256;
use futures_util::future::join_all;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::{Value, json};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{Pair, Side, relay::Fault, size};
use crate::support::{Engine, assert_says, ether, http_client};

on_both_engines!(money_is_conserved_through_faults_and_kills);

const USERS: usize = 8;
const KILLS: usize = 4;

/// Lets nothing through until `start`, and counts the requests that come after it.
fn bad_network(seed: u64, start: CancellationToken, relayed: Arc<AtomicUsize>) -> impl FnMut() -> Fault {
    let mut rng = StdRng::seed_from_u64(seed);
    move || {
        relayed.fetch_add(start.is_cancelled().into(), Relaxed);
        Fault {
            hold: Some(start.clone()),
            delay: Duration::from_millis(if rng.random_bool(0.3) { rng.random_range(0..300) } else { 0 }),
            copy_after: rng.random_bool(0.15).then(|| Duration::from_millis(rng.random_range(0..2_000))),
            drop_request: rng.random_bool(0.08),
            drop_reply: rng.random_bool(0.08),
            forge: None,
        }
    }
}

async fn money_is_conserved_through_faults_and_kills(engine: Engine) {
    let count = size("CHAINTALLY_STORM_TRANSFERS", 200);
    // Each order has a connection of its own. The instances inherit the limit.
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    let Pair { wallet, cards, to_cards, to_wallet, .. } = &mut Pair::start(engine).await;
    let mut sides = [wallet, cards];
    // The first user has too little for all that is asked, and the last one does not exist.
    let opening = |user: usize| if user == 0 { "1".to_owned() } else { count.to_string() };
    for side in &mut sides {
        for user in 0..USERS {
            side.fund(&format!("u{user}"), &opening(user)).await;
        }
    }
    let (start, relayed) = (CancellationToken::new(), Arc::new(AtomicUsize::new(0)));
    to_cards.plan(bad_network(1, start.clone(), relayed.clone()));
    to_wallet.plan(bad_network(2, start.clone(), relayed.clone()));

    let mut rng = StdRng::seed_from_u64(3);
    let mut order = |n: usize| {
        let (side, from, to) = (&sides[n % 2], rng.random_range(0..USERS), rng.random_range(1..=USERS));
        let amount = format!("0.{}", rng.random_range(1..1_000_000));
        let body = side.order(&format!("t{n}"), &format!("u{from}"), &format!("u{to}"), &amount);
        (side.project.api.url(), side.api.key.clone(), body)
    };
    let orders: Vec<_> = (0..count).map(&mut order).collect();
    let (http, declined, began) = (http_client(), Cell::new(0), Instant::now());
    let submit = async |(url, key, body): (String, String, Value)| {
        loop {
            let answer = http.post(format!("{url}/v1/transfers")).bearer_auth(&key).json(&body).send().await;
            match answer.map(|answer| answer.status().as_u16()) {
                Ok(200 | 202) => break,
                Ok(409) => break declined.set(declined.get() + 1),
                Ok(429 | 503) | Err(_) => sleep(Duration::from_millis(500)).await,
                Ok(status) => panic!("{status} for {body}"),
            }
        }
    };
    let kill = async {
        // Once each while orders are being frozen, and then while they are settled.
        for (side, share) in [(0, count / 3), (1, count * 2 / 3)] {
            wait_for_progress("orders", share, async || decided(&sides).await).await;
            sides[side].restart().await;
        }
        wait_for_progress("orders", count, async || decided(&sides).await).await;
        let all_in_flight = began.elapsed();
        start.cancel();
        for kill in 0..KILLS {
            wait_for_progress("calls", count * (kill + 1) / (KILLS + 3), async || relayed.load(Relaxed)).await;
            sides[kill % 2].restart().await;
        }
        all_in_flight
    };
    let (_, all_in_flight) = tokio::join!(join_all(orders.into_iter().map(&submit)), kill);

    for side in &sides {
        let database = &side.project.database;
        let settled = async || count - database.count("transfer_record WHERE status = 'pending'").await;
        wait_for_progress("outcomes", count, settled).await;
    }
    let all_settled = began.elapsed();
    to_cards.heal();
    to_wallet.heal();

    // What each balance should be, going only by what the payers were told.
    let wei = |amount: &str| I256::from_raw(ether(amount));
    let mut expected = [(); 2].map(|()| BTreeMap::from_iter((0..USERS).map(|u| (format!("u{u}"), wei(&opening(u))))));
    let (mut owed, mut succeeded, mut refused, mut retried) = ([I256::ZERO; 2], 0, 0, 0);
    for (payer, payee) in [(0, 1), (1, 0)] {
        for transfer in sides[payer].api.list("/v1/transfers?direction=out&limit=1000").await {
            let text = |field: &str| transfer[field].as_str().unwrap();
            retried += usize::from(transfer["attempts"] != 0);
            if text("status") == "refused" {
                refused += 1;
                continue;
            }
            let amount = wei(text("amount"));
            *expected[payer].get_mut(text("user_id")).unwrap() -= amount;
            *expected[payee].get_mut(text("partner_account")).unwrap() += amount;
            (owed[payer], owed[payee], succeeded) = (owed[payer] - amount, owed[payee] + amount, succeeded + 1);
        }
    }
    let declined = declined.get();
    println!("{succeeded} succeeded, {refused} refused, {declined} declined, {retried} retried");
    println!("{engine:?}: all were in flight after {all_in_flight:.1?}, and settled after {all_settled:.1?}");
    assert_eq!(succeeded + refused + declined, count);
    assert!(succeeded > count / 2 && refused > 0 && declined > 0 && retried > 0);
    for ((side, expected), owed) in sides.iter().zip(expected).zip(owed) {
        check_books(side, &expected, owed).await;
        let (code, result) = side.reconcile(&side.so_far().await).await;
        let counts = (&result["counts"]["matched"], &result["counts"]["in_transit"]);
        assert_eq!((code, counts), (0, (&json!(succeeded), &json!(0))), "{result}");
    }
}

/// How many orders have been frozen or declined.
async fn decided(sides: &[&mut Side; 2]) -> usize {
    let counts = sides.iter().map(|side| side.project.database.count("ledger_operation WHERE origin = 'transfer'"));
    join_all(counts).await.into_iter().sum()
}

/// Waits for as long as the count keeps growing.
async fn wait_for_progress(what: &str, goal: usize, count: impl AsyncFn() -> usize) {
    let (mut reached, mut since) = (0, Instant::now());
    loop {
        match count().await {
            now if now >= goal => return,
            now if now > reached => (reached, since) = (now, Instant::now()),
            _ => assert!(since.elapsed() < Duration::from_secs(200), "{} {what} are still missing", goal - reached),
        }
        sleep(Duration::from_millis(50)).await;
    }
}

async fn check_books(side: &Side, balances: &BTreeMap<String, I256>, owed: I256) {
    let database = &side.project.database;
    let stored =
        "SELECT user_id || ' ' || available || ' ' || frozen FROM user_account WHERE user_id LIKE 'u%' ORDER BY 1";
    assert_eq!(
        database.query(stored).await,
        Vec::from_iter(balances.iter().map(|(user, wei)| format!("{user} {wei} 0")))
    );
    assert_eq!(database.count("ledger_entry WHERE available_after LIKE '-%'").await, 0, "overdrawn");
    assert_eq!(database.count("freeze_record WHERE status = 'open'").await, 0);
    let entries = "SELECT amount FROM ledger_entry WHERE debit = 'partner'
        UNION ALL SELECT '-' || amount FROM ledger_entry WHERE credit = 'partner'";
    assert_eq!(database.query(entries).await.iter().map(|wei| wei.parse::<I256>().unwrap()).sum::<I256>(), owed);
    assert_eq!(database.query("SELECT owed FROM partner_account").await, [owed.to_string()]);
    assert_says(&side.patiently("audit").await.stdout, &["Every balance equals the sum of its entries"]);
}
