//! Doctor's report as text and as JSON. Scripts depend on the names of the fields.

use std::io::Write;

use serde::Serialize;

use super::findings;
use super::gaps::gap_text;
use crate::engine::checks::{Diagnosis, DoctorCheck, DoctorFinding, Observation, Severity, Unchecked};
use crate::salt::MinionId;
use crate::salt::text::clean_line;

const MOST_EVIDENCE: usize = 12;

#[derive(Debug, Serialize)]
pub struct DoctorReport {
    /// In the order of the diagnosis, so the most severe come first.
    pub findings: Vec<WordedFinding>,
    pub unchecked: Vec<WordedGap>,
    pub notes: Vec<String>,
    #[serde(skip)]
    passed: Vec<&'static str>,
}

#[derive(Debug, Serialize)]
pub struct WordedFinding {
    pub check: DoctorCheck,
    pub severity: Severity,
    pub summary: String,
    pub minions: Vec<MinionId>,
    pub evidence: Vec<String>,
    pub next_step: String,
}

#[derive(Debug, Serialize)]
pub struct WordedGap {
    pub check: DoctorCheck,
    pub why: String,
}

impl WordedFinding {
    fn of(DoctorFinding { kind, minions, observations, .. }: &DoctorFinding) -> Self {
        let line = |(minion, seen): &(Option<MinionId>, Observation)| {
            let seen = findings::observation(kind, seen);
            minion.as_ref().map(|minion| format!("{minion}: ")).unwrap_or_default() + &seen
        };
        // "and 1 more" would take the same room as the line that it stands for.
        let more = Some(observations.len().saturating_sub(MOST_EVIDENCE)).filter(|more| *more > 1);
        let shown = observations.iter().take(observations.len() - more.unwrap_or(0));
        Self {
            check: kind.check(),
            severity: kind.severity(),
            summary: findings::summary(kind),
            minions: minions.clone(),
            evidence: shown.map(line).chain(more.map(|more| format!("and {more} more"))).collect(),
            next_step: findings::next_step(kind),
        }
    }
}

impl DoctorReport {
    pub fn of(diagnosis: &Diagnosis) -> Self {
        let gap = |Unchecked { check, why }: &Unchecked| WordedGap { check: *check, why: gap_text(why) };
        Self {
            findings: diagnosis.findings.iter().map(WordedFinding::of).collect(),
            unchecked: diagnosis.unchecked.iter().map(gap).collect(),
            notes: diagnosis.notes.iter().map(findings::note).collect(),
            passed: diagnosis.passed(),
        }
    }

    /// The names of the checks that had all their evidence and found nothing.
    pub fn passed(&self) -> &[&'static str] {
        &self.passed
    }

    /// The whole report in one line.
    pub fn verdict(&self) -> String {
        let found = match self.findings.len() {
            0 => "No findings".to_owned(),
            1 => "1 finding".to_owned(),
            count => format!("{count} findings"),
        };
        let passed = format!("{found}; {} of {} checks passed", self.passed.len(), DoctorCheck::NAMES.len());
        if self.unchecked.is_empty() { passed } else { format!("{passed}; could not check {}", self.unchecked.len()) }
    }

    pub fn write_text(&self, out: &mut impl Write) -> std::io::Result<()> {
        let mut lines = Vec::new();
        for finding in &self.findings {
            lines.push(format!("{}: {}", finding.check.name(), finding.summary));
            lines.extend(finding.evidence.iter().map(|line| format!("    {line}")));
            lines.push(format!("  severity: {}", finding.severity.name()));
            lines.extend([format!("  next: {}", finding.next_step), String::new()]);
        }
        lines.extend(self.unchecked.iter().map(|it| format!("could not check {}: {}", it.check.name(), it.why)));
        lines.extend(self.notes.iter().map(|note| format!("note: {note}")));
        lines.push(self.verdict());
        lines.iter().try_for_each(|line| writeln!(out, "{}", clean_line(line)))
    }
}
