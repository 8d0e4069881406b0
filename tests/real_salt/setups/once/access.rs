//! Who may do what, on a master that is set up as the manual says.

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::PathBuf;
use std::process::Stdio;

use super::{LARGE_EVENTS, fails_with};
use crate::lab::{Account, Api, EAUTH, Lab, PASSWORD, Turn};
use crate::setups::suite::{self, Way};
use crate::setups::{listed, logged_in, open_gate, remote, statuses, times_run, write_gated_state};
use crate::stages::stages;
use crate::support::{Operator, Outcome, Terminal};

const PING: &[&str] = &["run", "web01", "test.ping"];
const SHELL: &[&str] = &["run", "web01", "cmd.run", "true", "--yes"];
const APPLY: &[&str] = &["apply", "-G", "role:web", "ok", "--yes"];

/// The manual's example that starts with this setting.
fn example(setting: &str) -> &'static str {
    let blocks = include_str!("../../../../docs/connecting.md").split("```yaml\n");
    blocks.filter(|block| block.starts_with(setting)).find_map(|block| block.split("```").next()).expect(setting)
}

fn master_dir(lab: &Lab, path: &str) -> PathBuf {
    lab.config_dir().join("root").join(path)
}

stages! {
    mod an_unprivileged_master_on_ipv6 {
        let lab = start_as_the_manual_says();
    }
    sudo_is_recorded: sudo_is_recorded(&lab);
    publisher_acl_admits: match Account::named("nobody") {
        Some(nobody) => publisher_acl_admits(&lab, &nobody),
        None => drop(Operator::on(lab.config_dir()).run(APPLY).exits(0)),
    };
    eauth_and_a_saved_token_admit: eauth_and_a_saved_token_admit(&lab);
    the_api_takes_each_kind_of_login: the_api_takes_each_kind_of_login(&lab);
    the_api_says_what_is_refused: the_api_says_what_is_refused(&lab);
    a_run_outlasts_its_token: a_run_outlasts_its_token(&lab);
    a_large_return_comes_whole: suite::carries_whole(&lab, Way::Local, 50);
    a_large_return_comes_whole_through_the_api: suite::carries_whole(&lab, Way::Api, 50);
}

fn start_as_the_manual_says() -> Turn {
    let others =
        "    ops: ['.*', '@runner', '@wheel']\n    viewer: ['test.*', 'grains.*']\n    deployer: [state.apply]";
    let lab = Lab::builder().address("::1").minions(1).api(Api::CherryPy).tls();
    let lab = lab.master_account(Account::named("daemon").and_then(Account::able_to_run_salt));
    let lab = lab
        .master_config(&example("publisher_acl").replace("alice", "nobody"))
        .master_config(&format!("{}{others}", example("external_auth").replace("pam", EAUTH)))
        .master_config(example("netapi_enable_clients"));
    lab.master_config(LARGE_EVENTS).minion_config(LARGE_EVENTS).start()
}

fn sudo_is_recorded(lab: &Lab) {
    let operator = Operator::on(lab.config_dir()).with_variable("SUDO_USER", "carol");
    let ping = operator.run(&["run", "web01", "test.ping", "--json"]).exits(0).json();
    let job = lab.salt_run(&["jobs.list_job", ping["jid"].as_str().unwrap()]);
    assert_eq!(job.contains("sudo_carol"), nix::unistd::geteuid().is_root(), "{job}");
}

fn publisher_acl_admits(lab: &Lab, nobody: &Account) {
    let (operator, binary) = (Operator::on(lab.config_dir()), lab.dir().join("saltdeck"));
    // A copy by another process: a file that any of our threads has open for writing cannot be run.
    assert!(
        std::process::Command::new("cp").arg(env!("CARGO_BIN_EXE_saltdeck")).arg(&binary).status().unwrap().success()
    );
    nobody.give(operator.home());
    let run = |arguments| -> Outcome {
        nobody.run_like(nobody.command(&binary), &operator.command(arguments)).output().unwrap().into()
    };
    fails_with(run(PING), "event bus");
    let sockets = master_dir(lab, "var/run/salt/master");
    // Salt closes the folders that it makes, which on a real master include `/var`.
    for dir in sockets.ancestors().take_while(|dir| *dir != lab.config_dir()) {
        fs::set_permissions(dir, fs::Permissions::from_mode(0o755)).unwrap();
    }
    chown(sockets.join("master_event_pub.ipc"), None, Some(nobody.group())).unwrap();

    let key = master_dir(lab, "var/cache/salt/master/.nobody_key");
    chown(&key, Some(0), None).unwrap();
    fails_with(run(PING), "cannot read the master's key");
    nobody.give(&key);
    assert!(run(&["minions"]).exits(0).stdout.contains("web01"));
    run(APPLY).exits(0);
    fails_with(run(SHELL), "does not let nobody run cmd.run");
}

fn eauth_and_a_saved_token_admit(lab: &Lab) {
    let alice = logged_in(Operator::on(lab.config_dir()), "alice");
    alice.run(&[&["--eauth", EAUTH], APPLY].concat()).exits(0);
    fails_with(alice.run(&[&["--eauth", EAUTH], SHELL].concat()), "does not let alice run cmd.run");

    let operator = Operator::on(lab.config_dir());
    fails_with(operator.run(&[&["--token"], PING].concat()), "salt -T");
    let login = ["-T", "-a", EAUTH, "--username", "alice", "--password", PASSWORD, "web01", "test.ping"];
    // `salt` runs as the master's user.
    fs::set_permissions(operator.home(), fs::Permissions::from_mode(0o777)).unwrap();
    let made = lab.command("salt").env("HOME", operator.home()).args(login).output().unwrap();
    assert!(made.status.success(), "{made:?}");
    operator.run(&[&["--token"], PING].concat()).exits(0);
    fails_with(operator.run(&[&["--token"], SHELL].concat()), "does not let alice run cmd.run");
}

fn the_api_takes_each_kind_of_login(lab: &Lab) {
    fails_with(logged_in(Operator::new(["--api", &lab.api_url()]), "alice").run(PING), "--ca");
    let operator = remote(lab);
    fails_with(operator.run(PING), "needs a login");

    let mut prompt = Terminal::start(&operator, PING);
    prompt.sees("User:").press("viewer\r").sees("Backend").press(&format!("{EAUTH}\r"));
    prompt.sees("Password for viewer:").press(&format!("{PASSWORD}\r"));
    assert_eq!(prompt.exit_code(), 0, "{}", prompt.text());
    assert!(prompt.is_sane());

    let kept = fs::read_dir(operator.state_dir().join("tokens")).unwrap().next().unwrap().unwrap().path();
    let token = fs::read_to_string(&kept).unwrap();
    assert!(kept.metadata().unwrap().permissions().mode() & 0o777 == 0o600 && !token.contains(PASSWORD));
    operator.run(PING).exits(0);
    fails_with(operator.run(&[&["--user", "alice"], PING].concat()), "needs a login");

    let pepperrc = format!("[main]\nSALTAPI_USER=alice\nSALTAPI_PASS={PASSWORD}\nSALTAPI_EAUTH={EAUTH}\n");
    fs::write(operator.home().join(".pepperrc"), pepperrc).unwrap();
    let webs = operator.run(&["minions", "-N", "webs", "--json"]).exits(0).json();
    assert_eq!(webs["web01"]["grains"]["role"], "web");
    let token = fs::read_to_string(&kept).unwrap();
    let applied = operator.run(&[APPLY, &["--json"]].concat()).exits(0).json();
    lab.wait_until("it is history", || operator.run(&["report", applied["jid"].as_str().unwrap()]).code == Some(0));
    assert_eq!(fs::read_to_string(&kept).unwrap(), token, "a kept token saves a login");
    assert_eq!(listed(&operator), ["web01"]);
}

fn the_api_says_what_is_refused(lab: &Lab) {
    let viewer = logged_in(remote(lab), "viewer");
    fails_with(viewer.run(APPLY), "does not let viewer run state.apply");
    fails_with(viewer.run(&["minions"]), "does not let viewer run key.list_all");

    let deployer = logged_in(remote(lab), "deployer");
    deployer.run(&["apply", "-L", "web01", "ok", "--yes"]).exits(0);
    deployer.run(&["apply", "web01", "ok", "--yes"]).exits(0);
    fails_with(deployer.run(APPLY), "does not let deployer run test.ping");
}

/// Deleting the master's tokens is what their expiry does.
fn a_run_outlasts_its_token(lab: &Lab) {
    write_gated_state(lab, "long");
    let alice = logged_in(remote(lab), "alice");
    let mut apply = alice.command(&["apply", "web01", "long", "--yes", "--json", "--timeout", "2"]);
    let apply = apply.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    lab.wait_until("the state runs", || times_run(lab, "long", "web01") > 0);
    let tokens = || fs::read_dir(master_dir(lab, "var/cache/salt/master/tokens")).unwrap().flatten();
    tokens().for_each(|token| fs::remove_file(token.path()).unwrap());
    lab.wait_until("it has logged in again", || tokens().count() > 0);
    open_gate(lab, "long");
    let report = Outcome::from(apply.wait_with_output().unwrap()).exits(0).json();
    assert_eq!((&*statuses(&report), times_run(lab, "long", "web01")), ("web01=changed", 1));
}
