//! Three instances under load, while they are killed and paused and their database crashes.
//! That is done once, or again and again for `CHAINTALLY_SOAK_MINUTES`, which shows whether anything leaks.

use std::{env, fs, time::Duration};

use tokio::time::{Instant, sleep};

use super::world::{Cluster, set_up};
use crate::support::Project;

/// What one instance holds.
#[derive(Clone, Copy, Debug)]
struct Sample {
    resident_kib: u64,
    descriptors: u64,
    connections: u64,
    tasks: u64,
}

/// The first instance is paused but never killed, so that it has all the time to leak.
#[tokio::test]
async fn three_instances_credit_each_deposit_once_through_kills_pauses_and_database_crashes() {
    let minutes: u64 = env::var("CHAINTALLY_SOAK_MINUTES").map_or(0, |minutes| minutes.parse().unwrap());
    let (world, mut cluster) = set_up(Duration::from_millis(if minutes > 0 { 1000 } else { 150 })).await;
    let (began, mut samples) = (Instant::now(), Vec::new());
    let faults = async {
        while samples.is_empty() || began.elapsed().as_secs() < minutes * 60 {
            let killed = cluster.kill(1 + samples.len() % 2).await;
            let paused = cluster.pause(samples.len() % 3).await;
            cluster.crash_database().await;
            if minutes > 0 {
                sleep(Duration::from_secs(20)).await;
            }
            let sample = sample(&cluster, &world.project).await;
            println!(
                "{:>4} s: hand-over in {killed:.1?} killed, {paused:.1?} paused; {sample:?}",
                began.elapsed().as_secs()
            );
            samples.push(sample);
        }
    };
    world.under_load(faults).await;

    assert!(samples.iter().all(|sample| (1..=10).contains(&sample.connections)), "connections leak");
    if minutes > 0 {
        assert_no_growth(&samples);
    }
}

fn assert_no_growth(samples: &[Sample]) {
    // The first third is for warming up. A leak of one a round would show in the lowest of the last third.
    let (middle, last) = (&samples[samples.len() / 3..=samples.len() * 2 / 3], &samples[samples.len() * 2 / 3..]);
    let growth = |of: fn(&Sample) -> u64| {
        last.iter().map(of).min().unwrap().saturating_sub(middle.iter().map(of).min().unwrap())
    };
    assert!(growth(|sample| sample.resident_kib) < 8 * 1024, "memory grows");
    assert!(growth(|sample| sample.descriptors) < 6, "descriptors leak");
    assert!(growth(|sample| sample.tasks) < 6, "tasks leak");
}

async fn sample(cluster: &Cluster, project: &Project) -> Sample {
    let (instance, port) = (&cluster.instances[0], cluster.ports[0].address.port());
    let process = format!("/proc/{}", instance.pid().as_raw_nonzero());
    let status = fs::read_to_string(format!("{process}/status")).unwrap();
    let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next());
    Sample {
        resident_kib: resident.unwrap().parse().unwrap(),
        descriptors: fs::read_dir(format!("{process}/fd")).unwrap().count() as u64,
        connections: project.database.count(&format!("pg_stat_activity WHERE application_name = '{port}'")).await
            as u64,
        tasks: instance.metric("chaintally_runtime_tasks", "").await.unwrap() as u64,
    }
}
