//! Whether a state changed something because its inputs had changed, or to undo what was done to the machine.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use jiff::SignedDuration;

use super::checkout::{Rewrite, TimeWindow};
use super::effect::{Effects, Reader};
use super::environments::{Environments, of_own_saltenv};
use super::evidence::{Confidence, Culprit, FactSuspect, Suspect, Tie, TreeSuspect};
use super::past::{Past, Period, WindowKey};
use super::reported::{is_in_diff, may_show_in, restores_what_is_written};
use super::span::{ChangedKey, ChangedState, RunSpan};
use super::window::TreeChange;
use crate::tree::error::TreeError;
use crate::tree::jinja::MinionFacts;
use crate::tree::reads::{
    Certainty, FactKind, Input, PillarDelta, Reads, Role, Unfollowed, pillar_files_to_doubt, spelled_keys,
};
use crate::tree::roots::TreeKind;

/// The states of these modules compare the machine with their arguments, and act only on a difference.
const CONVERGING_MODULES: &str = "file pkg pkgrepo service user group cron host ssh_auth ssh_known_hosts sysctl mount ini \
    pip gem npm timezone locale kmod alternatives archive acl iptables nftables firewalld selinux debconf environ grains \
    logrotate network reg postgres_user postgres_database mysql_user mysql_database mysql_grants";
/// Of those modules, these functions act on every run, or follow something outside the trees.
const UNSETTLED_FUNCTIONS: [&str; 7] =
    ["latest", "uptodate", "touch", "tidied", "copy", "rename", "retention_schedule"];
/// These arguments say when and how a state runs, and not what it makes of the machine.
const ARGUMENTS_OF_MANNER: &str = "require require_in require_any watch watch_in watch_any onchanges onchanges_in listen \
    listen_in onfail onfail_in order backup makedirs show_changes failhard retry timeout output_loglevel check_cmd";
/// A machine keeps these grains for life.
const FIXED_GRAINS: [&str; 6] = ["id", "os", "os_family", "kernel", "cpuarch", "osarch"];
const LONGEST_CHAIN: usize = 6;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Origin {
    Intended(Suspect),
    /// None of the state's inputs had changed.
    Corrective,
    Unknown(Uncompared),
}

/// Why the origin of a change is not known.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Uncompared {
    #[error("it is no change by a state")]
    NoChange,
    #[error("the history has no earlier run of this state")]
    NoEarlierRun,
    #[error("this run or the one before had a pillar, an environment or other arguments of its own")]
    OtherArguments,
    #[error("jobs since the run before were not seen")]
    Gap,
    #[error("the state had been failing")]
    WasFailing,
    #[error("{0}")]
    Tree(TreeError),
    #[error("{0} had uncommitted edits, or was written without a commit")]
    Uncommitted(String),
    #[error("{0} is not in git, and has been written since the run before")]
    Untracked(String),
    #[error("nothing tells when the master fetched {0}")]
    Undated(String),
    #[error("{0} changed, which the state may read")]
    MayRead(String),
    #[error("{0}")]
    Unfollowed(Unfollowed),
    #[error("the state reads a {} key whose earlier value was not recorded", .0.name())]
    NotRecorded(FactKind),
    #[error("{0} can act although nothing has changed")]
    NotConverging(String),
    #[error("another state of the run changed the same thing")]
    Contested,
    #[error("the diff does not fit the source in the state tree")]
    OtherContents,
}

/// The first part tells the environment.
type EffectsKey = (*const Past, Reader, WindowKey, Arc<[String]>, Vec<String>);

/// Judges any number of changes, and reads the trees once for each state and period.
pub struct OriginFinder<'a> {
    environments: Environments<'a>,
    effects: HashMap<EffectsKey, Rc<Effects>>,
}

/// One minion's run, against the one before it.
#[derive(Clone, Copy)]
struct Case<'a> {
    past: &'a Past,
    changed: &'a ChangedState,
    minion: &'a MinionFacts,
    span: &'a RunSpan,
    is_new: bool,
}

impl<'a> OriginFinder<'a> {
    pub fn new(environments: Environments<'a>) -> Self {
        Self { environments, effects: HashMap::new() }
    }

    /// Where the state may be from several environments, its change is corrective only if it is so in all.
    pub fn origin(&mut self, saltenv: &str, changed: &ChangedState, minion: &MinionFacts, span: &RunSpan) -> Origin {
        let mut found = Origin::Corrective;
        let usual = self.environments.serving(saltenv, &changed.state.sls, minion);
        for past in &usual {
            match self.judge(Case { past, changed, minion, span, is_new: span.is_new }, 0) {
                Origin::Intended(suspect) => return Origin::Intended(suspect),
                Origin::Unknown(why) => found = Origin::Unknown(why),
                Origin::Corrective => {}
            }
        }
        for (name, past) in self.environments.perhaps_serving(saltenv, &changed.state.sls, minion, span) {
            match self.judge(Case { past: &past, changed, minion, span, is_new: span.is_new }, 0) {
                Origin::Intended(suspect) => {
                    if let Some(suspect) = of_own_saltenv(suspect, &name, &usual, span) {
                        return Origin::Intended(suspect);
                    }
                }
                // A diff that does not fit the branch's file says only that the minion is not on that branch.
                Origin::Unknown(Uncompared::OtherContents) | Origin::Corrective => {}
                Origin::Unknown(why) => found = Origin::Unknown(why),
            }
        }
        found
    }

    fn effects(&mut self, case: Case, period: &Period) -> Rc<Effects> {
        let state = case.changed.state.clone();
        let reader = if case.is_new { Reader::NewState(state) } else { Reader::SameState(state) };
        let key = (
            std::ptr::from_ref(case.past),
            reader,
            case.past.key_of(period.window),
            Arc::clone(&case.span.sls),
            case.span.job_sls.clone(),
        );
        Rc::clone(
            self.effects
                .entry(key)
                .or_insert_with_key(|(_, reader, ..)| Rc::new(Effects::of(reader, period, case.span))),
        )
    }

    fn judge(&mut self, case: Case, depth: usize) -> Origin {
        let span = case.span;
        let period = case.past.period(TimeWindow { after: span.from, until: span.until });
        let effects = self.effects(case, &period);
        let mut doubt = match changed_inputs(case, &effects, &period) {
            Ok(Some(suspect)) => return Origin::Intended(suspect),
            Ok(None) => None,
            Err(doubt) => Some(doubt),
        };
        let mut is_triggered = false;
        for other in span.changed.iter().flat_map(|changed| changed.iter()) {
            let mut triggers = effects.reads.requisites.iter().filter(|requisite| requisite.is_trigger);
            if other.state == case.changed.state || !triggers.any(|it| it.is_state(&other.state.sls, &other.state.id)) {
                continue;
            }
            is_triggered = true;
            let origin = if depth < LONGEST_CHAIN {
                self.judge(Case { changed: other, is_new: false, ..case }, depth + 1)
            } else {
                Origin::Unknown(Uncompared::Unfollowed(Unfollowed::TooLarge))
            };
            match origin {
                Origin::Intended(suspect) => return Origin::Intended(through(suspect, &other.state.id)),
                Origin::Unknown(why) => doubt = doubt.or(Some(why)),
                Origin::Corrective => {}
            }
        }
        if !is_triggered && !converges(case, &effects.reads) {
            doubt = doubt.or(Some(Uncompared::NotConverging(case.changed.state.function.clone())));
        }
        match doubt.or_else(|| self.doubt_of_sameness(case, &effects.reads, &period)) {
            Some(why) => Origin::Unknown(why),
            None => self.before_the_earlier_run(case),
        }
    }

    /// A change that came as the earlier run began may have been too late for it.
    fn before_the_earlier_run(&mut self, case: Case) -> Origin {
        let span = case.span;
        // git dates a fetch to the second.
        let slack = SignedDuration::from_secs(i64::from(case.past.has_remote()));
        let window = TimeWindow { after: span.earliest.min(span.from - slack), until: span.from };
        if span.changed_before || window.after >= window.until {
            return Origin::Corrective;
        }
        let period = case.past.period(window);
        let effects = self.effects(case, &period);
        let unwatched = RunSpan { watched: Vec::new(), keys: Vec::new(), ..span.clone() };
        match changed_inputs(Case { span: &unwatched, ..case }, &effects, &period) {
            Ok(None) => Origin::Corrective,
            Ok(Some(suspect)) => Origin::Intended(Suspect { confidence: Confidence::Possible, ..suspect }),
            Err(why) => Origin::Unknown(why),
        }
    }

    /// Why we cannot say that the inputs stayed the same, although we found no change of them.
    fn doubt_of_sameness(&self, case: Case, reads: &Reads, period: &Period) -> Option<Uncompared> {
        let Case { span, changed, .. } = case;
        let is_rival = |other: &ChangedState| {
            other.state.name == changed.state.name
                && other.state != changed.state
                && other.state.function.starts_with("file.")
        };
        let is_missing_repository = |gap: &&TreeError| matches!(gap, TreeError::NoRepository(_));
        if let Some(gap) = period.gaps.iter().find(|gap| !is_missing_repository(gap)) {
            return Some(Uncompared::Tree(gap.clone()));
        } else if case.is_new {
            return Some(Uncompared::NoEarlierRun);
        } else if span.failed_between {
            return Some(Uncompared::WasFailing);
        } else if let Some(unfollowed) = &reads.unfollowed {
            return Some(Uncompared::Unfollowed(unfollowed.clone()));
        } else if span.changed.iter().any(|all| all.iter().any(is_rival)) {
            return Some(Uncompared::Contested);
        }
        let restores = restores_what_is_written(changed, reads);
        let mut paths = Vec::from_iter(reads.inputs.iter().map(|input| input.path.as_str()));
        paths.dedup();
        for path in paths {
            let doubt = match case.past.rewrite_of(TreeKind::States, path, period) {
                Some(Rewrite::Later { has_commit }) if restores.unwrap_or(has_commit) => None,
                rewrite => rewrite.map(|rewrite| doubt_of(rewrite, path)),
            };
            if doubt.is_some() {
                return doubt;
            }
        }
        if restores == Some(false) {
            return Some(Uncompared::OtherContents);
        }
        let mut grains = reads.keys.iter().filter(|key| key.kind == FactKind::Grain);
        let reads_grains =
            grains.any(|key| spelled_keys(&key.path).next().is_none_or(|it| !FIXED_GRAINS.contains(&it)));
        if reads_grains && !span.watched.contains(&FactKind::Grain) {
            return Some(Uncompared::NotRecorded(FactKind::Grain));
        }
        if span.watched.contains(&FactKind::Pillar) { None } else { case.past.pillar_doubt(reads, period) }
    }
}

impl Past {
    /// Why the pillar's commits alone do not tell whether the keys that are read have changed.
    pub(super) fn pillar_doubt(&self, reads: &Reads, period: &Period) -> Option<Uncompared> {
        if reads.keys.iter().all(|key| key.kind != FactKind::Pillar) {
            return None;
        }
        let is_pillar_edit = |(change, _): &(TreeChange, _)| {
            change.revision.commit().is_none() && change.edits.iter().any(|edit| edit.tree == TreeKind::Pillar)
        };
        if self.has_other_pillar || !self.is_all_in_git(TreeKind::Pillar) || period.changes.iter().any(is_pillar_edit) {
            return Some(Uncompared::NotRecorded(FactKind::Pillar));
        }
        for (path, is_literal) in
            pillar_files_to_doubt(&*period.end, reads).into_iter().chain([("top.sls".into(), true)])
        {
            match self.rewrite_of(TreeKind::Pillar, &path, period) {
                _ if !is_literal => return Some(Uncompared::NotRecorded(FactKind::Pillar)),
                None | Some(Rewrite::Later { has_commit: true }) => {}
                Some(rewrite) => return Some(doubt_of(rewrite, &path)),
            }
        }
        None
    }
}

fn doubt_of(rewrite: Rewrite, path: &str) -> Uncompared {
    match rewrite {
        Rewrite::Untracked => Uncompared::Untracked(path.to_owned()),
        Rewrite::Undated => Uncompared::Undated(path.to_owned()),
        Rewrite::Within | Rewrite::Later { .. } => Uncompared::Uncommitted(path.to_owned()),
    }
}

/// The commit or the key that brought the change. The error is for an input that may have.
fn changed_inputs(case: Case, effects: &Effects, period: &Period) -> Result<Option<Suspect>, Uncompared> {
    let mut doubt = None;
    let mut found: Vec<(usize, Culprit)> = Vec::new();
    for (place, mut delta) in effects.on(case.minion, period, case.span) {
        let change = &period.changes[place].0;
        delta.retain(|input| case.is_new || !is_of_manner(input));
        let Some(path) = delta.inputs().next().map(|input| input.path.clone()) else { continue };
        // A condition in a template acts only through the lines under it, which the diff shows.
        if delta.inputs().any(|input| input.role == Role::Source && !input.context.is_empty()) {
            delta.retain(|input| input.role != Role::Jinja || !input.key.is_empty() || !input.is_content);
        }
        delta.retain(|input| input.certainty == Certainty::Sure && may_show_in(input, case.changed));
        if change.revision.commit().is_none() {
            doubt = Some(Uncompared::Uncommitted(path));
        } else if let Some(tie) = Tie::of_delta(change, &delta, None) {
            let shown = delta.added.iter().filter(|input| is_in_diff(input, case.changed)).count();
            found.push((shown, Culprit::Tree(TreeSuspect::new(change, vec![tie]))));
        } else {
            doubt = doubt.or(Some(Uncompared::MayRead(path)));
        }
    }
    for key in &case.span.keys {
        let Some((read, _)) = effects.reads.reads_key(key.kind, &key.path()) else { continue };
        if is_in_commit(key, case.minion, period) {
            continue;
        }
        // A list that a loop makes states of may have changed in another state's item.
        let is_other_turn = !case.is_new && effects.reads.keys.iter().any(|read| read.loops_over(&key.path()));
        if read == Certainty::Sure && key.is_dated && !is_other_turn {
            let suspect =
                FactSuspect { changed: key.clone(), spread: None, read: Some(read), is_named: false, trigger: None };
            found.push((0, Culprit::Fact(suspect)));
        } else if key.is_dated || case.span.watched.contains(&key.kind) {
            doubt = doubt.or(Some(Uncompared::MayRead(format!("the {} {}", key.kind.name(), key.key))));
        }
    }
    let count = found.len();
    // Of several, the one that wrote most of the diff is taken, and else the newest commit.
    match found.into_iter().min_by_key(|(shown, _)| std::cmp::Reverse(*shown)) {
        Some((shown, culprit)) => {
            let is_likely = count == 1 && doubt.is_none() || shown > 0;
            Ok(Some(Suspect { culprit, confidence: if is_likely { Confidence::Likely } else { Confidence::Possible } }))
        }
        None => doubt.map_or(Ok(None), Err),
    }
}

/// A commit tells more closely than a key's digest which part of it changed.
fn is_in_commit(key: &ChangedKey, minion: &MinionFacts, period: &Period) -> bool {
    let is_of_key = |input: &Input| input.role == Role::Pillar && key.meets(&PillarDelta::path_of(input));
    let mut commits = period.changes.iter().filter(|(change, _)| change.revision.commit().is_some());
    commits.any(|(_, step)| {
        let delta = &step.pillar().0;
        delta.inputs().any(is_of_key) && delta.on(minion).inputs().any(is_of_key)
    })
}

fn through(mut suspect: Suspect, trigger: &str) -> Suspect {
    match &mut suspect.culprit {
        Culprit::Tree(change) if !change.ties.iter().any(|tie| matches!(tie, Tie::Trigger(_))) => {
            change.ties.insert(0, Tie::Trigger(trigger.to_owned()));
        }
        Culprit::Tree(_) => {}
        Culprit::Fact(fact) => drop(fact.trigger.get_or_insert(trigger.to_owned())),
    }
    suspect
}

fn is_of_manner(input: &Input) -> bool {
    input.role == Role::Requisite
        || input.role == Role::Declaration && ARGUMENTS_OF_MANNER.split_whitespace().any(|key| key == input.key)
}

/// Whether the state acts only where the machine differs from what its inputs say.
fn converges(case: Case, reads: &Reads) -> bool {
    let (module, function) = case.changed.state.function.split_once('.').unwrap_or_default();
    if CONVERGING_MODULES.split_whitespace().any(|known| known == module) {
        return !UNSETTLED_FUNCTIONS.contains(&function);
    }
    // A guard that let the state act last time too may do so every time.
    module == "cmd" && !case.span.changed_before && reads.inputs.iter().any(Input::is_guard)
}
