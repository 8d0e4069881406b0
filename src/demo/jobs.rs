//! A job, its answers, and the events that carry them.

use serde::Serialize;

use super::pack::Map;
use crate::salt::{Call, Data, Jid, MinionId};

pub struct DemoJob {
    pub jid: Jid,
    pub call: Call,
    /// The arguments as they were sent.
    pub arg: Data,
    pub target: Data,
    pub target_type: String,
    pub user: String,
}

impl DemoJob {
    /// A job of the demo's own, to every minion.
    pub fn for_all(jid: Jid, call: Call, user: &str) -> Self {
        Self { jid, arg: call.to_wire(), call, target: Data::of("*"), target_type: "glob".into(), user: user.into() }
    }

    /// The fields that its `new` event, its cached load and `saltutil.find_job` share.
    pub fn load(&self) -> Map {
        let mut load = Map::new();
        load.text("jid", &self.jid).text("fun", &self.call.function).value("arg", self.arg.value());
        load.value("tgt", self.target.value()).text("tgt_type", &self.target_type).text("user", &self.user);
        load
    }
}

/// A jid as Salt shows its time.
pub fn start_time(jid: &Jid) -> String {
    jid.time().map(|time| time.strftime("%Y, %b %d %H:%M:%S%.6f").to_string()).unwrap_or_default()
}

pub struct DemoAnswer {
    pub value: Data,
    pub retcode: i32,
}

impl DemoAnswer {
    pub fn of(value: &(impl Serialize + ?Sized)) -> Self {
        Data::of(value).into()
    }

    pub fn failed(value: &(impl Serialize + ?Sized)) -> Self {
        Self { value: Data::of(value), retcode: 1 }
    }

    pub fn missing_argument(function: &str, name: &str) -> Self {
        let short = function.rsplit('.').next().unwrap_or(function);
        let problem = format!("{short}() missing 1 required positional argument: '{name}'");
        Self::failed(&format!("Passed invalid arguments to {function}: {problem}"))
    }

    pub fn envelope(&self) -> Map {
        let mut envelope = Map::new();
        envelope.value("return", self.value.value()).put("retcode", self.retcode).put("success", self.retcode == 0);
        envelope
    }
}

impl From<Data> for DemoAnswer {
    fn from(value: Data) -> Self {
        Self { value, retcode: 0 }
    }
}

pub fn progress_event(jid: &str, minion: &str, number: usize, data: &Map) -> (String, Map) {
    let tag = format!("salt/job/{jid}/prog/{minion}/{number}");
    let mut event = Map::new();
    event.text("id", minion).text("tag", &tag).map("data", data).text("cmd", "_minion_event").text("jid", jid);
    (tag, event)
}

pub fn return_event(job: &DemoJob, minion: &str, answer: &DemoAnswer) -> (String, Map) {
    let mut event = answer.envelope();
    event.text("cmd", "_return").text("id", minion).text("jid", &job.jid).text("fun", &job.call.function);
    event.value("fun_args", job.arg.value()).text("user", &job.user);
    if job.call.runs_states() {
        event.text("out", "highstate");
    }
    (format!("salt/job/{}/ret/{minion}", job.jid), event)
}

/// A publish with a good key, as the master received it.
#[derive(Debug, Clone)]
pub struct Publish {
    pub jid: Jid,
    pub call: Call,
    /// Whom the master expected to answer.
    pub minions: Vec<MinionId>,
    /// Those that were up, and so ran it.
    pub ran: Vec<MinionId>,
}
