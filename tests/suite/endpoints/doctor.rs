//! `doctor`, through the real binary.

use serde_json::json;

use super::stand_in::{number, set_error};
use crate::support::{Anvil, Engine, Port, Project, Proxy};

#[tokio::test]
async fn it_reports_each_endpoints_methods_and_limits() {
    let anvil = Anvil::start().await;
    anvil.mine(20).await;
    let (project, metered) = (Project::empty(Engine::Sqlite).await, Proxy::to(&anvil));
    project.add_chain("local", &anvil).await;
    project.set("chains.local.rpc", [anvil.url(), metered.url()]);
    metered.rewrite(|call, reply| match call["method"].as_str().unwrap() {
        "eth_getLogs" if number(&call["params"][0]["fromBlock"]) < Some(11) => {
            set_error(reply, -32600, "up to a 10 block range");
        }
        "eth_getBlockReceipts" | "debug_traceBlockByNumber" => set_error(reply, -32601, "method not found"),
        _ if call["id"].as_u64() >= Some(30) => set_error(reply, -32600, "batch too large"),
        _ => {}
    });

    let report = project.json("doctor").await;
    let facts = |at: usize| {
        let keys = ["chain_id", "head", "batch_calls", "log_range_blocks", "state_depth_blocks", "methods"];
        json!(keys.map(|key| &report["data"][0]["endpoints"][at][key]))
    };
    let all = ["eth_getBlockReceipts", "eth_getLogs", "eth_call", "debug_traceBlockByNumber"];
    assert_eq!(facts(0), json!([31_337, 20, 100, 21, 20, all]));
    assert_eq!(facts(1), json!([31_337, 20, 25, 10, 20, ["eth_getLogs", "eth_call", "trace_block"]]));
    assert!(project.ok("doctor").await.contains("no problem found"));
}

#[tokio::test]
async fn it_names_each_problem_and_fails() {
    let (anvil, foreign, closed) = (Anvil::start().await, Anvil::with(&["--chain-id", "5"]).await, Port::reserve());
    let project = Project::empty(Engine::Sqlite).await;
    project.add_chain("local", &anvil).await;
    project.set("chains.local.rpc", [anvil.url(), foreign.url(), closed.url()]);
    project.set("chains.local.assets.ETH.decimals", 6);

    let output = project.exec("doctor").await;
    let problems: Vec<_> = output.stdout.lines().filter(|line| line.starts_with("problem: ")).collect();
    assert_eq!((output.code, problems.len()), (Some(1), 3), "{output}");
    for (problem, text) in problems.iter().zip(["rpc2: serves chain 5", "refused", "18 decimals"]) {
        assert!(problem.contains(text), "{output}");
    }
}
