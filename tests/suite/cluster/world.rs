//! Three instances on a server of their own: what can be done to them, and the load that they bear meanwhile.

use std::{
    cell::Cell,
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    time::Duration,
};

use alloy::primitives::Address;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use rustix::process::Signal;
use serde_json::{Value, json};
use sqlx::AssertSqlSafe;
use tokio::time::{Instant, sleep};

use super::{following, holders, server::Server, start};
use crate::{
    events::{SECRET, receiver::Receiver},
    support::{Anvil, Port, Project, Service, ether, http_client, wait_until},
};

const CHAINS: [&str; 3] = ["local", "second", "third"];

/// What surrounds the instances: chains, a platform and its webhook.
pub struct World {
    pub project: Rc<Project>,
    nodes: [Anvil; 3],
    receiver: Receiver,
    urls: [String; 3],
    key: String,
    pace: Duration,
}

pub struct Cluster {
    pub instances: Vec<Service>,
    project: Rc<Project>,
    pub ports: [Port; 3],
    server: Server,
}

/// `pace` is the time between payments, and between an instance's looks at a chain.
pub async fn set_up(pace: Duration) -> (World, Cluster) {
    let node = async |id| Anvil::with(&["--chain-id", id, "--prune-history"]).await;
    let (server, nodes) = (Server::new().await, [node("1001").await, node("1002").await, node("1003").await]);
    let (project, receiver) = (following(server.database(), &nodes.each_ref()).await, Receiver::start().await);
    project.set("webhooks", [json!({"url": receiver.url(), "secret": SECRET})]);
    for chain in CHAINS {
        project.set(&format!("chains.{chain}.poll_interval_ms"), pace.as_millis() as u64);
    }
    let (key, ports) = (project.client("platform").await.key, [(); 3].map(|()| Port::reserve()));
    let (project, urls) = (Rc::new(project), ports.each_ref().map(Port::url));
    let mut cluster = Cluster { instances: Vec::new(), project: project.clone(), ports, server };
    for port in &cluster.ports {
        cluster.instances.push(start(&project, port).await);
    }
    cluster.wait_until_shared().await;
    (World { project, nodes, receiver, urls, key, pace }, cluster)
}

impl Cluster {
    /// Returns how long its chain went without a holder.
    pub async fn kill(&mut self, instance: usize) -> Duration {
        self.instances[instance].signal(Signal::KILL);
        let hand_over = self.wait_until_handed_over(instance).await;
        self.instances.remove(instance).finish().await;
        self.instances.insert(instance, start(&self.project, &self.ports[instance]).await);
        self.wait_until_shared().await;
        hand_over
    }

    /// Stops it inside a write, where it keeps all others from writing. Returns as `kill` does.
    pub async fn pause(&mut self, instance: usize) -> Duration {
        let (port, process) = (self.ports[instance].address.port(), &self.instances[instance]);
        // Its next heartbeat waits for these rows, with the turn to write in its hands.
        let mut gate = self.server.connect().await;
        let lock = format!("BEGIN; SELECT FROM lease WHERE holder LIKE '%:{port}' FOR UPDATE");
        let locked =
            async || sqlx::raw_sql(AssertSqlSafe(&*lock)).execute(&mut gate).await.unwrap().rows_affected() > 0;
        wait_until("it to hold a lease", locked).await;
        let at_the_gate = "pg_stat_activity WHERE wait_event = 'transactionid'";
        wait_until("it to be caught writing", async || self.project.database.count(at_the_gate).await > 0).await;
        process.signal(Signal::STOP);
        drop(gate);
        let hand_over = self.wait_until_handed_over(instance).await;
        process.signal(Signal::CONT);
        self.wait_until_shared().await;
        hand_over
    }

    pub async fn crash_database(&mut self) {
        self.server.crash();
        for instance in &self.instances {
            wait_until("it to be unready", async || instance.get("/readyz").await.status() == 503).await;
        }
        self.server.start().await;
        for instance in &self.instances {
            wait_until("it to be ready", async || instance.get("/readyz").await.status() == 200).await;
        }
        self.wait_until_shared().await;
    }

    async fn wait_until_handed_over(&self, instance: usize) -> Duration {
        let (began, port) = (Instant::now(), self.ports[instance].address.port());
        wait_until("its chain to be handed over", async || {
            let holders = holders(&self.project, "chain").await;
            holders.len() == CHAINS.len() && !holders.contains(&port)
        })
        .await;
        began.elapsed()
    }

    async fn wait_until_shared(&self) {
        let is_shared = async || BTreeSet::from_iter(holders(&self.project, "chain").await).len() == CHAINS.len();
        wait_until("each instance to follow one chain", is_shared).await;
    }
}

impl World {
    /// Issues addresses and pays them until `faults` are over. Then each payment must be credited once, and delivered.
    pub async fn under_load(&self, faults: impl Future<Output = ()>) {
        let is_over = Cell::new(false);
        let ((), payments) = tokio::join!(
            async {
                faults.await;
                is_over.set(true);
            },
            self.pay_until(&is_over)
        );
        let credits = "deposit_record WHERE status = 'credited'";
        wait_until("every credit", async || self.project.database.count(credits).await >= payments.len()).await;
        self.project.expect(&payments).await;

        let stored = BTreeSet::from_iter(self.project.database.query("SELECT id FROM local_message").await);
        let id = |event: Value| event["id"].as_str().unwrap().to_owned();
        wait_until("every event", async || stored.is_subset(&self.receiver.accepted().into_iter().map(id).collect()))
            .await;
        println!(
            "{} deposits, each credited once; {} events in {} webhooks",
            payments.len(),
            stored.len(),
            self.receiver.requests()
        );
    }

    /// Payments go on while no instance answers, to the addresses known by then.
    async fn pay_until(&self, is_over: &Cell<bool>) -> Vec<String> {
        let (mut random, http) = (StdRng::seed_from_u64(9), http_client());
        let (mut addresses, mut payments) = (BTreeMap::<String, Address>::new(), Vec::new());
        while !is_over.get() {
            let user = format!("user{}", random.random_range(0..=payments.len() / 4));
            let request = http.post(format!("{}/v1/addresses", self.urls[random.random_range(0..3)]));
            let request = request.bearer_auth(&self.key).json(&json!({"user_id": user, "chain": "local"}));
            let answer =
                async { request.timeout(Duration::from_millis(500)).send().await?.error_for_status()?.json().await };
            if let Ok::<Value, _>(issued) = answer.await {
                let address = issued["address"].as_str().unwrap().parse().unwrap();
                assert_eq!(*addresses.entry(user).or_insert(address), address);
            }
            if let Some((user, address)) = addresses.iter().nth(random.random_range(0..addresses.len().max(1))) {
                let amount = format!("0.{:06}1", payments.len());
                self.nodes[random.random_range(0..3)].pay(*address, ether(&amount)).await;
                payments.push(format!("{user} {amount} ETH credited"));
            }
            sleep(self.pace).await;
        }
        assert!(!payments.is_empty());
        payments
    }
}
