//! Runs git in a lab's state tree.

use std::process::Command;

use crate::lab::Lab;

pub fn git(lab: &Lab, words: &[&str]) -> String {
    let mut git = Command::new("git");
    git.current_dir(lab.dir().join("states")).env("GIT_CONFIG_GLOBAL", "/dev/null");
    let output = git.args(["-c", "user.name=ops", "-c", "user.email=ops@example.com"]).args(words).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}
