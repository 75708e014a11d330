//! Progress bars on standard error, for work that is long enough to need one.

use std::{io, sync::LazyLock, time::Duration};

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressState, ProgressStyle};

/// Draws nothing unless standard error is a terminal.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

const TOO_SHORT_TO_SHOW: u64 = 20;

/// A bar with a rate and an ETA, which goes away when dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(label: &str, unit: &str, total: u64) -> Self {
        if total <= TOO_SHORT_TO_SHOW {
            return Self(ProgressBar::hidden());
        }
        let template = "{prefix:.bold} {wide_bar:.cyan/dim} {human_pos}/{human_len} {msg}  {rate}/s  ETA {eta}";
        let rate = |state: &ProgressState, out: &mut dyn std::fmt::Write| _ = write!(out, "{:.0}", state.per_sec());
        let style = ProgressStyle::with_template(template).expect("the template is fixed").with_key("rate", rate);
        let bar = BARS.add(ProgressBar::new(total).with_finish(ProgressFinish::AndClear));
        let bar =
            bar.with_style(style.progress_chars("━╸─")).with_prefix(label.to_owned()).with_message(unit.to_owned());
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(250));
        }
        Self(bar)
    }

    pub fn set(&self, done: u64) {
        self.0.set_position(done);
    }

    pub fn add(&self, done: u64) {
        self.0.inc(done);
    }
}

/// Standard error, with the bars moved out of the way of each write.
pub struct AboveBars;

impl io::Write for AboveBars {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        BARS.suspend(|| io::stderr().write_all(line)).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
