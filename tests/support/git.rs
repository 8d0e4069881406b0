//! Runs git with none of the machine's own settings.

use std::path::Path;
use std::process::Command;

use jiff::Timestamp;

/// Gives what it printed.
#[track_caller]
pub fn git(repository: &Path, words: &[&str]) -> String {
    git_at(None, repository, words)
}

/// With `time`, its commits and its reflog are dated then.
#[track_caller]
pub fn git_at(time: Option<Timestamp>, repository: &Path, words: &[&str]) -> String {
    let mut git = Command::new("git");
    git.current_dir(repository).env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    for role in ["AUTHOR", "COMMITTER"] {
        git.env(format!("GIT_{role}_NAME"), "ops").env(format!("GIT_{role}_EMAIL"), "ops@example.com");
        if let Some(time) = time {
            git.env(format!("GIT_{role}_DATE"), format!("{} +0000", time.as_second()));
        }
    }
    let output = git.args(["-c", "maintenance.auto=false"]).args(words).output().unwrap();
    assert!(output.status.success(), "git {words:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}
