//! What the history says of a state, where the minion cannot be asked.

use std::collections::BTreeSet;

use crate::history::LastHighstate;
use crate::history::collector::ReadLimit;
use crate::salt::MinionId;
use crate::salt::inputs::{ListedState, Listing};
use crate::salt::secrets::MASK;
use crate::session::Context;
use crate::tree::MinionFacts;

/// Over salt-api each read is a runner on the master.
const MOST_READS_API: usize = 16;

pub(super) struct PastStates {
    pub run: LastHighstate,
    pub listing: Listing,
    /// Whether it had the state. `None` where the run does not show that.
    pub had_it: Option<bool>,
}

/// The last highstate that is the one which `facts.saltenv` stands for.
pub(super) async fn read(
    context: &Context,
    minion: &MinionId,
    facts: &MinionFacts,
    wanted: &str,
) -> Option<PastStates> {
    let cache = context.gate.info().config.get("master_job_cache");
    // With a named environment nothing may be sent, and any other job cache is read through runners.
    if facts.saltenv.is_none() || cache.text() == "local_cache" {
        // What the history already holds is still of use.
        let _ = context.history().catch_up(&ReadLimit::Runners(MOST_READS_API), |_, _| {}).await;
    }
    for run in context.history().last_highstates(minion.clone()).await.ok()? {
        let states = run.states.iter().flatten();
        let sls = Vec::from_iter(BTreeSet::from_iter(states.map(|state| state.sls.clone())));
        let is_meant = match (run.saltenv.clone(), facts.saltenv.clone()) {
            (ran, asked) if ran == asked => true,
            (None, Some(asked)) => {
                let facts = facts.clone();
                let sls = sls.clone();
                context.with_trees(move |trees| trees.is_only_source(&facts, &asked, &sls)).await
            }
            (Some(ran), None) => ran == "base" && context.trees().possible_saltenvs().is_some_and(|all| all.is_empty()),
            _ => false,
        };
        if is_meant {
            return Some(search(run, sls, wanted));
        }
    }
    None
}

fn search(run: LastHighstate, sls: Vec<String>, wanted: &str) -> PastStates {
    let all = run.states.as_deref().unwrap_or_default();
    let mut found = Vec::from_iter(all.iter().filter(|state| state.id == wanted || state.name == wanted));
    found.sort_by_key(|state| state.id != wanted);
    found.dedup_by_key(|state| &state.id);
    let listed =
        found.iter().map(|it| ListedState { id: it.id.clone(), sls: it.sls.clone(), ..ListedState::default() });
    let listing = Listing { states: listed.collect(), sls, ..Listing::default() };
    // A text that was masked or cut may have been the one that is asked for.
    let may_be_it = |text: &str| {
        let start = text.split_once(MASK).or(text.split_once(" [saltdeck cut"));
        start.is_some_and(|(start, _)| wanted.starts_with(start))
    };
    let shows_all =
        run.states.is_some() && run.is_whole && !all.iter().any(|it| may_be_it(&it.id) || may_be_it(&it.name));
    let had_it = if found.is_empty() { shows_all.then_some(false) } else { Some(true) };
    PastStates { run, listing, had_it }
}
