//! Doctor's findings, each of which leads to the page or job for its next step.

use super::node::{Page, PageLink, PageNode};
use super::parts::muted;
use crate::engine::checks::{Diagnosis, DoctorFinding, FindingKind, Severity, salt_url};
use crate::export::doctor::{DoctorReport, WordedFinding};
use crate::session::PageRequest;
use crate::tui::theme::Role;

pub fn page(diagnosis: &Diagnosis) -> Page {
    let report = DoctorReport::of(diagnosis);
    let findings = report.findings.iter().zip(&diagnosis.findings);
    let mut nodes: Vec<PageNode> = findings.map(|(worded, finding)| node(worded, next_link(finding))).collect();
    let list = |title: &str, role, lines: Vec<String>| {
        (!lines.is_empty()).then(|| PageNode::new(title, role).unfolded(lines.into_iter().map(PageNode::plain)))
    };
    let unchecked = report.unchecked.iter().map(|it| format!("{}: {}", it.check.name(), it.why));
    nodes.extend(list("Could not check", Role::Warning, unchecked.collect()));
    nodes.extend(list("Notes", Role::Muted, report.notes.clone()));
    nodes.extend(list("Passed", Role::Good, report.passed().iter().map(ToString::to_string).collect()));
    Page { title: "Doctor".to_owned(), summary: report.verdict(), nodes }
}

fn node(finding: &WordedFinding, link: Option<PageLink>) -> PageNode {
    let next = PageNode { link, ..PageNode::new(format!("Next: {}", finding.next_step), Role::Changed) };
    let lines =
        [PageNode::plain(&finding.summary)].into_iter().chain(finding.folded_evidence.iter().map(muted)).chain([next]);
    let whom = match &finding.minions[..] {
        [] => String::new(),
        [only] => format!("  {only}"),
        several => format!("  {} minions", several.len()),
    };
    let role = match finding.severity {
        Severity::Critical => Role::Failed,
        Severity::Warning | Severity::Info => Role::Warning,
    };
    let heading = format!("{:<8}  {}{whom}", finding.severity.name(), finding.check.name());
    PageNode::new(heading, role).about(finding.minions.clone()).unfolded(lines)
}

fn next_link(finding: &DoctorFinding) -> Option<PageLink> {
    use FindingKind as Kind;
    let request = match &finding.kind {
        Kind::ReactorFileMissing { name } if salt_url(name, "base").is_some() => {
            PageRequest::MissingSource { url: name.clone(), saltenv: "base".to_owned() }
        }
        Kind::ReactorFileMissing { .. } | Kind::ReactorFileLatelyMissing { .. } => PageRequest::Reactors,
        Kind::KeysPending | Kind::KeyDenied | Kind::SharedId => PageRequest::Keys,
        Kind::NewerThanMaster { .. } | Kind::ModuleNotShipped { .. } | Kind::ModuleLeavesSalt { .. } => {
            PageRequest::Versions
        }
        Kind::Silent => PageRequest::Silence(finding.minions.clone()),
        Kind::PillarFailed => PageRequest::Minion(finding.minions.first()?.clone()),
        Kind::MineIntervalInvalid(_)
        | Kind::MineIntervalIgnored(_)
        | Kind::MineEmpty
        | Kind::Blackout
        | Kind::BeaconsDisabled
        | Kind::ScheduleDisabled
        | Kind::StatesDisabled => match &finding.minions[..] {
            [only] => PageRequest::Minion(only.clone()),
            several => PageRequest::Actions(several.to_vec()),
        },
        Kind::ModuleUnavailable { .. }
        | Kind::LongJob { .. }
        | Kind::NoGoodHighstate { .. }
        | Kind::PreviewNotApplied => {
            return finding.job.clone().map(PageLink::Job);
        }
        Kind::RepeatedAuthentication | Kind::ClockSkew { .. } => return None,
    };
    Some(PageLink::Page(request))
}
