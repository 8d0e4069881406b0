//! The equal `salt` command, for ids that `salt -L` cannot name.

use std::fs;
use std::process::Command;

use saltdeck::salt::target::Target;

use crate::lab::Lab;

#[test]
fn the_equal_salt_command_reaches_the_same_minions_whatever_their_ids() {
    let lab = Lab::builder().minions(1).start();
    // Split at its comma or its space, each of these would name web01.
    let odd = ["web01,a", "web01 (b's)"];
    let config = fs::read_to_string(lab.minion_config_dir("web01").join("minion")).unwrap();
    for (number, id) in odd.iter().enumerate() {
        let dir = lab.dir().join(format!("odd{number}"));
        let config = config.replace("/web01/", &format!("/odd{number}/")).replace("id: web01", &format!("id: {id:?}"));
        fs::create_dir(&dir).unwrap();
        fs::write(dir.join("minion"), config).unwrap();
        lab.start_daemon(id, lab.program("salt-minion").arg("-c").arg(&dir).args(["-l", "info"]));
    }
    lab.wait_until("the minions are ready", || odd.iter().all(|id| lab.log(id).contains("Minion is ready")));
    lab.wait_for_ping(&odd);

    for ids in [&odd[..1], &odd[1..], &["web01", odd[1], odd[0]], &["web01"]] {
        let line = format!("\"$0\" \"$@\" --out=json --static {} test.ping", Target::of_ids(ids).salt_words());
        let salt = lab.command("salt");
        let mut shell = Command::new("sh");
        shell.args(["-c", &line]).arg(salt.get_program()).args(salt.get_args());
        shell.envs(salt.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let answers: serde_json::Value = serde_json::from_slice(&shell.output().unwrap().stdout).unwrap();
        assert_eq!(answers, ids.iter().map(|id| (*id, true)).collect::<serde_json::Value>(), "{line}");
    }
}
