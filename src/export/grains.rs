//! Tables and counts of the fleet's cached grains.

use super::csv::CsvTable;
use crate::document::table;
use crate::document::words::folded;
use crate::engine::{GrainGroup, Minion};
use crate::salt::secrets::Masker;

const IDS_WIDTH: usize = 60;

/// The first row holds the names of the columns. A cell is None where a minion lacks the grain.
pub struct GrainTable(Vec<Vec<Option<String>>>);

impl GrainTable {
    pub fn of_minions(minions: &[&Minion], columns: &[String], masker: &Masker) -> Self {
        let heading = std::iter::once("minion".to_owned()).chain(columns.iter().cloned()).map(Some).collect();
        let row = |minion: &&Minion| {
            let cells = columns.iter().map(|grain| minion.grain_text(grain, masker));
            std::iter::once(Some(minion.id.to_string())).chain(cells).collect()
        };
        Self(std::iter::once(heading).chain(minions.iter().map(row)).collect())
    }

    /// With `names_all`, no id is folded into a range or left out.
    pub fn of_groups(grain: &str, groups: &[GrainGroup], names_all: bool) -> Self {
        let heading = [grain, "count", "minions"].map(|name| Some(name.to_owned())).into();
        let row = |group: &GrainGroup| {
            let ids = if names_all { group.minions.join(",") } else { folded(&group.minions, IDS_WIDTH) };
            vec![group_value(group), Some(group.minions.len().to_string()), Some(ids)]
        };
        Self(std::iter::once(heading).chain(groups.iter().map(row)).collect())
    }

    pub fn csv(&self) -> String {
        let mut table = CsvTable::new();
        self.0.iter().for_each(|row| table.row(row.iter().map(|cell| cell.as_deref().unwrap_or_default())));
        table.into_text()
    }

    pub fn text(&self) -> String {
        let shown = |cell: &Option<String>| cell.clone().unwrap_or("-".to_owned());
        let mut rows: Vec<Vec<String>> = self.0.iter().map(|row| row.iter().map(shown).collect()).collect();
        for name in rows.iter_mut().take(1).flatten() {
            *name = name.to_uppercase();
        }
        table::aligned(&rows, usize::MAX).join("\n") + "\n"
    }
}

/// None for the minions that lack the grain.
pub fn group_value(group: &GrainGroup) -> Option<String> {
    group.value.as_ref().map(|value| value.value().text().into_owned())
}
