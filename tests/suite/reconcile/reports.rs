//! What the reports hold.

use std::fs;

use calamine::{Data, Reader, Xlsx};
use serde_json::json;

use super::{Desk, FILES, hash};
use crate::support::assert_says;

fn sheet(desk: &Desk, name: &str) -> Vec<Vec<Data>> {
    let mut workbook: Xlsx<_> = calamine::open_workbook(desk.path("out/report.xlsx")).unwrap();
    assert!(workbook.worksheet_formula(name).unwrap().is_empty());
    workbook.worksheet_range(name).unwrap().rows().map(<[Data]>::to_vec).collect()
}

#[test]
fn equal_totals_do_not_hide_breaks_and_each_asset_is_bridged() {
    let chain = "chain,tx_hash,asset,amount\nethereum,<1>,USDT,5\nethereum,<2>,USDT,7\nethereum,<3>,ETH,1\n";
    let desk = Desk::new(chain, "tx_hash,asset,amount\n\n<2>,USDT,5\n<1>,USDT,7\n<3>,WETH,1\n");
    let report = desk.run(FILES);
    report.expect(0, &["mismatch amount_differs", "mismatch amount_differs", "mismatch wrong_asset"]);
    let differences: Vec<_> =
        report.summary["totals"].as_array().unwrap().iter().map(|totals| &totals["difference"]).collect();
    assert_eq!(json!(differences), json!(["-1", "0", "1"]));
    let columns = ["chain_line", "ledger_line", "chain_amount", "ledger_amount", "difference"];
    assert_eq!(columns.map(|column| report.rows[0][column].as_str()), ["3", "3", "7", "5", "-2"]);
    assert_says(
        &fs::read_to_string(desk.path("out/report.html")).unwrap(),
        &[&format!("https://etherscan.io/tx/{}", hash(1))],
    );
}

#[test]
fn cells_stay_text_and_amounts_keep_every_digit() {
    let (formula, markup, amount) = ("=1+1", "<img src=x>", format!("{}.{}", "7".repeat(59), "3".repeat(18)));
    let ledger = format!("tx_hash,user_id,asset,amount\n<1>,{formula},{markup},{amount}\n<2>,a;@b,\u{1b}[2J,-1\n");
    let desk = Desk::new("tx_hash,user_id,asset,amount\n", &ledger);
    let rows = desk.run(FILES).rows;
    assert_eq!(
        [&rows[0]["ledger_user_id"], &rows[1]["ledger_user_id"], &rows[1]["ledger_amount"]],
        ["'=1+1", "a;'@b", "-1"]
    );
    assert!(!desk.exec(FILES).1.contains('\u{1b}'));

    let page = fs::read_to_string(desk.path("out/report.html")).unwrap();
    assert!(!page.to_lowercase().contains("<img") && page.contains(&amount));
    let cells = &sheet(&desk, "Breaks")[1];
    assert!([formula, markup, &amount].iter().all(|text| cells.contains(&Data::String((*text).into()))), "{cells:?}");
}

#[test]
fn the_csv_is_whole_and_the_others_say_what_they_leave_out() {
    let rows: String = (0..10_200).map(|n| format!("{n:064x},1\n")).collect();
    let desk = Desk::new("tx_hash,amount\n<1>,2\n", &format!("tx_hash,amount\n{rows}"));
    assert_eq!(desk.run(FILES).rows.len(), 10_201);

    // The one row of its cause comes last, and is shown all the same.
    let page = fs::read_to_string(desk.path("out/report.html")).unwrap();
    assert_says(&page, &["1,001 of 10,201", "breaks.csv", &hash(1)]);
    assert_says(&sheet(&desk, "Breaks")[0][0].to_string(), &["10,001 of 10,201", "leaves out 200"]);
}

#[test]
fn an_auditor_gets_the_same_bytes() {
    let rows = |step: usize| (0..9_000).step_by(step).map(|n| format!("{n:064x},{}\n", n % 7)).collect::<String>();
    let desk = Desk::new(&format!("tx_hash,amount\n{}", rows(2)), &format!("tx_hash,amount\n{}", rows(3)));
    let run = |options: &str| {
        let summary = desk.run(&format!("{FILES} {options}")).summary;
        assert_eq!(
            summary["inputs"][1]["blake3"],
            blake3::hash(&fs::read(desk.path("ledger.csv")).unwrap()).to_string()
        );
        ["summary.json", "breaks.csv", "report.html"].map(|name| fs::read(desk.path("out").join(name)).unwrap())
    };
    assert!(run("") == run("--memory-limit 16KiB"));
}
