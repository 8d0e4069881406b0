use std::process::Stdio;
use std::time::Duration;

use fastrand::Rng;
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use saltdeck::demo::{Demo, Options};
use saltdeck::salt::MinionId;
use tempfile::TempDir;

use crate::support::{Operator, Outcome, wait_until};

const MINIONS: usize = 30;

fn reached(demo: &Demo) -> Vec<MinionId> {
    let applies = demo.publishes().into_iter().filter(|publish| publish.call.runs_states());
    let mut minions: Vec<MinionId> = applies.flat_map(|publish| publish.ran).collect();
    minions.sort();
    minions
}

/// Runs the command until `count` minions have been reached, and kills it a moment later.
fn kill_after(operator: &Operator, arguments: &[&str], demo: &Demo, count: usize, moment: Duration) {
    let mut child = operator.command(arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("it gets that far", || reached(demo).len() >= count || child.try_wait().unwrap().is_some());
    std::thread::sleep(moment);
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn a_rollout_killed_at_random_points_and_resumed_reaches_each_minion_once() {
    let play = |seed: u64| {
        let (mut rng, dir) = (Rng::with_seed(seed), TempDir::new().unwrap());
        let demo = Demo::start(dir.path(), Options { speed: 30.0, ..Options::quiet(MINIONS) }).unwrap();
        let operator = Operator::on(demo.dir());
        let shape = rng.choice(["1", "3", "1,2", "1,10%"]).unwrap();
        let mut command = vec!["apply", "*", "motd", "--batch", shape, "--yes", "--timeout", "60"];
        for _ in 0..4 {
            let further = reached(&demo).len() + rng.usize(1..4);
            kill_after(&operator, &command, &demo, further, Duration::from_micros(rng.u64(..15_000)));
            command = vec!["resume", "--yes"];
        }
        let resumed = reached(&demo).len() < MINIONS;
        let last = operator.run(&["resume", "--yes"]);
        assert_eq!(reached(&demo), demo.minions(), "seed {seed}: {last:?}");
        assert!(!resumed || last.code == Some(0), "seed {seed}: {last:?}");
        let jid = demo.publishes().into_iter().find(|publish| publish.call.runs_states()).unwrap().jid;
        wait_until("the fleet is idle", || demo.is_idle());
        let report = operator.run(&["report", &jid, "--json"]).exits(0).json();
        assert_eq!(report["minions"].as_object().unwrap().len(), MINIONS);
        operator.run(&["resume", "--yes"]).exits(2);
    };
    std::thread::scope(|scope| (0..6).for_each(|seed| drop(scope.spawn(move || play(seed)))));
}

#[test]
fn a_resume_needs_the_inline_pillar_again_and_is_not_offered_while_the_sender_lives() {
    let dir = TempDir::new().unwrap();
    let demo = Demo::start(dir.path(), Options::quiet(3)).unwrap();
    let (operator, pillar) = (Operator::on(demo.dir()), r#"pillar={"motd": "for your eyes only"}"#);
    let arguments = ["apply", "*", "motd", pillar, "--batch", "2,1", "--batch-wait", "1h", "--yes", "--timeout", "60"];
    let mut child = operator.command(&arguments).spawn().unwrap();
    wait_until("the first wave is sent", || reached(&demo).len() == 2);
    let meanwhile = operator.run(&["resume", "--yes", "motd", pillar]);
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(meanwhile.exits(2).stderr.contains("no rollout"));

    assert!(operator.run(&["resume", "--yes"]).exits(2).stderr.contains("give the arguments again"));
    operator.run(&["resume", "--yes", "logrotate", pillar]).exits(2);
    assert!(operator.run(&["resume", "motd", pillar]).exits(2).stderr.contains("--yes"));
    operator.run(&["resume", "--discard"]).exits(0);
    operator.run(&["resume", "--yes", "motd", pillar]).exits(2);
    assert_eq!(reached(&demo).len(), 2);
}

#[test]
fn a_full_disk_under_the_journal_stops_the_rollout_and_it_can_be_resumed() {
    let dir = TempDir::new().unwrap();
    let demo = Demo::start(dir.path(), Options::quiet(3)).unwrap();
    let operator = Operator::on(demo.dir());
    let apply =
        operator.command(&["apply", "*", "motd", "--batch", "1,2", "--batch-wait", "3s", "--yes", "--timeout", "60"]);
    // With this signal ignored, a limit on the size of files makes writes fail as a full disk does.
    let mut shell = std::process::Command::new("/bin/sh");
    shell.args(["-c", "trap '' XFSZ; exec \"$@\"", "sh"]).arg(apply.get_program()).args(apply.get_args());
    shell.env_clear().envs(apply.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let child = shell.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the first wave is sent", || reached(&demo).len() == 1);
    let no_room = Rlimit { current: Some(0), maximum: Some(0) };
    prlimit(Some(Pid::from_child(&child)), Resource::Fsize, no_room).unwrap();
    let outcome = Outcome::from(child.wait_with_output().unwrap()).exits(1);
    assert!(
        outcome.stdout.contains("cannot write the journal") && outcome.stdout.contains("2 not sent"),
        "{outcome:?}"
    );
    assert_eq!(reached(&demo).len(), 1);
    operator.run(&["resume", "--yes"]).exits(0);
    assert_eq!(reached(&demo), demo.minions());
}
