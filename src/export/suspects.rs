//! Words a suspect and the evidence against it, for people and as JSON.

use jiff::Timestamp;
use serde::Serialize;

use super::times::{short, when};
use crate::salt::secrets::{Masked, Masker};
use crate::tree::{
    Certainty, Clearance, Confidence, Culprit, FactChange, FactKind, FactSuspect, Relative, Role, Spread, Suspect, Tie,
    TreeKind,
};

pub fn confidence(suspect: &Suspect) -> &'static str {
    if suspect.confidence == Confidence::Likely { "likely" } else { "possible" }
}

/// Such as `4be1c07` or `pillar app:port`.
pub fn label(suspect: &Suspect) -> String {
    match &suspect.culprit {
        Culprit::Fact(FactSuspect { changed, .. }) => format!("{} {}", changed.kind.name(), changed.key),
        Culprit::Tree(change) => match change.revision.commit() {
            Some(hash) => short(hash).to_owned(),
            None if change.tree == TreeKind::Pillar => "uncommitted pillar edits".to_owned(),
            None => "uncommitted edits".to_owned(),
        },
    }
}

/// With a commit's subject.
pub fn title(suspect: &Suspect) -> String {
    match suspect.in_tree() {
        Some(change) if change.revision.commit().is_some() => format!("{} \"{}\"", label(suspect), change.subject),
        _ => label(suspect),
    }
}

/// Such as `4be1c07 "Read the port from pillar" by ann, 02:04`.
pub fn name(suspect: &Suspect, now: Timestamp) -> String {
    let Some(change) = suspect.in_tree() else { return title(suspect) };
    let by = if change.author.is_empty() { String::new() } else { format!(" by {}", change.author) };
    format!("{}{by}, {}", title(suspect), when(change.time, now))
}

/// As in "edits nginx/site.j2, a source of the state; adds 'shop', which the error is about".
pub fn why(suspect: &Suspect) -> String {
    match &suspect.culprit {
        Culprit::Tree(change) => Vec::from_iter(change.ties.iter().map(of_tie)).join("; "),
        Culprit::Fact(fact) => of_fact(fact),
    }
}

fn of_tie(tie: &Tie) -> String {
    match tie {
        Tie::Input { role, path, key, is_removed, is_sure, of, .. } => {
            let reader = of.as_ref().map_or("the state", |relative| &relative.id);
            let reads = format!("which {reader} {}", if *is_sure { "reads" } else { "may read" });
            let verb = if *is_removed { "removes" } else { "changes" };
            let what = match role {
                Role::Declaration if of.is_none() => format!("edits the state itself in {path}"),
                Role::Declaration => format!("edits {reader} in {path}"),
                Role::Sls => format!("edits the SLS {path}"),
                Role::Source if *is_sure => format!("edits {path}, a source of {reader}"),
                Role::Pillar => format!("{verb} the pillar key {key} in {path}, {reads}"),
                Role::Data | Role::Jinja if !key.is_empty() => format!("{verb} {key} in {path}, {reads}"),
                Role::File => format!("{} {path}, {reads}", if *is_removed { "deletes" } else { "adds" }),
                Role::Requisite => format!("edits {path}, and with it what {reader} requires"),
                Role::Route if *is_removed => format!("takes the SLS {key} out of {path}"),
                Role::Route => format!("brings the SLS {key} in through {path}"),
                Role::Source | Role::Data | Role::Jinja | Role::Imported | Role::Module | Role::Bytes => {
                    format!("edits {path}, {reads}")
                }
            };
            match of {
                Some(Relative { is_required: true, .. }) => format!("{what}; the state requires that, and it changed"),
                Some(_) => format!("{what}; that changed just before the state failed"),
                None => what,
            }
        }
        Tie::Elsewhere { path } => format!("edits {path}, in a part that the state does not read"),
        Tie::Subject { name, is_added } => {
            format!("{} '{name}', which the error is about", if *is_added { "adds" } else { "removes" })
        }
        Tie::MarkedLine => "wrote the line that the error points at".into(),
        Tie::Syntax => "leaves the file malformed".into(),
        Tie::Words(words) => format!("the changed lines hold '{}' from the error", Masked::join(words, "', '")),
        Tie::OnlyChange => "nothing else that it reads has changed".into(),
        Tie::Trigger(id) => format!("the state was set off by {id}"),
        Tie::OwnSaltenv(name) => format!("it counts only if the minion's own saltenv is {name}"),
        Tie::Withdrawn => "a reset or checkout took this commit out of the tree".into(),
        Tie::CommittedLater => "it was written before the run and committed after it".into(),
        Tie::EditedSince => "it was last written after the failure began".into(),
    }
}

fn of_fact(FactSuspect { changed, spread, read, is_named, trigger }: &FactSuspect) -> String {
    let mut text = match (changed.change, &changed.values) {
        (FactChange::Added, [_, Some(new)]) => format!("was set to {new}"),
        (FactChange::Added, _) => "was added".to_owned(),
        (FactChange::Removed, _) => "was removed".to_owned(),
        (FactChange::Changed, [Some(old), Some(new)]) if old != new => format!("went from {old} to {new}"),
        (FactChange::Changed, _) => "changed".to_owned(),
    };
    if let Some(Spread { failing_with, failing, others_with, others }) = spread {
        text += &format!(" on {failing_with} of {failing} failing, and on {others_with} of {others} others");
    }
    match (read, trigger) {
        (_, Some(id)) => text += &format!("; {id} reads it, and set the state off"),
        (Some(Certainty::Sure), _) => text += "; the state reads it",
        (Some(Certainty::Maybe), _) => text += "; the state may read it",
        (None, _) => {}
    }
    if *is_named {
        text += "; the error names it";
    }
    text
}

pub fn unexplained(clearance: &Clearance) -> String {
    let reason = match clearance {
        Clearance::Machine => "the fault is of the machine".to_owned(),
        Clearance::Remote => "the fault is of a remote end".to_owned(),
        Clearance::SameInputsPass(minion) => format!("{minion} passes with the same inputs"),
        Clearance::NothingChanged => "none changed what the state reads".to_owned(),
        Clearance::NoBearing => "what changed has no bearing on this error".to_owned(),
    };
    format!("no commit explains this: {reason}")
}

#[derive(Serialize)]
pub struct SuspectReport<'a> {
    #[serde(flatten)]
    culprit: CulpritReport<'a>,
    confidence: &'static str,
    why: String,
}

#[derive(Serialize)]
#[serde(untagged)]
enum CulpritReport<'a> {
    Tree {
        /// Null for uncommitted edits.
        commit: Option<&'a str>,
        uncommitted: bool,
        subject: String,
        author: &'a str,
        time: Timestamp,
        files: &'a [String],
    },
    Grain {
        grain: &'a str,
    },
    Pillar {
        pillar: &'a str,
    },
}

impl<'a> SuspectReport<'a> {
    pub fn new(suspect: &'a Suspect, masker: &Masker) -> Self {
        let culprit = match &suspect.culprit {
            Culprit::Tree(change) => {
                let commit = change.revision.commit();
                CulpritReport::Tree {
                    commit,
                    uncommitted: commit.is_none(),
                    subject: commit.map_or("Uncommitted edits".into(), |_| masker.text(&change.subject)).into(),
                    author: &change.author,
                    time: change.time,
                    files: &change.files,
                }
            }
            Culprit::Fact(FactSuspect { changed, .. }) => match changed.kind {
                FactKind::Grain => CulpritReport::Grain { grain: &changed.key },
                FactKind::Pillar => CulpritReport::Pillar { pillar: &changed.key },
            },
        };
        Self { culprit, confidence: confidence(suspect), why: masker.text(&why(suspect)).into_owned() }
    }
}
