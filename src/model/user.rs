//! Names that others choose, such as the platform's for a user. Any reasonable text will do.

use super::Refusal;

const MAX_BYTES: usize = 256;

pub fn check_user_id(id: &str) -> Result<(), Refusal> {
    check_name("user id", id)
}

/// Refuses what would not survive a round trip through a ledger file.
pub fn check_name(what: &str, name: &str) -> Result<(), Refusal> {
    Refusal::unless(!name.is_empty(), || format!("the {what} is empty"))?;
    Refusal::unless(name.len() <= MAX_BYTES, || format!("a {what} has at most {MAX_BYTES} bytes"))?;
    Refusal::unless(!name.contains(char::is_control), || format!("the {what} {name:?} holds a control character"))?;
    let is_mangled = name.contains(char::REPLACEMENT_CHARACTER);
    Refusal::unless(!is_mangled, || format!("the {what} {name:?} holds U+FFFD, where a decoder has lost a character"))?;
    Refusal::unless(name.trim_matches(is_invisible) == name, || {
        format!("the {what} {name:?} starts or ends with a space")
    })
}

/// What a reader of files takes off a cell's ends.
pub fn is_invisible(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{200b}'..='\u{200f}' | '\u{feff}')
}
