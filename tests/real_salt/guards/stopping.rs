use saltdeck::engine::{Force, Phase, SlotNote};

use super::Marker;
use crate::lab::Lab;
use crate::rollouts::driver::{Driver, Launch, apply, ids, plan, statuses, stop};
use crate::rollouts::scene::Scene;
use crate::support::{Operator, Terminal};

#[test]
fn a_queued_job_is_not_shown_as_stopped_even_behind_a_run_with_a_later_id() {
    // On the shared lab, a job from the future would be the newest for every later test.
    let lab = Lab::builder().minions(1).start();
    let (scene, marker) = (Scene::new(&lab, "blocking"), Marker::with_sls(&lab, "waiting"));
    let (mut driver, web) = (Driver::on(&lab.config_dir()), ids(&["web01"]));
    scene.set("web01", "held");
    let script = "import salt.client, sys\n\
        salt.client.LocalClient(sys.stdin.read()).run_job('web01', 'state.apply', ['blocking'], jid='29990101000000000000')";
    lab.python(script, lab.config_dir().join("master").to_str().unwrap().as_bytes());
    scene.await_waiting("web01");

    let id = driver.launch(Launch { progress: Some(false), ..plan(apply("waiting").kwarg("queue", &true), &web) });
    let slot = |driver: &Driver| driver.run(id).slots()["web01"].clone();
    driver.until("it is seen to wait", |driver| slot(driver).note == Some(SlotNote::InMinionQueue));
    driver.act(|session| stop(session.engine_for_tests(), id, &web, Force::Kill));
    driver.until("the signal has missed", |driver| slot(driver).signal_missed);
    let since = slot(&driver).heard;
    driver.until("it is seen to wait still", |driver| slot(driver).heard > since);
    assert_eq!((slot(&driver).phase, slot(&driver).stopping, marker.take()), (Phase::Running, None, false));

    scene.unset("web01", "held");
    assert_eq!((&*statuses(driver.finish(id)), marker.take()), ("changed", true));
}

#[test]
fn no_gentle_stop_is_offered_where_salt_ignores_it_and_a_kill_warns_of_taking_the_minion_down() {
    let lab = Lab::builder().minions(1).minion_config("multiprocessing: false").start();
    let scene = Scene::new(&lab, "threaded");
    scene.set("web01", "held");
    let operator = Operator::on(lab.config_dir());
    let mut terminal = Terminal::sized(&operator, &["--timeout", "30"], 120, 30);
    terminal.sees("web01").press("!").sees("Run a function").press("state.sls_id wait threaded\r");
    terminal.sees("yes, on 1 minion").press("y").sees("1 running");
    scene.await_waiting("web01");
    terminal.press("K").sees("by SIGTERM").sees("takes down the minion itself on web01").sees_no("gently");
    terminal.press("n").sees("Cancelled");
    scene.unset("web01", "held");
    terminal.sees("1 changed");
}

#[test]
fn a_good_run_with_several_listen_requisites_is_whole() {
    let lab = Lab::shared();
    let change =
        |name| format!("{name}:\n  test.succeed_with_changes:\n    - listen_in: [test: one, test: two, test: three]\n");
    let listener = |name| format!("{name}: test.nop\n");
    lab.write_state(
        "listening.sls",
        &[["a", "b", "c", "d", "e"].map(change).concat(), ["one", "two", "three"].map(listener).concat()].concat(),
    );
    let mut driver = Driver::on(&lab.config_dir());
    let id = driver.launch(Launch { progress: Some(true), ..plan(apply("listening"), &ids(&["web01"])) });
    assert_eq!(statuses(driver.finish(id)), "changed");
}
