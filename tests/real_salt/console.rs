//! The console in a terminal at 80x24, on a real master.

use std::process::Stdio;

use nix::sys::signal::Signal;

use crate::lab::Lab;
use crate::support::{Operator, Terminal};

/// The sockets of the master's own processes that are connected to its event bus.
fn bus_connections(lab: &Lab) -> usize {
    let dir = lab.dir().display().to_string();
    let sockets = std::fs::read_to_string("/proc/net/unix").unwrap();
    sockets.lines().filter(|line| line.contains(&dir) && line.ends_with("master_event_pub.ipc")).count()
}

/// Five states, each of which waits until the test lets it finish.
fn write_gated_states(lab: &Lab, name: &str) -> impl Fn(usize) + use<> {
    let gate = lab.dir().join(name).display().to_string();
    let state = |step| {
        format!(
            "step{step}:\n  cmd.run:\n    - name: timeout 90 sh -c 'until [ -e {gate}{step} ]; do sleep 0.05; done'\n"
        )
    };
    lab.write_state(&format!("{name}.sls"), &(1..=5).map(state).collect::<String>());
    move |step| std::fs::write(format!("{gate}{step}"), "").unwrap()
}

#[test]
fn the_fleet_is_listed_targeted_previewed_and_applied_to() {
    let lab = Lab::shared();
    lab.write_state(
        "daily.sls",
        "note:\n  file.managed:\n    - name: {{ grains['workdir'] }}.daily\n    - contents: new\n",
    );
    let note = |minion: &str| lab.workdir(minion).with_extension("daily");
    std::fs::create_dir_all(lab.workdir("web01").parent().unwrap()).unwrap();
    lab.minions().iter().for_each(|minion| std::fs::write(note(minion), "old\n").unwrap());
    let notes = || ["web01", "web02", "db03"].map(|minion| std::fs::read_to_string(note(minion)).unwrap());
    lab.salt_run(&["fileserver.clear_file_list_cache"]);
    let operator = Operator::on(lab.config_dir());
    let mut terminal = Terminal::start(&operator, &["--timeout", "30"]);

    terminal.sees("3 minions").sees("db03").sees("Debian");
    terminal.press("/G@role:w").sees("tab G@role:web").press("\t").sees("2 of 3 match").sees_no("db03").press("\r");

    terminal.press("p").sees("States").press("dail").sees("tab daily").press("\t\r");
    terminal.sees("2 would change").sees("-old").sees("+new").sees("apply this preview");
    assert_eq!(notes(), ["old\n"; 3]);

    terminal
        .press("a")
        .sees("2 minions: web01 web02")
        .sees("yes, on 2 minions")
        .press("y")
        .sees("APPLY daily")
        .sees("2 changed");
    assert_eq!(notes(), ["new\n", "new\n", "old\n"]);
    terminal.sees_no("unlike its preview");
}

/// A console that has begun to apply `sls` to web01.
fn applying_to_web01(lab: &Lab, operator: &Operator, sls: &str) -> Terminal {
    lab.salt_run(&["fileserver.clear_file_list_cache"]);
    let mut terminal = Terminal::start(operator, &["--timeout", "30"]);
    terminal.sees("3 minions").press("/web01\ra").sees("States").press(&format!("{sls}\r"));
    terminal.sees("yes, on 1 minion").press("y").sees("1 running");
    terminal
}

#[test]
fn a_run_is_shown_state_by_state_and_watch_moves_on_to_the_next() {
    let lab = Lab::shared();
    let (let_finish, operator) = (write_gated_states(&lab, "gated"), Operator::on(lab.config_dir()));
    let mut terminal = applying_to_web01(&lab, &operator, "gated");
    for step in 1..=4 {
        let_finish(step);
        terminal.sees(&format!("{step}/5  last finished: step{step}")).sees_no(&format!("step{}", step + 1));
    }
    let_finish(5);
    terminal.sees("5 changed");

    let mut watching = Terminal::start(&operator, &["watch"]);
    watching.sees("APPLY gated");
    lab.salt(&["*", "state.highstate", "--async"]);
    watching.sees("APPLY highstate").sees("done").sees("db03").sees_no("no reply");
    assert_eq!(watching.press("q").exit_code(), 0);
}

#[test]
fn quitting_in_the_middle_of_a_run_lets_it_go_on_and_watch_finds_it_again() {
    let lab = Lab::shared();
    let (let_last_finish, operator) = (write_gated_states(&lab, "gated_last"), Operator::on(lab.config_dir()));
    let mut terminal = applying_to_web01(&lab, &operator, "gated_last");
    let_last_finish(1);
    terminal.sees("1/5");
    let connected = bus_connections(&lab);
    assert_eq!(terminal.press("q").exit_code(), 0);
    assert!(terminal.sees("(gated_last) still runs on 1 minion").sees("Reattach").is_sane());
    lab.wait_until("our connection is gone", || bus_connections(&lab) < connected);

    let mut again = Terminal::start(&operator, &["watch"]);
    again.sees("APPLY gated_last").sees("1 running");
    (2..=5).for_each(let_last_finish);
    again.sees("5 changed");
}

#[test]
fn three_planted_faults_are_three_causes_and_one_key_retries_just_one() {
    let lab = Lab::shared();
    let (fixed, tries) = (lab.dir().join("three-fixed"), lab.dir().join("three-tries"));
    let states = format!(
        "count:\n  cmd.run:\n    - name: echo {{{{ grains['id'] }}}} >> {tries}\n\
         {{% if grains['role'] == 'web' %}}\n\
         disk:\n  cmd.run:\n    - name: test -e {fixed} || (echo \"pid $$ found no space\" >&2; exit 1)\n\
         after:\n  test.nop:\n    - require: [cmd: disk]\n\
         {{% else %}}\n\
         schema:\n  file.managed:\n    - name: {tries}.sql\n    - source: salt://absent.sql\n\
         lock:\n  cmd.run:\n    - name: echo 'table is locked' >&2; exit 1\n\
         {{% endif %}}\n",
        fixed = fixed.display(),
        tries = tries.display()
    );
    lab.write_state("three_faults.sls", &states);
    lab.salt_run(&["fileserver.clear_file_list_cache"]);
    let operator = Operator::on(lab.config_dir());
    let mut terminal = Terminal::start(&operator, &["--timeout", "30", "watch"]);
    terminal.sees("bus:live");
    lab.command("salt").args(["*", "state.apply", "three_faults", "--async"]).stdout(Stdio::null()).status().unwrap();

    terminal.sees("APPLY three_faults").sees("3 failed").press("3").sees("3 causes on 3 of 3");
    terminal
        .sees("2 minions  disk")
        .sees("found no space")
        .sees("blocks 2 states: after")
        .sees("salt://absent.sql")
        .sees("table is locked");
    std::fs::write(&fixed, "").unwrap();
    terminal.press("r").sees("yes, on 2 minions").press("y").sees("2 causes on 1 of 3").sees("done");
    let mut tried: Vec<String> = std::fs::read_to_string(&tries).unwrap().lines().map(str::to_owned).collect();
    tried.sort();
    assert_eq!(tried, ["db03", "web01", "web01", "web02", "web02"]);
}

#[test]
fn any_function_completes_from_a_real_minion_and_shows_its_doc() {
    let lab = Lab::shared();
    let operator = Operator::on(lab.config_dir());
    let mut terminal = Terminal::start(&operator, &["--timeout", "30"]);
    terminal.sees("3 minions").press("!test.ech").sees("tab test.echo").press("\t").sees("Return a string");
    terminal.press(" 'all the same'\r").sees("3 ok").sees("1 answer");
}

#[test]
fn a_frozen_master_is_shown_as_lost_and_does_not_hold_up_the_way_out() {
    let lab = Lab::shared();
    let operator = Operator::on(lab.config_dir());
    type Leave = fn(&mut Terminal);
    let ways: [(u32, Leave); 3] = [
        (0, |terminal| _ = terminal.press("q")),
        (130, |terminal| _ = terminal.press("\x03")),
        (129, |terminal| _ = terminal.signal(Signal::SIGHUP)),
    ];
    let mut terminals = ways.map(|_| Terminal::start(&operator, &[]));
    terminals.iter_mut().for_each(|terminal| _ = terminal.sees("bus:live"));
    let connected = bus_connections(&lab);
    lab.freeze_master();
    terminals.iter_mut().for_each(|terminal| _ = terminal.press("\x12"));
    for (terminal, (code, leave)) in terminals.iter_mut().zip(ways) {
        leave(terminal.sees("bus:lost"));
        assert_eq!(terminal.exit_code(), code);
        assert!(terminal.is_sane());
    }
    lab.thaw_master();
    lab.wait_until("our connections are gone", || bus_connections(&lab) <= connected - 3);
}

#[test]
fn a_file_that_only_some_minions_got_points_at_the_file_server_and_is_retried_gently() {
    let lab = Lab::shared();
    let gate = lab.dir().join("flaky-gate");
    let states = format!(
        "wait:\n  cmd.run:\n    - name: timeout 90 sh -c 'until [ {{{{ grains.role }}}} = web -o -e {} ]; do sleep 0.05; done'\n\
         flaky:\n  file.managed:\n    - name: {{{{ grains.workdir }}}}.flaky\n    - source: salt://flaky.txt\n    - makedirs: true\n",
        gate.display()
    );
    lab.write_state("flaky.sls", &states);
    lab.write_state("flaky.txt", "served\n");
    let operator = Operator::on(lab.config_dir());
    let mut terminal = Terminal::start(&operator, &["--timeout", "30"]);
    terminal.sees("3 minions").press("a").sees("States").press("flaky\r").sees("yes, on 3 minions").press("y");
    terminal.sees("1 running   ~ 2 changed");
    std::fs::remove_file(lab.dir().join("states/flaky.txt")).unwrap();
    std::fs::write(&gate, "").unwrap();
    terminal.sees("1 failed").press("3").sees("suspect the master's file server");
    lab.write_state("flaky.txt", "served\n");
    terminal.press("r").sees("Waves       5").sees("yes, on 1 minion").press("y").sees("3 of 3 minions good");
}

#[test]
fn a_busy_minion_is_shown_as_busy_and_runs_what_is_queued_once_it_is_free() {
    let lab = Lab::shared();
    let let_finish = write_gated_states(&lab, "occupying");
    let marker = lab.dir().join("queued-marker");
    lab.write_state("queued.sls", &format!("{}:\n  file.managed:\n    - contents: here\n", marker.display()));
    lab.salt_run(&["fileserver.clear_file_list_cache"]);
    let operator = Operator::on(lab.config_dir());
    let mut terminal = Terminal::start(&operator, &["--timeout", "30"]);
    terminal
        .sees("3 minions")
        .press("/web02\ra")
        .sees("States")
        .press("occupying\r")
        .sees("yes, on 1 minion")
        .press("y");
    let_finish(1);
    terminal.sees("1/5").press("1a").sees("States").press("\x15queued\r").sees("yes, on 1 minion").press("y");
    terminal.sees("1 busy").sees("1 with occupying by ").press("r").sees("still busy");

    terminal.press("Q").sees("queue=True").sees("yes, on 1 minion").press("y").sees("1 running");
    assert!(!marker.exists());
    (2..=5).for_each(let_finish);
    terminal.sees("1 changed");
    assert!(marker.exists());
    terminal.press("1\r").sees("queued: was busy").sees("queued: 1 changed");
}

#[test]
fn triage_names_the_file_and_line_of_a_failed_state() {
    let lab = Lab::shared();
    let states = "fine:\n  test.nop\n\nmigrate-orders:\n  cmd.run:\n    - name: echo orders are locked >&2; exit 3\n";
    lab.write_state("orders.sls", states);
    lab.salt_run(&["fileserver.clear_file_list_cache"]);
    let mut terminal = Terminal::sized(&Operator::on(lab.config_dir()), &["--timeout", "30"], 80, 24);
    terminal.sees("3 minions").press("a").sees("States").press("orders\r").sees("yes, on 3 minions").press("y");
    terminal.sees("3 failed").press("3").sees("orders are locked").sees("orders.sls:4");
}

/// Beside `:` and Enter, it types only what a dialog on screen asks for.
#[test]
fn the_palette_alone_previews_applies_finds_a_commit_mutes_and_retries() {
    let lab = Lab::builder().minions(1).start();
    let banner = |source: &str| {
        format!(
            "banner:\n  file.managed:\n    - name: {{{{ grains.workdir }}}}.banner\n    - source: salt://{source}\n"
        )
    };
    let on_minion = || std::fs::read_to_string(lab.workdir("web01").with_extension("banner")).unwrap_or_default();
    std::fs::create_dir_all(lab.workdir("web01").parent().unwrap()).unwrap();
    lab.write_state("shop.sls", &banner("summer.txt"));
    lab.write_state("summer.txt", "summer");
    lab.commit("Add the banner");
    let operator = Operator::on(lab.config_dir());
    let mut terminal = Terminal::start(&operator, &["--timeout", "30"]);

    terminal.sees("web01").press(":preview\r").sees("Preview on").press("shop\r").sees("apply this preview");
    assert_eq!(on_minion(), "");
    terminal.press(":app\r").sees("yes, on 1 minion").press("y").sees("APPLY shop").sees("1 changed");
    assert_eq!(on_minion(), "summer");

    lab.write_state("shop.sls", &banner("winter.txt"));
    lab.commit("Switch to the winter banner");
    lab.salt(&["web01", "state.apply", "shop"]);
    terminal.press(":overview\r").sees("salt://winter.txt not found").sees("Switch to the winter banner");
    terminal.press(":commit\r").sees("Overview › Commit").sees("+    - source: salt://winter.txt");
    terminal.press(":mute\r").sees("type TIME REASON").press("2h the file is on its way\r").sees("Muted");
    assert!(operator.run(&["status"]).stdout.contains("the file is on its way"));

    lab.write_state("winter.txt", "winter");
    terminal.press(":retr\r").sees("yes, on 1 minion");
    assert_eq!(on_minion(), "summer");
    terminal.press("y").sees("APPLY shop").sees("1 changed");
    assert_eq!(on_minion(), "winter");
}
