//! Summarises each state run that ends, and saves that, without holding up the console.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use tokio::task::{JoinHandle, spawn_blocking};

use super::Session;
use crate::engine::summaries::Summary;
use crate::engine::{RunId, Snapshot};
use crate::salt::secrets::Masker;
use crate::store::summaries;

/// A summary, if the run gave one, and why it could not be written, if it could not.
pub(super) type Saved = Option<(Summary, Result<(), String>)>;

/// One run at a time, so that an older summary never overwrites a newer.
#[derive(Default)]
pub(super) struct Queue {
    saving: Option<JoinHandle<Saved>>,
    /// A run ends again with each late return, and only its last end counts.
    waiting: BTreeMap<RunId, (Snapshot, Masker, PathBuf)>,
}

impl Queue {
    /// None at once if nothing is being saved. It can be cancelled without loss.
    pub async fn next(&mut self) -> Option<Saved> {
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

fn save(run: &Snapshot, masker: &Masker, dir: &Path) -> Saved {
    let summary = Summary::of(run, masker)?;
    let written = summaries::save(dir, &summary).map_err(|error| error.to_string());
    Some((summary, written))
}

impl Session {
    pub(super) fn summarise(&mut self, id: RunId) {
        let (Some(live), Some(run)) = (&self.live, self.engine.runs.get(id).filter(|run| run.runs_states())) else {
            return;
        };
        let (run, dir) = (Snapshot::of(run), live.dir.join("runs"));
        if self.engine.settings.follow_all {
            self.summarising.waiting.insert(id, (run, self.context.masker.clone(), dir));
            self.summarising.advance();
        } else {
            // A headless command has no keys to answer, and reports a problem before it reports the run.
            self.receive_summary(save(&run, &self.context.masker, &dir));
        }
    }

    pub(super) fn receive_summary(&mut self, saved: Saved) {
        let Some((summary, written)) = saved else { return };
        if let Err(why) = written {
            self.complain(format!("could not keep this run's summary: {why}"));
        }
        self.history.summaries.retain(|held| held.jid != summary.jid);
        self.history.learn([summary]);
    }

    pub(super) async fn finish_summaries(&mut self) {
        while let Some(saved) = self.summarising.next().await {
            self.receive_summary(saved);
        }
    }
}
