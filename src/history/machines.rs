//! Notices that another machine has taken an id, or that the master has cached new grains.

use foldhash::HashMap;
use jiff::Timestamp;

use super::database::Database;
use super::error::HistoryError;
use super::sql::{Micros, Statements};
use crate::master::AcceptedKey;
use crate::salt::MinionId;

/// The mark that holds the stamp of the key files, from before they were last all read.
const KEY_FILES: &str = "key files";

impl Database {
    pub fn key_files_stamp(&mut self) -> Result<Option<i64>, HistoryError> {
        self.read(|tables| tables.mark(KEY_FILES))
    }

    pub fn set_key_files_stamp(&mut self, stamp: i64) -> Result<(), HistoryError> {
        self.write(|tables| tables.set_mark(KEY_FILES, stamp))
    }

    /// Notes each minion whose accepted key is another than before.
    pub fn record_keys(&mut self, mut keys: Vec<AcceptedKey>) -> Result<(), HistoryError> {
        let all = "SELECT name, key FROM minions WHERE key IS NOT NULL";
        let known = self.read(|tables| tables.sql.rows(all, [], |row| <(String, i64)>::try_from(row)))?;
        let known = HashMap::from_iter(known);
        keys.retain(|key| known.get(&*key.minion) != Some(&key.digest));
        if keys.is_empty() {
            return Ok(());
        }
        self.write(|tables| {
            let update = "UPDATE minions SET replaced = iif(key <> ?2, ?3, replaced), key = ?2 WHERE id = ?1";
            for AcceptedKey { minion, digest, accepted } in keys {
                tables.sql.run(update, [tables.add_minion(&minion)?, digest, accepted.as_microsecond()])?;
            }
            Ok(())
        })
    }

    /// Of these minions, each with when its grains were cached, those whose grains we have yet to see.
    pub fn with_new_grains(&mut self, dates: Vec<(MinionId, Timestamp)>) -> Result<Vec<MinionId>, HistoryError> {
        let mut unseen = HashMap::from_iter(dates);
        self.read(|tables| {
            let all = "SELECT name, time FROM minions CROSS JOIN facts ON minion = id AND kind = 'grain'";
            tables.sql.rows(all, [], |row| {
                let minion = row.get_ref(0)?.as_str()?;
                let seen: Micros = row.get(1)?;
                if unseen.get(minion).is_some_and(|cached| cached.as_microsecond() == seen) {
                    unseen.remove(minion);
                }
                Ok(())
            })
        })?;
        let mut minions = Vec::from_iter(unseen.into_keys());
        minions.sort_unstable();
        Ok(minions)
    }
}
