//! Job caches other than `local_cache`, which lose parts of a job.

use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use super::{logged_in, remote, statuses};
use crate::lab::{self, Api, Lab};
use crate::support::{Operator, Terminal, wait_until};

/// Runs `doomed` on web01 with `salt`, and gives the job's id once the job cache has the return.
fn failed_job(lab: &Lab, operator: &Operator) -> String {
    lab.write_state("doomed.sls", "doomed: test.fail_without_changes");
    lab.salt_run(&["fileserver.clear_file_list_cache"]);
    let started = lab.salt(&["--async", "web01", "state.apply", "doomed"]);
    let jid = started.split_whitespace().last().unwrap().to_owned();
    lab.wait_until("the return is cached", || operator.run(&["report", &jid, "--json"]).stdout.contains("\"failed\","));
    jid
}

#[test]
fn with_salt_cache_lost_arguments_are_unknown_and_are_not_retried() {
    if lab::version().as_str() < "3008" {
        return lab::tell("the salt_cache job cache came with Salt 3008: not tested");
    }
    let lab = Lab::builder().minions(1).master_config("master_job_cache: salt_cache").start();
    let operator = Operator::on(lab.config_dir());
    let jid = failed_job(&lab, &operator);
    let report = operator.run(&["report", &jid]).exits(1).stdout;
    assert!(report.contains("arguments unknown") && !report.contains("highstate"), "{report}");

    assert!(operator.run(&["report", &jid, "--json"]).json()["test"].is_null());

    let mut console = Terminal::sized(&operator, &["watch", &jid], 160, 35);
    console.sees("arguments unknown").sees("1 failed").press("r").sees("cannot be repeated");
    let listed = lab.salt_run(&["jobs.list_jobs", "search_function=state.*", "--out=json"]);
    assert_eq!(listed.matches("\"Function\"").count(), 1, "{listed}");

    // This cache does keep whom a job went to, so a good job is a success.
    let good = operator.run(&["apply", "web01", "ok", "--yes", "--json"]).exits(0).json();
    lab.wait_until("the good job reads back", || {
        operator.run(&["report", good["jid"].as_str().unwrap()]).code == Some(0)
    });
}

struct Redis(Child);

impl Drop for Redis {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
#[ignore = "needs redis-server; .ci/run installs it and runs this test"]
fn with_redis_jobs_are_listed_and_unknown_minions_are_no_success() {
    assert!(lab::version().as_str() < "3008", "Salt 3008 has no Redis job cache; choose an earlier version");
    lab::python("import pip._internal.cli.main as pip; exit(pip.main(['install', '--quiet', 'redis']))", b"");
    let ([port, ..], dir) = (lab::free_ports(), tempfile::tempdir().unwrap());
    let mut server = Command::new("redis-server");
    server.args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", ""]).current_dir(&dir);
    let _redis = Redis(server.stdout(Stdio::null()).spawn().expect("redis-server is installed"));
    wait_until("Redis listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    let settings = format!("master_job_cache: redis\nredis.host: 127.0.0.1\nredis.port: {port}\nredis.db: '0'");
    let lab = Lab::builder().minions(2).api(Api::CherryPy).master_config(&settings).start();
    let operator = Operator::on(lab.config_dir());

    // We sent this job, so we know whom it went to.
    operator.run(&["apply", "*", "ok", "--yes"]).exits(0);

    lab.stop_minion("web02");
    let started = lab.salt(&["--async", "*", "state.apply", "ok"]);
    let jid = started.split_whitespace().last().unwrap();
    lab.wait_until("the return is cached", || operator.run(&["report", jid, "--json"]).stdout.contains("web01"));
    for reader in [&operator, &logged_in(remote(&lab), "ops")] {
        assert_eq!(statuses(&reader.run(&["report", jid, "--json"]).exits(1).json()), "web01=ok");
        let report = reader.run(&["report", jid]).exits(1).stdout;
        assert!(report.contains("does not say which minions") && !report.contains("highstate"), "{report}");
    }

    // Redis keeps each whole return, which repeats the job's arguments.
    let failed = failed_job(&lab, &operator);
    let report = operator.run(&["report", &failed]).exits(1).stdout;
    assert!(report.lines().next().unwrap().contains("doomed"), "{report}");
    let mut console = Terminal::sized(&operator, &[], 160, 35);
    console.sees("bus:live").press(":jobs\r").sees("state.apply").sees_no("highstate");
}
