//! Doctor's report in words. Scripts depend on the names of the fields.

use foldhash::HashMap;
use indexmap::IndexSet;
use serde::Serialize;

use super::check::{DoctorCheck, Severity};
use super::diagnosis::{Diagnosis, Unchecked};
use super::finding::{DoctorFinding, FindingKind};
use super::wording;
use crate::document::words::{counted, folded_with};
use crate::document::{Document, Link, Node, Role};
use crate::questions::actions::Actions;
use crate::questions::file_server::salt_url;
use crate::questions::files::MissingSource;
use crate::questions::keys::Keys;
use crate::questions::minion::Minion;
use crate::questions::minions::Minions;
use crate::questions::reactors::Reactors;
use crate::questions::silence::Silence;
use crate::questions::versions::Versions;
use crate::salt::MinionId;

const MOST_EVIDENCE: usize = 12;
const ID_COLUMNS: usize = 160;

#[derive(Debug, Serialize)]
pub struct DoctorReport {
    /// In the order of the diagnosis, so the most severe come first.
    pub findings: Vec<WordedFinding>,
    pub unchecked: Vec<WordedGap>,
    pub notes: Vec<String>,
    #[serde(skip)]
    pub passed: Vec<&'static str>,
    #[serde(skip)]
    checks: usize,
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
    #[serde(skip)]
    link: Option<Link>,
}

#[derive(Debug, Serialize)]
pub struct WordedGap {
    pub check: DoctorCheck,
    pub why: String,
}

impl WordedFinding {
    fn of(finding: &DoctorFinding) -> Self {
        let DoctorFinding { kind, minions, observations, .. } = finding;
        let seen: Vec<Sighting> =
            observations.iter().map(|(minion, seen)| (minion.as_ref(), wording::observation(kind, seen))).collect();
        let line = |(minion, text): &Sighting| minion.map(|minion| format!("{minion}: ")).unwrap_or_default() + text;
        Self {
            check: kind.check(),
            severity: kind.severity(),
            summary: wording::summary(kind),
            minions: minions.clone(),
            evidence: first_lines(seen.iter().map(line)),
            folded_evidence: first_lines(folded_lines(&seen)),
            next_step: wording::next_step(kind),
            link: next_link(finding),
        }
    }

    /// A page leads with the severity, and keeps its heading short, as that is cut at the edge.
    fn node(&self) -> Node {
        let check = self.check.name();
        let severity = self.severity.name();
        let mut lines = vec![Node::plain(&self.summary).page_only()];
        lines.extend(self.folded_evidence.iter().map(|line| Node::verbatim(line, Role::Muted)));
        let next = Node { link: self.link.clone(), ..Node::new(format!("Next: {}", self.next_step), Role::Changed) };
        lines.push(next.printed_as(format!("severity: {severity}\nnext: {}", self.next_step)));
        let whom = match &self.minions[..] {
            [] => String::new(),
            [only] => format!("  {only}"),
            several => format!("  {} minions", several.len()),
        };
        let role = if self.severity == Severity::Critical { Role::Failed } else { Role::Warning };
        Node::new(format!("{severity:<8}  {check}{whom}"), role)
            .printed_as(format!("{check}: {}", self.summary))
            .about(self.minions.clone())
            .unfolded(lines)
    }
}

/// The page or the job for a finding's next step.
fn next_link(finding: &DoctorFinding) -> Option<Link> {
    use FindingKind as Kind;
    let link = match &finding.kind {
        Kind::ReactorFileMissing { name } if salt_url(name, "base").is_some() => {
            Link::to(MissingSource { url: name.clone(), saltenv: "base".to_owned() })
        }
        Kind::ReactorFileMissing { .. } | Kind::ReactorFileLatelyMissing { .. } => Link::to(Reactors),
        Kind::KeysPending | Kind::KeyDenied | Kind::SharedId => Link::to(Keys),
        Kind::NewerThanMaster { .. } | Kind::ModuleNotShipped { .. } | Kind::ModuleLeavesSalt { .. } => {
            Link::to(Versions)
        }
        Kind::Silent => Link::to(Silence(Minions::listed(finding.minions.clone()))),
        Kind::PillarFailed | Kind::ScheduleUnreported => Link::to(Minion(finding.minions.first()?.clone())),
        Kind::MineIntervalInvalid(_)
        | Kind::MineIntervalIgnored(_)
        | Kind::MineEmpty
        | Kind::Blackout
        | Kind::BeaconsDisabled
        | Kind::ScheduleDisabled
        | Kind::StatesDisabled => match &finding.minions[..] {
            [only] => Link::to(Minion(only.clone())),
            several => Link::to(Actions(several.to_vec())),
        },
        Kind::ModuleUnavailable { .. }
        | Kind::LongJob { .. }
        | Kind::NoGoodHighstate { .. }
        | Kind::PreviewNotApplied => {
            return finding.job.clone().map(Link::Job);
        }
        Kind::RepeatedAuthentication
        | Kind::ClockSkew { .. }
        | Kind::BranchesMerged
        | Kind::NextBranchMerged
        | Kind::RemoteLocked
        | Kind::RemoteUnfetchable
        | Kind::RemoteOverdue
        | Kind::MemberAway
        | Kind::TreesDiffer { .. }
        | Kind::KeysDiffer
        | Kind::KeyLacking => {
            return None;
        }
    };
    Some(link)
}

/// What was seen, and on which minion unless it was the master.
type Sighting<'a> = (Option<&'a MinionId>, String);

/// In the order in which each text was first seen.
fn folded_lines<'a>(seen: &'a [Sighting]) -> impl ExactSizeIterator<Item = String> + 'a {
    let mut groups = Vec::<(&str, Vec<&MinionId>)>::new();
    let mut places = HashMap::default();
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
        let gap = |Unchecked { check, why }: &Unchecked| WordedGap { check: *check, why: why.to_string() };
        Self {
            findings: diagnosis.findings.iter().map(WordedFinding::of).collect(),
            unchecked: diagnosis.unchecked.iter().map(gap).collect(),
            // Members that share a tree have the same notes of it.
            notes: diagnosis.notes.iter().map(wording::note).collect::<IndexSet<_>>().into_iter().collect(),
            passed: diagnosis.passed(),
            checks: diagnosis.checks().count(),
        }
    }

    /// The whole report in one line.
    fn verdict(&self) -> String {
        let found = match self.findings.len() {
            0 => "No findings".to_owned(),
            count => counted(count, "finding"),
        };
        let passed = format!("{found}; {} of {} checks passed", self.passed.len(), self.checks);
        if self.unchecked.is_empty() { passed } else { format!("{passed}; could not check {}", self.unchecked.len()) }
    }

    pub(super) fn document(&self) -> Document {
        let mut nodes: Vec<Node> = self.findings.iter().map(WordedFinding::node).collect();
        let unchecked = self.unchecked.iter().map(|gap| Node::plain(format!("{}: {}", gap.check.name(), gap.why)));
        let lists = [
            Node::new("Could not check", Role::Warning).unfolded(unchecked),
            Node::muted("Notes").unfolded(self.notes.iter().map(Node::plain)),
            Node::new("Passed", Role::Good).unfolded(self.passed.iter().copied().map(Node::plain)).page_only(),
        ];
        nodes.extend(lists.into_iter().filter(|list| !list.children.is_empty()));
        Document { ends_with_summary: true, ..Document::new("Doctor", self.verdict(), nodes) }
    }
}
