//! The jobs that a minion says it is running, in answer to `saltutil.running`.

use super::{Call, Jid, Value};

/// The job id of a `startup_states` run. The master gives it a real one only when it returns.
const STARTUP_JID: &str = "req";
/// What we and `salt` send to learn about other jobs.
const QUESTIONS: [&str; 3] = ["test.ping", "saltutil.find_job", "saltutil.running"];

#[derive(Debug, Clone)]
pub struct RunningJob {
    /// The minion's name for it, which is what a signal takes. Only that of a published job is known to the master.
    pub jid: Jid,
    pub call: Call,
    pub origin: JobOrigin,
    pub pid: Option<i64>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum JobOrigin {
    Published,
    Schedule(String),
    SaltCall,
    Startup,
}

impl RunningJob {
    /// Oldest first.
    pub fn list(answer: Value) -> Vec<Self> {
        let mut jobs: Vec<Self> = answer.items().filter(|job| job.is_map()).map(Self::read).collect();
        jobs.retain(|job| !QUESTIONS.contains(&&*job.call.function));
        jobs.sort_by_key(|job| (job.origin != JobOrigin::Startup, job.jid.clone()));
        jobs
    }

    fn read(job: Value) -> Self {
        let [jid, function, arguments, schedule_arguments, schedule, target, pid] =
            job.pick(["jid", "fun", "arg", "fun_args", "schedule", "tgt", "pid"]);
        let origin = if schedule.is_truthy() {
            JobOrigin::Schedule(schedule.text().into_owned())
        } else if jid.text() == STARTUP_JID {
            JobOrigin::Startup
        } else if target.text() == "salt-call" && arguments.is_null() {
            JobOrigin::SaltCall
        } else {
            JobOrigin::Published
        };
        let call = match origin {
            JobOrigin::Published | JobOrigin::Startup => Call::from_wire(&function.text(), arguments),
            JobOrigin::Schedule(_) => Call::from_wire(&function.text(), schedule_arguments),
            // It writes no arguments down, and a bare `state.apply` would read as the highstate.
            JobOrigin::SaltCall => Call::with_unknown_arguments(&function.text()),
        };
        Self { jid: Jid::new(jid.text()), call, origin, pid: pid.as_i64() }
    }

    /// Its id on the master, if it has one yet.
    pub fn published_jid(&self) -> Option<&Jid> {
        let is_published = self.origin == JobOrigin::Published && Jid::is_valid(&self.jid);
        is_published.then_some(&self.jid)
    }
}
