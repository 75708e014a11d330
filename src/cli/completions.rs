//! `completions`: the script that completes commands and options in a shell.

use std::io::{self, Write};

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::Cli;

pub fn run(shell: Shell) -> Result<()> {
    // The generator panics when it cannot write, as it would into a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "chaintally", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
