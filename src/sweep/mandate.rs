//! What approvers sign, as EIP-712 messages: a standing policy, or a single batch.

use std::collections::BTreeSet;

use alloy::{
    primitives::{Bytes, U256},
    sol,
    sol_types::{Eip712Domain, SolStruct, eip712_domain},
};
use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use k256::ecdsa::{RecoveryId, Signature, VerifyingKey};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{
    model::{Act, Address, Amount, AssetId, ChainId, Committee, Hash, Refusal, address_of},
    store::{self, Tx, sweeps::StoredMandate},
};

sol! {
    /// The zero address stands for the native coin.
    #[derive(Debug, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct AssetCap { address token; #[serde(with = "decimal")] uint256 dailyCap; }

    #[derive(Debug, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct SweepPolicy {
        address treasury;
        AssetCap[] assets;
        #[serde(with = "decimal")] uint256 maxFeePerGas;
        #[serde(with = "decimal")] uint256 dailyFeeCap;
        uint64 expiry;
    }

    #[derive(Debug, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct BatchItem { address from; address token; #[serde(with = "decimal")] uint256 amount; }

    #[derive(Debug, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct SweepBatch {
        bytes32 id;
        address treasury;
        BatchItem[] items;
        #[serde(with = "decimal")] uint256 maxFeePerGas;
        #[serde(with = "decimal")] uint256 feeCap;
        uint64 expiry;
    }
}

/// Spelled as in a typed-data document, whose other keys are not trusted and so not read.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "primaryType", content = "message")]
pub enum Terms {
    #[serde(rename = "SweepPolicy")]
    Policy(SweepPolicy),
    #[serde(rename = "SweepBatch")]
    Batch(SweepBatch),
}

/// Terms, and who of the committee has signed them.
#[derive(Clone, Debug)]
pub struct Mandate {
    pub digest: Hash,
    pub terms: Terms,
    pub signers: BTreeSet<String>,
}

impl Terms {
    pub fn treasury(&self) -> Address {
        let (Self::Policy(SweepPolicy { treasury, .. }) | Self::Batch(SweepBatch { treasury, .. })) = self;
        *treasury
    }

    pub fn max_fee_per_gas(&self) -> u128 {
        let (Self::Policy(SweepPolicy { maxFeePerGas: cap, .. }) | Self::Batch(SweepBatch { maxFeePerGas: cap, .. })) =
            self;
        cap.saturating_to()
    }

    /// A day's under a policy, and the whole of a batch's.
    pub fn fee_cap(&self) -> Amount {
        let (Self::Policy(SweepPolicy { dailyFeeCap: cap, .. }) | Self::Batch(SweepBatch { feeCap: cap, .. })) = self;
        Amount(*cap)
    }

    pub fn expires_at(&self) -> Timestamp {
        let (Self::Policy(SweepPolicy { expiry, .. }) | Self::Batch(SweepBatch { expiry, .. })) = self;
        i64::try_from(*expiry).ok().and_then(|second| Timestamp::from_second(second).ok()).unwrap_or(Timestamp::MAX)
    }

    /// How much of the asset may move: in a day under a policy, and from this address in a batch.
    pub fn cap(&self, from: Address, asset: AssetId) -> Option<Amount> {
        let token = asset.contract_or_zero();
        let cap = match self {
            Self::Policy(policy) => policy.assets.iter().find(|cap| cap.token == token)?.dailyCap,
            Self::Batch(batch) => batch.items.iter().find(|item| (item.from, item.token) == (from, token))?.amount,
        };
        Some(Amount(cap))
    }

    pub fn digest(&self, chain: ChainId, committee: &Committee) -> Hash {
        match self {
            Self::Policy(policy) => policy.eip712_signing_hash(&domain(chain, committee)),
            Self::Batch(batch) => batch.eip712_signing_hash(&domain(chain, committee)),
        }
    }

    /// The document that a wallet shows and signs.
    pub fn typed_data(&self, chain: ChainId, committee: &Committee) -> Result<Value> {
        let domain = domain(chain, committee);
        let own_types = match self {
            Self::Policy(_) => SweepPolicy::eip712_encode_type(),
            Self::Batch(_) => SweepBatch::eip712_encode_type(),
        };
        // Read back from `Name(type field,…)`, so that the document cannot differ from what is hashed.
        let definitions = domain.encode_type() + &own_types;
        let field = |field: &str| field.split_once(' ').map(|(kind, name)| json!({ "name": name, "type": kind }));
        let types: Map<_, _> = (definitions.split_terminator(')').filter_map(|definition| definition.split_once('(')))
            .map(|(name, fields)| (name.to_owned(), fields.split(',').filter_map(field).collect()))
            .collect();
        let mut document = serde_json::to_value(self)?;
        document["types"] = types.into();
        document["domain"] =
            json!({ "name": domain.name, "version": domain.version, "chainId": chain, "salt": domain.salt });
        Ok(document)
    }
}

impl Mandate {
    /// Recovers the signers. The stored digest is not believed.
    pub fn read(stored: &StoredMandate, chain: ChainId, committee: &Committee) -> Result<Self> {
        let terms: Terms = serde_json::from_str(&stored.terms)?;
        let signatures: Vec<Bytes> = serde_json::from_str(&stored.signatures)?;
        let digest = terms.digest(chain, committee);
        let signers = signatures.iter().filter_map(|signature| approver(signature, digest, committee)).collect();
        Ok(Self { digest, terms, signers })
    }

    pub fn is_batch(&self) -> bool {
        matches!(self.terms, Terms::Batch(_))
    }

    pub fn is_approved(&self, committee: &Committee) -> bool {
        self.signers.len() >= committee.threshold
    }
}

/// The public copy of the gas wallet and committee.
pub async fn setup(tx: &mut Tx) -> Result<(Address, Committee)> {
    store::sweeps::setup(tx).await?.context("no approvers are set: run `chaintally sweep approvers`")
}

/// Adds signatures to the terms. This check is a courtesy: the sweeper makes its own.
pub async fn approve(tx: &mut Tx, chain: ChainId, terms: &Terms, signatures: &[Bytes], act: &Act) -> Result<Mandate> {
    let (_, committee) = setup(tx).await?;
    let (digest, expires_at) = (terms.digest(chain, &committee), terms.expires_at());
    ensure!(expires_at > Timestamp::now(), "it expired at {expires_at}: propose a new one");
    for signature in signatures {
        Refusal::unless(approver(signature, digest, &committee).is_some(), || {
            format!("{signature} is no approver's signature of these terms for this chain and deployment")
        })?;
    }
    let earlier = store::sweeps::mandates(tx, chain).await?.into_iter().find(|stored| stored.digest == digest);
    ensure!(!earlier.as_ref().is_some_and(|stored| stored.revoked), "these terms were revoked: propose new ones");
    let mut all: BTreeSet<Bytes> =
        earlier.map(|stored| serde_json::from_str(&stored.signatures)).transpose()?.unwrap_or_default();
    all.extend(signatures.iter().cloned());

    let (terms, signatures) = (serde_json::to_string(terms)?, serde_json::to_string(&all)?);
    let stored = StoredMandate { digest, terms, signatures, expires_at, revoked: false };
    store::sweeps::save_mandate(tx, chain, &stored).await?;
    store::acts::record(tx, act, "sweep.approve", &digest.to_string()).await?;
    Mandate::read(&stored, chain, &committee)
}

/// Fails unless one person's key cannot count twice, and the threshold can be met.
pub fn check_committee(committee: &Committee) -> Result<()> {
    let Committee { threshold, approvers, .. } = committee;
    let distinct: BTreeSet<_> = approvers.values().collect();
    ensure!(distinct.len() == approvers.len(), "two approvers have the same address: give each their own");
    ensure!(
        (1..=approvers.len()).contains(threshold),
        "the threshold must be from 1 to the {} approvers",
        approvers.len()
    );
    Ok(())
}

fn domain(chain: ChainId, committee: &Committee) -> Eip712Domain {
    eip712_domain! { name: "chaintally", version: "1", chain_id: chain.0, salt: committee.deployment, }
}

fn approver(signature: &[u8], digest: Hash, committee: &Committee) -> Option<String> {
    let (v, r_and_s) = signature.split_last()?;
    let recovery = RecoveryId::from_byte(v % 27)?;
    let key = VerifyingKey::recover_from_prehash(&digest[..], &Signature::from_slice(r_and_s).ok()?, recovery).ok()?;
    let signer = address_of(key.as_affine());
    committee.approvers.iter().find(|(_, address)| **address == signer).map(|(name, _)| name.clone())
}

/// Approvers read amounts in decimal, not in the hex that `U256` is written as.
mod decimal {
    use super::*;

    pub fn serialize<S: serde::Serializer>(value: &U256, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(value)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<U256, D::Error> {
        U256::deserialize(deserializer)
    }
}
