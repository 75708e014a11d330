//! Dates and times as people write them: `2026-12-01T23:58:00Z`, `01/12/26 11:58 PM`, `1 Dec 2026`, `2026年12月1日`.

use jiff::{
    SignedDuration, Timestamp,
    civil::{Date, Time, date},
    tz::{Offset, TimeZone},
};

use super::DateOrder;
use crate::window::Window;

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

/// The second that a cell names, or the whole day if it has no time. `zone` is for a cell that states none.
pub fn parse(cell: &[u8], order: DateOrder, zone: &TimeZone) -> Option<Window> {
    let text = str::from_utf8(cell).ok()?;
    let second = |time: Timestamp| {
        let start = Timestamp::from_second(time.as_second()).ok()?;
        Some(start..start.checked_add(SignedDuration::from_secs(1)).ok()?)
    };
    let local = |date: Date, time: Time, zone: &TimeZone| second(zone.to_timestamp(date.to_datetime(time)).ok()?);
    let day = |date| crate::window::day(date, zone).ok();

    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    if whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()) {
        return match (whole.len(), fraction) {
            // A spreadsheet's count of days.
            (5, _) => {
                let date = date(1899, 12, 30).checked_add(jiff::Span::new().days(whole.parse::<i32>().ok()?)).ok()?;
                let billionths: i64 = format!("{fraction:0<9.9}").parse().ok()?;
                let time = SignedDuration::from_secs((billionths * 86_400 + 500_000_000) / 1_000_000_000);
                if fraction.is_empty() { day(date) } else { local(date, Time::MIN.saturating_add(time), zone) }
            }
            (8, "") => day(whole.parse().ok()?),
            (14, "") => local(whole[..8].parse().ok()?, whole[8..].parse().ok()?, zone),
            (10 | 13 | 16 | 19, _) => second(Timestamp::from_second(whole[..10].parse().ok()?).ok()?),
            _ => None,
        };
    }
    let Some(colon) = text.find(':') else { return day(parse_date(text, order)?) };
    let (date, time) = text.split_at(text[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len());
    let (time, stated) = parse_time(time)?;
    let date = parse_date(date.strip_suffix('T').unwrap_or(date), order)?;
    if stated.is_empty() { local(date, time, zone) } else { local(date, time, &parse_zone(stated)?) }
}

pub fn is_time(cell: &str) -> bool {
    [DateOrder::DayFirst, DateOrder::MonthFirst]
        .iter()
        .any(|&order| parse(cell.as_bytes(), order, &TimeZone::UTC).is_some())
}

fn parse_date(text: &str, order: DateOrder) -> Option<Date> {
    let (mut numbers, mut count, mut named_month) = ([""; 3], 0, None);
    for word in text.split([' ', '-', '/', '.', ',', '年', '月', '日']).filter(|word| !word.is_empty()) {
        let among = |names: &[&str]| {
            names.iter().position(|name| word.get(..3).is_some_and(|start| start.eq_ignore_ascii_case(name)))
        };
        if word.starts_with(|c: char| c.is_ascii_digit()) {
            *numbers.get_mut(count)? =
                ["st", "nd", "rd", "th"].iter().find_map(|end| word.strip_suffix(end)).unwrap_or(word);
            count += 1;
        } else if among(&WEEKDAYS).is_none() {
            named_month = Some(among(&MONTHS)? as i8 + 1);
        }
    }
    let (year, month, day) = match (named_month, &numbers[..count]) {
        (Some(month), &[year, day]) if year.len() == 4 => (year, month, day),
        (Some(month), &[day, year]) => (year, month, day),
        (None, &[year, month, day]) if year.len() == 4 => (year, month.parse().ok()?, day),
        // No country that writes dots puts the month first.
        (None, &[day, month, year]) if order == DateOrder::DayFirst || text.contains('.') => {
            (year, month.parse().ok()?, day)
        }
        (None, &[month, day, year]) => (year, month.parse().ok()?, day),
        _ => return None,
    };
    let century = match year.len() {
        2 => 2000,
        4 => 0,
        _ => return None,
    };
    Date::new(century + year.parse::<i16>().ok()?, month, day.parse().ok()?).ok()
}

/// The time of day, and what follows it.
fn parse_time(text: &str) -> Option<(Time, &str)> {
    let (clock, rest) =
        text.split_at(text.find(|c: char| !matches!(c, '0'..='9' | ':' | '.' | ',')).unwrap_or(text.len()));
    let mut parts = clock.split(['.', ',']).next()?.split(':').map(|part| part.parse::<i8>().ok());
    let (mut hour, minute, second) = (parts.next()??, parts.next()??, parts.next().unwrap_or(Some(0))?);
    let mut rest = rest.trim_start();
    let (half, after) = rest.split_at_checked(2).unwrap_or_default();
    if let Some(halves) = ["am", "pm"].iter().position(|name| half.eq_ignore_ascii_case(name))
        && !after.starts_with(char::is_alphabetic)
    {
        hour = (1..=12).contains(&hour).then_some(hour % 12 + 12 * halves as i8)?;
        rest = after.trim_start();
    }
    Some((Time::new(hour, minute, second, 0).ok()?, rest))
}

/// `Z`, `UTC`, `+08:00`, `GMT+8` or `Europe/Berlin`. An abbreviation such as `CST` stands for several.
pub fn parse_zone(text: &str) -> Option<TimeZone> {
    let text = text.trim_matches(['[', ']', '(', ')', '（', '）', ' ']);
    let offset = ["UTC", "+UTC", "GMT", "Z", "z"].iter().find_map(|name| text.strip_prefix(name)).unwrap_or(text);
    let (sign, digits) = match offset.trim_start().split_at_checked(1) {
        None if !text.is_empty() => return Some(TimeZone::UTC),
        Some(("+", digits)) => (1, digits),
        Some(("-", digits)) => (-1, digits),
        _ => return text.contains('/').then(|| TimeZone::get(text).ok())?,
    };
    let digits = digits.split([' ', '[']).next()?;
    let (hours, minutes) = digits
        .split_once(':')
        .or_else(|| digits.split_at_checked(2).filter(|_| digits.len() == 4))
        .unwrap_or((digits, "0"));
    let seconds = 3600 * i32::from(hours.parse::<u8>().ok()?) + 60 * i32::from(minutes.parse::<u8>().ok()?);
    Some(Offset::from_seconds(sign * seconds).ok()?.to_time_zone())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(cell: &str, order: DateOrder) -> Option<Window> {
        parse(cell.as_bytes(), order, &jiff::tz::offset(1).to_time_zone())
    }

    #[test]
    fn every_spelling_of_an_instant_is_the_same() {
        for cell in [
            "2026-12-13T22:58:00Z",
            "2026-12-13 23:58",
            "2026-12-13 22:58:00.123456+00",
            "2026/12/14 06:58:00 +0800",
            "2026-12-14 06:58:00 UTC+8",
            "2026-12-13T23:58:00+01:00[Europe/Berlin]",
            "2026-12-13 17:58 America/New_York",
            "13.12.2026 23:58",
            "13/12/26 11:58 PM",
            "Dec-13-2026 10:58:00 PM +UTC",
            "Sun, 13 Dec 2026 22:58:00 GMT",
            "December 13th, 2026 23:58",
            "2026年12月13日 23:58:00",
            "20261213235800",
            "1797202680",
            "1797202680000",
            "46369.998611111",
        ] {
            assert_eq!(
                read(cell, DateOrder::DayFirst).map(|time| time.start.to_string()).as_deref(),
                Some("2026-12-13T22:58:00Z"),
                "{cell}"
            );
        }
    }

    #[test]
    fn a_date_is_its_whole_day_in_the_order_given() {
        let day = |cell, order| read(cell, order).map(|day| format!("{} {}", day.start, day.end));
        assert_eq!(day("03/04/2026", DateOrder::DayFirst).unwrap(), "2026-04-02T23:00:00Z 2026-04-03T23:00:00Z");
        assert_eq!(day("03/04/2026", DateOrder::MonthFirst), day("20260304", DateOrder::DayFirst));
        assert_eq!(day("13/04/2026", DateOrder::MonthFirst), None);
        for cell in ["", "soon", "2026-02-30", "2026-12-01 25:00", "2026-12-01 10:00 CST", "12", "1.5", "23:58"] {
            assert!(!is_time(cell), "{cell}");
        }
    }
}
