//! `[jobs.NAME]`: a reconciliation that runs itself, and `[tasks]`: what all jobs share.

use std::{
    num::{NonZeroU8, NonZeroU16, NonZeroU32},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule},
};
use jiff::tz::TimeZone;
use serde::Deserialize;

use super::{AmqpUrl, Expanded, FilePattern, Place, Secret, place, text::time_zone_named};
use crate::model::FileName;

#[derive(Clone, Debug)]
pub struct Job {
    pub name: String,
    /// What its files are named after.
    pub business: String,
    /// Without it, the job runs on request only.
    pub cron: Option<Cron>,
    pub time_zone: TimeZone,
    pub span: Span,
    pub file: FilePattern,
    pub extension: String,
    pub result_format: ResultFormat,
    pub rules: Option<PathBuf>,
    /// `CHAIN=LEDGER`, as `reconcile` takes them.
    pub key: Vec<String>,
    pub compare: Vec<String>,
    pub fetch: Option<Place>,
    pub deliver: Option<Place>,
    pub deliver_reports: bool,
    pub chain_sql: Option<Query>,
    pub ledger_sql: Option<Query>,
    /// If set, the sides are our record of this channel's transfers and the partner's.
    pub channel: Option<String>,
    /// Whether equal totals are enough for a channel.
    pub totals: bool,
    /// How long a file must stay the same before it counts as uploaded.
    pub quiet: Duration,
    /// If set, a file counts as uploaded once one with this after its name is there too.
    pub done_suffix: Option<String>,
    pub limits: Limits,
}

/// The length of a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Span {
    /// 0 is today so far.
    Days(u16),
    Hours(NonZeroU16),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ResultFormat {
    Txt,
    Json,
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Of one attempt.
    pub timeout: Duration,
    pub retries: u64,
    pub retry_interval: Duration,
    /// Between looks for a file or a window.
    pub poll: Duration,
    /// How long a task waits for them before it alerts.
    pub deadline: Duration,
}

/// A side that is the user's own query.
#[derive(Clone, Debug)]
pub struct Query {
    pub database: QueryDatabase,
    pub sql: String,
    pub time_column: String,
    /// Of times that are stored without one.
    pub time_zone: TimeZone,
}

#[derive(Clone, Debug)]
pub enum QueryDatabase {
    MySql { url: Secret, password: Option<Secret> },
    Postgres { url: Secret, password: Option<Secret> },
    Sqlite(PathBuf),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Tasks {
    pub archive: Expanded<PathBuf>,
    /// How many tasks one instance runs at a time.
    pub parallel: NonZeroU8,
    pub max_upload_bytes: u64,
    pub requests: Option<RequestQueue>,
}

/// A RabbitMQ queue whose messages start tasks.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RequestQueue {
    pub url: Expanded<AmqpUrl>,
    pub queue: Expanded<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Section {
    business: Option<String>,
    cron: Option<String>,
    time_zone: Option<Expanded<String>>,
    window_days: Option<u16>,
    window_hours: Option<NonZeroU16>,
    file: Option<String>,
    extension: Option<String>,
    result_format: Option<ResultFormat>,
    rules: Option<Expanded<PathBuf>>,
    #[serde(default)]
    key: Vec<String>,
    #[serde(default)]
    compare: Vec<String>,
    fetch: Option<place::Section>,
    deliver: Option<place::Section>,
    #[serde(default)]
    deliver_reports: bool,
    chain_sql: Option<QuerySection>,
    ledger_sql: Option<QuerySection>,
    channel: Option<String>,
    #[serde(default)]
    totals: bool,
    quiet_seconds: Option<u32>,
    done_suffix: Option<String>,
    timeout_seconds: Option<NonZeroU32>,
    retries: Option<u32>,
    retry_interval_seconds: Option<u32>,
    poll_seconds: Option<NonZeroU32>,
    deadline_seconds: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct QuerySection {
    url: Expanded<Secret>,
    password: Option<Expanded<Secret>>,
    query: String,
    time_column: String,
    time_zone: Option<Expanded<String>>,
}

impl Job {
    /// A file may be asked for, and stored, with or without its extension.
    pub fn spellings(&self, name: &str) -> [String; 2] {
        let extension = format!(".{}", self.extension);
        [name.into(), name.strip_suffix(&extension).map_or_else(|| format!("{name}{extension}"), String::from)]
    }
}

impl Section {
    pub(super) fn check(self, name: &str, folder: &Path, zone: &TimeZone) -> Result<Job> {
        name.parse::<FileName>().context("a job's name is also that of its folder in the archive")?;
        let time_zone = self.time_zone.map_or(Ok(zone.clone()), |name| time_zone_named(&name))?;
        let span = match (self.window_days, self.window_hours) {
            (Some(_), Some(_)) => bail!("give window_days or window_hours, not both"),
            (None, Some(hours)) => Span::Hours(hours),
            (days, None) => Span::Days(days.unwrap_or(1)),
        };
        let extension = self.extension.map_or_else(|| "csv".into(), |text| text.trim_start_matches('.').to_owned());
        let is_hourly = matches!(span, Span::Hours(_));
        let usual = if is_hourly { "<name>_<yyyy-MM-dd>_<HH>.<ext>" } else { "<name>_<yyyy-MM-dd>.<ext>" };
        let pattern = self.file.as_deref().unwrap_or(usual);
        ensure!(
            !is_hourly || pattern.contains("HH"),
            "with window_hours, `file` needs <HH>, or every run has one file"
        );
        let business = self.business.unwrap_or_else(|| name.into());
        let file = FilePattern::new(pattern, &business, &extension).context("file")?;
        format!("a.{extension}").parse::<FileName>().context("extension")?;

        let place = |section: Option<place::Section>, key| section.map(|it| it.check(folder).context(key)).transpose();
        let (fetch, deliver) = (place(self.fetch, "fetch")?, place(self.deliver, "deliver")?);
        let query = |section: Option<QuerySection>, key| {
            section.map(|it| it.check(folder, &time_zone).context(key)).transpose()
        };
        let (chain_sql, ledger_sql) = (query(self.chain_sql, "chain_sql")?, query(self.ledger_sql, "ledger_sql")?);
        ensure!(fetch.is_none() || ledger_sql.is_none(), "the ledger comes from `fetch` or `ledger_sql`: keep one");
        let has_rules = self.rules.is_some() || !self.key.is_empty() || !self.compare.is_empty();
        ensure!(
            self.channel.is_none() || !(has_rules || chain_sql.is_some() || ledger_sql.is_some()),
            "a job with a `channel` has its own sides and rules: remove rules, key, compare, chain_sql and ledger_sql"
        );
        ensure!(
            !self.totals || (self.channel.is_some() && fetch.is_none()),
            "`totals` needs a `channel`, and no `fetch`"
        );
        if let Some(suffix) = &self.done_suffix {
            ensure!(
                !suffix.is_empty() && format!("a{suffix}").parse::<FileName>().is_ok(),
                "done_suffix: try \".done\""
            );
        }

        let seconds = |given: Option<u32>, default: u32| Duration::from_secs(given.unwrap_or(default).into());
        let quiet = seconds(self.quiet_seconds, if self.done_suffix.is_some() { 0 } else { 30 });
        let limits = Limits {
            timeout: seconds(self.timeout_seconds.map(NonZeroU32::get), 600),
            retries: self.retries.unwrap_or(2).into(),
            retry_interval: seconds(self.retry_interval_seconds, 60),
            poll: seconds(self.poll_seconds.map(NonZeroU32::get), 60),
            deadline: seconds(self.deadline_seconds, 6 * 3600),
        };
        ensure!(
            fetch.is_none() || quiet < limits.timeout,
            "timeout_seconds must be longer than quiet_seconds ({}), which a task spends watching its file",
            quiet.as_secs()
        );
        let usual_format = if extension.starts_with("json") { ResultFormat::Json } else { ResultFormat::Txt };
        Ok(Job {
            name: name.into(),
            business,
            cron: self.cron.as_deref().map(cron).transpose()?,
            time_zone,
            span,
            file,
            extension,
            result_format: self.result_format.unwrap_or(usual_format),
            rules: self.rules.map(|path| folder.join(path.0)),
            key: self.key,
            compare: self.compare,
            deliver: deliver.or_else(|| fetch.clone()),
            fetch,
            deliver_reports: self.deliver_reports,
            chain_sql,
            ledger_sql,
            channel: self.channel,
            totals: self.totals,
            quiet,
            done_suffix: self.done_suffix,
            limits,
        })
    }
}

fn cron(text: &str) -> Result<Cron> {
    // Given both a day and a weekday, cron runs on either and Spring on days that are both.
    let is_spring = text.split_whitespace().count() > 5;
    let parser = CronParser::builder().sloppy_ranges(true).dom_and_dow(is_spring);
    let cron = parser.fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(text).map_err(|error| {
        anyhow!("cron {text:?} ({error}): give five fields, as in \"0 1 * * *\", or six, as in \"0 0 1 * * ?\"")
    })?;
    let since = jiff::civil::date(2000, 1, 1).at(0, 0, 0, 0);
    ensure!(cron.find_next_occurrence(&since, true).is_ok(), "cron {text:?} names a day that does not exist");
    Ok(cron)
}

impl QuerySection {
    fn check(self, folder: &Path, zone: &TimeZone) -> Result<Query> {
        let (url, password) = (self.url.0, self.password.map(|password| password.0));
        let database = match url.expose().split_once("://") {
            Some(("mysql" | "mariadb", _)) => QueryDatabase::MySql { url, password },
            Some(("postgres" | "postgresql", _)) => QueryDatabase::Postgres { url, password },
            Some(("sqlite", path)) => QueryDatabase::Sqlite(folder.join(path)),
            _ => bail!("url must start with mysql://, postgres:// or sqlite://"),
        };
        Ok(Query {
            database,
            sql: self.query.trim().trim_end_matches(';').into(),
            time_column: self.time_column,
            time_zone: self.time_zone.map_or(Ok(zone.clone()), |name| time_zone_named(&name))?,
        })
    }
}

impl Default for Tasks {
    fn default() -> Self {
        Self {
            archive: Expanded("archive".into()),
            parallel: NonZeroU8::new(2).expect("it is not zero"),
            max_upload_bytes: 4 << 30,
            requests: None,
        }
    }
}
