//! Compares column names however they are spelled, and tells them from values.

/// The same for `Tx Hash`, `txHash` and `TX_HASH`.
pub fn fold_name(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// `Amount` for `Amount (USDT)`.
pub fn without_unit(name: &str) -> &str {
    name.split(['(', '[', '（']).next().unwrap_or(name)
}

pub(super) fn is_hash_or_address(cell: &[u8]) -> bool {
    cell.len() >= 26 && cell.iter().all(u8::is_ascii_alphanumeric) && !cell.iter().all(u8::is_ascii_digit)
}
