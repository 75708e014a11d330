//! Files that are late or half-written, connections that drop, and servers that are not who they should be.

use std::{fs, io::Write, time::Duration};

use serde_json::json;
use tokio::{
    io::{AsyncReadExt, copy, copy_bidirectional},
    net::{TcpListener, TcpStream},
};

use super::support::*;
use crate::support::Engine::Sqlite;

#[tokio::test]
async fn a_late_file_is_waited_for() {
    for protocol in [Protocol::Ftp, Protocol::Sftp] {
        let shop = Shop::on_sql(Sqlite, protocol).await;
        shop.request_day().await;
        let _service = shop.run().await;
        shop.waiting_for("has not arrived").await;

        shop.inbox.put(FILE, LEDGER);

        assert_eq!(shop.task_in("done").await["retry_count"], 0);
        assert_eq!(shop.task_events().await, ["task.done"]);
    }
}

#[tokio::test]
async fn a_file_past_its_deadline_alerts() {
    let shop = Shop::on_sql(Sqlite, Protocol::Ftps).await;
    shop.configure("deadline_seconds", 1);
    let service = shop.run().await;

    let (code, task) = shop.run_day().await;

    assert!(code == 2 && says(&task, "the deadline has passed"), "{task}");
    assert_eq!(shop.task_events().await, ["task.alert file_late", "task.terminated"]);
    assert_eq!(service.metric("chaintally_job_alerting", "shop").await, Some(1.0));
    shop.inbox.put(FILE, LEDGER);
    assert_eq!(shop.run_day().await.0, 0);
    assert_eq!(service.metric("chaintally_job_alerting", "shop").await, Some(0.0));
}

#[tokio::test]
async fn a_file_that_still_grows_is_not_read() {
    let shop = Shop::on_sql(Sqlite, Protocol::Ftp).await;
    shop.configure("quiet_seconds", 2);
    let mut file = fs::File::create(shop.inbox.path(FILE)).unwrap();
    file.write_all(b"order,amount\nA,1.5\n").unwrap();
    shop.request_day().await;
    let _service = shop.run().await;

    let trickle = async {
        loop {
            file.write_all(b"\n").unwrap();
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::select! { _ = trickle => {} _ = shop.task_where("a wait", |task| says(task, "still being written")) => {} }
    file.write_all(b"B,2\n").unwrap();

    assert_eq!(shop.task_in("done").await["balanced"], true);
}

#[tokio::test]
async fn a_marker_can_say_that_the_file_is_complete() {
    let shop = Shop::on_sql(Sqlite, Protocol::Local).await;
    shop.configure("done_suffix", ".ok");
    shop.inbox.put(FILE, "order,amount\nA,1.5\n");
    shop.request_day().await;
    let _service = shop.run().await;
    shop.waiting_for("has no shop_2026-05-22.csv.ok").await;

    shop.inbox.put(FILE, LEDGER);
    shop.inbox.put(&format!("{FILE}.ok"), "");

    assert_eq!(shop.task_in("done").await["balanced"], true);
}

#[tokio::test]
async fn a_dropped_ftp_download_is_retried() {
    for protocol in [Protocol::Ftp, Protocol::Ftps] {
        let shop = Shop::on_sql(Sqlite, protocol).await;
        shop.inbox.put(FILE, LEDGER);
        shop.inbox.put(".drop", "");

        let (code, task) = shop.run_day().await;

        assert_eq!((code, &task["retry_count"]), (0, &json!(1)), "{task}");
        assert_eq!(shop.inbox.read(RESULT), BOTH_MATCH);
    }
}

#[tokio::test]
async fn a_dropped_sftp_download_is_retried() {
    let shop = Shop::on_sql(Sqlite, Protocol::Sftp).await;
    shop.inbox.put(FILE, format!("order,amount\nA,1.5\n{}B,2\n", "\n".repeat(1 << 15)));
    let relay = TcpListener::bind("127.0.0.1:0").await.unwrap();
    shop.configure("fetch.server", format!("sftp://{}", relay.local_addr().unwrap()));
    tokio::spawn(async move {
        for is_first in (0..).map(|n| n == 0) {
            let (mut client, _) = relay.accept().await.unwrap();
            let server = TcpStream::connect(format!("127.0.0.1:{}", variable("CHAINTALLY_TEST_SFTP_PORT")));
            let mut server = server.await.unwrap();
            if is_first {
                let ((mut requests, mut to_client), (replies, mut to_server)) = (client.split(), server.split());
                let mut half = replies.take(1 << 14);
                tokio::select! { _ = copy(&mut requests, &mut to_server) => {} _ = copy(&mut half, &mut to_client) => {} }
            } else {
                tokio::spawn(async move { copy_bidirectional(&mut client, &mut server).await });
            }
        }
    });

    let (code, task) = shop.run_day().await;

    assert_eq!((code, &task["retry_count"]), (0, &json!(1)), "{task}");
}

#[tokio::test]
async fn a_result_replaces_the_one_before_over_each_protocol() {
    for protocol in [Protocol::Ftp, Protocol::Ftps, Protocol::Sftp] {
        let shop = Shop::on_sql(Sqlite, protocol).await;
        let strays: String = (0..600).map(|n| format!("X{n:01000},1\n")).collect();
        shop.inbox.put(FILE, format!("{LEDGER}{strays}"));
        shop.inbox.put(RESULT, "old");

        let (code, task) = shop.run_day().await;

        assert_eq!((code, shop.inbox.read(RESULT).lines().count()), (1, 603), "{task}");
        assert_eq!(shop.inbox.read(RESULT), shop.archived(&task["result_path"]));
        assert_eq!(shop.inbox.names(), [RESULT, FILE]);
    }
}

#[tokio::test]
async fn a_server_that_is_not_trusted_is_told_nothing() {
    let wrong_key = format!("* {}", fs::read_to_string(credential("client_key.pub")).unwrap());
    for (protocol, key, value, said) in [
        (Protocol::Ftps, "ca_file", json!(credential("stranger.pem")), "invalid peer certificate"),
        (
            Protocol::Ftps,
            "server",
            json!(format!("ftps://localhost:{}", variable("CHAINTALLY_TEST_FTP_PORT"))),
            "not valid for name",
        ),
        (Protocol::Sftp, "known_hosts", json!("wrong key"), "Host key verification failed"),
        (Protocol::Sftp, "known_hosts", json!("empty.db"), "Host key verification failed"),
        (Protocol::Ftp, "password", json!("hunter2"), "the login was refused"),
        (Protocol::Sftp, "password", json!("hunter2"), "Permission denied"),
    ] {
        let shop = Shop::on_sql(Sqlite, protocol).await;
        shop.write("wrong key", &wrong_key);
        shop.configure(&format!("fetch.{key}"), value);
        shop.configure("retries", 0);
        shop.inbox.put(FILE, LEDGER);

        let (code, task) = shop.run_day().await;

        assert!(code == 2 && says(&task, said) && !says(&task, "hunter2"), "{task}");
        assert_eq!(shop.inbox.names(), [FILE]);
    }
}

#[tokio::test]
async fn a_name_cannot_leave_its_folder() {
    for protocol in [Protocol::Local, Protocol::Sftp] {
        let shop = Shop::on_sql(Sqlite, protocol).await;
        shop.configure("retries", 0);
        shop.write("outside.csv", LEDGER);
        std::os::unix::fs::symlink(shop.path("outside.csv"), shop.inbox.path(FILE)).unwrap();

        assert!(shop.fails("job run shop --file-name ../outside.csv").await.contains("not a plain file name"));
        assert!(says(&shop.run_day().await.1, "only plain files are read"));
    }
}
