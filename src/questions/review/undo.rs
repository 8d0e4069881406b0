//! Previews a run's call again, and sets that beside what the run did.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::error::ReviewError;
use super::past_run::entries_of;
use super::previews::{BusyWait, Preview};
use crate::document::words::first_names;
use crate::engine::review::Review;
use crate::engine::review::undo::{Fate, PastRun, Stays, Undo};
use crate::engine::{Confirmed, RunId, elapsed};
use crate::export::suspects;
use crate::salt::created::{self, Found};
use crate::salt::{Jid, MinionId};
use crate::session::{Context, Gap, good_value};
use crate::tree::{Confidence, Origin, Revision, TreeKind};
use crate::worker::blocking;

/// A schedule that has not run for this long is taken to be gone.
const RAREST_SCHEDULE: Duration = Duration::from_hours(8 * 24);
const MOST_NAMED: usize = 4;

/// `confirmed` is the preview of the run's call on the minions that it changed.
pub async fn preview_undo(
    context: &Context,
    confirmed: Confirmed,
    past: Arc<PastRun>,
    removes_created: bool,
) -> Result<(RunId, Review), ReviewError> {
    let preview = Preview::send(context, confirmed, Vec::new(), &BusyWait::new(context)).await?;
    let found = if removes_created { survey(context, &past, &preview.minions()).await? } else { BTreeMap::new() };
    let id = preview.id;
    let mut undo = blocking(move || {
        let results = &preview.snapshot.results;
        let mut undo = Undo::previewed(past, results);
        let now = Timestamp::now();
        for (minion, found) in &found {
            undo.plan_removals(minion, found, results, |jid: &Jid| elapsed(jid.time().unwrap_or(now), now));
        }
        undo
    })
    .await;
    if let Err(gap) = explain(context, &mut undo).await {
        undo.origins.push(format!("The history cannot tell what brought the changes: {gap}"));
    }
    Ok((id, Review::Undo(undo)))
}

/// What is now at each path that the run created.
async fn survey(
    context: &Context,
    past: &PastRun,
    minions: &[MinionId],
) -> Result<BTreeMap<MinionId, BTreeMap<String, Found>>, Gap> {
    let mut found = BTreeMap::new();
    for batch in minions.chunks(context.setup.config.limits.at_once.max(1)) {
        let mut paths = past.created(batch);
        // The paths go on the bus and into the journal.
        for own in paths.values_mut() {
            own.retain(|path| context.masker().text(path) == *path);
        }
        let call = created::survey(&paths);
        let answers = context.ask(&Vec::from_iter(paths.into_keys()), &call).await?;
        if let Some(minion) = answers.silent.into_iter().next() {
            return Err(Gap::Unanswered { minion, function: call.function });
        }
        for (minion, answer) in answers.returns {
            let own = rmp_serde::from_slice(good_value(&call.function, &answer)?.bytes());
            let unreadable = |error: rmp_serde::decode::Error| Gap::Failed {
                minion: minion.clone(),
                function: call.function.clone(),
                said: error.to_string(),
            };
            found.insert(minion.clone(), own.map_err(unreadable)?);
        }
    }
    Ok(found)
}

/// Names what brought the changes that the tree still makes, and the other minions that they can reach.
async fn explain(context: &Context, undo: &mut Undo) -> Result<(), Gap> {
    let reverses_nothing = !undo.reverses_anything();
    let mut states = BTreeSet::new();
    let mut minions = BTreeSet::new();
    for ((fate, thing), ids) in undo.by_fate() {
        if reverses_nothing && matches!(fate, Fate::Stays(_)) || fate == Fate::Stays(Stays::StillManaged) {
            states.insert(thing.state.clone());
            minions.extend(ids);
        }
    }
    if states.is_empty() {
        return Ok(());
    }
    context.catch_up().await?;
    let mut origins = Origins::default();
    for jid in &undo.past.jids {
        for entry in entries_of(context, jid, Some(Vec::from_iter(minions.iter().cloned()))).await? {
            if states.contains(&entry.state.id) && entry.outcome.changes.value().is_truthy() {
                origins.add(&entry.origin, &entry.state.id);
            }
        }
    }
    undo.origins = origins.sentences();

    let changes = undo.past.changes.values().flatten().filter(|change| states.contains(&change.id));
    let sls = BTreeSet::from_iter(changes.map(|change| change.sls.clone()));
    undo.scheduled =
        context.history().scheduled_to_run(Vec::from_iter(sls), Timestamp::now() - RAREST_SCHEDULE).await?;
    let accepted = context.history().minions(false).await?;
    undo.scheduled.retain(|minion| !undo.past.changes.contains_key(minion) && accepted.binary_search(minion).is_ok());
    Ok(())
}

#[derive(Default)]
struct Origins {
    /// The states by what is said of their origin.
    states: BTreeMap<String, BTreeSet<String>>,
    /// For the pillar's tree and for that of the states, the commits in the order that they came.
    commits: BTreeMap<&'static str, BTreeSet<(Timestamp, String)>>,
}

impl Origins {
    fn add(&mut self, origin: &Origin, state: &str) {
        let said = match origin {
            Origin::Intended(suspect) => {
                if let Some(change) = suspect.in_tree()
                    && let Revision::Commit(id) = &change.revision
                {
                    let tree = if change.tree == TreeKind::Pillar { "pillar" } else { "state" };
                    self.commits.entry(tree).or_default().insert((change.time, id.clone()));
                }
                let by = if suspect.confidence == Confidence::Likely { "by" } else { "possibly by" };
                format!("changed {by} {}", suspects::name(suspect, Timestamp::now()))
            }
            Origin::Corrective => "corrected a change on the machine, so there is nothing to revert".to_owned(),
            Origin::Unknown(why) => format!("what brought it is unknown, as {why}"),
        };
        self.states.entry(said).or_default().insert(state.to_owned());
    }

    fn sentences(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        for (said, states) in &self.states {
            sentences.push(format!("{}: {said}.", first_names(states.iter().map(String::as_str), MOST_NAMED)));
        }
        for (tree, commits) in &self.commits {
            let newest_first: Vec<String> = commits.iter().rev().map(|(_, id)| format!("{id:.12}")).collect();
            sentences
                .push(format!("In the {tree} tree, run `git revert {}`, and then undo again.", newest_first.join(" ")));
        }
        sentences
    }
}
