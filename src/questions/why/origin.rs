//! An explanation as lines of the trees, each with what it has to do with the answer.

use std::path::Path;

use serde::{Serialize, Serializer};

use crate::document::{Document, Link, Node, Role, table};
use crate::questions::files::File;
use crate::salt::secrets::Masker;
use crate::salt::{Call, MinionId};
use crate::session::{Context, Gathered};
use crate::tree::{Doubt, Route, TreeError, TreeKind, TreePlace};

const MOST_DOUBTS_TOLD: usize = 8;
/// One long line of a file does not push all the others' remarks out.
const WIDEST_ALIGNED: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum OriginRole {
    Top,
    Include,
    Wins,
    MayWin,
    Merged,
    Overridden,
    Removes,
    Declares,
    AlsoDeclares,
    Extends,
    Excludes,
    Requisite,
    NamedBy,
}

#[derive(Debug, Clone)]
pub struct OriginLine {
    pub place: TreePlace,
    pub role: OriginRole,
    /// Such as `'role:db' matches by grain`, or `wins`.
    pub remark: String,
    pub is_certain: bool,
}

impl OriginLine {
    pub(super) fn new(place: &TreePlace, role: OriginRole, remark: impl Into<String>, is_certain: bool) -> Self {
        Self { place: place.clone(), role, remark: remark.into(), is_certain }
    }

    /// The top file's entry, and each include.
    pub(super) fn of_route(route: &Route) -> Vec<Self> {
        let Route { top, includes, is_certain } = route;
        let by = if top.matcher == "compound" { String::new() } else { format!(" by {}", top.matcher) };
        let verb = if top.is_certain { "matches" } else { "may match" };
        let first = Self::new(&top.place, OriginRole::Top, format!("'{}' {verb}{by}", top.target), top.is_certain);
        let included = includes.iter().map(|place| Self::new(place, OriginRole::Include, "includes", *is_certain));
        [first].into_iter().chain(included).collect()
    }

    /// Such as `web/init.sls:3`, with the environment in front unless that is `base`.
    pub fn label(&self) -> String {
        let TreePlace { environment, path, line, .. } = &self.place;
        if environment == "base" { format!("{path}:{line}") } else { format!("{environment}:{path}:{line}") }
    }
}

#[derive(Debug, Clone, Default)]
pub struct OriginReport {
    pub minion: String,
    /// `key` or `state`, and what was asked for.
    pub subject: (&'static str, String),
    /// One word for scripts.
    pub verdict: &'static str,
    pub answer: String,
    /// Whether the minion has the value or the state, as far as we can tell.
    pub is_found: bool,
    /// In reading order.
    pub lines: Vec<OriginLine>,
    /// `same`, `differs` or `unknown`, where the minion was asked.
    pub minion_copy: Option<&'static str>,
    pub notes: Vec<String>,
    /// What the console offers to ask next.
    pub follow_up: Option<Node>,
}

#[derive(Serialize)]
struct OriginEntry<'a> {
    file: String,
    line: usize,
    role: OriginRole,
    certain: bool,
    environment: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<&'a Path>,
    text: &'a str,
    remark: &'a str,
}

impl OriginReport {
    pub(super) fn unanswered(self, error: &TreeError) -> Self {
        Self { verdict: "unknown", answer: format!("Unknown: {error}."), ..self }
    }

    /// A line of a state file may hold a password, and a target may match on one.
    pub(super) fn masked(mut self, masker: &Masker) -> Self {
        for line in &mut self.lines {
            line.place.text = masker.text(&line.place.text).into_owned();
            line.remark = masker.text(&line.remark).into_owned();
        }
        self
    }

    fn json(&self) -> serde_json::Value {
        use OriginRole::*;
        let entries = |roles: &[OriginRole]| {
            let lines = self.lines.iter().filter(|line| roles.contains(&line.role));
            let entries = lines.map(|OriginLine { place, role, remark, is_certain }| OriginEntry {
                file: place.file(),
                line: place.line,
                role: *role,
                certain: *is_certain,
                environment: &place.environment,
                path: place.on_disk.as_deref().filter(|path| path.to_str().is_some()),
                text: &place.text,
                remark,
            });
            serde_json::json!(entries.collect::<Vec<_>>())
        };
        let (kind, subject) = &self.subject;
        let mut all =
            serde_json::json!({"minion": self.minion, *kind: subject, "verdict": self.verdict, "answer": self.answer});
        let lists: &[(&str, &[OriginRole])] = if *kind == "key" {
            &[("sources", &[Wins, MayWin, Merged, Overridden, Removes]), ("top", &[Top]), ("includes", &[Include])]
        } else {
            &[
                ("sources", &[Top, Include, Declares]),
                ("extends", &[Extends]),
                ("excludes", &[Excludes]),
                ("requisites", &[Requisite]),
                ("named_by", &[NamedBy]),
                ("also_declared", &[AlsoDeclares]),
            ]
        };
        for (name, roles) in lists {
            all[*name] = entries(roles);
        }
        if let Some(copy) = self.minion_copy {
            all["minion_copy"] = copy.into();
        }
        all["notes"] = self.notes.clone().into();
        all
    }

    /// Each line has three aligned columns: its place, its text and the remark.
    pub(super) fn document(&self) -> Document {
        let cells = |line: &OriginLine| vec![line.label(), line.place.text.clone(), line.remark.clone()];
        let rows = table::aligned(&Vec::from_iter(self.lines.iter().map(cells)), WIDEST_ALIGNED);
        let mut nodes = Vec::new();
        for (line, row) in self.lines.iter().zip(rows) {
            let role = match line.role {
                OriginRole::Wins | OriginRole::Declares => Role::Heading,
                OriginRole::Overridden => Role::Muted,
                OriginRole::MayWin | OriginRole::Removes | OriginRole::Excludes => Role::Warning,
                _ => Role::Text,
            };
            nodes.push(Node { link: link_to(&line.place), ..Node::new(row, role) });
        }
        nodes.extend(self.notes.iter().map(Node::muted));
        nodes.extend(self.follow_up.clone());
        Document::new(format!("Why {}", self.subject.1), &self.answer, nodes)
    }
}

impl Serialize for OriginReport {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json().serialize(serializer)
    }
}

/// A file on disk is edited. One of a git remote can only be shown, and only if the file server has it.
pub fn link_to(place: &TreePlace) -> Option<Link> {
    match &place.on_disk {
        Some(path) => Some(Link::Edit { path: path.clone(), line: place.line }),
        None if place.tree == TreeKind::States => Some(Link::to(File::at(&place.path, &place.environment))),
        None => None,
    }
}

/// The environments to try: the one that was named, or else none and then each that the tree has. It is empty where
/// they cannot be listed.
pub(super) fn environments(context: &Context, kind: TreeKind, named: Option<&String>) -> Vec<Option<String>> {
    if named.is_some() {
        return vec![named.cloned()];
    }
    match context.trees().environments(kind) {
        Some(names) if names.len() > 1 => [None].into_iter().chain(names.into_iter().map(Some)).collect(),
        Some(_) => vec![None],
        None => Vec::new(),
    }
}

/// A setting of the minion's own, where it has one.
pub(super) async fn setting(context: &Context, minion: &MinionId, name: &str) -> Gathered<Option<String>> {
    let value = context.value_of(minion, Call::new("config.get").arg(name)).await?;
    Ok(value.value().is_truthy().then(|| value.value().text().into_owned()))
}

/// What may make an explanation incomplete.
pub(super) fn notes(doubts: &[Doubt]) -> Vec<String> {
    let mut notes: Vec<String> = doubts.iter().take(MOST_DOUBTS_TOLD).map(worded).collect();
    if doubts.len() > notes.len() {
        notes.push(format!("There are {} more such doubts.", doubts.len() - notes.len()));
    }
    notes
}

fn worded(doubt: &Doubt) -> String {
    match doubt {
        Doubt::Gap(error) => format!("Not read: {error}."),
        Doubt::NoGrains => "The master has no grains of this minion, so what depends on them is unknown.".into(),
        Doubt::OtherRenderer(path) => format!("{path} is not Jinja and YAML, and was not read."),
        Doubt::UnknownName(place) => {
            format!("{}:{} has a name that only Salt can work out, and was not followed.", place.path, place.line)
        }
        Doubt::MissingSls { name, listed } => {
            format!("{}:{} lists the SLS {name}, which does not exist.", listed.path, listed.line)
        }
        Doubt::ExternalPillars(names) => format!("The master's ext_pillar can set any key: {}.", names.join(", ")),
        Doubt::MasterTops(names) => format!("The master's master_tops can add any SLS: {}.", names.join(", ")),
        Doubt::OtherBackends(names) => format!("These file server backends were not read: {}.", names.join(", ")),
        Doubt::UnorderedEnvironments => {
            "Salt merges these environments in no fixed order; set env_order on the master, or a pillarenv.".into()
        }
        Doubt::EnvironmentAssumed(name) => {
            format!(
                "The answer depends on the minion's {name}. It did not say, so none is assumed; --{name} names one."
            )
        }
    }
}
