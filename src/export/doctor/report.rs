//! Doctor's report as text and as JSON. Scripts depend on the names of the fields.

use std::io::Write;

use foldhash::HashMap;
use serde::Serialize;

use super::findings;
use super::gaps::gap_text;
use crate::engine::checks::{Diagnosis, DoctorCheck, DoctorFinding, Severity, Unchecked};
use crate::export::words::folded_with;
use crate::salt::MinionId;
use crate::salt::text::clean_line;

const MOST_EVIDENCE: usize = 12;
const ID_COLUMNS: usize = 160;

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
    /// For people: the minions that have the same evidence share a line.
    #[serde(skip)]
    pub folded_evidence: Vec<String>,
    pub next_step: String,
}

#[derive(Debug, Serialize)]
pub struct WordedGap {
    pub check: DoctorCheck,
    pub why: String,
}

impl WordedFinding {
    fn of(DoctorFinding { kind, minions, observations, .. }: &DoctorFinding) -> Self {
        let seen: Vec<Sighting> =
            observations.iter().map(|(minion, seen)| (minion.as_ref(), findings::observation(kind, seen))).collect();
        let line = |(minion, text): &Sighting| minion.map(|minion| format!("{minion}: ")).unwrap_or_default() + text;
        Self {
            check: kind.check(),
            severity: kind.severity(),
            summary: findings::summary(kind),
            minions: minions.clone(),
            evidence: first_lines(seen.iter().map(line)),
            folded_evidence: first_lines(folded_lines(&seen)),
            next_step: findings::next_step(kind),
        }
    }
}

/// What was seen, and on which minion unless it was the master.
type Sighting<'a> = (Option<&'a MinionId>, String);

/// In the order in which each text was first seen.
fn folded_lines<'a>(seen: &'a [Sighting]) -> impl ExactSizeIterator<Item = String> + 'a {
    let (mut groups, mut places) = (Vec::<(&str, Vec<&MinionId>)>::new(), HashMap::default());
    for (minion, text) in seen {
        let place = *places.entry((text, minion.is_some())).or_insert_with(|| {
            groups.push((text, Vec::new()));
            groups.len() - 1
        });
        groups[place].1.extend(minion);
    }
    groups.into_iter().map(|(text, mut minions)| {
        minions.dedup();
        if minions.is_empty() { text.to_owned() } else { format!("{}: {text}", folded_with(", ", minions, ID_COLUMNS)) }
    })
}

fn first_lines(lines: impl ExactSizeIterator<Item = String>) -> Vec<String> {
    // "and 1 more" would take the same room as the line that it stands for.
    let more = Some(lines.len().saturating_sub(MOST_EVIDENCE)).filter(|more| *more > 1);
    let shown = lines.len() - more.unwrap_or(0);
    lines.take(shown).chain(more.map(|more| format!("and {more} more"))).collect()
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
            lines.extend(finding.folded_evidence.iter().map(|line| format!("    {line}")));
            lines.push(format!("  severity: {}", finding.severity.name()));
            lines.extend([format!("  next: {}", finding.next_step), String::new()]);
        }
        lines.extend(self.unchecked.iter().map(|it| format!("could not check {}: {}", it.check.name(), it.why)));
        lines.extend(self.notes.iter().map(|note| format!("note: {note}")));
        lines.push(self.verdict());
        lines.iter().try_for_each(|line| writeln!(out, "{}", clean_line(line)))
    }
}
