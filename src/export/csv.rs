//! One row for each state of each minion, for a spreadsheet.

use std::borrow::Cow;
use std::io::{self, Write};

use super::DIFF_WARNING;
use crate::document::written;
use crate::engine::Run;
use crate::engine::results::Outcome;
use crate::salt::secrets::Masker;
use crate::salt::text::clean;

const COLUMNS: [&str; 9] =
    ["minion", "status", "state", "function", "name", "outcome", "duration_ms", "comment", "changes"];

pub fn csv(run: &Run, masker: &Masker) -> String {
    written(|out| write_csv(out, run, masker))
}

/// A minion without states has one row, with its return as the comment. A failed health check has a row too. Notes
/// come last, with the status `note`.
pub fn write_csv(out: &mut impl Write, run: &Run, masker: &Masker) -> io::Result<()> {
    let of_run = run.masker(masker);
    let mut table = CsvTable::new(out);
    let mut row = |cells: [&str; COLUMNS.len()]| table.row(cells);
    row(COLUMNS)?;
    let mut has_changes = false;
    for (minion, status) in run.statuses() {
        let states = run.results.states(minion);
        if states.len() == 0 {
            let returned = run.masked_return(minion, &of_run).map(|value| value.value().text().into_owned());
            row([minion, status.name(), "", "", "", "", "", &returned.unwrap_or_default(), ""])?;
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
            ])?;
        }
        if let Some(check) = run.failed_check(minion) {
            row([minion, status.name(), "(health check)", "", "", "failed", "", &of_run.text(&check.reason), ""])?;
        }
    }
    for note in super::notes::of_run(run).iter().map(String::as_str).chain(has_changes.then_some(DIFF_WARNING)) {
        row(["", "note", "", "", "", "", "", &of_run.text(note), ""])?;
    }
    table.finish()
}

pub struct CsvTable<W: Write>(csv::Writer<W>);

impl<W: Write> CsvTable<W> {
    pub fn new(out: W) -> Self {
        // Quoted throughout, so that a reader set to semicolons cannot start a cell in the middle of a minion's text.
        Self(csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(out))
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) -> io::Result<()> {
        // The kind of the error tells a closed pipe from a full disk, and the crate's own conversion loses it.
        let with_kind = |error: csv::Error| match error.kind() {
            csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
            _ => io::Error::other(error),
        };
        for text in cells {
            self.0.write_field(cell(text.as_ref()).as_bytes()).map_err(with_kind)?;
        }
        self.0.write_record(None::<&[u8]>).map_err(with_kind)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// A leading apostrophe makes a spreadsheet take the cell as text.
fn cell(text: &str) -> Cow<'_, str> {
    let text = clean(text);
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula { format!("'{text}").into() } else { text }
}
