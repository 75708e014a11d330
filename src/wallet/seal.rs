//! The envelope that keeps a secret at rest: AES-256-GCM, under a key that Argon2id stretches from a passphrase.
//!
//! The whole header is authenticated, and its costs are bounded before any work is done with them.

use std::{
    fs::File,
    io::{Read, Write},
    ops::RangeInclusive,
    path::Path,
};

use aes_gcm::{
    Aes256Gcm, KeyInit,
    aead::{Aead, Payload},
};
use alloy::primitives::{Bytes, FixedBytes};
use anyhow::{Context, Result, anyhow, ensure};
use argon2::{Algorithm, Argon2, Params, Version};
use serde::{Deserialize, Serialize};
use tempfile::{NamedTempFile, PersistError};
use zeroize::Zeroizing;

const VERSION: u32 = 1;
const MAX_FILE_BYTES: u64 = 1 << 20;
const MIN_PASSPHRASE_CHARS: usize = 12;

/// The second recommendation of RFC 9106.
const COST: Cost = Cost { memory_kib: 64 << 10, passes: 3, lanes: 4 };
const MEMORY_KIB: RangeInclusive<u32> = (8 << 10)..=(1 << 20);
const PASSES: RangeInclusive<u32> = 1..=16;
const LANES: RangeInclusive<u32> = 1..=16;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Envelope {
    version: u32,
    argon2id: Cost,
    salt: FixedBytes<16>,
    nonce: FixedBytes<12>,
    ciphertext: Bytes,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Cost {
    memory_kib: u32,
    passes: u32,
    lanes: u32,
}

impl Envelope {
    pub fn seal(secret: &[u8], passphrase: &str) -> Result<Self> {
        check_passphrase(passphrase)?;
        Self::seal_at(COST, secret, passphrase)
    }

    fn seal_at(argon2id: Cost, secret: &[u8], passphrase: &str) -> Result<Self> {
        let (salt, nonce) = (FixedBytes(rand::random()), FixedBytes(rand::random()));
        let blank = Self { version: VERSION, argon2id, salt, nonce, ciphertext: Bytes::new() };
        let payload = Payload { msg: secret, aad: &blank.header() };
        let ciphertext = blank.cipher(passphrase)?.encrypt(&nonce.0.into(), payload)?;
        Ok(Self { ciphertext: ciphertext.into(), ..blank })
    }

    pub fn open(&self, passphrase: &str) -> Result<Zeroizing<Vec<u8>>> {
        let payload = Payload { msg: &self.ciphertext, aad: &self.header() };
        let secret = self.cipher(passphrase)?.decrypt(&self.nonce.0.into(), payload);
        secret.map(Zeroizing::new).map_err(|_| anyhow!("the passphrase is wrong, or the file was changed"))
    }

    pub fn read(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }

        let mut json = Vec::new();
        File::open(path)?.take(MAX_FILE_BYTES).read_to_end(&mut json)?;
        // Serde's own message may quote the file, and a file given by mistake may be a secret in the clear.
        let damaged = |_| anyhow!("it is damaged, or not a sealed file: restore it from a backup");
        let Versioned { version } = serde_json::from_slice(&json).map_err(damaged)?;
        ensure!(version == VERSION, "it is sealed in version {version}, which needs a newer chaintally");
        serde_json::from_slice(&json).map_err(damaged)
    }

    /// The file appears whole or not at all, readable by its owner alone, and replaces nothing.
    pub fn write_new(&self, path: &Path) -> Result<()> {
        self.write(path, |file, path| file.persist_noclobber(path))
    }

    /// After a crash the file is the old one or the new one.
    pub fn replace(&self, path: &Path) -> Result<()> {
        self.write(&path.canonicalize()?, |file, path| file.persist(path))
    }

    fn write(&self, path: &Path, persist: fn(NamedTempFile, &Path) -> Result<File, PersistError>) -> Result<()> {
        let path = std::path::absolute(path)?;
        let folder = path.parent().context("it is not a file name")?;
        let mut file = NamedTempFile::new_in(folder)?;
        writeln!(file, "{}", serde_json::to_string_pretty(self)?)?;
        file.as_file().sync_all()?;
        persist(file, &path).map_err(|refusal| refusal.error)?;
        #[cfg(unix)]
        File::open(folder)?.sync_all()?;
        Ok(())
    }

    fn header(&self) -> Vec<u8> {
        let Cost { memory_kib, passes, lanes } = self.argon2id;
        let numbers = [self.version, memory_kib, passes, lanes].map(u32::to_be_bytes);
        [b"chaintally", numbers.as_flattened(), &self.salt[..], &self.nonce[..]].concat()
    }

    fn cipher(&self, passphrase: &str) -> Result<Aes256Gcm> {
        let Cost { memory_kib, passes, lanes } = self.argon2id;
        ensure!(
            MEMORY_KIB.contains(&memory_kib) && PASSES.contains(&passes) && LANES.contains(&lanes),
            "its Argon2id costs are out of bounds, so it was changed: restore it from a backup"
        );
        let params = Params::new(memory_kib, passes, lanes, None).map_err(anyhow::Error::msg)?;
        let mut memory = Zeroizing::new(vec![argon2::Block::default(); params.block_count()]);
        let mut key = Zeroizing::new([0; 32]);
        Argon2::new(Algorithm::Argon2id, Version::V0x13, params)
            .hash_password_into_with_memory(passphrase.as_bytes(), &self.salt[..], &mut *key, &mut memory[..])
            .map_err(anyhow::Error::msg)?;
        Ok(Aes256Gcm::new((&*key).into()))
    }
}

/// Fails if `seal` would refuse it.
pub fn check_passphrase(passphrase: &str) -> Result<()> {
    ensure!(
        passphrase.chars().count() >= MIN_PASSPHRASE_CHARS,
        "the passphrase is too short to protect a wallet: use {MIN_PASSPHRASE_CHARS} characters or more"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const PASSPHRASE: &str = "correct horse battery";

    fn sealed() -> Envelope {
        Envelope::seal_at(Cost { memory_kib: 8 << 10, passes: 1, lanes: 1 }, b"secret", PASSPHRASE).unwrap()
    }

    fn refusal(envelope: &Envelope, passphrase: &str) -> String {
        envelope.open(passphrase).unwrap_err().to_string()
    }

    #[test]
    fn opens_only_with_its_passphrase() {
        let envelope = sealed();
        assert_eq!(*envelope.open(PASSPHRASE).unwrap(), b"secret");
        assert!(refusal(&envelope, "correct horse batterY").contains("passphrase is wrong"));
    }

    /// Made with the reference Argon2 and OpenSSL's AES-GCM. Files on users' disks must open for ever.
    #[test]
    fn opens_version_1_as_another_implementation_seals_it() {
        let json = r#"{
            "version": 1,
            "argon2id": {"memory_kib": 8192, "passes": 2, "lanes": 4},
            "salt": "0x000102030405060708090a0b0c0d0e0f",
            "nonce": "0x000102030405060708090a0b",
            "ciphertext": "0x553ba5e09cb0f50db19ec2cf0c56edbd15e0bdb4a67b"
        }"#;
        assert_eq!(*serde_json::from_str::<Envelope>(json).unwrap().open(PASSPHRASE).unwrap(), b"secret");
    }

    #[test]
    fn never_repeats_a_salt_or_nonce() {
        let (first, second) = (sealed(), sealed());
        assert!(first.salt != second.salt && first.nonce != second.nonce);
    }

    #[test]
    fn notices_a_change_to_any_field() {
        let changes: [fn(&mut Envelope); 7] = [
            |envelope| envelope.version += 1,
            |envelope| envelope.argon2id.memory_kib += 1,
            |envelope| envelope.argon2id.passes += 1,
            |envelope| envelope.argon2id.lanes += 1,
            |envelope| envelope.salt[0] ^= 1,
            |envelope| envelope.nonce[0] ^= 1,
            |envelope| envelope.ciphertext = envelope.ciphertext.slice(1..),
        ];
        for change in changes {
            let mut envelope = sealed();
            change(&mut envelope);
            assert!(refusal(&envelope, PASSPHRASE).contains("was changed"));
        }
    }

    #[test]
    fn refuses_costs_out_of_bounds_before_paying_them() {
        for argon2id in
            [Cost { memory_kib: u32::MAX, ..COST }, Cost { passes: u32::MAX, ..COST }, Cost { lanes: 0, ..COST }]
        {
            assert!(refusal(&Envelope { argon2id, ..sealed() }, PASSPHRASE).contains("out of bounds"));
        }
    }

    #[test]
    fn refuses_a_short_passphrase() {
        assert!(Envelope::seal(b"secret", "hunter2").unwrap_err().to_string().contains("12 characters"));
    }

    #[test]
    fn writes_a_private_file_and_never_overwrites() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("seed");
        let first = sealed();
        first.write_new(&path).unwrap();
        sealed().write_new(&path).unwrap_err();

        assert_eq!(Envelope::read(&path).unwrap().ciphertext, first.ciphertext);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
        #[cfg(unix)]
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777, 0o600);
    }

    #[test]
    fn says_why_a_file_cannot_be_read_without_quoting_it() {
        let file = NamedTempFile::new().unwrap();
        for (content, reason) in
            [(r#"{"version": 2}"#, "newer chaintally"), (r#""abandon about""#, "damaged"), ("", "damaged")]
        {
            fs::write(&file, content).unwrap();
            let message = format!("{:#}", Envelope::read(file.path()).unwrap_err());
            assert!(message.contains(reason) && !message.contains("abandon"), "{message}");
        }
    }
}
