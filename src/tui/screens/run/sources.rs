//! The pages behind a row of a run: where it failed, its SLS, and why the minion has its state.

use super::node::RunRow;
use super::outline::RunOutline;
use crate::document::Link;
use crate::engine::results::{Outcome, State};
use crate::lookup::MinionFailure;
use crate::questions::fault::sls_of;
use crate::questions::files::MissingSource;
use crate::questions::why::WhyState;
use crate::salt::MinionId;

impl<'a> RunOutline<'a> {
    /// The minion that a row stands for, with the row's state or else the minion's first failure.
    fn subject(&self, path: &[&RunRow]) -> Option<(&'a MinionId, Option<State<'a>>)> {
        let results = &self.run.results;
        let first_failure =
            |minion: &'a MinionId| (minion, results.states(minion).find(|state| state.outcome == Outcome::Failed));
        let known = |minion: &MinionId| self.run.slots().get_key_value(minion).map(|(minion, _)| minion);
        path.iter().find_map(|node| match node {
            RunRow::State(_, minion, index) | RunRow::StateOn(minion, index) => {
                let minion = known(minion)?;
                Some((minion, results.states(minion).nth(*index)))
            }
            RunRow::Minion(_, minion) => known(minion).map(first_failure),
            RunRow::MapRow(row) => known(self.map.borrow().minion(*row)?).map(first_failure),
            RunRow::Cause(key) => MinionFailure::sample(self.run, results.cause(*key)?),
            RunRow::Group(key) => results.group(*key)?.minions.first().map(first_failure),
            _ => None,
        })
    }

    /// The file that was not found, the place of any other fault, or the SLS of a state that passed.
    pub(super) fn source_of(&self, path: &[&RunRow]) -> Option<Link> {
        let (minion, state) = self.subject(path)?;
        let failed = match path.first() {
            Some(RunRow::Cause(key)) => MinionFailure::of_cause(self.run, self.run.results.cause(*key)?)?,
            _ => MinionFailure::of(self.run, minion, state.as_ref())?,
        };
        if state.as_ref().is_some_and(|state| state.outcome != Outcome::Failed) {
            return sls_of(&failed).map(Link::to);
        }
        let failure = &failed.failure;
        let is_missing = state.is_some() && failure.fault.says("not found");
        Some(match failure.fault.urls.first() {
            Some(url) if is_missing => Link::to(MissingSource {
                url: url.to_owned(),
                saltenv: failure.saltenv.clone().unwrap_or("base".into()),
            }),
            _ => Link::to(failed),
        })
    }

    pub(super) fn origin_of(&self, path: &[&RunRow]) -> Option<Link> {
        let (minion, state) = self.subject(path)?;
        let saltenv = self.run.call.as_ref().and_then(|call| call.get("saltenv")?.as_str()).map(String::from);
        Some(Link::to(WhyState { minion: minion.clone(), id: state?.id.to_owned(), saltenv }))
    }
}
