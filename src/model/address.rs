//! Addresses as people give them: typed out, or as the xpub that derives them.

use std::{fmt, str::FromStr};

use anyhow::{Context, Result, anyhow, ensure};
use coins_bip32::xkeys::{Parent, XPub};
use k256::ecdsa::VerifyingKey;

use super::Address;

/// An address from a person or their file. Mixed case is a checksum, and must hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TypedAddress(pub Address);

/// The public key of an account such as m/44'/60'/0'. Users get its children 0/0, 0/1 and so on.
#[derive(Clone)]
pub struct Xpub {
    account: XPub,
    receiving: XPub,
}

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

impl Xpub {
    pub fn new(account: XPub) -> Result<Self> {
        Ok(Self { account, receiving: account.derive_child(0)? })
    }

    pub fn address(&self, index: u32) -> Result<Address> {
        let child = self.receiving.derive_child(index).with_context(|| format!("the xpub has no address {index}"))?;
        let key: &VerifyingKey = child.as_ref();
        Ok(Address::from_raw_public_key(&key.to_sec1_point(false).as_bytes()[1..]))
    }

    /// Its first address, which is the same however the xpub is spelled and reveals no other.
    pub fn fingerprint(&self) -> Result<Address> {
        self.address(0)
    }
}

impl FromStr for Xpub {
    type Err = anyhow::Error;

    /// No message repeats the text, in case it is a secret.
    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let raw_key = text.parse::<super::Hash>().is_ok();
        ensure!(
            text.get(1..4) != Some("prv") && !raw_key && !text.contains(' '),
            "that is a private key or phrase, which the indexer must never hold: give the account's xpub"
        );
        let account = XPub::from_base58(text);
        Self::new(account.map_err(|_| anyhow!("that is not an xpub: copy all 111 characters of it again"))?)
    }
}

impl fmt::Display for Xpub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.account.to_base58())
    }
}

/// An xpub links all of a platform's addresses, so it stays out of logs.
impl fmt::Debug for Xpub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<xpub>")
    }
}
