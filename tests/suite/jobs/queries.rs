//! Sides that are a query, on each database.

use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, MySqlConnection};

use super::support::*;
use crate::support::{Database, Engine};

const EXACT: &str = "12345678901234567890123456789.123456789012345678";
/// The last instant before 22 May in Shanghai, its first, its last, and the first after it.
const EDGES: [(&str, &str, &str, i64); 4] = [
    ("early", "2026-05-21 23:59:59", "2026-05-21 15:59:59", 1_779_379_199),
    ("A", "2026-05-22 00:00:00", "2026-05-21 16:00:00", 1_779_379_200),
    ("对账", "2026-05-22 23:59:59", "2026-05-22 15:59:59", 1_779_465_599),
    ("late", "2026-05-23 00:00:00", "2026-05-22 16:00:00", 1_779_465_600),
];
const TIME_COLUMNS: [&str; 5] = ["clock", "instant", "written", "seconds", "millis"];

/// A new MariaDB database, in which the statements have run. It goes with its server.
pub async fn mysql(statements: &str) -> String {
    let (server, name) = (variable("CHAINTALLY_TEST_MYSQL"), format!("test_{:x}", rand::random::<u64>()));
    let script = format!("CREATE DATABASE {name} CHARACTER SET utf8mb4; USE {name}; {statements}");
    sqlx::raw_sql(AssertSqlSafe(script)).execute(&mut MySqlConnection::connect(&server).await.unwrap()).await.unwrap();
    format!("{server}/{name}")
}

fn insert(utc: &str, bytes: &str) -> String {
    let row = |(key, clock, instant, unix)| {
        format!("('{key}', '{EXACT}', NULL, {bytes}, '{clock}', '{instant}{utc}', '{clock}', {unix}, {unix}000)")
    };
    format!("INSERT INTO paid VALUES {}", EDGES.map(row).join(", "))
}

async fn shop_on(url: &str, query: &str) -> Shop {
    let shop = Shop::on_sql(Engine::Sqlite, Protocol::Local).await;
    shop.configure("time_zone", "Asia/Shanghai");
    shop.configure("retries", 0);
    shop.configure("compare", ["value=amount", "memo", "hash"]);
    shop.configure("chain_sql", json!({"url": url, "query": query, "time_column": "clock"}));
    shop.inbox.put(FILE, format!("order,amount,memo,hash\nA,{EXACT},,0xff00\n对账,{EXACT},,0xff00\n"));
    shop
}

async fn check_window_and_decimals(url: &str) {
    let shop = shop_on(url, "SELECT * FROM paid -- all of them;").await;
    for column in TIME_COLUMNS {
        shop.configure("chain_sql.time_column", column);
        let (code, task) = shop.run_day().await;
        assert_eq!((code, &task["report"]["counts"]["matched"]), (0, &json!(2)), "{column}: {task}");
    }

    shop.inbox.put(FILE, format!("order,amount,memo,hash\nA,{EXACT},,0xff00\n对账,{EXACT}1,,0xff00\n"));
    assert_eq!(shop.run_day().await.1["report"]["counts"]["mismatch"], 1);
    let (_, empty) = shop.run_with(&format!("--date 2026-01-01 --file-name {FILE}")).await;
    assert_eq!(empty["report"]["counts"]["missing_on_chain"], 2, "{empty}");

    shop.configure("chain_sql.time_column", "nowhere");
    assert!(says(&shop.run_day().await.1, "must select its time_column"));
    shop.configure("chain_sql.time_column", "ref");
    let (code, task) = shop.run_day().await;
    assert!(code == 2 && says(&task, "\"early\""), "{task}");
}

#[tokio::test]
async fn mysql_gives_the_window_exactly() {
    let create =
        "CREATE TABLE paid (ref VARCHAR(9) COLLATE utf8mb4_bin, value DECIMAL(65, 18), memo TEXT, hash BINARY(2),
        clock DATETIME, instant TIMESTAMP, written VARCHAR(20), seconds INT, millis BIGINT UNSIGNED)";
    check_window_and_decimals(&mysql(&format!("{create}; {}", insert("", "x'ff00'"))).await).await;
}

#[tokio::test]
async fn postgres_gives_the_window_exactly() {
    let database = Database::new(Engine::Postgres).await;
    let create = "CREATE TABLE paid (ref TEXT, value NUMERIC, memo TEXT, hash BYTEA,
        clock TIMESTAMP, instant TIMESTAMPTZ, written TEXT, seconds INT, millis BIGINT)";
    database.query(create).await;
    database.query(&insert("Z", r"'\xff00'")).await;
    check_window_and_decimals(&database.url).await;
}

#[tokio::test]
async fn sqlite_gives_the_window_exactly() {
    let database = Database::new(Engine::Sqlite).await;
    std::fs::write(database.url.trim_start_matches("sqlite://"), "").unwrap();
    database
        .query(
            "CREATE TABLE paid (ref, value TEXT, memo, hash, clock DATETIME, instant, written, seconds, millis TEXT)",
        )
        .await;
    database.query(&insert("Z", "x'ff00'")).await;
    check_window_and_decimals(&database.url).await;
}

#[tokio::test]
async fn a_query_cannot_write() {
    let postgres = Database::new(Engine::Postgres).await;
    postgres.query("CREATE TABLE log (n INT)").await;
    postgres
        .query("CREATE FUNCTION touch() RETURNS INT LANGUAGE sql AS 'INSERT INTO log VALUES (1) RETURNING n'")
        .await;
    let mysql = mysql(
        "CREATE TABLE log (n INT); CREATE FUNCTION touch() RETURNS INT BEGIN INSERT INTO log VALUES (1); RETURN 1; END",
    );
    for url in [postgres.url.clone(), mysql.await] {
        let (code, task) = shop_on(&url, "SELECT touch() AS ref, 1779379200 AS clock").await.run_day().await;
        assert!(code == 2 && (says(&task, "read-only transaction") || says(&task, "READ ONLY transaction")), "{task}");
    }
}

#[tokio::test]
async fn the_ledger_can_be_a_query_too() {
    let shop = Shop::on_sql(Engine::Sqlite, Protocol::Local).await;
    let url = mysql(&format!(
        "CREATE TABLE booked (`order` TEXT, amount DECIMAL(9, 2), at DATETIME);
        INSERT INTO booked VALUES ('A', 1.5, '{DAY} 10:00'), ('B', 2, '{DAY} 11:00'), ('C', 3, '2026-05-23')"
    ))
    .await;
    shop.configure("deliver", shop.unset("jobs.shop.fetch"));
    shop.configure("ledger_sql", json!({"url": url, "query": "SELECT * FROM booked", "time_column": "at"}));

    let (code, task): (_, Value) = shop.run_day().await;

    assert_eq!(code, 0, "{task}");
    assert_eq!(shop.inbox.read(RESULT), BOTH_MATCH);
}
