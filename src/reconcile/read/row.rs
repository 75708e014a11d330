//! Reads a row's cells into values. It is the one parser, for every format and for both passes over a row.

use anyhow::{Context, Result, ensure};

use super::{
    Source, Spot, Value,
    habit::{Ambiguous, Habit},
    source::{Column, Habits},
    value::{Values, narrow},
};
use crate::{
    model::DepositState,
    reconcile::{Decimal, DecimalMark, Kind, decimal::Number, mapping::Mapping, number, roles::Role, time},
    table::{Place, Row},
    window::Window,
};

/// Whether a row is expected to have a partner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Counted,
    /// A deposit without a live credit.
    Uncredited(DepositState),
    /// A booking dated outside the window.
    Earlier,
    Later,
    /// Left out by a filter.
    Excluded,
}

/// A row in full.
#[derive(Clone, Debug)]
pub struct Entry {
    pub spot: Spot,
    pub standing: Standing,
    /// For each field of the mapping: as it is written, and as it is compared.
    pub cells: Vec<String>,
    pub values: Vec<Value>,
    /// Empty if the asset is not compared.
    pub asset: String,
    pub amount: Option<Decimal>,
    /// These are known where the file has the column.
    pub fee: Option<Decimal>,
    pub deposit_id: Option<String>,
    pub tx_hash: Option<String>,
    pub chain: Option<String>,
    pub booked: Option<Window>,
}

pub struct RowReader<'a> {
    source: &'a Source,
    mapping: &'a Mapping,
    pub(super) habits: Vec<Habits>,
    /// Whether the whole table has been seen, so that nothing more can settle an ambiguous cell.
    settled: bool,
    /// What the last row held.
    pub(super) values: Values,
    pub(super) amount: Option<Number>,
    booked: Option<Window>,
    lower_case: Vec<u8>,
}

impl<'a> RowReader<'a> {
    /// For a table that has been scanned.
    pub fn new(source: &'a Source, mapping: &'a Mapping) -> Self {
        Self { settled: true, ..Self::scanning(source, mapping) }
    }

    pub(super) fn scanning(source: &'a Source, mapping: &'a Mapping) -> Self {
        let (habits, values) = (source.habits.clone(), Values::default());
        Self { source, mapping, habits, settled: false, values, amount: None, booked: None, lower_case: Vec::new() }
    }

    pub fn entry_at(&mut self, spot: Spot) -> Result<Entry> {
        let table = &self.source.table;
        table
            .row_at(Place { offset: spot.offset, line: spot.line }, |row| self.entry(&row))
            .with_context(|| table.locate(spot.line))
    }

    pub fn entry(&mut self, row: &Row<'_>) -> Result<Entry> {
        let standing = self.read(row)?;
        let text = |cell| String::from_utf8_lossy(cell).into_owned();
        let fact = |column: Option<usize>| row.get(column?).filter(|cell| !cell.is_empty());
        let facts = &self.source.facts;
        let fee =
            fact(facts.fee).zip(self.mapping.amount).and_then(|(cell, amount)| self.number(row, amount, cell).ok());
        Ok(Entry {
            spot: self.source.spot(row.place),
            standing,
            cells: self.source.columns.iter().map(|column| text(column.cell(row).unwrap_or_default())).collect(),
            values: self.values.to_vec(),
            asset: String::from_utf8_lossy(self.asset()).into(),
            amount: self.amount.as_ref().map(Number::to_decimal),
            fee: fee.map(|fee| fee.to_decimal()),
            deposit_id: fact(facts.deposit_id).map(text),
            tx_hash: fact(facts.tx_hash).map(text),
            chain: fact(facts.chain).map(text),
            booked: self.booked.clone(),
        })
    }

    #[inline(always)]
    pub(super) fn read(&mut self, row: &Row<'_>) -> Result<Standing> {
        let source = self.source;
        self.values.clear();
        self.amount = None;
        let excluded = !source.filters.is_empty() && self.is_excluded(row)?;
        for (field, column) in source.columns.iter().enumerate() {
            match self.read_cell(row, field, column) {
                Ok(()) => {}
                // Its amount is wanted only to check a footer.
                Err(error) if excluded && (self.settled || !error.is::<Ambiguous>()) => self.values.push_blank(),
                Err(error) => return Err(self.in_column(error, row, column.index)),
            }
        }
        if excluded {
            return Ok(Standing::Excluded);
        }
        if let Some(status) = source.status {
            let state = row.text(status)?.parse().ok().with_context(|| "its status is not that of a deposit")?;
            return Ok(if state == DepositState::Credited { Standing::Counted } else { Standing::Uncredited(state) });
        }
        if source.dating.is_some() { self.date(row) } else { Ok(Standing::Counted) }
    }

    #[inline(always)]
    fn read_cell(&mut self, row: &Row<'_>, field: usize, column: &'a Column) -> Result<()> {
        let cell = column.alias(column.cell(row)?, &mut self.lower_case);
        let is_amount = self.mapping.amount == Some(field);
        match column.kind {
            _ if cell.is_empty() && !is_amount => self.values.push_blank(),
            Kind::Number => {
                let mark = self.habits[field].mark.known().filter(|_| self.source.scale.is_none());
                let number = match mark.and_then(|mark| number::plain(cell, mark)) {
                    Some(number) => number,
                    None => self.number(row, field, cell)?,
                };
                self.values.push_number(&number);
                if is_amount {
                    self.amount = Some(number);
                }
            }
            Kind::Time => {
                let parse = |order| time::parse(cell, order, &column.zone);
                self.values.push_time(&self.habits[field].order.read(cell, row.place.line, parse)?);
            }
            // Data frames write whole numbers as floats.
            Kind::Text if self.mapping.fields[field].role == Some(Role::User) => {
                let whole = cell.strip_suffix(b".0").filter(|digits| digits.iter().all(u8::is_ascii_digit));
                self.values.push_text(whole.unwrap_or(cell), Kind::Text)?;
            }
            kind => self.values.push_text(cell, kind)?,
        }
        Ok(())
    }

    fn number(&mut self, row: &Row<'_>, field: usize, cell: &[u8]) -> Result<Number> {
        let is_amount = self.mapping.amount == Some(field);
        let scale = if is_amount && self.source.scale.is_some() { self.scale(row)? } else { 0 };
        let parse = |mark| number::parse(cell, mark, scale);
        let (number, ticker) = match self.habits[field].mark.read(cell, row.place.line, parse) {
            Ok(read) => read,
            // Where nothing hints at decimal commas, 1.234 is what it is to every program.
            Err(error)
                if self.settled
                    && error.is::<Ambiguous>()
                    && cell.contains(&b'.')
                    && !self.source.table.may_have_decimal_commas() =>
            {
                Habit::Given(DecimalMark::Point).read(cell, row.place.line, parse)?
            }
            Err(error) => return self.full_width_number(row, field, cell, error),
        };
        if is_amount && !ticker.is_empty() {
            self.check_ticker(row, ticker)?;
        }
        Ok(number)
    }

    #[cold]
    fn full_width_number(&mut self, row: &Row<'_>, field: usize, cell: &[u8], error: anyhow::Error) -> Result<Number> {
        match str::from_utf8(cell).map(narrow) {
            Ok(plain) if plain.as_bytes() != cell => self.number(row, field, plain.as_bytes()),
            _ => Err(error),
        }
    }

    fn scale(&mut self, row: &Row<'_>) -> Result<u8> {
        let asset = self.asset_column().map(|column| anyhow::Ok(column.alias(column.cell(row)?, &mut self.lower_case)));
        let asset = asset.transpose()?.unwrap_or_default();
        let scale = self.source.scale.as_ref().and_then(|scale| scale.of(asset));
        scale.with_context(|| format!("the rules give no scale for {:.40?}", String::from_utf8_lossy(asset)))
    }

    fn check_ticker(&mut self, row: &Row<'_>, ticker: &[u8]) -> Result<()> {
        let Some(column) = self.asset_column() else {
            // With no asset to check it against, "million" must not pass for one.
            let capitals = ticker.iter().filter(|letter| letter.is_ascii_uppercase()).count();
            let is_size =
                ["THOUSAND", "MILLION", "BILLION", "MM", "MN", "MIO", "MLN", "BN"].map(str::as_bytes).contains(&ticker);
            ensure!(
                capitals > 1 && !is_size,
                "it has the word \"{}\" beside its number: remove it",
                ticker.escape_ascii()
            );
            return Ok(());
        };
        let asset = column.alias(column.cell(row)?, &mut self.lower_case);
        ensure!(
            column.alias(ticker, &mut self.lower_case).eq_ignore_ascii_case(asset),
            "it is in {}, but the row's asset is {:.40?}: correct one, or give the rules an alias",
            ticker.escape_ascii(),
            String::from_utf8_lossy(asset)
        );
        Ok(())
    }

    fn asset_column(&self) -> Option<&'a Column> {
        self.mapping.asset.map(|asset| &self.source.columns[asset])
    }

    fn is_excluded(&self, row: &Row<'_>) -> Result<bool> {
        for filter in &self.source.filters {
            let cell = row.text(filter.column)?;
            if filter.values.iter().any(|value| value.eq_ignore_ascii_case(cell)) != filter.keeps {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn date(&mut self, row: &Row<'_>) -> Result<Standing> {
        self.booked = None;
        let Some(dating) = &self.source.dating else { return Ok(Standing::Counted) };
        let Some(date) = row.get(dating.column).filter(|cell| !cell.is_empty()) else { return Ok(Standing::Counted) };
        let joined = dating.clock.and_then(|clock| row.get(clock)).map(|clock| [date, b" ", clock].concat());
        let cell = joined.as_deref().unwrap_or(date).trim_ascii();
        let order = &mut self.habits[self.source.columns.len()].order;
        let booked = order.read(cell, row.place.line, |order| time::parse(cell, order, &dating.zone));
        let booked = booked.map_err(|error| self.in_column(error, row, dating.column))?;
        Ok(match self.booked.insert(booked) {
            booked if booked.end <= dating.window.start => Standing::Earlier,
            booked if booked.start >= dating.window.end => Standing::Later,
            _ => Standing::Counted,
        })
    }

    /// The last row's asset.
    #[inline]
    pub(super) fn asset(&self) -> &[u8] {
        self.mapping.asset.map_or(&[], |asset| self.values.text(asset))
    }

    #[cold]
    fn in_column(&self, error: anyhow::Error, row: &Row<'_>, column: usize) -> anyhow::Error {
        if row.get(column).is_none() {
            error
        } else {
            error.context(format!("column {:?}", self.source.table.columns()[column]))
        }
    }
}

impl Column {
    #[inline(always)]
    fn cell<'r>(&self, row: &Row<'r>) -> Result<&'r [u8]> {
        let cell = row.bytes(self.index)?;
        Ok(if self.ticker { number::ticker(cell) } else { cell })
    }

    #[inline(always)]
    fn alias<'c>(&'c self, cell: &'c [u8], lower_case: &mut Vec<u8>) -> &'c [u8] {
        if self.aliases.is_empty() {
            return cell;
        }
        lower_case.clear();
        lower_case.extend(cell.iter().map(u8::to_ascii_lowercase));
        self.aliases.get(lower_case).map_or(cell, Vec::as_slice)
    }
}

impl Entry {
    /// Equal for two rows whose compared values are, however they were written.
    pub fn digest(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        self.values.iter().for_each(|value| _ = hasher.update(blake3::hash(value.as_ref()).as_bytes()));
        hasher.finalize().to_hex()[..32].into()
    }

    pub fn has_key(&self, mapping: &Mapping) -> bool {
        !self.values[..mapping.keys].iter().all(Value::is_blank)
    }
}
