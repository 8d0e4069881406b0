//! One row for each state of each minion, for a spreadsheet.

use super::DIFF_WARNING;
use crate::engine::Run;
use crate::engine::results::Outcome;
use crate::salt::secrets::Masker;
use crate::salt::text::clean;

const COLUMNS: [&str; 9] =
    ["minion", "status", "state", "function", "name", "outcome", "duration_ms", "comment", "changes"];

/// A minion without states has one row, with its return as the comment. A failed health check has a row too. Notes
/// come last, with the status `note`.
pub fn csv(run: &Run, masker: &Masker) -> String {
    let of_run = run.masker(masker);
    let mut table = CsvTable::default();
    let mut row = |cells: [&str; COLUMNS.len()]| table.row(cells);
    row(COLUMNS);
    let mut has_changes = false;
    for (minion, status) in run.statuses() {
        let states = run.results.states(minion);
        if states.len() == 0 {
            let returned = run.masked_return(minion, &of_run).map(|value| value.value().text().into_owned());
            row([minion, status.name(), "", "", "", "", "", &returned.unwrap_or_default(), ""]);
        }
        for state in states {
            let changes = state.changes.is_truthy().then(|| of_run.value(state.changes).value().text().into_owned());
            has_changes |= changes.is_some();
            let outcome = match state.outcome {
                Outcome::Failed => "failed",
                Outcome::Blocked => "blocked",
                Outcome::Changed => "changed",
                Outcome::Unchanged => "unchanged",
            };
            let duration = state.duration_ms.map(|duration| duration.to_string()).unwrap_or_default();
            let texts = [state.id.into(), state.name.get(), state.comment.get()];
            let [id, name, comment] = texts.each_ref().map(|text| of_run.text(text));
            row([
                minion,
                status.name(),
                &id,
                state.function,
                &name,
                outcome,
                &duration,
                &comment,
                &changes.unwrap_or_default(),
            ]);
        }
        if let Some(check) = run.failed_check(minion) {
            row([minion, status.name(), "(health check)", "", "", "failed", "", &of_run.text(&check.reason), ""]);
        }
    }
    for note in super::notes::of_run(run).iter().map(String::as_str).chain(has_changes.then_some(DIFF_WARNING)) {
        row(["", "note", "", "", "", "", "", &of_run.text(note), ""]);
    }
    table.into_text()
}

pub struct CsvTable(csv::Writer<Vec<u8>>);

impl Default for CsvTable {
    fn default() -> Self {
        // Quoted throughout, so that a reader set to semicolons cannot start a cell in the middle of a minion's text.
        Self(csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::new()))
    }
}

impl CsvTable {
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        // Writing to memory does not fail.
        let _ = self.0.write_record(cells.into_iter().map(|text| cell(text.as_ref())));
    }

    pub fn into_text(self) -> String {
        String::from_utf8_lossy(&self.0.into_inner().unwrap_or_default()).into_owned()
    }
}

/// A leading apostrophe makes a spreadsheet take the cell as text.
fn cell(text: &str) -> String {
    let text = clean(text);
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula { format!("'{text}") } else { text.into_owned() }
}
