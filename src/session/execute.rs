//! Routes each of the console's commands to the part that carries it out.

use super::command::{Command, TerminalRequest, Ticket};
use super::inspect::SessionSnapshot;
use super::news::News;
use super::page_request::PageRequest;
use super::{Session, files, inspect};
use crate::engine::checks::EvidenceGap;
use crate::engine::rollout::reasons::StopReason;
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
            Command::Send(confirmed) => match self.engine.send(&confirmed) {
                Ok(run) => self.news.extend(run.map(News::Launched)),
                Err(refusal) => self.news.push(News::Failed(refusal.to_string())),
            },
            Command::Resume { unfinished, confirmed } => {
                let resumed = self.resume(*unfinished, &confirmed);
                self.news.push(resumed.map_or_else(News::Failed, News::Launched));
            }
            Command::Discard(unfinished) => self.discard(*unfinished),
            Command::Abort(run) => self.engine.abort(run, StopReason::Aborted),
            Command::Hold { run, held } => self.engine.set_held(run, held),

            Command::Watch(run) => self.engine.runs.watched = Some(run),
            Command::OpenJob(jid) => self.open_job(&jid),
            Command::ListJobs => self.list_jobs(),
            Command::Survey(jids) => self.survey(jids),
            Command::LoadHistory => self.load_history(),
            Command::LoadTypedLines => {
                let lines = Recall::load(&files::typed_lines_file(&self.context));
                self.news.push(lines.map_or_else(News::problem, News::TypedLines));
            }
            Command::FindUnfinished => self.look_for_unfinished(),
            Command::FetchPage(ticket, request) => self.fetch_page(ticket, request),
            Command::FetchReactors => {
                self.with_handle(|handle| async move { Some(News::Reactors(inspect::reactor_watch(&handle).await)) });
            }
            Command::FetchStates { saltenv } => self.fetch_states(saltenv),
            Command::FetchFunctions { among } => self.fetch_functions(&among),
            Command::FetchFunctionDoc { function, among } => self.fetch_function_doc(function, &among),
            Command::FetchPillarKeys(path) => self.fetch_pillar_keys(path),
            Command::FollowPillarTargets(targets) => self.follow_pillar_targets(&targets),
            Command::RefreshGrains(minions) => self.refresh_grains(minions),

            Command::Save(change) => {
                let mutes_file = self.live.as_ref().map(|live| live.mutes_file());
                let started = files::save(&mut self.files, change, self.context.clone(), mutes_file, self.engine.now());
                self.news.extend(started.err().map(News::Failed));
            }
            Command::StartRecording(path) => {
                let started = self.start_recording(&path);
                self.news.push(started.map_or_else(News::Failed, |()| News::Recording(path)));
            }
            Command::StopRecording => self.stop_recording(),

            Command::Seek(by) => self.seek(by),
            Command::SetPaused(paused) => self.replay.iter_mut().for_each(|replay| replay.paused = paused),
            Command::SetSpeed(speed) => self.replay.iter_mut().for_each(|replay| replay.speed = speed),

            Command::Terminal(request) => return Some(request),
        }
        None
    }

    /// A copy of what doctor and the pages need to know.
    pub fn snapshot(&self) -> SessionSnapshot {
        SessionSnapshot::new(&self.engine, self.context.clone(), self.live.as_ref().map(|live| live.dir.join("runs")))
    }

    /// [`News::Page`] follows, with the same `ticket`.
    fn fetch_page(&mut self, ticket: Ticket, request: PageRequest) {
        if self.live.is_none() {
            return self.news.push(News::Page(ticket, Err(EvidenceGap::NoMaster)));
        }
        let known = self.snapshot();
        self.with_handle(
            |handle| async move { Some(News::Page(ticket, inspect::fetch(&handle, &known, request).await)) },
        );
    }
}
