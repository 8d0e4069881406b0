//! The words for what merging a branch would do.

use std::collections::BTreeSet;

use super::inputs;
use super::section::{numbered, section, some_of, state};
use crate::document::words::{counted, folded};
use crate::document::{Node, Role};
use crate::engine::results::Outcome;
use crate::engine::review::{
    BranchImpact, BranchRemark, Impact, ImpactGroup, ImpactKind, Places, StateEffect, StateImpact,
};
use crate::export::state::StateLayout;
use crate::salt::MinionId;
use crate::salt::secrets::Masker;

const IDS_WIDTH: usize = 160;
const SHORT_IDS_WIDTH: usize = 48;

pub fn verdict(compared: &BranchImpact) -> String {
    let impact = &compared.impact;
    let count = |kind| impact.states(kind).count();
    let kinds = [
        (ImpactKind::Failing, "would newly fail"),
        (ImpactKind::Blocked, "blocked"),
        (ImpactKind::Changed, "changed"),
        (ImpactKind::Added, "added"),
        (ImpactKind::Removed, "no longer managed"),
    ];
    let mut parts = Vec::new();
    if !impact.broken.is_empty() {
        parts.push(format!("does not render on {}", impact.broken.len()));
    }
    let found = kinds.into_iter().map(|(kind, words)| (count(kind), words)).filter(|(count, _)| *count > 0);
    parts.extend(found.map(|(count, words)| format!("{} {words}", counted(count, "state"))));
    let affected = impact.affected();
    let uncompared = impact.uncompared.len();
    let all =
        counted(affected + impact.unaffected.len(), if compared.is_sample() { "sampled minion" } else { "minion" });
    let outcome = match affected {
        0 if impact.unaffected.is_empty() => "could not be compared on any minion".to_owned(),
        0 if compared.may_have_impact() => format!("may have an impact on {all}: not everything could be compared"),
        0 => format!("has no impact on {all}"),
        _ => format!("affects {affected} of {all}: {}", parts.join(", ")),
    };
    let is_partial = uncompared > 0 && affected + impact.unaffected.len() > 0;
    let rest = if is_partial { format!("; {uncompared} more could not be compared") } else { String::new() };
    format!("{} against {} {outcome}{rest}", compared.branch, compared.base)
}

pub fn remarks(BranchImpact { branch, base, impact, remarks, .. }: &BranchImpact) -> Vec<String> {
    let literal = format!("The top file of {branch} says {base}: and so matches nothing there.");
    let sentence = |remark: &BranchRemark| match remark {
        BranchRemark::Sample { previewed, of } => {
            format!("This is a sample: {previewed} of {}, one of each kind.", counted(*of, "minion"))
        }
        BranchRemark::SameTop => format!("{literal} It is the same as in {base}, whose SLS names were previewed."),
        BranchRemark::InferredTop => format!("{literal} saltdeck evaluated it as if it were merged."),
        BranchRemark::NoTop => format!("{branch} has no top file, so the SLS names of {base} were previewed."),
        BranchRemark::BaseFailed(error) => {
            format!("In {base}, Salt said: {}", error.lines().next().unwrap_or_default())
        }
        BranchRemark::OtherEnvironments(names) => {
            format!("The top file also takes states from {}, which were not previewed.", some_of(names))
        }
        BranchRemark::Modules(paths) => format!(
            "These custom modules differ in {branch} and were not loaded, so what uses them may differ: {}.",
            some_of(paths)
        ),
        BranchRemark::ModulesMayDiffer(paths) => {
            format!("The custom modules of {branch} were not loaded, and may differ: {}.", some_of(paths))
        }
        BranchRemark::PillarNotRestored(minions) => format!(
            "The master may still have this pillar cached for {}; run saltutil.refresh_pillar there.",
            folded(minions, IDS_WIDTH)
        ),
    };
    let uncompared = (!impact.uncompared.is_empty())
        .then(|| format!("Not compared, for lack of a preview: {}.", folded(&impact.uncompared, IDS_WIDTH)));
    let unchecked = inputs::all_unchecked("Not compared", &impact.unchecked);
    uncompared.into_iter().chain(unchecked).chain(remarks.iter().map(sentence)).collect()
}

pub fn groups(compared: &BranchImpact, masker: &Masker) -> Vec<Node> {
    numbered(&compared.impact.groups, |number, ImpactGroup { minions, states }| {
        let counts = format!("{} on {}", counted(states.len(), "state"), counted(minions.len(), "minion"));
        let states = states.iter().flat_map(|state| entries(state, &compared.places, masker)).collect();
        section(&format!("Group {number}: {counts}"), minions, states, masker)
    })
}

/// Only the states and their minions. The diffs of a whole fleet's drift would bury what the branch does.
pub fn in_both(impact: &Impact, masker: &Masker) -> Vec<Node> {
    let mut sections = Vec::new();
    for (kind, title, role) in
        [(ImpactKind::FailsInBoth, "Failing", Role::Failed), (ImpactKind::Drift, "Drift", Role::Changed)]
    {
        let mut states: Vec<_> = impact.states(kind).collect();
        if states.is_empty() {
            continue;
        }
        states.sort_by_key(|(_, minions)| std::cmp::Reverse(minions.len()));
        let minions: BTreeSet<_> = states.iter().flat_map(|(_, minions)| *minions).cloned().collect();
        let counts = format!("{} on {}", counted(states.len(), "state"), counted(minions.len(), "minion"));
        let entry = |(id, minions): (&str, &[MinionId])| {
            let words = vec![id.to_owned(), folded(minions, SHORT_IDS_WIDTH)];
            StateLayout { lead: lead(kind), role, words, lines: Vec::new() }
        };
        let heading = format!("{title}, with or without the branch: {counts}");
        sections.push(section(&heading, &Vec::from_iter(minions), states.into_iter().map(entry).collect(), masker));
    }
    sections
}

fn lead(kind: ImpactKind) -> &'static str {
    match kind {
        ImpactKind::Failing => "would fail: ",
        ImpactKind::Blocked => "blocked: ",
        ImpactKind::Changed => "changed: ",
        ImpactKind::Added => "added: ",
        ImpactKind::Removed => "no longer managed: ",
        ImpactKind::Drift => "drift: ",
        ImpactKind::FailsInBoth => "fails in both: ",
    }
}

fn entries(
    StateImpact { kind, branch, base, inputs }: &StateImpact,
    places: &Places,
    masker: &Masker,
) -> Vec<StateLayout<'static>> {
    if *kind == ImpactKind::Removed {
        let bare = |it| StateLayout { lines: Vec::new(), role: Role::Changed, ..state(lead(*kind), it, masker) };
        return base.iter().map(bare).collect();
    }
    let lead = match base.iter().map(|it| it.outcome).min() {
        _ if *kind != ImpactKind::Changed || branch.iter().any(|effect| effect.outcome.is_failure()) => lead(*kind),
        Some(Outcome::Failed) => "fixed: ",
        Some(Outcome::Blocked) => "unblocked: ",
        _ => lead(*kind),
    };
    let mut entries: Vec<_> = branch.iter().map(|effect| state(lead, effect, masker)).collect();
    let has_same_preview = branch == base;
    if let (Some(first), Some(entry)) = (inputs.first(), entries.first_mut())
        && (has_same_preview || branch.iter().any(|effect| effect.has_unknown_contents))
    {
        let differences = inputs.iter().map(inputs::change).collect::<Vec<_>>().join("; ");
        let line = format!("({}: {differences})", inputs::place(&first.input, places));
        entry.lines.push(masker.text(&line).into_owned());
    }
    if has_same_preview || *kind != ImpactKind::Changed {
        return entries;
    }
    // What the base would do matters where it too has something to do, or does it to something else.
    let is_other = |old: &StateEffect| branch.iter().all(|it| (&it.name, &it.function) != (&old.name, &old.function));
    let matters = |old: &&StateEffect| matches!(old.outcome, Outcome::Changed | Outcome::Failed) || is_other(old);
    entries.extend(base.iter().filter(matters).map(|effect| state("without the branch: ", effect, masker)));
    entries
}
