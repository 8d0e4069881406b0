//! Opens the database, and runs transactions on it. Several processes may have it open at once.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, Transaction, TransactionBehavior};

use super::error::HistoryError;
use super::migration;
use super::sql::Statements;
use super::tables::{Remembered, Tables};
use crate::store::{DigestKey, StoreError};

pub const FILE: &str = "history.sqlite";
/// The letters `SLTD`.
const APPLICATION_ID: i64 = 0x534c_5444;
const VERSION: i64 = 2;
/// Another process may be pruning a day's runs.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// Checking takes about 3 ms for each megabyte, so a larger file is checked only once a day, before it is pruned.
const CHECKED_ON_OPENING: u64 = 4 << 20;
/// The mark that takes a new random value with each change, by which a fleet knows what it has copied of a member.
pub(super) const REVISION: &str = "revision";

pub struct Database {
    connection: Connection,
    remembered: Remembered,
    key: DigestKey,
    path: PathBuf,
}

pub(super) struct DatabaseSnapshot<'a> {
    transaction: Transaction<'a>,
    remembered: &'a Remembered,
    key: &'a DigestKey,
}

impl DatabaseSnapshot<'_> {
    pub fn tables(&self) -> Tables<'_> {
        Tables { sql: &self.transaction, remembered: self.remembered, key: self.key }
    }
}

impl Database {
    /// Opens the history in a master's folder, and makes it if there is none. It writes nothing to a file that is
    /// damaged, newer or not ours.
    pub fn open(dir: &Path) -> Result<Self, HistoryError> {
        let path = dir.join(FILE);
        let unusable = |error: std::io::Error| HistoryError::Unusable { path: path.clone(), why: error.to_string() };
        DirBuilder::new().recursive(true).mode(0o700).create(dir).map_err(unusable)?;
        // SQLite gives its other files the mode of this one. An existing file is never opened here, because closing it
        // would drop the locks that this process holds on it.
        match OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(unusable(error)),
            _ => {}
        }
        let connection = Connection::open(&path).map_err(|error| HistoryError::of(&path, &error))?;
        let key = DigestKey::load_or_create(dir).map_err(|error| match error {
            StoreError::Io { .. } => HistoryError::Unusable { path: path.clone(), why: error.to_string() },
            _ => HistoryError::Damaged { path: path.clone(), why: error.to_string() },
        })?;
        let mut database = Self { connection, remembered: Remembered::default(), key, path: path.clone() };
        database.outside_transaction(|sql| {
            sql.set_prepared_statement_cache_capacity(100);
            // SQLite would otherwise compile a statement anew each time that its `LIMIT` is bound.
            sql.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
            sql.busy_timeout(LONGEST_WAIT)
        })?;
        let version = database.version()?;
        if version.is_none() {
            // SQLite does not wait for a lock while it changes to WAL.
            let lock = File::open(dir).map_err(unusable)?;
            lock.lock().map_err(unusable)?;
            if database.version()?.is_none() {
                database.create()?;
            }
        } else if path.metadata().map_err(unusable)?.len() <= CHECKED_ON_OPENING {
            database.check()?;
        }
        if version == Some(1) {
            database.migrate()?;
        }
        // A power cut can lose the last transactions and their coverage together, so they are collected again.
        let settings = "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -4000; PRAGMA journal_size_limit = 16000000";
        database.outside_transaction(|sql| sql.execute_batch(settings))?;
        Ok(database)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// None for a file that is still empty.
    fn version(&mut self) -> Result<Option<i64>, HistoryError> {
        let heading = "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
        let (owner, version, tables): (i64, i64, i64) =
            self.read(|tables| tables.sql.row(heading, [], |row| row.try_into()))?;
        let path = self.path.clone();
        match (owner, version, tables) {
            (0, 0, 0) => Ok(None),
            (APPLICATION_ID, 1..=VERSION, _) => Ok(Some(version)),
            (APPLICATION_ID, version, _) if version > VERSION => Err(HistoryError::Newer { path, version }),
            _ => Err(HistoryError::Damaged { path, why: "it is not a saltdeck history".to_owned() }),
        }
    }

    fn create(&mut self) -> Result<(), HistoryError> {
        self.outside_transaction(|sql| {
            sql.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")
        })?;
        self.write(|tables| {
            tables.sql.execute_batch(include_str!("schema.sql"))?;
            tables.sql.pragma_update(None, "application_id", APPLICATION_ID)?;
            tables.sql.pragma_update(None, "user_version", VERSION)
        })
    }

    /// One transaction, so that a full disk or a kill leaves the file as it was.
    fn migrate(&mut self) -> Result<(), HistoryError> {
        self.write(|tables| {
            // Another process may have done it while we waited for the lock.
            if tables.sql.value("SELECT * FROM pragma_user_version", [])? == Some(1) {
                tables.sql.pragma_update(None, "secure_delete", true)?;
                migration::from_version_1(tables)?;
                tables.sql.pragma_update(None, "secure_delete", false)?;
                tables.sql.pragma_update(None, "user_version", VERSION)?;
            }
            Ok(())
        })
    }

    pub(super) fn check(&mut self) -> Result<(), HistoryError> {
        match self.read(|tables| tables.sql.value::<String>("PRAGMA quick_check(1)", []))? {
            Some(verdict) if verdict != "ok" => {
                let why = verdict.lines().next_back().unwrap_or_default().to_owned();
                Err(HistoryError::Damaged { path: self.path.clone(), why })
            }
            _ => Ok(()),
        }
    }

    /// Sees the database as it was at one moment, and never waits for a writer.
    pub(super) fn read<T>(&mut self, work: impl FnOnce(Tables) -> rusqlite::Result<T>) -> Result<T, HistoryError> {
        self.transaction(TransactionBehavior::Deferred, work)
    }

    /// As [`Database::read`], for reading several databases side by side.
    pub(super) fn snapshot(&mut self) -> Result<DatabaseSnapshot<'_>, HistoryError> {
        let transaction = self.connection.transaction().map_err(|error| HistoryError::of(&self.path, &error))?;
        Ok(DatabaseSnapshot { transaction, remembered: &self.remembered, key: &self.key })
    }

    /// Stores all of the work or none of it.
    pub(super) fn write<T>(&mut self, work: impl FnOnce(Tables) -> rusqlite::Result<T>) -> Result<T, HistoryError> {
        self.write_keeping_revision(|tables| {
            let changes_before = tables.sql.total_changes();
            let done = work(tables)?;
            if tables.sql.total_changes() != changes_before {
                tables.set_mark(REVISION, fastrand::i64(..))?;
            }
            Ok(done)
        })
    }

    /// As [`Database::write`], for work that changes nothing of any minion.
    pub(super) fn write_keeping_revision<T>(
        &mut self,
        work: impl FnOnce(Tables) -> rusqlite::Result<T>,
    ) -> Result<T, HistoryError> {
        self.transaction(TransactionBehavior::Immediate, work)
    }

    pub(super) fn outside_transaction<T>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, HistoryError> {
        work(&self.connection).map_err(|error| HistoryError::of(&self.path, &error))
    }

    fn transaction<T>(
        &mut self,
        behavior: TransactionBehavior,
        work: impl FnOnce(Tables) -> rusqlite::Result<T>,
    ) -> Result<T, HistoryError> {
        let outcome = self.connection.transaction_with_behavior(behavior).and_then(|transaction| {
            let done = work(Tables { sql: &transaction, remembered: &self.remembered, key: &self.key })?;
            transaction.commit().map(|()| done)
        });
        outcome.map_err(|error| {
            // The ids of rows that were rolled back will be given out again.
            self.remembered = Remembered::default();
            HistoryError::of(&self.path, &error)
        })
    }
}
