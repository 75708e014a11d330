//! The account behind native SegWit deposit addresses: an xpub, a zpub or a `wpkh` descriptor (BIP380).
//!
//! No message repeats the text, in case it is a secret.

use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use bitcoin::{
    NetworkKind, base58,
    bip32::{self, ChildNumber, DerivationPath, Fingerprint},
};

use super::Network;

#[derive(Clone)]
pub struct Descriptor {
    pub network: Network,
    pub account: bip32::Xpub,
    /// The master key's fingerprint and the path from it to the account, where they are known.
    pub origin: Option<(Fingerprint, DerivationPath)>,
    /// From the account to the parent of the deposit addresses.
    pub branch: DerivationPath,
}

const XPUB: [u8; 4] = 0x0488_b21e_u32.to_be_bytes();
/// xpub, zpub and Ltub.
const MAINNET_VERSIONS: [u32; 3] = [0x0488_b21e, 0x04b2_4746, 0x019d_a462];
/// tpub, vpub and ttub.
const TESTNET_VERSIONS: [u32; 3] = [0x0435_87cf, 0x045f_1cf6, 0x0436_f6e1];

impl Descriptor {
    pub fn parse(network: Network, text: &str) -> Result<Self> {
        let text = text.trim();
        let is_private = text.split(['(', ']']).any(|part| matches!(part.get(1..4), Some("prv" | "tpv")));
        ensure!(
            !is_private && !text.contains(' '),
            "that is a private key or phrase, which the indexer must never hold: give the account's xpub"
        );
        let (body, stated) = text.split_once('#').map_or((text, None), |(body, stated)| (body, Some(stated)));
        let is_intact = stated.is_none_or(|stated| checksum(body).is_some_and(|sum| sum == stated));
        ensure!(is_intact, "the descriptor's checksum is wrong, so it was mistyped: copy it again");
        let expression = match body.strip_prefix("wpkh(").and_then(|rest| rest.strip_suffix(')')) {
            Some(expression) => expression,
            None if body.contains('(') => bail!("addresses are issued as native SegWit: give a wpkh(…) descriptor"),
            None => body,
        };
        let (origin, expression) = match expression.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            Some((origin, rest)) => (Some(origin.split_once('/').unwrap_or((origin, ""))), rest),
            None => (None, expression),
        };
        let (key, branch) = match expression.split_once('/') {
            Some((key, steps)) => (key, receiving_branch(steps)?),
            None if body.contains('(') => bail!("the descriptor has one address only: end its key with /0/*"),
            None => (expression, vec![ChildNumber::Normal { index: 0 }].into()),
        };
        let descriptor = Self { network, account: account_key(network, key)?, origin: None, branch };
        match origin {
            Some((fingerprint, path)) => descriptor.with_origin(fingerprint, path),
            None => Ok(descriptor),
        }
    }

    /// Fails if the key, which knows its depth and its last step, cannot lie at this path.
    pub fn with_origin(self, fingerprint: &str, path: &str) -> Result<Self> {
        let fingerprint = fingerprint.parse().ok().context("a master key's fingerprint is 8 hex digits")?;
        let path = parse_path(path)?;
        let bip32::Xpub { depth, child_number, .. } = self.account;
        ensure!(
            path.len() == usize::from(depth) && path.into_iter().last().is_none_or(|last| *last == child_number),
            "the key is {depth} steps below its master, the last being {child_number}, so it is not that of m/{path}: \
             correct its derivation path"
        );
        Ok(Self { origin: Some((fingerprint, path)), ..self })
    }
}

fn account_key(network: Network, text: &str) -> Result<bip32::Xpub> {
    const NO_KEY: &str = "that is not an xpub, a zpub or a descriptor: copy all of it again";
    let bytes = (text.len() <= 112).then(|| base58::decode_check(text).ok()).flatten().context(NO_KEY)?;
    let (version, rest) = bytes.split_first_chunk().context(NO_KEY)?;
    let mut key = bip32::Xpub::decode(&[&XPUB, rest].concat()).ok().context(NO_KEY)?;
    let version = u32::from_be_bytes(*version);
    if TESTNET_VERSIONS.contains(&version) {
        ensure!(!network.is_mainnet(), "that is a test network's key, and {network} holds real funds");
    } else {
        ensure!(MAINNET_VERSIONS.contains(&version), "that key's wallet is not native SegWit: give a zpub or an xpub");
    }
    key.network = if network.is_mainnet() { NetworkKind::Main } else { NetworkKind::Test };
    Ok(key)
}

/// Of a pair such as `<0;1>`, the first is for receiving and the second for change.
fn receiving_branch(steps: &str) -> Result<DerivationPath> {
    let steps = steps.strip_suffix('*').context("the descriptor's path must end with an unhardened /*")?;
    let firsts = steps.split_terminator('/').filter_map(|step| step.trim_start_matches('<').split(';').next());
    let branch = parse_path(&firsts.collect::<Vec<_>>().join("/"))?;
    ensure!(branch.into_iter().all(ChildNumber::is_normal), "a hardened step after the key needs the private key");
    Ok(branch)
}

fn parse_path(text: &str) -> Result<DerivationPath> {
    text.replace('H', "h").parse().ok().context("a derivation path looks like m/84'/0'/0'")
}

/// BIP380's, written here to spare a large dependency: miniscript.
/// Absent if the text has a character that no descriptor may have.
fn checksum(text: &str) -> Option<String> {
    const INPUT: &str =
        "0123456789()[],'/*abcdefgh@:$%{}IJKLMNOPQRSTUVWXYZ&+-.;<=>?!^_|~ijklmnopqrstuvwxyzABCDEFGH`#\"\\ ";
    const OUTPUT: &[u8] = b"qpzry9x8gf2tvdw0s3jn54khce6mua7l";
    const GENERATOR: [u64; 5] = [0xf5_dee5_1989, 0xa9_fdca_3312, 0x1b_ab10_e32d, 0x37_06b1_677a, 0x64_4d62_6ffd];
    let positions: Vec<u64> = text.chars().map(|c| Some(INPUT.find(c)? as u64)).collect::<Option<_>>()?;
    let symbols = positions.chunks(3).flat_map(|three| {
        let groups = three.iter().fold(0, |groups, position| groups * 3 + (position >> 5));
        three.iter().map(|position| position & 31).chain([groups])
    });
    let step = |sum: u64, symbol: u64| {
        let terms = GENERATOR.iter().zip(35..).filter(|(_, bit)| sum >> bit & 1 == 1);
        terms.fold((sum & 0x7_ffff_ffff) << 5 ^ symbol, |sum, (term, _)| sum ^ term)
    };
    let sum = symbols.chain([0; 8]).fold(1, step) ^ 1;
    Some((0..8).rev().map(|place| char::from(OUTPUT[(sum >> (5 * place) & 31) as usize])).collect())
}

impl fmt::Display for Descriptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps = |path: &DerivationPath| path.into_iter().map(|step| format!("/{step:#}")).collect::<String>();
        let origin = self.origin.as_ref().map(|(master, path)| format!("[{master}{}]", steps(path)));
        let body = format!("wpkh({}{}{}/*)", origin.unwrap_or_default(), self.account, steps(&self.branch));
        write!(f, "{body}#{}", checksum(&body).ok_or(fmt::Error)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Xpub;

    /// BIP84's account, of "abandon … about".
    const ZPUB: &str = "zpub6rFR7y4Q2AijBEqTUquhVz398htDFrtymD9xYYfG1m4wAcvPhXNfE3EfH1r1ADqtfSdVCToUG868RvUUkgDKf31mGDtKsAYz2oz2AGutZYs";
    const RECEIVING: [&str; 2] =
        ["bc1qcr8te4kr609gcawutmrza0j4xv80jy8z306fyu", "bc1qnjg0jd8228aq7egyzacy8cys3knf9xvrerkf9g"];

    fn addresses(text: &str) -> Result<Vec<String>> {
        let xpub = Xpub::segwit(Descriptor::parse(Network::Bitcoin, text)?)?;
        Ok(xpub.addresses(0..2)?.iter().map(ToString::to_string).collect())
    }

    #[test]
    fn bip84s_vectors_hold_however_the_account_is_spelled() {
        let plain = Descriptor::parse(Network::Bitcoin, ZPUB).unwrap();
        let (xpub, whole) = (plain.account, plain.with_origin("73c5da0a", "m/84'/0'/0'").unwrap());
        for text in [
            ZPUB.into(),
            xpub.to_string(),
            whole.to_string(),
            format!("[73c5da0a/84'/0'/0']{ZPUB}"),
            format!("wpkh([73c5da0a/84h/0h/0h]{xpub}/<0;1>/*)"),
        ] {
            assert_eq!(addresses(&text).unwrap(), RECEIVING, "{text}");
        }
        let change = addresses(&format!("wpkh({xpub}/1/*)")).unwrap();
        assert_eq!(change[0], "bc1q8c6fshw2dlwun7ekn9qwf37cu2rn755upcp6el");
    }

    #[test]
    fn the_checksum_is_bip380s() {
        assert_eq!(checksum("raw(deadbeef)").unwrap(), "89f8spxm");
    }

    #[test]
    fn what_would_give_other_addresses_than_the_wallets_is_refused() {
        let testnet = Descriptor::parse(Network::BitcoinRegtest, ZPUB).unwrap().account.to_string();
        let ypub = [&0x049d_7cb2_u32.to_be_bytes(), &base58::decode_check(ZPUB).unwrap()[4..]].concat();
        for (text, why) in [
            (format!("wpkh({ZPUB}/0/*)#qqqqqqqq"), "checksum"),
            (format!("tr({ZPUB}/0/*)"), "wpkh"),
            (format!("wpkh({ZPUB})"), "one address"),
            (format!("wpkh({ZPUB}/0h/*)"), "hardened"),
            (format!("wpkh({ZPUB}/0/*h)"), "unhardened"),
            (format!("wpkh([73c5da0a/84h/0h/1h]{ZPUB}/0/*)"), "derivation path"),
            (format!("wpkh([73c5da0a/84h/0h/0h]{}/0/*)", ZPUB.replace("zpub", "zprv")), "private key"),
            (base58::encode_check(&ypub), "not native SegWit"),
            (testnet, "real funds"),
            (ZPUB[1..].into(), "copy all"),
        ] {
            let error = addresses(&text).unwrap_err().to_string();
            assert!(error.contains(why) && !error.contains(&ZPUB[9..30]), "{text}: {error}");
        }
    }
}
