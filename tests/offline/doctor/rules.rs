//! The rules, on evidence made by hand.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use saltdeck::data;
use saltdeck::engine::{Mute, MuteTerms};
use saltdeck::history::{Clocks, Database, Intake};
use saltdeck::questions::Question;
use saltdeck::questions::doctor::{Doctor, DoctorCheck, DoctorReport, EarlierRuns, Evidence, MachineCensus};
use saltdeck::questions::probe::Probe;
use saltdeck::questions::reactors::{FileStatus, Reactor, log_errors};
use saltdeck::questions::versions::is_newer;
use saltdeck::salt::{Call, Data, Event, Jid, Job, JobRecord, MinionId, Return};
use saltdeck::session::Gap;
use saltdeck::store::config::Thresholds;

fn diagnose(evidence: &Evidence) -> DoctorReport {
    DoctorReport::of(&saltdeck::questions::doctor::diagnose(evidence))
}

fn web() -> MinionId {
    MinionId::new("web01")
}

fn minutes_ago(minutes: i64) -> Timestamp {
    "2026-03-01T12:00:00Z".parse::<Timestamp>().unwrap() - SignedDuration::from_mins(minutes)
}

fn answer(evidence: &mut Evidence, question: Probe, value: Data) {
    evidence.replies.entry(question).or_default().returns.insert(web(), Return::new(web(), value));
}

fn healthy() -> Evidence {
    let mut evidence = Evidence::new(minutes_ago(0), Thresholds::default());
    evidence.awake = vec![web()];
    evidence.clock_asked.insert(web(), (minutes_ago(2), minutes_ago(0)));
    for question in Probe::all(&Thresholds::default()) {
        let value = match question {
            Probe::Clock => data!(minutes_ago(1).as_second().to_string()),
            Probe::Grains => data!({"saltversion": "3007.1", "state_runs_disabled": ""}),
            Probe::Schedule => data!({"__mine_interval": {"minutes": 60, "enabled": true}}),
            Probe::ConfiguredInterval => data!(60),
            _ => data!({}),
        };
        answer(&mut evidence, question, value);
    }
    evidence
}

fn with(question: Probe, value: Data) -> DoctorReport {
    let mut evidence = healthy();
    answer(&mut evidence, question, value);
    diagnose(&evidence)
}

fn checks(report: &DoctorReport) -> Vec<DoctorCheck> {
    report.findings.iter().map(|finding| finding.check).collect()
}

/// Each run is how many minutes ago it began, its call, and what web01 returned.
fn after(runs: &[(i64, &Call, &Data)]) -> Evidence {
    let record = |&(minutes, call, value): &(i64, &Call, &Data)| {
        let job = Job { jid: Some(Jid::at(minutes_ago(minutes))), call: Some(call.clone()), ..Job::default() };
        JobRecord { job, returns: vec![Return::new(web(), value.clone())] }
    };
    let intake = Intake {
        masker: &Default::default(),
        commit_at: &|_, _| None,
        clocks: Clocks { now: minutes_ago(0), ..Clocks::default() },
        cache_has_times: true,
        timeout: Default::default(),
        gather_timeout: Default::default(),
    };
    let dir = tempfile::tempdir().unwrap();
    let mut history = Database::open(dir.path()).unwrap();
    history.record(&Vec::from_iter(runs.iter().map(record)), intake).unwrap();
    let mut past = EarlierRuns::default();
    for run in history.recent_runs(&[web()]).unwrap() {
        past.learn(run);
    }
    Evidence { past: Ok(past), ..healthy() }
}

fn state(result: Option<bool>, comment: &str) -> Data {
    data!({"pip_|-a_|-a_|-installed": {"result": result, "comment": comment, "changes": {}, "__run_num__": 0}})
}

#[test]
fn a_slow_answer_is_no_skew_but_a_time_outside_the_wait_is() {
    assert_eq!(diagnose(&healthy()).passed, DoctorCheck::NAMES);
    let behind = with(Probe::Clock, data!(minutes_ago(7).as_second().to_string()));
    assert_eq!(behind.findings[0].evidence, ["web01: 5m behind"]);
    assert_eq!(checks(&with(Probe::Clock, data!(i64::MIN.to_string()))), [DoctorCheck::ClockSkew]);
}

#[test]
fn a_mine_interval_is_judged_as_salt_reads_it_and_pillar_is_never_quoted() {
    for (setting, is_wrong) in
        [(data!(60), false), (data!("60"), false), (data!(417), true), (data!("417m"), true), (data!(0), true)]
    {
        let report = with(Probe::PillarInterval, setting);
        assert_eq!(checks(&report) == [DoctorCheck::MineInterval], is_wrong, "{report:?}");
        assert!(!format!("{report:?}").contains("417"));
    }
    assert_eq!(with(Probe::ConfiguredInterval, data!("10m")).findings[0].evidence, ["web01: set to 10m"]);
    let report = with(Probe::PillarErrors, data!(["Rendering SLS 'db' failed, render error:\npassword: hunter2"]));
    assert_eq!(report.findings[0].evidence, ["web01: Rendering SLS 'db' failed"]);
}

#[test]
fn an_answer_that_is_missing_failed_or_trimmed_is_unchecked_and_never_a_pass() {
    let failed = Return { retcode: Some(1), ..Return::new(web(), data!("'beacons.list' is not available.")) };
    for answer in [None, Some(failed), Some(Return::new(web(), data!("VALUE_TRIMMED")))] {
        let mut evidence = healthy();
        evidence.replies.get_mut(&Probe::Beacons).unwrap().returns = answer.map(|it| (web(), it)).into_iter().collect();
        let report = diagnose(&evidence);
        assert!(report.findings.is_empty() && !report.passed.contains(&"left-disabled"), "{report:?}");
        assert!(report.unchecked[0].why.contains("web01"));
    }
}

#[test]
fn minions_with_the_same_evidence_share_a_line_of_the_text_and_not_of_the_json() {
    let silent =
        (1..=40).map(|number| (MinionId::new(format!("web{number:02}")), (number == 7).then(|| minutes_ago(9))));
    let report = diagnose(&Evidence { silent: Ok(silent.collect()), ..healthy() });
    let text = saltdeck::document::text(Doctor::tell(&report), &Default::default());
    let expected = "    web[01-06,08-40]: no record of when it last answered\n    web07: last seen 9m ago\n  severity";
    assert!(text.contains(expected), "{report:#?}");
    let json = serde_json::to_value(&report).unwrap();
    assert_eq!(json["findings"][0]["evidence"][1], "web02: no record of when it last answered");
    assert_eq!(json["findings"][0]["evidence"][12], "and 28 more");
}

#[test]
fn a_muted_minion_is_a_note_and_no_finding() {
    let mut evidence = Evidence { silent: Ok([(web(), None)].into()), ..healthy() };
    assert_eq!(checks(&diagnose(&evidence)), [DoctorCheck::SilentMinions]);
    let terms = MuteTerms { by: None, reason: "disk swap".into(), until: minutes_ago(-90) };
    evidence.mutes.insert(web(), Mute { minion: web(), terms });
    let report = diagnose(&evidence);
    assert!(report.findings.is_empty());
    assert_eq!(report.notes[0], "web01 is silent, and muted for another 90m: disk swap");
}

#[test]
fn a_minion_that_keeps_authenticating_is_a_finding_and_one_that_restarts_is_not() {
    let mut evidence = healthy();
    let accepted = Event::new("salt/auth", data!({"id": "web01", "act": "accept"}));
    evidence.auth.count(&accepted, 4);
    assert!(diagnose(&evidence).findings.is_empty());
    evidence.auth.count(&accepted, 1);
    assert_eq!(diagnose(&evidence).findings[0].evidence, ["web01: accepted 5 times within 2m"]);
}

#[test]
fn versions_compare_by_number() {
    assert!(is_newer("3007.10", "3007.9") && is_newer("3008.0rc1", "3007.16") && is_newer("3006.0", "2019.2.8"));
    assert!(!is_newer("3007.1+12.gabc", "3007.1") && !is_newer("3006.29", "3007.0") && !is_newer("3007.1", "unknown"));
}

#[test]
fn a_highstate_is_stale_without_a_recent_good_run_or_after_a_preview_with_changes() {
    let (real, preview, sls) =
        (Call::new("state.apply"), Call::new("state.apply").previewing(), Call::new("state.apply").arg("a"));
    let (good, bad, pending) = (state(Some(true), ""), state(Some(false), "no"), state(None, ""));
    for (runs, is_stale) in [
        (vec![(60, &real, &good)], false),
        (vec![(2000, &real, &good), (5, &sls, &good)], true),
        (vec![(60, &real, &good), (5, &real, &bad)], false),
        (vec![(5, &real, &bad)], true),
        (vec![(5, &preview, &pending), (60, &real, &good)], true),
        (vec![(60, &preview, &pending), (5, &real, &good)], false),
        (vec![(5, &sls, &bad)], false),
    ] {
        assert_eq!(checks(&diagnose(&after(&runs))) == [DoctorCheck::StaleHighstate], is_stale, "{runs:?}");
    }
    let mut partly_read = after(&[(5, &real, &bad)]);
    partly_read.past.as_mut().unwrap().cut_short = Some(Gap::TooManyRunsForApi(2));
    assert!(diagnose(&partly_read).findings.is_empty());
}

#[test]
fn an_unavailable_module_is_named_until_a_later_run_succeeds() {
    let call = Call::new("state.apply").arg("a");
    for (comment, module) in [
        (
            "State 'mysql_user.present' was not found in SLS 'a'\nReason: 'mysql_user' __virtual__ returned False: no\n",
            Some("mysql_user"),
        ),
        ("Module function docker.ps is not available", Some("docker")),
        ("Unavailable function: vault.read.", Some("vault")),
        ("Passed invalid arguments: f() got an unexpected keyword argument 'x'", Some("pip")),
        ("Package nginx is not available, but is referred to by another package", None),
    ] {
        let failed = state(Some(false), comment);
        let report = diagnose(&after(&[(9, &call, &failed)]));
        let named = report.findings.first().and_then(|finding| finding.summary.split(' ').nth(5));
        assert_eq!(named, module, "{comment}");
        assert!(diagnose(&after(&[(9, &call, &failed), (5, &call, &state(Some(true), ""))])).findings.is_empty());
    }
}

#[test]
fn a_young_job_is_a_finding_only_once_it_has_blocked_another() {
    let running = |minutes| data!([{"jid": Jid::at(minutes_ago(minutes)), "fun": "state.apply", "pid": 7}]);
    assert!(with(Probe::Running, running(5)).findings.is_empty());
    assert_eq!(checks(&with(Probe::Running, running(31))), [DoctorCheck::LongRunningJob]);
    let refusal =
        data!([format!("The function \"state.apply\" is running as PID 7 with jid {}", Jid::at(minutes_ago(5)))]);
    let mut evidence = after(&[(1, &Call::new("state.apply"), &refusal)]);
    answer(&mut evidence, Probe::Running, running(5));
    assert_eq!(checks(&diagnose(&evidence)), [DoctorCheck::LongRunningJob]);
}

#[test]
fn a_reactor_file_that_was_lately_missing_is_a_finding_though_it_is_back() {
    let mut reactors = Reactor::read_map(data!([{"shop/*": "salt://r.sls"}, "stray"]).value());
    reactors[0].files[0].status = FileStatus::Found;
    for (time, findings) in [("13:50:00", 1), ("11:50:00", 0)] {
        let log = format!(
            "2026-03-01 {time},120 [salt.utils.reactor:59  ][ERROR   ][41] Can not render SLS  for tag shop/go. File missing or not found.\r\n\
             2026-03-01 13:55:00,000 [salt.minion      :12  ][ERROR   ][41] Something else\r\nTraceback [ERROR"
        );
        let log_errors = log_errors(&log, &TimeZone::fixed(jiff::tz::offset(2)), &Default::default());
        assert_eq!(log_errors.len(), 1);
        assert_eq!(
            diagnose(&Evidence { reactors: Ok(reactors.clone()), log_errors, ..healthy() }).findings.len(),
            findings
        );
    }
}

#[test]
fn two_answers_to_one_job_are_two_machines_only_if_their_grains_differ() {
    let after_answers = |answers: &[(i64, &str, u32)]| {
        let mut census = MachineCensus::of(&[web()]);
        for &(minutes, address, pid) in answers {
            let grains = data!({"nodename": "web01", "ipv4": ["127.0.0.1", address], "pid": pid, "machine_id": "a1", "uuid": ""});
            let tag = format!("salt/job/{}/ret/web01", Jid::at(minutes_ago(minutes)));
            census.hear(&Event::new(tag, data!({"id": "web01", "fun": "grains.item", "return": grains})));
        }
        diagnose(&Evidence { machines: Ok(census), ..healthy() })
    };
    let clones = after_answers(&[(1, "10.0.0.2", 7), (1, "10.0.0.1", 7), (1, "10.0.0.2", 7)]);
    assert_eq!(checks(&clones), [DoctorCheck::SharedId]);
    assert_eq!(clones.findings[0].evidence, ["web01: one has ipv4 10.0.0.1", "web01: another has ipv4 10.0.0.2"]);
    let (resent, restarted) = ([(1, "10.0.0.1", 7), (1, "10.0.0.1", 7)], [(2, "10.0.0.1", 7), (1, "10.0.0.1", 8)]);
    for answers in [resent, restarted] {
        assert_eq!(after_answers(&answers).passed, DoctorCheck::NAMES, "{answers:?}");
    }
    assert_eq!(after_answers(&[]).unchecked[0].check, DoctorCheck::SharedId);
}
