//! The xpub of an account, and the deposit addresses that it derives.

use std::{fmt, iter::successors, ops::Range, str::FromStr, sync::LazyLock};

use anyhow::{Context, Result, anyhow, ensure};
use coins_bip32::{
    primitives::XKeyInfo,
    xkeys::{Parent, XPub},
};
use hmac::{Hmac, KeyInit, Mac};
use k256::{
    AffinePoint, ProjectivePoint, Scalar,
    ecdsa::VerifyingKey,
    elliptic_curve::{BatchNormalize, PrimeField, sec1::ToSec1Point},
};
use sha2::Sha512;

use super::{Address, AnyAddress, ChainId, Descriptor, ScriptAddress};

/// The account whose children are the deposit addresses, unless a chain says otherwise.
pub const DEPOSIT_ACCOUNT: &str = "m/44'/60'/0'";

/// The public key of an account such as m/44'/60'/0'. Users get its children 0/0, 0/1 and so on.
#[derive(Clone)]
pub struct Xpub {
    account: XPub,
    receiving: XPub,
    fingerprint: Address,
    /// In the Bitcoin family, where it may also name another branch than 0.
    descriptor: Option<Box<Descriptor>>,
}

/// For each byte of a scalar, lowest first, the generator times every value that the byte can stand for.
static MULTIPLES: LazyLock<Vec<Vec<AffinePoint>>> = LazyLock::new(|| {
    let units = successors(Some(ProjectivePoint::GENERATOR), |unit| Some((0..8).fold(*unit, |p, _| p.double())));
    let row = |unit| successors(Some(ProjectivePoint::IDENTITY), |sum| Some(*sum + unit)).take(256).collect::<Vec<_>>();
    units.take(32).map(|unit| ProjectivePoint::batch_normalize(&row(unit)[..])).collect()
});

impl Xpub {
    pub fn new(account: XPub) -> Result<Self> {
        Self::of_branch(account, account.derive_child(0)?, None)
    }

    /// Its addresses are native SegWit.
    pub fn segwit(descriptor: Descriptor) -> Result<Self> {
        let as_xpub = bitcoin::bip32::Xpub { network: bitcoin::NetworkKind::Main, ..descriptor.account };
        let account = XPub::from_base58(&as_xpub.to_string())?;
        let receiving =
            descriptor.branch.into_iter().try_fold(account, |key, step| key.derive_child((*step).into()))?;
        Self::of_branch(account, receiving, Some(descriptor.into()))
    }

    pub fn parse_for(chain: ChainId, text: &str) -> Result<Self> {
        match chain.network() {
            Some(network) => Self::segwit(Descriptor::parse(network, text)?),
            None => text.parse(),
        }
    }

    fn of_branch(account: XPub, receiving: XPub, descriptor: Option<Box<Descriptor>>) -> Result<Self> {
        let mut xpub = Self { account, receiving, fingerprint: Address::ZERO, descriptor };
        xpub.fingerprint = xpub.address(0)?;
        Ok(xpub)
    }

    pub fn descriptor(&self) -> Option<&Descriptor> {
        self.descriptor.as_deref()
    }

    fn paid_at(&self, key: &AffinePoint) -> AnyAddress {
        match &self.descriptor {
            Some(it) => {
                AnyAddress::Script(ScriptAddress::of_public_key(it.network, key.to_sec1_point(true).as_bytes()))
            }
            None => AnyAddress::Evm(address_of(key)),
        }
    }

    pub fn address(&self, index: u32) -> Result<Address> {
        let child = self.receiving.derive_child(index).with_context(|| format!("the xpub has no address {index}"))?;
        let key: &VerifyingKey = child.as_ref();
        Ok(self.paid_at(key.as_affine()).key())
    }

    /// The same as `address` gives, several times faster: a table stands in for each multiplication, and all share
    /// one inversion. That is not constant-time, and need not be, as no private key takes part.
    pub fn addresses(&self, indexes: Range<u32>) -> Result<Vec<AnyAddress>> {
        ensure!(indexes.end <= coins_bip32::BIP32_HARDEN, "the xpub has run out of indexes");
        let (parent, info): (&VerifyingKey, &XKeyInfo) = (self.receiving.as_ref(), self.receiving.as_ref());
        let keyed = Hmac::<Sha512>::new_from_slice(&info.chain_code.0)?.chain_update(parent.to_sec1_point(true));
        let child = |index: u32| {
            let digest = keyed.clone().chain_update(index.to_be_bytes()).finalize().into_bytes();
            let tweak: [u8; 32] = digest[..32].try_into()?;
            ensure!(Scalar::from_repr(tweak.into()).into_option().is_some(), "the xpub has no address {index}");
            let terms = tweak.iter().rev().zip(MULTIPLES.iter()).map(|(byte, row)| &row[usize::from(*byte)]);
            Ok(terms.fold(ProjectivePoint::from(*parent.as_affine()), |sum, term| sum + term))
        };
        let children = indexes.map(child).collect::<Result<Vec<_>>>()?;
        Ok(ProjectivePoint::batch_normalize(&children[..]).iter().map(|key| self.paid_at(key)).collect())
    }

    /// Its first address, which is the same however the xpub is spelled and reveals no other.
    pub fn fingerprint(&self) -> Address {
        self.fingerprint
    }
}

pub fn address_of(key: &AffinePoint) -> Address {
    Address::from_raw_public_key(&key.to_sec1_point(false).as_bytes()[1..])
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
        match &self.descriptor {
            Some(descriptor) => descriptor.fmt(f),
            None => f.write_str(&self.account.to_base58()),
        }
    }
}

/// An xpub links all of a platform's addresses, so it stays out of logs.
impl fmt::Debug for Xpub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<xpub>")
    }
}

#[cfg(test)]
mod tests {
    use coins_bip32::xkeys::XPriv;

    use super::*;

    #[test]
    fn a_batch_has_the_addresses_that_the_bip32_library_derives() {
        let last = coins_bip32::BIP32_HARDEN;
        for (seed, indexes) in [(1, 0..600), (2, 70_000..70_100), (3, last - 20..last)] {
            let xpub = Xpub::new(XPriv::root_from_seed(&[seed; 32], None).unwrap().verify_key()).unwrap();
            let one_by_one: Vec<AnyAddress> =
                indexes.clone().map(|index| xpub.address(index).unwrap().into()).collect();
            assert_eq!(xpub.addresses(indexes).unwrap(), one_by_one);
            assert!(xpub.addresses(last - 1..last + 1).is_err());
        }
    }
}
