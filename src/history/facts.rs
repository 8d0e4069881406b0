//! Changes of grains and of pillar keys. Of a pillar value we keep only a digest under our private key.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use rusqlite::{OptionalExtension, Result, params};

use super::database::Database;
use super::error::HistoryError;
use super::model::RowId;
use super::request::cut;
use super::schedules;
use super::sql::{JsonColumn, MINUTE, Micros, Statements, is_ahead};
use super::tables::Tables;
use crate::salt::secrets::{MASK, Masker};
use crate::salt::{Data, MinionId, Value};
use crate::tree::{ChangedKey, FactChange, FactKind};

/// Keys are followed as deep as leaves no more than this many.
const MOST_KEYS: usize = 1000;
const DEEPEST: usize = 6;
const LONGEST_TEXT: usize = 120;
/// These change whenever the minion starts.
const PASSING_GRAINS: [&str; 2] = ["pid", "cwd"];
/// These tell one machine from another that has the same id and key.
const MACHINE_GRAINS: [&str; 3] = ["machine_id", "uuid", "nodename"];
/// A digest of this tells whether the private key is still the one that the other digests were made with.
const KEY_CHECK: &str = "";
/// A change of this key stands for runs of the minion whose grains or pillar we did not see. It is from 0 where there is
/// nothing earlier to compare with.
pub(super) const UNSEEN: &str = "";
/// The mark of when we began to note those. A history of an earlier release has none from before.
pub(super) const WATCHED_FROM: &str = "watched";

/// A minion's grains or pillar, as the master cached them at `time`.
pub struct FactSheet {
    pub minion: MinionId,
    pub kind: FactKind,
    pub time: Timestamp,
    pub facts: Data,
}

/// Each key's digest and, for a grain, its masked value.
type KeyDigests = BTreeMap<String, (i64, Option<String>)>;

impl Database {
    pub fn record_facts(&mut self, sheets: &[FactSheet], masker: &Masker) -> Result<(), HistoryError> {
        // A pillar that failed to render is empty, though no key of it has changed.
        let whole = sheets.iter().filter(|sheet| sheet.facts.value().find("_errors").is_none());
        self.write(|tables| {
            if tables.mark(WATCHED_FROM)?.is_none() {
                tables.set_mark(WATCHED_FROM, tables.sql.value("SELECT max(time) FROM facts", [])?.unwrap_or(0))?;
            }
            for sheet in whole {
                record(tables, sheet, masker)?;
            }
            Ok(())
        })
    }
}

fn record(tables: Tables, sheet: &FactSheet, masker: &Masker) -> Result<()> {
    // With the minion and the key in it, a digest does not even show which values are equal.
    let short = |key: &str, value: &[u8]| {
        let whole = tables.key.digest(&[sheet.minion.as_bytes(), key.as_bytes(), value]);
        whole.first_chunk().map_or(0, |start| i64::from_be_bytes(*start))
    };
    let sql = tables.sql;
    let minion = tables.add_minion(&sheet.minion)?;
    let kind = sheet.kind.name();
    let time = sheet.time.as_microsecond();
    let of_all = short("", sheet.facts.bytes());
    let last = "SELECT time, digest FROM facts WHERE minion = ? AND kind = ?";
    let last: Option<(Micros, i64)> = sql.row(last, (minion, kind), |row| row.try_into()).optional()?;
    // Another process may have stored a newer sheet just now. One that is much newer is from a clock that was fast.
    let is_outdated = last.is_some_and(|(stored, _)| stored > time && !is_ahead(stored, time));
    if is_outdated || last == Some((time, of_all)) {
        return Ok(());
    }
    let note_unseen = |earliest: Micros| {
        let note =
            "REPLACE INTO fact_changes (minion, time, kind, key, earliest, change) VALUES (?, ?, ?, ?, ?, 'unseen')";
        sql.run(note, (minion, time, kind, UNSEEN, earliest))
    };
    let earliest = last.map_or(0, |(seen, _)| seen);
    if last.is_none() || has_run_unseen(tables, minion, earliest, time)? {
        note_unseen(earliest)?;
    }
    sql.run("REPLACE INTO facts (minion, kind, time, digest) VALUES (?, ?, ?, ?)", (minion, kind, time, of_all))?;
    if sheet.kind == FactKind::Pillar {
        schedules::note_pillar(tables, minion, sheet.facts.value(), time)?;
    }
    if last.is_some_and(|(_, digest)| digest == of_all) {
        return Ok(());
    }
    let mut now = KeyDigests::from([(KEY_CHECK.to_owned(), (short(KEY_CHECK, b""), None))]);
    for (key, value) in leaves(sheet) {
        let shown = (sheet.kind == FactKind::Grain).then(|| {
            if key.split(':').any(|part| masker.looks_secret(part)) {
                MASK.to_owned()
            } else {
                cut(&masker.value(value).value().text(), LONGEST_TEXT).into_owned()
            }
        });
        let digest = short(&key, sorted(value).bytes());
        now.insert(cut(&masker.text(&key), LONGEST_TEXT).into_owned(), (digest, shown));
    }
    if last.is_some() {
        let before: KeyDigests =
            sql.json("SELECT json FROM fact_keys WHERE minion = ? AND kind = ?", (minion, kind))?;
        let is_comparable = before.get(KEY_CHECK) == now.get(KEY_CHECK);
        if !is_comparable {
            note_unseen(0)?;
        }
        let keys: BTreeSet<_> = if is_comparable { before.keys().chain(now.keys()).collect() } else { BTreeSet::new() };
        for key in keys {
            let old = before.get(key);
            let new = now.get(key);
            let change = match (old, new) {
                (Some(old), Some(new)) if old.0 == new.0 => continue,
                (None, _) => "added",
                (_, None) => "removed",
                _ => "changed",
            };
            if sheet.kind == FactKind::Grain && MACHINE_GRAINS.contains(&key.as_str()) {
                sql.run("UPDATE minions SET replaced = ? WHERE id = ?", [time, minion])?;
            }
            let [old, new] = [old, new].map(|entry| entry.and_then(|(_, shown)| shown.as_deref()));
            sql.run(
                "REPLACE INTO fact_changes (minion, time, kind, key, earliest, change, old_value, new_value)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                params![minion, time, kind, key, earliest, change, old, new],
            )?;
        }
    }
    sql.run("REPLACE INTO fact_keys (minion, kind, json) VALUES (?, ?, ?)", (minion, kind, JsonColumn(now))).map(drop)
}

/// Whether a state run came and went between two looks. The first run to end may be the one that we saw begin.
fn has_run_unseen(tables: Tables, minion: RowId, last_look: Micros, look: Micros) -> Result<bool> {
    let between = "SELECT count(*) > 1 OR max(time - duration_ms * 1000) > ?2 + ?4 FROM runs
        WHERE minion = ?1 AND time BETWEEN ?2 - 60 * ?4 AND ?3 AND time + lag_ms * 1000 BETWEEN ?2 AND ?3
            AND roster IS NOT NULL";
    Ok(tables.sql.value(between, [minion, last_look, look, MINUTE])?.unwrap_or(false))
}

/// A key that was one thing at `earliest` and another at `time`.
pub(super) struct FactRecord {
    pub changed: ChangedKey,
    pub earliest: Micros,
    pub time: Micros,
}

/// The changes that may have come between two times.
pub(super) fn changes_between(tables: Tables, minion: RowId, after: Micros, until: Micros) -> Result<Vec<FactRecord>> {
    let changes = "SELECT kind, key, change, old_value, new_value, earliest, time FROM fact_changes
        WHERE minion = ? AND time > ? AND earliest < ?";
    tables.sql.rows(changes, [minion, after, until], |row| {
        let kind = if row.get_ref(0)?.as_str()? == FactKind::Grain.name() { FactKind::Grain } else { FactKind::Pillar };
        let change = match row.get_ref(2)?.as_str()? {
            "added" => FactChange::Added,
            "removed" => FactChange::Removed,
            _ => FactChange::Changed,
        };
        let changed = ChangedKey { kind, key: row.get(1)?, change, values: [row.get(3)?, row.get(4)?], is_dated: true };
        Ok(FactRecord { changed, earliest: row.get(5)?, time: row.get(6)? })
    })
}

/// Each key as a target names it, such as `app:workers`.
fn leaves(sheet: &FactSheet) -> Vec<(String, Value<'_>)> {
    let top = sheet.facts.value().entries().map(|(key, value)| (key.text().into_owned(), value));
    let is_passing = |key: &str| sheet.kind == FactKind::Grain && PASSING_GRAINS.contains(&key);
    let mut keys: Vec<_> = top.filter(|(key, _)| key != KEY_CHECK && !is_passing(key)).take(MOST_KEYS).collect();
    for _ in 1..DEEPEST {
        if keys.iter().map(|(_, value)| value.entries().len().max(1)).sum::<usize>() > MOST_KEYS {
            break;
        }
        for (path, value) in std::mem::take(&mut keys) {
            match value.entries().len() {
                0 => keys.push((path, value)),
                _ => keys.extend(value.entries().map(|(key, inner)| (format!("{path}:{}", key.text()), inner))),
            }
        }
    }
    keys
}

/// The order of a map's keys is no change.
fn sorted(value: Value) -> Data {
    if value.is_map() {
        let entries: BTreeMap<_, _> = value.entries().map(|(key, inner)| (key.text(), sorted(inner))).collect();
        Data::map(entries.iter().map(|(key, inner)| (key, inner.value())))
    } else {
        value.to_data()
    }
}
