//! The one pass over all rows, on every core: each becomes a small record and is added to its asset's total.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result, ensure};
use hashbrown::HashMap;
use rayon::prelude::*;

use super::{RowReader, Source, Standing, footer, habit::Ambiguous, source::Habits, tally::Tally};
use crate::{
    progress::Progress,
    reconcile::{
        decimal::{Sum, Total},
        mapping::Mapping,
        matching::{Pairing, Recorder, Records},
        settings::Settings,
    },
    table::{Block, Place, Row},
};

const MAX_ASSETS: usize = 100_000;

/// One thread's share of one table.
struct Share<'a> {
    source: &'a Source,
    mapping: &'a Mapping,
    reader: RowReader<'a>,
    found: Found,
}

#[derive(Default)]
struct Found {
    /// Counted rows, then the others.
    sums: [HashMap<Vec<u8>, (u64, Sum)>; 2],
    excluded: u64,
    outside_window: u64,
    last_offset: u64,
    /// Rows that cannot be judged until the whole table has been seen.
    deferred: Vec<Place>,
    subtotals: Vec<Place>,
    habits: Vec<Habits>,
}

/// Where it happened, so that the first of several can be reported.
type Failure = ((u16, u32), anyhow::Error);

pub fn scan(sources: &mut [Source], mapping: &Mapping, records: &Records, settings: &Settings) -> Result<Vec<Tally>> {
    let megabytes = sources.iter().filter_map(|source| source.table.progress().1).sum::<u64>() >> 20;
    let (progress, failed) = (Progress::new("reading", "MiB", megabytes), AtomicBool::new(false));
    let workers = (0..rayon::current_num_threads()).into_par_iter().with_max_len(1);
    let results: Vec<_> = workers
        .map(|worker| {
            work(worker, sources, mapping, records, settings, &progress, &failed)
                .inspect_err(|_| failed.store(true, Relaxed))
        })
        .collect();
    let (mut by_source, mut failures): (Vec<Vec<Found>>, _) =
        (sources.iter().map(|_| Vec::new()).collect(), Vec::new());
    for result in results {
        match result {
            Ok(found) => by_source.iter_mut().zip(found).for_each(|(all, found)| all.push(found)),
            Err(failure) => failures.push(failure),
        }
    }
    if let Some((_, error)) = failures.into_iter().min_by_key(|(at, _)| *at) {
        return Err(error);
    }
    sources
        .par_iter_mut()
        .zip(by_source)
        .map(|(source, found)| finish(source, found, mapping, records, settings))
        .collect()
}

fn work(
    worker: usize,
    sources: &[Source],
    mapping: &Mapping,
    records: &Records,
    settings: &Settings,
    progress: &Progress,
    failed: &AtomicBool,
) -> Result<Vec<Found>, Failure> {
    let share =
        |source| Share { source, mapping, reader: RowReader::scanning(source, mapping), found: Found::default() };
    let mut shares: Vec<_> = sources.iter().map(share).collect();
    let (mut recorder, mut block) = (records.recorder(), Block::default());
    // Each thread has a table that it prefers, and turns to another rather than wait for it.
    let mut unfinished: Vec<_> = (0..sources.len()).collect();
    unfinished.rotate_left(worker % sources.len());
    while !unfinished.is_empty() && !failed.load(Relaxed) {
        let turn = unfinished.iter().position(|&source| !sources[source].table.is_busy()).unwrap_or(0);
        let share = &mut shares[unfinished[turn]];
        let (index, table) = (share.source.index, &share.source.table);
        if settings
            .check_stop()
            .and_then(|()| table.next_block(&mut block))
            .map_err(|error| ((index, u32::MAX), error))?
        {
            share.take_block(&mut block, &mut recorder).map_err(|(line, error)| ((index, line), error))?;
            progress.set(sources.iter().map(|source| source.table.progress().0).sum::<u64>() >> 20);
        } else {
            unfinished.remove(turn);
        }
    }
    recorder.finish().map_err(|error| ((u16::MAX, 0), error))?;
    Ok(shares.into_iter().map(|share| Found { habits: share.reader.habits, ..share.found }).collect())
}

impl Share<'_> {
    fn take_block(&mut self, block: &mut Block, recorder: &mut Recorder<'_>) -> Result<(), (u32, anyhow::Error)> {
        let table = &self.source.table;
        let (mut rows, mut line) = (table.rows(block), 0);
        while let Some(row) = rows.next_row().map_err(|error| (line + 1, error.context(table.name().to_owned())))? {
            line = row.place.line;
            let taken = match self.reader.read(&row) {
                Ok(standing) if !self.reader.values.has_blank() => self.take(row.place, standing, recorder),
                read => self.take_unusual(&row, read, recorder),
            };
            taken.map_err(|error| (line, error.context(table.locate(line))))?;
        }
        Ok(())
    }

    fn take_unusual(&mut self, row: &Row<'_>, read: Result<Standing>, recorder: &mut Recorder<'_>) -> Result<()> {
        match read {
            _ if footer::is_subtotal(row, self.source, self.mapping) => self.found.subtotals.push(row.place),
            Ok(standing) if !self.has_only_an_amount() => self.take(row.place, standing, recorder)?,
            Err(_) if row.repeats_header() => {}
            Err(error) if !error.is::<Ambiguous>() => return Err(error),
            _ => self.found.deferred.push(row.place),
        }
        Ok(())
    }

    /// Such a row may be a total without a label.
    fn has_only_an_amount(&self) -> bool {
        let is_blank = |field| Some(field) == self.mapping.amount || self.reader.values.is_blank(field);
        (0..self.mapping.fields.len()).all(is_blank)
    }

    #[inline(always)]
    fn take(&mut self, place: Place, standing: Standing, recorder: &mut Recorder<'_>) -> Result<()> {
        let (found, reader) = (&mut self.found, &self.reader);
        let sums = &mut found.sums[usize::from(standing != Standing::Counted)];
        ensure!(
            sums.len() <= MAX_ASSETS,
            "there are more than the limit of {MAX_ASSETS} assets: is that column the asset?"
        );
        let (rows, sum) = sums.entry_ref(reader.asset()).or_default();
        *rows += 1;
        if let Some(amount) = &reader.amount {
            sum.add(amount);
        }
        found.last_offset = found.last_offset.max(place.offset);

        let keys = self.mapping.keys;
        let key = (0..keys).any(|field| !reader.values.is_blank(field)).then(|| reader.values.first(keys).len());
        let pairing = match standing {
            Standing::Counted if key.is_some() => Pairing::ByFingerprint,
            Standing::Counted | Standing::Uncredited(_) => Pairing::ByValues,
            Standing::Earlier | Standing::Later => {
                found.outside_window += 1;
                Pairing::OnlyAsEvidence
            }
            Standing::Excluded => {
                found.excluded += 1;
                return Ok(());
            }
        };
        recorder.add(self.source.spot(place), reader.values.all(), key, pairing)
    }
}

/// Joins the threads' findings, reads the deferred rows and checks the footer.
fn finish(
    source: &mut Source,
    shares: Vec<Found>,
    mapping: &Mapping,
    records: &Records,
    settings: &Settings,
) -> Result<Tally> {
    let (mut tally, mut deferred, mut last_offset) = (Tally::default(), Vec::new(), 0);
    let mut subtotals = Vec::new();
    for mut found in shares {
        let dated_by = source.dating.as_ref().map(|dating| dating.column);
        let columns = source.columns.iter().map(|column| column.index).chain(dated_by);
        for ((known, learnt), column) in source.habits.iter_mut().zip(&found.habits).zip(columns) {
            let merged = known.mark.merge(learnt.mark).and_then(|()| known.order.merge(learnt.order));
            merged.with_context(|| format!("{}: column {:?}", source.table.name(), source.table.columns()[column]))?;
        }
        last_offset = last_offset.max(found.last_offset);
        deferred.append(&mut found.deferred);
        subtotals.append(&mut found.subtotals);
        tally.add(found);
    }
    deferred.sort_unstable();

    let (source, mut recorder) = (&*source, records.recorder());
    let mut share = Share { source, mapping, reader: RowReader::new(source, mapping), found: Found::default() };
    for (position, &place) in deferred.iter().enumerate() {
        settings.check_stop()?;
        let is_last = position + 1 == deferred.len() && place.offset > last_offset;
        let read = source.table.row_at(place, |row| {
            let standing = share.reader.read(&row)?;
            if is_last && share.has_only_an_amount() {
                tally.add(std::mem::take(&mut share.found));
                if share.reader.amount.as_ref().is_some_and(|amount| footer::is_total(amount.to_decimal(), &tally)) {
                    tally.footer.push(format!("line {}: the total agrees with the rows", place.line));
                    return Ok(());
                }
            }
            share.take(place, standing, &mut recorder)
        });
        read.with_context(|| source.table.locate(place.line))?;
    }
    recorder.finish()?;
    tally.add(share.found);
    subtotals.sort_unstable();
    let checked = footer::check(source, mapping, &tally, &subtotals)?;
    tally.footer.extend(checked);
    Ok(tally)
}

impl Tally {
    fn add(&mut self, found: Found) {
        self.excluded += found.excluded;
        self.outside_window += found.outside_window;
        for (totals, sums) in [&mut self.counted, &mut self.set_aside].into_iter().zip(found.sums) {
            for (asset, (count, sum)) in sums {
                *totals.entry(String::from_utf8_lossy(&asset).into()).or_default() += Total { count, sum: sum.total() };
            }
        }
    }
}
