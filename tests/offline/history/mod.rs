//! The history: what runs add up to, what is kept of them, and the commands that fill and read it.

mod alerts;
mod commands;
mod comparison;
mod keeping;
mod schedules;
mod screens;
mod stories;
mod verdicts;
mod views;

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use saltdeck::data;
use saltdeck::history::{Clocks, Database, EntryQuery, FleetStatus, HistoryEntry, Intake, StatusQuery};
use saltdeck::salt::secrets::Masker;
use saltdeck::salt::{Data, Jid, Job, JobRecord, MinionId, Return, Starter, args};
use tempfile::TempDir;

const DAY: i64 = 24 * 60;

fn at(minute: i64) -> Timestamp {
    "2026-12-25T00:00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_mins(minute)
}

/// Words such as `web/nginx=F`: the SLS, the id, and a letter for the result. `.` passed, Changed, Would change, Failed,
/// full Disk, Blocked by the first state, or Slow. `R` alone is a render error.
fn states(words: &str) -> Data {
    if words == "R" {
        return data!(["Rendering SLS 'base:web' failed: Jinja variable 'port' is undefined"]);
    }
    let first = words.split('=').next().unwrap().replace('/', ".");
    let state = |(number, word): (usize, &str)| {
        let ((sls, id), letter) = word.split_once('=').map(|(a, b)| (a.split_once('/').unwrap(), b)).unwrap();
        let comment = match letter {
            "F" => format!("Source file salt://{id}.conf not found in saltenv 'base'"),
            "D" => "[Errno 28] No space left on device".to_owned(),
            "B" => format!("One or more requisite failed: {first}"),
            _ => String::new(),
        };
        let result = data!({
            "__id__": id, "__sls__": sls, "__run_num__": number, "name": format!("/etc/{id}"), "comment": comment,
            "result": (letter != "W").then_some(!"FDB".contains(letter)),
            "changes": if "CW".contains(letter) { data!({"diff": "-old\n+new\n"}) } else { data!({}) },
            "duration": if letter == "S" { 9000 } else { 5 },
        });
        (format!("file_|-{id}_|-/etc/{id}_|-managed"), result)
    };
    let all: Vec<_> = words.split_whitespace().enumerate().map(state).collect();
    Data::map(all.iter().map(|(key, result)| (key, result.value())))
}

/// `line` is a function with its arguments.
fn job(minute: i64, minion: &str, line: &str, value: Option<Data>) -> JobRecord {
    let (words, minion) = (args::split(line).unwrap(), MinionId::new(minion));
    let call = Some(args::parse(&words[0], &words[1..]));
    let job = Job {
        jid: Some(Jid::at(at(minute))),
        call,
        user: "ops".into(),
        minions: vec![minion.clone()],
        ..Job::default()
    };
    JobRecord { job, returns: Vec::from_iter(value.map(|value| Return::new(minion, value))) }
}

fn scheduled(minute: i64, minion: &str, words: &str) -> JobRecord {
    let mut record = job(minute, minion, "state.apply", Some(states(words)));
    record.job.starter = Starter::Schedule;
    record
}

/// Runs such as `web: web/nginx=F`, a minute apart on the minion `m`. Before the colon stand the arguments of
/// `state.apply`.
fn runs(story: &[&str]) -> Vec<JobRecord> {
    let run = |(minute, run): (i64, &&str)| {
        let (arguments, words) = run.split_once(": ").unwrap_or(("", run));
        job(minute, "m", &format!("state.apply {arguments}"), Some(states(words)))
    };
    (0..).zip(story).map(run).collect()
}

struct Past {
    database: Database,
    masker: Masker,
    /// In minutes.
    now: i64,
    dir: TempDir,
}

impl Past {
    fn new() -> Self {
        let dir = TempDir::new().unwrap();
        Self { database: Database::open(dir.path()).unwrap(), masker: Masker::default(), now: 0, dir }
    }

    fn of(records: &[JobRecord]) -> Self {
        let mut past = Self::new();
        past.record(records);
        past
    }

    /// The clock moves on to a minute after the newest of them.
    fn record(&mut self, records: &[JobRecord]) -> usize {
        let minute =
            |record: &JobRecord| record.job.jid.as_ref().unwrap().time().unwrap().duration_since(at(0)).as_mins();
        self.now = records.iter().map(|record| minute(record) + 1).fold(self.now, i64::max);
        let intake = Intake {
            masker: &self.masker,
            commit_at: &|_, time| Some(if time < at(10) { "a" } else { "b" }.repeat(40)),
            clocks: Clocks { now: at(self.now), ..Clocks::default() },
            cache_has_times: true,
            timeout: Duration::from_secs(5),
            gather_timeout: Duration::from_secs(10),
        };
        self.database.record(records, intake).unwrap()
    }

    fn status(&mut self) -> FleetStatus {
        let (minions, stale_after) = (self.database.minions().unwrap(), Duration::from_hours(24));
        let now = at(self.now);
        let query = StatusQuery { minions: &minions, now, stale_after, read_until: Some(now), ..Default::default() };
        self.database.status(query).unwrap()
    }

    /// Each minion's condition, with the states that fail or drift.
    fn verdict(&mut self) -> String {
        let status = self.status();
        let mut failing: Vec<&str> = status.causes.iter().flat_map(|cause| cause.states.iter()).collect();
        failing.sort_unstable();
        let conditions = status.minions.values().map(|it| format!("{:?} {}", it.condition, it.drift.join(" ")));
        let words = conditions.chain(failing.into_iter().map(str::to_owned)).collect::<Vec<_>>().join(" ");
        words.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    fn entries(&mut self, name: &str) -> Vec<HistoryEntry> {
        let names = Vec::from_iter((!name.is_empty()).then(|| name.to_owned()));
        self.database.entries(&EntryQuery { names, limit: 10_000, ..EntryQuery::default() }).unwrap().entries
    }

    /// All that is on disk, the write-ahead log included.
    fn holds(&self, text: &str) -> bool {
        let mut files = std::fs::read_dir(self.dir.path()).unwrap().map(|entry| entry.unwrap().path());
        files.any(|file| memchr::memmem::find(&std::fs::read(file).unwrap(), text.as_bytes()).is_some())
    }
}
