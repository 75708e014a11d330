//! A BIP39 wallet, which is stored only sealed. The indexer needs nothing of it but the xpub.

use std::path::Path;

use anyhow::{Context, Result};
use coins_bip32::{primitives::Hint, xkeys::XPriv};
use coins_bip39::{English, Mnemonic, WordCount};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::seal::Envelope;
use crate::model::Xpub;

/// The account whose children are the deposit addresses.
const DEPOSIT_ACCOUNT: &str = "m/44'/60'/0'";

/// Wiped from memory when dropped.
pub struct Seed(Mnemonic<English>);

/// What the envelope holds. It is borrowed, so that the phrase has no copy that is not wiped.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Contents<'a> {
    phrase: &'a str,
}

impl Seed {
    /// A new wallet of 24 words.
    pub fn generate() -> Self {
        Self(Mnemonic::random(WordCount::TwentyFour, &mut rand::rand_core::UnwrapErr(rand::rngs::SysRng)))
    }

    pub fn phrase(&self) -> Zeroizing<String> {
        self.0.to_phrase()
    }

    pub fn xpub(&self) -> Result<Xpub> {
        // The hint decides the spelling: without it the key would be written as a zpub.
        let root = XPriv::root_from_seed(&self.0.to_seed(None)?[..], Some(Hint::Legacy))?;
        Xpub::new(root.derive_path(DEPOSIT_ACCOUNT)?.verify_key())
    }

    /// Writes a new file, and fails rather than replace one.
    pub fn seal(&self, path: &Path, passphrase: &str) -> Result<()> {
        // Room enough never to grow, which would leave a copy behind.
        let mut contents = Zeroizing::new(Vec::with_capacity(1024));
        serde_json::to_writer(&mut *contents, &Contents { phrase: &self.phrase() })?;
        let envelope = Envelope::seal(&contents, passphrase)?;
        envelope.write_new(path).with_context(|| format!("cannot create {}", path.display()))
    }

    pub fn open(path: &Path, passphrase: &str) -> Result<Self> {
        let contents = Envelope::read(path).and_then(|envelope| envelope.open(passphrase));
        let contents = contents.with_context(|| format!("cannot open {}", path.display()))?;
        // Parsers' messages quote their input.
        let mnemonic = serde_json::from_slice(&contents).ok().and_then(|Contents { phrase }| phrase.parse().ok());
        mnemonic.map(Self).with_context(|| format!("{} holds no wallet that this version can read", path.display()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn derives_what_other_wallets_derive_from_the_phrase() {
        let seed = Seed(format!("{}about", "abandon ".repeat(11)).parse().unwrap());
        let xpub = seed.xpub().unwrap();
        assert_eq!(xpub.address(0).unwrap().to_string(), "0x9858EfFD232B4033E47d90003D41EC34EcaEda94");
        assert_eq!(
            xpub.to_string(),
            "xpub6DCoCpSuQZB2jawqnGMEPS63ePKWkwWPH4TU45Q7LPXWuNd8TMtVxRrgjtEshuqpK3mdhaWHPFsBngh5GFZaM6si3yZdUsT8ddYM3PwnATt"
        );
    }

    #[test]
    fn each_wallet_has_24_new_words() {
        let (first, second) = (Seed::generate().phrase(), Seed::generate().phrase());
        assert_eq!(first.split(' ').count(), 24);
        assert_ne!(first, second);
    }

    #[test]
    fn survives_sealing_and_leaves_no_phrase_on_disk() {
        let folder = tempfile::tempdir().unwrap();
        let (path, seed) = (folder.path().join("seed"), Seed::generate());
        seed.seal(&path, "correct horse battery").unwrap();

        assert_eq!(Seed::open(&path, "correct horse battery").unwrap().phrase(), seed.phrase());
        let (file, opening) = (std::fs::read_to_string(&path).unwrap(), &seed.phrase()[..20]);
        assert!(!file.contains(opening) && !file.contains(&alloy::hex::encode(opening)));
    }
}
