//! The platform's name for a user, which is any reasonable text.

use super::Refusal;

const MAX_BYTES: usize = 256;

/// Refuses what would not survive a round trip through a ledger file.
pub fn check_user_id(id: &str) -> Result<(), Refusal> {
    Refusal::unless(!id.is_empty(), || "the user id is empty".into())?;
    Refusal::unless(id.len() <= MAX_BYTES, || format!("a user id has at most {MAX_BYTES} bytes"))?;
    Refusal::unless(!id.contains(char::is_control), || format!("the user id {id:?} holds a control character"))?;
    Refusal::unless(id.trim() == id, || format!("the user id {id:?} starts or ends with a space"))
}
