//! A `[channels.NAME]` section: a partner, its keys, and what may move between us.

use std::{
    collections::BTreeMap,
    num::{NonZeroU16, NonZeroU32},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{Chain, Expanded, HttpUrl};
use crate::model::{Amount, AssetId, ChainId, check_code};

#[derive(Clone, Debug)]
pub struct Channel {
    /// The partner's id, which both sides sign and store.
    pub name: String,
    /// What the partner calls us.
    pub our_id: String,
    pub url: HttpUrl,
    pub signing_key_file: PathBuf,
    pub partner_keys_file: PathBuf,
    pub timeout: Duration,
    /// How many calls to the partner may be under way.
    pub concurrency: usize,
    /// How long a transfer may be in flight before an alert.
    pub alert_after: Duration,
    pub assets: Vec<ChannelAsset>,
}

#[derive(Clone, Debug)]
pub struct ChannelAsset {
    /// What both sides call it.
    pub code: String,
    pub chain: ChainId,
    pub id: AssetId,
    pub decimals: u8,
    /// Of one transfer, in either direction.
    pub max_amount: Amount,
    /// The most that the partner may owe us.
    pub max_owed: Amount,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Section {
    our_id: Expanded<String>,
    url: Expanded<HttpUrl>,
    signing_key_file: Expanded<PathBuf>,
    partner_keys_file: Expanded<PathBuf>,
    timeout_ms: Option<NonZeroU32>,
    concurrency: Option<NonZeroU16>,
    alert_after_seconds: Option<NonZeroU32>,
    assets: BTreeMap<String, AssetSection>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AssetSection {
    chain: String,
    /// Its symbol on that chain, unless that is the code.
    asset: Option<String>,
    max_amount: Expanded<String>,
    max_owed: Expanded<String>,
}

pub(super) fn check(
    sections: BTreeMap<String, Section>,
    book_of_record: bool,
    chains: &[Chain],
    folder: &Path,
) -> Result<Vec<Channel>> {
    ensure!(
        book_of_record || sections.is_empty(),
        "a channel needs `book_of_record = true`: set it only if users' balances are spent nowhere but in \
         chaintally, or they could be spent twice"
    );
    let check = |(name, section): (String, Section)| {
        section.check(&name, chains, folder).with_context(|| format!("[channels.{name}]"))
    };
    sections.into_iter().map(check).collect()
}

impl Section {
    fn check(self, name: &str, chains: &[Chain], folder: &Path) -> Result<Channel> {
        check_code("name", name)?;
        check_code("our_id", &self.our_id)?;
        ensure!(*self.our_id != name, "our_id and the channel's name, which is the partner's id, must differ");
        let url = self.url.expose();
        ensure!(url.path() == "/" && url.query().is_none(), "url takes no path: the protocol's paths are signed");
        let mut assets: Vec<ChannelAsset> = Vec::new();
        for (code, section) in self.assets {
            let asset = section.check(&code, chains).with_context(|| format!("assets.{code}"))?;
            let is_new = assets.iter().all(|other| (other.chain, other.id) != (asset.chain, asset.id));
            ensure!(is_new, "assets.{code} is listed under another code too: keep one");
            assets.push(asset);
        }
        Ok(Channel {
            name: name.into(),
            our_id: self.our_id.0,
            url: self.url.0,
            signing_key_file: folder.join(self.signing_key_file.0),
            partner_keys_file: folder.join(self.partner_keys_file.0),
            timeout: Duration::from_millis(self.timeout_ms.map_or(10_000, NonZeroU32::get).into()),
            concurrency: self.concurrency.map_or(64, NonZeroU16::get).into(),
            alert_after: Duration::from_secs(self.alert_after_seconds.map_or(600, NonZeroU32::get).into()),
            assets,
        })
    }
}

impl AssetSection {
    fn check(self, code: &str, chains: &[Chain]) -> Result<ChannelAsset> {
        check_code("asset code", code)?;
        let chain = chains.iter().find(|chain| chain.name == self.chain);
        let chain = chain.with_context(|| format!("no chain is named {:?}", self.chain))?;
        let asset = chain.asset_named(self.asset.as_deref().unwrap_or(code))?;
        Ok(ChannelAsset {
            code: code.into(),
            chain: chain.id,
            id: asset.id,
            decimals: asset.decimals,
            max_amount: Amount::from_decimal(&self.max_amount, asset.decimals).context("max_amount")?,
            max_owed: Amount::from_decimal(&self.max_owed, asset.decimals).context("max_owed")?,
        })
    }
}

impl Channel {
    pub fn asset(&self, code: &str) -> Option<&ChannelAsset> {
        self.assets.iter().find(|asset| asset.code == code)
    }
}
