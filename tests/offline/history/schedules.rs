//! A schedule that does not report makes a good result old.

use saltdeck::data;
use saltdeck::history::FactSheet;
use saltdeck::salt::{Data, JobRecord, MinionId};
use saltdeck::tree::FactKind;

use super::{Past, at, job, scheduled, states};

fn listing(minute: i64, settings: Data) -> JobRecord {
    job(minute, "m", "schedule.list", Some(data!({"converge": settings})))
}

fn highstate(minute: i64) -> JobRecord {
    job(minute, "m", "state.apply", Some(states("w/a=.")))
}

fn verdict_at(minute: i64, records: &[JobRecord]) -> String {
    let mut past = Past::of(records);
    past.now = minute;
    past.verdict()
}

#[test]
fn a_result_holds_only_until_a_schedule_that_does_not_report_is_due() {
    let quiet = data!({"function": "state.apply", "minutes": 10, "return_job": false});
    let records = [highstate(0), listing(1, quiet)];
    assert_eq!([verdict_at(9, &records), verdict_at(11, &records)], ["Ok", "Stale"]);

    for (settings, verdict) in [
        (data!({"function": "state.sls", "cron": "0 * * * *", "return_job": 0}), "Stale"),
        (data!({"function": "state.highstate", "days": 1, "return_job": "nocache"}), "Stale"),
        (data!({"seconds": "90", "return_job": false}), "Stale"),
        (data!({"function": "state.apply", "minutes": 10}), "Ok"),
        (data!({"function": "state.apply", "minutes": 10, "return_job": true}), "Ok"),
        (data!({"function": "state.apply", "minutes": 10, "return_job": false, "enabled": false}), "Ok"),
        (data!({"function": "state.apply", "minutes": 10, "return_job": false, "kwargs": {"test": true}}), "Ok"),
        (data!({"function": "mine.update", "minutes": 10, "return_job": false}), "Ok"),
    ] {
        assert_eq!(verdict_at(70, &[highstate(0), listing(1, settings.clone())]), verdict, "{settings:?}");
    }
}

#[test]
fn the_newest_word_on_a_schedule_stands_in_whatever_order_the_jobs_are_read() {
    let changed = |minute, line, result: bool| job(minute, "m", line, Some(data!({"result": result})));
    let added = || changed(1, "schedule.add converge function=state.apply minutes=5 return_job=False", true);
    let in_yaml = data!("schedule:\n  converge:\n    function: state.apply\n    minutes: 5\n");
    for (later, verdict) in [
        (job(2, "m", "schedule.list", Some(in_yaml)), "Ok"),
        (changed(2, "schedule.modify converge return_job=True", true), "Ok"),
        (changed(2, "schedule.delete converge", true), "Ok"),
        (changed(2, "schedule.delete converge", false), "Stale"),
        (changed(2, "schedule.delete converge test=True", true), "Stale"),
        (changed(2, "schedule.delete other", true), "Stale"),
        (job(2, "m", "schedule.list where=pillar", Some(data!({}))), "Stale"),
        (job(2, "m", "schedule.list", Some(data!("Minion in blackout mode."))), "Stale"),
    ] {
        assert_eq!(verdict_at(20, &[highstate(0), added(), later.clone()]), verdict, "{:?}", later.job.call);
        assert_eq!(verdict_at(20, &[later.clone(), added(), highstate(0)]), verdict, "{:?}", later.job.call);
    }

    for (name, verdict) in [("converge", "Ok"), ("other", "Stale")] {
        let mut reported = scheduled(3, "m", "w/a=.");
        reported.job.user = format!("schedule {name}");
        assert_eq!(verdict_at(20, &[highstate(0), added(), reported]), verdict);
    }
}

#[test]
fn a_schedule_in_pillar_counts_before_the_minion_lists_it_and_not_once_it_is_disabled() {
    let mut past = Past::of(&[highstate(1)]);
    let facts = data!({"schedule": {"converge": {"function": "state.apply", "minutes": 5, "return_job": false}}});
    let sheet = FactSheet { minion: MinionId::new("m"), kind: FactKind::Pillar, time: at(0), facts };
    past.database.record_facts(&[sheet], &past.masker).unwrap();
    past.record(&[job(20, "m", "schedule.list", Some(data!({})))]);
    assert_eq!(past.verdict(), "Stale");
    past.record(&[listing(21, data!({"function": "state.apply", "return_job": false, "enabled": false}))]);
    assert_eq!(past.verdict(), "Ok");
}
