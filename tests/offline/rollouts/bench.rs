//! An engine with the test as its session, its master and its clock.

use std::time::Duration;

use jiff::Timestamp;
use saltdeck::data;
use saltdeck::engine::journal::Entry;
use saltdeck::engine::pace::{Pace, Size, StepWords};
use saltdeck::engine::{Effect, Engine, Link, Order, Run, RunId, Sent, Settings};
use saltdeck::salt::{Data, Event, Jid, Job, JobRecord, MinionId, Return};
use serde_json::{Value, json};

pub use crate::faults::driver::{Launch, apply, ids, plan, retry, send, statuses, stop};

pub struct Bench {
    pub engine: Engine,
    pub id: RunId,
    pub orders: Vec<Order>,
    pub journal: Vec<Entry>,
    /// The master's answer to the next publish, in place of taking it.
    pub answer: Option<Sent>,
    pub cache: Vec<(Jid, Return)>,
}

pub fn pace(shape: &str, max_failures: usize) -> Pace {
    Pace { shape: shape.parse().unwrap(), max_failures: Size::Count(max_failures), ..Pace::default() }
}

pub fn states(result: impl Into<Value>) -> Value {
    let state = json!({"result": result.into(), "comment": "said", "changes": {}, "__run_num__": 0, "__id__": "x",
        "start_time": "03:00:01.000000", "duration": 1000});
    json!({"test_|-x_|-x_|-nop": state})
}

/// The minions are `a`, `b`, `c`…
pub fn letters(count: usize) -> Vec<MinionId> {
    ('a'..='z').take(count).map(|letter| MinionId::new(letter.to_string())).collect()
}

impl Bench {
    pub fn new() -> Self {
        let settings = Settings {
            user: "ops".to_owned(),
            nodegroups: Default::default(),
            timeout: Duration::from_secs(5),
            gather_timeout: Duration::from_secs(10),
            syndic_wait: None,
            follow_all: true,
            progress_minions: 2,
            history_bytes: 1 << 20,
            event_log_bytes: 1 << 16,
        };
        let mut engine = Engine::new(settings, Link::Live, "2026-01-01T00:00:00Z".parse::<Timestamp>().unwrap());
        engine.on_keys(&letters(26), Vec::new());
        Self { engine, id: RunId::default(), orders: Vec::new(), journal: Vec::new(), answer: None, cache: Vec::new() }
    }

    pub fn rolling(minions: usize, pace: Pace) -> Self {
        let mut bench = Self::new();
        bench.launch(minions, pace);
        bench
    }

    pub fn launch(&mut self, minions: usize, pace: Pace) {
        self.id = Launch { pace, ..plan(apply("web"), &letters(minions)) }.send(&mut self.engine);
        self.settle();
    }

    pub fn act(&mut self, action: impl FnOnce(&mut Engine, RunId)) {
        action(&mut self.engine, self.id);
        self.settle();
    }

    pub fn settle(&mut self) {
        loop {
            self.engine.settle();
            let effects = self.engine.take_effects();
            if effects.is_empty() {
                return;
            }
            effects.into_iter().for_each(|effect| self.carry_out(effect));
        }
    }

    fn carry_out(&mut self, effect: Effect) {
        match effect {
            Effect::Record(_, entry) => self.journal.push(entry),
            Effect::Publish(order) => {
                let written = |entry: &Entry| matches!(entry, Entry::Send { jid, .. } if *jid == order.jid);
                assert!(!order.call.runs_states() || self.journal.iter().any(written), "sent before it was written");
                let taken = Sent::Accepted { jid: Some(order.jid.clone()), minions: targets(&order), missing: vec![] };
                self.engine.on_published(&order.jid, self.answer.take().unwrap_or(taken));
                self.orders.push(order);
            }
            Effect::ReadJob { jid, .. } => {
                let returns: Vec<_> =
                    self.cache.iter().filter(|(of, _)| *of == jid).map(|(_, it)| it.clone()).collect();
                let job = Job { jid: Some(jid.clone()), call: Some(apply("web")), ..Job::default() };
                self.engine.on_cached(&jid, Ok((!returns.is_empty()).then_some(JobRecord { job, returns })));
            }
            Effect::ReadReturn { jid, minion } => {
                let found = self.cache.iter().find(|(of, answer)| *of == jid && answer.minion == minion);
                self.engine.on_whole_return(&jid, &minion, found.map(|(_, it)| it.clone()).ok_or("absent".into()));
            }
            _ => {}
        }
    }

    pub fn wait(&mut self, seconds: u64) {
        for _ in 0..seconds {
            self.engine.set_time(self.engine.now() + Duration::from_secs(1));
            self.engine.tick();
            self.settle();
        }
    }

    pub fn fire(&mut self, tag: String, data: Value) {
        self.engine.ingest(&Event::new(tag, Data::of(&data)));
        self.settle();
    }

    /// The latest job with that function that `minion` was sent.
    pub fn order(&self, minion: &str, function: &str) -> &Order {
        let is_it = |order: &&Order| order.call.function == function && targets(order).contains(&MinionId::new(minion));
        self.orders.iter().rfind(is_it).unwrap_or_else(|| panic!("{minion} was not sent {function}"))
    }

    pub fn reply(&mut self, minion: &str, function: &str, value: Value) {
        let Order { jid, call, .. } = self.order(minion, function);
        let data = json!({"id": minion, "fun": function, "fun_args": call.to_wire(), "return": value, "retcode": 0});
        self.fire(format!("salt/job/{jid}/ret/{minion}"), data);
    }

    /// A lower-case letter returns well, an upper-case one fails, and `.` lets a minute pass.
    pub fn play(&mut self, script: &str) {
        for letter in script.chars() {
            match letter {
                '.' => self.wait(60),
                _ => self.reply(&letter.to_lowercase().to_string(), "state.apply", states(letter.is_lowercase())),
            }
        }
    }

    /// A return that reaches the job cache and not the bus.
    pub fn store(&mut self, minion: &str, function: &str, value: Value) {
        self.cache.push((self.order(minion, function).jid.clone(), Return::new(MinionId::new(minion), data!(value))));
    }

    /// Each job's minions, as in `a bc def`.
    pub fn sent(&self, function: &str) -> String {
        let jobs = self.orders.iter().filter(|order| order.call.function == function);
        jobs.map(|order| targets(order).iter().map(|id| &**id).collect::<String>()).collect::<Vec<_>>().join(" ")
    }

    pub fn waves(&self) -> String {
        self.sent("state.apply")
    }

    pub fn run(&self) -> &Run {
        self.engine.runs.get(self.id).unwrap()
    }

    pub fn statuses(&self) -> String {
        statuses(self.run())
    }
}

fn targets(order: &Order) -> Vec<MinionId> {
    order.target.target.value().strings().map(MinionId::new).collect()
}

pub fn health_call(words: &[&str]) -> StepWords {
    StepWords { health: words.iter().map(|word| (*word).to_owned()).collect(), ..StepWords::default() }
}
