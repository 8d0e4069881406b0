//! The events of runners and orchestrations.

use crate::engine::router::Engine;
use crate::engine::runs::held::Owner;
use crate::engine::runs::orchestration::{self, MASTER};
use crate::engine::runs::run::Run;
use crate::engine::runs::steps::Announced;
use crate::salt::{Call, Client, Event, Jid, JobEvent, MinionId, Return};

const MOST_STEPS: usize = 1_000;

impl Engine {
    /// Takes the master's answer to a runner of ours, which has no job id if it did not start.
    pub fn on_runner_started(&mut self, call: &Call, jid: Option<&Jid>) {
        if let Some(jid) = jid.filter(|jid| self.runs.by_jid(jid).is_none()) {
            let call = call.as_job_of(Client::Runner);
            let user = self.settings.user.clone();
            orchestration::add_runner(&mut self.runs, jid, call, user, self.uplink.now);
        }
        let (notes, early_events) = self.starting.answered(call);
        if let Some(run) = jid.and_then(|jid| self.runs.by_jid_mut(jid)) {
            for note in notes {
                run.note(note);
            }
        }
        for (jid, event) in early_events {
            self.on_runner_event(&jid, &event);
        }
    }

    pub(super) fn on_runner_event(&mut self, jid: &Jid, event: &Event) {
        let kind = event.job_event();
        let data = event.data.value();
        let now = self.now();
        let [fun, arguments, user] = data.pick(["fun", "fun_args", "user"]);
        let call = fun.as_str().map(|function| Call::from_runner(&function, arguments));
        // Only an orchestration announces steps, so these events reveal one that began before we connected.
        let known = call.clone().unwrap_or_else(|| Call::new("runner.state.orchestrate"));
        let announcer = kind.is_none().then(|| orchestration::announcer(&mut self.runs, jid)).flatten();
        let id = match announcer.map(Owner::Run).or(self.runs.owner(jid)) {
            Some(Owner::Run(id)) => id,
            None if self.settings.follow_all && known.runs_states() => {
                let user = user.as_str().unwrap_or_default().into_owned();
                orchestration::add_runner(&mut self.runs, jid, known.clone(), user, now)
            }
            None => return self.starting.hold(jid, event),
            _ => return,
        };
        let open = |run: &&mut Run| run.master.is_none() && (run.is_runner() || run.call.is_none());
        let Some(run) = self.runs.get_mut(id).filter(open) else { return };
        run.call = call.or(run.call.take()).or(Some(known));
        run.revision += 1;
        let given =
            arguments.items().last().and_then(|keywords| Jid::parse(&keywords.get("orchestration_jid").as_str()?));
        run.announces_as = run.announces_as.take().or(given).or(kind.is_none().then(|| jid.clone()));
        match kind {
            None if run.steps.len() < MOST_STEPS => run.steps.push(Announced::read(data)),
            Some(JobEvent::RunnerReturn { .. }) => {
                let answer = Return::from_envelope(MinionId::new(MASTER), &event.data);
                if answer.is_trimmed() && !self.uplink.is_offline() {
                    // The master caches a runner's return before it fires the event, so one look is enough.
                    let read = self.uplink.read_job(jid);
                    read.trimmed = if read.must_repeat { None } else { Some(answer) };
                    return;
                }
                self.land(id, jid, &answer);
                let slots = self.runs.get_mut(id).into_iter().flat_map(|run| run.slots.values_mut());
                for slot in slots {
                    slot.heard = now;
                }
            }
            _ => {}
        }
    }
}
