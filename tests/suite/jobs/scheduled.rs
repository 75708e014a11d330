//! The timer, from a deposit to the result on the business's server.

use std::process::Command;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::support::*;
use crate::support::{Anvil, Engine, Port, Project, ether, wait_until};

on_both_engines!(missed_runs_are_made_up_once_by_two_instances);

#[tokio::test]
async fn a_scheduled_job_fetches_and_delivers_over_each_protocol() {
    for protocol in [Protocol::Local, Protocol::Ftp, Protocol::Ftps, Protocol::Sftp] {
        let (shop, day) = (Shop::on_sql(Engine::Sqlite, protocol).await, days_ago(1));
        shop.configure("cron", "0/1 * * * * ?");
        shop.inbox.put(&format!("shop_{day}.csv"), LEDGER);

        let service = shop.run().await;
        let task = shop.task_where("the run", |task| task["state"] == "done" || task["state"] == "terminated").await;

        assert_eq!((&task["trigger"], &task["balanced"]), (&json!("timer"), &json!(true)), "{task}");
        assert_eq!(shop.inbox.names(), [format!("result_shop_{day}.txt"), format!("shop_{day}.csv")]);
        assert_eq!(shop.inbox.read(&format!("result_shop_{day}.txt")), BOTH_MATCH);
        assert_eq!(shop.task_events().await, ["task.done"]);
        let output = service.terminate().await;
        assert_eq!(output.code, Some(0));
        assert!(!output.stderr.contains("ftp-secret") && !output.stderr.contains("passphrase"));
    }
}

#[tokio::test]
async fn our_deposits_are_the_chain_side_once_the_window_is_final() {
    let anvil = Anvil::start().await;
    let shop = Shop::new(Project::following(&anvil, Engine::Sqlite).await, Protocol::Ftps);
    shop.configure("retries", 0);
    shop.configure("deliver_reports", true);
    let alice = shop.address("alice").await;
    for amount in ["1.5", "2", "3"] {
        anvil.pay(alice, ether(amount)).await;
    }
    shop.ok("sync").await;
    let deposits = shop.deposits().await;
    let hash = |n: usize| deposits[n]["tx_hash"].as_str().unwrap();
    let mined = |n: usize| deposits[n]["block_time"].as_str().unwrap().parse::<Timestamp>().unwrap();
    shop.inbox.put("day.csv", format!("tx_hash,amount\n{},2.5\n{},1.50\n", hash(1), hash(0)));
    let (from, to) = (mined(0) - SignedDuration::from_hours(1), mined(2) + SignedDuration::from_secs(1));
    shop.write("rules.toml", "cut_off = '0s'");
    shop.configure("rules", "rules.toml");

    shop.ok(&format!("job run shop --file-name day.csv --from {from} --to {to} --no-wait")).await;
    let _service = shop.run().await;
    shop.waiting_for("but the window ends at").await;
    wait_until("the clock to pass the window", async || Timestamp::now() > to).await;
    anvil.mine(2).await;
    let task = shop.task_in("done").await;

    let counts = &task["report"]["counts"];
    assert_eq!([&counts["matched"], &counts["mismatch"], &counts["missing_in_ledger"]], [1, 1, 1], "{task}");
    let expected = format!(
        "id#_#success#_#note#_#state#_#\n{}#_#false#_#failed reason : amount = 2, amount = 2.5; #_#failed#_#\n\
         {}#_#true#_#null#_#success#_#\n",
        hash(1),
        hash(0)
    );
    assert_eq!(shop.inbox.read("result_day.txt"), expected);
    assert!(shop.ok("break list --json").await.contains(hash(2)));
    assert!(shop.inbox.read("breaks_day.csv").contains(hash(2)));
    assert_eq!(shop.archived(&task["chain_path"]), shop.ok("export").await);
}

#[tokio::test]
async fn the_archive_holds_each_file_with_its_digest() {
    let shop = Shop::on_sql(Engine::Sqlite, Protocol::Local).await;
    shop.inbox.put(FILE, LEDGER);
    let (_, first) = shop.run_day().await;
    shop.inbox.put(FILE, "order,amount\nA,1.5\n");
    let (code, second) = shop.run_day().await;

    assert_eq!(code, 1);
    assert_eq!(shop.archived(&first["ledger_path"]), LEDGER);
    assert_eq!(shop.archived(&first["result_path"]), BOTH_MATCH);
    assert_eq!(shop.archived(&second["result_path"]), shop.inbox.read(RESULT));
    let folder = shop.path("archive").join(first["report"]["folder"].as_str().unwrap());
    let check = Command::new("sha256sum").args(["-c", "SHA256SUMS"]).current_dir(&folder).output().unwrap();
    assert!(check.status.success());
    let sums = std::fs::read_to_string(folder.join("SHA256SUMS")).unwrap();
    for name in
        ["bc/BC_2026-05-22.csv", &format!("business/{FILE}"), &format!("result/{RESULT}"), "result/summary.json"]
    {
        let file = first["report"]["files"].as_array().unwrap().iter().find(|file| file["path"] == name).expect(name);
        assert!(sums.contains(&format!("{}  {name}\n", file["sha256"].as_str().unwrap())));
    }
}

async fn missed_runs_are_made_up_once_by_two_instances(engine: Engine) {
    let shop = Shop::on_sql(engine, Protocol::Local).await;
    shop.configure("cron", "0 0 * * *");
    let days = [3, 2, 1].map(days_ago);
    days.iter().for_each(|day| shop.inbox.put(&format!("shop_{day}.csv"), LEDGER));
    let last_seen = (Timestamp::now() - SignedDuration::from_hours(72)).as_millisecond();
    shop.database.query(&format!("INSERT INTO job_timer VALUES ('shop', {last_seen}) RETURNING job")).await;
    let other_port = Port::reserve();
    let settings = shop.read("chaintally.toml").replace(&shop.api.address.to_string(), &other_port.address.to_string());
    shop.write("other.toml", settings);

    let _instances = [shop.spawn("run"), shop.spawn("run --config other.toml")];
    wait_until("three runs", async || shop.database.count("task_info WHERE status = 2").await == 3).await;

    let tasks = shop.tasks().await;
    assert_eq!(tasks.len(), 3);
    for (task, day) in tasks.iter().zip(days) {
        assert_eq!(task["file_name"], format!("shop_{day}.csv"));
        assert_eq!((&task["attempt"], &task["balanced"]), (&json!(1), &json!(true)));
    }
    assert!(tasks.is_sorted_by_key(|task| task["started_at"].as_str().unwrap().parse::<Timestamp>().unwrap()));
    assert_eq!(shop.task_events().await, ["task.done"; 3]);
}

#[tokio::test]
async fn wrong_settings_are_refused_at_start() {
    for (key, value, said) in [
        ("cron", json!("0 25 * * *"), "give five fields"),
        ("cron", json!("0 0 30 2 *"), "does not exist"),
        ("file", json!("<name>_<yyyy-mm-dd>"), "yyyy, MM, dd"),
        ("rules", json!("missing.toml"), "missing.toml"),
        ("fetch", json!({"server": "ftp://shop:hunter2@127.0.0.1"}), "keys of their own"),
        ("fetch", json!({"server": "ftp://127.0.0.1", "user": "shop", "ca_file": "ca.pem"}), "not for ftp"),
    ] {
        let shop = Shop::on_sql(Engine::Sqlite, Protocol::Local).await;
        shop.configure(key, value);
        let error = shop.fails("run").await;
        assert!(error.contains("[jobs.shop]") && error.contains(said) && !error.contains("hunter2"), "{error}");
    }
}
