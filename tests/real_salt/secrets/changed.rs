//! Passwords that the master's cached pillar no longer has, while its job cache still repeats them.

use std::fs;

use super::{apply_unseen, assert_files_clean, printed_forms, run_clean};
use crate::lab::Lab;
use crate::support::Operator;

/// No line names its password, so only the value or the diff can give it away.
const APP: &str = "
{% set login, folder = pillar.get('db_password', 'unset'), grains.workdir %}
conf:
  file.managed:
    - name: {{ folder }}/app.conf
    - makedirs: True
    - contents: |
        workers {{ pillar.get('workers', 0) }}
        connect db01 {{ login }} rw
bare:
  file.managed:
    - name: {{ folder }}/login
    - contents: {{ login }}
    - contents_newline: False
keyed:
  file.keyvalue:
    - name: {{ folder }}/keyed.conf
    - key: login
    - value: {{ login }}
    - separator: ' '
ini:
  ini.options_present:
    - name: {{ folder }}/app.ini
    - sections: {db: {login: {{ login }} }}
said:
  cmd.run:
    - name: echo used {{ login }}
";

fn start(minions: usize) -> crate::lab::Turn {
    let lab = Lab::builder().minions(minions).start();
    lab.write_state("app.sls", APP);
    for minion in lab.minions() {
        fs::create_dir_all(lab.workdir(minion)).unwrap();
        for (name, text) in [("app.conf", "workers 0\n"), ("keyed.conf", "login none\n"), ("app.ini", "[db]\n")] {
            fs::write(lab.workdir(minion).join(name), text).unwrap();
        }
    }
    lab
}

#[test]
fn passwords_that_were_changed_with_no_collector_running_are_nowhere() {
    let lab = start(1);
    let mut jids = Vec::new();
    for (workers, password) in [(1, "canary-First1"), (2, "canary-Se+cond2"), (3, "canary-Third3")] {
        lab.write_pillar("common.sls", &format!("workers: {workers}\ndb_password: {password}\n"));
        jids.push(apply_unseen(&lab, "web01", &["app"]));
    }
    assert_eq!(fs::read_to_string(lab.workdir("web01").join("login")).unwrap(), "canary-Third3");

    let operator = Operator::on(lab.config_dir());
    let [report, .., history, _, _] = &printed_forms(&operator, &jids[2])[..] else { panic!() };
    for shown in ["-workers 2", "+workers 3", "-connect db01 ******** rw", "+connect db01 ******** rw"] {
        assert!(report.contains(shown), "{shown} is not in {report}");
    }
    assert!(history.contains("+workers 1") && history.contains("+workers 2"), "{history}");
    assert!(assert_files_clean(operator.home()) >= 2);
}

#[test]
fn a_deleted_minions_diff_loses_the_password_that_others_have() {
    let lab = start(2);
    // The pillar's file does not spell the password out, so only the other minion's cached pillar has it.
    lab.write_pillar("common.sls", "db_password: {{ ['canary', 'Shared7'] | join('-') }}\n");
    lab.salt(&["web01", "saltutil.refresh_pillar", "wait=True"]);
    let jid = apply_unseen(&lab, "web02", &["app"]);
    lab.stop_minion("web02");
    assert!(lab.command("salt-key").args(["-y", "-d", "web02"]).output().unwrap().status.success());

    let operator = Operator::on(lab.config_dir());
    let history = run_clean(&operator, &["history", "web02"]).exits(0).stdout;
    assert!(history.contains("+connect db01 ******** rw"), "{history}");
    printed_forms(&Operator::on(lab.config_dir()), &jid);
    assert!(assert_files_clean(operator.home()) >= 2);
}
