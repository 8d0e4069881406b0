//! What changed or failed, newest first.

use std::collections::{BTreeSet, BinaryHeap};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use rusqlite::Result;

use super::database::Database;
use super::error::HistoryError;
use super::model::{OutcomeKind, RowId, StateName, StoredOutcome, StoredRequest, StoredRun};
use super::runs;
use super::sql::{DAY, Micros, Statements, timestamp};
use super::tables::Tables;
use crate::salt::secrets::Masker;
use crate::salt::{Jid, MinionId, yaml};
use crate::tree::{Origin, Uncompared};

/// Up to this many minions, their own runs are searched for a name. With more, the name's own days are.
const FEW_MINIONS: usize = 8;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct EntryQuery {
    /// None is every minion.
    pub minions: Option<Vec<MinionId>>,
    /// Part of a state's id or name, or of another job's arguments, in any case. An entry needs one of these.
    pub names: Vec<String>,
    pub since: Option<Timestamp>,
    pub job: Option<Jid>,
    pub limit: usize,
}

/// One state that changed or failed in one run, or one minion's part in a job that runs no states.
#[derive(Debug, Clone)]
pub struct HistoryEntry {
    pub time: Timestamp,
    pub minion: MinionId,
    pub jid: Jid,
    /// That which the state tree was at.
    pub commit: Option<String>,
    /// The database alone cannot tell. The archive fills it in from the trees.
    pub origin: Arc<Origin>,
    pub request: Arc<StoredRequest>,
    pub state: Arc<StateName>,
    pub outcome: Arc<StoredOutcome>,
    /// Equal for entries that say the same.
    pub outcome_row: RowId,
    /// With the row of its minion.
    pub(super) run: (RowId, StoredRun),
}

impl HistoryEntry {
    pub(super) fn is_state_change(&self) -> bool {
        self.outcome.kind == OutcomeKind::Changed && !self.state.id.is_empty()
    }

    /// The diff of a file, or else the changes as YAML.
    pub fn diff(&self) -> Option<String> {
        let changes = self.outcome.changes.value();
        match changes.get("diff").as_str().or_else(|| changes.as_str()) {
            Some(diff) if changes.entries().len() <= 1 => Some(diff.into_owned()),
            Some(diff) => {
                let others = changes.entries().filter(|(key, _)| key.text() != "diff");
                let others = crate::salt::Data::map(others.map(|(key, value)| (key.text(), value)));
                Some(format!("{}\n{}", diff.trim_end(), yaml::lines(others.value()).join("\n")))
            }
            None => changes.is_truthy().then(|| yaml::lines(changes).join("\n")),
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct EntryList {
    pub entries: Vec<HistoryEntry>,
    /// Older entries match too.
    pub has_more: bool,
}

impl EntryList {
    /// Masks the entries again, as the masker may know more secrets now than when they were stored.
    pub fn mask(&mut self, masker: &Masker) {
        let mut masked: HashMap<RowId, Arc<StoredOutcome>> = HashMap::default();
        for entry in &mut self.entries {
            let outcome = masked.entry(entry.outcome_row).or_insert_with(|| {
                Arc::new(StoredOutcome {
                    comment: masker.mask(&entry.outcome.comment).into_string(),
                    changes: masker.mask_value(entry.outcome.changes.value()).into_data(),
                    ..*entry.outcome
                })
            });
            entry.outcome = Arc::clone(outcome);
        }
    }
}

impl Database {
    pub fn entries(&mut self, query: &EntryQuery) -> Result<EntryList, HistoryError> {
        let mut list = self.read(|tables| entries(tables, query))?;
        // They were found by job id, which need not be when they ran.
        list.entries.sort_by_key(|entry| std::cmp::Reverse(entry.time));
        Ok(list)
    }
}

/// The newest runs found so far, by time and minion.
struct NewestRuns {
    runs: BTreeSet<(Micros, RowId)>,
    most: usize,
    since: Micros,
}

impl NewestRuns {
    /// No earlier run can be among them.
    fn floor(&self) -> Micros {
        match self.runs.first() {
            Some((time, _)) if self.runs.len() >= self.most => *time,
            _ => self.since,
        }
    }

    fn add(&mut self, time: Micros, minion: RowId) {
        if self.runs.insert((time, minion)) && self.runs.len() > self.most {
            self.runs.pop_first();
        }
    }
}

fn entries(tables: Tables, query: &EntryQuery) -> Result<EntryList> {
    let names: HashMap<RowId, MinionId> = match &query.minions {
        Some(ids) => {
            let row = |id: &MinionId| Ok(tables.find_minion(id)?.map(|row| (row, id.clone())));
            ids.iter().map(row).filter_map(Result::transpose).collect::<Result<_>>()?
        }
        None => {
            let read = |row: &rusqlite::Row| Ok((row.get(0)?, MinionId::new(row.get_ref(1)?.as_str()?)));
            tables.sql.rows("SELECT id, name FROM minions", [], read)?.into_iter().collect()
        }
    };
    let states = (!query.names.is_empty()).then(|| states_named(tables, &query.names)).transpose()?;
    let since = query.since.map_or(0, |since| since.as_microsecond());
    let mut newest = NewestRuns { runs: BTreeSet::new(), most: query.limit.saturating_add(1), since };
    match &states {
        _ if let Some(job) = &query.job => search_job(tables, job, &names, &mut newest)?,
        Some(states) if names.len() > FEW_MINIONS => search_days(tables, states, &names, &mut newest)?,
        _ => {
            for &minion in names.keys() {
                search_minion(tables, minion, states.as_ref(), &mut newest)?;
            }
        }
    }
    let mut found: Vec<_> = newest.runs.iter().filter_map(|(time, row)| Some((*time, names.get(row)?, *row))).collect();
    found.sort_unstable_by(|a, b| b.0.cmp(&a.0).then(a.1.cmp(b.1)));
    let mut list = EntryList::default();
    let unjudged = Arc::new(Origin::Unknown(Uncompared::NoChange));
    for (time, minion, row) in found {
        let (stored, pid, commit) = runs::with_pid_and_commit(tables, row, time)?;
        let request = tables.request(stored.request)?;
        let jid = request.jid(time, pid.as_deref());
        let run = (row, stored);
        let time = timestamp(request.time_of(&stored));
        for (outcome_row, outcome) in tables.result(stored.result)? {
            if states.as_ref().is_none_or(|states| states.contains(&outcome.state)) {
                if list.entries.len() == query.limit {
                    return Ok(EntryList { has_more: true, ..list });
                }
                let minion = minion.clone();
                let jid = jid.clone();
                let commit = commit.clone();
                let request = request.clone();
                let state = tables.state(outcome.state)?;
                let origin = Arc::clone(&unjudged);
                list.entries.push(HistoryEntry {
                    time,
                    minion,
                    jid,
                    commit,
                    origin,
                    request,
                    state,
                    outcome,
                    outcome_row,
                    run,
                });
            }
        }
    }
    Ok(list)
}

/// `instr` and not `LIKE`, so that no letter of a name is a wildcard.
fn states_named(tables: Tables, names: &[String]) -> Result<HashSet<RowId>> {
    let find = "SELECT id FROM states WHERE instr(lower(state), lower(?1)) OR instr(lower(name), lower(?1))
        OR state = '' AND function = ?1";
    let mut states = HashSet::default();
    for name in names {
        states.extend(tables.sql.column::<RowId>(find, [name])?);
    }
    Ok(states)
}

fn search_job(tables: Tables, job: &Jid, minions: &HashMap<RowId, MinionId>, newest: &mut NewestRuns) -> Result<()> {
    let Some(time) = job.time().map(|time| time.as_microsecond()) else { return Ok(()) };
    let find = "SELECT time FROM runs WHERE minion = ? AND time = ? AND result IS NOT NULL AND NOT preview";
    for &minion in minions.keys() {
        if let Some(time) = tables.sql.value(find, [minion, time])? {
            newest.add(time, minion);
        }
    }
    Ok(())
}

fn search_minion(
    tables: Tables,
    minion: RowId,
    states: Option<&HashSet<RowId>>,
    newest: &mut NewestRuns,
) -> Result<()> {
    let mut statement = tables.sql.prepare_cached(
        "SELECT time, result FROM runs WHERE minion = ? AND time >= ? AND +result IS NOT NULL AND NOT preview
         ORDER BY time DESC",
    )?;
    let mut rows = statement.query([minion, newest.floor()])?;
    while let Some(row) = rows.next()? {
        let (time, result) = row.try_into()?;
        if time < newest.floor() {
            break;
        }
        let is_wanted = match states {
            Some(states) => tables.result(Some(result))?.iter().any(|(_, outcome)| states.contains(&outcome.state)),
            None => true,
        };
        if is_wanted {
            newest.add(time, minion);
        }
    }
    Ok(())
}

/// Goes back a day at a time, and only to days on which one of the states changed or failed.
fn search_days(
    tables: Tables,
    states: &HashSet<RowId>,
    minions: &HashMap<RowId, MinionId>,
    newest: &mut NewestRuns,
) -> Result<()> {
    let day_before = |state: RowId, day: i64| {
        let found = tables.sql.value("SELECT max(day) FROM sightings WHERE state = ? AND day < ?", [state, day])?;
        Ok::<_, rusqlite::Error>(found.map(|day: i64| (day, state)))
    };
    let mut days = BinaryHeap::new();
    for &state in states {
        days.extend(day_before(state, i64::MAX)?);
    }
    while let Some((day, state)) = days.pop().filter(|(day, _)| (day + 1) * DAY > newest.floor()) {
        let runs: Vec<(Micros, RowId)> = tables.sql.rows(
            "SELECT time, minion FROM sightings CROSS JOIN runs ON runs.result = sightings.result
             WHERE state = ? AND day = ? AND time >= ? AND time < ? AND NOT preview",
            [state, day, newest.floor().max(day * DAY), (day + 1) * DAY],
            |row| row.try_into(),
        )?;
        for (time, minion) in runs.into_iter().filter(|(_, minion)| minions.contains_key(minion)) {
            newest.add(time, minion);
        }
        days.extend(day_before(state, day)?);
    }
    Ok(())
}
