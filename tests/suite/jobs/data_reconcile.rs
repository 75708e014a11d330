//! A team that comes from Data-Reconcile, with its settings, files and calls.

use reqwest::Method;
use serde_json::{Value, json};

use super::{queries::mysql, support::*};
use crate::support::{Engine, Project, assert_says, wait_until};

const CHAIN: &str =
    "CREATE TABLE transfer (pk_id INT, _from VARCHAR(9), _amount DECIMAL(9, 2), block_timestamp DATETIME);
    INSERT INTO transfer VALUES (1, '张三', 10, '2026-05-22 00:00:00'), (2, 'bob', 20, '2026-05-24 23:59:59'),
        (3, 'carol', 30, '2026-05-23 12:00:00'), (4, 'dave', 40, '2026-05-25 00:00:00')";

/// Converts settings in which one mapping is written as its code reads it, and one as its manual does.
async fn migrated(file_type: &str) -> Shop {
    let (mut project, inbox) = (Project::empty(Engine::Sqlite).await, Inbox::new(Protocol::Ftp));
    let database = mysql(CHAIN).await.replace("root@", "");
    std::fs::create_dir(project.path("config")).unwrap();
    let reconcile = format!(
        "\u{feff}reconcile.business.name=shop\r\n#定时对账开关\r\nreconcile.task.timer.enable=false\r
reconcile.task.time.range.days=3\nreconcile.task.time.rule=0 0/1 * * * ?\nreconcile.task.timeout=600000
reconcile.task.retry.interval.time=1500\nreconcile.task.retry.count=0\nreconcile.failed.compensate.rule=0 0/1 * * * ?
reconcile.bc.reconcileQuerySql=select pk_id, _from, _amount \\\n    from transfer t where 1=1
reconcile.bc.QueryTimeField=t.block_timestamp\nreconcile.general.enabled=true\nreconcile.file.type={file_type} 
reconcile.field.business.uniqueColumn=orderId\nreconcile.field.bc.uniqueColumn=pk_id
reconcile.fieldMapping._from=fromAccount\nreconcile.fieldMapping.amount=_amount\n"
    );
    project.write("config/reconcile.properties", reconcile);
    let others = format!(
        "spring.datasource.url=jdbc:{database}?useSSL=false&serverTimezone=GMT%2b8\nspring.datasource.username=root
server.port={}\nftp.enabled=true\nftp.Host=127.0.0.1\nftp.port={}\nftp.userName=shop\nftp.passWord=ftp-secret
ftp.workDir={}\nftp.encoding=UTF-8\nftp.maxTotal=100\n",
        project.api.address.port(),
        variable("CHAINTALLY_TEST_FTP_PORT"),
        inbox.settings()["folder"].as_str().unwrap(),
    );
    project.write("config/application.properties", others);

    let output = project.exec("job convert config --time-zone Asia/Shanghai").await;
    assert_says(&output.stderr, &["ftp.maxTotal", "failed.compensate.rule", "RECONCILE_FTP_PASSWORD", "timer is off"]);
    assert!(!output.to_string().contains("ftp-secret"));
    project.write("chaintally.toml", output.stdout.replace("[jobs.shop]", "[jobs.shop]\nquiet_seconds = 0"));
    project.env("RECONCILE_FTP_PASSWORD", "ftp-secret");
    project.ok("init").await;
    Shop { project, inbox }
}

#[tokio::test]
async fn its_text_files_and_routes_work() {
    let shop = migrated("txt").await;
    let (client, _service) = (shop.client("platform").await, shop.run().await);
    let request = "/reconcile/requestReconcile?fileName=shop_may.txt\
        &dataRangeBeginTime=2026-05-22%2000:00:00&dataRangeEndTime=2026-05-24%2023:59:59";
    let rows = ["orderId#_#fromAccount#_#amount#_#", "2#_#bob#_#21#_#", "1#_#张三#_#10.0#_#", "4#_#dave#_#40#_#"];
    let expected = "id#_#success#_#note#_#state#_#
2#_#false#_#failed reason : _amount = 20.00, amount = 21; #_#failed#_#
1#_#true#_#null#_#success#_#
4#_#false#_#failed reason : No matching unique key was found#_#failed#_#
";

    for (method, leader) in [(Method::GET, "#_#"), (Method::PUT, "")] {
        shop.inbox.put("shop_may.txt", rows.map(|row| format!("{leader}{row}\n")).concat());
        let answer = client.call(method, request, None).await.ok();
        assert_eq!((&answer["code"], &answer["msg"]), (&json!(200), &json!("")), "{answer}");
        let state = format!("/reconcile/getReconcileResult/{}", answer["data"].as_str().unwrap());
        wait_until("state 2", async || client.get(&state).await == json!({"code": 200, "msg": "", "data": 2})).await;
        assert_eq!(shop.inbox.read("result_shop_may.txt"), expected);
        shop.inbox.remove("result_shop_may.txt");
    }

    assert_eq!(shop.task_in("done").await["report"]["counts"]["missing_in_ledger"], 1);
    assert!(client.get("/reconcile/getReconcileResult/unknown").await["data"].is_string());
    for refused in ["", "?fileName=../a_2026-05-22", "?fileName=a_b&dataRangeBeginTime=x&dataRangeEndTime=y"] {
        let answer = client.get(&format!("/reconcile/requestReconcile{refused}")).await;
        assert_eq!((&answer["code"], &answer["data"]), (&json!(3000), &Value::Null), "{answer}");
    }
    shop.client_with("").try_get(request).await.problem(401);
    shop.client_with("").try_get("/reconcile/getReconcileResult/unknown").await.problem(401);
}

#[tokio::test]
async fn what_its_manual_describes_works_too() {
    let shop = migrated("json").await;
    let (client, _service) = (shop.client("platform").await, shop.run().await);
    let request = async |name: &str| {
        client.call(Method::POST, "/reconcile/requestReconcile", Some(format!("fileName={name}"))).await.ok()
    };
    let result = async |name: &str| {
        let state = format!("/reconcile/getReconcileResult?fileName={name}");
        wait_until("state 2", async || client.get(&state).await["data"] == 2).await;
        shop.archived(&client.get(&state).await["msg"])
    };

    shop.inbox.put("shop_2026-05-22.json", r#"{"orderId": 1, "fromAccount": "张三", "amount": 10}"#);
    request("shop_2026-05-22").await;
    let matched = r#"[{"id":"1","success":true,"note":null,"state":"success","failReason":null}]"#;
    assert_eq!(result("shop_2026-05-22.json").await, matched);
    assert_eq!(shop.inbox.read("result_shop_2026-05-22.json"), matched);

    shop.inbox.put(
        "shop_2026-05-23",
        r#"[{"orderId":"3","fromAccount":"eve","amount":"30"},{"orderId":"2","fromAccount":"bob","amount":"20"}]"#,
    );
    request("shop_2026-05-23.json").await;
    let rows: Value = serde_json::from_str(&result("shop_2026-05-23").await).unwrap();
    assert_eq!(rows[0]["failReason"], "failed reason : _from = carol, fromAccount = eve; ");
    assert_eq!((&rows[0]["note"], &rows[1]["success"]), (&rows[0]["failReason"], &json!(true)));

    shop.inbox.put("shop_2026-01-01.json", "[]");
    request("shop_2026-01-01").await;
    assert_eq!(result("shop_2026-01-01").await, "[]");

    assert_eq!(request("shop_2026-05-24").await["code"], 200);
    assert_says(request("shop_2026-05-24").await["msg"].as_str().unwrap(), &["filename already exists"]);
}
