//! One table of a side, with the mapping and the rules resolved to its columns.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail};
use hashbrown::HashMap;
use jiff::tz::TimeZone;

use super::habit::Habit;
use crate::{
    model::DepositState,
    reconcile::{
        DateOrder, DecimalMark, Kind, Rules, Side,
        mapping::{self, Mapping, column_of},
        roles::Role,
        rules::PerAsset,
        time,
    },
    table::{Place, Table, fold_name, without_unit},
    window::Window,
};

/// Where a row is, among all the tables of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Spot {
    pub source: u16,
    pub offset: u64,
    pub line: u32,
}

pub struct Source {
    pub table: Table,
    pub index: u16,
    pub side: Side,
    /// Whether its rows are left over from earlier windows.
    pub carried: bool,
    /// One for each field of the mapping.
    pub(super) columns: Vec<Column>,
    pub(super) filters: Vec<Filter>,
    /// The column that says whether a deposit holds a credit.
    pub(super) status: Option<usize>,
    pub(super) dating: Option<Dating>,
    pub(super) scale: Option<PerAsset<u8>>,
    pub(super) facts: Facts,
    /// Of each column, then of the dating. Complete once the table is read.
    pub(super) habits: Vec<Habits>,
}

pub(super) struct Column {
    pub index: usize,
    pub kind: Kind,
    /// Whether only the ticker in the cell is meant.
    pub ticker: bool,
    /// By the value in lower case.
    pub aliases: HashMap<Vec<u8>, Vec<u8>>,
    pub zone: TimeZone,
}

pub(super) struct Filter {
    pub column: usize,
    pub values: Vec<String>,
    pub keeps: bool,
}

/// How to tell whether a ledger's row belongs to the window.
pub(super) struct Dating {
    pub column: usize,
    /// That of the time of day, if the file has it apart from the date.
    pub clock: Option<usize>,
    pub zone: TimeZone,
    pub window: Window,
}

/// Columns that help to explain a break, whether or not they are compared.
pub(super) struct Facts {
    pub deposit_id: Option<usize>,
    pub tx_hash: Option<usize>,
    pub chain: Option<usize>,
    pub fee: Option<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct Habits {
    pub mark: Habit<DecimalMark>,
    pub order: Habit<DateOrder>,
}

impl Source {
    pub fn new(
        table: Table,
        (index, side, carried): (u16, Side, bool),
        mapping: &Mapping,
        rules: &Rules,
        window: Option<&Window>,
        zone: &TimeZone,
    ) -> Result<Self> {
        let side_rules = rules.of(side);
        let given_zone = side_rules.time_zone.as_deref().map(|name| {
            time::parse_zone(name)
                .with_context(|| format!("time_zone {name:?} is unknown: use a name such as \"Asia/Shanghai\""))
        });
        let given_zone = given_zone.transpose()?;
        let zone_of = |column: usize| {
            let name = &table.columns()[column];
            let in_header = time::parse_zone(&name[without_unit(name).len()..])
                .or_else(|| fold_name(name).ends_with("utc").then_some(TimeZone::UTC));
            given_zone.clone().or(in_header).unwrap_or_else(|| zone.clone())
        };

        let mut columns = Vec::new();
        for field in &mapping.fields {
            let (index, ticker) = field.column_in(&table, side)?;
            columns.push(Column { index, kind: field.kind, ticker, aliases: HashMap::new(), zone: zone_of(index) });
        }
        add_aliases(&mut columns, mapping, side, &side_rules.aliases)?;

        let mut filters = Vec::new();
        for (lists, keeps) in [(&side_rules.only, true), (&side_rules.except, false)] {
            for (name, values) in lists {
                filters.push(Filter { column: table.required_column(&[name])?, values: values.clone(), keeps });
            }
        }

        let time_column = match side_rules.time_column.as_deref() {
            _ if side == Side::Chain || window.is_none() => None,
            Some("") => None,
            Some(name) => Some(table.required_column(&[name])?),
            None => column_of(&table, Role::Time)?,
        };
        let dating = time_column.zip(window).map(|(column, window)| Dating {
            column,
            clock: clock_column(&table, column),
            zone: zone_of(column),
            window: window.clone(),
        });

        // A column that is mapped has its role whatever its name. One that is not must not stop the run.
        let find = |role| {
            let mapped = mapping.fields.iter().position(|field| field.role == Some(role));
            mapped.map(|field| columns[field].index).or_else(|| column_of(&table, role).ok()?)
        };
        let facts = Facts {
            deposit_id: find(Role::DepositId),
            tx_hash: find(Role::TxHash),
            chain: find(Role::Chain),
            fee: find(Role::Fee),
        };
        let is_export = side == Side::Chain && (facts.deposit_id.is_some() || facts.tx_hash.is_some());
        let is_state = |cell: &str| cell.parse::<DepositState>().is_ok();
        let status = find(Role::Status).filter(|&status| is_export && mapping::cells(&table, status).all(is_state));
        let status = status.filter(|&status| columns.iter().all(|column| column.index != status));

        let habits = Habits { mark: side_rules.decimal_mark.into(), order: side_rules.date_order.into() };
        let (habits, scale) = (vec![habits; columns.len() + 1], side_rules.scale.clone());
        Ok(Self { table, index, side, carried, columns, filters, status, dating, scale, facts, habits })
    }

    /// The columns that a run reads.
    pub fn columns_read(&self) -> BTreeSet<usize> {
        let Facts { deposit_id, tx_hash, chain, fee } = self.facts;
        let dating = self.dating.iter().flat_map(|dating| [Some(dating.column), dating.clock]);
        let others = [self.status, deposit_id, tx_hash, chain, fee].into_iter().chain(dating).flatten();
        let filters = self.filters.iter().map(|filter| filter.column);
        self.columns.iter().map(|column| column.index).chain(filters).chain(others).collect()
    }

    pub fn spot(&self, place: Place) -> Spot {
        Spot { source: self.index, offset: place.offset, line: place.line }
    }

    /// The name of the column by which rows are put inside or outside the window.
    pub fn dated_by(&self) -> Option<&str> {
        self.dating.as_ref().map(|dating| self.table.columns()[dating.column].as_str())
    }
}

fn add_aliases(
    columns: &mut [Column],
    mapping: &Mapping,
    side: Side,
    aliases: &BTreeMap<String, BTreeMap<String, String>>,
) -> Result<()> {
    for (name, values) in aliases {
        let named = |side| mapping.fields.iter().position(|field| fold_name(field.name(side)) == fold_name(name));
        let Some(field) = named(side).or_else(|| named(Side::Chain)) else {
            bail!("[{side}.aliases] names {name:?}, which is neither in the key nor compared");
        };
        let alias = |(from, to): (&String, &String)| (from.to_ascii_lowercase().into_bytes(), to.clone().into_bytes());
        columns[field].aliases.extend(values.iter().map(alias));
    }
    Ok(())
}

fn clock_column(table: &Table, date: usize) -> Option<usize> {
    let clock = table.column(&["time", "booking_time", "时间"]).ok()??;
    let has_clock = |column| mapping::cells(table, column).any(|cell| cell.contains(':'));
    (clock != date && has_clock(clock) && !has_clock(date) && !mapping::cells(table, clock).any(time::is_time))
        .then_some(clock)
}
