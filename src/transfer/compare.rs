//! Narrows two sides' records of a window down to the lines that may differ.
//!
//! The payer's lines are always read first. What it calls succeeded is then surely on record at the payee, and the
//! rest is in flight, so transfers that settle during a comparison make no false break. Totals and hashes only say
//! where to look, so both sides work them out at once.

use std::{
    collections::{BTreeMap, HashSet},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{
    Link, Route,
    statement::{self, Query, Span, Total, Totals},
    tree,
};
use crate::{
    model::{Flow, StatementLine, TransferStatus},
    table::{self, Table},
    window::Window,
};

/// A statement with no more lines than this is fetched whole.
const SMALL_STATEMENT: u64 = 1_000;

/// What to compare our record with.
pub enum Evidence {
    /// The partner's totals, and its lines only if those differ.
    Totals,
    /// The partner's lines, through its query API.
    Detail,
    /// The lines of a statement file, each with its direction.
    File(Vec<(Flow, StatementLine)>),
}

/// One direction of one window.
#[derive(Serialize, Deserialize)]
pub struct Comparison {
    pub direction: Flow,
    pub our_totals: Vec<Total>,
    pub partner_totals: Vec<Total>,
    /// Transfers whose outcome the payer does not know yet, whatever the payee has, and late ones that a file lacks.
    pub in_flight: Vec<StatementLine>,
    /// Lines that equal totals or equal hashes stand for.
    pub agreed: u64,
    /// The other settled lines, for the matcher.
    #[serde(skip)]
    pub ours: Vec<StatementLine>,
    #[serde(skip)]
    pub theirs: Vec<StatementLine>,
}

/// `late` are lines of ours from before the window, to be compared with it.
pub(super) async fn compare(
    link: &Link,
    flow: Flow,
    window: &Span,
    evidence: &Evidence,
    late: Vec<StatementLine>,
) -> Result<Comparison> {
    let query = Query::new(link, flow, window);
    let their_totals = async {
        let Evidence::File(lines) = evidence else { return link.call(Route::Totals, &query).await };
        let mut sums = statement::Sums::default();
        listed(lines, flow, window).try_for_each(|line| sums.add(line))?;
        Ok(sums.totals())
    };
    let (Totals { totals: partner_totals }, Totals { totals: our_totals }) =
        tokio::try_join!(their_totals, statement::totals(link, &query))?;
    let count = |totals: &[Total]| totals.iter().fold(0u64, |sum, total| sum.saturating_add(total.count));

    let (spans, agreed) = match evidence {
        Evidence::Totals if by_key(&our_totals) == by_key(&partner_totals) => (Vec::new(), count(&our_totals)),
        Evidence::Totals | Evidence::Detail if count(&partner_totals) > SMALL_STATEMENT => {
            tree::differences(link, flow, window).await?
        }
        _ => (vec![window.clone()], 0),
    };
    let our_lines = async {
        let (mut tx, mut lines) = (link.store.read().await?, Vec::new());
        for span in &spans {
            statement::scan(&mut tx, link, flow, span, |line| {
                lines.push(line);
                Ok(())
            })
            .await?;
        }
        Ok(lines)
    };
    let their_lines = async {
        let mut lines = Vec::new();
        for span in &spans {
            match evidence {
                Evidence::File(all) => lines.extend(listed(all, flow, span)),
                _ => lines.extend(statement::fetch(link, flow, span).await?),
            }
        }
        Ok(lines)
    };
    let (mut ours, mut theirs) = payer_first(flow, our_lines, their_lines).await?;

    let mut in_flight = Vec::new();
    if let Evidence::File(_) = evidence {
        in_flight = late;
    } else {
        let serials: HashSet<_> = late.iter().map(|line| &line.payer_serial).collect();
        let around = statement::fetch_around(link, flow, late.iter().map(|line| line.time_ms)).await?;
        theirs.extend(around.into_iter().filter(|line| serials.contains(&line.payer_serial)));
        ours.extend(late);
    }

    let (payers, payees) = if flow == Flow::Out { (&mut ours, &mut theirs) } else { (&mut theirs, &mut ours) };
    in_flight.extend(payers.extract_if(.., |line| line.status == TransferStatus::Pending));
    let serials: HashSet<_> = in_flight.iter().map(|line| &line.payer_serial).collect();
    payees.retain(|line| !serials.contains(&line.payer_serial));
    Ok(Comparison { direction: flow, our_totals, partner_totals, in_flight, agreed, ours, theirs })
}

async fn payer_first<T>(
    flow: Flow,
    ours: impl Future<Output = Result<T>>,
    theirs: impl Future<Output = Result<T>>,
) -> Result<(T, T)> {
    if flow == Flow::Out {
        return Ok((ours.await?, theirs.await?));
    }
    let theirs = theirs.await?;
    Ok((ours.await?, theirs))
}

fn by_key(totals: &[Total]) -> BTreeMap<(&str, String), &Total> {
    totals.iter().map(|total| ((total.asset.as_str(), total.status.to_string()), total)).collect()
}

fn listed(lines: &[(Flow, StatementLine)], flow: Flow, span: &Span) -> impl Iterator<Item = StatementLine> {
    let wanted = move |(of, line): &&(Flow, StatementLine)| *of == flow && span.contains(&line.time_ms);
    lines.iter().filter(wanted).map(|(_, line)| line.clone())
}

impl Evidence {
    /// The partner's statement file of this window, or without one its API.
    pub fn choose(link: &Link, file: Option<&Path>, totals_first: bool, window: &Window) -> Result<Self> {
        let Some(path) = file else { return Ok(if totals_first { Self::Totals } else { Self::Detail }) };
        let (window, lines) = (statement::closed(window)?, read_lines(link, path)?);
        let fits = lines.is_empty() || lines.iter().any(|(_, line)| window.contains(&line.time_ms));
        ensure!(fits, "{} has no line in this window: is it the right day's file?", path.display());
        Ok(Self::File(lines))
    }
}

/// Lines that the file lists as refused are passed over.
pub(super) fn read_lines(link: &Link, path: &Path) -> Result<Vec<(Flow, StatementLine)>> {
    let names: Vec<_> = ["payer"].into_iter().chain(StatementLine::COLUMNS).collect();
    let table = Table::open(path, &table::Options::default(), &names)?;
    let columns = names.iter().map(|name| table.required_column(&[*name])).collect::<Result<Vec<_>>>()?;
    let mut lines = Vec::new();
    table.for_each_row(|row| {
        let cell = |n: usize| anyhow::Ok(row.text(columns[n])?.to_owned());
        let line = StatementLine {
            payer_serial: cell(1)?,
            payee_serial: cell(2)?,
            time_ms: cell(3)?.parse().context("time_ms is not a whole number of milliseconds")?,
            from: cell(4)?,
            to: cell(5)?,
            asset: cell(6)?,
            amount: cell(7)?,
            status: cell(8)?.to_lowercase().parse().context("status is not succeeded, pending or refused")?,
        };
        if line.status != TransferStatus::Refused {
            statement::units(&line.amount)?;
            lines.push((link.flow(&cell(0)?)?, line));
        }
        Ok(())
    })?;
    Ok(lines)
}
