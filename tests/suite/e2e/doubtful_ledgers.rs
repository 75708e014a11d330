//! Files that could pass for balanced while a booking, or a wrong figure, goes unread.

use crate::support::{Engine, Project};

const HEADER: &str = "tx_hash,asset,amount";

fn row(digit: char, rest: &str) -> String {
    format!("0x{},{rest}\n", digit.to_string().repeat(64))
}

#[tokio::test]
async fn nothing_that_holds_money_is_passed_over() {
    let project = Project::empty(Engine::Sqlite).await;
    let rows = row('a', "USDT,10") + &row('b', "USDT,20");
    let clean = format!("{HEADER}\n{rows}");
    let json = |digit: char, amount| {
        format!(r#"{{"tx_hash":"0x{}","asset":"USDT","amount":{amount}}}"#, digit.to_string().repeat(64))
    };
    let tickers = |first, second| format!("tx_hash,amount\n{}{}", row('a', first), row('b', second));
    let credits = |amount| format!("tx_hash,asset,credit\n{}", row('a', amount));
    for (case, chain, ledger, exit) in [
        ("a second table", &clean, format!("{HEADER}\n{}\n{HEADER},fee\n{rows}", row('c', "USDT,500")), 2),
        (
            "a second list",
            &clean,
            format!(r#"{{"data":[{},{}],"manual":[{}]}}"#, json('a', 10), json('b', 20), json('c', 5)),
            2,
        ),
        ("tickers on both sides", &tickers("10 USDT", "20 USDT"), tickers("10 ETH", "20 USDT"), 1),
        ("no known amount", &credits("USDT,10"), credits("USDT,99"), 2),
        ("a remark with an amount", &clean, format!("{clean}Total,,30\nmanual,,500\n"), 2),
        ("a wrong total in words", &clean, format!("{clean}Total: 999 USDT (2 rows),,\n"), 2),
        ("a wrong total in Chinese", &clean, format!("{clean}合计：2笔，共 999.00 USDT\n"), 2),
        ("an error for a total", &clean, format!("{clean}Total,,#REF!\n"), 2),
        ("another asset's total", &clean, format!("{clean}Total,ETH,30\n"), 2),
        ("a right total in words", &clean, format!("{clean}Total: 30 USDT (2 rows),,\n"), 0),
        ("a spreadsheet's subtotal", &clean, format!("{clean}USDT Total,,30\n"), 0),
        ("a remark under the total", &clean, format!("{clean}Total,,30\nExported by finance,2026-12-02\n"), 0),
    ] {
        project.write("chain.csv", chain);
        project.write("ledger.txt", ledger);
        let output = project.exec("reconcile --chain-file chain.csv --ledger ledger.txt --out report").await;
        assert_eq!(output.code, Some(exit), "{case}: {output}");
    }
}
