//! The first reading of a job cache through salt-api, where each job costs the master a runner.

use std::fs;

use nix::sys::stat::Mode;

use super::{MINION, Scene, is};
use crate::lab::Lab;
use crate::support::Terminal;

#[test]
fn the_console_shows_the_newest_run_as_partial_while_an_older_one_is_still_being_read() {
    let lab = Lab::shared();
    let scene = Scene::new(&lab, "partial");
    let older = scene.apply(false);
    scene.apply(true);
    // The runner that reads the older job waits on this pipe for as long as it is open here.
    let minions = scene.folder(&older).join(".minions.p");
    fs::rename(&minions, scene.file("aside")).unwrap();
    nix::unistd::mkfifo(&minions, Mode::S_IRWXU).unwrap();
    let pipe = fs::File::options().read(true).write(true).open(&minions).unwrap();

    let mut terminal = Terminal::start(&scene.through_salt_api(), &[]);
    terminal.sees("3 minions").press(":overview\r").sees("1 cause").sees("Partial:");

    fs::rename(scene.file("aside"), &minions).unwrap();
    drop(pipe);
    terminal.sees_no("Partial:").sees("1 cause").sees("1 run");
}

#[test]
fn a_ping_is_not_read_once_its_minion_has_answered_a_later_job() {
    let lab = Lab::shared();
    let scene = Scene::new(&lab, "pinged");
    for _ in 0..3 {
        scene.operator.run(&["run", MINION, "test.ping"]).exits(0);
    }
    scene.apply(true);
    is(&scene.through_salt_api(), "failed", 1);

    let listed = lab.salt_run(&["jobs.list_jobs", "search_function=runner.jobs.list_job", "--out=json"]);
    let readings: serde_json::Map<_, _> = serde_json::from_str(&listed).unwrap();
    assert_eq!(readings.len(), 1, "{listed}");
}
