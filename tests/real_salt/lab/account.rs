//! Runs things as one of the machine's existing unprivileged accounts, which only root can do.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nix::unistd::{User, geteuid};

use super::install;

#[derive(Clone)]
pub struct Account {
    user: User,
    /// An interpreter and a `PYTHONPATH` with which it can import Salt.
    python: Option<(PathBuf, String)>,
}

impl Account {
    /// None, and says so, where the tests cannot become it.
    pub fn named(name: &str) -> Option<Self> {
        let user = User::from_name(name).unwrap().filter(|_| geteuid().is_root());
        if user.is_none() {
            super::tell(&format!("cannot become {name} without root: the current user stands in"));
        }
        user.map(|user| Self { user, python: None })
    }

    /// None, and says so, where it cannot read Salt or any Python that fits it, as when both are under root's home.
    pub fn able_to_run_salt(self) -> Option<Self> {
        let script =
            "import sys, sysconfig; print('python%d.%d' % sys.version_info[:2], sysconfig.get_path('purelib'))";
        let found = super::python(script, b"");
        let (name, packages) = found.trim().split_once(' ').unwrap();
        let works = |python: &PathBuf| {
            let mut command = self.command(python);
            command.args(["-c", "import salt.config, zmq"]).env("PYTHONPATH", packages).stderr(Stdio::null());
            command.status().is_ok_and(|status| status.success())
        };
        let python = [install::venv().join("bin/python"), Path::new("/usr/bin").join(name)].into_iter().find(works);
        if python.is_none() {
            super::tell(&format!("{} cannot read {packages} or run {name}: the master runs as root", self.name()));
        }
        Some(Self { python: Some((python?, packages.to_owned())), ..self })
    }

    pub fn name(&self) -> &str {
        &self.user.name
    }

    pub fn group(&self) -> u32 {
        self.user.gid.as_raw()
    }

    pub fn give(&self, tree: &Path) {
        let owner = format!("{}:{}", self.user.uid, self.user.gid);
        assert!(Command::new("chown").args(["-R", &owner]).arg(tree).status().unwrap().success());
    }

    /// `program` with the arguments, variables and folder of `like`.
    pub fn run_like(&self, mut program: Command, like: &Command) -> Command {
        program.args(like.get_args()).envs(like.get_envs().filter_map(|(name, value)| Some((name, value?))));
        program.current_dir(like.get_current_dir().unwrap_or("/".as_ref()));
        program
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", "/usr/bin:/bin").current_dir("/").stdin(Stdio::null());
        command.uid(self.user.uid.as_raw()).gid(self.group());
        command
    }

    pub(super) fn salt(&self, like: &Command) -> Command {
        let (python, packages) = self.python.as_ref().expect("an account that is able to run Salt");
        let mut command = self.command(python);
        command.arg(like.get_program()).env("PYTHONPATH", packages);
        self.run_like(command, like)
    }
}
