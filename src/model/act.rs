//! Who did something by hand, and why.

use super::Refusal;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Act {
    actor: String,
    reason: String,
}

const MAX_REASON_BYTES: usize = 2_000;

impl Act {
    pub fn new(actor: &str, reason: &str) -> Result<Self, Refusal> {
        let reason = reason.trim();
        Refusal::unless(!reason.is_empty(), || "give a reason: it is kept for auditors".into())?;
        Refusal::unless(reason.len() <= MAX_REASON_BYTES, || format!("a reason has at most {MAX_REASON_BYTES} bytes"))?;
        Refusal::unless(!reason.contains('\0'), || "a reason cannot hold a NUL character".into())?;
        Ok(Self { actor: actor.into(), reason: reason.into() })
    }

    pub fn actor(&self) -> &str {
        &self.actor
    }

    pub fn reason(&self) -> &str {
        &self.reason
    }
}
