//! The commands that open the sealed seed in order to look after it.

use std::{
    collections::BTreeMap,
    io::{self, IsTerminal, Read},
    path::PathBuf,
};

use anyhow::{Context as _, Result, ensure};
use serde_json::json;
use zeroize::Zeroizing;

use crate::{
    cli::{
        Context,
        context::act,
        passphrase::{self, Occasion, SEED_FILE},
    },
    model::{Committee, DEPOSIT_ACCOUNT, Hash, TypedAddress},
    store, sweep,
    wallet::seed::Seed,
};

const MAX_PHRASE_BYTES: usize = 4_096;

/// Without a key file or command, the passphrase is read from CHAINTALLY_PASSPHRASE or asked for.
#[derive(clap::Args)]
pub struct Sealing {
    /// The sealed seed [default: chaintally.seed beside the configuration]
    #[arg(long, value_name = "FILE")]
    seed: Option<PathBuf>,
    /// A file that holds the sealing key
    #[arg(long, value_name = "FILE", conflicts_with = "key_command")]
    key_file: Option<PathBuf>,
    /// A shell command that prints the sealing key, such as one that asks a KMS
    #[arg(long, value_name = "COMMAND")]
    key_command: Option<String>,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Seal an existing BIP39 phrase, read from the terminal or standard input
    Import(Sealing),
    /// Seal the seed under a new key. A new passphrase is read from CHAINTALLY_PASSPHRASE_NEW or asked for
    Rotate {
        #[command(flatten)]
        sealing: Sealing,
        #[arg(long, value_name = "FILE", conflicts_with = "new_key_command")]
        new_key_file: Option<PathBuf>,
        #[arg(long, value_name = "COMMAND")]
        new_key_command: Option<String>,
    },
    /// Print the xpub for a chain's `derivation_path`
    Xpub {
        #[command(flatten)]
        sealing: Sealing,
        #[arg(long, default_value = DEPOSIT_ACCOUNT)]
        path: String,
    },
}

#[derive(clap::Args)]
pub struct Approvers {
    #[command(flatten)]
    sealing: Sealing,
    /// How many of them must sign
    #[arg(long, value_name = "M")]
    threshold: usize,
    /// All of them; they replace any earlier set
    #[arg(value_name = "NAME=ADDRESS", required = true)]
    approvers: Vec<String>,
    /// Why, for the log of manual acts
    #[arg(long, default_value = "not given")]
    reason: String,
}

impl Sealing {
    pub fn path(&self, context: &Context) -> PathBuf {
        self.seed.clone().unwrap_or_else(|| context.config_path.with_file_name(SEED_FILE))
    }

    /// The seed, and the key that opened it.
    pub fn open(&self, context: &Context) -> Result<(Seed, Zeroizing<String>)> {
        let path = self.path(context);
        ensure!(
            path.exists(),
            "there is no {}: name it with --seed, or run `chaintally sweep key import`",
            path.display()
        );
        let key = self.key(Occasion::Open)?;
        Ok((Seed::open(&path, &key)?, key))
    }

    fn key(&self, occasion: Occasion) -> Result<Zeroizing<String>> {
        passphrase::obtain(self.key_file.as_deref(), self.key_command.as_deref(), occasion)
    }
}

pub fn run(command: Command, context: &Context) -> Result<()> {
    match command {
        Command::Import(sealing) => {
            let (path, seed) = (sealing.path(context), Seed::from_phrase(&read_phrase()?)?);
            if context.config_path.exists() {
                context
                    .config()?
                    .chains
                    .iter()
                    .filter(|chain| chain.has_sweeper())
                    .try_for_each(|chain| seed.check(chain))?;
            }
            seed.seal(&path, &sealing.key(Occasion::Seal)?)?;
            let xpub = seed.xpub(DEPOSIT_ACCOUNT)?.to_string();
            context.print(&json!({ "seed": path, "xpub": xpub }), || {
                format!("Sealed in {}. Its xpub is\n{xpub}", path.display())
            })
        }
        Command::Rotate { sealing, new_key_file, new_key_command } => {
            let (path, (seed, _)) = (sealing.path(context), sealing.open(context)?);
            seed.reseal(
                &path,
                &passphrase::obtain(new_key_file.as_deref(), new_key_command.as_deref(), Occasion::Reseal)?,
            )?;
            context.print(&json!({ "seed": path }), || {
                "Sealed under the new key. Older copies still open with the old one.".into()
            })
        }
        Command::Xpub { sealing, path } => {
            let xpub = sealing.open(context)?.0.xpub(&path)?.to_string();
            context.print(&json!({ "path": path, "xpub": xpub }), || xpub.clone())
        }
    }
}

pub async fn set_approvers(args: Approvers, context: &Context) -> Result<()> {
    let mut approvers = BTreeMap::new();
    for approver in &args.approvers {
        let (name, address) =
            approver.split_once('=').filter(|(name, _)| !name.is_empty()).context("write each as NAME=ADDRESS")?;
        let TypedAddress(address) = address.parse().with_context(|| format!("approver {name}"))?;
        ensure!(approvers.insert(name.to_owned(), address).is_none(), "{name} is named twice");
    }
    // A new deployment id voids whatever an earlier set has signed.
    let committee = Committee { deployment: Hash::new(rand::random()), threshold: args.threshold, approvers };
    sweep::mandate::check_committee(&committee)?;

    let ((config, store), act) = (context.open().await?, act(&args.reason)?);
    let (mut seed, key) = args.sealing.open(context)?;
    config.chains.iter().filter(|chain| chain.has_sweeper()).try_for_each(|chain| seed.check(chain))?;
    seed.committee = Some(committee.clone());
    seed.reseal(&args.sealing.path(context), &key)?;

    let gas_wallet = sweep::gas_wallet(&seed)?;
    let mut tx = store.write().await?;
    store::sweeps::save_setup(&mut tx, gas_wallet, &committee).await?;
    store::acts::record(&mut tx, &act, "sweep.approvers", &serde_json::to_string(&committee)?).await?;
    tx.commit().await?;
    context.print(&json!({ "gas_wallet": gas_wallet.to_string(), "committee": committee }), || {
        let (threshold, all) = (committee.threshold, committee.approvers.len());
        format!(
            "{threshold} of {all} approvers must sign. Fund the gas wallet {gas_wallet}, and restart any `sweep run`."
        )
    })
}

fn read_phrase() -> Result<Zeroizing<String>> {
    if io::stdin().is_terminal() {
        return Ok(rpassword::prompt_password("Recovery phrase: ")?.into());
    }
    // Room enough never to grow, which would leave a copy behind.
    let mut phrase = Zeroizing::new(String::with_capacity(2 * MAX_PHRASE_BYTES));
    io::stdin().take(MAX_PHRASE_BYTES as u64).read_to_string(&mut phrase).context("cannot read the phrase")?;
    Ok(phrase)
}
