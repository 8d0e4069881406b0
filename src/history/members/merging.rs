//! Brings a fleet's history up to date with those of its members. Only what is new is copied.

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use rusqlite::{Result, params};

use super::copying::RowCopier;
use super::minion::MinionCopy;
use super::sight::MemberSight;
use crate::history::checks::JOURNALS;
use crate::history::coverage::Coverage;
use crate::history::database::{Database, REVISION};
use crate::history::error::HistoryError;
use crate::history::facts::WATCHED_FROM;
use crate::history::model::RowId;
use crate::history::reading::{ANY_MINION, UnreadReason};
use crate::history::runs::{self, BACKDATED, RunBatch};
use crate::history::sql::{JsonColumn, Micros, SECOND, Statements};
use crate::history::tables::Tables;
use crate::salt::MinionId;
use crate::salt::members::Membership;

/// How far each minion of each member has been copied. `stamp` changes with all else that we copy of it.
const MERGED: &str = "CREATE TABLE IF NOT EXISTS merged (
    history INTEGER NOT NULL, salt_id TEXT NOT NULL, minion INTEGER NOT NULL, newest INTEGER NOT NULL,
    stamp INTEGER NOT NULL, PRIMARY KEY (history, salt_id)
) WITHOUT ROWID";
/// The mark that holds a digest of the minions' names and the members' revisions, as they were at the last merge.
const MERGED_FROM: &str = "merged from";
/// One ping goes through all members at once, each under a job id of its own.
const SAME_PING: Micros = SECOND;
const NEVER_DUE: Micros = Micros::MAX / 2;

/// One member's history, with what only its collector knows.
pub struct MemberHistory<'a> {
    pub position: usize,
    pub identity: &'a str,
    pub database: &'a mut Database,
    /// It has every job until then.
    pub read_until: Option<Timestamp>,
}

/// A member's history as it was at one moment.
struct Source<'a> {
    position: usize,
    identity: &'a str,
    tables: Tables<'a>,
    read_until: Option<Timestamp>,
}

struct SourceMinion {
    row: RowId,
    salt_id: String,
    name: MinionId,
    newest: Micros,
    stamp: i64,
}

/// A row of `merged`.
#[derive(Clone)]
struct Copied {
    minion: RowId,
    name: String,
    newest: Micros,
    stamp: i64,
}

type ListedSource<'a> = (&'a Source<'a>, Vec<SourceMinion>);
type CopiedMinions = HashMap<(i64, String), Copied>;

impl Database {
    /// Gives what each of `members` has seen, in their order.
    pub fn merge(
        &mut self,
        members: &mut [MemberHistory],
        names: &Membership,
    ) -> Result<Vec<MemberSight>, HistoryError> {
        let mut snapshots = Vec::new();
        for member in members {
            snapshots.push((member.position, member.identity, member.read_until, member.database.snapshot()?));
        }
        self.write(|to| {
            to.sql.execute_batch(MERGED)?;
            let mut sources = Vec::new();
            let mut revisions = Vec::new();
            for &(position, identity, read_until, ref snapshot) in &snapshots {
                sources.push(Source { position, identity, tables: snapshot.tables(), read_until });
                revisions.push((position, identity, snapshot.tables().mark(REVISION)?));
            }
            if has_moved(to, MERGED_FROM, to.digest(&(names.fingerprint(), revisions)))? {
                let listed = sources.iter().map(|source| Ok((source, minions_of(source, names)?)));
                let listed = listed.collect::<Result<Vec<_>>>()?;
                let copied = forget_outdated(to, &listed)?;
                copy_minions(to, &listed, &copied)?;
            }
            copy_debts(to, &sources, names)?;
            sources.iter().map(|source| MemberSight::read(source.tables)).collect()
        })
    }

    /// Replaces the stretches of time whose jobs the fleet has.
    pub fn set_coverage(&mut self, coverage: &Coverage) -> Result<(), HistoryError> {
        self.write(|tables| {
            tables.sql.run("DELETE FROM coverage", [])?;
            for stretch in &coverage.0 {
                let ends = [stretch.start.as_microsecond(), stretch.end.as_microsecond()];
                tables.sql.run("INSERT INTO coverage (start, finish) VALUES (?, ?)", ends)?;
            }
            Ok(())
        })
    }
}

fn minions_of(source: &Source, names: &Membership) -> Result<Vec<SourceMinion>> {
    let Source { tables, position, .. } = *source;
    let all = "SELECT id, name, (SELECT max(time) FROM runs WHERE minion = id),
        concat_ws(' ', heard, replaced, slow, (SELECT group_concat(time) FROM facts WHERE minion = id),
            (SELECT json FROM fact_keys WHERE minion = id AND kind = 'schedule'))
        FROM minions";
    tables.sql.rows(all, [], |row| {
        let salt_id: String = row.get(1)?;
        Ok(SourceMinion {
            row: row.get(0)?,
            name: names.name_of(position, &salt_id),
            salt_id,
            newest: row.get::<_, Option<Micros>>(2)?.unwrap_or(0),
            stamp: tables.digest(row.get_ref(3)?.as_str()?),
        })
    })
}

/// Empties each minion whose copy can no longer be added to: a member has left or calls it otherwise, or has pruned
/// runs that were never copied. Gives the copies that stand.
fn forget_outdated(to: Tables, listed: &[ListedSource]) -> Result<CopiedMinions> {
    let all = "SELECT history, salt_id, minion, name, newest, stamp FROM merged JOIN minions ON id = minion";
    let read = |row: &rusqlite::Row| {
        let copied = Copied { minion: row.get(2)?, name: row.get(3)?, newest: row.get(4)?, stamp: row.get(5)? };
        Ok(((row.get(0)?, row.get(1)?), copied))
    };
    let mut unmatched: CopiedMinions = to.sql.rows(all, [], read)?.into_iter().collect();
    let mut standing = CopiedMinions::default();
    for (source, minions) in listed {
        let history = to.digest(source.identity);
        let horizon = runs::horizon(source.tables)?;
        let has_pruned = has_moved(to, &format!("horizon of {}", source.identity), horizon)?;
        for minion in minions {
            let key = (history, minion.salt_id.clone());
            let stands = |copied: &Copied| copied.name == *minion.name && !(has_pruned && copied.newest < horizon);
            if unmatched.get(&key).is_some_and(stands) {
                standing.extend(unmatched.remove_entry(&key));
            }
        }
    }
    let outdated: HashSet<RowId> = unmatched.values().map(|copied| copied.minion).collect();
    for &minion in &outdated {
        to.sql.run("DELETE FROM runs WHERE minion = ?", [minion])?;
        to.sql.run("DELETE FROM fact_changes WHERE minion = ?", [minion])?;
        to.sql.run("DELETE FROM facts WHERE minion = ?", [minion])?;
        to.sql.run("UPDATE baselines SET latest = '{}' WHERE minion = ?", [minion])?;
        to.sql.run(
            "UPDATE minions SET latest = '{}', slow = '{}', heard = NULL, replaced = NULL WHERE id = ?",
            [minion],
        )?;
    }
    if !outdated.is_empty() {
        to.sql.run("DELETE FROM merged WHERE minion IN (SELECT value FROM json_each(?))", [JsonColumn(&outdated)])?;
        // Their health checks are the fleet's own, and are read from its journals again.
        to.sql.run("DELETE FROM marks WHERE name = ?", [JOURNALS])?;
    }
    standing.retain(|_, copied| !outdated.contains(&copied.minion));
    Ok(standing)
}

/// Sets a mark, and tells whether that changed it.
fn has_moved(to: Tables, mark: &str, value: i64) -> Result<bool> {
    let has_moved = to.mark(mark)?.unwrap_or(0) != value;
    if has_moved {
        to.set_mark(mark, value)?;
    }
    Ok(has_moved)
}

fn copy_minions(to: Tables, listed: &[ListedSource], copied: &CopiedMinions) -> Result<()> {
    let mut batch = RunBatch::new(to);
    let mut copiers =
        Vec::from_iter(listed.iter().map(|(source, _)| RowCopier::new(source.tables, to, source.identity)));
    let mut changed: HashMap<&MinionId, RowId> = HashMap::default();
    let horizon = runs::horizon(to)?;
    let mut watched_from = None;
    for ((source, minions), copier) in listed.iter().zip(&mut copiers) {
        let history = to.digest(source.identity);
        let backdated = source.tables.mark(BACKDATED)?.unwrap_or(0);
        let has_backdated = has_moved(to, &format!("backdated of {}", source.identity), backdated)?;
        watched_from = watched_from.max(source.tables.mark(WATCHED_FROM)?);
        for minion in minions {
            let earlier = copied.get(&(history, minion.salt_id.clone()));
            let row = earlier.map_or_else(|| to.add_minion(&minion.name), |earlier| Ok(earlier.minion))?;
            let mut copy = MinionCopy { from: source.tables, own: minion.row, row, copier, batch: &mut batch };
            match earlier {
                None => copy.all_runs()?,
                Some(_) if has_backdated => copy.runs_after(horizon)?,
                Some(earlier) if earlier.newest < minion.newest => copy.runs_after(earlier.newest)?,
                Some(_) => {}
            }
            if earlier.is_none_or(|earlier| earlier.stamp != minion.stamp) {
                changed.insert(&minion.name, row);
            }
            if earlier.is_none_or(|earlier| earlier.stamp != minion.stamp || earlier.newest != minion.newest) {
                let note = "REPLACE INTO merged (history, salt_id, minion, newest, stamp) VALUES (?, ?, ?, ?, ?)";
                to.sql.run(note, params![history, minion.salt_id, row, minion.newest, minion.stamp])?;
            }
        }
    }
    if let Some(time) = watched_from {
        has_moved(to, WATCHED_FROM, time)?;
    }
    for &row in changed.values() {
        to.sql.run("UPDATE minions SET slow = '{}', heard = NULL, replaced = NULL WHERE id = ?", [row])?;
        to.sql.run("DELETE FROM fact_keys WHERE minion = ?", [row])?;
    }
    for ((source, minions), copier) in listed.iter().zip(&mut copiers) {
        for minion in minions {
            if let Some(&row) = changed.get(&minion.name) {
                MinionCopy { from: source.tables, own: minion.row, row, copier, batch: &mut batch }.all_but_runs()?;
            }
        }
    }
    batch.finish()
}

/// What the minions owe, and what could not be read of them. These tables are small, and are made anew.
fn copy_debts(to: Tables, sources: &[Source], names: &Membership) -> Result<()> {
    to.sql.execute_batch("DELETE FROM awaited; DELETE FROM unreturned; DELETE FROM unread")?;
    for source in sources {
        let from = source.tables.sql;
        let mut copier = RowCopier::new(source.tables, to, source.identity);
        let mut scopes = HashMap::default();
        let row_of = |id: &str| to.add_minion(&names.name_of(source.position, id));
        // An answer that fell due while the member was not being read may well have come.
        let seen_until = match source.read_until {
            Some(_) => NEVER_DUE,
            None => Coverage::read(source.tables)?.end().unwrap_or_default().as_microsecond(),
        };
        let as_far_as_seen = |due: Micros| if due <= seen_until { due } else { NEVER_DUE };

        let awaited = "SELECT name, time, due FROM awaited JOIN minions ON id = minion";
        for (id, time, due) in from.rows(awaited, [], |row| <(String, Micros, Micros)>::try_from(row))? {
            let is_shared = names.holders(&names.name_of(source.position, &id)).len() > 1;
            let add = "INSERT OR IGNORE INTO awaited SELECT id, ?2, ?3 FROM minions WHERE id = ?1 AND NOT (?4 AND coalesce(heard, 0) >= ?2 - ?5)";
            to.sql.run(add, (row_of(&id)?, time, as_far_as_seen(due), is_shared, SAME_PING))?;
        }
        let unreturned = "SELECT name, time, scope, due, is_overtaken FROM unreturned JOIN minions ON id = minion";
        for run in from.rows(unreturned, [], |row| row.try_into())? {
            let (id, time, scope, due, is_overtaken): (String, Micros, i64, Micros, bool) = run;
            if let Entry::Vacant(unknown) = scopes.entry(scope) {
                unknown.insert(copier.scope(scope)?);
            }
            let add = "INSERT OR IGNORE INTO unreturned SELECT ?1, ?2, ?3, ?4, ?5
                WHERE NOT EXISTS (SELECT 1 FROM runs WHERE minion = ?1 AND time = ?2)";
            to.sql.run(add, (row_of(&id)?, time, scopes[&scope], as_far_as_seen(due), is_overtaken))?;
        }
        let unread = "SELECT job, name, time, why FROM unread JOIN minions ON id = minion WHERE minion <> ?";
        for (job, id, time, why) in
            from.rows(unread, [ANY_MINION], |row| <(String, String, Micros, String)>::try_from(row))?
        {
            to.sql.run("REPLACE INTO unread VALUES (?, ?, ?, ?)", (job, row_of(&id)?, time, why))?;
        }
        // A job that may have been sent to any minion was sent to none of another member.
        let why = JsonColumn(UnreadReason::Unaddressed);
        let unaddressed = "SELECT max(time) FROM unread WHERE minion = ? AND why = ?";
        if let Some(time) = from.value::<Micros>(unaddressed, (ANY_MINION, &why))? {
            for id in from.column::<String>("SELECT name FROM minions", [])? {
                let add = "REPLACE INTO unread VALUES (?, ?, ?, ?)";
                to.sql.run(add, (source.identity, row_of(&id)?, time, &why))?;
            }
        }
    }
    Ok(())
}
