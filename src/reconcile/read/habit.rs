//! `1,234` and `03/04` can each be read in two ways. The rest of their column decides, or else a person must.

use anyhow::{Result, bail};

use crate::reconcile::{DateOrder, DecimalMark};

/// One of two ways to write a column.
pub trait Style: Copy + PartialEq {
    const BOTH: [Self; 2];
    /// What a cell of the column is.
    const NOUN: &str;
    const SETTING: &str;

    fn describe(self) -> &'static str;
}

/// What is known about how a column is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Habit<S> {
    Unknown,
    /// This line can be read in only one way.
    Shown(S, u32),
    Given(S),
}

/// A cell that the rest of its column may yet settle.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Ambiguous(String);

impl<S: Style> Habit<S> {
    pub fn known(self) -> Option<S> {
        match self {
            Self::Unknown => None,
            Self::Shown(style, _) | Self::Given(style) => Some(style),
        }
    }

    pub fn read<T: PartialEq>(&mut self, cell: &[u8], line: u32, parse: impl Fn(S) -> Option<T>) -> Result<T> {
        if let Some(value) = self.known().and_then(&parse) {
            return Ok(value);
        }
        let shown = || format!("{:.80?}", String::from_utf8_lossy(cell));
        let (style, value) = match S::BOTH.map(parse) {
            [None, None] if cell.is_empty() => bail!("it is empty, where {} is needed", S::NOUN),
            [None, None] => bail!("{} is not {}", shown(), S::NOUN),
            [Some(first), Some(second)] if first == second => return Ok(first),
            [Some(_), Some(_)] => {
                let [first, second] = S::BOTH.map(S::describe);
                let message = format!(
                    "{} could have {first} or {second}, and nothing else in the column settles it: say which with {}",
                    shown(),
                    S::SETTING
                );
                return Err(Ambiguous(message).into());
            }
            [Some(value), None] => (S::BOTH[0], value),
            [None, Some(value)] => (S::BOTH[1], value),
        };
        if let Self::Given(given) = *self {
            bail!("{} is not {} with {}, as the settings say it is", shown(), S::NOUN, given.describe());
        }
        self.merge(Self::Shown(style, line)).map(|()| value)
    }

    /// Adds what was learnt from other rows of the column.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        match (*self, other) {
            (Self::Unknown, _) => *self = other,
            (Self::Shown(style, line), Self::Shown(other_style, other_line)) if style != other_style => bail!(
                "line {line} has {} and line {other_line} has {}: write the whole column in one way",
                style.describe(),
                other_style.describe()
            ),
            _ => {}
        }
        Ok(())
    }
}

impl<S> From<Option<S>> for Habit<S> {
    fn from(given: Option<S>) -> Self {
        given.map_or(Self::Unknown, Self::Given)
    }
}

impl Style for DecimalMark {
    const BOTH: [Self; 2] = [Self::Point, Self::Comma];
    const NOUN: &str = "a number";
    const SETTING: &str = "--decimal-mark point or comma (decimal_mark in the rules)";

    fn describe(self) -> &'static str {
        match self {
            Self::Point => "a decimal point",
            Self::Comma => "a decimal comma",
        }
    }
}

impl Style for DateOrder {
    const BOTH: [Self; 2] = [Self::DayFirst, Self::MonthFirst];
    const NOUN: &str = "a date or time";
    const SETTING: &str = "--date-order day-first or month-first (date_order in the rules)";

    fn describe(self) -> &'static str {
        match self {
            Self::DayFirst => "the day first",
            Self::MonthFirst => "the month first",
        }
    }
}
