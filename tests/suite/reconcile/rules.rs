//! What a rules file can say.

use serde_json::json;

use super::{Desk, FILES};

#[test]
fn aliases_filters_and_scale_bring_a_ledger_into_line() {
    let chain = "tx_hash,asset,amount\n<1>,USDT,1.5\n<2>,ETH,2\n";
    let ledger = "hash,coin,amount_raw,state,way\n<1>,usdt_erc20,1500000,OK,in\n<2>,ETH,2000000000000000000,ok,in\n\
                  <3>,ETH,n/a,failed,in\n<4>,ETH,1,ok,out\n";
    let desk = Desk::new(chain, ledger);
    desk.refuses(FILES, &["base units", "scale"]);
    let rules = r#"
        [ledger]
        scale = { USDT = 6, ETH = 18 }
        only = { state = ["ok"] }
        except = { way = ["out"] }
        aliases.coin = { USDT_ERC20 = "USDT" }
    "#;
    let report = desk.run(&desk.with_rules(rules));
    assert_eq!(report.expect(2, &[]).summary["inputs"][1]["excluded"], 2);

    desk.refuses(&desk.with_rules(&rules.replace("way", "direction")), &["no column \"direction\""]);
    desk.refuses(&desk.with_rules(&rules.replace(", ETH = 18", "")), &["line 3", "no scale for \"ETH\""]);
    desk.refuses(&desk.with_rules("tolerence = \"1\""), &["rules.toml", "line 1", "tolerence"]);
}

#[test]
fn base_units_are_compared_with_the_exports_own() {
    Desk::new("tx_hash,amount,amount_raw\n<1>,1.5,1500000\n", "tx_hash,Amount (wei)\n<1>,1500000\n")
        .run(FILES)
        .expect(1, &[]);
}

#[test]
fn a_ledger_may_book_net() {
    let desk = Desk::new("tx_hash,amount,fee,net\n<1>,100,0.5,99.5\n", "tx_hash,amount\n<1>,99.5\n");
    desk.run(FILES).expect(0, &["mismatch fee_deducted"]);
    desk.run(&desk.with_rules("amount = \"net\"")).expect(1, &[]);
}

#[test]
fn what_a_tolerance_lets_pass_is_still_in_the_bridge() {
    let chain = "tx_hash,asset,amount\n<1>,USDT,10\n<1>,USDT,10.02\n<2>,USDT,5\n<3>,ETH,1\n";
    let desk = Desk::new(chain, "tx_hash,asset,amount\n<1>,USDT,10.01\n<1>,USDT,9.99\n<2>,USDT,5.02\n<3>,ETH,1.001\n");
    let report = desk.run(&desk.with_rules("tolerance = { USDT = \"0.01\" }"));
    report.expect(2, &["mismatch amount_differs"; 2]);
    let bridge = json!({"matched": {"count": 2, "sum": "-0.02"}, "mismatch": {"count": 1, "sum": "0.02"}});
    assert_eq!(report.summary["totals"][1]["bridge"], bridge);
}

#[test]
fn rows_can_be_summed_by_key() {
    let chain = "tx_hash,user_id,amount\n<1>,7,5\n<1>,7,3\n<1>,8,1\n<2>,7,2\n<2>,7,2\n";
    let desk = Desk::new(chain, "tx_hash,user_id,amount\n<1>,7,8\n<1>,8,1\n<2>,7,4.5\n");
    let report = desk.run(&desk.with_rules("sum_by_key = true"));
    assert_eq!(report.expect(2, &["mismatch sum_differs"; 2]).summary["counts"]["mismatch"], 1);
    assert_eq!(report.summary["totals"][0]["bridge"], json!({"mismatch": {"count": 1, "sum": "0.5"}}));
}

#[test]
fn any_two_tables_can_be_compared() {
    let orders =
        "order,part,price,shipped\nA,1,9.50,2026-04-03 10:00\nA,2,1,2026-04-03 11:00\nB,1,2.25,2026-04-04 09:00\n";
    let desk = Desk::new(orders, "no,pos,cost,day\nA,2,1.0,03/04/2026\nA,1,9.5,03/04/2026\nB,1,2.25,06/04/2026\n");
    let mapped = format!("{FILES} --key order=no --key part=pos --compare price=cost --compare shipped=day");
    desk.refuses(&mapped, &["ledger.csv", "line 2", "\"day\"", "--date-order"]);
    desk.run(&format!("{mapped} --date-order day-first")).expect(2, &["mismatch value_differs"]);

    let rules = r#"
        key = ["order=no", "part=pos"]
        compare = ["price=cost", { chain = "shipped", ledger = "day", tolerance = "2d" }]
        ledger.date_order = "day-first"
    "#;
    assert_eq!(desk.run(&desk.with_rules(rules)).expect(3, &[]).summary["totals"][0]["chain"]["sum"], "12.75");
}
