//! Takes a text out of the database, and out of the free pages and the write-ahead log that still hold its old rows.

use std::sync::Arc;

use rusqlite::functions::FunctionFlags;
use rusqlite::types::{Value as SqlValue, ValueRef};

use super::database::Database;
use super::error::HistoryError;
use crate::salt::Value;
use crate::salt::secrets::Eraser;

#[derive(Clone, Copy)]
enum Content {
    Text,
    Msgpack,
    /// With free text only under these keys.
    JsonFields(&'static [&'static str]),
    Json,
}

/// Each column that holds text from a minion, a tree or an operator. The others say what a row is, and must not change.
const FREE_TEXT: &[(&str, &str, Content)] = &[
    ("fact_changes", "key", Content::Text),
    ("fact_changes", "new_value", Content::Text),
    ("fact_changes", "old_value", Content::Text),
    ("fact_keys", "json", Content::Json),
    ("outcomes", "changes", Content::Msgpack),
    ("outcomes", "comment", Content::Text),
    ("requests", "json", Content::JsonFields(&["arguments", "saltenv", "title", "user"])),
    ("states", "name", Content::Text),
    ("states", "sls", Content::Text),
    ("states", "state", Content::Text),
];

impl Database {
    /// Tells how many stored values held the text. No other process may be at work on the database.
    pub fn forget(&mut self, eraser: &Arc<Eraser>) -> Result<usize, HistoryError> {
        let count = self.write(|tables| {
            let mut count = 0;
            for &(table, column, content) in FREE_TEXT {
                let eraser = Arc::clone(eraser);
                tables.sql.create_scalar_function("erased", 1, FunctionFlags::SQLITE_UTF8, move |call| {
                    Ok(erased(call.get_raw(0), content, &eraser))
                })?;
                // The id of a fault is a plain hash of its words, by which a guess at the text could be checked.
                let also = if table == "outcomes" { ", fault = NULL" } else { "" };
                let update = format!(
                    "UPDATE OR REPLACE {table} SET {column} = erased({column}){also} WHERE erased({column}) IS NOT NULL"
                );
                count += tables.sql.execute(&update, [])?;
            }
            Ok(count)
        })?;
        // Rows that were pruned long ago can hold the text too, so this is done even where none was found.
        let is_blocked = self.outside_transaction(|sql| {
            sql.execute_batch("VACUUM")?;
            sql.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0))
        })?;
        if is_blocked {
            let why = "another program is reading it, so its log cannot be emptied; end that and try again".to_owned();
            return Err(HistoryError::Unusable { path: self.path().to_owned(), why });
        }
        Ok(count)
    }
}

/// None where the value does not hold the text.
fn erased(stored: ValueRef, content: Content, eraser: &Eraser) -> Option<SqlValue> {
    let bytes = stored.as_bytes().ok()?;
    let after = match content {
        Content::Text => eraser.text(std::str::from_utf8(bytes).ok()?).into_owned(),
        Content::Msgpack => {
            let before = Value::from_stored(bytes);
            let after = eraser.value(before)?;
            return Some(SqlValue::Blob(after.bytes().to_vec()));
        }
        Content::Json | Content::JsonFields(_) => {
            let mut json = serde_json::from_slice(bytes).ok()?;
            let has_changed = match content {
                Content::JsonFields(keys) => eraser.json_fields(&mut json, keys),
                _ => eraser.json(&mut json),
            };
            if !has_changed {
                return None;
            }
            json.to_string()
        }
    };
    (after.as_bytes() != bytes).then_some(SqlValue::Text(after))
}

#[cfg(test)]
mod tests {
    use super::{Database, FREE_TEXT};

    /// Names of minions, job ids, kinds, and JSON that holds only numbers and those.
    const STRUCTURE: &str = "baselines.latest baselines.timings commits.hash fact_changes.change fact_changes.kind \
        fact_keys.kind facts.kind marks.name minions.latest minions.name minions.slow outcomes.kind results.outcomes \
        rosters.states runs.pid states.function unread.job unread.why";

    #[test]
    fn each_column_of_text_is_either_erased_or_known_to_be_structure() -> Result<(), Box<dyn std::error::Error>> {
        let dir = tempfile::tempdir()?;
        let query = "SELECT t.name || '.' || c.name FROM sqlite_schema t, pragma_table_info(t.name) c
            WHERE t.type = 'table' AND c.type IN ('TEXT', 'BLOB') ORDER BY 1";
        let columns: Vec<String> = Database::open(dir.path())?
            .outside_transaction(|sql| sql.prepare(query)?.query_map([], |row| row.get(0))?.collect())?;
        let mut known: Vec<String> = FREE_TEXT.iter().map(|(table, column, _)| format!("{table}.{column}")).collect();
        known.extend(STRUCTURE.split_whitespace().map(str::to_owned));
        known.sort();
        assert_eq!(columns, known);
        Ok(())
    }
}
