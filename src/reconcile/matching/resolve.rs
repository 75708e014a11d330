//! Decides, on their values, the outcome of the rows that share a key.
//!
//! Equal rows pair off, then unequal ones. A booking that is left over and equal to a paired one is a duplicate;
//! any other leftover is missing on the other side. Among equals, the row that comes first in its file goes first.

use std::collections::{BTreeMap, VecDeque};

use hashbrown::{HashMap, HashSet};

use super::Finding;
use crate::reconcile::{
    Decimal, Kind, Outcome,
    mapping::Mapping,
    read::{Entry, Standing, Value},
};

/// Unequal rows are paired with their likest, if that takes no more comparisons than this for each row.
const SEARCHED_ROWS: usize = 64;

type Rows<'a> = Vec<&'a Entry>;

struct Key<'a> {
    mapping: &'a Mapping,
    /// The rows that have no outcome yet.
    deposits: Rows<'a>,
    bookings: Rows<'a>,
    /// By its values, the first booking that was paired, and with which deposit.
    paired: HashMap<&'a [Value], (Option<&'a Entry>, &'a Entry)>,
    findings: Vec<Finding>,
}

/// Each side's rows come in the order of their files.
pub fn resolve(chain: &[Entry], ledger: &[Entry], mapping: &Mapping, sum_by_key: bool) -> Vec<Finding> {
    let (deposits, mut uncredited): (Rows, Rows) = chain.iter().partition(|entry| entry.standing == Standing::Counted);
    let (bookings, mut outside): (Rows, Rows) = ledger.iter().partition(|entry| entry.standing == Standing::Counted);
    let mut key = Key { mapping, deposits, bookings, paired: HashMap::new(), findings: Vec::new() };

    for (deposit, booking) in take_equal(&mut key.deposits, &mut key.bookings) {
        key.pair(Outcome::Matched, deposit, booking);
    }
    key.pair_within_tolerance();
    for (deposit, booking) in take_equal(&mut key.deposits, &mut outside) {
        let outcome = if booking.standing == Standing::Later { Outcome::InTransit } else { Outcome::MissingInLedger };
        key.findings.push(Finding::new(outcome, Some(deposit.spot), Some(booking.spot)));
    }
    for (deposit, booking) in take_equal(&mut uncredited, &mut key.bookings) {
        key.pair(Outcome::MissingOnChain, deposit, booking);
    }
    if sum_by_key {
        key.pair_sums();
    }
    key.pair_unequal();

    for earlier in outside.into_iter().filter(|booking| booking.standing == Standing::Earlier) {
        key.paired.entry(&earlier.values).or_insert((None, earlier));
    }
    let mut uncredited = uncredited.into_iter();
    for booking in key.bookings {
        key.findings.push(match key.paired.get(&booking.values[..]) {
            Some((deposit, original)) => Finding {
                original: Some((original.spot.source, original.spot.line)),
                ..Finding::new(Outcome::Duplicate, deposit.map(|deposit| deposit.spot), Some(booking.spot))
            },
            None => Finding {
                key_known: !chain.is_empty(),
                ..Finding::new(
                    Outcome::MissingOnChain,
                    uncredited.next().map(|deposit| deposit.spot),
                    Some(booking.spot),
                )
            },
        });
    }
    let alone = |outcome| move |deposit: &Entry| Finding::new(outcome, Some(deposit.spot), None);
    key.findings.extend(key.deposits.into_iter().map(alone(Outcome::MissingInLedger)));
    key.findings.extend(uncredited.map(alone(Outcome::NotCredited)));
    key.findings
}

/// The fields in which two rows differ by more than their tolerance.
pub fn differing_fields<'a>(
    deposit: &'a Entry,
    booking: &'a Entry,
    mapping: &'a Mapping,
) -> impl Iterator<Item = usize> + 'a {
    (0..mapping.fields.len()).filter(move |&field| {
        let (one, other) = (&deposit.values[field], &booking.values[field]);
        one != other && one.distance(other).is_none_or(|distance| distance > tolerance(mapping, field, deposit))
    })
}

fn tolerance(mapping: &Mapping, field: usize, row: &Entry) -> Decimal {
    mapping.fields[field]
        .tolerance
        .as_ref()
        .and_then(|tolerance| tolerance.of(row.asset.as_bytes()))
        .unwrap_or_default()
}

/// Takes out of both lists the rows that have an equal in the other.
fn take_equal<'a>(left: &mut Rows<'a>, right: &mut Rows<'a>) -> Vec<(&'a Entry, &'a Entry)> {
    if left.is_empty() || right.is_empty() {
        return Vec::new();
    }
    let mut waiting: HashMap<&[Value], VecDeque<&Entry>> = HashMap::new();
    right.iter().for_each(|entry| waiting.entry(&entry.values).or_default().push_back(entry));
    let pairs: Vec<_> =
        left.iter().filter_map(|&entry| Some((entry, waiting.get_mut(&entry.values[..])?.pop_front()?))).collect();
    remove(left, right, &pairs);
    pairs
}

fn remove(left: &mut Rows<'_>, right: &mut Rows<'_>, pairs: &[(&Entry, &Entry)]) {
    let taken: HashSet<_> = pairs.iter().flat_map(|(one, other)| [one.spot, other.spot]).collect();
    left.retain(|entry| !taken.contains(&entry.spot));
    right.retain(|entry| !taken.contains(&entry.spot));
}

impl<'a> Key<'a> {
    fn pair(&mut self, outcome: Outcome, deposit: &'a Entry, booking: &'a Entry) {
        self.paired.entry(&booking.values).or_insert((Some(deposit), booking));
        let tolerated = outcome == Outcome::Matched && deposit.values != booking.values;
        self.findings.push(Finding { tolerated, ..Finding::new(outcome, Some(deposit.spot), Some(booking.spot)) });
    }

    /// The open rows of both sides, grouped by their values in all fields but some.
    fn alike_except(&self, is_loose: impl Fn(usize) -> bool) -> impl Iterator<Item = [Rows<'a>; 2]> + 'a {
        let mut groups: BTreeMap<Vec<&Value>, [Rows; 2]> = BTreeMap::new();
        for (side, rows) in [&self.deposits, &self.bookings].into_iter().enumerate() {
            for &row in rows {
                let firm = row.values.iter().enumerate().filter(|&(field, _)| !is_loose(field)).map(|(_, value)| value);
                groups.entry(firm.collect()).or_default()[side].push(row);
            }
        }
        groups.into_values()
    }

    /// In order of size, each deposit takes the smallest booking that is near enough.
    fn pair_within_tolerance(&mut self) {
        let mapping = self.mapping;
        let is_loose =
            |field: usize| mapping.fields[field].tolerance.is_some() || mapping.fields[field].kind == Kind::Time;
        let Some(leading) = (mapping.keys..mapping.fields.len()).find(|&field| is_loose(field)) else { return };
        let mut pairs = Vec::new();
        for mut sides in self.alike_except(is_loose) {
            sides.iter_mut().for_each(|rows| rows.sort_by_cached_key(|row| row.values[leading].size()));
            let [deposits, bookings] = sides;
            let mut bookings = VecDeque::from(bookings);
            for deposit in deposits {
                let too_small = |booking: &mut &Entry| {
                    booking.values[leading].size() < deposit.values[leading].size()
                        && differing_fields(deposit, booking, mapping).any(|field| field == leading)
                };
                while bookings.pop_front_if(too_small).is_some() {}
                let near = bookings
                    .iter()
                    .take(SEARCHED_ROWS)
                    .position(|booking| differing_fields(deposit, booking, mapping).next().is_none());
                pairs.extend(near.and_then(|near| bookings.remove(near)).map(|booking| (deposit, booking)));
            }
        }
        remove(&mut self.deposits, &mut self.bookings, &pairs);
        pairs.into_iter().for_each(|(deposit, booking)| self.pair(Outcome::Matched, deposit, booking));
    }

    /// Rows that differ only in amount count as one, with their sum.
    fn pair_sums(&mut self) {
        let Some(amount) = self.mapping.amount else { return };
        let mut taken = HashSet::new();
        for [deposits, bookings] in self.alike_except(|field| field == amount) {
            let [received, booked] =
                [&deposits, &bookings].map(|rows| rows.iter().filter_map(|row| row.amount).sum::<Decimal>());
            let rows: Rows = deposits.iter().chain(&bookings).copied().collect();
            let agrees = (received - booked).abs() <= tolerance(self.mapping, amount, rows[0]);
            let one_sided = deposits.is_empty() || bookings.is_empty();
            if deposits.len().max(bookings.len()) == 1 || (one_sided && received != booked) {
                continue;
            }
            let outcome = if agrees { Outcome::Matched } else { Outcome::Mismatch };
            for index in 0..deposits.len().max(bookings.len()) {
                let [deposit, booking] = [&deposits, &bookings].map(|rows| rows.get(index).map(|row| row.spot));
                self.findings.push(Finding {
                    summed: true,
                    continued: index > 0,
                    ..Finding::new(outcome, deposit, booking)
                });
            }
            taken.extend(rows.iter().map(|row| row.spot));
        }
        self.deposits.retain(|row| !taken.contains(&row.spot));
        self.bookings.retain(|row| !taken.contains(&row.spot));
    }

    /// The likest first. A booking that repeats another is taken last, since it is better told as a duplicate.
    fn pair_unequal(&mut self) {
        if self.deposits.is_empty() || self.bookings.is_empty() {
            return;
        }
        let mut seen: HashSet<&[Value]> = self.paired.keys().copied().collect();
        let mut bookings: Vec<_> =
            self.bookings.iter().map(|&booking| (!seen.insert(&booking.values[..]), booking)).collect();
        bookings.sort_by_key(|&(repeats, _)| repeats);

        let mut candidates = Vec::new();
        if self.deposits.len().max(bookings.len()) <= SEARCHED_ROWS {
            for &deposit in &self.deposits {
                let rank = |&(repeats, booking): &(bool, &'a Entry)| {
                    ((repeats, differing_fields(deposit, booking, self.mapping).count()), deposit, booking)
                };
                candidates.extend(bookings.iter().map(rank));
            }
            candidates.sort_by_key(|&(rank, _, _)| rank);
        } else {
            candidates.extend(
                self.deposits.iter().zip(bookings).map(|(&deposit, (_, booking))| ((false, 0), deposit, booking)),
            );
        }
        let (mut taken, mut pairs) = (HashSet::new(), Vec::new());
        for (_, deposit, booking) in candidates {
            if !taken.contains(&deposit.spot) && !taken.contains(&booking.spot) {
                taken.extend([deposit.spot, booking.spot]);
                pairs.push((deposit, booking));
            }
        }
        remove(&mut self.deposits, &mut self.bookings, &pairs);
        for (deposit, booking) in pairs {
            let agrees = differing_fields(deposit, booking, self.mapping).next().is_none();
            self.pair(if agrees { Outcome::Matched } else { Outcome::Mismatch }, deposit, booking);
        }
    }
}
