//! A BIP39 wallet, which is stored only sealed. The indexer needs nothing of it but the xpub.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use coins_bip32::{primitives::Hint, xkeys::XPriv};
use coins_bip39::{English, Mnemonic, WordCount};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::seal::Envelope;
use crate::{
    config::Chain,
    model::{ChainId, Committee, DEPOSIT_ACCOUNT, Descriptor, Xpub},
};

/// Wiped from memory when dropped.
pub struct Seed {
    mnemonic: Mnemonic<English>,
    /// Sealed with it, so that changing who approves sweeps takes the sealing key.
    pub committee: Option<Committee>,
}

/// What the envelope holds. It is borrowed, so that the phrase has no copy that is not wiped.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Contents<'a> {
    phrase: &'a str,
    committee: Option<Committee>,
}

impl Seed {
    /// A new wallet of 24 words.
    pub fn generate() -> Self {
        let mnemonic = Mnemonic::random(WordCount::TwentyFour, &mut rand::rand_core::UnwrapErr(rand::rngs::SysRng));
        Self { mnemonic, committee: None }
    }

    /// Takes English words in any case, however they are spaced or numbered.
    pub fn from_phrase(text: &str) -> Result<Self> {
        let mut phrase = Zeroizing::new(String::with_capacity(text.len() + 1));
        for word in text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()) {
            phrase.extend([word, " "]);
        }
        phrase.make_ascii_lowercase();
        // The parser's message would quote it.
        let mnemonic =
            phrase.trim_end().parse().ok().context("that is not a BIP39 phrase: check each word, and their order")?;
        Ok(Self { mnemonic, committee: None })
    }

    pub fn phrase(&self) -> Zeroizing<String> {
        self.mnemonic.to_phrase()
    }

    pub fn key(&self, path: &str) -> Result<XPriv> {
        self.root()?.derive_path(path).with_context(|| format!("{path:?} is not a derivation path"))
    }

    fn root(&self) -> Result<XPriv> {
        // The hint decides the spelling: without it the key would be written as a zpub.
        Ok(XPriv::root_from_seed(&self.mnemonic.to_seed(None)?[..], Some(Hint::Legacy))?)
    }

    pub fn xpub(&self, path: &str) -> Result<Xpub> {
        Xpub::new(self.key(path)?.verify_key())
    }

    /// The usual account of this chain's deposit addresses.
    pub fn account(&self, chain: ChainId) -> Result<Xpub> {
        let Some(network) = chain.network() else { return self.xpub(DEPOSIT_ACCOUNT) };
        let master: bitcoin::bip32::Xpub = self.root()?.verify_key().to_base58().parse()?;
        let path = network.deposit_account();
        let descriptor = Descriptor::parse(network, &self.xpub(path)?.to_string())?;
        Xpub::segwit(descriptor.with_origin(&master.fingerprint().to_string(), path)?)
    }

    /// Fails unless the chain's xpub is this seed's, at the chain's path.
    pub fn check(&self, chain: &Chain) -> Result<()> {
        let (name, path) = (&chain.name, &chain.derivation_path);
        ensure!(
            chain.xpub.as_ref().map(Xpub::fingerprint) == Some(self.xpub(path)?.fingerprint()),
            "the seed does not give the xpub of [chains.{name}] at {path}: use its seed, or correct `derivation_path`"
        );
        Ok(())
    }

    /// Writes a new file, and fails rather than replace one.
    pub fn seal(&self, path: &Path, passphrase: &str) -> Result<()> {
        self.envelope(passphrase)?.write_new(path).with_context(|| format!("cannot create {}", path.display()))
    }

    /// Replaces the file in one step.
    pub fn reseal(&self, path: &Path, passphrase: &str) -> Result<()> {
        self.envelope(passphrase)?.replace(path).with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn open(path: &Path, passphrase: &str) -> Result<Self> {
        let contents = Envelope::read(path).and_then(|envelope| envelope.open(passphrase));
        let contents = contents.with_context(|| format!("cannot open {}", path.display()))?;
        // Parsers' messages quote their input.
        let read = |Contents { phrase, committee }| Some(Self { mnemonic: phrase.parse().ok()?, committee });
        let seed = serde_json::from_slice(&contents).ok().and_then(read);
        seed.with_context(|| format!("{} holds no wallet that this version can read", path.display()))
    }

    fn envelope(&self, passphrase: &str) -> Result<Envelope> {
        // Room enough never to grow, which would leave a copy behind.
        let mut contents = Zeroizing::new(Vec::with_capacity(1024 + serde_json::to_vec(&self.committee)?.len()));
        serde_json::to_writer(&mut *contents, &Contents { phrase: &self.phrase(), committee: self.committee.clone() })?;
        Envelope::seal(&contents, passphrase)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn derives_what_other_wallets_derive_from_the_phrase() {
        let seed = Seed::from_phrase(&format!("1. {}\r\n12. About\n", "abandon  ".repeat(11))).unwrap();
        let xpub = seed.xpub(crate::model::DEPOSIT_ACCOUNT).unwrap();
        assert_eq!(xpub.address(0).unwrap().to_string(), "0x9858EfFD232B4033E47d90003D41EC34EcaEda94");
        assert_eq!(
            xpub.to_string(),
            "xpub6DCoCpSuQZB2jawqnGMEPS63ePKWkwWPH4TU45Q7LPXWuNd8TMtVxRrgjtEshuqpK3mdhaWHPFsBngh5GFZaM6si3yZdUsT8ddYM3PwnATt"
        );
    }

    #[test]
    fn a_bitcoin_account_is_bip84s() {
        let seed = Seed::from_phrase(&format!("{}about", "abandon ".repeat(11))).unwrap();
        let account = seed.account(crate::model::Network::Bitcoin.chain_id()).unwrap();
        assert!(account.to_string().starts_with("wpkh([73c5da0a/84h/0h/0h]xpub"), "{account}");
        assert_eq!(account.addresses(0..1).unwrap()[0].to_string(), "bc1qcr8te4kr609gcawutmrza0j4xv80jy8z306fyu");
    }

    /// One private key in 256 begins with a zero byte, which a careless derivation drops.
    #[test]
    fn private_and_public_derivation_agree_on_keys_with_leading_zeros() {
        use coins_bip32::xkeys::Parent;
        let seed = Seed::from_phrase(&format!("{}about", "abandon ".repeat(11))).unwrap();
        let (receiving, xpub) = (seed.key("m/44'/60'/0'/0").unwrap(), seed.xpub("m/44'/60'/0'").unwrap());
        let key = |index| AsRef::<k256::ecdsa::SigningKey>::as_ref(&receiving.derive_child(index).unwrap()).clone();
        let index = (0..).find(|index| key(*index).to_bytes()[0] == 0).unwrap();
        assert_eq!(crate::model::address_of(key(index).verifying_key().as_affine()), xpub.address(index).unwrap());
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
