//! A task: one run of a reconciliation job.

use std::{fmt, ops::Range, str::FromStr};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Refusal;

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct Task {
    pub id: String,
    pub job: String,
    pub trigger: Trigger,
    pub state: TaskState,
    #[schema(value_type = String, format = DateTime)]
    pub window_start: Timestamp,
    /// The first instant past the window.
    #[schema(value_type = String, format = DateTime)]
    pub window_end: Timestamp,
    #[schema(value_type = String)]
    pub file_name: FileName,
    /// Whether the file came with the request.
    pub uploaded: bool,
    /// The instance that started it last.
    pub node: Option<String>,
    /// How often it was started, to look for its file or window too.
    pub attempt: u64,
    pub retry_count: u64,
    /// How often it was taken over from an instance that died.
    pub pickup_count: u64,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub started_at: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub ended_at: Option<Timestamp>,
    /// When it may start next or, while it runs, when its process counts as dead.
    #[schema(value_type = String, format = DateTime)]
    pub due_at: Timestamp,
    /// Whether it waited past its deadline.
    pub overdue: bool,
    /// What it waits for, or why it failed.
    pub message: Option<String>,
    /// Relative to the archive, as the next two are.
    pub ledger_path: Option<String>,
    pub chain_path: Option<String>,
    pub result_path: Option<String>,
    /// Known once it is done. A task that found breaks is done too.
    pub balanced: Option<bool>,
    /// The counts, the day's `run`, and each archived file with its digest.
    #[schema(value_type = Option<Object>)]
    pub report: Option<serde_json::Value>,
}

/// Numbered as in Data-Reconcile.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::FromRepr,
    clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[repr(i64)]
pub enum TaskState {
    Waiting = 0,
    Running = 1,
    Done = 2,
    /// It will be retried.
    Failed = 3,
    Terminated = 4,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema, strum::Display, strum::FromRepr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[repr(i64)]
pub enum Trigger {
    Timer = 1,
    Http = 2,
    Cli = 3,
    Queue = 4,
}

/// A name that stays in its folder on any system, and is one word to an FTP server.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct FileName(String);

impl Task {
    pub fn window(&self) -> Range<Timestamp> {
        self.window_start..self.window_end
    }
}

impl TaskState {
    pub fn is_final(self) -> bool {
        matches!(self, Self::Done | Self::Terminated)
    }
}

impl FileName {
    /// Leaves room, within the usual 255, for a prefix and an extension.
    const MAX_BYTES: usize = 200;

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for FileName {
    type Error = Refusal;

    fn try_from(name: String) -> Result<Self, Refusal> {
        Refusal::unless((1..=Self::MAX_BYTES).contains(&name.len()), || {
            format!("a file name takes 1 to {} bytes", Self::MAX_BYTES)
        })?;
        let plain = !name.starts_with(['.', '~', '-'])
            && name.trim() == name
            && !name.contains(|c: char| c.is_control() || r#"/\:*?"<>|"#.contains(c));
        Refusal::unless(plain, || {
            format!(r#"{name:?} is not a plain file name: give no folder, none of /\:*?"<>|, and no leading . ~ or -"#)
        })?;
        Ok(Self(name))
    }
}

impl FromStr for FileName {
    type Err = Refusal;

    fn from_str(name: &str) -> Result<Self, Refusal> {
        name.to_owned().try_into()
    }
}

impl fmt::Display for FileName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_folder() {
        for name in ["", "..", "../a", "/etc/a", r"..\a", "c:a", "~root", "a\r\nDELE b", "a\0", " a", &"a".repeat(201)]
        {
            assert!(name.parse::<FileName>().is_err(), "{name:?}");
        }
        for name in ["shop_2026-01-02.txt", "shop_2026-01-02", "对账 (2).csv", "a..b"] {
            assert_eq!(name.parse::<FileName>().unwrap().as_str(), name);
        }
    }
}
