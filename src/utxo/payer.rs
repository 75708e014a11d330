//! The script that an input spends, told from how it is unlocked. A node needs no index for that.

use bitcoin::{PubkeyHash, Script, ScriptBuf, ScriptHash, WPubkeyHash, WScriptHash, hashes::Hash};

/// `witness_end` is the last of the `witness_items`. A Taproot spend shows no script, and a bare key a wrong one.
pub fn script_spent(script_sig: &Script, witness_items: usize, witness_end: &[u8]) -> Option<ScriptBuf> {
    let is_key = |item: &[u8]| matches!((item.len(), item.first()), (33, Some(2 | 3)) | (65, Some(4)));
    let is_control_block = witness_end.len() % 32 == 1 && witness_end[0] & 0xfe == 0xc0;
    match script_sig.instructions().last() {
        Some(last) => {
            let last = last.ok()?;
            let item = last.push_bytes()?.as_bytes();
            Some(match is_key(item) {
                true => ScriptBuf::new_p2pkh(&PubkeyHash::hash(item)),
                false => ScriptBuf::new_p2sh(&ScriptHash::hash(item)),
            })
        }
        None if witness_items < 2 || is_control_block => None,
        None if is_key(witness_end) => Some(ScriptBuf::new_p2wpkh(&WPubkeyHash::hash(witness_end))),
        None => Some(ScriptBuf::new_p2wsh(&WScriptHash::hash(witness_end))),
    }
}
