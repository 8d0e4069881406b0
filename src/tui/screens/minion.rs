//! One minion: how it stands, its grains, and two of them side by side.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::engine::results::{Counts, Status};
use crate::engine::{Engine, Minion, Mute, Phase, Presence, Run};
use crate::salt::secrets::Masker;
use crate::salt::{Data, Jid, MinionId, Value, yaml};
use crate::session::PageRequest;
use crate::session::counted;
use crate::tui::canvas::{Para, pad};
use crate::tui::pages::{Page, PageLink, PageNode};
use crate::tui::pane::Viewport;
use crate::tui::theme::Role;
use crate::tui::words::{self, phase_sign};

/// The grains that say most about a machine, shown first.
const TELLING: [&str; 8] =
    ["role", "roles", "osfinger", "kernelrelease", "saltversion", "ipv4", "num_cpus", "mem_total"];

/// The one thing that a minion's row says of it.
pub enum Standing<'a> {
    Muted(&'a Mute),
    Running(&'a Run),
    Silent,
    Ran { status: Status, counts: Counts, preview: bool, jid: Option<&'a Jid>, started: Option<Timestamp> },
    Nothing,
}

impl<'a> Standing<'a> {
    pub fn of(minion: &'a Minion, engine: &'a Engine) -> Self {
        let run = minion.latest_run.and_then(|id| engine.runs.get(id));
        if let Some(mute) = engine.fleet.mute(&minion.id, engine.now()) {
            Self::Muted(mute)
        } else if minion.presence() == Presence::Silent {
            Self::Silent
        } else if let Some(run) = run.filter(|run| run.is_active() && run.phase(&minion.id) == Some(Phase::Running)) {
            Self::Running(run)
        } else if let Some(past) = minion.last_run() {
            Self::Ran {
                status: past.status,
                counts: past.counts,
                preview: past.preview,
                jid: Some(&past.jid),
                started: None,
            }
        } else if let Some((run, phase)) = run.and_then(|run| Some((run, run.phase(&minion.id)?))) {
            let counts = run.results.reply(&minion.id).map(|reply| reply.counts).unwrap_or_default();
            Self::Ran { status: phase.status(), counts, preview: run.is_preview(), jid: None, started: run.started }
        } else {
            Self::Nothing
        }
    }

    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Silent) || matches!(self, Self::Ran { status, .. } if !status.is_good())
    }

    pub fn rank(&self) -> usize {
        match self {
            Self::Ran { status, .. } => words::rank(Phase::Done(*status)),
            Self::Silent => words::rank(Phase::Done(Status::NoResponse)),
            Self::Running(_) => words::rank(Phase::Running),
            Self::Nothing => words::PHASES.len(),
            Self::Muted(_) => words::PHASES.len() + 1,
        }
    }

    /// Its glyph, role and text, and since when.
    pub fn words(&self, minion: &Minion, engine: &Engine) -> (&'static str, Role, String, Option<Timestamp>) {
        match *self {
            Self::Muted(mute) => {
                ("z", Role::Muted, format!("muted {}: {}", words::age(engine.now(), mute.until), mute.reason), None)
            }
            Self::Silent if minion.missed == 1 => ("?", Role::Warning, "no reply to the last job".to_owned(), None),
            Self::Silent => ("?", Role::Warning, format!("no reply to last {} jobs", minion.missed), None),
            Self::Running(run) => {
                let total = run.results.reply(&minion.id).map_or(0, |reply| reply.expected_states);
                let progress = if total > 0 {
                    format!(" {}/{total}", run.results.states(&minion.id).len())
                } else {
                    String::new()
                };
                ("*", Role::Running, format!("running{progress} ({})", run.user), None)
            }
            Self::Ran { status, counts, preview, jid, started } => {
                let at = jid.and_then(Jid::time).or(started);
                let sign = phase_sign(Phase::Done(status), preview);
                // The row has room for two counts, and what failed matters more.
                let counts = Counts { changed: if counts.blocked > 0 { 0 } else { counts.changed }, ..counts };
                (sign.glyph, sign.role, outcome(status, counts, preview), at)
            }
            Self::Nothing if minion.presence() == Presence::NeverSeen => {
                (" ", Role::Muted, "never seen".to_owned(), None)
            }
            Self::Nothing => (" ", Role::Muted, "-".to_owned(), None),
        }
    }
}

fn outcome(status: Status, counts: Counts, preview: bool) -> String {
    match status {
        Status::Ok if preview => format!("{} (preview)", words::counts(counts, preview)),
        Status::Ok | Status::Changed | Status::Failed if counts != Counts::default() => words::counts(counts, preview),
        _ => phase_sign(Phase::Done(status), preview).word.to_owned(),
    }
}

/// Each grain takes at most `width` columns.
pub fn detail(minion: &Minion, view: Viewport, width: usize) -> Vec<Para> {
    let engine = view.engine();
    let (_, role, text, _) = Standing::of(minion, engine).words(minion, engine);
    let mut paras = vec![(Role::Heading, minion.id.to_string())];
    paras.extend((text != "-").then_some((role, text)));
    if !minion.past_runs.is_empty() {
        let glyphs: Vec<&str> =
            minion.past_runs.iter().map(|past| phase_sign(Phase::Done(past.status), past.preview).glyph).collect();
        paras.push((Role::Text, format!("last runs  {}", glyphs.join(" "))));
    }
    paras.push((Role::Muted, format!("\n{}", grains_source(minion, engine))));
    let shown = |(name, value): (String, Value)| {
        let row = format!("{} {}", pad(&name, 15), one_line(masked(&name, value, view.masker(), view.reveal).value()));
        if row.len() > width { pad(&row, width) } else { row }
    };
    paras.extend(grains(minion).into_iter().map(|grain| (Role::Text, shown(grain))));
    paras
}

/// The grains browser. `among` are the minions that its values are counted against.
pub fn page(minion: &Minion, among: &[MinionId], view: Viewport) -> Page {
    let engine = view.engine();
    let grain = |(name, value): (String, Value)| {
        let same =
            among.iter().filter(|id| engine.fleet.grains(id).and_then(|grains| grains.find(&name)) == Some(value));
        let same: Vec<MinionId> = same.cloned().collect();
        let hidden = masked(&name, value, view.masker(), false);
        let row = |value: Value| {
            format!("{} {} {} of {} the same", pad(&name, 18), pad(&one_line(value), 32), same.len(), among.len())
        };
        let both = |(hidden, plain): (String, String)| PageNode { revealed: Some(plain), ..PageNode::plain(hidden) };
        let long = one_line(value).len() > 32;
        let body = yaml::lines(hidden.value()).into_iter().zip(yaml::lines(value)).filter(|_| long).map(both);
        both((row(hidden.value()), row(value))).folded(body).about(same)
    };
    let past = minion.past_runs.iter().rev().map(|past| {
        let (sign, when) = (
            phase_sign(Phase::Done(past.status), past.preview),
            past.jid.time().map(|at| words::age(at, engine.now())),
        );
        let text = format!(
            "{} {:>3} ago  {}",
            sign.glyph,
            when.unwrap_or_default(),
            outcome(past.status, past.counts, past.preview)
        );
        PageNode::new(text, if past.status.is_good() { Role::Text } else { Role::Failed })
            .linked(PageLink::Job(past.jid.clone()))
    });
    let more = PageNode::new("Pillar, mine, schedule, beacons and top file", Role::Heading);
    let mut nodes =
        Vec::from_iter(view.has_master().then(|| more.linked(PageLink::Page(PageRequest::Minion(minion.id.clone())))));
    nodes
        .extend((!minion.past_runs.is_empty()).then(|| PageNode::new("Last state runs", Role::Heading).unfolded(past)));
    nodes.push(
        PageNode::new(grains_source(minion, engine), Role::Heading).unfolded(grains(minion).into_iter().map(grain)),
    );
    Page { title: minion.id.to_string(), summary: Standing::of(minion, engine).words(minion, engine).2, nodes }
}

/// What differs between two minions: their results in `run`, and their grains.
pub fn comparison(pair: [&MinionId; 2], run: Option<&Run>, view: Viewport) -> Page {
    let column = (view.width.saturating_sub(28) / 2).max(12);
    let row = |name: &str, [left, right]: [&str; 2]| format!("{} {} {right}", pad(name, 20), pad(left, column));
    let section = |title: &str, sides: [BTreeMap<String, String>; 2]| {
        let names: BTreeSet<&String> = sides.iter().flat_map(BTreeMap::keys).collect();
        let cells = |name: &String| sides.each_ref().map(|side| side.get(name).map_or("(none)", String::as_str));
        let differing: Vec<PageNode> = names
            .iter()
            .filter(|name| cells(name)[0] != cells(name)[1])
            .map(|name| PageNode::plain(row(name, cells(name))))
            .collect();
        let title =
            format!("{title}: {}, {} the same", counted(differing.len(), "difference"), names.len() - differing.len());
        PageNode::new(title, Role::Heading)
            .unfolded([PageNode::new(row("", pair.map(|id| &**id)), Role::Muted)].into_iter().chain(differing))
    };
    let results = run.filter(|run| pair.iter().all(|id| run.results.reply(id).is_some())).map(|run| {
        let secrets = run.screen_masker(view.masker());
        let side = |id: &MinionId| {
            let said = |state: crate::engine::results::State| {
                let word = words::outcome_sign(state.outcome, run.is_preview()).word;
                let whole = state.comment.get();
                let comment = if state.outcome.is_failure() { whole.lines().next().unwrap_or_default() } else { "" };
                (format!("{} {}", secrets.text(state.id), state.function), format!("{word} {}", secrets.text(comment)))
            };
            run.results.states(id).map(said).collect()
        };
        section(&format!("Results of {}", run.title()), pair.map(side))
    });
    let side = |id: &MinionId| {
        let all = view.engine().fleet.get(id).map(grains).unwrap_or_default().into_iter();
        all.map(|(name, value)| (name.clone(), one_line(masked(&name, value, view.masker(), view.reveal).value())))
            .collect()
    };
    let nodes = results.into_iter().chain([section("Grains", pair.map(side))]).collect();
    Page { title: format!("{} and {}", pair[0], pair[1]), summary: String::new(), nodes }
}

fn grains(minion: &Minion) -> Vec<(String, Value<'_>)> {
    let entries = minion.grains.iter().flat_map(|grains| grains.all().entries());
    let mut all: Vec<(String, Value)> = entries.map(|(name, value)| (name.text().into_owned(), value)).collect();
    all.sort_by_cached_key(|(name, _)| {
        (TELLING.iter().position(|first| first == name).unwrap_or(TELLING.len()), name.to_lowercase())
    });
    all
}

fn masked(name: &str, value: Value, masker: &Masker, reveal: bool) -> Data {
    match () {
        () if reveal => value.to_data(),
        () if masker.looks_secret(name) => Masker::everything(value),
        () => masker.value(value),
    }
}

fn grains_source(minion: &Minion, engine: &Engine) -> String {
    match (&minion.grains, minion.cached_at) {
        (None, _) => "No grains are cached; :grains asks the minions".to_owned(),
        (Some(_), Some(at)) => format!("Grains, {} old", words::age(at, engine.now())),
        (Some(_), None) => "Grains".to_owned(),
    }
}

/// For reading, so without the quotes that YAML would need.
fn one_line(value: Value) -> String {
    match value.as_str() {
        Some(text) => text.into_owned(),
        None if value.is_list() => value.items().map(one_line).collect::<Vec<_>>().join(", "),
        None => yaml::flow(value),
    }
}
