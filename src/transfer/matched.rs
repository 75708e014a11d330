//! Hands what a comparison left over to the reconciler: our lines as its chain side, the partner's as its ledger.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{
    Link,
    compare::{Comparison, Evidence, compare},
    follow_up,
    pause::Paused,
    signature::MAX_CLOCK_GAP,
    statement,
};
use crate::{
    closing::Findings,
    export::as_text,
    model::{Flow, StatementLine},
    reconcile::{DecimalMark, Kind, Pair, Rules, SideRules, Summary, Verdict},
    store,
    window::Window,
};

/// What the matcher does not get to see.
#[derive(Serialize, Deserialize)]
pub struct Gathered {
    pub channel: String,
    pub directions: [Comparison; 2],
    pub bytes_exchanged: u64,
}

/// A transfer is known by its direction and the payer's serial. All else must be equal, the payee's serial too.
pub fn rules() -> Rules {
    let pair = |column: &str| {
        let kind = Some(if column == "amount" { Kind::Number } else { Kind::Text });
        Pair { chain: column.into(), ledger: column.into(), kind, tolerance: None }
    };
    let side =
        SideRules { decimal_mark: Some(DecimalMark::Point), time_column: Some(String::new()), ..SideRules::default() };
    Rules {
        key: ["direction", "payer_serial"].map(pair).into(),
        compare: StatementLine::COLUMNS[1..].iter().copied().map(pair).collect(),
        chain: side.clone(),
        ledger: side,
        ..Rules::default()
    }
}

/// Compares both directions, and writes our remaining lines and the partner's as files for [`rules`].
pub async fn gather(
    link: &Link,
    window: &Window,
    evidence: &Evidence,
    [ours, theirs]: &[PathBuf; 2],
) -> Result<Gathered> {
    let span = statement::closed(window)?;
    let channel = link.channel.name.clone();
    Paused::check_records(&mut link.store.read().await?, &channel).await?;
    // Their own windows may be closed, so a payer could otherwise hide a credit by backdating it.
    let late = store::transfers::credited_late(&mut link.store.read().await?, &channel, &span).await?;
    let directions = [
        compare(link, Flow::Out, &span, evidence, Vec::new()).await?,
        compare(link, Flow::In, &span, evidence, late).await?,
    ];
    write(ours, &directions, |comparison| &comparison.ours)?;
    write(theirs, &directions, |comparison| &comparison.theirs)?;
    Ok(Gathered { channel, directions, bytes_exchanged: link.bytes_exchanged() })
}

fn write(path: &Path, comparisons: &[Comparison], side: fn(&Comparison) -> &Vec<StatementLine>) -> Result<()> {
    let mut csv = csv::Writer::from_path(path)?;
    csv.write_record(["direction"].into_iter().chain(StatementLine::COLUMNS))?;
    for comparison in comparisons {
        for line in side(comparison) {
            csv.write_record([comparison.direction.to_string()].into_iter().chain(line.clone().cells().map(as_text)))?;
        }
    }
    Ok(csv.flush()?)
}

impl Gathered {
    /// Its name beside the reports.
    pub const FILE: &str = "transfers.json";

    pub fn save(&self, folder: &Path) -> Result<()> {
        Ok(fs::write(folder.join(Self::FILE), serde_json::to_vec_pretty(self)?)?)
    }

    /// Makes the counts and the verdict those of the whole window, and has what is in flight followed up.
    pub fn add_to(&self, summary: &mut Summary, findings: &mut Findings) {
        for Comparison { direction, in_flight, .. } in &self.directions {
            findings.await_also(in_flight.iter().map(|line| follow_up::finding(&self.channel, *direction, line)));
        }
        let agreed: u64 = self.directions.iter().map(|comparison| comparison.agreed).sum();
        let in_flight: u64 = self.directions.iter().map(|comparison| comparison.in_flight.len() as u64).sum();
        summary.counts.matched += agreed;
        summary.counts.in_transit += in_flight;
        if summary.verdict == Verdict::NoActivity && agreed + in_flight > 0 {
            summary.verdict = Verdict::Balanced;
        }
        if summary.window.as_ref().is_some_and(|window| store::now() < window.to + MAX_CLOCK_GAP) {
            summary.notes.push("Transfers may arrive until five minutes after the window: compare again then.".into());
        }
        summary.notes.push(format!(
            "\"Chain\" is our record of transfers, and \"ledger\" is the partner's. The totals leave out those that \
             agree by their own totals or hashes ({agreed}) and those in flight ({in_flight}): see {}.",
            Self::FILE
        ));
    }
}
