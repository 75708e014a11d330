//! The file of blocked senders, read again whenever it changes.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::SystemTime,
};

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::model::{Address, ScriptAddress};

pub type BlockedSenders = HashSet<Address>;

pub struct Blocklist {
    path: Option<PathBuf>,
    last_read: Mutex<Option<(Stamp, Arc<BlockedSenders>)>>,
}

/// When the file was written, and its length.
type Stamp = (SystemTime, u64);

const MAX_BYTES: u64 = 1 << 30;
const SHORTEST_ADDRESS: usize = 26;

impl Blocklist {
    pub fn new(path: Option<PathBuf>) -> Self {
        Self { path, last_read: Mutex::default() }
    }

    /// Fails if the file cannot be read, so that nothing is credited unchecked.
    pub fn current(&self) -> Result<Arc<BlockedSenders>> {
        let Some(path) = &self.path else { return Ok(Arc::default()) };
        let mut last_read = self.last_read.lock().expect("no holder panics");
        let refresh = || {
            let metadata = fs::metadata(path)?;
            ensure!(metadata.len() <= MAX_BYTES, "it is larger than 1 GiB");

            let stamp = (metadata.modified()?, metadata.len());
            match &*last_read {
                Some((then, senders)) if *then == stamp => Ok((stamp, senders.clone())),
                _ => Ok((stamp, Arc::new(read(path)?))),
            }
        };
        let fresh = refresh()
            .with_context(|| format!("nothing is credited until the blocklist {} is mended", path.display()))?;
        Ok(last_read.insert(fresh).1.clone())
    }
}

/// Takes every address, wherever it stands on its line, so that titles, headers and notes do no harm.
fn read(path: &Path) -> Result<BlockedSenders> {
    let text =
        DecodeReaderBytesBuilder::new().encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(File::open(path)?);
    let (mut senders, mut has_comment) = (HashSet::new(), false);
    for (line, number) in BufReader::new(text).lines().zip(1u64..) {
        let line = line?;
        ensure!(!line.contains('\0'), "it is not text: save it as UTF-8");
        has_comment |= line.trim_start().starts_with('#');
        let uncommented = line.split('\r').filter(|line| !line.trim_start().starts_with('#'));
        for word in uncommented.flat_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric())) {
            let digits = word.strip_prefix("0x").or(word.strip_prefix("0X"));
            let of_script = || (word.len() >= SHORTEST_ADDRESS).then(|| word.parse::<ScriptAddress>().ok()).flatten();
            match digits.unwrap_or(word).parse().ok().or_else(|| Some(of_script()?.key())) {
                Some(address) => drop(senders.insert(address)),
                None => ensure!(!is_damaged_address(word, digits), "line {number}: {word} is not an address"),
            }
        }
    }
    // What a download leaves while it runs, and when it fails.
    ensure!(has_comment || !senders.is_empty(), "it has no address: if nobody is blocked, write `# nobody` in it");
    Ok(senders)
}

/// `digits` is what follows the word's 0x, if it has one. A transaction hash in a note is fine, and so is "0x" itself.
fn is_damaged_address(word: &str, digits: Option<&str>) -> bool {
    match digits {
        Some(digits) => ![0, 64].contains(&digits.len()),
        None if word.bytes().all(|byte| byte.is_ascii_hexdigit()) => (32..=48).contains(&word.len()),
        None => {
            let like_base58 = (SHORTEST_ADDRESS..=35).contains(&word.len()) && word.starts_with(['1', '3', 'L', 'M']);
            like_base58 || (word.len() >= SHORTEST_ADDRESS && ScriptAddress::looks_like_bech32(word.as_bytes()))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_read_whole_or_refused() {
        let (file, digits) = (tempfile::NamedTempFile::new().unwrap(), "ab".repeat(20));
        for (content, blocked) in [
            (format!("\u{feff}Address;Note\r\n0x{digits};drained via 0x protocol\r\n# 0x{}", "cd".repeat(20)), Some(1)),
            (format!("{digits}\n"), Some(1)),
            ("bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4,3P14159f73E4gFr7JterCCQh9QjiTjiZrG".into(), Some(2)),
            (format!("{digits}\nbc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t5"), None),
            (format!("{digits}\n3p14159f73e4gfr7jterccqh9qjitjizrg"), None),
            ("# nobody\n".into(), Some(0)),
            (format!("{}\n", &digits[1..]), None),
            (format!("0x{}\n", &digits[9..]), None),
            (String::new(), None),
            ("<html>Not found</html>".into(), None),
            (digits.replace('a', "a\0"), None),
        ] {
            fs::write(&file, &content).unwrap();
            let senders = Blocklist::new(Some(file.path().into())).current().ok();
            assert_eq!(senders.map(|senders| senders.len()), blocked, "{content}");
        }
    }
}
