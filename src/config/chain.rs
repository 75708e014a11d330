//! A `[chains.NAME]` section, completed from the chain's profile.

use std::{
    collections::{BTreeMap, HashSet},
    num::{NonZeroU32, NonZeroUsize},
    path::Path,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use toml::Spanned;

use super::{
    asset::{self, Asset},
    endpoint::{self, Endpoint},
    sweep::{self, Sweeping},
    text::{Expanded, Secret, line_at},
};
use crate::{
    model::{
        Address, AssetId, ChainId, DEPOSIT_ACCOUNT, Descriptor, Finality, Network, Refusal, SourceMode, TypedAddress,
        Xpub,
    },
    profile::Profile,
};

#[derive(Clone, Debug)]
pub struct Chain {
    pub name: String,
    pub id: ChainId,
    pub profile: Option<&'static Profile>,
    /// In order of priority.
    pub endpoints: Vec<Endpoint>,
    /// How many endpoints must agree even when others cannot be reached.
    pub quorum: Option<NonZeroUsize>,
    pub start_block: u64,
    pub finality: Finality,
    pub traces: Traces,
    pub source: SourceMode,
    pub xpub: Option<Xpub>,
    /// Where in the seed the xpub is.
    pub derivation_path: String,
    /// Whose native payments are gas top-ups.
    pub house_senders: Vec<Address>,
    pub poll_interval: Duration,
    /// How old its head may be before an endpoint that lags the others leaves the quorum.
    pub stale_after: Duration,
    /// Absent when `run` does not audit.
    pub audit_interval: Option<Duration>,
    pub sweep: Sweeping,
    pub assets: Vec<Asset>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Traces {
    #[default]
    Auto,
    Off,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Section {
    chain_id: Option<ChainId>,
    network: Option<Network>,
    rpc: Vec<endpoint::Entry>,
    quorum: Option<NonZeroUsize>,
    start_block: u64,
    confirmations: Option<Confirmations>,
    #[serde(default)]
    traces: Traces,
    #[serde(default)]
    source: SourceMode,
    xpub: Option<Spanned<Expanded<Secret>>>,
    derivation_path: Option<String>,
    master_fingerprint: Option<Expanded<String>>,
    #[serde(default)]
    sweep: sweep::Section,
    #[serde(default)]
    house_senders: Vec<Expanded<TypedAddress>>,
    poll_interval_ms: Option<NonZeroU32>,
    stale_after_seconds: Option<NonZeroU32>,
    audit_interval_seconds: Option<u32>,
    #[serde(default)]
    assets: BTreeMap<String, asset::Section>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "confirmations must be a number from 1 up, or \"finalized\"")]
enum Confirmations {
    Depth(NonZeroU32),
    Tag(Tag),
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Tag {
    Finalized,
}

impl Chain {
    /// Whether the sweeper signs for its addresses. In the Bitcoin family an outside signer does.
    pub fn has_sweeper(&self) -> bool {
        self.xpub.is_some() && self.id.network().is_none()
    }

    /// Whether native payments made by contracts are meant to be seen as they are mined.
    pub fn wants_internal_payments(&self) -> bool {
        self.traces == Traces::Auto && self.asset(AssetId::Native).is_some()
    }

    /// Whether a tracer is looked for. Traces cannot be read without the receipts.
    pub fn wants_traces(&self) -> bool {
        self.wants_internal_payments() && self.source == SourceMode::Receipts
    }

    pub fn asset(&self, id: AssetId) -> Option<&Asset> {
        self.assets.iter().find(|asset| asset.id == id)
    }

    pub fn asset_named(&self, symbol: &str) -> Result<&Asset, Refusal> {
        let asset = self.assets.iter().find(|asset| asset.symbol == symbol);
        asset.ok_or_else(|| Refusal::Invalid(format!("{} lists no asset {symbol:?}", self.name)))
    }
}

impl Section {
    /// `text` is the whole file's.
    pub(super) fn check(self, name: &str, folder: &Path, text: &str) -> Result<Chain> {
        let id = match (self.chain_id, self.network) {
            (Some(id), None) => id,
            (None, Some(network)) => network.chain_id(),
            _ => bail!("give either the `chain_id` of an EVM chain, or a `network` such as \"bitcoin\""),
        };
        let profile = Profile::of(id);
        let usual_path = id.network().map_or(DEPOSIT_ACCOUNT, Network::deposit_account);
        let derivation_path = self.derivation_path.as_deref().unwrap_or(usual_path).to_owned();
        let xpub = self.xpub.as_ref().map(|key| {
            let on_line = || format!("line {}", line_at(text, key.span().start));
            self.account(id, key.get_ref().expose(), &derivation_path).with_context(on_line)
        });
        let xpub = xpub.transpose()?;
        let endpoints = self.rpc.into_iter().enumerate().map(|(at, entry)| entry.into_endpoint(at, folder));
        let endpoints: Vec<_> = endpoints.collect::<Result<_>>()?;
        check_endpoints(&endpoints, self.quorum)?;

        let mut assets: Vec<Asset> = Vec::new();
        for (symbol, section) in self.assets {
            assets.push(section.check(&symbol).with_context(|| format!("asset {symbol}"))?);
        }
        check_assets(name, &assets, profile)?;

        let tag_alone = Finality::Finalized { min_depth: 1 };
        let finality = match self.confirmations {
            Some(Confirmations::Depth(depth)) => Finality::Depth(depth.get().into()),
            Some(Confirmations::Tag(Tag::Finalized)) => profile.map_or(tag_alone, Profile::finalized),
            None => profile.map_or(tag_alone, Profile::default_finality),
        };
        let block_time_ms = profile.map_or(4_000, |profile| profile.block_time_ms);
        let poll_interval_ms =
            self.poll_interval_ms.map_or((block_time_ms / 4).clamp(250, 2_000), |ms| ms.get().into());
        let stale_after_seconds = self.stale_after_seconds.map_or((block_time_ms / 100).max(60), |s| s.get().into());
        let audit_interval = Duration::from_secs(self.audit_interval_seconds.unwrap_or(86_400).into());
        let chain = Chain {
            name: name.into(),
            id,
            profile,
            endpoints,
            quorum: self.quorum,
            start_block: self.start_block,
            finality,
            traces: if id.network().is_some() { Traces::Off } else { self.traces },
            source: self.source,
            xpub,
            derivation_path,
            sweep: self.sweep.check(profile.map_or(0, |profile| profile.min_priority_fee_gwei)).context("sweep")?,
            house_senders: self.house_senders.into_iter().map(|sender| sender.0.0).collect(),
            poll_interval: Duration::from_millis(poll_interval_ms),
            stale_after: Duration::from_secs(stale_after_seconds),
            audit_interval: Some(audit_interval).filter(|interval| !interval.is_zero()),
            assets,
        };
        if id.network().is_some() {
            check_bitcoin_family(&chain)?;
        }
        Ok(chain)
    }

    fn account(&self, chain: ChainId, key: &str, path: &str) -> Result<Xpub> {
        let Some(network) = chain.network() else {
            ensure!(self.master_fingerprint.is_none(), "master_fingerprint is for Bitcoin and Litecoin: remove it");
            return key.parse();
        };
        let descriptor = Descriptor::parse(network, key)?;
        ensure!(
            descriptor.origin.is_none() || (self.master_fingerprint.is_none() && self.derivation_path.is_none()),
            "the descriptor says where its key is from: remove master_fingerprint and derivation_path"
        );
        Xpub::segwit(match &self.master_fingerprint {
            Some(master) => descriptor.with_origin(master, path)?,
            None => descriptor,
        })
    }
}

/// Refuses the settings that would have no effect there.
fn check_bitcoin_family(chain: &Chain) -> Result<()> {
    let [Asset { id: AssetId::Native, decimals: Network::DECIMALS, policy, sweep_above, sweep_max_fee, .. }] =
        &chain.assets[..]
    else {
        bail!("list the coin alone, with decimals = 8 and no contract")
    };
    ensure!(matches!(chain.finality, Finality::Depth(_)), "no block is ever finalized: set confirmations to a number");
    ensure!(chain.source != SourceMode::Logs, "this network has no logs: remove `source`");
    ensure!(
        chain.house_senders.is_empty() && policy.max_from_address.is_none(),
        "a payment on this network has no one sender: remove house_senders and max_from_address"
    );
    ensure!(
        sweep_above.is_none() && sweep_max_fee.is_none(),
        "this network is swept with `sweep plan`: remove sweep_above and sweep_max_fee"
    );
    Ok(())
}

fn check_endpoints(endpoints: &[Endpoint], quorum: Option<NonZeroUsize>) -> Result<()> {
    ensure!(!endpoints.is_empty(), "rpc is empty: list at least one URL");
    let (mut names, mut urls) = (HashSet::new(), HashSet::new());
    for Endpoint { name, url, .. } in endpoints {
        ensure!(names.insert(name), "two endpoints are named {name:?}: rename one");
        ensure!(urls.insert(url.expose()), "{name} repeats an earlier URL and would vote twice: remove it");
    }
    let listed = endpoints.len();
    ensure!(
        quorum.is_none_or(|quorum| quorum.get() <= listed),
        "quorum is more than the {listed} listed in rpc: lower it, or list more endpoints"
    );
    Ok(())
}

fn check_assets(chain: &str, assets: &[Asset], profile: Option<&Profile>) -> Result<()> {
    let (symbol, decimals) = profile.map_or(("ETH", 18), |profile| (&profile.native_symbol, profile.native_decimals()));
    ensure!(!assets.is_empty(), "no asset is listed: add [chains.{chain}.assets.{symbol}] with decimals = {decimals}");
    let mut symbols = BTreeMap::new();
    for Asset { id, symbol, .. } in assets {
        match (symbols.insert(*id, symbol), id) {
            (None, _) => {}
            (Some(first), AssetId::Native) => {
                bail!("neither {first} nor {symbol} has a contract, and only one is the native coin: add the contract")
            }
            (Some(first), AssetId::Token(_)) => bail!("{first} and {symbol} have the same contract: keep one"),
        }
    }
    let twins = profile.map_or(&[][..], |profile| &profile.native_twins);
    let twin = twins.iter().find_map(|contract| symbols.get(&AssetId::Token(*contract)));
    if let (Some(twin), Some(native)) = (twin, symbols.get(&AssetId::Native)) {
        bail!("{twin} mirrors the native coin {native}, so each payment would be credited twice: keep one");
    }
    Ok(())
}
