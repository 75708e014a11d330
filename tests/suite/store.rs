//! The store and the journal, through the library, on both engines.

use std::{collections::HashMap, path::Path};

use alloy::primitives::U256;
use chaintally::{
    catalog,
    config::{Chain, Config},
    deposit::{self, Journal},
    ledger,
    model::*,
    store::{self, Store},
    wallet,
    window::{self, Undecided},
};
use futures_util::future::try_join_all;
use jiff::Timestamp;

use crate::support::{Database, Engine, XPUB};

on_both_engines!(
    applying_twice_equals_applying_once,
    unwinding_restores_balances_and_a_return_credits_once,
    the_largest_amounts_keep_every_digit,
    a_dropped_write_leaves_nothing,
    money_records_cannot_be_changed,
    concurrent_writers_lose_no_update,
    a_tampered_balance_fails_the_proof,
    only_create_makes_a_database_and_a_newer_one_is_refused,
    a_new_epoch_reissues_no_address_and_no_version,
    a_window_is_decided_only_when_covered_and_settled,
);

struct Books {
    database: Database,
    config: Config,
    store: Store,
    alice: Address,
}

fn config(database: &Database) -> Config {
    let text = format!(
        "database = {:?}\n[chains.local]\nchain_id = 31337\nrpc = ['http://127.0.0.1:1']\nstart_block = 1\n\
         confirmations = 1\nxpub = '{XPUB}'\nassets.ETH.decimals = 18",
        database.url
    );
    Config::parse(&text, Path::new("")).unwrap()
}

/// Block `number`, mined `number` hours after 1970 began.
fn block(number: u64) -> Checkpoint {
    Checkpoint { at: BlockRef { number, hash: U256::from(number).into() }, time: hour(number) }
}

fn hour(number: u64) -> Timestamp {
    Timestamp::from_second(number.cast_signed() * 3_600).unwrap()
}

impl Books {
    async fn new(engine: Engine) -> Self {
        let database = Database::new(engine).await;
        let config = config(&database);
        let store = Store::create(&config.database).await.unwrap();
        let alice = wallet::issue(&store, &config.chains[0], &["alice".into()]).await.unwrap()[0].address;
        let mut tx = store.write().await.unwrap();
        catalog::register_assets(&mut tx, &config.chains[0]).await.unwrap();
        tx.commit().await.unwrap();
        Self { database, config, store, alice }
    }

    fn chain(&self) -> &Chain {
        &self.config.chains[0]
    }

    /// Credits alice one deposit for each amount, all in the transaction `tx_number`, without committing.
    async fn pay(&self, block_number: u64, tx_number: u64, amounts: &[Amount]) -> store::Tx {
        let transfer = |amount: &Amount| Transfer {
            tx_hash: Some(U256::from(tx_number).into()),
            kind: TransferKind::Internal,
            asset: AssetId::Native,
            from: Some(Address::repeat_byte(7)),
            to: Some(self.alice),
            amount: *amount,
            index: None,
            proven: true,
        };
        let mined = block(block_number);
        let blocks =
            [Block { at: mined.at, time: Some(mined.time), transfers: amounts.iter().map(transfer).collect() }];

        let mut tx = self.store.write().await.unwrap();
        let mut state = store::chains::get(&mut tx, self.chain().id).await.unwrap();
        (state.position.cursor, state.position.settled) = (Some(mined), Some(mined));
        store::chains::save(&mut tx, &state).await.unwrap();
        let owners = store::addresses::watched(&mut tx, &state, &[self.alice]).await.unwrap();
        let mut journal = Journal::open(&mut tx).await.unwrap();
        let sightings = deposit::sight(state.id, &[], &blocks, &owners).unwrap();
        deposit::record(&mut tx, &mut journal, state.id, sightings).await.unwrap();
        deposit::settle(&mut tx, &mut journal, self.chain(), &state, &Default::default()).await.unwrap();
        journal.write(&mut tx).await.unwrap();
        tx
    }

    async fn credit(&self, block_number: u64, tx_number: u64, amount: u128) {
        self.pay(block_number, tx_number, &[amount.into()]).await.commit().await.unwrap();
    }

    async fn unwind_from(&self, block_number: u64) {
        let mut tx = self.store.write().await.unwrap();
        let mut journal = Journal::open(&mut tx).await.unwrap();
        journal.unwind_from(&mut tx, self.chain().id, block_number).await.unwrap();
        journal.write(&mut tx).await.unwrap();
        tx.commit().await.unwrap();
    }

    async fn balance(&self) -> String {
        assert_eq!(ledger::prove(&self.store).await.unwrap(), []);
        self.database.query("SELECT total FROM user_account").await.concat()
    }

    async fn events(&self) -> Vec<String> {
        self.database.query("SELECT type FROM local_message ORDER BY seq").await
    }
}

async fn applying_twice_equals_applying_once(engine: Engine) {
    let books = Books::new(engine).await;
    // More rows than one statement takes, and not a power of two.
    let amounts: Vec<_> = (1..=777).map(Amount::from).collect();
    for _ in 0..2 {
        books.pay(5, 1, &amounts).await.commit().await.unwrap();
        assert_eq!(books.balance().await, (777 * 778 / 2).to_string());
        assert_eq!(books.events().await.len(), 2 * 777);
    }
    let in_order = books.database.query("SELECT amount FROM deposit_record ORDER BY seq").await;
    assert_eq!(in_order, amounts.iter().map(Amount::to_string).collect::<Vec<_>>());
}

async fn unwinding_restores_balances_and_a_return_credits_once(engine: Engine) {
    let books = Books::new(engine).await;
    books.credit(5, 1, 100).await;
    books.credit(6, 2, 30).await;
    for _ in 0..2 {
        books.unwind_from(6).await;
        assert_eq!(books.balance().await, "100");
    }
    books.credit(8, 2, 31).await;
    assert_eq!(books.balance().await, "131");
    assert_eq!(books.database.count("deposit_record").await, 2);
    assert_eq!(
        books.events().await[2..],
        ["detected", "credited", "reversed", "detected", "credited"].map(|e| format!("deposit.{e}"))
    );
}

async fn the_largest_amounts_keep_every_digit(engine: Engine) {
    let books = Books::new(engine).await;
    books.pay(5, 1, &[Amount(U256::MAX); 2]).await.commit().await.unwrap();
    let twice_the_most = "231584178474632390847141970017375815706539969331281128078915168015826259279870";
    assert_eq!(books.balance().await, twice_the_most);
    if engine == Engine::Postgres {
        for sum in ["sum(amount) FROM deposits", "sum(amount) FROM entries", "sum(total) FROM balances"] {
            let whole_units =
                books.database.query(&format!("SELECT CAST(s AS TEXT) FROM (SELECT {sum}) AS t (s)")).await;
            assert_eq!(whole_units, [format!("{}.{}", &twice_the_most[..60], &twice_the_most[60..])]);
        }
    }
}

async fn a_dropped_write_leaves_nothing(engine: Engine) {
    let books = Books::new(engine).await;
    drop(books.pay(5, 1, &[1.into()]).await);
    books.credit(5, 2, 40).await;
    assert_eq!(books.balance().await, "40");
    assert_eq!(books.events().await, ["deposit.detected", "deposit.credited"]);
}

async fn money_records_cannot_be_changed(engine: Engine) {
    let books = Books::new(engine).await;
    books.credit(5, 1, 100).await;
    for sql in [
        "UPDATE ledger_entry SET amount = '1'",
        "DELETE FROM ledger_entry",
        "DELETE FROM deposit_history",
        "DELETE FROM deposit_record",
        "UPDATE local_message SET data = '{}'",
    ] {
        let refusal = books.database.try_query(sql).await.unwrap_err();
        assert!(refusal.to_string().contains("append-only"), "{sql}: {refusal}");
    }
}

async fn concurrent_writers_lose_no_update(engine: Engine) {
    let books = Books::new(engine).await;
    let stake = Stake { user_id: "alice".into(), chain: books.chain().id, asset: AssetId::Native };
    let (debit, credit, kind) = (Account::Custody, Account::Available, EntryKind::Deposit);
    let entry = [Entry { stake, debit, credit, amount: 1.into(), kind, reference: "test".into() }];
    // A store each, as separate processes have.
    let writer = |_| async {
        let store = Store::open(&books.config.database).await?;
        for _ in 0..10 {
            let mut tx = store.write().await?;
            ledger::post(&mut tx, &entry, Timestamp::now()).await?;
            tx.commit().await?;
        }
        anyhow::Ok(())
    };
    try_join_all((0..4).map(writer)).await.unwrap();
    let running = books.database.query("SELECT available_after FROM ledger_entry ORDER BY seq").await;
    assert_eq!(running, (1..=40).map(|n| n.to_string()).collect::<Vec<_>>());
    assert_eq!(books.balance().await, "40");
}

async fn a_tampered_balance_fails_the_proof(engine: Engine) {
    let books = Books::new(engine).await;
    books.credit(5, 1, 100).await;
    for (tampering, stored) in [("UPDATE user_account SET available = '101'", "101"), ("DELETE FROM user_account", "0")]
    {
        books.database.query(tampering).await;
        let [imbalance] = &ledger::prove(&books.store).await.unwrap()[..] else { panic!("{tampering} went unseen") };
        assert_eq!([imbalance.stored.available, imbalance.summed.available].map(|b| b.to_string()), [stored, "100"]);
    }
}

async fn only_create_makes_a_database_and_a_newer_one_is_refused(engine: Engine) {
    let database = Database::new(engine).await;
    let place = config(&database).database;
    let refusal = async || Store::open(&place).await.err().unwrap().to_string();
    assert!(refusal().await.contains("chaintally init"));
    Store::create(&place).await.unwrap();
    Store::open(&place).await.unwrap();
    database.query("INSERT INTO schema_version VALUES (999)").await;
    assert!(refusal().await.contains("newer"));
}

async fn a_new_epoch_reissues_no_address_and_no_version(engine: Engine) {
    let books = Books::new(engine).await;
    books.credit(5, 1, 100).await;
    let mut tx = books.store.write().await.unwrap();
    store::outbox::set_epoch(&mut tx, 3).await.unwrap();
    wallet::skip_indexes(&mut tx, books.alice, 1_000).await.unwrap();
    tx.commit().await.unwrap();

    let issued = wallet::issue(&books.store, books.chain(), &["alice".into(), "bob".into()]).await.unwrap();
    assert_eq!([issued[0].index, issued[1].index], [0, 1_001]);
    books.unwind_from(5).await;
    assert_eq!(books.database.query("SELECT CAST(version AS TEXT) FROM deposit_record").await, ["3000001"]);
}

async fn a_window_is_decided_only_when_covered_and_settled(engine: Engine) {
    let books = Books::new(engine).await;
    let scope = Scope { assets: [AssetId::Native].into(), traces: false, source: SourceMode::Receipts };
    let cover = async |first, last| {
        let mut tx = books.store.write().await.unwrap();
        store::coverage::add(&mut tx, books.chain().id, &scope, block(first), block(last)).await.unwrap();
        tx.commit().await.unwrap();
    };
    let verdicts = async || {
        let mut verdicts = HashMap::new();
        for (from, to) in [(0, 5), (5, 15), (11, 20), (15, 25), (31, 50), (31, 51)] {
            let checked =
                window::check(&mut books.store.read().await.unwrap(), &books.config, &(hour(from)..hour(to))).await;
            let verdict = match checked.map_err(|error| error.downcast().unwrap()) {
                Ok(_) => "decided",
                Err(Undecided::Gap(_)) => "gap",
                Err(Undecided::NotYet(_)) => "not yet",
            };
            verdicts.entry(verdict).or_insert_with(Vec::new).push((from, to));
        }
        verdicts
    };
    assert_eq!(verdicts().await["not yet"].len(), 6);

    books.credit(50, 1, 1).await;
    for (first, last) in [(10, 20), (30, 40), (41, 50)] {
        cover(first, last).await;
    }
    let with_gaps = verdicts().await;
    assert_eq!(with_gaps["decided"], [(11, 20), (31, 50)]);
    assert_eq!(with_gaps["gap"], [(0, 5), (5, 15), (15, 25)]);
    assert_eq!(with_gaps["not yet"], [(31, 51)]);

    cover(1, 29).await;
    assert_eq!(verdicts().await["decided"].len(), 5);
}
