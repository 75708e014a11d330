//! Takes a run's items as they come, for its reports and its findings.

use std::path::Path;

use anyhow::Result;

use super::Findings;
use crate::reconcile::{Field, Item, Reports, Summary};

pub struct Sink<'a> {
    pub fields: Vec<Field>,
    pub findings: &'a mut Findings,
    reports: Reports,
}

impl<'a> Sink<'a> {
    pub fn new(folder: &Path, fields: &[Field], findings: &'a mut Findings) -> Result<Self> {
        Ok(Self { fields: fields.into(), findings, reports: Reports::new(folder, fields)? })
    }

    pub fn add(&mut self, items: Vec<Item>) -> Result<()> {
        self.findings.add(&items, &self.fields);
        self.reports.add(items)
    }

    pub fn finish(self, summary: &Summary) -> Result<()> {
        self.reports.finish(summary)
    }
}
