//! Records a session's events to a file.

use std::path::Path;

use super::Session;
use crate::salt::Event;
use crate::store::recording::Recorder;

impl Session {
    pub fn start_recording(&mut self, path: &Path) -> Result<(), String> {
        if self.live.is_none() {
            return Err("this is a saved file, with no events to record".to_owned());
        }
        let minions = self.engine.fleet.minions().iter();
        let fleet = minions.filter_map(|minion| Some((&minion.id, minion.grains.as_ref()?)));
        let recorder = Recorder::create(path, &self.label.name, fleet, &self.context.masker);
        let recorder = self.recorder.insert(recorder.map_err(|error| error.to_string())?);
        for run in self.engine.runs.active() {
            run.jids.iter().zip(run.call.iter().cycle()).for_each(|(jid, call)| recorder.expect_job(jid, call));
        }
        Ok(())
    }

    pub fn stop_recording(&mut self) {
        self.flush_recording();
        self.recorder = None;
    }

    pub fn is_recording(&self) -> bool {
        self.recorder.is_some()
    }

    pub(super) fn record_event(&mut self, event: &Event) {
        let now = self.engine.now();
        self.with_recorder(|recorder| recorder.write(now, event));
    }

    pub(super) fn flush_recording(&mut self) {
        self.with_recorder(Recorder::flush);
    }

    fn with_recorder<E: std::fmt::Display>(&mut self, write: impl FnOnce(&mut Recorder) -> Result<(), E>) {
        if let Some(Err(error)) = self.recorder.as_mut().map(write) {
            self.recorder = None;
            self.complain(format!("the recording has stopped: {error}"));
        }
    }
}
