//! Summarises each state run that ends, and saves that, without holding up the console.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use tokio::task::{JoinHandle, spawn_blocking};

use crate::engine::summaries::Summary;
use crate::engine::{RunId, Snapshot};
use crate::salt::secrets::Masker;
use crate::store::summaries;

/// A summary, if the run gave one, and why it could not be written, if it could not.
pub(super) type SavedSummary = Option<(Summary, Result<(), String>)>;

/// One run at a time, so that an older summary never overwrites a newer.
#[derive(Default)]
pub(super) struct SummaryQueue {
    saving: Option<JoinHandle<SavedSummary>>,
    /// A run ends again with each late return, and only its last end counts.
    waiting: BTreeMap<RunId, (Snapshot, Masker, PathBuf)>,
}

impl SummaryQueue {
    pub fn push(&mut self, id: RunId, run: Snapshot, masker: Masker, dir: PathBuf) {
        self.waiting.insert(id, (run, masker, dir));
        self.advance();
    }

    /// None at once if nothing is being saved. It can be cancelled without loss.
    pub async fn next(&mut self) -> Option<SavedSummary> {
        let saved = self.saving.as_mut()?.await;
        self.saving = None;
        self.advance();
        Some(saved.ok().flatten())
    }

    fn advance(&mut self) {
        if self.saving.is_none() {
            self.saving = self
                .waiting
                .pop_first()
                .map(|(_, (run, masker, dir))| spawn_blocking(move || save(&run, &masker, &dir)));
        }
    }
}

fn save(run: &Snapshot, masker: &Masker, dir: &Path) -> SavedSummary {
    let summary = Summary::of(run, masker)?;
    let written = summaries::save(dir, &summary).map_err(|error| error.to_string());
    Some((summary, written))
}
