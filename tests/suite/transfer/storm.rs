//! Transfers both ways through a bad network, while either side is killed.
//! `CHAINTALLY_STORM_TRANSFERS=10000` is the full size.

use std::{
    cell::Cell,
    collections::BTreeMap,
    time::{Duration, Instant},
};

use alloy::primitives::I256;
use futures_util::{StreamExt, stream};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{Pair, Side, relay::Fault, size};
use crate::support::{Engine, assert_says, ether, http_client};

on_both_engines!(money_is_conserved_through_faults_and_kills);

const USERS: usize = 8;
const KILLS: usize = 4;
const OPEN_REQUESTS: usize = 1_000;

fn bad_network(seed: u64) -> impl FnMut() -> Fault {
    let mut rng = StdRng::seed_from_u64(seed);
    move || Fault {
        delay: Duration::from_millis(if rng.random_bool(0.3) { rng.random_range(0..300) } else { 0 }),
        copy_after: rng.random_bool(0.15).then(|| Duration::from_millis(rng.random_range(0..2_000))),
        drop_request: rng.random_bool(0.08),
        drop_reply: rng.random_bool(0.08),
        forge: None,
    }
}

async fn money_is_conserved_through_faults_and_kills(engine: Engine) {
    let (count, began) = (size("CHAINTALLY_STORM_TRANSFERS", 200), Instant::now());
    let Pair { wallet, cards, to_cards, to_wallet, .. } = &mut Pair::start(engine).await;
    let mut sides = [wallet, cards];
    // The first user has too little for all that is asked, and the last one does not exist.
    let opening = |user: usize| if user == 0 { "1".to_owned() } else { count.to_string() };
    for side in &mut sides {
        for user in 0..USERS {
            side.fund(&format!("u{user}"), &opening(user)).await;
        }
    }
    to_cards.plan(bad_network(1));
    to_wallet.plan(bad_network(2));

    let mut rng = StdRng::seed_from_u64(3);
    let mut order = |n: usize| {
        let (side, from, to) = (&sides[n % 2], rng.random_range(0..USERS), rng.random_range(1..=USERS));
        let amount = format!("0.{}", rng.random_range(1..1_000_000));
        let body = side.order(&format!("t{n}"), &format!("u{from}"), &format!("u{to}"), &amount);
        (side.project.api.url(), side.api.key.clone(), body)
    };
    let orders: Vec<_> = (0..count).map(&mut order).collect();
    let (http, answered, declined) = (http_client(), Cell::new(0), Cell::new(0));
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
        answered.set(answered.get() + 1);
    };
    let kill = async {
        for kill in 0..KILLS {
            while answered.get() < count * (kill + 1) / (KILLS + 1) {
                sleep(Duration::from_millis(5)).await;
            }
            sides[kill % 2].restart().await;
        }
    };
    tokio::join!(stream::iter(orders).for_each_concurrent(OPEN_REQUESTS.min(count / 4), &submit), kill);

    for side in &sides {
        let (mut left, mut since) = (usize::MAX, Instant::now());
        while left > 0 {
            let now = side.project.database.count("transfer_record WHERE status = 'pending'").await;
            if now < left {
                (left, since) = (now, Instant::now());
            }
            assert!(since.elapsed() < Duration::from_secs(200), "{left} transfers stay in flight");
            sleep(Duration::from_millis(200)).await;
        }
    }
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
    println!("{succeeded} succeeded, {refused} refused, {declined} declined, {retried} retried, {:?}", began.elapsed());
    assert_eq!(succeeded + refused + declined, count);
    assert!(succeeded > count / 2 && refused > 0 && declined > 0 && retried > 0);
    for ((side, expected), owed) in sides.iter().zip(expected).zip(owed) {
        check_books(side, &expected, owed).await;
        let (code, result) = side.reconcile(&side.so_far().await).await;
        let counts = (&result["counts"]["matched"], &result["counts"]["in_transit"]);
        assert_eq!((code, counts), (0, (&json!(succeeded), &json!(0))), "{result}");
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
