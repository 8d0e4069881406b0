//! Feeds the reference model and the real collector the same random story. The real one may be less sure than the
//! model, and never greener. Where all was read, they are equal.

mod cache;
mod members;
mod model;

use std::fs;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use saltdeck::data;
use saltdeck::history::MinionVerdict;
use saltdeck::salt::{Data, Jid};

use self::cache::{Cache, set_date};
use self::model::{Ending, Outcome};

const MINIONS: [&str; 2] = ["db", "web"];
/// Each scope with its states. The last is in no highstate, and `a` is a run of that state alone.
const SCOPES: [(&str, &[&str]); 5] =
    [("highstate", &["a", "b", "c"]), ("w", &["a", "b"]), ("m", &["c"]), ("a", &["a"]), ("x", &["x"])];
const HOUR: i64 = 3600;
const YEAR: i64 = 365 * 24 * HOUR;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Manner {
    Published,
    /// Its job id is from this many seconds before it ran, or after.
    Queued(i64),
    ChosenId(i64),
    Scheduled,
    /// Its job id is from the minion's clock, which is this many seconds ahead.
    ScheduledWithReturner(i64),
    BesidePing,
    /// `state.soft_kill` ended it after this many states.
    Stopped(usize),
    Lost,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Damage {
    NoLoad,
    EmptyLoad,
    NoReturn,
    CutReturn,
}

#[derive(Debug, Clone)]
enum Step {
    Run {
        minion: usize,
        scope: usize,
        is_preview: bool,
        outcomes: Vec<Outcome>,
        manner: Manner,
        damage: Option<Damage>,
    },
    Ping {
        minion: usize,
        is_answered: bool,
    },
    /// Puts one damaged job right, so that jobs arrive in any order.
    Repair(usize),
    Wipe,
    /// One new process reads the job cache, with its clock this many seconds ahead.
    Status(i64),
    /// The master's own clock goes two hours ahead, and at the next such step comes back.
    MoveClock,
}

fn steps() -> impl Strategy<Value = Step> {
    let outcome = prop_oneof![5 => Just(Outcome::Passed), 1 => Just(Outcome::Failed), 1 => Just(Outcome::WouldChange)];
    let manner = prop_oneof![
        4 => Just(Manner::Published),
        3 => Just(Manner::Scheduled),
        2 => (1..600i64).prop_map(Manner::Queued),
        1 => select(vec![2 * HOUR, YEAR]).prop_map(Manner::ChosenId),
        1 => select(vec![-YEAR, -300, 300, YEAR]).prop_map(Manner::ScheduledWithReturner),
        1 => Just(Manner::BesidePing),
        1 => (0..3usize).prop_map(Manner::Stopped),
        1 => Just(Manner::Lost),
    ];
    let damage = select(vec![Damage::NoLoad, Damage::EmptyLoad, Damage::NoReturn, Damage::CutReturn]);
    let run = (
        (0..MINIONS.len(), select(vec![0, 0, 0, 0, 1, 1, 2, 3, 4]), prop::bool::weighted(0.15)),
        (prop::collection::vec(outcome, 3), manner, prop::option::weighted(0.15, damage)),
    );
    prop_oneof![
        24 => run.prop_map(|((minion, scope, is_preview), (outcomes, manner, damage))| {
            Step::Run { minion, scope, is_preview, outcomes, manner, damage }
        }),
        3 => (0..MINIONS.len(), any::<bool>()).prop_map(|(minion, is_answered)| Step::Ping { minion, is_answered }),
        4 => (0..8usize).prop_map(Step::Repair),
        1 => Just(Step::Wipe),
        10 => select(vec![0, 0, 0, 0, 0, 0, 2 * HOUR, YEAR, -2 * HOUR]).prop_map(Step::Status),
        1 => Just(Step::MoveClock),
    ]
}

/// A file that is missing or damaged for now.
struct Damaged {
    file: PathBuf,
    bytes: Vec<u8>,
    written: Timestamp,
    minion: usize,
    run: usize,
}

struct Story {
    cache: Cache,
    model: [model::Minion; 2],
    /// By the master's clock.
    now: Timestamp,
    clock_steps: u32,
    damaged: Vec<Damaged>,
    /// The runs that the collector has had no chance to read yet.
    unread: Vec<(usize, usize)>,
    /// Something happened that leaves the collector less sure for good.
    has_lasting_doubt: bool,
}

fn seconds(count: i64) -> SignedDuration {
    SignedDuration::from_secs(count)
}

fn sls_of(state: &str) -> &'static str {
    match state {
        "a" | "b" => "w",
        "c" => "m",
        _ => "x",
    }
}

fn returned(results: &[(&str, Outcome)]) -> Data {
    let mut states = Vec::new();
    for (number, &(id, outcome)) in results.iter().enumerate() {
        let result = (outcome != Outcome::WouldChange).then_some(outcome == Outcome::Passed);
        let fields = data!({
            "__id__": id, "__sls__": sls_of(id), "__run_num__": number, "name": id, "result": result, "comment": "said",
            "changes": {}, "duration": 5,
        });
        states.push((format!("cmd_|-{id}_|-{id}_|-run"), fields));
    }
    Data::map(states.iter().map(|(key, fields)| (key, fields.value())))
}

fn call_of(scope: &str, is_preview: bool) -> (&'static str, Data) {
    let (function, mut words) = match scope {
        "highstate" => ("state.apply", vec![]),
        "a" => ("state.sls_id", vec!["a", "w"]),
        sls => ("state.apply", vec![sls]),
    };
    words.extend(is_preview.then_some("test=True"));
    (function, Data::of(&words))
}

impl Story {
    fn new() -> Self {
        let mut story = Self {
            cache: Cache::new(&MINIONS),
            model: Default::default(),
            now: super::at(0),
            clock_steps: 0,
            damaged: Vec::new(),
            unread: Vec::new(),
            has_lasting_doubt: false,
        };
        for minion in 0..MINIONS.len() {
            let (outcomes, manner) = (vec![Outcome::Passed; 3], Manner::Published);
            story.take(&Step::Run { minion, scope: 0, is_preview: false, outcomes, manner, damage: None });
        }
        story.take(&Step::Status(0));
        story
    }

    fn take(&mut self, step: &Step) {
        // No two jobs get one id, whatever is added to it.
        self.now += SignedDuration::from_millis(70_001);
        match *step {
            Step::Run { minion, scope, is_preview, ref outcomes, manner, damage } => {
                // A minion takes its queue in order, so no run that waited was sent before one that was lost earlier.
                let has_lost_one = self.model[minion].runs.iter().any(|run| run.ending == Ending::Lost);
                let manner =
                    if has_lost_one && matches!(manner, Manner::Queued(_)) { Manner::Published } else { manner };
                let run = self.tell_model(minion, scope, is_preview, outcomes, manner);
                let folder = self.write_run(MINIONS[minion], &run, manner);
                let damage = if run.ending == Ending::Lost { None } else { damage };
                let at = self.model[minion].runs.len();
                self.model[minion].runs.push(model::Run { is_readable: damage.is_none(), ..run });
                self.unread.push((minion, at));
                if let Some(damage) = damage {
                    self.damage(&folder, damage, minion, at);
                }
            }
            Step::Ping { minion, is_answered } => {
                self.publish(MINIONS[minion], "test.ping", &data!([]), self.now, is_answered.then(|| data!(true)));
                self.model[minion].is_silent = !is_answered;
            }
            Step::Repair(_) if self.damaged.is_empty() => {}
            Step::Repair(which) => {
                let Damaged { file, bytes, written, minion, run } = self.damaged.remove(which % self.damaged.len());
                fs::write(&file, bytes).unwrap();
                set_date(&file, written);
                set_date(file.parent().unwrap(), self.now);
                self.model[minion].runs[run].is_readable = true;
                self.unread.push((minion, run));
            }
            Step::Wipe => {
                self.cache.wipe();
                self.damaged.clear();
                self.has_lasting_doubt = true;
                for (minion, run) in self.unread.drain(..) {
                    self.model[minion].runs[run].is_readable = false;
                }
            }
            // Dates from before and after a step back look alike to a clock that has passed them all.
            Step::Status(_) if self.clock_steps > 0 => self.compare(0),
            Step::Status(ahead) => self.compare(ahead),
            Step::MoveClock if self.clock_steps == 2 => {}
            Step::MoveClock => {
                self.now += seconds(if self.clock_steps == 0 { 2 * HOUR } else { -2 * HOUR });
                self.clock_steps += 1;
                self.has_lasting_doubt = true;
            }
        }
    }

    /// Gives the run as it really went.
    fn tell_model(
        &mut self,
        minion: usize,
        scope: usize,
        is_preview: bool,
        outcomes: &[Outcome],
        manner: Manner,
    ) -> model::Run {
        let (scope, states) = SCOPES[scope];
        let real = |outcome: &Outcome| match outcome {
            Outcome::WouldChange if !is_preview => Outcome::Passed,
            other => *other,
        };
        let mut results = Vec::from_iter(states.iter().copied().zip(outcomes.iter().map(real)));
        let (ending, reached) = match manner {
            Manner::Lost => (Ending::Lost, 0),
            Manner::Stopped(reached) => (Ending::Stopped, reached),
            _ => (Ending::Whole, results.len()),
        };
        results.truncate(reached);
        self.model[minion].is_silent = ending == Ending::Lost;
        model::Run { scope, is_preview, ending, results, is_readable: true }
    }

    fn publish(&self, minion: &str, function: &str, words: &Data, sent: Timestamp, answer: Option<Data>) -> PathBuf {
        self.publish_load(minion, &data!({"fun": function, "arg": words, "tgt": minion, "user": "ops"}), sent, answer)
    }

    fn publish_load(&self, minion: &str, load: &Data, id_time: Timestamp, answer: Option<Data>) -> PathBuf {
        let folder = self.cache.add_job(&Jid::at(id_time), load, minion, id_time.min(self.now));
        if let Some(value) = answer {
            self.cache.add_return(&folder, minion, &value, self.now);
        }
        folder
    }

    fn write_run(&self, minion: &str, run: &model::Run, manner: Manner) -> PathBuf {
        let ((function, words), value) = (call_of(run.scope, run.is_preview), returned(&run.results));
        let sent = self.now - seconds(2);
        match manner {
            Manner::Published => self.publish(minion, function, &words, sent, Some(value)),
            Manner::Lost => self.publish(minion, function, &words, sent, None),
            Manner::Queued(waited) => self.publish(minion, function, &words, sent - seconds(waited), Some(value)),
            Manner::ChosenId(ahead) => self.publish(minion, function, &words, sent + seconds(ahead), Some(value)),
            Manner::Stopped(_) => {
                let stop = data!([Jid::at(sent)]);
                self.publish(minion, "state.soft_kill", &stop, sent + seconds(1), Some(Data::default()));
                self.publish(minion, function, &words, sent, Some(value))
            }
            Manner::BesidePing => {
                let load = data!({"fun": ["test.ping", function], "arg": [[], words], "tgt": minion, "user": "ops"});
                let both = Data::map([("test.ping", data!(true).value()), (function, value.value())]);
                self.publish_load(minion, &load, sent, Some(both))
            }
            Manner::Scheduled => {
                let load = data!({"fun": function, "arg": words, "id": minion, "tgt": minion, "schedule": "s"});
                self.publish_load(minion, &load, self.now, Some(value))
            }
            Manner::ScheduledWithReturner(ahead) => {
                let load = data!({"fun": function, "fun_args": words, "id": minion, "schedule": "s"});
                self.publish_load(minion, &load, sent + seconds(ahead), Some(value))
            }
        }
    }

    fn damage(&mut self, folder: &Path, damage: Damage, minion: usize, run: usize) {
        let file = match damage {
            Damage::NoLoad | Damage::EmptyLoad => folder.join(".load.p"),
            Damage::NoReturn | Damage::CutReturn => folder.join(MINIONS[minion]).join("return.p"),
        };
        let bytes = fs::read(&file).unwrap();
        match damage {
            Damage::NoLoad | Damage::NoReturn => fs::remove_file(&file).unwrap(),
            Damage::EmptyLoad => fs::write(&file, "").unwrap(),
            Damage::CutReturn => fs::write(&file, &bytes[..bytes.len() / 2]).unwrap(),
        }
        for path in [&file, file.parent().unwrap()].into_iter().filter(|path| path.exists()) {
            set_date(path, self.now);
        }
        self.damaged.push(Damaged { file, bytes, written: self.now, minion, run });
    }

    fn compare(&mut self, ahead: i64) {
        let status = self.cache.status(self.now + seconds(ahead));
        self.unread.clear();
        for (id, model) in MINIONS.iter().zip(&self.model) {
            let (real, expected) = (&status.minions[*id], model.verdict());
            if ahead == 0 && self.damaged.is_empty() && !self.has_lasting_doubt {
                assert_eq!((real.condition, status.is_current), (expected, true), "{id}: {real:?}");
            }
            let is_sure = real.unread.is_none();
            let is_greener = real.condition > expected && real.condition >= MinionVerdict::Drifting;
            assert!(!(is_sure && is_greener), "{id} is {expected:?}: {real:?}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: std::env::var("PROPTEST_CASES").map_or(100, |cases| cases.parse().unwrap()),
        rng_seed: RngSeed::Fixed(23),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn status_is_never_greener_than_the_model_and_equal_where_all_was_read(story in prop::collection::vec(steps(), 1..24)) {
        let mut told = Story::new();
        for step in &story {
            told.take(step);
        }
        told.take(&Step::Status(0));
        while !told.damaged.is_empty() {
            told.take(&Step::Repair(0));
        }
        told.take(&Step::Status(0));
    }
}
