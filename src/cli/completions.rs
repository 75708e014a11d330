//! `completions`: the script that completes commands and options in a shell.

use std::io::{self, Write};

use anyhow::Result;
use clap::Command;
use clap_complete::Shell;

pub fn run(shell: Shell, mut command: Command) -> Result<()> {
    // The generator panics when it cannot write, as it would into a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "chaintally", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
