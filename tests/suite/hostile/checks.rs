//! What must hold of each parser whatever it is given. `scripts/fuzz` searches for bytes that break these.

use chaintally::{
    evm::decode::{Block, CallTrace, Checks, Decoder, FlatTrace, LoneLog, Receipt, Traces},
    model::{Amount, ChainId},
    reconcile::{DateOrder, DecimalMark, number, time},
    rpc::wire,
    table::{Options, Table},
    transfer::signature::Request,
};
use jiff::{Timestamp, tz::TimeZone};
use reqwest::header::{HeaderName, HeaderValue};
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde::Deserialize;

/// What is read as a number is read the same from the way we write it.
pub fn amounts(bytes: &[u8]) {
    for (mark, scale) in [(DecimalMark::Point, 0), (DecimalMark::Comma, 0), (DecimalMark::Point, 18)] {
        if let Some((read, _)) = number::parse(bytes, mark, scale) {
            let written = read.to_decimal().to_string();
            assert_eq!(
                number::parse(written.as_bytes(), DecimalMark::Point, 0).map(|it| it.0),
                Some(read),
                "{written}"
            );
        }
    }
    for decimals in [0, 6, 18] {
        if let Ok(amount) = Amount::from_decimal(&String::from_utf8_lossy(bytes), decimals) {
            assert_eq!(Amount::from_decimal(&amount.to_decimal(decimals), decimals), Ok(amount));
        }
    }
}

/// A time is an instant or a day.
pub fn dates(bytes: &[u8]) {
    for zone in [TimeZone::UTC, TimeZone::posix("EST5EDT,M3.2.0,M11.1.0").unwrap()] {
        for order in [DateOrder::DayFirst, DateOrder::MonthFirst] {
            if let Some(window) = time::parse(bytes, order, &zone) {
                assert!(window.start < window.end && window.end.duration_since(window.start).as_hours() <= 25);
            }
        }
    }
}

/// Rows come in order, and each is the same when it is read again.
pub fn tables(bytes: &[u8]) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let options = Options { scratch: Some(std::env::temp_dir()), ..Options::default() };
    let Ok(table) = Table::open(file.path(), &options, &["tx_hash", "amount"]) else { return };
    let mut rows = Vec::new();
    let read = table.for_each_row(|row| {
        rows.push((row.place, row.to_owned()));
        Ok(())
    });
    assert!(rows.is_sorted_by(|a, b| a.0.offset < b.0.offset));
    for (place, row) in rows.into_iter().filter(|_| read.is_ok()) {
        assert_eq!(table.row_at(place, |again| Ok(again.to_owned())).unwrap(), row);
    }
}

/// A block, its receipts and its traces, on a line each. No transfer is of nothing, and none is proven unchecked.
pub fn replies(bytes: &[u8]) {
    fn result<'a, T: Deserialize<'a>>(parser: wire::Parser<'a, T>, body: Option<&'a [u8]>) -> Option<T> {
        wire::decode(parser, body?, 1).ok()?.pop()?.ok()
    }
    let mut lines = bytes.split(|byte| *byte == b'\n');
    let (first, second, third) = (lines.next(), lines.next(), lines.next());
    let logs = result::<Vec<LoneLog<'_>>>(wire::bulk_replies, first);
    let block = result::<Block<'_>>(wire::bulk_replies, first);
    let receipts = result::<Vec<Receipt<'_>>>(wire::bulk_replies, second);
    let nested = result::<Vec<CallTrace>>(wire::replies, third);
    let flat = result::<Vec<FlatTrace>>(wire::replies, third);
    let traces = || nested.as_deref().map(Traces::Nested).or(flat.as_deref().map(Traces::Flat));

    for (chain, checks) in [(1, Checks::ALL), (1, Checks::NONE), (137, Checks::NONE), (324, Checks::NONE)] {
        let decoder = Decoder::of_any_asset(ChainId(chain), checks);
        let mut blocks = logs.as_ref().and_then(|logs| decoder.logs(logs).ok()).unwrap_or_default();
        if let Some(block) = &block {
            let whole = receipts.as_ref().and_then(|receipts| decoder.block(block, receipts, traces()).ok());
            blocks.extend(whole.into_iter().chain(decoder.candidates(block).ok()).map(|(_, block)| block));
        }
        for transfer in blocks.iter().flat_map(|block| &block.transfers) {
            assert!(!transfer.amount.is_zero() && (!transfer.proven || checks == Checks::ALL), "{transfer:?}");
        }
    }
}

/// Lines of `name: value` replace the headers of a signed request. It verifies only if none that counts has changed.
pub fn signatures(bytes: &[u8]) {
    let (key, now) = (Ed25519KeyPair::from_seed_unchecked(&[7; 32]).unwrap(), Timestamp::UNIX_EPOCH);
    let signed = Request::new("/path", ("payer", "payee"), "1", b"{}").covered().sign(&key, now).unwrap();
    let mut headers = signed.clone();
    for line in bytes.split(|byte| *byte == b'\n') {
        let (name, value) = line.split_at(line.iter().position(|byte| *byte == b':').unwrap_or(0));
        let value = HeaderValue::from_bytes(value.get(1..).unwrap_or_default().trim_ascii());
        if let (Ok(name), Ok(value)) = (HeaderName::from_bytes(name), value) {
            headers.insert(name, value);
        }
    }
    let keys = [key.public_key().as_ref().try_into().unwrap()];
    let verdict = Request::received("/path", &headers, b"{}").and_then(|it| it.covered().verify(&headers, &keys, now));
    // The digest is taken of the body itself, whatever its header says.
    let is_intact = signed.iter().all(|(name, value)| name == "content-digest" || headers[name] == value);
    assert_eq!(verdict.is_ok(), is_intact, "{verdict:?}");
}
