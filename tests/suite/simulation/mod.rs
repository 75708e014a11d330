//! The product against a chain that forks, endpoints that lag and lie, restarts and database errors.
//!
//! ```text
//! plan ─► storm ─► calm           a seed's setting; random actions with faults; the books must come right
//!           │
//!        actions ─► the product ─► network ─► faults ─► node ─► world ◄─ traffic
//!           │                                                     │
//!         books  ◄───────────────── compared with ────────────► model
//! ```
//!
//! `CHAINTALLY_SEEDS=0..10000` picks the seeds. A seed fixes every choice, but not how threads interleave.

mod actions;
mod books;
mod calm;
mod dice;
mod faults;
mod model;
mod network;
mod node;
mod plan;
mod stories;
mod storm;
mod traffic;
mod world;

use std::{env, ops::Range, panic::AssertUnwindSafe, time::Duration};

use actions::Sim;
use anyhow::{Result, anyhow};
use dice::Dice;
use futures_util::FutureExt;
use plan::Plan;
use tokio::time::timeout;

use crate::support::{Database, Engine};

/// Only a seed that hangs takes this long.
const PATIENCE: Duration = Duration::from_secs(60);

#[tokio::test]
async fn seeds_on_sqlite() {
    run_all(Engine::Sqlite, chosen_seeds(0..40)).await;
}

#[tokio::test]
async fn seeds_on_postgres() {
    run_all(Engine::Postgres, chosen_seeds(40..46)).await;
}

#[tokio::test]
async fn seeds_that_once_failed() {
    // An approved deposit that a reorg moved to before its address's cut-over.
    run_all(Engine::Sqlite, [5114]).await;
    // A top-up from before the start block, which an audit holds and a person approves.
    run_all(Engine::Sqlite, [5774, 5810]).await;
    // A reorg past finality while the cursor stood below the final block.
    run_all(Engine::Sqlite, [8133]).await;
}

fn chosen_seeds(default: Range<u64>) -> Range<u64> {
    let Ok(text) = env::var("CHAINTALLY_SEEDS") else { return default };
    let seed = |text: &str| text.parse::<u64>().expect("CHAINTALLY_SEEDS is a seed, or a range such as 0..10000");
    text.split_once("..").map_or_else(|| seed(&text)..seed(&text) + 1, |(first, end)| seed(first)..seed(end))
}

/// Tells the whole story of the first seed that fails, and the last line of the others.
async fn run_all(engine: Engine, seeds: impl IntoIterator<Item = u64>) {
    let mut failed = Vec::new();
    for seed in seeds {
        let mut dice = Dice::new(seed);
        let sim = Sim::new(seed, Plan::roll(&mut dice), Database::new(engine).await).await;
        if let Err(error) = run(&sim, &mut dice).await {
            if failed.is_empty() {
                eprintln!("{:?}\n{}", sim.plan, sim.desk().log.join("\n"));
            }
            eprintln!("seed {seed} failed: {error:#}");
            failed.push(seed);
        }
    }
    assert!(failed.is_empty(), "these seeds failed, and CHAINTALLY_SEEDS runs one again: {failed:?}");
}

async fn run(sim: &Sim, dice: &mut Dice) -> Result<()> {
    let both_parts = async {
        storm::storm(sim, dice).await?;
        calm::calm(sim).await
    };
    timeout(PATIENCE, AssertUnwindSafe(both_parts).catch_unwind()).await?.map_err(|_| anyhow!("it panicked"))?
}
