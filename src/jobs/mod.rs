//! Reconciliation that runs itself.
//!
//! ```text
//! timer, CLI, HTTP, queue ─ request ─► task_info ─ worker ─ attempt ─ stages: obtain ─ parse ─ compare ─ export
//!                           schedule   states      claims,  a process         files,                  deliver ─ notify
//!                                      record      stops    of its own        query      archive
//! ```

pub mod archive;
mod attempt;
mod compare;
pub mod files;
mod partner;
pub mod properties;
pub mod query;
mod queue;
mod record;
mod request;
mod result;
mod run;
pub mod schedule;
pub mod stages;
mod states;
mod status;
mod worker;

pub use attempt::attempt;
pub use queue::take_requests;
pub use record::{cancel, find};
pub use request::{Request, submit};
pub use run::Run;
pub use stages::{Stages, Standard};
pub use states::Wait;
pub use status::{JobStatus, latest, status};
pub use worker::Worker;

#[cfg(test)]
mod tests {
    use crate::config::{Config, Job};

    pub fn job(settings: &str) -> Job {
        let text = format!("database = 'sqlite://test.db'\n[jobs.shop]\nfetch.folder = 'in'\n{settings}");
        Config::parse(&text, "".as_ref()).unwrap().jobs.remove(0)
    }
}
