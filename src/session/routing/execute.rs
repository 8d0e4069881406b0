//! Routes each of the console's commands to the part that carries it out.

use std::path::Path;

use super::state::Session;
use crate::engine::RenderedSteps;
use crate::engine::rollout::reasons::StopReason;
use crate::salt::Jid;
use crate::session::command::{Command, TerminalRequest};
use crate::session::disk::changes;
use crate::session::disk::recording::RecordingError;
use crate::session::news::News;
use crate::store::recall::Recall;

impl Session {
    /// Starts what `command` asks for, and waits for nothing. Only a request to the terminal is handed back.
    pub fn execute(&mut self, command: Command) -> Option<TerminalRequest> {
        match command {
            Command::Ping(ticket, target) => {
                if let Err(why) = self.pings.start(ticket, &target, &mut self.engine) {
                    self.news.push(News::Pinged(ticket, Err(why)));
                }
            }
            Command::CancelPing(ticket) => self.pings.cancel(ticket, &mut self.engine),
            Command::RenderSteps(ticket, call) => self.with_context(|context| async move {
                let rendered = context.gate.call_runner(&call).await.ok();
                Some(News::StepsRendered(ticket, RenderedSteps::read(rendered.as_ref())))
            }),
            Command::Send(confirmed) => match self.engine.send(&confirmed) {
                Ok(run) => self.news.extend(run.map(News::Launched)),
                Err(refusal) => self.news.push(News::failed(refusal)),
            },
            Command::Resume { unfinished, confirmed } => {
                let resumed = self.resume(*unfinished, &confirmed);
                self.news.push(resumed.map_or_else(News::failed, News::Launched));
            }
            Command::Discard(unfinished) => self.discard(*unfinished),
            Command::Abort(run) => self.engine.abort(run, StopReason::Aborted),
            Command::Hold { run, held } => self.engine.set_held(run, held),

            Command::Watch(run) => self.engine.runs.watched = Some(run),
            Command::OpenJob(jid) => self.open_job(&jid),
            Command::ListJobs => self.list_jobs(),
            Command::Survey(jids) => self.survey(jids),
            Command::LoadHistory => self.load_history(),
            Command::RefreshStatus => {
                if let Some(live) = &self.live {
                    live.history.refresh();
                }
            }
            Command::FindEntries(query) => {
                if let Some(live) = &self.live {
                    live.history.search(query);
                }
            }
            Command::LoadTypedLines => {
                let lines = Recall::load(&changes::typed_lines_file(&self.setup));
                self.news.push(lines.map_or_else(News::problem, News::TypedLines));
            }
            Command::FindUnfinished => self.look_for_unfinished(),
            Command::Ask(task) => self.with_context(|context| async {
                (task.start)(context).await;
                Some(News::Answered)
            }),
            Command::FollowPillarTargets(targets) => self.follow_pillar_targets(&targets),
            Command::RefreshGrains(minions) => self.refresh_grains(minions),

            Command::Save(change) => {
                let mutes_file = self.live.as_ref().map(|live| live.mutes_file());
                let started = changes::save(&mut self.files, change, self.setup.clone(), mutes_file, self.engine.now());
                self.news.extend(started.err().map(News::failed));
            }
            Command::StartRecording(path) => {
                let started = self.start_recording(&path);
                self.news.push(started.map_or_else(News::failed, |()| News::Recording(path)));
            }
            Command::StopRecording => self.stop_recording(),

            Command::Seek(by) => self.seek(by),
            Command::SetPaused(paused) => {
                if let Some(replay) = &mut self.replay {
                    replay.paused = paused;
                }
            }
            Command::SetSpeed(speed) => {
                if let Some(replay) = &mut self.replay {
                    replay.speed = speed;
                }
            }

            Command::Terminal(request) => return Some(request),
        }
        None
    }

    pub fn start_recording(&mut self, path: &Path) -> Result<(), RecordingError> {
        if self.live.is_none() {
            return Err(RecordingError::NoMaster);
        }
        Ok(self.recording.start(path, &self.label.name, &self.engine, &self.setup.masker)?)
    }

    pub fn stop_recording(&mut self) {
        self.news.extend(self.recording.stop());
    }

    /// Loads what the console shows of the past, in the background.
    pub fn load_history(&mut self) {
        if let Some(live) = &mut self.live
            && let Some(task) = live.history.start()
        {
            live.tasks.spawn(|_, _| task);
        }
        self.list_jobs();
    }

    pub fn list_jobs(&mut self) {
        if let Some(live) = &mut self.live {
            self.history.list_jobs(&mut live.tasks, self.setup.config.limits.jobs_listed);
        }
    }

    pub fn survey(&mut self, jids: impl IntoIterator<Item = Jid>) {
        if let Some(live) = &mut self.live {
            self.history.survey(&mut live.tasks, jids.into_iter().collect());
        }
    }
}
