//! Tables and counts of the fleet's cached grains.

use unicode_width::UnicodeWidthStr;

use super::csv::CsvTable;
use super::words::folded;
use crate::engine::{GrainGroup, Minion};
use crate::salt::secrets::Masker;
use crate::salt::text::clean_line;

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
        let shown = |cell: &Option<String>| clean_line(cell.as_deref().unwrap_or("-")).into_owned();
        let mut rows: Vec<Vec<String>> = self.0.iter().map(|row| row.iter().map(shown).collect()).collect();
        rows.iter_mut().take(1).flatten().for_each(|name| *name = name.to_uppercase());
        let widest = |at: usize| rows.iter().map(|row| row[at].width()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(widest).collect();
        let line = |row: &Vec<String>| {
            let padded =
                row.iter().zip(&widths).map(|(cell, width)| cell.clone() + &" ".repeat(width + 2 - cell.width()));
            padded.collect::<String>().trim_end().to_owned() + "\n"
        };
        rows.iter().map(line).collect()
    }
}

/// None for the minions that lack the grain.
pub fn group_value(group: &GrainGroup) -> Option<String> {
    group.value.as_ref().map(|value| value.value().text().into_owned())
}
