//! Tells whether a fleet's history has anything new to copy from its members, without reading their minions.

use std::sync::Arc;

use rusqlite::Result;

use super::sql::Statements;
use super::tables::Tables;
use crate::salt::members::Membership;

/// Two of these can be compared only if they were read through the same connections.
#[derive(PartialEq)]
pub struct MergeInputs {
    names: Arc<Membership>,
    fleet_version: i64,
    /// Each with its member's position and identity.
    member_versions: Vec<(usize, String, i64)>,
}

impl MergeInputs {
    pub fn read<'a>(
        fleet: Tables,
        members: impl Iterator<Item = (usize, &'a str, Tables<'a>)>,
        names: &Arc<Membership>,
    ) -> Result<Self> {
        let mut member_versions = Vec::new();
        for (position, identity, tables) in members {
            member_versions.push((position, identity.to_owned(), version(tables)?));
        }
        Ok(Self { names: Arc::clone(names), fleet_version: version(fleet)?, member_versions })
    }
}

/// It changes with each write by another connection.
fn version(tables: Tables) -> Result<i64> {
    tables.sql.row("PRAGMA data_version", [], |row| row.get(0))
}
