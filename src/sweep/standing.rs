//! Mandates as people see them.

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::mandate::Mandate;
use crate::{
    config::Chain,
    store::{self, Tx},
};

#[derive(Serialize, utoipa::ToSchema)]
#[schema(as = Mandate)]
pub struct MandateView {
    /// Its digest.
    pub mandate: String,
    pub chain: String,
    /// `policy` or `batch`.
    pub kind: &'static str,
    /// `approved`, `unapproved` or `revoked`.
    pub state: &'static str,
    pub treasury: String,
    #[schema(value_type = String, format = DateTime)]
    pub expires: Timestamp,
    /// The approvers who have signed it, with commas between.
    pub signers: String,
}

/// Those that have not expired. There are none before approvers are set.
pub async fn mandates(tx: &mut Tx, chains: &[Chain]) -> Result<Vec<MandateView>> {
    let Some((_, committee)) = store::sweeps::setup(tx).await? else { return Ok(Vec::new()) };
    let mut views = Vec::new();
    for chain in chains {
        for stored in store::sweeps::mandates(tx, chain.id).await? {
            let Ok(mandate) = Mandate::read(&stored, chain.id, &committee) else { continue };
            views.push(MandateView {
                mandate: mandate.digest.to_string(),
                chain: chain.name.clone(),
                kind: if mandate.is_batch() { "batch" } else { "policy" },
                state: match (stored.revoked, mandate.is_approved(&committee)) {
                    (true, _) => "revoked",
                    (false, true) => "approved",
                    (false, false) => "unapproved",
                },
                treasury: mandate.terms.treasury().to_string(),
                expires: mandate.terms.expires_at(),
                signers: Vec::from_iter(mandate.signers).join(", "),
            });
        }
    }
    Ok(views)
}
