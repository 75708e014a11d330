//! From the cells of any format to values that can be compared, and to totals.

mod footer;
mod habit;
pub mod number;
mod row;
mod scan;
mod source;
pub mod time;
mod value;

pub use row::{Entry, RowReader, Standing};
pub use scan::{Tally, scan};
pub use source::{Source, Spot};
pub use value::Value;
