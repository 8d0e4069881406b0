//! Records a session's events to a file.

use std::path::Path;

use jiff::Timestamp;

use crate::engine::Engine;
use crate::salt::Event;
use crate::salt::secrets::Masker;
use crate::session::news::News;
use crate::store::StoreError;
use crate::store::recording::Recorder;

#[derive(Debug, thiserror::Error)]
pub enum RecordingError {
    #[error("this is a saved file, with no events to record")]
    NoMaster,
    #[error(transparent)]
    Store(#[from] StoreError),
}

#[derive(Default)]
pub struct EventRecording {
    recorder: Option<Recorder>,
    /// Why the recording has stopped, until that has been reported.
    failure: Option<String>,
}

impl EventRecording {
    pub fn start(&mut self, path: &Path, master: &str, engine: &Engine, masker: &Masker) -> Result<(), StoreError> {
        let grains = engine.fleet.minions().iter().filter_map(|minion| Some((&minion.id, minion.grains.as_ref()?)));
        let recorder = Recorder::create(path, master, grains, masker)?;
        let recorder = self.recorder.insert(recorder);
        for run in engine.runs.active() {
            let Some(call) = &run.call else { continue };
            for jid in &run.jids {
                recorder.expect_job(jid, call);
            }
        }
        Ok(())
    }

    pub fn is_on(&self) -> bool {
        self.recorder.is_some()
    }

    pub fn write(&mut self, now: Timestamp, event: &Event) {
        self.attempt(|recorder| recorder.write(now, event));
    }

    /// Gives news if the recording has failed since the last flush.
    pub fn flush(&mut self) -> Option<News> {
        self.attempt(Recorder::flush);
        self.failure.take().map(|why| News::problem(format!("the recording has stopped: {why}")))
    }

    pub fn stop(&mut self) -> Option<News> {
        let news = self.flush();
        self.recorder = None;
        news
    }

    fn attempt<E: ToString>(&mut self, write: impl FnOnce(&mut Recorder) -> Result<(), E>) {
        if let Some(Err(error)) = self.recorder.as_mut().map(write) {
            self.recorder = None;
            self.failure = Some(error.to_string());
        }
    }
}
