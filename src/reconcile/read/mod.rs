//! From the cells of any format to values that can be compared, and to totals.

mod footer;
mod habit;
mod row;
mod scan;
mod source;
mod tally;
mod value;

pub use row::{Entry, RowReader, Standing};
pub use scan::scan;
pub use source::{Source, Spot};
pub use tally::Tally;
pub use value::Value;
