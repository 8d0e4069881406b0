//! What the checks found, and what they could not look at.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use super::{Evidence, Gathered, PageRequest, Question};
use crate::engine::page::{Link, Node, Page, Tone};
use crate::salt::{MinionId, Value};

const MOST_EVIDENCE: usize = 12;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Check {
    ReactorMissingFile,
    MineInterval,
    MineEmpty,
    PillarError,
    VersionDrift,
    ModuleUnavailable,
    KeysPending,
    KeysDenied,
    SilentMinions,
    ClockSkew,
    LongRunningJob,
    StaleHighstate,
    LeftDisabled,
}

impl Check {
    /// In the order of the variants.
    pub const NAMES: [&str; 13] = [
        "reactor-missing-file",
        "mine-interval",
        "mine-empty",
        "pillar-error",
        "version-drift",
        "module-unavailable",
        "keys-pending",
        "keys-denied",
        "silent-minions",
        "clock-skew",
        "long-running-job",
        "stale-highstate",
        "left-disabled",
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

impl Serialize for Check {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self.name())
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    pub check: Check,
    pub summary: String,
    pub minions: Vec<MinionId>,
    pub evidence: Vec<String>,
    pub next_step: String,
    /// Where the console goes for the next step.
    #[serde(skip)]
    pub link: Option<Link>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Unchecked {
    pub check: Check,
    pub why: String,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Report {
    pub findings: Vec<Finding>,
    pub unchecked: Vec<Unchecked>,
    /// Worth knowing and no fault, such as a muted minion.
    pub notes: Vec<String>,
}

/// A report while the rules add to it. The same sentence about several minions is one finding.
#[derive(Default)]
pub(super) struct Draft {
    findings: BTreeMap<(Check, String), Finding>,
    unchecked: BTreeMap<Check, String>,
    pub notes: Vec<String>,
}

impl Draft {
    pub fn find(&mut self, check: Check, summary: impl Into<String>, next_step: &str) -> &mut Finding {
        self.findings.entry((check, summary.into())).or_insert_with_key(|(_, summary)| {
            let (minions, evidence, link) = Default::default();
            Finding { check, summary: summary.clone(), minions, evidence, next_step: next_step.to_owned(), link }
        })
    }

    /// The first reason stands for the rest.
    pub fn could_not(&mut self, check: Check, why: &str) {
        self.unchecked.entry(check).or_insert_with(|| why.to_owned());
    }

    pub fn needs<'a, T>(&mut self, check: Check, gathered: &'a Gathered<T>) -> Option<&'a T> {
        gathered.as_ref().inspect_err(|why| self.could_not(check, why)).ok()
    }

    /// The usable answers to `question`. Any other leaves `check` partly unchecked.
    pub fn answers<'a>(
        &mut self,
        check: Check,
        evidence: &'a Evidence,
        question: Question,
    ) -> BTreeMap<&'a MinionId, Value<'a>> {
        let answered = |minion: &'a MinionId| Some((minion, *self.needs(check, &evidence.answer(question, minion))?));
        evidence.awake.iter().filter_map(answered).collect()
    }

    pub fn finish(self) -> Report {
        let mut findings: Vec<Finding> = self.findings.into_values().collect();
        for Finding { minions, evidence, .. } in &mut findings {
            minions.sort();
            minions.dedup();
            if evidence.len() > MOST_EVIDENCE + 1 {
                let more = evidence.drain(MOST_EVIDENCE..).count();
                evidence.push(format!("and {more} more"));
            }
        }
        let unchecked = self.unchecked.into_iter().map(|(check, why)| Unchecked { check, why }).collect();
        Report { findings, unchecked, notes: self.notes }
    }
}

impl Finding {
    pub(super) fn on(&mut self, minion: &MinionId, seen: impl AsRef<str>) -> &mut Self {
        self.minions.push(minion.clone());
        self.evidence.push(format!("{minion}: {}", seen.as_ref()));
        self
    }

    pub(super) fn leads_to(&mut self, query: PageRequest) {
        self.link = Some(Link::Page(query));
    }

    fn node(&self) -> Node {
        let link = self.link.clone().or_else(|| match &self.minions[..] {
            _ if !matches!(self.check, Check::MineInterval | Check::MineEmpty | Check::LeftDisabled) => None,
            [only] => Some(Link::Page(PageRequest::Minion(only.clone()))),
            several => Some(Link::Page(PageRequest::Actions(several.to_vec()))),
        });
        let next = Node { link, ..Node::new(format!("Next: {}", self.next_step), Tone::Changed) };
        let evidence = self.evidence.iter().map(|line| Node::new(line, Tone::Muted));
        let lines = [Node::plain(&self.summary)].into_iter().chain(evidence).chain([next]);
        let heading = match &self.minions[..] {
            [] => self.check.name().to_owned(),
            [only] => format!("{}  {only}", self.check.name()),
            several => format!("{}  {} minions", self.check.name(), several.len()),
        };
        Node::new(heading, Tone::Bad)
            .about(self.minions.clone())
            .unfolded(lines.map(|line| line.about(self.minions.clone())))
    }
}

impl Report {
    /// The checks that looked at everything and found nothing.
    pub fn passed(&self) -> Vec<&'static str> {
        let others = self.findings.iter().map(|it| it.check).chain(self.unchecked.iter().map(|it| it.check));
        let others: Vec<&str> = others.map(Check::name).collect();
        Check::NAMES.into_iter().filter(|name| !others.contains(name)).collect()
    }

    pub fn verdict(&self) -> String {
        let found = match self.findings.len() {
            0 => "No findings".to_owned(),
            1 => "1 finding".to_owned(),
            count => format!("{count} findings"),
        };
        let passed = format!("{found}; {} of {} checks passed", self.passed().len(), Check::NAMES.len());
        if self.unchecked.is_empty() { passed } else { format!("{passed}; could not check {}", self.unchecked.len()) }
    }

    pub fn page(&self) -> Page {
        let mut nodes: Vec<Node> = self.findings.iter().map(Finding::node).collect();
        let section = |title: &str, tone, lines: Vec<String>| {
            (!lines.is_empty()).then(|| Node::new(title, tone).unfolded(lines.into_iter().map(Node::plain)))
        };
        let unchecked = self.unchecked.iter().map(|it| format!("{}: {}", it.check.name(), it.why));
        nodes.extend(section("Could not check", Tone::Warning, unchecked.collect()));
        nodes.extend(section("Notes", Tone::Muted, self.notes.clone()));
        nodes.extend(section("Passed", Tone::Good, self.passed().into_iter().map(String::from).collect()));
        Page { title: "Doctor".to_owned(), summary: self.verdict(), nodes }
    }
}
