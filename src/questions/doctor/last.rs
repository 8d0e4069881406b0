//! Doctor's last result on this master, from the shell or the console. Reading it asks the master nothing.

use std::path::PathBuf;

use jiff::Timestamp;

use super::report::DoctorReport;
use crate::document::words::counted;
use crate::document::{Document, Link, Node, Role};
use crate::session::Context;
use crate::store::checkup::{self, Checkup, Finding};
use crate::worker::blocking;

/// None if doctor has never run here.
#[derive(Debug, Default)]
pub struct LastCheckup(pub Option<Checkup>);

fn file(context: &Context) -> PathBuf {
    context.history().path().with_file_name("checkup.json")
}

impl LastCheckup {
    pub async fn read(context: Context) -> Self {
        let path = file(&context);
        match blocking(move || checkup::load(&path)).await {
            Ok(checkup) => Self(checkup),
            Err(error) => {
                context.warn(format!("doctor's last result is not known: {error}")).await;
                Self(None)
            }
        }
    }

    pub(super) async fn keep(context: &Context, report: &DoctorReport, minions: usize, with_other_masters: usize) {
        let mut findings = Vec::new();
        for finding in &report.findings {
            let check = finding.check.name().to_owned();
            let severity = finding.severity.name().to_owned();
            findings.push(Finding { check, severity, minions: finding.minions.len() });
        }
        let unchecked = report.unchecked.len();
        let checkup = Checkup { time: context.history().now(), minions, findings, unchecked, with_other_masters };
        let path = file(context);
        if let Err(error) = blocking(move || checkup::save(&path, &checkup)).await {
            context.warn(format!("the console will not know of this result: {error}")).await;
        }
    }

    /// Such as `3 findings on 40 minions, 2h ago`.
    pub fn gist(&self, age: impl Fn(Timestamp) -> String) -> (Role, String) {
        let Some(checkup) = &self.0 else { return (Role::Muted, "not run yet".to_owned()) };
        let (role, found) = match (checkup.findings.len(), checkup.unchecked) {
            (0, 0) => (Role::Good, "no findings".to_owned()),
            (0, unchecked) => (Role::Warning, format!("{} not made", counted(unchecked, "check"))),
            (findings, _) => (Role::Warning, counted(findings, "finding")),
        };
        (role, format!("{found} on {}, {} ago", counted(checkup.minions, "minion"), age(checkup.time)))
    }

    /// Its first line follows `run`, which checks so many `minions`.
    pub fn page(&self, run: Link, minions: usize, age: impl Fn(Timestamp) -> String) -> Document {
        let offer = format!("Check the master and the {} in Fleet now. It only reads.", counted(minions, "minion"));
        let mut nodes = vec![Node::new(offer, Role::Heading).linked(run)];
        for Finding { check, severity, minions } in self.0.iter().flat_map(|checkup| &checkup.findings) {
            let whom = if *minions > 0 { counted(*minions, "minion") } else { String::new() };
            nodes.push(Node::new(format!("{severity:<8}  {check}  {whom}"), Role::Warning));
        }
        Document::new("Doctor's last result", self.gist(age).1, nodes)
    }
}
