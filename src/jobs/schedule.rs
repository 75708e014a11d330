//! Which windows a job covers, and when. Windows are half-open and meet, whatever the clocks do.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp, ToSpan, civil::DateTime};

use crate::{
    config::{Job, Span},
    window::{self, Window},
};

const SECOND: SignedDuration = SignedDuration::from_secs(1);

/// The windows of the runs that were due after `since` and up to `now`, oldest first.
/// A cron that fires many times in a day (or hour) gives that day's window once.
pub fn due(job: &Job, since: Timestamp, now: Timestamp) -> Result<Vec<Window>> {
    let Some(cron) = &job.cron else { return Ok(Vec::new()) };
    let (mut windows, mut cursor) = (Vec::new(), now);
    while let Ok(fired) = cron.find_previous_occurrence(&cursor.to_zoned_datetime(job.time_zone.clone()), true)
        && fired.timestamp() > since
    {
        windows.push(window_at(job, fired.timestamp())?);
        cursor = period_start(job, fired.timestamp())? - SECOND;
    }
    // Today so far is nothing at the stroke of midnight.
    windows.retain(|window| !window.is_empty());
    windows.reverse();
    Ok(windows)
}

pub fn next_run(job: &Job, now: Timestamp) -> Option<Timestamp> {
    let next = job.cron.as_ref()?.find_next_occurrence(&now.to_zoned_datetime(job.time_zone.clone()), false);
    Some(next.ok()?.timestamp())
}

/// The window of a run at this time.
pub fn window_at(job: &Job, time: Timestamp) -> Result<Window> {
    let boundary = period_start(job, time)?;
    Ok(match job.span {
        Span::Days(0) => boundary..time,
        Span::Days(days) => {
            let first = job.time_zone.to_datetime(time).date().checked_sub(i64::from(days).days())?;
            window::day(first, &job.time_zone)?.start..boundary
        }
        Span::Hours(hours) => boundary.checked_sub(SignedDuration::from_hours(hours.get().into()))?..boundary,
    })
}

/// The window that starts at this local time.
pub fn window_from(job: &Job, start: DateTime, now: Timestamp) -> Result<Window> {
    let first_day = window::day(start.date(), &job.time_zone)?;
    Ok(match job.span {
        Span::Days(0) if first_day.contains(&now) => first_day.start..now,
        Span::Days(days) => {
            let last = start.date().checked_add(i64::from(days.max(1) - 1).days())?;
            first_day.start..window::day(last, &job.time_zone)?.end
        }
        Span::Hours(hours) => {
            let start = job.time_zone.to_timestamp(start)?;
            start..start.checked_add(SignedDuration::from_hours(hours.get().into()))?
        }
    })
}

/// The last local midnight or, for windows of hours, the last full hour.
fn period_start(job: &Job, time: Timestamp) -> Result<Timestamp> {
    let local = job.time_zone.to_datetime(time);
    Ok(match job.span {
        Span::Days(_) => window::day(local.date(), &job.time_zone)?.start,
        Span::Hours(_) => {
            Timestamp::from_second(time.as_second() - i64::from(local.minute()) * 60 - i64::from(local.second()))?
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jobs::tests::job;

    fn at(time: &str) -> Timestamp {
        time.parse().unwrap()
    }

    fn hours(window: &Window) -> i64 {
        window.end.duration_since(window.start).as_hours()
    }

    /// As a timer does that looks every `step`, and makes one task of a window.
    fn ticking(job: &Job, from: &str, to: &str, step: SignedDuration) -> Vec<Window> {
        let (mut windows, mut since) = (Vec::new(), at(from));
        while since < at(to) {
            windows.extend(due(job, since, since + step).unwrap());
            since += step;
        }
        windows
    }

    #[test]
    fn a_time_that_is_skipped_or_repeated_runs_once() {
        for cron in ["30 2 * * *", "0 30 2 * * ?"] {
            let job = job(&format!("cron = '{cron}'\ntime_zone = 'Europe/Berlin'"));
            for step in [SignedDuration::from_mins(10), SignedDuration::from_hours(72)] {
                let spring = ticking(&job, "2026-03-28T00:00Z", "2026-03-31T00:00Z", step);
                assert_eq!(spring.iter().map(hours).collect::<Vec<_>>(), [24, 24, 23]);
                let autumn = ticking(&job, "2026-10-24T00:00Z", "2026-10-27T00:00Z", step);
                assert_eq!(autumn.iter().map(hours).collect::<Vec<_>>(), [24, 24, 25]);
            }
            assert_eq!(next_run(&job, at("2026-03-29T00:00Z")), Some(at("2026-03-29T01:00Z")));
        }
    }

    #[test]
    fn a_year_of_windows_has_no_gap_and_no_overlap() {
        // Santiago and Havana change their clocks at midnight; Kolkata's hours begin at half past.
        for zone in ["Europe/Berlin", "America/Santiago", "America/Havana", "Asia/Kolkata"] {
            for (settings, count) in [
                ("cron = '0 0 * * *'", 365),
                ("cron = '0 0/1 * * * ?'", 366),
                ("cron = '5 * * * *'\nwindow_hours = 1", 8760),
            ] {
                let job = job(&format!("{settings}\ntime_zone = '{zone}'"));
                let windows = due(&job, at("2026-01-01T12:00Z"), at("2027-01-01T12:00Z")).unwrap();
                assert_eq!(windows.len(), count, "{zone} {settings}");
                assert!(windows.windows(2).all(|pair| pair[0].end == pair[1].start), "{zone} {settings}");
            }
        }
    }

    #[test]
    fn a_window_ends_at_midnight_or_is_today_so_far() {
        let (since, now) = (at("2026-05-25T00:30Z"), at("2026-05-25T09:00:00.5Z"));
        let due = |days| due(&job(&format!("cron = '0 0 1 * * ?'\nwindow_days = {days}")), since, now).unwrap();
        assert_eq!(due(3), [at("2026-05-22T00:00Z")..at("2026-05-25T00:00Z")]);
        assert_eq!(due(0), [at("2026-05-25T00:00Z")..at("2026-05-25T01:00Z")]);
    }

    #[test]
    fn a_day_and_a_weekday_mean_either_to_cron_and_both_to_spring() {
        let next = |cron| next_run(&job(&format!("cron = '{cron}'")), at("2026-01-01T00:00Z")).unwrap();
        assert_eq!(next("0 0 13 * FRI"), at("2026-01-02T00:00Z"));
        assert_eq!(next("0 0 0 13 * FRI"), at("2026-02-13T00:00Z"));
        assert_eq!(next("0 0 0 ? * MON"), at("2026-01-05T00:00Z"));
    }
}
