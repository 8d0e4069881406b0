//! Which minions have lately run an SLS on a schedule, and so will take up a change of it by themselves.

use jiff::Timestamp;

use super::database::Database;
use super::error::HistoryError;
use super::sql::Statements;
use crate::salt::MinionId;

/// Each minion's runs are searched on their own, as only its newest few are of use.
const SCHEDULED: &str = "WITH wanted AS MATERIALIZED (
        SELECT DISTINCT rosters.id FROM rosters, json_each(rosters.states) AS listed
        JOIN states ON states.id = listed.value WHERE states.sls IN (SELECT value FROM json_each(?1))
    ), scheduled AS MATERIALIZED (SELECT id FROM requests WHERE json_extract(json, '$.is_scheduled'))
    SELECT name FROM minions WHERE EXISTS (
        SELECT 1 FROM runs WHERE minion = minions.id AND time >= ?2 AND NOT preview
        AND +request IN scheduled AND +roster IN wanted
    ) ORDER BY name";

impl Database {
    pub fn scheduled_to_run(&mut self, sls: &[String], since: Timestamp) -> Result<Vec<MinionId>, HistoryError> {
        let parameters = (serde_json::json!(sls).to_string(), since.as_microsecond());
        let names: Vec<String> = self.read(|tables| tables.sql.column(SCHEDULED, parameters))?;
        Ok(names.iter().map(MinionId::new).collect())
    }
}
