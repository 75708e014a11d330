//! Files as people save them give the result of a clean one, or a message that says why not.

use std::fs;

use serde_json::Value;

use super::{Desk, FILES, hash};
use crate::support::shared_data;

const CHAIN: &str = "tx_hash,user_id,asset,amount\n<1>,7,USDT,1234\n<2>,8,ETH,0.5\n";

#[test]
#[ignore = "reads the shared data"]
fn every_recorded_ledger_gives_its_answer() {
    let folder = shared_data("ledgers");
    let cases: Vec<Value> = serde_json::from_slice(&fs::read(folder.join("cases.json")).unwrap()).unwrap();
    assert!(!cases.is_empty());
    for case in cases {
        let (desk, ledger) = (Desk::new("", ""), case["ledger"].as_str().unwrap());
        fs::write(desk.path("chain.csv"), fs::read(folder.join("chain.csv")).unwrap()).unwrap();
        fs::copy(folder.join(ledger), desk.path(ledger)).unwrap();
        let words =
            |key: &str| case[key].as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect::<Vec<_>>();
        let arguments = format!("--chain-file chain.csv --ledger {ledger} {}", words("args").join(" "));
        if case["exit"] == 2 {
            desk.refuses(&arguments, &words("message_has"));
            continue;
        }
        let summary = desk.run(&arguments).summary;
        for (name, count) in case["counts"].as_object().unwrap() {
            assert_eq!(&summary["counts"][name], count, "{name} of {ledger}");
        }
    }
}

#[test]
fn ordinary_habits_change_nothing() {
    let shouted = hash(1)[2..].to_uppercase();
    for ledger in [
        &format!("TXID,UID,Coin,Qty\n{shouted},7,usdt,1.234E3\n<2>,8,Eth,.50\n"),
        "tx_hash,user_id,asset,amount\n<1>,7.0,ＵＳＤＴ,１２３４\n<2>\0,8.0,ETH,0.5\n",
        // What settles the first amount comes after it.
        "tx_hash,user_id,asset,amount\n<1>,7,USDT,\"1,234\"\n<2>,8,ETH,0.5\n",
        "tx_hash;user_id;asset;amount\n<1>;7;USDT;1.234\n<2>;8;ETH;0,5\nSumme;;;1.234,50\n",
        "id,tx_hash,user_id,amount\n1,<1>,7,1 234 USDT\n2,<2>,8,0.5 ETH\n",
        "tx_hash,user_id,asset,amount,note\n<1>,7,USDT,1234\n<2>,8,ETH,0.5,\"a, b\"\n,,,1234.5,\n",
        "tx_hash,user_id,asset,amount\n<1>,7,USDT,1234\n<2>,8,ETH,0.5\nTotal,,USDT,1234\nTotal ETH,,,0.5\nCount,2\n",
        "tx_hash,user_id,asset,amount\n<1>,7,USDT,1234\ntx_hash,user_id,asset,amount\n<2>,8,ETH,0.5\n",
        "tx_hash,user_id,asset,amount\n<1>,7,USDT,1234\nSubtotal,,,1234\n<2>,8,ETH,0.5\nSubtotal,,,0.5\nTotal,,,1234.5\n",
        "asset,tx_hash,user_id,amount\nUSDT,<1>,7,1234\nUSDT Total,,,1234\nETH,<2>,8,0.5\nETH Total,,,0.5\n",
        "tx_hash,user_id,asset,amount\n<1>,7,USDT,1234\n<2>,8,ETH,0.5\nEnd of report\n",
        "tx_hash,user_id,asset,Value,Amount (USDT)\n<1>,7,USDT,1233,1234\n<2>,8,ETH,900,0.5\n",
        "tx_hash,user_id,asset,Amount (USD),Quantity\n<1>,7,USDT,1233,1234\n<2>,8,ETH,900,0.5\n",
        "tx_hash,user_id,asset,Amount (USD),Amount (Usdt),Value\n<1>,7,USDT,1,1234,1\n<2>,8,ETH,9,0.5,9\n",
        "tx_hash,user_id,asset,Value (MXN),Amount (crypto)\n<1>,7,USDT,1233,1234\n<2>,8,ETH,900,0.5\n",
        "user_id#_#tx_hash#_#amount#_#asset#_#\n7#_#<1>#_#1234.0#_#USDT#_#\n8#_#<2>#_#0.5#_#ETH#_#\n",
    ] {
        let report = Desk::new(CHAIN, ledger).run(FILES);
        assert_eq!(report.expect(2, &[]).summary["totals"][1]["ledger"]["sum"], "1234", "{ledger}");
    }
}

#[test]
fn doubt_stops_the_run_and_names_its_place() {
    for (rows, words) in [
        ("<1>,7,USDT,\"1,234\"\n", &["ledger.csv", "line 2", "amount", "1,234", "--decimal-mark"][..]),
        ("<1>,7,USDT,\"1,5\"\n<2>,8,ETH,0.5\n", &["line 2", "line 3", "decimal comma"]),
        ("<1>,7,USDT,1234\n<2>,8,ETH,\n", &["line 3", "amount", "empty"]),
        ("<1>,7,USDT,1,234.5\n", &["line 2", "5 cells"]),
        ("<1>,7,USDT,1234 USDC\n", &["line 2", "USDC", "USDT"]),
        ("<1>,7,USDT,1234\nTotal,,,1234.5\n", &["line 3", "1234.5", "add up to 1234"]),
        ("<1>,7,USDT,1234\nSubtotal,,,1200\n<2>,8,ETH,0.5\nSubtotal,,,0.5\n", &["line 3", "1200.5", "1234.5"]),
        ("<1>,7,USDT,1234\n总笔数,总金额\n2,1234\n", &["line 4", "counts 2"]),
    ] {
        let desk = Desk::new(CHAIN, &format!("tx_hash,user_id,asset,amount\n{rows}"));
        desk.refuses(FILES, words);
        assert_eq!(fs::read_dir(desk.path("out")).unwrap().count(), 0);
    }
    let in_words = Desk::new("tx_hash,amount\n<1>,1.5\n", "tx_hash,amount\n<1>,1.5 million\n");
    in_words.refuses(FILES, &["line 2", "million"]);
    Desk::new(CHAIN, "tx_hash\tamount\n<1>\t1.234\n").refuses(FILES, &["line 2", "--decimal-mark"]);
    let desk = Desk::new(CHAIN, "tx_hash;amount\n<1>;1.234\n");
    desk.refuses(FILES, &["line 2", "--decimal-mark"]);
    desk.run(&format!("{FILES} --decimal-mark comma")).expect(1, &["missing_in_ledger not_booked"]);
}

#[test]
fn a_workbook_may_mix_numbers_with_text_that_has_decimal_commas() {
    let (desk, mut workbook) = (Desk::new(CHAIN, ""), rust_xlsxwriter::Workbook::new());
    let sheet = workbook.add_worksheet().write_row(0, 0, ["tx_hash", "amount"]).unwrap();
    sheet.write_row(1, 0, [&hash(1), "1.234,00"]).unwrap().write(2, 0, hash(2)).unwrap().write(2, 1, 0.5).unwrap();
    workbook.save(desk.path("ledger.xlsx")).unwrap();
    desk.run("--chain-file chain.csv --ledger ledger.xlsx --decimal-mark comma").expect(2, &[]);
}

#[test]
fn subtotals_add_up_by_asset_to_the_decimals_that_they_show() {
    let rows = ["<1>,7,USDT,10.504\n<2>,7,ETH,1.004\n", "<3>,7,USDT,20.254\n<4>,7,ETH,2\n"];
    let ledger = format!(
        "tx_hash,user_id,asset,amount\n{}1 Dec Total,,USDT,10.50\nTotal ETH,,,1.00\n{}2 Dec Total,,USDT,20.25\nTotal ETH,,,2.00\n",
        rows[0], rows[1]
    );
    let chain = format!("tx_hash,user_id,asset,amount\n{}", rows.concat());
    Desk::new(&chain, &ledger).run(FILES).expect(4, &[]);
    Desk::new(&chain, &ledger.replace("20.25\n", "20.27\n")).refuses(FILES, &["line 4", "30.77", "30.758"]);
}

#[test]
fn a_row_that_only_reads_like_a_total_or_a_remark_is_not_passed_over() {
    let ledger = "name,tx_hash,user_id,asset,amount\na,<1>,7,USDT,1234\nSum Li,,9,ETH,0.5\nb,<2>,8,ETH,0.5\n";
    Desk::new(CHAIN, ledger).run(FILES).expect(2, &["missing_on_chain key_missing"]);
    Desk::new(CHAIN, &ledger.replace(",9,ETH,0.5", ",,,5 USDT credit")).refuses(FILES, &["line 3", "not a number"]);

    let by_name = format!("{FILES} --key name=name --compare city=city");
    let desk = Desk::new("name,city\nAnn,Oslo\n", "name,city\nAnn,Oslo\nJohn Smith,\n");
    assert_eq!(desk.run(&by_name).summary["counts"]["missing_on_chain"], 1);
    desk.write("ledger.csv", "name,city,age\nAnn,Oslo,3\nJohn Smith,,\n");
    desk.refuses(&by_name, &["line 3", "a row or a closing remark"]);
}

#[test]
fn a_formula_that_was_never_calculated_is_not_zero() {
    let (desk, mut workbook) = (Desk::new(CHAIN, ""), rust_xlsxwriter::Workbook::new());
    let sheet = workbook.add_worksheet().write_row(0, 0, ["tx_hash", "amount"]).unwrap();
    sheet.write(1, 0, hash(1)).unwrap().write_formula(1, 1, "=617*2").unwrap();
    workbook.save(desk.path("ledger.xlsx")).unwrap();
    desk.refuses("--chain-file chain.csv --ledger ledger.xlsx", &["row 2", "formula", "open and save"]);
}

#[test]
fn several_files_are_one_side() {
    let desk = Desk::new(CHAIN, "tx_hash,amount\n<1>,1234\n");
    desk.write("more.json", r#"{"Amount": 0.5, "txHash": "<2>"}"#);
    desk.write("none.json", "[]");
    desk.run(&format!("{FILES} more.json --ledger none.json")).expect(2, &[]);

    let report = desk.run(&format!("{FILES} more.json more.json"));
    assert_eq!(report.expect(2, &["duplicate credited_twice"]).rows[0]["ledger_file"], "more.json");
}

#[test]
fn a_run_that_compares_nothing_is_not_balanced() {
    Desk::new("tx_hash,amount\n", "tx_hash,amount\n").refuses(FILES, &["nothing was compared"]);
    Desk::new("tx_hash\n<1>\n", "tx_hash\n<1>\n").refuses(FILES, &["compares nothing"]);
    Desk::new(CHAIN, "tx_hash,user_id,how_much\n<1>,7,1\n").refuses(FILES, &["amount", "how_much", "--compare"]);
    Desk::new(CHAIN, CHAIN).refuses(&format!("{FILES} --compare amuont=amount"), &["chain.csv", "amuont"]);
    Desk::new(CHAIN, CHAIN).refuses(&format!("{FILES} --compare tx_hash=tx_hash"), &["compares nothing"]);
    Desk::new(CHAIN, "[]").run(FILES).expect(0, &["missing_in_ledger not_booked"; 2]);
}

#[test]
fn an_export_is_keyed_by_deposit_id_and_only_its_credits_are_expected() {
    let id = |n: u8| format!("dep_{}", &hash(n)[2..34]);
    let states = ["credited", "credited", "held", "reversed", "ignored"].into_iter().zip(1..);
    let rows: String = states.map(|(status, n)| format!("{},<1>,5,{status}\n", id(n))).collect();
    let ledger = format!("id,our_ref,amount\n1,{},5\n2,{},5\n3,{},5\n", id(2), id(3), id(4));
    let desk = Desk::new(&format!("id,tx_hash,amount,status\n{rows}"), &ledger);

    let report = desk.run(FILES);
    report.expect(1, &["missing_on_chain held", "missing_on_chain reorged", "missing_in_ledger not_booked"]);
    assert_eq!(report.rows[2]["deposit_id"], id(1));
    assert!(fs::read_to_string(desk.path("out/not_credited.csv")).unwrap().contains("below_minimum"));
}

#[test]
fn leftovers_are_suggested_as_pairs_and_stay_breaks() {
    let chain = "tx_hash,user_id,amount\n<1>,7,5\n<2>,7,5\n<3>,8,6\n,9,7\n";
    let report = Desk::new(chain, &format!("tx_hash,user_id,amount\n{},7,5\n,8,6\n,9,7\n", &hash(2)[..65])).run(FILES);
    let bookings = ["missing_on_chain hash_unknown", "missing_on_chain key_missing", "missing_on_chain key_missing"];
    report
        .expect(0, &[&bookings[..], &["missing_in_ledger not_booked"; 3], &["missing_in_ledger key_missing"]].concat());
    for (row, line) in report.rows.iter().zip([3, 4, 5]) {
        assert!(row["suggestion"].starts_with(&format!("chain.csv, line {line} ")), "{row:?}");
    }
    assert_eq!(report.rows[3]["suggestion"], "");
}
