//! Addresses as they are written, in either family.
//!
//! The stages match and index by a 20-byte [`Address`]. On an EVM chain that is the address itself. In the Bitcoin
//! family it is a key, the HASH160 of the output script, and a [`ScriptAddress`] goes along wherever it is shown.

use std::{fmt, str::FromStr};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bitcoin::{
    PubkeyHash, Script, ScriptBuf, ScriptHash, WitnessProgram, WitnessVersion, base58,
    bech32::{Hrp, segwit},
    hashes::{Hash as _, hash160},
};
use strum::IntoEnumIterator;

use super::{Address, ChainId, Network};

/// An address from a person or their file. Mixed case is a checksum, and must hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TypedAddress(pub Address);

impl FromStr for TypedAddress {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let address: Address = text.parse().map_err(|_| anyhow!("an address is 0x and 40 hex digits"))?;
        let digits = &text[text.len() - 40..];
        let mixed_case = digits.contains(|c: char| c.is_ascii_lowercase()) && digits.contains(char::is_uppercase);
        ensure!(
            !mixed_case || address.to_checksum_buffer(None).as_str().ends_with(digits),
            "the checksum of {text} is wrong, so it was mistyped: copy it again"
        );
        Ok(Self(address))
    }
}

/// A standard output script, and how it is spelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScriptAddress {
    prefix: Prefix,
    length: u8,
    script: [u8; LONGEST_SCRIPT_BYTES],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Prefix {
    Base58(u8),
    Bech32(Network),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AnyAddress {
    Evm(Address),
    Script(ScriptAddress),
}

/// A witness version, and a push of 32 bytes.
const LONGEST_SCRIPT_BYTES: usize = 34;
const MISTYPED: &str = "it is not an address, or its checksum shows that it was mistyped: copy it again";

/// What an output with this script is matched by.
pub fn key_of(script: &Script) -> Address {
    Address::new(hash160::Hash::hash(script.as_bytes()).to_byte_array())
}

impl ScriptAddress {
    /// Native SegWit, for a compressed public key.
    pub fn of_public_key(network: Network, key: &[u8]) -> Self {
        Self::new(Prefix::Bech32(network), &ScriptBuf::new_p2wpkh(&bitcoin::WPubkeyHash::hash(key)))
    }

    pub fn parse_for(network: Network, text: &str) -> Result<Self> {
        let address: Self = text.parse()?;
        let (of_key, of_script) = network.base58_versions();
        let belongs = match address.prefix {
            Prefix::Base58(version) => version == of_key || of_script.contains(&version),
            Prefix::Bech32(other) => other.bech32_prefix() == network.bech32_prefix(),
        };
        ensure!(belongs, "it is an address of another network than {network}");
        Ok(address)
    }

    pub fn script(&self) -> &Script {
        Script::from_bytes(&self.script[..self.length.into()])
    }

    pub fn key(&self) -> Address {
        key_of(self.script())
    }

    /// Networks that share an xpub share its scripts, and each spells them with its own prefix.
    pub fn on(self, chain: ChainId) -> Self {
        match (self.prefix, chain.network()) {
            (Prefix::Bech32(_), Some(network)) => Self { prefix: Prefix::Bech32(network), ..self },
            _ => self,
        }
    }

    /// Litecoin has its own spelling of P2SH, and takes Bitcoin's too.
    pub fn in_own_spelling(self, chain: ChainId) -> Self {
        match chain.network().filter(|_| self.script().is_p2sh()) {
            Some(network) => Self { prefix: Prefix::Base58(network.base58_versions().1[0]), ..self },
            None => self,
        }
    }

    /// Whether the text could be bech32 of one of our networks, which unlike base58 is the same in capitals.
    pub fn looks_like_bech32(text: &[u8]) -> bool {
        let is_mixed = || text.iter().any(u8::is_ascii_lowercase) && text.iter().any(u8::is_ascii_uppercase);
        bech32_network(text).is_some() && !is_mixed()
    }

    fn new(prefix: Prefix, script: &Script) -> Self {
        let mut padded = [0; LONGEST_SCRIPT_BYTES];
        padded[..script.len()].copy_from_slice(script.as_bytes());
        Self { prefix, length: script.len() as u8, script: padded }
    }

    fn from_bech32(network: Network, text: &str) -> Result<Self> {
        let (prefix, version, program) = segwit::decode(text).ok().context(MISTYPED)?;
        ensure!(prefix.to_lowercase() == network.bech32_prefix(), MISTYPED);
        let script = ScriptBuf::new_witness_program(&WitnessProgram::new(version.try_into()?, &program)?);
        let is_standard = script.is_p2wpkh() || script.is_p2wsh() || script.is_p2tr();
        ensure!(is_standard, "it is of a SegWit version that is not in use, so anyone could spend from it");
        Ok(Self::new(Prefix::Bech32(network), &script))
    }

    fn from_base58(text: &str) -> Result<Self> {
        let bytes = (text.len() <= 40).then(|| base58::decode_check(text).ok()).flatten().context(MISTYPED)?;
        let (&version, hash) = bytes.split_first().context(MISTYPED)?;
        let mut versions = Network::iter().map(Network::base58_versions);
        let script = match hash.try_into() {
            Ok(hash) if versions.clone().any(|(of_key, _)| of_key == version) => {
                ScriptBuf::new_p2pkh(&PubkeyHash::from_byte_array(hash))
            }
            Ok(hash) if versions.any(|(_, of_script)| of_script.contains(&version)) => {
                ScriptBuf::new_p2sh(&ScriptHash::from_byte_array(hash))
            }
            _ => bail!("it is an address of neither Bitcoin nor Litecoin"),
        };
        Ok(Self::new(Prefix::Base58(version), &script))
    }
}

fn bech32_network(text: &[u8]) -> Option<Network> {
    let prefix = &text[..text.iter().take(5).position(|letter| *letter == b'1')?];
    Network::iter().find(|network| prefix.eq_ignore_ascii_case(network.bech32_prefix().as_bytes()))
}

/// Of whichever network.
impl FromStr for ScriptAddress {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        match bech32_network(text.as_bytes()) {
            // A base58 address of Litecoin may begin with "LTc1".
            Some(network) => Self::from_bech32(network, text).or_else(|error| Self::from_base58(text).or(Err(error))),
            None if text.contains("mweb1") => bail!("payments to an MWEB address are hidden, and cannot be watched"),
            None => Self::from_base58(text),
        }
    }
}

impl fmt::Display for ScriptAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let script = self.script();
        match self.prefix {
            Prefix::Base58(version) => {
                let hash = &script.as_bytes()[if script.is_p2pkh() { 3..23 } else { 2..22 }];
                base58::encode_check_to_fmt(f, &[&[version], hash].concat())
            }
            Prefix::Bech32(network) => {
                let version = script.witness_version().unwrap_or(WitnessVersion::V0).into();
                let prefix = Hrp::parse_unchecked(network.bech32_prefix());
                segwit::encode_lower_to_fmt_unchecked(f, prefix, version, &script.as_bytes()[2..])
            }
        }
    }
}

impl AnyAddress {
    /// From a stored key, and the spelling that is stored beside it in the Bitcoin family.
    pub fn new(key: Address, spelling: Option<ScriptAddress>) -> Self {
        spelling.map_or(Self::Evm(key), Self::Script)
    }

    pub fn parse_for(chain: ChainId, text: &str) -> Result<Self> {
        match chain.network() {
            Some(network) => ScriptAddress::parse_for(network, text).map(Self::Script),
            None => text.parse().map(|TypedAddress(address)| Self::Evm(address)),
        }
    }

    pub fn key(&self) -> Address {
        match self {
            Self::Evm(address) => *address,
            Self::Script(address) => address.key(),
        }
    }

    pub fn spelling(&self) -> Option<ScriptAddress> {
        match self {
            Self::Evm(_) => None,
            Self::Script(address) => Some(*address),
        }
    }
}

impl From<Address> for AnyAddress {
    fn from(address: Address) -> Self {
        Self::Evm(address)
    }
}

/// Of whichever chain.
impl FromStr for AnyAddress {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.starts_with('0') || text.bytes().all(|letter| letter.is_ascii_hexdigit()) {
            text.parse().map(|TypedAddress(address)| Self::Evm(address))
        } else {
            text.parse().map(Self::Script)
        }
    }
}

impl fmt::Display for AnyAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Evm(address) => address.fmt(f),
            Self::Script(address) => address.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From BIP173, BIP350 and the wiki's base58 examples.
    #[test]
    fn each_standard_type_has_its_script_and_keeps_its_spelling() {
        for (text, script) in [
            ("bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4", "0014751e76e8199196d454941c45d1b3a323f1433bd6"),
            (
                "tb1qrp33g0q5c5txsp9arysrx4k6zdkfs4nce4xj0gdcccefvpysxf3q0sl5k7",
                "00201863143c14c5166804bd19203356da136c985678cd4d27a1b8c6329604903262",
            ),
            (
                "bc1p0xlxvlhemja6c4dqv22uapctqupfhlxm9h8z3k2e72q4k9hcz7vqzk5jj0",
                "512079be667ef9dcbbac55a06295ce870b07029bfcdb2dce28d959f2815b16f81798",
            ),
            ("1BgGZ9tcN4rm9KBzDn7KprQz87SZ26SAMH", "76a914751e76e8199196d454941c45d1b3a323f1433bd688ac"),
            ("3P14159f73E4gFr7JterCCQh9QjiTjiZrG", "a914e9c3dd0c07aac76179ebc76a6c78d4d67c6c160a87"),
        ] {
            let address: ScriptAddress = text.parse().unwrap();
            assert_eq!((address.script().to_hex_string(), address.to_string()), (script.into(), text.into()));
        }
        let capitals: AnyAddress = "BC1QW508D6QEJXTDG4Y5R3ZARVARY0C5XW7KV8F3T4".parse().unwrap();
        assert_eq!(capitals.to_string(), "bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4");
    }

    #[test]
    fn what_is_mistyped_unsafe_or_foreign_is_refused() {
        for (text, why) in [
            ("bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t5", "mistyped"),
            ("bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kemeawh", "mistyped"),
            ("1bggz9tcn4rm9kbzdn7kprqz87sz26samh", "mistyped"),
            ("", "mistyped"),
            ("bc1zw508d6qejxtdg4y5r3zarvaryvaxxpcs", "anyone could spend"),
            ("tb1qw508d6qejxtdg4y5r3zarvary0c5xw7kxpjzsx", "another network"),
        ] {
            let error = ScriptAddress::parse_for(Network::Bitcoin, text).unwrap_err().to_string();
            assert!(error.contains(why), "{text}: {error}");
        }
        assert!(ScriptAddress::parse_for(Network::Litecoin, "1BgGZ9tcN4rm9KBzDn7KprQz87SZ26SAMH").is_err());
        assert!(ScriptAddress::parse_for(Network::Litecoin, "3P14159f73E4gFr7JterCCQh9QjiTjiZrG").is_ok());
    }
}
