//! What moves, what stays, and what the books say.

use std::{env, time::Duration};

use alloy::{
    primitives::{Address, Bytes, U256, address},
    sol,
    sol_types::SolCall,
};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{TERMS, TREASURY, Treasury, texts};
use crate::support::{Anvil, Engine, TokenKind, ether, units, wait_until};

on_both_engines!(every_address_is_swept_through_kills_drops_a_fee_spike_and_a_reorg);

sol! {
    function freeze(address holder);
}

/// CHAINTALLY_SWEEP_ADDRESSES=1000 is the full size.
async fn every_address_is_swept_through_kills_drops_a_fee_spike_and_a_reorg(engine: Engine) {
    let count = env::var("CHAINTALLY_SWEEP_ADDRESSES").map_or(24, |count| count.parse().unwrap());
    let anvil = Anvil::start().await;
    let (token, payer) = (anvil.deploy_token(TokenKind::Silent, 6).await, anvil.deploy_batch_payer().await);
    let treasury = Treasury::new(&anvil, engine).await;
    let project = &treasury.project;
    project.list("USDT", token);
    project.set("chains.local.traces", "auto");

    // A third each has tokens, coins, and both.
    let addresses = treasury.addresses(count).await;
    let share =
        |left_out| addresses.iter().enumerate().filter(move |(n, _)| n % 3 != left_out).map(|(_, address)| *address);
    let (tokens, coins): (Vec<_>, Vec<_>) =
        (share(1).map(|to| (to, "12.5")).collect(), share(0).map(|to| (to, ether("1"))).collect());
    for payments in tokens.chunks(40) {
        assert!(payer.pay_tokens(token, payments).await.succeeded);
    }
    for payments in coins.chunks(40) {
        assert!(payer.pay_native(payments).await.succeeded);
    }
    project.ok("sync").await;
    // Anvil takes minutes to trace a block of hundreds of transactions.
    project.set("chains.local.traces", "off");
    project.ok("chain narrow local --reason funded").await;
    let balances = treasury.user_balances().await;
    treasury.approve(&format!("policy {TERMS} --daily-cap ETH=100000 --daily-cap USDT=100000")).await;

    anvil.automine(false).await;
    let (indexer, mut sweeper, mut random) = (project.run().await, treasury.spawn(), StdRng::seed_from_u64(7));
    let (deadline, due) = (Instant::now() + Duration::from_secs(240 + count as u64), tokens.len() + coins.len());
    let (mut signed, mut kills, mut drops, mut spiked, mut reorged) = (0, 0, 0, false, false);
    while !reorged || treasury.sweeps("open").await > 0 || treasury.sweeps("done").await < due {
        assert!(Instant::now() < deadline, "{}", sweeper.log());
        let newly_signed = std::mem::replace(&mut signed, treasury.signed().await) < signed;
        if newly_signed && kills < 4 {
            sleep(Duration::from_millis(random.random_range(0..100))).await;
            sweeper.kill().await;
            (sweeper, kills) = (treasury.spawn(), kills + 1);
        }
        if drops < 3 && anvil.call::<Value>("txpool_status", json!([])).await["pending"] != "0x0" {
            anvil.call::<Value>("anvil_dropAllTransactions", json!([])).await;
            drops += 1;
        }
        if signed > 0 && !spiked {
            anvil.call::<Value>("anvil_setNextBlockBaseFeePerGas", json!([U256::from(90_000_000_000u64)])).await;
            spiked = true;
        }
        if !reorged && treasury.sweeps("done").await > 0 {
            let first = project.database.query("SELECT CAST(MAX(block_number) AS TEXT) FROM sweep").await;
            anvil.reorg_from(first[0].parse().unwrap()).await;
            reorged = true;
        }
        anvil.mine(1).await;
        sleep(Duration::from_millis(300)).await;
    }
    sweeper.terminate().await;
    indexer.terminate().await;

    assert!(kills > 0 && drops > 0 && project.database.count("local_message WHERE type = 'sweep.reopened'").await > 0);
    let replaced = "(SELECT 1 AS one FROM sweep_transaction GROUP BY sender, nonce HAVING COUNT(*) > 1) AS bumped";
    assert!(project.database.count(replaced).await > 0, "the spike raised no fee");
    assert_eq!(treasury.sweeps("failed").await, 0);
    assert_eq!(token.balance(TREASURY).await, units("12.5", 6) * U256::from(tokens.len()));
    assert_eq!(treasury.booked("treasury", &format!("{:#x}", token.address)).await, token.balance(TREASURY).await);
    treasury.assert_balanced().await;
    assert_eq!(treasury.user_balances().await, balances);
    assert_eq!(project.deposits().await.len(), due, "a top-up was taken for a deposit");

    // Every coin that was deposited or topped up is in the treasury, burnt as gas, or left over for next time.
    let mut left_over = U256::ZERO;
    for (n, address) in addresses.iter().enumerate() {
        let balance = anvil.balance(*address).await;
        assert!(balance.is_zero() || (n % 3 != 1 && balance < ether("0.05")), "{address} keeps {balance}");
        left_over += balance;
    }
    let came_in = ether("1") * U256::from(coins.len()) + treasury.booked("gas_wallet", "native").await;
    assert_eq!(anvil.balance(TREASURY).await, came_in - treasury.booked("gas", "native").await - left_over);
    assert_eq!(treasury.booked("custody", "native").await, left_over);
    print_gas_used(&treasury).await;
}

/// For the manual; `--nocapture` shows it.
async fn print_gas_used(treasury: &Treasury<'_>) {
    let kinds = [
        ("top-up", "sender <> address"),
        ("token", "sender = address AND asset <> 'native'"),
        ("coin", "asset = 'native'"),
    ];
    for (kind, filter) in kinds {
        let sql = format!("SELECT hash FROM sweep_transaction JOIN sweep ON sweep.seq = sweep_seq WHERE {filter}");
        let mut used = Vec::new();
        for hash in treasury.project.database.query(&sql).await {
            let mut receipt: Value = treasury.anvil.call("eth_getTransactionReceipt", json!([hash])).await;
            used.extend(receipt.get_mut("gasUsed").map(|gas| serde_json::from_value::<U256>(gas.take()).unwrap()));
        }
        println!("{kind}: {} mined, {} gas each", used.len(), used.iter().sum::<U256>() / U256::from(used.len()));
    }
}

#[tokio::test]
async fn odd_tokens_are_judged_by_their_logs_and_a_stuck_address_blocks_no_other() {
    let anvil = Anvil::start().await;
    let treasury = Treasury::new(&anvil, Engine::Sqlite).await;
    let [frozen, delegated, ordinary] = treasury.addresses(3).await[..] else { unreachable!() };
    let (mut tokens, mut caps) = (Vec::new(), String::new());
    for kind in [TokenKind::Modest, TokenKind::Fee, TokenKind::False, TokenKind::Freezing] {
        let token = anvil.deploy_token(kind, 6).await;
        treasury.project.list(&format!("{kind:?}"), token);
        caps += &format!(" --daily-cap {kind:?}=1000");
        token.mint(ordinary, "100").await;
        tokens.push(token);
    }
    tokens[3].mint(frozen, "5").await;
    anvil.send(json!({"to": tokens[3].address, "data": Bytes::from(freezeCall { holder: frozen }.abi_encode())})).await;
    tokens[0].mint(delegated, "7").await;
    anvil.call::<Value>("anvil_setCode", json!([delegated, format!("0xef0100{:x}", Address::repeat_byte(9))])).await;
    treasury.approve(&format!("policy {TERMS}{caps}")).await;

    treasury.sweep().await;
    for (token, received) in tokens.iter().zip(["100", "99", "0", "100"]) {
        assert_eq!(token.balance(TREASURY).await, units(received, 6));
    }
    assert_eq!(treasury.booked("token_fees", &format!("{:#x}", tokens[1].address)).await, units("1", 6));
    let reasons = texts(&treasury.project.json("sweep status").await["sweeps"], "reason");
    for (count, reason) in [(3, ""), (1, "has code"), (1, "frozen"), (1, "moved nothing")] {
        assert_eq!(reasons.iter().filter(|given| given.contains(reason)).count(), count, "{reasons:?}");
    }
    assert_eq!(anvil.balance(frozen).await + anvil.balance(delegated).await, U256::ZERO, "gas went to a stuck address");
    assert_eq!(treasury.project.database.count("open_alert WHERE kind = 'sweep_stuck'").await, 1);
    treasury.assert_balanced().await;
}

#[tokio::test]
async fn only_credited_funds_move_and_only_when_they_are_worth_it() {
    let anvil = Anvil::start().await;
    let token = anvil.deploy_token(TokenKind::Plain, 6).await;
    let treasury = Treasury::new(&anvil, Engine::Sqlite).await;
    let (project, alice) = (&treasury.project, treasury.addresses(1).await[0]);
    project.list("USDT", token);
    project.set("chains.local.assets.ETH.review_above", "5");
    project.set("chains.local.assets.USDT.review_above", "100");
    project.set("chains.local.assets.USDT.sweep_max_fee", "0.000000001");
    anvil.pay(alice, ether("9")).await;
    token.pay(alice, "500").await;
    token.pay(alice, "40").await;
    project.ok("sync").await;
    treasury.approve(&format!("policy {TERMS} --daily-cap ETH=100 --daily-cap USDT=1000")).await;

    let plan = project.json("sweep plan --chain local").await;
    assert_eq!(texts(&plan["data"], "amount"), ["40"]);
    assert!(
        texts(&plan["data"], "waits")[0].contains("sweep_max_fee")
            && ether(&texts(&plan["data"], "fee")[0]) > U256::ZERO
    );
    treasury.sweep().await;
    assert_eq!(treasury.signed().await, 0);

    // The held coins do not even pay the gas.
    project.unset("chains.local.assets.USDT.sweep_max_fee");
    treasury.sweep().await;
    assert_eq!((token.balance(TREASURY).await, token.balance(alice).await), (units("40", 6), units("500", 6)));
    let left_over = anvil.balance(alice).await - ether("9");
    assert_eq!(treasury.signed().await, 2);

    // What is left of the top-up pays for the next sweep.
    assert!(left_over > U256::ZERO);
    anvil.call::<Value>("anvil_setNextBlockBaseFeePerGas", json!(["0x1"])).await;
    token.pay(alice, "3").await;
    treasury.sweep().await;
    let top_ups = project.database.query("SELECT top_up FROM sweep ORDER BY seq").await;
    assert!(top_ups[1].parse::<U256>().unwrap() < top_ups[0].parse::<U256>().unwrap() - left_over, "{top_ups:?}");
    assert_eq!(token.balance(TREASURY).await, units("43", 6));
    treasury.assert_balanced().await;
}

#[tokio::test]
async fn a_threshold_sweeps_at_once_and_the_rest_waits_for_the_schedule() {
    let anvil = Anvil::start().await;
    let treasury = Treasury::new(&anvil, Engine::Sqlite).await;
    let [first, small, large] = treasury.addresses(3).await[..] else { unreachable!() };
    treasury.project.set("chains.local.assets.ETH.sweep_above", "10");
    anvil.pay(first, ether("1")).await;
    treasury.project.ok("sync").await;
    treasury.approve(&format!("policy {TERMS} --daily-cap ETH=100")).await;
    let (_indexer, sweeper) = (treasury.project.run().await, treasury.spawn());
    let swept = async |address| wait_until("a sweep", async || anvil.balance(address).await.is_zero()).await;
    swept(first).await;

    anvil.pay(small, ether("1")).await;
    anvil.pay(large, ether("10")).await;
    swept(large).await;
    assert_eq!(anvil.balance(small).await, ether("1"));

    sweeper.terminate().await;
    treasury.project.set("chains.local.sweep.interval_seconds", 1);
    let _sweeper = treasury.spawn();
    swept(small).await;
    anvil.pay(first, ether("1")).await;
    swept(first).await;
}

#[tokio::test]
async fn rollup_fees_are_reserved_and_an_empty_gas_wallet_alerts() {
    let anvil = Anvil::start().await;
    let token = anvil.deploy_token(TokenKind::Plain, 6).await;
    let treasury = Treasury::new(&anvil, Engine::Sqlite).await;
    let [alice, bob] = treasury.addresses(2).await[..] else { unreachable!() };
    treasury.project.list("USDT", token);
    // Answers every call with 2^40.
    let oracle = address!("0x420000000000000000000000000000000000000F");
    anvil.call::<Value>("anvil_setCode", json!([oracle, "0x650100000000005f5260205ff3"])).await;
    anvil.set_balance(treasury.gas_wallet, U256::ZERO).await;
    anvil.pay(alice, ether("1")).await;
    token.pay(bob, "5").await;
    treasury.project.ok("sync").await;
    treasury.approve(&format!("policy {TERMS} --daily-cap ETH=100 --daily-cap USDT=100")).await;

    let (_indexer, _sweeper) = (treasury.project.run().await, treasury.spawn());
    let low = async || treasury.project.database.count("open_alert WHERE kind = 'gas_wallet_low'").await == 1;
    wait_until("the alert and the first sweep", async || low().await && treasury.sweeps("done").await == 1).await;
    assert_eq!(
        anvil.balance(alice).await,
        U256::from(2u64 << 40),
        "the L1 and operator fees, which anvil does not take"
    );

    anvil.set_balance(treasury.gas_wallet, ether("1")).await;
    wait_until("the second sweep", async || !low().await && treasury.sweeps("done").await == 2).await;
}

#[tokio::test]
async fn a_signed_sweep_whose_deposit_is_reorged_moves_no_held_funds_and_frees_its_address() {
    let anvil = Anvil::start().await;
    let token = anvil.deploy_token(TokenKind::Plain, 6).await;
    let treasury = Treasury::new(&anvil, Engine::Sqlite).await;
    let (project, alice) = (&treasury.project, treasury.addresses(1).await[0]);
    project.list("USDT", token);
    project.set("chains.local.assets.ETH.review_above", "5");
    let paid = anvil.pay(alice, ether("1")).await;
    project.ok("sync").await;
    treasury.approve(&format!("policy {TERMS} --daily-cap ETH=100 --daily-cap USDT=100")).await;
    anvil.automine(false).await;
    let sweeper = treasury.spawn();
    wait_until("a signature", async || treasury.signed().await > 0).await;
    sweeper.terminate().await;

    anvil.call::<Value>("anvil_dropAllTransactions", json!([])).await;
    anvil.reorg_from(paid.block).await;
    anvil.automine(true).await;
    anvil.pay(alice, ether("9")).await;
    token.pay(alice, "5").await;
    project.ok("sync").await;
    let (_indexer, _sweeper) = (project.run().await, treasury.spawn());
    wait_until("both sweeps to end", async || {
        treasury.sweeps("done").await == 1 && treasury.sweeps("cancelled").await == 1
    })
    .await;
    assert_eq!((token.balance(TREASURY).await, anvil.balance(TREASURY).await), (units("5", 6), U256::ZERO));
    assert!(anvil.balance(alice).await >= ether("9"));
}

#[tokio::test]
async fn a_tight_fee_cap_sweeps_some_addresses_whole_and_a_second_policy_the_rest() {
    let anvil = Anvil::start().await;
    let token = anvil.deploy_token(TokenKind::Plain, 6).await;
    let treasury = Treasury::new(&anvil, Engine::Sqlite).await;
    treasury.project.list("USDT", token);
    for address in treasury.addresses(6).await {
        token.pay(address, "1").await;
    }
    treasury.project.ok("sync").await;
    let estimate = texts(&treasury.project.json("sweep plan --chain local").await["totals"], "fee").remove(0);
    treasury
        .approve(&format!("policy {} --daily-cap USDT=100", TERMS.replace("cap 50", &format!("cap {estimate}"))))
        .await;
    treasury.sweep().await;
    let done = treasury.sweeps("done").await;
    assert!((1..6).contains(&done) && treasury.signed().await >= 2 * done, "{done}");
    assert_eq!(treasury.sweeps("cancelled").await, 0);

    treasury.approve(&format!("policy {} --daily-cap USDT=100", TERMS.replace("days 1", "days 2"))).await;
    treasury.sweep().await;
    assert_eq!(token.balance(TREASURY).await, units("6", 6));
}
