//! Masks a stream of events. A progress event can echo a secret of its job's call without saying what that was.

use std::collections::{BTreeMap, BTreeSet};

use super::masker::Masker;
use super::walk::calls_in;
use crate::salt::{Call, Data, Event, JobEvent};

const JOBS_REMEMBERED: usize = 1000;

pub struct EventMasker {
    masker: Masker,
    /// By job id, for the jobs whose call held a secret.
    of_jobs: BTreeMap<String, Masker>,
    /// The jobs whose call could not be read.
    unknown_jobs: BTreeSet<String>,
}

impl EventMasker {
    pub fn new(masker: Masker) -> Self {
        Self { masker, of_jobs: BTreeMap::new(), unknown_jobs: BTreeSet::new() }
    }

    /// Learns the secrets of the job that `event` starts. It is for an event that is not itself passed on.
    pub fn note(&mut self, event: &Event) {
        if let Some(JobEvent::New { jid } | JobEvent::RunnerNew { jid }) = event.job_event() {
            self.remember(jid, &calls_in(event.data.value()));
        }
    }

    /// For a job that began before the stream did.
    pub fn remember(&mut self, jid: &str, calls: &[Call]) {
        let secrets: Vec<String> = calls.iter().flat_map(|call| self.masker.secrets_of(call)).collect();
        if secrets.is_empty() {
            return;
        }
        if self.of_jobs.len() >= JOBS_REMEMBERED {
            self.of_jobs.pop_first();
        }
        self.of_jobs.insert(jid.to_owned(), self.masker.knowing(secrets));
    }

    /// Any text in this job's progress may be one of its secrets.
    pub fn remember_unknown(&mut self, jid: &str) {
        self.unknown_jobs.insert(jid.to_owned());
    }

    pub fn mask(&mut self, event: &Event) -> Event {
        let masker = match event.job_event() {
            Some(JobEvent::New { .. } | JobEvent::RunnerNew { .. }) => {
                self.note(event);
                None
            }
            // A return that names its arguments is masked by those, which keeps its SLS names readable.
            Some(JobEvent::Return { jid, .. } | JobEvent::RunnerReturn { jid }) => {
                if names_its_arguments(event) {
                    None
                } else {
                    self.of_jobs.get(jid)
                }
            }
            Some(JobEvent::Progress { jid, .. }) if self.unknown_jobs.contains(jid) => {
                return self.masker.event(&without_result(event));
            }
            Some(JobEvent::Progress { jid, .. }) => self.of_jobs.get(jid),
            None => event.step_of().and_then(|jid| self.of_jobs.get(&*jid)),
        };
        masker.unwrap_or(&self.masker).event(event)
    }
}

fn without_result(progress: &Event) -> Event {
    let hidden = Masker::everything(progress.data.get("data"));
    let mut entries = Vec::new();
    for (key, value) in progress.data.value().entries() {
        let key = key.text();
        let value = if key == "data" { hidden.value() } else { value };
        entries.push((key, value));
    }
    Event::new(progress.tag().into_owned(), Data::map(entries))
}

fn names_its_arguments(event: &Event) -> bool {
    let arguments = event.data.get("fun_args");
    arguments.is_list() && arguments.is_truthy() && !crate::salt::job::holds_trimmed(arguments)
}
