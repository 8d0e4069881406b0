//! The file and the line that a failure comes from.

use std::collections::BTreeMap;

use super::question::{Question, Scope};
use super::sls::Sls;
use super::why::{link_to, setting};
use crate::document::{Document, Listing, Node, Role};
use crate::engine::Run;
use crate::engine::results::{Cause, Location};
use crate::lookup::{MinionFailure, Traced};
use crate::salt::MinionId;
use crate::salt::fault::QuotedLines;
use crate::salt::secrets::Masker;
use crate::salt::text::clean_line;
use crate::session::{Context, Gap, Gathered};
use crate::tree::{FaultTrace, TreePlace};

/// How many lines of the file are shown on each side of the faulty one.
const AROUND: usize = 4;
const MOST_SAID: usize = 4;

/// A run with more causes than this is read for its first ones.
const MOST_TRACED: usize = 200;

impl Question for MinionFailure {
    type Answer = Document;

    async fn ask(self, context: &Context) -> Result<Document, Gap> {
        // Away from the master, the SLS that a minion can fetch says more than an unknown place.
        if let Some(sls) = sls_of(&self)
            && !context.is_on_master()
        {
            return sls.ask(context).await;
        }
        Ok(page(&self, &trace(context, &self, &mut OwnSaltenvs::new()).await, context.masker()))
    }

    fn scope(&self) -> Scope<'_> {
        Scope::MasterOf(&self.minion)
    }

    fn tell(document: &Document) -> Document {
        document.clone()
    }
}

/// What each minion has said of its `saltenv`.
type OwnSaltenvs = BTreeMap<MinionId, Gathered<Option<String>>>;

/// Where several environments have a copy of the SLS that fits the failure, the minion is asked for its own.
async fn trace(context: &Context, failed: &MinionFailure, known: &mut OwnSaltenvs) -> Traced {
    let mut traced = context.trace(failed).await;
    if traced.trace.other_copies.is_empty() {
        return traced;
    }
    // One wait for a minion that is down is enough for a report.
    if !known.contains_key(&failed.minion) && known.values().all(Result::is_ok) {
        known.insert(failed.minion.clone(), setting(context, &failed.minion, "saltenv").await);
    }
    match known.get(&failed.minion) {
        Some(Ok(Some(saltenv))) => {
            let mut failed = failed.clone();
            failed.failure.saltenv = Some(saltenv.clone());
            traced = context.trace(&failed).await;
        }
        Some(Ok(None)) => traced.trace.other_copies.clear(),
        _ => {}
    }
    traced
}

pub fn sls_of(MinionFailure { minion, failure, .. }: &MinionFailure) -> Option<Sls> {
    if failure.fault.is_of_pillar {
        return None;
    }
    Some(Sls::of(failure.sls.as_ref()?, failure.saltenv.as_deref().unwrap_or("base"), minion))
}

/// The causes of a finished run that can be looked for, each with a failure that shows it.
pub fn causes_to_locate(run: &Run) -> Vec<(Cause, MinionFailure)> {
    let causes = run.results.causes().into_iter().take(MOST_TRACED);
    causes.filter_map(|cause| Some((cause.clone(), MinionFailure::of_cause(run, cause)?))).collect()
}

/// What the trees and the master's log add to each cause, by its key. It may ask a minion, so the session must run.
pub async fn locate_causes(
    context: &Context,
    causes: Vec<(Cause, MinionFailure)>,
) -> Vec<(u64, Option<Location>, Vec<String>)> {
    let mut located = Vec::new();
    let mut saltenvs = OwnSaltenvs::new();
    for (cause, failed) in causes {
        let is_withheld = failed.failure.withheld_sls().is_some();
        if context.is_on_master() || is_withheld {
            let traced = trace(context, &failed, &mut saltenvs).await;
            let mut detail = Vec::new();
            if is_withheld {
                detail = logged_lines(&traced);
                detail.extend(
                    quoted_lines(&traced.trace, context.masker())
                        .iter()
                        .map(|line| clean_line(&line.text).into_owned()),
                );
            }
            located.push((cause.key, traced.location(&cause), detail));
        }
    }
    located
}

fn page(failed: &MinionFailure, traced: &Traced, masker: &Masker) -> Document {
    let trace = &traced.trace;
    let MinionFailure { minion, failure, .. } = failed;
    let mut nodes = Vec::from_iter(trace.place.iter().map(edit));
    if !trace.other_copies.is_empty() {
        nodes.extend(trace.other_copies.iter().map(edit));
        nodes.push(Node::new(format!("{minion} did not say which of these environments is its own."), Role::Warning));
    }
    nodes.push(Node::new(Vec::from_iter(failure.fault.said().take(MOST_SAID)).join("\n"), Role::Failed));
    if failure.withheld_sls().is_some() {
        nodes.extend(logged_lines(traced).into_iter().map(|line| Node::new(line, Role::Warning)));
    }
    let mut title = "Fault".to_owned();
    if let Some(place) = &trace.place {
        title = format!("{}:{}", place.path, place.line);
        if !trace.is_exact {
            let doubt = "The line is a guess: the file has changed, or only Salt can render it.";
            nodes.push(Node::new(doubt, Role::Warning));
        }
        let file = Listing { marked: Some(place.line), ..Listing::of_file(place.tree, &place.path, &trace.source) };
        let lines = file.nodes(masker);
        let near = lines.iter().take(place.line + AROUND).skip(place.line.saturating_sub(AROUND + 1));
        nodes.push(Node::heading(format!("{} in {}", place.file(), place.environment)).unfolded(near.cloned()));
        nodes.extend(excerpt(trace, masker));
        nodes.push(Node::heading("The whole file").folded(lines));
    } else {
        nodes.push(Node::muted(match &trace.gap {
            Some(gap) => format!("The file is unknown: {gap}."),
            None => "Nothing in the tree fits this failure.".to_owned(),
        }));
        nodes.extend(excerpt(trace, masker));
    }
    if let Some(text) = &trace.rendered {
        let lines = Listing::of_file(trace.tree, "", text).nodes(masker);
        nodes.push(Node::heading("The whole file, rendered here").folded(lines));
    }
    nodes.extend(sls_of(failed).map(|sls| Node::opens(format!("The SLS as {minion} renders it"), sls)));
    Document::new(title, format!("Where it failed on {minion}"), nodes)
}

fn edit(place: &TreePlace) -> Node {
    let text = match &place.on_disk {
        Some(path) => format!("Edit {} at line {}, then preview", path.display(), place.line),
        None => "The file comes from a git remote: change it there, then update the file server".to_owned(),
    };
    Node { link: link_to(place), ..Node::new(text, Role::Changed) }
}

/// Salt's own excerpt, where it says more than the file does.
fn excerpt(trace: &FaultTrace, masker: &Masker) -> Option<Node> {
    let title = match trace.quoted.as_ref()? {
        QuotedLines { is_ours: true, .. } => "The text that YAML read, rendered here from the master's cache",
        QuotedLines { is_rendered: true, .. } => "The rendered text, which YAML's line number counts",
        _ if trace.place.is_some() && trace.is_exact => return None,
        _ => "As it was when it failed",
    };
    Some(Node::heading(title).unfolded(quoted_lines(trace, masker)))
}

fn quoted_lines(trace: &FaultTrace, masker: &Masker) -> Vec<Node> {
    let Some(quoted) = &trace.quoted else { return Vec::new() };
    let first = trace.line.unwrap_or(0).saturating_sub(quoted.marked).clamp(1, u32::MAX as usize);
    let text = quoted.lines.join("\n");
    Listing { tree: trace.tree, path: "", text: &text, first, marked: Some(first + quoted.marked) }.nodes(masker)
}

/// The real error behind "Please see master log for details".
fn logged_lines(Traced { trace, log_gap }: &Traced) -> Vec<String> {
    let lines = match (&trace.logged, log_gap) {
        (Some(logged), _) => {
            let when = logged.time.map(|time| format!(" at {time}")).unwrap_or_default();
            vec![format!("The master logged{when}, without naming the minion:"), logged.message.clone()]
        }
        (None, Some(why)) => vec![format!("The real error is in the master's log, which is out of reach: {why}")],
        (None, None) => vec!["The end of the master's log has no entry for that SLS; it may have been rotated.".into()],
    };
    lines.iter().map(|line| clean_line(line).into_owned()).collect()
}
