//! What ships beside the binary.

use std::{
    fs::{self, File},
    path::Path,
    process::Command,
};

use crate::support::{Engine, Output, Project, XPUB, assert_says};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub fn shipped(path: &str) -> String {
    fs::read_to_string(Path::new(ROOT).join(path)).unwrap()
}

/// Runs it beside the rules, and expects no complaint.
pub async fn promtool(arguments: &str, input: Option<&Path>) {
    let mut command = Command::new("promtool");
    command.args(arguments.split(' ')).current_dir(Path::new(ROOT).join("config/prometheus"));
    if let Some(input) = input {
        command.stdin(File::open(input).unwrap());
    }
    let output = Output::of(command).await;
    assert_eq!(output.code, Some(0), "promtool {arguments}: {output}");
}

#[tokio::test]
async fn each_alert_rule_passes_its_cases_and_has_a_runbook_entry() {
    promtool("check config prometheus.yml", None).await;
    promtool("test rules rules.test.yml", None).await;

    let [rules, cases, runbook] =
        ["config/prometheus/rules.yml", "config/prometheus/rules.test.yml", "docs/runbook.md"].map(shipped);
    let alerts: Vec<_> = rules.lines().filter_map(|line| line.trim().strip_prefix("- alert: ")).collect();
    let mut entries: Vec<_> = runbook.lines().filter_map(|line| line.strip_prefix("### ")).collect();
    entries.retain(|entry| entry.starts_with("Chaintally"));
    assert_eq!(alerts, entries);
    for alert in alerts {
        assert_says(&cases, &[&format!("- alertname: {alert}\n"), &format!("runbook.md#{}'", alert.to_lowercase())]);
    }
}

#[tokio::test]
async fn the_example_configuration_needs_only_its_variables_and_a_start_block() {
    let mut project = Project::empty(Engine::Postgres).await;
    let database = project.database.url.clone();
    for (name, value) in [("DATABASE_URL", database.as_str()), ("RPC_URL", &project.api.url()), ("XPUB", XPUB)] {
        project.env(name, value);
    }
    let example = shipped("config/chaintally.example.toml");
    project.write("chaintally.toml", &example);
    assert_says(&project.fails("init").await, &["start_block"]);

    project.write("chaintally.toml", example.replace("# start_block", "start_block"));
    project.ok("init").await;
    assert_says(&project.ok("status").await, &["ethereum"]);
}

#[tokio::test]
async fn bash_completes_commands_and_options() {
    let project = Project::empty(Engine::Sqlite).await;
    project.write("chaintally.bash", project.ok("completions bash").await);
    let complete = async |words: &str| {
        let script = format!(
            r#"source "$0"; COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _chaintally chaintally "${{COMP_WORDS[COMP_CWORD]}}" "${{COMP_WORDS[COMP_CWORD - 1]}}"; echo "${{COMPREPLY[@]}}""#
        );
        let mut bash = Command::new("bash");
        bash.args(["-c", &script]).arg(project.path("chaintally.bash"));
        Output::of(bash).await.stdout
    };

    assert_eq!(complete("chaintally reconc").await, "reconcile\n");
    assert_eq!(complete("chaintally events prune --keep").await, "--keep-days\n");
    for shell in ["zsh", "fish"] {
        assert_says(&project.ok(&format!("completions {shell}")).await, &["keep-days"]);
    }
}
