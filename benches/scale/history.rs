//! The history of 2,000 minions with 200 states each, that run 48 times a day for 90 days.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use saltdeck::data;
use saltdeck::history::{Clocks, Database, Intake};
use saltdeck::salt::secrets::Masker;
use saltdeck::salt::{Call, Data, Jid, Job, JobRecord, MinionId, Return, Starter};

use crate::console::Console;
use crate::demo::{Demo, STATES};
use crate::process::{cpu_of, measure};
use crate::support::{Collector, Operator, Webhook, wait_until};
use crate::table::{median, note, row, size, time, within};

const MINIONS: usize = 2000;
const RUNS_A_DAY: i64 = 48;
const DAYS: i64 = 90;
const WRITTEN_DAYS: i64 = 3;
/// Four of a minion's 200 states change each day, which is 2%.
const RUNS_BETWEEN_CHANGES: i64 = 12;
const FAILING_MINIONS: usize = 60;
const FAILING_RUNS: i64 = 10;
pub const QUICK: Duration = Duration::from_millis(100);
const SINGLE_RUNS: usize = 100;
const PACED_RUNS: usize = 60;

pub fn over_time() {
    let mut demo = Demo::start(MINIONS, "instant");
    let webhook = Webhook::start();
    let config = format!("{{history: {{keep: 91d}}, alerts: {{webhook: '{}'}}}}", webhook.url());
    let operator = demo.operator().with_config(&config);
    let file = PathBuf::from(operator.run(&["collect", "--json"]).exits(0).json()["file"].as_str().unwrap());
    let listed = operator.run(&["minions", "--json"]).exits(0).json();
    let minions: Vec<MinionId> = listed.as_object().unwrap().keys().map(MinionId::new).collect();

    let took = write_days(&file, &minions);
    let (runs, bytes) = (MINIONS as i64 * RUNS_A_DAY * WRITTEN_DAYS, file.metadata().unwrap().len());
    let rate = runs as f64 / took.as_secs_f64();
    note("The writer", &format!("{runs} runs in {}, {rate:.0} a second, {}", time(took), size(bytes)));
    let early = queries(&operator, &minions);
    copy_days(&file);
    let (bytes, at_that_rate) = (file.metadata().unwrap().len(), bytes * (DAYS / WRITTEN_DAYS).unsigned_abs());
    let figures = format!("{}, and {} at the rate of the writer's days", size(bytes), size(at_that_rate));
    row("90 days on disk", &figures, "1 GB", bytes.max(at_that_rate) < 1_000_000_000);
    for ((work, early), (_, late)) in early.into_iter().zip(queries(&operator, &minions)) {
        within(&format!("{work}, after 90 days ({} after 3)", time(early)), late, QUICK);
    }
    let frames = [&demo.operator(), &operator].map(|operator| time(median((0..5).map(|_| first_frame(operator)))));
    note("The console's first frame", &format!("{} with no history, {} with 90 days", frames[0], frames[1]));
    follow(&mut demo, &operator, &file, &minions);
}

fn state(number: usize, result: bool, changes: &Data) -> (String, Data) {
    let (sls, id) = (format!("formula{}", number / 10), format!("config-{number:03}"));
    let name = format!("/etc/{sls}/{id}.conf");
    let comment = match result {
        true => format!("File {name} is in the correct state"),
        false => format!("Source file salt://{sls}/{id}.conf not found in saltenv 'base'"),
    };
    let fields = data!({
        "name": name, "changes": changes, "result": result, "comment": comment, "__sls__": sls, "__run_num__": number,
        "start_time": "03:14:02.118934", "duration": if number.is_multiple_of(20) { 600.0 } else { 12.5 }, "__id__": id,
    });
    (format!("file_|-{id}_|-{name}_|-managed"), fields)
}

/// Sends the last days through the real writer, and tells how long that took. No two diffs are equal.
fn write_days(file: &Path, minions: &[MinionId]) -> Duration {
    let steady: Vec<_> = (0..STATES).map(|number| state(number, true, &data!({}))).collect();
    let with = |others: &[(usize, (String, Data))]| {
        let pick = |number: usize| others.iter().find(|(at, _)| *at == number).map_or(&steady[number], |(_, it)| it);
        Data::map((0..STATES).map(pick).map(|(key, fields)| (key, fields.value())))
    };
    let (unchanged, masker, now, turns) = (with(&[]), Masker::default(), Timestamp::now(), RUNS_A_DAY * WRITTEN_DAYS);
    let start = now - SignedDuration::from_mins(30 * turns);
    let intake = Intake {
        masker: &masker,
        commit_at: &|_, time| Some(format!("{:040x}", time.as_second() / 3600)),
        clocks: Clocks { now, ..Clocks::default() },
        cache_has_times: true,
        timeout: Duration::from_secs(5),
        gather_timeout: Duration::from_secs(10),
    };
    let (mut database, mut took) = (Database::open(file.parent().unwrap()).unwrap(), Duration::ZERO);
    for turn in 0..turns {
        let run = |(place, minion): (i64, &MinionId)| {
            let mut others = Vec::new();
            if place < FAILING_MINIONS as i64 && turn >= turns - FAILING_RUNS {
                others.push((7, state(7, false, &data!({}))));
            }
            if (turn + place) % RUNS_BETWEEN_CHANGES == 0 {
                let number = ((turn + place) / RUNS_BETWEEN_CHANGES * 7 + place * 13).unsigned_abs() as usize % STATES;
                let context = " # Managed by Salt. Do not edit.\n listen = 0.0.0.0:8080\n log_level = warning\n";
                let diff =
                    format!("--- \n+++ \n@@ -1,7 +1,7 @@\n{context}-limit = {turn}\n+limit = {place}\n{context}");
                others.push((number, state(number, true, &data!({"diff": diff}))));
            }
            let jid = Jid::at(start + SignedDuration::from_millis(turn * 1_800_000 + place * 900));
            let job = Job {
                jid: Some(jid),
                call: Some(Call::new("state.apply")),
                starter: Starter::Schedule,
                target: minion.to_string(),
                ..Job::default()
            };
            let value = if others.is_empty() { unchanged.clone() } else { with(&others) };
            let received = job.jid.as_ref().and_then(Jid::time);
            JobRecord { job, returns: vec![Return { received, ..Return::new(minion.clone(), value) }] }
        };
        let records: Vec<JobRecord> = (0..).zip(minions).map(run).collect();
        let began = Instant::now();
        records.chunks(100).for_each(|batch| assert_eq!(database.record(batch, intake).unwrap(), batch.len()));
        took += began.elapsed();
    }
    database.cover(now - SignedDuration::from_hours(24 * DAYS)..Timestamp::now()).unwrap();
    took
}

/// Fills the earlier days with copies of the writer's rows, each with outcomes and results of its own.
fn copy_days(file: &Path) {
    let sql = rusqlite::Connection::open(file).unwrap();
    sql.execute_batch(
        "PRAGMA synchronous = OFF; PRAGMA cache_size = -500000; PRAGMA temp_store = MEMORY;
         CREATE TEMP TABLE written_runs AS SELECT * FROM runs; CREATE TEMP TABLE written_sightings AS SELECT * FROM sightings",
    )
    .unwrap();
    let rows: i64 = sql.query_row("SELECT max(seq) FROM sqlite_sequence", [], |row| row.get(0)).unwrap();
    for copy in 1..DAYS / WRITTEN_DAYS {
        let (ids, days) = (rows * copy, WRITTEN_DAYS * copy);
        sql.execute_batch(&format!(
            "BEGIN;
             INSERT INTO outcomes SELECT id + {ids}, random(), state, kind, scheme, fault, comment, changes
               FROM outcomes WHERE id <= {rows};
             INSERT INTO results SELECT id + {ids}, random(), (SELECT json_group_array(value + {ids}) FROM json_each(outcomes))
               FROM results WHERE id <= {rows};
             INSERT INTO runs SELECT minion, time - {days} * 86400000000, pid, request, tree_commit, roster, result + {ids},
               preview, duration_ms, lag_ms, place, start_ms, is_cut FROM written_runs;
             INSERT INTO sightings SELECT state, day - {days}, result + {ids} FROM written_sightings;
             COMMIT"
        ))
        .unwrap();
    }
}

fn queries(operator: &Operator, minions: &[MinionId]) -> [(&'static str, Duration); 5] {
    let one = &*minions[100];
    let timed = |words: &[&str], code: i32| {
        let once = |_| Some(measure(&operator.command(words)).exits(code)).filter(|it| it.stdout.len() > 200).unwrap();
        median((0..7).map(once).map(|finished| finished.cost.wall))
    };
    [
        ("status", timed(&["status", "--json"], 1)),
        ("history of one minion", timed(&["history", one, "--json"], 0)),
        ("history of one name", timed(&["history", "--name", "config-042.conf", "--json"], 0)),
        ("The newest 100 of one name", timed(&["history", "--name", "config-042.conf", "--limit", "100"], 0)),
        ("The newest 100 of the fleet", timed(&["history", "--limit", "100"], 0)),
    ]
}

fn first_frame(operator: &Operator) -> Duration {
    let began = Instant::now();
    let mut console = Console::start(&operator.command(&[]));
    let took = console.sees("Fleet") - began;
    console.quit();
    took
}

/// Runs that come one at a time, as a schedule's do, give the CPU time. The whole fleet's at once give the memory.
fn follow(demo: &mut Demo, operator: &Operator, file: &Path, minions: &[MinionId]) {
    let collector = Collector::start(operator);
    let proc = |name: &str| std::fs::read_to_string(format!("/proc/{}/{name}", collector.process.id())).unwrap();
    let cpu = || cpu_of(collector.process.id());
    wait_until("the collector has caught up", || file.with_file_name("collector.lock").exists());
    let (sql, began) = (rusqlite::Connection::open(file).unwrap(), Timestamp::now().as_microsecond());
    let stored = |wanted: usize| {
        let count = "SELECT count(*) FROM minions CROSS JOIN runs ON minion = id WHERE time > ?";
        wait_until("the runs are stored", || {
            sql.query_row(count, [began], |row| row.get::<_, i64>(0)).unwrap() >= wanted as i64
        });
    };
    let (before, other) = (cpu(), demo.operator());
    minions[..SINGLE_RUNS].iter().for_each(|minion| drop(other.run(&["apply", minion, "--yes"])));
    stored(SINGLE_RUNS);
    let each = (cpu() - before) / SINGLE_RUNS as u32;
    let share = each.as_secs_f64() * (MINIONS as i64 * RUNS_A_DAY) as f64 / 86_400.0 * 100.0;
    row("collect --follow, CPU", &format!("{} for each run, {share:.2}% of a core", time(each)), "5%", share < 5.0);
    // At the fleet's own pace, the looks for alerts and metrics come more often for each run than they do above.
    let (before, paced) = (cpu(), Instant::now());
    for minion in &minions[SINGLE_RUNS..SINGLE_RUNS + PACED_RUNS] {
        let next = Instant::now() + Duration::from_hours(24) / (MINIONS as u32 * RUNS_A_DAY as u32);
        drop(other.run(&["apply", minion, "--yes"]));
        std::thread::sleep(next.saturating_duration_since(Instant::now()));
    }
    let share = (cpu() - before).as_secs_f64() / paced.elapsed().as_secs_f64() * 100.0;
    row("The same at the fleet's pace, with alerts", &format!("{share:.2}% of a core"), "5%", share < 5.0);
    demo.start_highstate();
    stored(PACED_RUNS + SINGLE_RUNS + MINIONS);
    let status = proc("status");
    let peak = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<u64>().unwrap() << 10;
    row("collect --follow, peak memory", &size(peak), "100 MB", peak < 100_000_000);
}
