//! From a path to its content: digested as stored, then unpacked and decoded.

use std::{
    fs::{File, Metadata},
    io::{self, BufReader, Cursor, Read},
    path::Path,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use anyhow::{Context, Result, ensure};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use serde::Serialize;

use super::block::READ_BYTES;

const MAX_WORKBOOK_BYTES: u64 = 1 << 30;

type Stream = Box<dyn Read + Send>;

pub enum Content {
    /// UTF-8 as far as anyone has said, with its byte order mark if it was stored so.
    Text(Stream),
    Workbook(Vec<u8>),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Digest {
    pub bytes: u64,
    /// As `b3sum` prints it.
    pub blake3: String,
}

/// What is known of the stored bytes.
pub struct Input {
    seen: Arc<Seen>,
    /// Absent for pipes and queries.
    file: Option<(Arc<File>, Metadata)>,
    /// Whether the content is the file's own bytes.
    verbatim: bool,
}

#[derive(Default)]
struct Seen {
    bytes: AtomicU64,
    hasher: Mutex<blake3::Hasher>,
}

pub fn open(path: &Path, encoding: Option<&'static Encoding>) -> Result<(Input, Content)> {
    let file = Arc::new(File::open(path).context("cannot open it")?);
    let metadata = file.metadata()?;
    ensure!(!metadata.is_dir(), "it is a folder: name the files in it");
    let (mut input, stored) = stream(file.clone());
    input.file = metadata.is_file().then_some((file, metadata));

    let (mut start, mut content) = peek(stored)?;
    let gzipped = start.starts_with(b"\x1f\x8b");
    if gzipped {
        let decoder = MultiGzDecoder::new(BufReader::with_capacity(READ_BYTES, content));
        (start, content) = peek(Box::new(Unpacked { decoder, bytes: 0, stored: input.seen.clone() }))?;
    }
    if start.starts_with(b"PK\x03\x04") || start.starts_with(b"\xd0\xcf\x11\xe0") {
        let mut bytes = Vec::new();
        content.take(MAX_WORKBOOK_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= MAX_WORKBOOK_BYTES, "a workbook may take 1 GiB at most: save it as CSV");
        return Ok((input, Content::Workbook(bytes)));
    }
    let encoding = Encoding::for_bom(&start).map(|(marked, _)| marked).or(encoding).unwrap_or(UTF_8);
    if encoding != UTF_8 {
        content = Box::new(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(content));
    }
    input.verbatim = !gzipped && encoding == UTF_8;
    Ok((input, Content::Text(content)))
}

pub fn stream(source: impl Read + Send + 'static) -> (Input, Stream) {
    let seen = Arc::<Seen>::default();
    (Input { seen: seen.clone(), file: None, verbatim: false }, Box::new(Digested { source, seen }))
}

/// Ledgers shrink some 5 to 30 times; what grows far more than that is made to exhaust a reader.
pub fn check_growth(stored: u64, unpacked: u64) -> io::Result<()> {
    if unpacked > (64 << 20) + 200 * stored {
        return Err(io::Error::other(
            "it unpacks to more than the limit of 200 times its size: supply it as plain CSV",
        ));
    }
    Ok(())
}

/// The first bytes, and the stream with those still in it. A whole read, because BLAKE3 is fastest when aligned.
fn peek(mut stream: Stream) -> Result<(Vec<u8>, Stream)> {
    let mut first = Vec::new();
    stream.by_ref().take(READ_BYTES as u64).read_to_end(&mut first)?;
    Ok((first.iter().copied().take(4).collect(), Box::new(Cursor::new(first).chain(stream))))
}

impl Input {
    /// The file, if offsets into the content are offsets into it.
    pub fn in_place(&self) -> Option<Arc<File>> {
        self.file.as_ref().filter(|_| self.verbatim).map(|(file, _)| file.clone())
    }

    pub fn progress(&self) -> (u64, Option<u64>) {
        (self.seen.bytes.load(Relaxed), self.file.as_ref().map(|(_, metadata)| metadata.len()))
    }

    pub fn is_unchanged(&self) -> Result<bool> {
        let Some((file, before)) = &self.file else { return Ok(true) };
        let now = file.metadata()?;
        Ok(now.len() == before.len() && now.modified()? == before.modified()?)
    }

    pub fn digest(&self) -> Digest {
        let hash = self.seen.hasher.lock().expect("hashing does not panic").finalize();
        Digest { bytes: self.seen.bytes.load(Relaxed), blake3: hash.to_string() }
    }
}

struct Digested<R> {
    source: R,
    seen: Arc<Seen>,
}

impl<R: Read> Read for Digested<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(buffer)?;
        self.seen.hasher.lock().expect("hashing does not panic").update(&buffer[..length]);
        self.seen.bytes.fetch_add(length as u64, Relaxed);
        Ok(length)
    }
}

struct Unpacked {
    decoder: MultiGzDecoder<BufReader<Stream>>,
    bytes: u64,
    stored: Arc<Seen>,
}

impl Read for Unpacked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let damaged =
            |error| io::Error::other(format!("its gzip data is damaged or cut short ({error}): fetch it again"));
        let length = self.decoder.read(buffer).map_err(damaged)?;
        self.bytes += length as u64;
        check_growth(self.stored.bytes.load(Relaxed), self.bytes)?;
        Ok(length)
    }
}
