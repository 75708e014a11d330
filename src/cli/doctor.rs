//! `doctor`: what each endpoint is and can do, and whether its chain could be followed. It needs no database.

use std::process::ExitCode;

use anyhow::Result;
use futures_util::future::try_join_all;
use serde::Serialize;
use serde_json::json;

use super::{
    Context,
    output::{or_dash, table},
};
use crate::{config::Chain, model::Finality, service::source_for, source::EndpointReport};

#[derive(clap::Args)]
pub struct Args {
    /// Only this chain
    #[arg(long)]
    chain: Option<String>,
}

#[derive(Serialize)]
struct Diagnosis {
    chain: String,
    endpoints: Vec<EndpointReport>,
    problems: Vec<String>,
}

/// Exits with 1 if there is a problem.
pub async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let config = context.config()?;
    let chains = match &args.chain {
        Some(name) => vec![config.chain_named(name)?],
        None => config.chains.iter().collect(),
    };
    let diagnoses = try_join_all(chains.into_iter().map(diagnose)).await?;
    let text = || diagnoses.iter().map(describe).collect::<Vec<_>>().join("\n");
    context.print(&json!({ "data": diagnoses }), text)?;
    Ok(if diagnoses.iter().all(|it| it.problems.is_empty()) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn diagnose(chain: &Chain) -> Result<Diagnosis> {
    let source = source_for(chain)?;
    let endpoints = source.inspect().await;
    let mut problems: Vec<_> = endpoints.iter().filter_map(|report| report.error.clone()).collect();
    if endpoints.iter().any(|report| report.head.is_some()) {
        let (prepared, survey) = (source.prepare().await, source.survey().await);
        let waits_for_tag = matches!(chain.finality, Finality::Finalized { .. });
        if waits_for_tag && survey.as_ref().is_ok_and(|survey| survey.finalized.is_none()) {
            problems.push("no finalized block is agreed, so nothing is credited: set confirmations to a number".into());
        }
        problems.extend([prepared.err(), survey.err()].into_iter().flatten().map(|error| error.to_string()));
        let is_listed = |name: &str| endpoints.iter().any(|report| report.name == name && report.error.is_some());
        for alert in source.alerts() {
            if !is_listed(&alert.subject) && !problems.contains(&alert.message) {
                problems.push(alert.message);
            }
        }
    }
    Ok(Diagnosis { chain: chain.name.clone(), endpoints, problems })
}

fn describe(Diagnosis { chain, endpoints, problems }: &Diagnosis) -> String {
    let header =
        ["endpoint", "chain id", "head", "finalized", "latency ms", "calls/s", "batch", "log range", "state depth"];
    let row = |it: &EndpointReport| {
        [
            format!("{chain}/{}", it.name),
            or_dash(it.chain_id),
            or_dash(it.head),
            or_dash(it.finalized),
            or_dash(it.latency_ms),
            or_dash(it.requests_per_second),
            or_dash(it.batch_calls),
            or_dash(it.log_range_blocks),
            or_dash(it.state_depth_blocks),
        ]
    };
    let mut text = table(header, endpoints.iter().map(row)) + "\n";
    for EndpointReport { name, methods, recomputes, .. } in endpoints {
        if let Some(recomputes) = recomputes {
            text += &format!("{name} serves: {}\n{name} recomputes: {recomputes}\n", methods.join(", "));
        }
    }
    text.extend(problems.iter().map(|problem| format!("problem: {problem}\n")));
    if problems.is_empty() { text + "no problem found\n" } else { text }
}
