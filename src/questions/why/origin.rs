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
    Formula,
}

/// Who gave a verdict.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// The minion, or the pillar that the master has cached for it.
    Salt,
    History,
    #[default]
    Files,
}

#[derive(Debug, Clone)]
pub struct OriginLine {
    pub place: TreePlace,
    pub role: OriginRole,
    /// Such as `'role:db' matches by grain`, or `wins`.
    pub remark: String,
}

impl OriginLine {
    pub(super) fn new(place: &TreePlace, role: OriginRole, remark: impl Into<String>) -> Self {
        Self { place: place.clone(), role, remark: remark.into() }
    }

    /// Says so if the line may not apply.
    pub(super) fn hedged(mut self) -> Self {
        if !self.place.is_certain {
            self.remark += ", if it applies";
        }
        self
    }

    /// The top file's entry, and each include.
    pub(super) fn of_route(route: &Route) -> Vec<Self> {
        let mut lines = Vec::new();
        if let Some(top) = &route.top {
            let by = if top.matcher == "compound" { String::new() } else { format!(" by {}", top.matcher) };
            let verb = if top.place.is_certain { "matches" } else { "may match" };
            lines.push(Self::new(&top.place, OriginRole::Top, format!("'{}' {verb}{by}", top.target)));
        }
        for place in &route.includes {
            lines.push(Self::new(
                place,
                OriginRole::Include,
                if place.is_certain { "includes" } else { "may include" },
            ));
        }
        lines
    }
}

/// Such as `web/init.sls:3`, with the environment in front unless that is `base`.
pub(super) fn label(TreePlace { environment, path, line, .. }: &TreePlace) -> String {
    if environment == "base" { format!("{path}:{line}") } else { format!("{environment}:{path}:{line}") }
}

#[derive(Debug, Clone, Default)]
pub struct OriginReport {
    pub minion: String,
    /// `key` or `state`, and what was asked for.
    pub subject: (&'static str, String),
    /// One word for scripts.
    pub verdict: &'static str,
    pub basis: Basis,
    pub answer: String,
    /// The SLS and the environment that Salt names for a state.
    pub sls: Option<(String, Option<String>)>,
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
        for note in &mut self.notes {
            *note = masker.text(note).into_owned();
        }
        self
    }

    fn json(&self) -> serde_json::Value {
        use OriginRole::*;
        let entries = |roles: &[OriginRole]| {
            let lines = self.lines.iter().filter(|line| roles.contains(&line.role));
            let entries = lines.map(|OriginLine { place, role, remark }| OriginEntry {
                file: place.file(),
                line: place.line,
                role: *role,
                certain: place.is_certain,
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
        all["checked"] = (self.basis == Basis::Salt).into();
        all["basis"] = serde_json::json!(self.basis);
        if let Some((sls, saltenv)) = &self.sls {
            all["sls"] = sls.as_str().into();
            all["saltenv"] = saltenv.clone().into();
        }
        let lists: &[(&str, &[OriginRole])] = if *kind == "key" {
            &[
                ("sources", &[Wins, MayWin, Merged, Overridden, Removes]),
                ("top", &[Top]),
                ("includes", &[Include]),
                ("formula", &[Formula]),
            ]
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
        let cells = |line: &OriginLine| vec![label(&line.place), line.place.text.clone(), line.remark.clone()];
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

/// A setting of the minion's own, where it has one.
pub async fn setting(context: &Context, minion: &MinionId, name: &str) -> Gathered<Option<String>> {
    let call = Call::new("config.get").arg(name).kwarg("omit_grains", &true).kwarg("omit_pillar", &true);
    let value = context.value_of(minion, call.kwarg("omit_master", &true)).await?;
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
        Doubt::OtherRenderer(path) => format!("{path} has a renderer or Jinja settings that we do not follow."),
        Doubt::OverLimit(path) => format!("{path} is past the limits of what we render."),
        Doubt::Unevaluated(place) => format!("{} has something that only Salt can evaluate.", label(place)),
        Doubt::Invalid(place) => format!("Salt may refuse {}.", label(place)),
        Doubt::UnknownName(place) => {
            format!("{} has a name that only Salt can work out, and was not followed.", label(place))
        }
        Doubt::MissingSls { name, listed } => format!("{} lists the SLS {name}, which does not exist.", label(listed)),
        Doubt::Setting(name) => format!("We do not follow the master's {name}."),
        Doubt::UnorderedEnvironments => {
            "Salt merges these environments in no fixed order; set env_order on the master, or a pillarenv.".into()
        }
        Doubt::EnvironmentAssumed(name) => {
            format!("The answer depends on the minion's own {name}, which is unknown; --{name} names one.")
        }
    }
}
