//! The states that a minion had in its last highstate, for when it cannot be asked.

use jiff::Timestamp;

use super::database::Database;
use super::error::HistoryError;
use super::model::{OutcomeKind, Purpose, RequestExtent, StateName};
use super::runs;
use super::sql::{Micros, timestamp};
use crate::salt::{Jid, MinionId};

/// Other jobs count too, and a busy minion answers many between two highstates.
const ROWS_SEARCHED: i64 = 2_000;

#[derive(Debug, Clone)]
pub struct LastHighstate {
    pub jid: Jid,
    /// When the minion read the state tree.
    pub began: Timestamp,
    /// The environment that the call named.
    pub saltenv: Option<String>,
    /// Their texts are masked and cut. `None` where the states did not render.
    pub states: Option<Vec<StateName>>,
    /// False where it may have ended before its last state, as with `failhard` or `state.soft_kill`.
    pub is_whole: bool,
}

impl Database {
    /// The last highstate or preview of one for each environment that a call has named, and for none. The newest is first.
    pub fn last_highstates(&mut self, minion: &MinionId) -> Result<Vec<LastHighstate>, HistoryError> {
        self.read(|tables| {
            let Some(row) = tables.find_minion(minion)? else { return Ok(Vec::new()) };
            let cut_short = runs::latest(tables, row)?.cut_short;
            let mut found: Vec<LastHighstate> = Vec::new();
            for run in runs::recent(tables, row, Micros::MAX, ROWS_SEARCHED)?.iter().rev() {
                let request = tables.request(run.request)?;
                let names_one = !request.saltenv.is_empty() || request.arguments.contains("saltenv=base");
                let saltenv = names_one.then(|| request.environment().to_owned());
                let is_highstate = request.extent == RequestExtent::Highstate && request.purpose == Purpose::Own;
                if !is_highstate || !request.is_plain || found.iter().any(|newer| newer.saltenv == saltenv) {
                    continue;
                }
                let order = match run.roster {
                    Some(roster) => Some(tables.roster(roster)?.order.clone()),
                    None => None,
                };
                let last = order.as_ref().and_then(|order| order.last());
                let outcomes = tables.result(run.result)?;
                let ends_on_failure =
                    outcomes.iter().any(|(_, it)| it.kind == OutcomeKind::Failed && Some(&it.state) == last);
                let name_of = |state: &i64| tables.state(*state).map(|name| StateName::clone(&name));
                found.push(LastHighstate {
                    jid: request.jid(run.time, runs::pid(tables, row, run.time)?.as_deref()),
                    began: timestamp(request.start_of(run)),
                    saltenv,
                    states: order.as_ref().map(|order| order.iter().map(name_of).collect()).transpose()?,
                    is_whole: !run.is_cut && !ends_on_failure && !cut_short.contains_key(&request.digests.scope),
                });
            }
            Ok(found)
        })
    }
}
