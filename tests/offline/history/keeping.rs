use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use saltdeck::data;
use saltdeck::history::{Database, EntryQuery, FILE, HistoryError, Retention};
use saltdeck::questions::history::report::{EntryGroup, changes_by_state, groups};
use saltdeck::salt::{Data, JobRecord, MinionId};
use saltdeck::store::{DigestKey, summaries};
use tempfile::TempDir;

use super::{DAY, Past, at, job, runs, scheduled};

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored").join(name)
}

fn listed(past: &mut Past, name: &str) -> Vec<String> {
    let entries = past.entries(name).into_iter();
    entries
        .map(|it| format!("{} {} {} {}", it.minion, it.request.user, it.outcome.kind.name(), it.state.name))
        .collect()
}

fn changed(minute: i64, minion: &str, diff: &str) -> JobRecord {
    let result = data!({"__id__": "app", "name": "/etc/app", "result": true, "comment": "", "changes": {"diff": diff}});
    job(minute, minion, "state.apply", Some(Data::map([("file_|-app_|-/etc/app_|-managed", result.value())])))
}

#[test]
fn entries_tell_who_changed_a_file_also_by_hand() {
    let mut past = Past::of(&[
        scheduled(0, "db03", "w/app.conf=C w/other=C"),
        job(5, "db03", "state.apply test=True", Some(super::states("w/app.conf=W"))),
        job(11, "db03", "file.replace /etc/app.conf 4 8", Some(Data::of("--- \n+++ \n@@ -1 +1 @@\n-4\n+8\n"))),
        job(12, "db03", "cmd.run 'cat /etc/app.conf'", Some(Data::of("what-was-asked-for"))),
        job(13, "db03", "cp.get_file_str salt://etc/app.conf", Some(Data::of("only read"))),
        scheduled(14, "db03", "w/app.conf=F w/other=."),
    ]);
    let expected = [
        "db03 schedule failed /etc/app.conf",
        "db03 ops ran cat /etc/app.conf",
        "db03 ops changed /etc/app.conf 4 8",
        "db03 schedule changed /etc/app.conf",
    ];
    assert_eq!(listed(&mut past, "/ETC/app.conf"), expected);
    let entries = past.entries("app.conf");
    assert_eq!(entries[2].diff().unwrap(), "--- \n+++ \n@@ -1 +1 @@\n-4\n+8\n");
    assert_eq!([&entries[2], &entries[3]].map(|it| it.commit.clone().unwrap()), ["b".repeat(40), "a".repeat(40)]);
    assert!(!past.holds("what-was-asked-for"));
}

#[test]
fn a_scheduled_run_has_the_commit_of_its_start() {
    let mut record = scheduled(10, "m", "w/a=C w/b=S");
    assert_eq!(Past::of(std::slice::from_ref(&record)).entries("")[0].commit, Some("a".repeat(40)));
    record.job.starter = Default::default();
    assert_eq!(Past::of(&[record]).entries("")[0].commit, Some("b".repeat(40)));
}

#[test]
fn both_ways_of_searching_give_the_newest_entries() {
    let fleet: Vec<String> = (0..20).map(|number| format!("m{number:02}")).collect();
    let of_day = |day: i64| fleet.iter().zip(0..).map(move |(id, at)| scheduled(day * DAY + at, id, "w/a=C w/b=C"));
    let mut past = Past::of(&Vec::from_iter((0..4).flat_map(of_day)));
    for names in [vec![], vec!["/etc/".to_owned()]] {
        let query = EntryQuery { names, limit: 45, ..EntryQuery::default() };
        let found = past.database.entries(&query).unwrap();
        assert_eq!(
            (found.entries[0].time, found.entries[44].time, found.has_more),
            (at(3 * DAY + 19), at(2 * DAY + 17), true)
        );
        let some = Some(fleet[..10].iter().map(MinionId::new).collect());
        let found =
            past.database.entries(&EntryQuery { minions: some, since: Some(at(2 * DAY + 5)), ..query }).unwrap();
        assert_eq!((found.entries.len(), found.has_more), (30, false));
    }
}

#[test]
fn repeats_fold_unless_something_else_came_between() {
    let story = ["+a", "+a", "+b", "+a"].into_iter().zip(0..).map(|(diff, minute)| changed(minute, "m", diff));
    let entries = Past::of(&Vec::from_iter(story)).entries("");
    assert_eq!(Vec::from_iter(groups(&entries).iter().map(|group| group.count)), [1, 1, 2]);
}

#[test]
fn a_row_holds_only_what_is_true_of_all_its_minions() {
    // The tree is at another commit from the tenth minute on.
    let story = [(0, "db03", "+a"), (1, "db06", "+a"), (11, "web01", "+a"), (12, "web02", "+b")];
    let entries = Past::of(&story.map(|(minute, minion, diff)| changed(minute, minion, diff))).entries("");
    let row = |group: &EntryGroup| {
        format!(
            "{:?} {} {} {}",
            group.minions.len(),
            group.newest.request.user,
            &group.commit.unwrap()[..7],
            group.detail()[0]
        )
    };
    assert_eq!(
        Vec::from_iter(groups(&entries).iter().map(row)),
        ["1 ops bbbbbbb +b", "1 ops bbbbbbb +a", "2 ops aaaaaaa +a"]
    );
    assert_eq!(
        Vec::from_iter(changes_by_state(&entries).iter().map(row)),
        ["2 ops bbbbbbb The changes were not all the same. History lists each.", "2 ops aaaaaaa +a"]
    );
}

#[test]
fn a_clock_that_jumps_a_year_prunes_nothing() {
    let mut past = Past::of(&Vec::from_iter((0..30).map(|day| changed(day * DAY, "m", &format!("+{day}")))));
    let retention = Retention { keep: Duration::from_hours(24 * 90), max_bytes: u64::MAX };
    past.database.prune(retention, at(400 * DAY)).unwrap();
    assert_eq!(past.entries("").len(), 30);
    // The master's clock has jumped too, and has dated a run.
    past.record(&[changed(401 * DAY, "m", "+later")]);
    past.database.prune(retention, at(402 * DAY)).unwrap();
    assert_eq!(past.entries("").len(), 31);
    // It was no mistake, so the old runs go once there are enough new ones.
    past.record(&[changed(450 * DAY, "m", "+much later")]);
    past.database.prune(retention, at(451 * DAY)).unwrap();
    assert_eq!(past.entries("").len(), 2);
}

#[test]
fn text_from_a_minion_is_only_ever_a_value() {
    let hostile = "x'); DROP TABLE runs; --\0%_";
    let mut past =
        Past::of(&[changed(0, hostile, hostile), job(1, "m", "cmd.run \"echo '); --\"", Some(Data::of("")))]);
    assert_eq!(past.entries("app")[0].diff().unwrap(), hostile);
    assert_eq!(["'); --", "%", "_", "' OR 1 --"].map(|name| past.entries(name).len()), [1, 0, 0, 0]);
}

#[test]
fn no_secret_is_stored_and_only_we_can_read_the_files() {
    let mut past = Past::new();
    past.masker.learn(["from-the-cached-pillar".to_owned()]);
    let mut inline = changed(0, "m", "+key = inline-pillar-value\n+other = from-the-cached-pillar");
    inline.job.call = inline.job.call.map(|call| call.kwarg("pillar", &data!({"a": "inline-pillar-value"})));
    past.record(&[inline, job(1, "m", "shadow.set_password ann typed-password", Some(Data::of(&false)))]);
    assert!(past.holds("other = "));
    for secret in ["from-the-cached-pillar", "inline-pillar-value", "typed-password"] {
        assert!(!past.holds(secret), "{secret}");
    }
    DigestKey::load_or_create(past.dir.path()).unwrap();
    for file in fs::read_dir(past.dir.path()).unwrap().map(Result::unwrap) {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600, "{file:?}");
    }
}

#[test]
fn a_digest_needs_our_key_and_a_damaged_key_is_not_replaced() {
    let (ours, theirs) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let digest = |dir: &TempDir, parts: &[&[u8]]| DigestKey::load_or_create(dir.path()).unwrap().digest(parts);
    assert_eq!(digest(&ours, &[b"ab", b"c"]), digest(&ours, &[b"ab", b"c"]));
    assert_ne!(digest(&ours, &[b"ab", b"c"]), digest(&ours, &[b"a", b"bc"]));
    assert_ne!(digest(&ours, &[b"ab"]), digest(&theirs, &[b"ab"]));
    fs::write(ours.path().join("digest.key"), "short").unwrap();
    assert!(DigestKey::load_or_create(ours.path()).is_err_and(|error| error.to_string().contains("damaged")));
    assert_eq!(fs::read(ours.path().join("digest.key")).unwrap(), b"short");
}

#[test]
fn a_run_that_repeats_costs_a_few_bytes() {
    let run = |minute: i64| {
        let changes = data!({"pid": minute, "retcode": 1, "stdout": "", "stderr": format!("at 00:{:02}:00 {}", minute % 60, "no ".repeat(200))});
        let result = data!({"__id__": "a", "name": "a", "result": false, "comment": "", "changes": changes});
        job(minute, "m", "state.apply", Some(Data::map([("cmd_|-a_|-a_|-run", result.value())])))
    };
    let mut past = Past::of(&[run(0)]);
    let before = past.database.bytes().unwrap();
    past.record(&Vec::from_iter((1..=500).map(run)));
    assert!((past.database.bytes().unwrap() - before) / 500 < 100);
}

#[test]
fn pruning_by_age_or_size_forgets_no_failure() {
    let mut past = Past::of(&[scheduled(0, "m", "w/a=."), scheduled(1, "m", "w/a=F")]);
    let diff = |day: i64| format!("+{day} {}", "long ".repeat(4000));
    past.record(&Vec::from_iter((1..=60).map(|day| changed(day * DAY, "busy", &diff(day)))));
    let mut retention = Retention { keep: Duration::from_hours(24 * 50), max_bytes: u64::MAX };
    past.database.prune(retention, at(past.now)).unwrap();
    assert_eq!(past.entries("").len(), 50);

    retention.max_bytes = 500_000;
    past.database.prune(retention, at(past.now)).unwrap();
    assert!(past.database.bytes().unwrap() <= retention.max_bytes);
    assert!((10..25).contains(&past.entries("").len()) && past.entries("app")[0].time == at(60 * DAY));
    assert_eq!(past.record(&[changed(DAY, "busy", "pruned, and still in the job cache")]), 0);

    // The second is out of order, so the standing is added up anew from what the pruned runs left.
    past.record(&[scheduled(60 * DAY + 2, "m", "w/a=F")]);
    past.record(&[scheduled(60 * DAY + 1, "m", "w/a=F")]);
    let status = past.status();
    let onset = &status.onsets[&status.causes[0].key];
    assert_eq!((onset.since, onset.runs), (at(1), 3));
}

#[test]
fn the_released_summaries_migrate_once_and_later_runs_go_on_from_them() {
    for folder in ["summaries-v1", "summaries-v1-causes"] {
        let (released, problems) = summaries::load(&sample(folder));
        assert!(problems.is_empty(), "{problems:?}");
        // The job cache is read first, so the state is known by the time that its summary is converted.
        let mut past = Past::of(&[scheduled(300, "db03", "w/nginx=F")]);
        assert!(!past.database.has_imported(7).unwrap());
        assert!(past.database.import(&released, 7).unwrap() > 0);
        assert!(past.database.has_imported(7).unwrap());
        assert_eq!(past.database.import(&released, 8).unwrap(), 0);
        let failed = past.entries("nginx").into_iter().rfind(|entry| &*entry.minion == "db03").unwrap();
        assert_eq!((failed.outcome.kind.name(), &*failed.jid), ("failed", "20261225031402118934"));

        let status = past.status();
        let cause = status.causes.iter().find(|cause| cause.minions.contains("db03")).unwrap();
        assert_eq!((cause.repeats, status.onsets[&cause.key].since), (1, failed.time));
        past.record(&[scheduled(330, "db03", "w/nginx=C")]);
        assert!(past.status().minions["db03"].condition.is_good());
    }
}

#[test]
fn a_summary_s_failure_of_an_unknown_state_counts_until_its_scope_runs_again() {
    let mut past = Past { now: 200, ..Past::new() };
    past.database.import(&summaries::load(&sample("summaries-v1")).0, 0).unwrap();
    assert_eq!(past.verdict(), "Failed Ok nginx");
    past.record(&[scheduled(300, "db03", "w/nginx=.")]);
    assert_eq!(past.verdict(), "Ok Ok");
}

#[test]
fn a_damaged_summary_is_reported_and_costs_no_other() {
    let (dir, name) = (TempDir::new().unwrap(), "20261225031402118934.json");
    fs::copy(sample("summaries-v1").join(name), dir.path().join(name)).unwrap();
    fs::write(dir.path().join("20261225000000000000.json"), "{").unwrap();
    let (loaded, problems) = summaries::load(dir.path());
    assert_eq!((loaded.len(), problems.len()), (1, 1));
}

#[test]
fn a_history_of_version_1_opens_and_goes_on() {
    let dir = TempDir::new().unwrap();
    fs::copy(sample("history-v1.sqlite"), dir.path().join(FILE)).unwrap();
    let mut past = Past { database: Database::open(dir.path()).unwrap(), dir, now: 40, ..Past::new() };
    assert_eq!(past.verdict(), "Drifting b NoResponse Failed a");
    assert_eq!(
        listed(&mut past, "/etc/a"),
        ["web1 schedule failed /etc/a", "db1 ops ran rm /etc/a", "web1 schedule changed /etc/a"]
    );
    past.record(&[scheduled(61, "web1", "w/a=F w/b=B")]);
    let status = past.status();
    let onset = &status.onsets[&status.causes[0].key];
    assert_eq!((onset.since, onset.runs, onset.trail.as_ref().unwrap().keys[0].0.key.as_str()), (at(31), 2, "kernel"));
}

/// Each row of a query, as text.
fn dump(file: &Path, query: &str) -> Vec<String> {
    let sql = rusqlite::Connection::open(file).unwrap();
    let mut statement = sql.prepare(query).unwrap();
    let columns = statement.column_count();
    let row = |row: &rusqlite::Row| Ok((0..columns).map(|at| format!("{:?} ", row.get_ref(at).unwrap())).collect());
    statement.query_map([], row).unwrap().map(Result::unwrap).collect()
}

#[test]
fn a_history_of_version_1_migrates_whole_to_the_shape_of_a_new_one() {
    let (dir, new) = (TempDir::new().unwrap(), Past::new());
    let file = dir.path().join(FILE);
    fs::copy(sample("history-v1.sqlite"), &file).unwrap();
    let content = [
        "SELECT minion, time, pid, request, tree_commit, roster, result, preview, duration_ms FROM runs",
        "SELECT id, name, heard, slow FROM minions",
        "SELECT id, sls, state, function, name FROM states",
        "SELECT id, json ->> 'function', json ->> 'arguments', json ->> 'user', json ->> 'title' FROM requests",
        "SELECT id, state, kind, fault, comment, changes FROM outcomes",
        "SELECT minion, timings FROM baselines",
    ];
    let whole_tables = "awaited commits rosters results sightings facts fact_keys fact_changes coverage";
    let mut queries = Vec::from_iter(content.map(str::to_owned));
    queries.extend(whole_tables.split(' ').map(|table| format!("SELECT * FROM {table}")));
    let before = Vec::from_iter(queries.iter().map(|query| dump(&file, query)));
    assert!(before.iter().all(|rows| !rows.is_empty()));

    let mut past = Past { database: Database::open(dir.path()).unwrap(), dir, now: 40, ..Past::new() };
    assert_eq!(Vec::from_iter(queries.iter().map(|query| dump(&file, query))), before);
    let shape = "SELECT it.name, part.* FROM sqlite_schema AS it, pragma_table_info(it.name) AS part ORDER BY 1, 2";
    assert_eq!(dump(&file, shape), dump(new.database.path(), shape));
    assert_eq!(past.status().habits[0].to_string(), "c is much slower on db1: 9.0 s, up from 300 ms");

    // A run that comes out of order has the old runs added up anew, to the same sum.
    past.record(&[scheduled(20, "web1", "w/a=. w/b=."), job(20, "db1", "state.apply x", Some(super::states("x/y=.")))]);
    assert_eq!(past.verdict(), "Drifting b NoResponse Failed a");
    past.record(&[job(41, "web1", "state.apply w", Some(super::states("w/a=. w/b=.")))]);
    assert_eq!(past.verdict(), "Drifting b NoResponse Ok");
}

#[test]
fn a_history_of_version_2_opens_and_goes_on_also_if_its_key_is_lost() {
    for files in [&[FILE, "digest.key"][..], &[FILE]] {
        let dir = TempDir::new().unwrap();
        for name in files {
            fs::copy(sample("history-v2").join(name), dir.path().join(name)).unwrap();
        }
        let mut past = Past { database: Database::open(dir.path()).unwrap(), dir, now: 40, ..Past::new() };
        assert_eq!(past.verdict(), "Ok Failed Failed Stale (health check) a");
        let status = past.status();
        assert!(status.minions["db1"].unread.is_some() && status.minions["db2"].unhealthy.is_some());
        past.record(&["db1", "db2"].map(|minion| scheduled(41, minion, "d/c=.")));
        past.record(&["web1", "web2"].map(|minion| scheduled(41, minion, "w/a=. w/b=.")));
        assert_eq!((past.verdict(), past.status().is_current), ("Ok Ok Ok Ok".to_owned(), true));
    }
}

#[test]
fn a_failure_that_was_stored_under_older_ids_keeps_its_date() {
    let dir = TempDir::new().unwrap();
    for name in [FILE, "digest.key"] {
        fs::copy(sample("history-v2").join(name), dir.path().join(name)).unwrap();
    }
    let mut past = Past { database: Database::open(dir.path()).unwrap(), dir, now: 40, ..Past::new() };
    let of_state = |past: &mut Past| {
        let status = past.status();
        let cause = status.causes.iter().find(|cause| cause.states.contains("a")).unwrap();
        let onset = &status.onsets[&cause.key];
        (cause.minions.first().unwrap().to_string(), cause.key, onset.since, onset.runs)
    };
    let (minion, old_id, since, runs) = of_state(&mut past);
    // The old id says nothing of the new one, so any other id stands for the same fault under a new name.
    past.record(&[scheduled(41, &minion, "w/a=D w/b=.")]);
    let (_, new_id, since_then, runs_then) = of_state(&mut past);
    assert_ne!(new_id, old_id);
    assert_eq!((since_then, runs_then), (since, runs + 1));
}

#[test]
fn each_error_of_a_list_is_a_cause_and_keeps_its_date_when_another_is_fixed() {
    let lacks = |sls: &str| format!("No matching sls found for '{sls}' in env 'base'");
    let run = |minute, errors| job(minute, "m", "state.apply", Some(errors));
    let mut past = Past::of(&[run(1, saltdeck::data!([lacks("web"), lacks("db")]))]);
    assert_eq!(past.status().causes.len(), 2);
    past.record(&[run(2, saltdeck::data!([lacks("db")]))]);
    let status = past.status();
    let dated: Vec<_> =
        status.causes.iter().map(|cause| (cause.summary.clone(), status.onsets[&cause.key].since)).collect();
    assert_eq!(dated, [(lacks("db"), at(1))]);
}

#[test]
fn a_damaged_newer_or_foreign_file_is_reported_and_left_alone() {
    let Past { database, dir, .. } = Past::of(&runs(&["w/a=F"]));
    drop(database);
    let path = dir.path().join(FILE);
    let good = fs::read(&path).unwrap();
    let edited = |from: usize, bytes: &[u8]| [&good[..from], bytes, &good[from + bytes.len()..]].concat();
    for (bytes, said) in [
        (b"not a database, though long enough to have a header".repeat(9), "damaged"),
        (good[..good.len() / 2].to_vec(), "damaged"),
        (edited(good.len() / 2 / 4096 * 4096, &[0xa5; 4096]), "damaged"),
        (edited(60, &[0, 0, 0, 3]), "format version 3, from a newer saltdeck"),
        (edited(68, b"else"), "not a saltdeck history"),
    ] {
        fs::write(&path, &bytes).unwrap();
        let error: HistoryError = Database::open(dir.path()).err().unwrap();
        assert!(error.is_lasting() && error.to_string().contains(said), "{error}");
        assert!(fs::read(&path).unwrap() == bytes, "{said}");
    }
}

#[test]
fn several_writers_at_once_store_each_run_once() {
    let (dir, story) = (TempDir::new().unwrap(), runs(&["w/a=F"; 30]));
    let write = || {
        let mut past = Past { database: Database::open(dir.path()).unwrap(), ..Past::new() };
        story.chunks(1).map(|run| past.record(run)).sum::<usize>()
    };
    let added: usize =
        std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(write)).map(|it| it.join().unwrap())).iter().sum();
    let status = Past { database: Database::open(dir.path()).unwrap(), now: 30, ..Past::new() }.status();
    assert_eq!((added, status.onsets[&status.causes[0].key].runs), (30, 30));
}
