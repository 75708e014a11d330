//! Several instances on one database, and what may befall that database.

mod backup;
mod moving;
mod relay;
mod server;
mod takeover;
// These read /proc, and set limits on other processes.
#[cfg(target_os = "linux")]
mod faults;
#[cfg(target_os = "linux")]
mod full_disk;
#[cfg(target_os = "linux")]
mod world;

use crate::support::{Anvil, Database, Port, Project, Service, wait_until};

/// Starts `run` on this port. PostgreSQL knows its connections by that number.
async fn start(project: &Project, port: &Port) -> Service {
    project.set("api.listen", port.address);
    let mut run = project.command("run");
    run.env("PGAPPNAME", port.address.port().to_string());
    Service::spawn(run, port.url()).listening().await
}

/// Initialised, with a chain for each node. The first is "local".
async fn following(database: Database, nodes: &[&Anvil]) -> Project {
    let project = Project::on(database);
    for (name, anvil) in ["local", "second", "third"].into_iter().zip(nodes) {
        project.add_chain(name, anvil).await;
        project.set(&format!("chains.{name}.traces"), "off");
    }
    project.ok("init").await;
    project
}

/// The ports of the instances that hold the live leases of a kind, in order of subject.
async fn holders(project: &Project, kind: &str) -> Vec<u16> {
    let holders =
        project.database.query(&format!("SELECT holder FROM live_lease WHERE kind = '{kind}' ORDER BY subject")).await;
    holders.iter().filter_map(|holder| holder.rsplit(':').next()?.parse().ok()).collect()
}

/// Waits until the instance on this port holds the only chain.
async fn wait_until_held_by(project: &Project, port: &Port) {
    let look = async || holders(project, "chain").await == [port.address.port()];
    wait_until("the chain to change hands", look).await;
}
