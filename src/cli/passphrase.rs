//! Where the secret that seals the seed comes from: a passphrase, a file, or a command.
//!
//! Only the command line says which. A command named in the configuration would hand the seed to whoever can edit it.

use std::{
    env, fs,
    io::{self, IsTerminal},
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};
use zeroize::Zeroizing;

use crate::config::PASSPHRASE_VARIABLE;

pub(super) const SEED_FILE: &str = "chaintally.seed";

pub(super) enum Occasion {
    Open,
    Seal,
    Reseal,
}

pub(super) fn obtain(file: Option<&Path>, command: Option<&str>, occasion: Occasion) -> Result<Zeroizing<String>> {
    let bytes = Zeroizing::new(match (file, command) {
        (Some(path), _) => fs::read(path).with_context(|| format!("cannot read the key file {}", path.display()))?,
        (None, Some(command)) => {
            let output =
                Command::new("sh").args(["-c", command]).stdin(Stdio::inherit()).stderr(Stdio::inherit()).output()?;
            ensure!(output.status.success(), "the key command failed with {}", output.status);
            output.stdout
        }
        (None, None) => return ask(occasion),
    });
    let text = str::from_utf8(&bytes).context("a key must be text: make one with `openssl rand -hex 32`")?;
    Ok(text.trim_start_matches('\u{feff}').trim().to_owned().into())
}

fn ask(occasion: Occasion) -> Result<Zeroizing<String>> {
    let (suffix, prompt) = match occasion {
        Occasion::Open => ("", "Passphrase of the seed: "),
        Occasion::Seal => ("", "Passphrase to seal the seed with: "),
        Occasion::Reseal => ("_NEW", "New passphrase: "),
    };
    let variable = format!("{PASSPHRASE_VARIABLE}{suffix}");
    if let Ok(passphrase) = env::var(&variable) {
        return Ok(passphrase.into());
    }
    if !io::stdin().is_terminal() {
        bail!("the seed is sealed with a passphrase: set {variable}, or run this in a terminal");
    }
    let passphrase = Zeroizing::new(rpassword::prompt_password(prompt)?);
    if !matches!(occasion, Occasion::Open) {
        ensure!(
            passphrase == Zeroizing::new(rpassword::prompt_password("Once more: ")?),
            "the passphrases differ: run it again"
        );
    }
    Ok(passphrase)
}
