//! A job's file pattern, such as `<name>_<yyyy-MM-dd>.<ext>`.

use anyhow::{Context, Result, ensure};
use jiff::{civil::DateTime, fmt::strtime::BrokenDownTime};

use crate::model::FileName;

#[derive(Clone, Debug)]
pub struct FilePattern {
    /// For `strftime`, up to the end of the last date in it.
    dated: String,
    rest: String,
}

const FIELDS: [(&str, &str); 5] = [("yyyy", "%Y"), ("yy", "%y"), ("MM", "%m"), ("dd", "%d"), ("HH", "%H")];

impl FilePattern {
    pub(super) fn new(mut text: &str, business: &str, extension: &str) -> Result<Self> {
        let (mut dated, mut rest) = (String::new(), String::new());
        while let Some((before, opened)) = text.split_once('<') {
            let (field, after) = opened.split_once('>').context("a `<` has no closing `>`")?;
            rest += before;
            match field {
                "name" => rest += business,
                "ext" => rest += extension,
                date => {
                    let fill = |text: String, with: fn(&'static str) -> &'static str| {
                        FIELDS.iter().fold(text, |text, (java, strftime)| text.replace(java, with(strftime)))
                    };
                    ensure!(
                        fill(date.into(), |_| "").chars().all(|c| "-_.T ".contains(c)),
                        "<{date}> is unknown: use <name>, <ext>, or a date made of yyyy, MM, dd and HH"
                    );
                    dated += &(std::mem::take(&mut rest).replace('%', "%%") + &fill(date.into(), |field| field));
                }
            }
            text = after;
        }
        let pattern = Self { dated, rest: rest + text };
        pattern.name(jiff::civil::date(2000, 1, 1).at(0, 0, 0, 0))?;
        Ok(pattern)
    }

    /// The file of the window that starts at this local time.
    pub fn name(&self, start: DateTime) -> Result<FileName> {
        Ok(format!("{}{}", start.strftime(&self.dated), self.rest).parse()?)
    }

    /// The start that a name holds, whatever follows its date.
    pub fn start(&self, name: &FileName) -> Option<DateTime> {
        BrokenDownTime::parse_prefix(&self.dated, name.as_str()).ok()?.0.to_datetime().ok()
    }
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    #[test]
    fn a_name_gives_back_its_start() {
        let start = date(2026, 3, 4).at(5, 0, 0, 0);
        for (pattern, name, hour) in [
            ("<name>_<yyyy-MM-dd>.<ext>", "100%d_2026-03-04.txt", 0),
            ("in <yyyyMMdd>-<HH> <name>", "in 20260304-05 100%d", 5),
        ] {
            let pattern = FilePattern::new(pattern, "100%d", "txt").unwrap();
            assert_eq!(pattern.name(start).unwrap().as_str(), name);
            assert_eq!(pattern.start(&name.parse().unwrap()), Some(start.date().at(hour, 0, 0, 0)));
        }
    }

    #[test]
    fn a_wrong_pattern_is_refused() {
        for pattern in ["<yyyy-mm-dd>", "<date>", "<name", "../<name>"] {
            assert!(FilePattern::new(pattern, "shop", "txt").is_err(), "{pattern}");
        }
    }
}
