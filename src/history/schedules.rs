//! Which minions run states on a schedule that reports nothing. Their results may be outdated with no sign of it.
//!
//! No job is sent to find out. We learn of such a schedule from the pillar that the master has cached, from any answer
//! to `schedule.list`, and from a job that adds or modifies one.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use rusqlite::Result;
use serde::{Deserialize, Serialize};

use super::model::{NameDigest, RowId};
use super::sql::{HOUR, JsonColumn, Micros, Statements, json_in, micros};
use super::tables::Tables;
use crate::salt::schedule::UnreportedJob;
use crate::salt::{Call, Data, Job, MAX_DEPTH, Return, Value, yaml};

pub const LISTING: &str = "schedule.list";
/// A schedule with a longer interval, or with none, can be taken to have run after this long.
const LONGEST_INTERVAL: Micros = HOUR;

/// What bears on whether a minion has run states unseen.
#[derive(Debug, Clone, Copy)]
pub struct UnreportedRuns {
    interval: Micros,
    /// When the master last rendered its pillar, as it does for every state run. Only the master's files tell.
    pillar_fetched: Option<Micros>,
}

impl UnreportedRuns {
    /// By the row of a minion.
    pub fn read(tables: Tables) -> Result<HashMap<RowId, Self>> {
        let all = "SELECT fact_keys.minion, json, time FROM fact_keys
            LEFT JOIN facts ON facts.minion = fact_keys.minion AND facts.kind = 'pillar'
            WHERE fact_keys.kind = 'schedule'";
        let mut found = HashMap::default();
        tables.sql.rows(all, [], |row| {
            let known: KnownSchedules = json_in(row, 1)?;
            if let Some(interval) = known.jobs.values().filter_map(|job| job.interval).min() {
                found.insert(row.get(0)?, Self { interval, pillar_fetched: row.get(2)? });
            }
            Ok(())
        })?;
        Ok(found)
    }

    pub fn may_have_run_after(self, result: Micros, now: Micros) -> bool {
        now - result > self.interval || self.pillar_fetched > Some(result)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct KnownSchedules {
    /// When the minion last listed its whole schedule.
    listed: Micros,
    jobs: BTreeMap<NameDigest, KnownJob>,
    in_pillar: BTreeSet<NameDigest>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct KnownJob {
    as_of: Micros,
    /// None where the job reports, or is gone.
    interval: Option<Micros>,
}

impl KnownSchedules {
    /// Jobs reach the history in any order, so the newest word on each schedule stands.
    fn set(&mut self, name: NameDigest, as_of: Micros, interval: Option<Micros>) {
        if as_of >= self.listed && self.jobs.get(&name).is_none_or(|known| as_of >= known.as_of) {
            self.jobs.insert(name, KnownJob { as_of, interval });
        }
    }
}

pub fn note_pillar(tables: Tables, minion: RowId, pillar: Value, time: Micros) -> Result<()> {
    let now = intervals(tables, UnreportedJob::all_in(pillar.get("schedule")));
    update(tables, minion, |known| {
        let before = std::mem::replace(&mut known.in_pillar, now.keys().copied().collect());
        // A pillar can be older than a listing and still be news, as the minion takes it only at its next refresh.
        let time = time.max(known.listed);
        for name in before.iter().filter(|name| !now.contains_key(name)) {
            known.set(*name, time, None);
        }
        for (name, interval) in now.iter().filter(|(name, _)| !before.contains(name)) {
            known.set(*name, time, Some(*interval));
        }
    })
}

/// Takes any return. `time` is that of its job.
pub fn note_return(tables: Tables, minion: RowId, job: &Job, answer: &Return, time: Micros) -> Result<()> {
    let Some(call) = &job.call else { return Ok(()) };
    if let Some(name) = job.schedule() {
        let name = tables.name_digest(name);
        update(tables, minion, |known| {
            if known.jobs.get(&name).is_some_and(|job| job.interval.is_some()) {
                known.set(name, time, None);
            }
        })?;
    }
    if let Some(schedule) = whole_schedule(call, answer) {
        let now = intervals(tables, UnreportedJob::all_in(schedule.value()));
        let names: BTreeSet<NameDigest> =
            schedule.value().entries().map(|(name, _)| tables.name_digest(&name.text())).collect();
        update(tables, minion, |known| {
            // A job that is in pillar and not yet listed begins with the minion's next refresh.
            known.jobs.retain(|name, job| job.as_of > time || known.in_pillar.contains(name) && !names.contains(name));
            for (name, interval) in now {
                known.set(name, time, Some(interval));
            }
            known.listed = known.listed.max(time);
        })?;
    } else if let Some(name) = changed_job(call, answer) {
        let settings = Data::map(call.kwargs.iter().map(|(key, value)| (key, value.value())));
        let interval = intervals(tables, UnreportedJob::of(&name, settings.value())).into_values().next();
        update(tables, minion, |known| known.set(tables.name_digest(&name), time, interval))?;
    }
    Ok(())
}

/// A preview changes nothing, so the results from before it still hold.
fn intervals(tables: Tables, jobs: impl IntoIterator<Item = UnreportedJob>) -> BTreeMap<NameDigest, Micros> {
    let interval = |job: &UnreportedJob| job.interval.map_or(LONGEST_INTERVAL, micros).min(LONGEST_INTERVAL);
    jobs.into_iter().filter(|job| !job.is_preview).map(|job| (tables.name_digest(&job.name), interval(&job))).collect()
}

/// The minion's schedule, if this is an answer that has all of it. By default, `schedule.list` answers in YAML.
fn whole_schedule(call: &Call, answer: &Return) -> Option<Data> {
    let is_whole = call.args.len() <= 2 && ["where", "offline"].iter().all(|key| call.get(key).is_none());
    if call.function != LISTING || !is_whole || answer.is_trimmed() {
        return None;
    }
    let schedule = match answer.value.value().as_str() {
        Some(text) => yaml::parse(&text, MAX_DEPTH).ok()?.get("schedule").to_data(),
        None => answer.value.clone(),
    };
    let is_error = schedule.get("comment").as_str().is_some();
    (schedule.value().is_map() && !is_error).then_some(schedule)
}

/// The scheduled job that this call has deleted, or whose `return_job` it has set.
fn changed_job(call: &Call, answer: &Return) -> Option<String> {
    let settles_it = match call.function.as_str() {
        "schedule.add" | "schedule.modify" => call.get("return_job").is_some(),
        "schedule.delete" => true,
        _ => false,
    };
    if !settles_it || call.asks_for_test() || answer.value.get("result").as_bool() != Some(true) {
        return None;
    }
    Some(call.get("name").or(call.args.first().map(Data::value))?.text().into_owned())
}

fn update(tables: Tables, minion: RowId, change: impl FnOnce(&mut KnownSchedules)) -> Result<()> {
    let stored = "SELECT json FROM fact_keys WHERE minion = ? AND kind = 'schedule'";
    let before = tables.sql.value::<JsonColumn<KnownSchedules>>(stored, [minion])?.map(|it| it.0).unwrap_or_default();
    let mut after = before.clone();
    change(&mut after);
    if after != before {
        let store = "REPLACE INTO fact_keys (minion, kind, json) VALUES (?, 'schedule', ?)";
        tables.sql.run(store, (minion, JsonColumn(after)))?;
    }
    Ok(())
}
