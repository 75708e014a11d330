//! Turns Data-Reconcile's `.properties` files into a configuration, and says what it could not carry over.

use std::{collections::BTreeMap, fs, path::PathBuf};

use anyhow::{Context, Result, ensure};
use java_properties::PropertiesIter;
use serde::Serialize;
use toml::{Table, Value};
use url::Url;

#[derive(Debug, Serialize)]
pub struct Converted {
    pub configuration: String,
    /// What was left out or needs a look, each after the name of its property.
    pub notes: Vec<String>,
}

struct Converter {
    /// Those not yet carried over, by their name in lower case: its own manual spells them both ways.
    left: BTreeMap<String, (String, String)>,
    notes: Vec<String>,
}

const MAPPING: &str = "reconcile.fieldmapping.";
const MAX_FILE_BYTES: u64 = 1 << 20;

/// Why properties that start so have no counterpart.
const NOT_NEEDED: [(&str, &str); 8] = [
    ("reconcile.executing.compensate.rule", "time-outs are watched all the time"),
    ("reconcile.failed.compensate.rule", "a retry starts as soon as its interval has passed"),
    ("reconcile.bc.reconcilecountsql", "the query is streamed, so nothing is counted first"),
    ("ftp.m", "there is no pool of connections"),
    ("ftp.", "FTP is not enabled"),
    ("spring.", "a setting of Spring"),
    ("logging.", "logs go to standard error"),
    ("", "chaintally has no such setting"),
];

/// Each path is a file, or a folder of them. `time_zone` is that of the server on which they were used.
pub fn convert(paths: &[PathBuf], time_zone: &str) -> Result<Converted> {
    let mut converter = Converter { left: BTreeMap::new(), notes: Vec::new() };
    for file in files(paths)? {
        let read = || {
            ensure!(fs::metadata(&file)?.len() <= MAX_FILE_BYTES, "it is larger than 1 MiB");
            Ok(fs::read(&file)?)
        };
        read().and_then(|bytes| converter.read(&bytes)).with_context(|| format!("cannot read {}", file.display()))?;
    }
    converter.convert(time_zone)
}

fn files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let mut inside = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        inside.retain(|file| file.extension().is_some_and(|extension| extension == "properties"));
        inside.sort();
        files.extend(inside);
    }
    Ok(files)
}

impl Converter {
    fn read(&mut self, bytes: &[u8]) -> Result<()> {
        Ok(PropertiesIter::new_with_encoding(bytes, encoding_rs::UTF_8).read_into(|name, value| {
            self.left.insert(name.to_lowercase(), (name, value.trim().into()));
        })?)
    }

    fn convert(mut self, time_zone: &str) -> Result<Converted> {
        let name = self.require("reconcile.business.name")?;
        let job = self.job(time_zone)?;
        let mut top = Table::from_iter([("database".into(), "sqlite://chaintally.db".into())]);
        if let Some(port) = self.number("server.port")? {
            top.insert("api".into(), table([("listen", format!("127.0.0.1:{port}").into())]));
            self.note("server.port", "the API listens on loopback until you change [api] listen, and needs a key");
        }
        top.insert("jobs".into(), table([(name.as_str(), job.into())]));

        for (folded, (name, _)) in std::mem::take(&mut self.left) {
            let (_, why) = NOT_NEEDED.iter().find(|(start, _)| folded.starts_with(start)).expect("the last fits all");
            self.note(&name, &format!("not carried over: {why}"));
        }
        Ok(Converted { configuration: toml::to_string(&top)?, notes: self.notes })
    }

    fn job(&mut self, time_zone: &str) -> Result<Table> {
        let mut job = Table::from_iter([("time_zone".into(), time_zone.into())]);
        match (self.take("reconcile.task.time.rule"), self.is("reconcile.task.timer.enable", "false")) {
            (Some(cron), false) => _ = job.insert("cron".into(), cron.into()),
            (Some(_), true) => self.note("reconcile.task.time.rule", "not carried over: the timer is off"),
            (None, _) => {}
        }
        job.insert("extension".into(), self.take("reconcile.file.type").unwrap_or("txt".into()).into());
        for (property, key, unit) in [
            ("reconcile.task.time.range.days", "window_days", 1),
            ("reconcile.task.timeout", "timeout_seconds", 1000),
            ("reconcile.task.retry.interval.time", "retry_interval_seconds", 1000),
            ("reconcile.task.retry.count", "retries", 1),
        ] {
            job.extend(self.number(property)?.map(|number| (key.into(), number.div_ceil(unit).into())));
        }
        // A task watches its file for 30 s by default, which a short time-out has no room for.
        if let Some(&Value::Integer(timeout @ ..60)) = job.get("timeout_seconds") {
            job.insert("quiet_seconds".into(), (timeout / 2).into());
        }
        if self.is("reconcile.general.enabled", "false") {
            self.note("reconcile.general.enabled", "not carried over: your own Java handlers become stages");
        }
        self.columns(&mut job);
        job.insert("chain_sql".into(), self.query()?);
        job.insert("fetch".into(), self.place()?);
        Ok(job)
    }

    fn columns(&mut self, job: &mut Table) {
        let key = self.take("reconcile.field.bc.uniqueColumn").zip(self.take("reconcile.field.business.uniqueColumn"));
        let mappings = self.left.extract_if(.., |folded, _| folded.starts_with(MAPPING));
        let compare: Vec<_> =
            mappings.map(|(_, (name, other))| format!("{}={other}", &name[MAPPING.len()..])).collect();
        if key.is_none() || compare.is_empty() {
            self.note("reconcile.field*", "the key or the mapping is missing: columns will be chosen by their names");
        }
        job.insert("key".into(), Vec::from_iter(key.map(|(chain, ledger)| format!("{chain}={ledger}"))).into());
        job.insert("compare".into(), compare.into());
    }

    fn query(&mut self) -> Result<Value> {
        let (sql, time) =
            (self.require("reconcile.bc.reconcileQuerySql")?, self.require("reconcile.bc.QueryTimeField")?);
        let jdbc = self.require("spring.datasource.url")?;
        let url = Url::parse(jdbc.trim_start_matches("jdbc:")).ok().filter(|url| url.has_host());
        let mut url = url.context("spring.datasource.url must look like jdbc:mysql://host:3306/database")?;
        let options: BTreeMap<_, _> = url.query_pairs().into_owned().collect();
        url.set_query(None);
        let user = self.take("spring.datasource.username").or_else(|| options.get("user").cloned());
        url.set_username(&user.unwrap_or_default()).and(url.set_password(None)).expect("it has a host");

        let (sql, time_column) = selecting(&sql, &time);
        let mut query = vec![("query", sql.into()), ("time_column", time_column.into())];
        if self.take("spring.datasource.password").is_some() || options.contains_key("password") {
            query.push(("password", self.secret("spring.datasource.password", "RECONCILE_SQL_PASSWORD")));
        }
        for (name, value) in &options {
            match (name.as_str(), value.as_str(), zone(value)) {
                ("user" | "password", ..) => {}
                ("serverTimezone", _, Some(zone)) => query.push(("time_zone", zone.into())),
                ("useSSL" | "requireSSL", "true", _) => url.set_query(Some("ssl-mode=verify_identity")),
                _ => self.note("spring.datasource.url", &format!("not carried over: its option {name}")),
            }
        }
        query.push(("url", url.as_str().into()));
        Ok(table(query))
    }

    fn place(&mut self) -> Result<Value> {
        let is_local = self.is("local.enabled", "true");
        if !self.is("ftp.enabled", "true") {
            return Ok(table([("folder", ".".into())]));
        }
        if is_local {
            self.note("local.enabled", "not carried over: FTP is enabled too, and a job fetches from one place");
        }
        let (host, port) = (self.require("ftp.host")?, self.number("ftp.port")?.unwrap_or(21));
        let mut place = vec![("server", format!("ftp://{host}:{port}").into())];
        place.push(("user", self.take("ftp.userName").unwrap_or("anonymous".into()).into()));
        if self.take("ftp.passWord").is_some() {
            place.push(("password", self.secret("ftp.passWord", "RECONCILE_FTP_PASSWORD")));
        }
        place.extend(self.take("ftp.workDir").map(|folder| ("folder", folder.into())));
        place.extend(self.take("ftp.encoding").map(|encoding| ("name_encoding", encoding.into())));
        Ok(table(place))
    }

    fn secret(&mut self, property: &str, variable: &str) -> Value {
        self.note(property, &format!("not copied: set the environment variable {variable} to it"));
        format!("${{{variable}}}").into()
    }

    fn take(&mut self, property: &str) -> Option<String> {
        self.left.remove(&property.to_lowercase()).map(|(_, value)| value).filter(|value| !value.is_empty())
    }

    fn require(&mut self, property: &str) -> Result<String> {
        self.take(property).with_context(|| format!("{property} is not set: name all the files, or their folder"))
    }

    fn is(&mut self, property: &str, expected: &str) -> bool {
        self.take(property).is_some_and(|value| value.eq_ignore_ascii_case(expected))
    }

    fn number(&mut self, property: &str) -> Result<Option<u32>> {
        self.take(property)
            .map(|value| value.parse())
            .transpose()
            .with_context(|| format!("{property} is not a number"))
    }

    fn note(&mut self, property: &str, text: &str) {
        self.notes.push(format!("{property}: {text}"));
    }
}

fn table<'k>(entries: impl IntoIterator<Item = (&'k str, Value)>) -> Value {
    Value::Table(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
}

/// Data-Reconcile appends its condition, so its query need not select the time. Ours must.
fn selecting(sql: &str, time: &str) -> (String, String) {
    let column = time.rsplit('.').next().unwrap_or(time).trim_matches('`');
    let (lower, mut depth) = (sql.to_ascii_lowercase(), 0);
    let is_from = |&(at, c): &(usize, char)| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth == 0 && c.is_whitespace() && lower[at..].split_whitespace().next() == Some("from")
    };
    match lower.char_indices().find(is_from) {
        Some((end, _)) if !lower[..end].split_whitespace().eq(["select", "*"]) => {
            (format!("{}, {time} AS window_time{}", &sql[..end], &sql[end..]), "window_time".into())
        }
        _ => (sql.into(), column.into()),
    }
}

/// Java's `GMT+8` is the zone database's `Etc/GMT-8`.
fn zone(java: &str) -> Option<String> {
    let hours = java.strip_prefix("GMT").and_then(|offset| offset.trim_end_matches(":00").trim().parse::<i8>().ok());
    let name = hours.map_or_else(|| java.into(), |hours| format!("Etc/GMT{:+}", -i16::from(hours)));
    jiff::tz::TimeZone::get(&name).is_ok().then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_is_selected() {
        let added = |sql| selecting(sql, "t.at");
        assert_eq!(added("SELECT * FROM t where 1=1"), ("SELECT * FROM t where 1=1".into(), "at".into()));
        assert_eq!(
            added("select from_account, trim(x from y) z from t where 1=1").0,
            "select from_account, trim(x from y) z, t.at AS window_time from t where 1=1"
        );
    }

    #[test]
    fn javas_zones_are_translated() {
        assert_eq!(zone("GMT+8").as_deref(), Some("Etc/GMT-8"));
        assert_eq!(zone("GMT-05:00").as_deref(), Some("Etc/GMT+5"));
        assert_eq!(zone("Asia/Shanghai").as_deref(), Some("Asia/Shanghai"));
        assert_eq!(zone("Mars"), None);
    }
}
