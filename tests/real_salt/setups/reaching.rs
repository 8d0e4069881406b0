//! Finding a master, staying connected to it, and the log of both.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use saltdeck::master::{Limits, Master, Source};
use saltdeck::salt::Call;

use super::{listed, logged_in, remote};
use crate::lab::{self, Api, EAUTH, Lab, PASSWORD};
use crate::support::{Operator, Terminal};

const SLOW_WHEEL: &str = "import time\n\ndef answer(seconds):\n    time.sleep(seconds)\n    return 'late'\n";

#[tokio::test]
async fn a_web_app_a_slow_answer_and_a_pillarenv_are_no_obstacle() {
    let wheels = tempfile::tempdir().unwrap();
    fs::write(wheels.path().join("slow.py"), SLOW_WHEEL).unwrap();
    let lab = Lab::builder().minions(1).api(Api::CherryPy).web_app().minion_config("pillarenv: base");
    let lab = lab.master_config(&format!("wheel_dirs: [{}]", wheels.path().display())).start();

    let applied = logged_in(remote(&lab), "ops").run(&["apply", "web01", "ok", "--yes"]).exits(0);
    assert!(!applied.stderr.contains("job cache"), "the returns came by polling: {}", applied.stderr);

    let matched = Operator::on(lab.config_dir()).run(&["minions", "-I", "db_password:lab-*"]).exits(0);
    assert!(matched.stdout.contains("web01"), "{matched:?}");

    // Salt 3008 sends its first heartbeat after 10 seconds, and earlier versions send none.
    let seconds = if lab::version().as_str() < "3008" { 1 } else { 12 };
    let source = Source::Local { config_dir: lab.config_dir(), login: None, use_token: false };
    let master = Master::connect(&source, Limits::default()).await.unwrap();
    let answer = master.wheel(&Call::new("slow.answer").kwarg("seconds", &seconds)).await.unwrap();
    assert_eq!(answer.value().text(), "late");
}

/// The main config file that `salt` settles on, from its own option parser.
fn salts_choice(lab: &Lab, home: &Path, variables: &[(&str, &Path)]) -> String {
    let script = "import sys, salt.utils.parsers as p\nsys.argv = ['salt', '*', 'test.ping']\n\
                  parser = p.SaltCMDOptionParser()\nparser.parse_args()\nprint(parser.config['conf_file'])";
    let mut python = lab.program("python");
    python.args(["-c", script]).current_dir(home).env("HOME", home).envs(variables.iter().copied());
    let output = python.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

#[test]
fn the_master_is_the_one_that_salt_would_choose() {
    let lab = Lab::shared();
    let (ours, other) = (lab.config_dir(), tempfile::tempdir().unwrap());
    let (other, other_file, renamed) = (other.path(), other.path().join("master"), ours.join("renamed.yaml"));
    fs::write(&other_file, format!("root_dir: {}\n", other.display())).unwrap();
    fs::copy(ours.join("master"), &renamed).unwrap();
    let (named, unset) = (other.join("named-saltfile"), Path::new(""));
    let write_saltfile = |file: &Path, dir: &Path| {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, format!("salt-ssh: {{config_dir: /nowhere}}\nsalt:\n  config_dir: {}\n", dir.display()))
            .unwrap();
    };
    write_saltfile(&named, &ours);
    let finds_ours = |variables: &[(&str, &Path)], saltfiles: &[(&str, &Path)]| {
        let plain = Operator::new(Vec::<String>::new());
        let operator = variables.iter().fold(plain, |operator, (name, value)| operator.with_variable(name, value));
        saltfiles.iter().for_each(|(file, dir)| write_saltfile(&operator.home().join(file), dir));
        let choice = salts_choice(&lab, operator.home(), variables);
        assert!(Path::new(&choice).starts_with(&ours), "salt reads {choice} with {variables:?} and {saltfiles:?}");
        assert_eq!(listed(&operator).len(), lab.minions().len(), "{variables:?} {saltfiles:?}");
    };
    finds_ours(&[("SALT_CONFIG_DIR", unset), ("SALT_MASTER_CONFIG", &renamed)], &[]);
    finds_ours(&[("SALT_CONFIG_DIR", &ours), ("SALT_MASTER_CONFIG", &other_file)], &[]);
    finds_ours(&[("SALT_CONFIG_DIR", other), ("SALT_MASTER_CONFIG", &other_file)], &[(".salt/Saltfile", &ours)]);
    finds_ours(&[("SALT_CONFIG_DIR", other)], &[("Saltfile", &ours), (".salt/Saltfile", other)]);
    finds_ours(&[("SALT_CONFIG_DIR", other), ("SALT_SALTFILE", &named)], &[("Saltfile", other)]);

    let explicit = Operator::on(&ours);
    fs::write(explicit.home().join("Saltfile"), "salt: [").unwrap();
    assert_eq!(listed(&explicit).len(), lab.minions().len());
    let led_astray = Operator::new(Vec::<String>::new());
    fs::write(led_astray.home().join("Saltfile"), "salt: [").unwrap();
    assert!(led_astray.run(&["minions"]).exits(2).stderr.contains("Saltfile is not valid YAML"));
}

#[test]
fn the_log_names_connections_and_jobs_and_holds_no_secret() {
    let lab = Lab::shared();
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("debug.log");
    fs::write(&file, "").unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o644)).unwrap();
    let log_to = format!("--log-file={}", file.display());
    let by_eauth = Operator::new([format!("--config-dir={}", lab.config_dir().display()), format!("--eauth={EAUTH}")]);
    let mut expected =
        ["zeromq", "salt-api", "logging in", "state.apply", "code=0", "code=2"].map(String::from).to_vec();
    for operator in [Operator::on(lab.config_dir()), logged_in(by_eauth, "ops"), logged_in(remote(&lab), "ops")] {
        let words =
            ["apply", "-C", "web01 and I@db_password:lab-canary-7f3a", "ok", "pillar={motd: inline-9c1}", "--test"];
        let report = operator.run(&[&words[..], &["--json", "--yes", &log_to]].concat()).exits(0).json();
        expected.push(report["jid"].as_str().unwrap().to_owned());
    }
    let mistyped = logged_in(remote(&lab), "ops\u{1b}[31m\nforged").with_variable("SALTAPI_PASS", "mistyped-4e2");
    mistyped.run(&["minions", &log_to]).exits(2);

    let log = fs::read_to_string(&file).unwrap();
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    expected.iter().for_each(|word| assert!(log.to_lowercase().contains(word), "no {word} in {log}"));
    assert!(log.lines().all(|line| line.starts_with("20") && !line.contains(char::is_control)), "{log:?}");
    let cache = lab.config_dir().join("root/var/cache/salt/master");
    let root_key = fs::read_to_string(cache.join(format!(".{}_key", saltdeck::master::account_name()))).unwrap();
    let tokens = fs::read_dir(cache.join("tokens")).unwrap().map(|entry| entry.unwrap().path());
    let tokens: Vec<String> = tokens.map(|path| path.file_stem().unwrap().to_string_lossy().into_owned()).collect();
    assert!(tokens.len() >= 2);
    let typed = [PASSWORD, "mistyped-4e2", "inline-9c1", "lab-canary-7f3a", &root_key];
    for secret in typed.into_iter().chain(tokens.iter().map(String::as_str)) {
        assert!(!log.contains(secret), "{secret} is in {log}");
    }
}

#[test]
fn the_console_completes_and_matches_pillar_targets_on_demand() {
    let lab = Lab::shared();
    let operator = Operator::on(lab.config_dir());
    let mut console = Terminal::start(&operator, &[]);
    console.sees("3 minions").press("/web* and I@db_pa").sees("tab I@db_password:").press("\t");
    console.sees_no("lab-canary").press("lab-*").sees("2 of 3 match").sees_no("unknown here").sees_no("db03");
    console.press("x").sees("0 of 3 match").sees_no("unknown here");
}
