//! The running state, render time and the logs around a job.

use std::time::Duration;

use saltdeck::data;
use saltdeck::demo::{self, MISSING_SOURCE, Options, SLOW_SLS};
use saltdeck::engine::Run;
use saltdeck::engine::activity::RunTiming;
use saltdeck::salt::{Call, Client, Jid, Job, JobRecord, MinionId, Return};

use super::start;
use crate::support::{Operator, Terminal, wait_until};

#[test]
fn render_time_holds_in_any_time_zone_and_is_unknown_where_the_job_id_marks_the_end() {
    let rendering = |start: &str, ms: f64| {
        let state = data!({"cmd_|-a_|-a_|-run": {"result": true, "changes": {}, "start_time": start, "duration": ms}});
        let job =
            Job { jid: Jid::parse("20260131235950000000"), call: Some(Call::new("state.apply")), ..Job::default() };
        let run = Run::from_record(&JobRecord { job, returns: vec![Return::new(MinionId::new("a"), state)] });
        RunTiming::of(&run, "a").unwrap().rendering
    };
    for start in ["00:00:02.000000", "05:45:02.000000", "16:00:02.000000"] {
        assert_eq!(rendering(start, 100.0), Some(Duration::from_secs(12)), "{start}");
    }
    assert_eq!(rendering("23:59:40.000000", 9_900.0), None);
    assert_eq!(rendering("23:51:50.000000", 479_900.0), None);
}

#[test]
fn a_slow_run_names_its_running_state_from_the_low_state_and_then_from_its_earlier_run() {
    let (demo, _dir) = start(Options { speed: 1.0, ..Options::quiet(2) });
    let mut terminal = Terminal::sized(&Operator::on(demo.dir()), &[], 100, 24);
    terminal.sees("web001").press("/web001\ra").sees("States").press(&format!("\x15{SLOW_SLS}\r"));
    terminal.sees("yes, on 1 minion").press("y").sees("last finished: backup-").press("D");
    terminal.sees("Inferred from the order of its low state: backup-").press("2").sees("5 changed");
    terminal.press("1a").sees("States").press("\r").sees("yes, on 1 minion").press("y");
    terminal.sees("inferred: backup-archive for").sees(", usually ");
}

#[test]
fn a_failed_job_is_found_in_the_minions_log_in_read_only_mode() {
    let (demo, _dir) = start(Options { failures: true, speed: demo::INSTANT, ..Options::quiet(12) });
    let (operator, minion) = (Operator::on(demo.dir()), demo.minions_with(MISSING_SOURCE.quirk).remove(0));
    let jid = operator.run(&["apply", &minion, "--yes", "--json"]).exits(1).json()["jid"].as_str().unwrap().to_owned();
    wait_until("the job has ended", || demo.is_idle());
    let logs = operator.run(&["--read-only", "why", &minion, "--logs", &jid, "--json"]).exits(0).json();
    let error = logs["logs"][0]["entries"].as_array().unwrap().iter().find(|entry| entry["level"] == "ERROR").unwrap();
    assert!(error["of_job"] == true && error["message"].as_str().unwrap().contains(MISSING_SOURCE.text), "{logs:#}");
}

#[test]
fn only_salts_own_log_counts_as_read_only() {
    let reads = |path: &str| Call::new("file.seek_read").arg(path).arg(&10).arg(&0).only_reads(Client::Minions);
    for path in ["/var/log/salt/minion", "/var/log/salt/proxy", r"C:\salt\var\log\salt\minion", "/srv/salt-minion.log"]
    {
        assert!(reads(path), "{path}");
    }
    for path in
        ["/etc/shadow", "/etc/salt/minion", "/var/log/salt/../../../etc/shadow", "udp://loghost:514", "/dev/zero"]
    {
        assert!(!reads(path), "{path}");
    }
}
