//! One attempt at a task, in the process that the worker started for it.

use std::{fs, io, path::Path, thread};

use anyhow::{Result, ensure};
use rustix::process::{Pid, Signal, getpgrp, getpid, kill_process_group};
use serde_json::json;

use super::{Run, Stages, Wait, archive, record, states::Ending};
use crate::{
    config::Config,
    model::Task,
    reconcile::{Side, Verdict},
    store::{self, Store},
    window::Undecided,
};

/// Takes the task through its stages and records how that ended.
pub async fn attempt(config: &Config, store: &Store, stages: &dyn Stages, id: &str, number: u64) -> Result<()> {
    ensure!(getpgrp() == getpid(), "this command is for the service alone: use `chaintally job run`");
    end_with_parent(getpid());
    let mut task = record::find(&mut store.read().await?, id).await?;
    task.attempt = number;
    let job = config.job_named(&task.job)?;
    let outcome = async {
        let run = Run::new(config, store, job, task.clone())?;
        let outcome = through_stages(&run, stages, &mut task).await.map_err(ending);
        match &outcome {
            Err(Ending::Waits(_)) => {
                fs::remove_dir_all(&run.folder)?;
                (task.ledger_path, task.chain_path, task.result_path) = (None, None, None);
            }
            // What a failure leaves behind is the evidence for it.
            Err(_) => _ = archive::seal(&run.folder),
            Ok(()) => {}
        }
        anyhow::Ok(outcome.err().unwrap_or(Ending::Done))
    };
    let ending = outcome.await.unwrap_or_else(ending);
    record::end(store, task, ending, &job.limits).await
}

async fn through_stages(run: &Run<'_>, stages: &dyn Stages, task: &mut Task) -> Result<()> {
    let in_archive = |path: &Path| Some(archive::relative(run.config, path));

    let inputs = stages.obtain(run).await?;
    (task.ledger_path, task.chain_path) = (in_archive(&inputs.ledger), inputs.chain.as_deref().and_then(in_archive));
    let ledger = stages.parse(run, &inputs.ledger, Side::Ledger).await?;
    let chain = match &inputs.chain {
        Some(path) => Some(stages.parse(run, path, Side::Chain).await?),
        None => None,
    };
    let compared = stages.compare(run, ledger, chain).await?;
    task.chain_path = task.chain_path.take().or_else(|| in_archive(&run.chain_path()));
    let outputs = stages.export(run, &inputs, &compared).await?;
    task.result_path = outputs.last().and_then(|output| in_archive(&output.path));
    let files = archive::seal(&run.folder)?;
    run.check_still_ours(&mut run.store.read().await?).await?;
    stages.deliver(run, &outputs).await?;
    let mut report = stages.notify(run, &compared).await?;

    let day =
        store::days::run_with_reports(&mut run.store.read().await?, task.window_end, &run.report_folder()).await?;
    report.extend([
        ("run".into(), json!(day)),
        ("verdict".into(), json!(compared.summary.verdict)),
        ("folder".into(), json!(in_archive(&run.folder))),
        ("files".into(), json!(files)),
    ]);
    (task.balanced, task.report) = (Some(compared.summary.verdict != Verdict::Breaks), Some(report.into()));
    Ok(())
}

fn ending(error: anyhow::Error) -> Ending {
    match (error.downcast_ref::<Wait>(), error.downcast_ref::<Undecided>()) {
        (Some(wait), _) => Ending::Waits(wait.clone()),
        (_, Some(Undecided::NotYet(reason))) => Ending::Waits(Wait::ForWindow(reason.clone())),
        _ => Ending::Failed(format!("{error:#}")),
    }
}

/// The worker holds our standard input open. Once it is gone another instance will take over, so stop at once.
fn end_with_parent(group: Pid) {
    thread::spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        kill_process_group(group, Signal::KILL)
    });
}
