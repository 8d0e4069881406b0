//! Rollouts that take minions down. The test stands in for the machines: it stops a minion that has asked to leave, and
//! starts it again, for a reboot in a mount namespace with a boot id of its own.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::guide_command;
use crate::lab::Lab;
use crate::setups::statuses;
use crate::stages::stages;
use crate::support::{Operator, Outcome};

/// A job only asks to leave. Until the minion goes, it answers as if nothing had happened.
const NOTICE: Duration = Duration::from_secs(2);
const WEBS: [&str; 2] = ["web01", "web02"];

#[derive(Clone, Copy, PartialEq)]
enum Then {
    Restarts,
    Reboots,
    StaysDown,
}

stages! {
    mod in_one_lab {
        let lab = Lab::builder().minions(2).master_config("timeout: 2\ngather_job_timeout: 2").start();
        write_states(&lab);
        let operator = Operator::on(lab.config_dir());
    }
    the_guide_patches_and_reboots_one_machine_at_a_time: the_guide_patches_and_reboots_one_machine_at_a_time(&lab, &operator);
    a_new_process_is_no_reboot: a_new_process_is_no_reboot(&lab, &operator);
    a_job_that_dies_with_its_minion_is_waited_for_after_a_kill: a_job_that_dies_with_its_minion_is_waited_for_after_a_kill(&lab, &operator);
    a_minion_that_does_not_come_back_stops_the_rollout: a_minion_that_does_not_come_back_stops_the_rollout(&lab, &operator);
}

fn write_states(lab: &Lab) {
    let noting = |word: &str, then: &str| {
        let log = lab.dir().join("steps");
        format!("{word}:\n  cmd.run:\n    - name: echo {word} {{{{ grains.id }}}} >> {}{then}\n", log.display())
    };
    let leave = format!("; touch {}/leaving-{{{{ grains.id }}}}", lab.dir().display());
    lab.write_state("patch.sls", &noting("patch", &leave));
    lab.write_state("hang.sls", &noting("hang", &format!("{leave}; sleep 60")));
    lab.write_state("lb/out.sls", &noting("out", ""));
    lab.write_state("lb/in.sls", &noting("in", ""));
    lab.write_state("web/check.sls", &noting("check", ""));
}

fn start(lab: &Lab, operator: &Operator, words: &[&str]) -> Child {
    fs::write(lab.dir().join("steps"), "").unwrap();
    operator.command(words).args(["--yes", "--json"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn note(lab: &Lab, line: &str) {
    let log = lab.dir().join("steps");
    fs::write(&log, fs::read_to_string(&log).unwrap() + line + "\n").unwrap();
}

fn steps(lab: &Lab) -> String {
    fs::read_to_string(lab.dir().join("steps")).unwrap().trim_end().replace('\n', ", ")
}

/// Plays the machines until `command` has ended.
fn supervise(lab: &Lab, mut command: Child, then: Then) -> Outcome {
    let began = Instant::now();
    while command.try_wait().unwrap().is_none() {
        assert!(began.elapsed() < Duration::from_secs(300), "{}", steps(lab));
        for minion in WEBS {
            if fs::remove_file(lab.dir().join(format!("leaving-{minion}"))).is_ok() {
                std::thread::sleep(NOTICE);
                lab.stop(minion);
                note(lab, &format!("down {minion}"));
                bring_up(lab, minion, then);
            }
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    command.wait_with_output().unwrap().into()
}

fn bring_up(lab: &Lab, minion: &str, then: Then) {
    if then == Then::StaysDown {
        return;
    }
    let boot_id = lab.dir().join(format!("boot-{minion}"));
    if then == Then::Reboots {
        fs::write(&boot_id, format!("{:032x}\n", fastrand::u128(..))).unwrap();
    }
    let program = lab.program("salt-minion");
    let mut command = Command::new("unshare");
    if !nix::unistd::geteuid().is_root() {
        command.args(["--map-current-user", "--keep-caps"]);
    }
    let script = r#"[ ! -e "$0" ] || mount --bind "$0" /proc/sys/kernel/random/boot_id || exit; exec "$@""#;
    command.args(["--mount", "sh", "-c", script]).arg(boot_id).arg(program.get_program()).args(program.get_args());
    command.envs(program.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.arg("-c").arg(lab.minion_config_dir(minion));
    command.arg("--pid-file").arg(lab.dir().join(format!("{minion}-{}.pid", fastrand::u64(..))));
    lab.start_daemon(minion, &mut command);
}

fn the_guide_patches_and_reboots_one_machine_at_a_time(lab: &Lab, operator: &Operator) {
    let typed = guide_command("Patch and reboot", "--wait-for");
    let rollout = start(lab, operator, &Vec::from_iter(typed.iter().map(String::as_str)));
    let report = supervise(lab, rollout, Then::Reboots).exits(0).json();
    assert_eq!(statuses(&report), "web01=changed web02=changed");
    let of = |id: &str| format!("out {id}, patch {id}, down {id}, check {id}, in {id}");
    assert_eq!(steps(lab), WEBS.map(of).join(", "));
}

fn a_new_process_is_no_reboot(lab: &Lab, operator: &Operator) {
    let gate = [
        "--wait-for",
        "reboot",
        "--health-timeout",
        "12s",
        "--before",
        "state.apply lb.out",
        "--after",
        "state.apply lb.in",
    ];
    let rollout = start(lab, operator, &[&["apply", "web*", "patch", "--batch", "1"], &gate[..]].concat());
    let report = supervise(lab, rollout, Then::Restarts).exits(1).json();
    assert_eq!(statuses(&report), "web01=failed web02=not_sent");
    assert_eq!(steps(lab), "out web01, patch web01, down web01");
    assert!(report["notes"].to_string().contains("Left out: web01."), "{report:#}");
    lab.wait_for_ping(&WEBS);
}

fn a_job_that_dies_with_its_minion_is_waited_for_after_a_kill(lab: &Lab, operator: &Operator) {
    let gate = ["--wait-for", "restart", "--before", "state.apply lb.out", "--after", "state.apply lb.in"];
    let mut rollout = start(lab, operator, &[&["apply", "web01", "hang"], &gate[..]].concat());
    lab.wait_until("the job runs", || steps(lab).contains("hang"));
    rollout.kill().unwrap();
    rollout.wait().unwrap();
    let report = supervise(lab, start(lab, operator, &["resume"]), Then::Restarts).exits(0).json();
    assert_eq!(steps(lab), "down web01, in web01");
    let again = operator.run(&["report", report["jid"].as_str().unwrap()]).exits(0);
    assert!(again.stdout.contains("never returned"), "{again:?}");
}

fn a_minion_that_does_not_come_back_stops_the_rollout(lab: &Lab, operator: &Operator) {
    let words = [
        "apply",
        "web*",
        "patch",
        "--batch",
        "1",
        "--max-failures",
        "0",
        "--wait-for",
        "restart",
        "--health-timeout",
        "4s",
    ];
    let report = supervise(lab, start(lab, operator, &words), Then::StaysDown).exits(1).json();
    assert_eq!(statuses(&report), "web01=failed web02=not_sent");
    assert_eq!(steps(lab), "patch web01, down web01");
    assert!(report["causes"][0]["summary"].as_str().unwrap().contains("did not come back"), "{report:#}");
    assert!(report["notes"].to_string().contains("no connection"), "{report:#}");
}
