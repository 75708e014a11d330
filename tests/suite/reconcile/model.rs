//! The library against a naive reconciler, on random sides whose rows often share keys and values.

use std::{collections::BTreeMap, env, fs};

use chaintally::{
    reconcile::{self, Job, Outcome, Rules, Scope, Settings, Side, Sides, Stopped},
    table::{Batch, Options, Table},
};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};
use tempfile::TempDir;

/// Key, user, asset and hundredths.
type Row = [u64; 4];
/// An outcome with the line of each side's row.
type Found = (Outcome, Option<u32>, Option<u32>);

const HEADER: [&str; 4] = ["tx_hash", "user_id", "asset", "amount"];

#[test]
fn every_row_has_the_outcome_that_a_naive_reconciler_gives() {
    let seeds = env::var("CHAINTALLY_RECONCILE_SEEDS").map_or(12, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        // The first is large enough for several blocks and pages.
        let (chain, ledger) = sides(&mut StdRng::seed_from_u64(seed), if seed == 0 { 7_000 } else { 120 });
        let mut expected = naive(&chain, &ledger);
        expected.sort_unstable();
        for (memory_limit, every_row) in [(1 << 30, true), (0, true), (reconcile::WORKING_MEMORY + 2_000, false)] {
            let folder = TempDir::new().unwrap();
            let settings = Settings { memory_limit, every_row, ..Settings::new(folder.path()) };
            let mut found = Vec::new();
            let summary = job(&chain, &ledger, &folder).run(&settings, None, |items| {
                let line = |item: &reconcile::Item, side| item.row(side).map(|row| row.entry.spot.line);
                found
                    .extend(items.iter().map(|item| (item.outcome, line(item, Side::Chain), line(item, Side::Ledger))));
                Ok(())
            });
            let summary = summary.unwrap();
            assert!(
                found.is_sorted_by_key(|&(_, deposit, booking)| (booking.is_none(), booking.or(deposit))),
                "seed {seed}"
            );
            found.sort_unstable();
            assert!(
                found.iter().eq(expected.iter().filter(|found| every_row || found.0 != Outcome::Matched)),
                "seed {seed}"
            );
            for (outcome, count) in summary.counts.by_outcome() {
                assert_eq!(count as usize, expected.iter().filter(|found| found.0 == outcome).count(), "seed {seed}");
            }
            let booked: u64 = ledger.iter().filter(|row| row[2] == 0).map(|row| row[3]).sum();
            assert_eq!(summary.totals[0].ledger.sum, reconcile::Decimal::scaled(booked.into(), 2), "seed {seed}");
        }
    }
}

#[test]
fn a_run_can_be_stopped() {
    let (folder, (chain, ledger)) = (TempDir::new().unwrap(), sides(&mut StdRng::seed_from_u64(0), 10));
    let settings = Settings::new(folder.path());
    settings.stop.cancel();
    assert!(job(&chain, &ledger, &folder).run(&settings, None, |_| Ok(())).unwrap_err().is::<Stopped>());
}

#[test]
fn a_stream_that_fails_is_not_taken_for_one_that_ended() {
    let batches = [Ok(Batch::default()), Err(anyhow::anyhow!("the connection dropped"))];
    let opened = Table::from_rows("query", HEADER.map(String::from).into(), batches.into_iter(), &Options::default());
    assert!(format!("{:#}", opened.err().unwrap()).contains("the connection dropped"));
}

fn sides(random: &mut StdRng, rows: u64) -> (Vec<Row>, Vec<Row>) {
    let row = |random: &mut StdRng| [rows / 2, 3, 2, 4].map(|values| random.random_range(0..values));
    let chain: Vec<Row> = (0..rows).map(|_| row(random)).collect();
    let mut ledger = Vec::new();
    for &deposit in &chain {
        let (mut changed, field) = (deposit, random.random_range(0..4));
        changed[field] = row(random)[field];
        match random.random_range(0..16) {
            0 => {}
            1 => ledger.extend([deposit, deposit]),
            2 => ledger.extend([changed, changed]),
            3 => ledger.extend([deposit, row(random)]),
            4 => ledger.push(changed),
            _ => ledger.push(deposit),
        }
    }
    ledger.shuffle(random);
    (chain, ledger)
}

/// The chain side is a stream of rows, and the ledger a file that spells them in another way.
fn job(chain: &[Row], ledger: &[Row], folder: &TempDir) -> Job {
    let mut batch = Batch::default();
    for ([key, user, asset, amount], line) in chain.iter().zip(2..) {
        batch.push(line, [format!("0x{key:064x}"), user.to_string(), format!("A{asset}"), format!("0.{amount:02}")]);
    }
    let options = Options { scratch: Some(folder.path().into()), ..Options::default() };
    let chain = Table::from_rows("chain", HEADER.map(String::from).into(), [Ok(batch)].into_iter(), &options).unwrap();

    let lines =
        ledger.iter().map(|[key, user, asset, amount]| format!("\"{key:064X}\";`{user};a{asset};0,{amount:02}00\r\n"));
    let path = folder.path().join("ledger.csv");
    fs::write(&path, format!("{}\r\n{}", HEADER.join(";"), lines.collect::<String>())).unwrap();
    let ledger = reconcile::open(&[path], Side::Ledger, &Rules::default(), folder.path()).unwrap();
    Job::new(Sides { chain: vec![chain], carried: Vec::new(), ledger }, Rules::default(), Scope::default()).unwrap()
}

fn naive(chain: &[Row], ledger: &[Row]) -> Vec<Found> {
    let mut keys: BTreeMap<u64, [Vec<(u32, Row)>; 2]> = BTreeMap::new();
    for (side, rows) in [chain, ledger].into_iter().enumerate() {
        (2..).zip(rows).for_each(|(line, row)| keys.entry(row[0]).or_default()[side].push((line, *row)));
    }
    let mut found = Vec::new();
    for [mut deposits, mut bookings] in keys.into_values() {
        let mut paired: Vec<(Row, u32)> = Vec::new();
        deposits.retain(|&(line, row)| {
            let Some(equal) = bookings.iter().position(|booking| booking.1 == row) else { return true };
            found.push((Outcome::Matched, Some(line), Some(bookings.remove(equal).0)));
            paired.push((row, line));
            false
        });
        let (matched, open) = (paired.clone(), bookings.clone());
        let repeats = |(line, row): (u32, Row)| {
            matched.iter().any(|it| it.0 == row) || open.iter().any(|it| it.1 == row && it.0 < line)
        };
        let differences = |a: Row, b: Row| (0..4).filter(|&field| a[field] != b[field]).count();
        while let Some((deposit, booking)) =
            (deposits.iter().flat_map(|&deposit| bookings.iter().map(move |&booking| (deposit, booking))))
                .min_by_key(|&(deposit, booking)| (repeats(booking), differences(deposit.1, booking.1)))
        {
            deposits.retain(|&other| other != deposit);
            bookings.retain(|&other| other != booking);
            found.push((Outcome::Mismatch, Some(deposit.0), Some(booking.0)));
            paired.push((booking.1, deposit.0));
        }
        found.extend(deposits.iter().map(|&(line, _)| (Outcome::MissingInLedger, Some(line), None)));
        found.extend(bookings.iter().map(|&(line, row)| match paired.iter().find(|it| it.0 == row) {
            Some(&(_, deposit)) => (Outcome::Duplicate, Some(deposit), Some(line)),
            None => (Outcome::MissingOnChain, None, Some(line)),
        }));
    }
    found
}
