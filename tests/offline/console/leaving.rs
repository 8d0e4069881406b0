//! Every way out, from every situation, closes our sockets and restores the terminal.

use std::io::Read;

use nix::sys::signal::Signal;
use portable_pty::{PtySize, native_pty_system};

use super::{ENTER, Stage, ask_to_apply};
use crate::support::{Operator, Terminal, in_terminal, wait_until};

#[derive(Debug, Clone, Copy)]
enum Situation {
    Idle,
    Flooded,
    MidRequest,
    Frozen,
}

const SITUATIONS: [Situation; 4] = [Situation::Idle, Situation::Flooded, Situation::MidRequest, Situation::Frozen];
const PING: &str = "\x12";

impl Situation {
    fn bring_about(self, stage: &Stage, mut press: impl FnMut(&str)) {
        match self {
            Self::Idle => {}
            Self::Flooded => drop(stage.command("flood 30000")),
            Self::MidRequest => {
                stage.command("lose-answer");
                press(PING);
                wait_until("the ping has arrived", || !stage.demo.publishes().is_empty());
            }
            Self::Frozen => {
                stage.command("freeze");
                press(PING);
            }
        }
    }
}

fn leaves_cleanly(code: u32, leave: impl Fn(&mut Terminal)) {
    for situation in SITUATIONS {
        let stage = Stage::quiet(5);
        let mut terminal = stage.console(&[]);
        assert!(!terminal.is_sane());
        situation.bring_about(&stage, |keys| _ = terminal.press(keys));
        leave(&mut terminal);
        assert_eq!(terminal.exit_code(), code, "{situation:?}\n{}", terminal.text());
        assert!(terminal.is_sane(), "{situation:?}");
        let _ = stage.demo.command("thaw");
        stage.wait_for_no_connections();
    }
}

#[test]
fn by_quitting() {
    leaves_cleanly(0, |terminal| _ = terminal.press("q"));
}

#[test]
fn by_ctrl_c() {
    leaves_cleanly(130, |terminal| _ = terminal.press("\x03"));
}

#[test]
fn by_sigterm() {
    leaves_cleanly(143, |terminal| _ = terminal.signal(Signal::SIGTERM));
}

#[test]
fn by_sighup() {
    leaves_cleanly(129, |terminal| _ = terminal.signal(Signal::SIGHUP));
}

#[test]
#[cfg(debug_assertions)]
fn by_a_panic() {
    leaves_cleanly(101, |terminal| _ = terminal.press(":panic").press(ENTER).sees("This is a bug"));
}

#[test]
fn by_a_closed_terminal_with_or_without_a_hangup_signal() {
    for (situation, controlling) in SITUATIONS.into_iter().flat_map(|situation| [(situation, true), (situation, false)])
    {
        let stage = Stage::quiet(5);
        let pair = native_pty_system().openpty(PtySize::default()).unwrap();
        let mut command = in_terminal(&stage.operator, &[]);
        command.set_controlling_tty(controlling);
        let mut child = pair.slave.spawn_command(command).unwrap();
        let (mut reader, mut keyboard) = (pair.master.try_clone_reader().unwrap(), pair.master.take_writer().unwrap());
        let mut seen = Vec::new();
        while !String::from_utf8_lossy(&seen).contains("bus:live") {
            let mut buffer = [0; 4096];
            let count = reader.read(&mut buffer).unwrap();
            seen.extend_from_slice(&buffer[..count]);
        }
        situation.bring_about(&stage, |keys| keyboard.write_all(keys.as_bytes()).unwrap());
        drop((reader, keyboard, pair));
        wait_until("it has ended", || child.try_wait().unwrap().is_some());
        assert_eq!(child.wait().unwrap().exit_code(), 129, "{situation:?}, controlling: {controlling}");
        let _ = stage.demo.command("thaw");
        stage.wait_for_no_connections();
    }
}

#[test]
fn a_running_job_is_named_with_how_to_reattach_and_is_not_killed() {
    let stage = Stage::quiet(3);
    stage.command("stall *");
    let mut terminal = stage.console(&[]);
    ask_to_apply(&mut terminal, "motd").press("y").sees("3 running");
    wait_until("it is sent", || !stage.applies().is_empty());
    let jid = stage.demo.publishes().into_iter().find(|job| job.call.runs_states()).unwrap().jid;
    assert_eq!(terminal.resize(200, 24).press("q").exit_code(), 0);
    terminal.sees(&format!("Job {jid} (motd)")).sees("on 3 minions").sees(&format!("watch {jid}"));

    let mut again = stage.console(&["watch", &jid]);
    again.sees("3 running");
    stage.command("resume *");
    again.sees("3 changed");
}

#[test]
fn unsent_waves_are_asked_about_listed_and_offered_at_the_next_start() {
    let stage = Stage::quiet(30);
    stage.command("stall *");
    let mut terminal = stage.console(&[]);
    ask_to_apply(&mut terminal, "motd").sees("1, 10%, rest").press("y").sees("29 queued");
    wait_until("the canary is sent", || !stage.applies().is_empty());
    terminal.press("q").sees("29 minions have not been sent to").press("n").sees("Cancelled");
    assert_eq!(terminal.press("\x03").exit_code(), 130);
    terminal.sees("Never sent to 29 minions");
    assert_eq!(stage.applies().len(), 1);

    stage.command("resume *");
    stage.console(&[]).sees("Resume a rollout").sees("1 sent to, 29 not").press("y").sees("30 changed");
    let mut reached = stage.applies().concat();
    reached.sort();
    assert_eq!(reached, stage.demo.minions());
}

#[test]
fn ctrl_z_restores_the_terminal_and_lets_go_of_the_bus_until_continued() {
    let stage = Stage::quiet(3);
    let mut terminal = stage.console(&[]);
    terminal.press("\x1a");
    let status = format!("/proc/{}/status", terminal.pid());
    wait_until("it has stopped", || std::fs::read_to_string(&status).unwrap().contains("T (stopped)"));
    wait_until("the terminal is restored", || terminal.is_sane());
    stage.wait_for_no_connections();
    stage.operator.run(&["apply", "*", "motd", "--yes"]).exits(0);

    terminal.signal(Signal::SIGCONT).sees("bus:live").sees("1 changed").press("4").sees("bus lost for");
    assert_eq!(terminal.press("q").exit_code(), 0);
    assert!(terminal.is_sane());
}

#[test]
fn a_stalled_terminal_stalls_neither_a_rollout_nor_the_way_out() {
    let stage = Stage::quiet(30);
    let mut terminal = Terminal::sized(&stage.operator, &[], 250, 100);
    ask_to_apply(terminal.sees("bus:live"), "motd");
    stage.command("stall *");
    terminal.press("y").sees("29 queued").stall(true);
    // Each new theme repaints every cell, which fills the terminal's buffer many times over.
    for theme in ["light", "dark"].repeat(20) {
        terminal.press(&format!(":theme {theme}\r"));
    }
    stage.command("resume *");
    wait_until("every wave is sent", || stage.applies().concat().len() == 30);
    assert_eq!(terminal.signal(Signal::SIGTERM).exit_code(), 143);
    stage.wait_for_no_connections();
}

#[test]
fn a_great_many_unsent_minions_are_counted_and_named_on_one_line() {
    let stage = Stage::quiet(1000);
    stage.command("stall *");
    let mut terminal = stage.console(&[]);
    ask_to_apply(&mut terminal, "motd").press("y").sees("999 queued");
    assert_eq!(terminal.press("\x03").exit_code(), 130);
    let screen = terminal.sees("Go on: saltdeck").text();
    let mut rows = screen.lines().skip_while(|row| !row.starts_with("Never sent to 999 minions: api["));
    assert!(rows.nth(1).is_some_and(|row| row.contains("Go on")), "{screen}");
}

#[test]
fn a_warning_raised_during_doctor_or_minions_is_on_stderr() {
    let stage = Stage::quiet(3);
    let mut terminal = stage.console(&[]);
    assert_eq!(terminal.press(":mute 1h new disk\r").sees("Muted 1 minion").press("q").exit_code(), 0);
    let master = std::fs::read_dir(stage.operator.state_dir().join("masters")).unwrap().next().unwrap().unwrap();
    std::fs::write(master.path().join("mutes.json"), "{ cut off").unwrap();
    for command in ["doctor", "minions"] {
        let outcome = stage.operator.run(&[command, "--json"]);
        assert!(outcome.stderr.starts_with("saltdeck: ") && outcome.stderr.contains("mutes.json"), "{outcome:?}");
        assert!(outcome.json().is_object());
    }
}

#[test]
fn a_command_that_is_killed_in_raw_mode_leaves_the_terminal_as_it_was() {
    let stage = Stage::quiet(3);
    // The second is a shell with job control, which also takes the terminal for a process group of its own.
    for shell in ["/bin/sh -c", "/bin/sh -m -c"] {
        let config =
            format!("shortcuts:\n  raw:\n    key: U\n    command: {shell} '/bin/stty raw -echo; kill -9 $$'\n");
        let operator = Operator::on(stage.demo.dir()).with_config(&config);
        let mut terminal = Terminal::start(&operator, &[]);
        terminal.sees("web001").press("U").sees("Press Enter to go back");
        assert!(terminal.is_sane(), "{shell}");
        assert_eq!(terminal.press(ENTER).sees("ended with signal").press("q").exit_code(), 0);
        assert!(terminal.is_sane(), "{shell}");
    }
}

#[test]
fn a_signal_while_a_command_has_the_terminal_raw_restores_it_too() {
    let stage = Stage::quiet(3);
    let config = "shortcuts: {raw: {key: U, command: \"/bin/sh -c '/bin/stty raw; echo is-raw; read line'\"}}";
    let operator = Operator::on(stage.demo.dir()).with_config(config);
    let mut terminal = Terminal::start(&operator, &[]);
    assert_eq!(terminal.sees("web001").press("U").sees("is-raw").signal(Signal::SIGTERM).exit_code(), 143);
    assert!(terminal.is_sane());
}

#[test]
fn the_demos_folder_goes_although_the_way_out_does_not_wait_for_that() {
    let operator = Operator::new(["--demo"]);
    let folders = || {
        let names = std::fs::read_dir(operator.home()).unwrap().map(|entry| entry.unwrap().file_name());
        names.filter(|name| name.to_string_lossy().starts_with("saltdeck-demo-")).count()
    };
    let mut terminal = Terminal::start(&operator, &[]);
    terminal.sees("bus:live");
    assert_eq!((folders(), terminal.press("q").exit_code()), (1, 0));
    wait_until("the folder is gone", || folders() == 0);
}
