//! What one side has on record for a span of the payer's time: line by line, as totals, or as a file.

use std::{collections::BTreeMap, io::Write, ops::Range};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Link, Route};
use crate::{
    export::as_text,
    model::{Amount, Balance, Flow, Refusal, StatementLine, Terms, TransferStatus, check_code},
    store::{self, Tx},
    window::Window,
};

/// Half-open, in milliseconds of the payer's clock.
pub type Span = Range<u64>;

pub(super) const MAX_SPAN_MS: u64 = 32 * 86_400_000;
const REPLY_LINES: u64 = 1_000;
const READ_LINES: u64 = 10_000;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Query {
    /// The id of the side that paid.
    payer: String,
    span: (u64, u64),
    /// The time and serial of the last line of the page before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    after: Option<(u64, String)>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Page {
    lines: Vec<StatementLine>,
    more: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Totals {
    pub totals: Vec<Total>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Total {
    pub asset: String,
    pub status: TransferStatus,
    pub count: u64,
    pub amount: String,
}

#[derive(Default)]
pub(super) struct Sums(BTreeMap<(String, TransferStatus), (u64, Balance)>);

/// A window that has ended, since transfers are still being added to any other.
pub fn closed(window: &Window) -> Result<Span> {
    ensure!(window.end <= Timestamp::now(), "the window is open until {}: give an earlier --to", window.end);
    let [start, end] = [window.start, window.end].map(millis);
    ensure!(start < end, "the window is empty: it must end after it starts");
    Ok(check_span((start, end))?)
}

pub(super) fn millis(time: Timestamp) -> u64 {
    time.as_millisecond().max(0).cast_unsigned()
}

impl Link {
    pub(super) fn payer(&self, flow: Flow) -> &str {
        match flow {
            Flow::Out => &self.channel.our_id,
            Flow::In => &self.channel.name,
        }
    }

    pub(super) fn flow(&self, payer: &str) -> Result<Flow, Refusal> {
        let flow = [Flow::Out, Flow::In].into_iter().find(|flow| self.payer(*flow) == payer);
        flow.ok_or_else(|| Refusal::Invalid(format!("{payer:?} is neither side of this channel")))
    }
}

impl Query {
    pub fn new(link: &Link, flow: Flow, span: &Span) -> Self {
        Self { payer: link.payer(flow).into(), span: (span.start, span.end), after: None }
    }
}

pub(super) fn check_span((start, end): (u64, u64)) -> Result<Span, Refusal> {
    let fits = start <= end && end - start <= MAX_SPAN_MS && i64::try_from(end).is_ok();
    Refusal::unless(fits, || "a window runs forwards, for at most 32 days".into()).map(|()| start..end)
}

pub(super) async fn page(link: &Link, query: &Query) -> Result<Page> {
    let (side, span) = ((link.channel.name.as_str(), link.flow(&query.payer)?), check_span(query.span)?);
    if let Some((_, serial)) = &query.after {
        check_code("serial", serial)?;
    }
    let mut tx = link.store.read().await?;
    let lines = store::transfers::statement(&mut tx, side, &span, query.after.as_ref(), REPLY_LINES).await?;
    Ok(Page { more: lines.len() as u64 == REPLY_LINES, lines })
}

pub(super) async fn totals(link: &Link, query: &Query) -> Result<Totals> {
    let (flow, span, mut sums) = (link.flow(&query.payer)?, check_span(query.span)?, Sums::default());
    scan(&mut link.store.read().await?, link, flow, &span, |line| sums.add(line)).await?;
    Ok(sums.totals())
}

impl Sums {
    pub fn add(&mut self, line: StatementLine) -> Result<()> {
        let (count, sum) = self.0.entry((line.asset, line.status)).or_default();
        (*count, *sum) = (*count + 1, *sum + units(&line.amount)?.into());
        Ok(())
    }

    pub fn totals(self) -> Totals {
        let total = |((asset, status), (count, sum)): (_, (u64, Balance))| Total {
            asset,
            status,
            count,
            amount: sum.to_decimal(Terms::DIGITS),
        };
        Totals { totals: self.0.into_iter().map(total).collect() }
    }
}

/// At the finest scale that the protocol has, which serves assets that are not configured too.
pub(super) fn units(amount: &str) -> Result<Amount> {
    Ok(Amount::from_decimal(amount, Terms::DIGITS)?)
}

/// Visits our lines in order.
pub(super) async fn scan(
    tx: &mut Tx,
    link: &Link,
    flow: Flow,
    span: &Span,
    mut visit: impl FnMut(StatementLine) -> Result<()>,
) -> Result<()> {
    let mut after = None;
    loop {
        let lines =
            store::transfers::statement(tx, (&link.channel.name, flow), span, after.as_ref(), READ_LINES).await?;
        after = lines.get(READ_LINES as usize - 1).map(|last| (last.time_ms, last.payer_serial.clone()));
        lines.into_iter().try_for_each(&mut visit)?;
        if after.is_none() {
            return Ok(());
        }
    }
}

/// The partner's lines.
pub(super) async fn fetch(link: &Link, flow: Flow, span: &Span) -> Result<Vec<StatementLine>> {
    let (mut query, mut all) = (Query::new(link, flow, span), Vec::new());
    loop {
        let Page { lines, more } = link.call(Route::Statement, &query).await?;
        ensure!(lines.iter().all(|line| span.contains(&line.time_ms)), "the partner sent lines of another window");
        let last = lines.last().map(|last| (last.time_ms, last.payer_serial.clone()));
        all.extend(lines);
        if !more {
            return Ok(all);
        }
        ensure!(last > query.after, "the partner's statement does not advance from page to page");
        query.after = last;
    }
}

/// The partner's lines at these times, and some near them: it asks once for each minute that has any.
pub(super) async fn fetch_around(
    link: &Link,
    flow: Flow,
    times: impl Iterator<Item = u64>,
) -> Result<Vec<StatementLine>> {
    let (mut times, mut lines) = (Vec::from_iter(times), Vec::new());
    times.sort_unstable();
    for minute in times.chunk_by(|a, b| a / 60_000 == b / 60_000) {
        lines.extend(fetch(link, flow, &(minute[0]..minute[minute.len() - 1] + 1)).await?);
    }
    Ok(lines)
}

/// The statement file: both directions, from one snapshot.
pub async fn write_csv(link: &Link, span: &Span, out: impl Write) -> Result<()> {
    let (mut csv, mut tx) = (csv::Writer::from_writer(out), link.store.read().await?);
    csv.write_record(["payer"].into_iter().chain(StatementLine::COLUMNS))?;
    for flow in [Flow::Out, Flow::In] {
        let payer = [link.payer(flow).to_owned()];
        let write = |line: StatementLine| Ok(csv.write_record(payer.iter().chain(&line.cells().map(as_text)))?);
        scan(&mut tx, link, flow, span, write).await?;
    }
    Ok(csv.flush()?)
}
