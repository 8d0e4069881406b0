//! Short forms for statements. Each takes a fixed text, so that a value can reach SQLite only as a parameter.

use jiff::Timestamp;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, OptionalExtension, Params, Result, Row, ToSql};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

/// Microseconds since 1970, as precise as a job id.
pub type Micros = i64;
pub const SECOND: Micros = 1_000_000;
pub const MINUTE: Micros = 60 * SECOND;
pub const HOUR: Micros = 60 * MINUTE;
pub const DAY: Micros = 24 * HOUR;

/// Whether a time is too far ahead of `now` for both to come from clocks that are right.
pub fn is_ahead(time: Micros, now: Micros) -> bool {
    time > now + MINUTE
}

pub fn timestamp(time: Micros) -> Timestamp {
    Timestamp::from_microsecond(time).unwrap_or_default()
}

pub fn micros(length: std::time::Duration) -> Micros {
    length.as_micros().try_into().unwrap_or(Micros::MAX / 2)
}

pub trait Statements {
    fn run(&self, sql: &'static str, params: impl Params) -> Result<usize>;
    fn row<T>(&self, sql: &'static str, params: impl Params, read: impl FnOnce(&Row) -> Result<T>) -> Result<T>;
    fn rows<T>(&self, sql: &'static str, params: impl Params, read: impl FnMut(&Row) -> Result<T>) -> Result<Vec<T>>;

    /// The first column of the first row; none if there is no row, or it holds null.
    fn value<T: FromSql>(&self, sql: &'static str, params: impl Params) -> Result<Option<T>> {
        Ok(self.row(sql, params, |row| row.get(0)).optional()?.flatten())
    }

    fn column<T: FromSql>(&self, sql: &'static str, params: impl Params) -> Result<Vec<T>> {
        self.rows(sql, params, |row| row.get(0))
    }

    /// The content of a JSON column in a row that must be there.
    fn json<T: DeserializeOwned>(&self, sql: &'static str, params: impl Params) -> Result<T> {
        self.row(sql, params, |row| json_in(row, 0))
    }
}

impl Statements for Connection {
    fn run(&self, sql: &'static str, params: impl Params) -> Result<usize> {
        self.prepare_cached(sql)?.execute(params)
    }

    fn row<T>(&self, sql: &'static str, params: impl Params, read: impl FnOnce(&Row) -> Result<T>) -> Result<T> {
        self.prepare_cached(sql)?.query_row(params, read)
    }

    fn rows<T>(&self, sql: &'static str, params: impl Params, read: impl FnMut(&Row) -> Result<T>) -> Result<Vec<T>> {
        self.prepare_cached(sql)?.query_map(params, read)?.collect()
    }
}

/// A value that is stored as JSON text.
pub struct JsonColumn<T>(pub T);

impl<T: Serialize> ToSql for JsonColumn<T> {
    fn to_sql(&self, to: Assign) -> Result<()> {
        let text = serde_json::to_string(&self.0);
        text.map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?.to_sql(to)
    }
}

impl<T: DeserializeOwned> FromSql for JsonColumn<T> {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(FromSqlError::other)
    }
}

pub fn json_in<T: DeserializeOwned>(row: &Row, column: usize) -> Result<T> {
    Ok(row.get::<_, JsonColumn<T>>(column)?.0)
}

/// Finds a row that is a list of other rows.
pub fn list_digest(rows: &[i64]) -> i64 {
    let mut hash = Sha256::new();
    // Writing to a hash cannot fail.
    let _ = rmp_serde::encode::write(&mut hash, rows);
    hash.finalize().first_chunk().map_or(0, |start| i64::from_be_bytes(*start))
}
