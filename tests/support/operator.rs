//! Somebody with a home folder of their own and a master to use.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

pub struct Operator {
    home: TempDir,
    options: Vec<OsString>,
    variables: Vec<(String, OsString)>,
}

#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Operator {
    /// `options` go before every command.
    pub fn new<S: Into<OsString>>(options: impl IntoIterator<Item = S>) -> Self {
        let home = TempDir::new().unwrap();
        // Without this, a test that names no master would reach a real one in /etc/salt.
        let no_master = home.path().join("no-master");
        let variables = [
            ("HOME", home.path()),
            ("TMPDIR", home.path()),
            ("SALT_CONFIG_DIR", &no_master),
            ("LANG", "C.UTF-8".as_ref()),
        ];
        let variables = variables.map(|(name, value)| (name.to_owned(), value.into())).into();
        Self { options: options.into_iter().map(Into::into).collect(), variables, home }
    }

    pub fn on(config_dir: impl AsRef<Path>) -> Self {
        Self::new([Path::new("-c"), config_dir.as_ref()])
    }

    pub fn with_variable(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.variables.push((name.to_owned(), value.into()));
        self
    }

    pub fn with_config(self, yaml: &str) -> Self {
        std::fs::create_dir_all(self.config_file().parent().unwrap()).unwrap();
        std::fs::write(self.config_file(), yaml).unwrap();
        self
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn config_file(&self) -> PathBuf {
        self.home().join(".config/saltdeck/config.yaml")
    }

    pub fn state_dir(&self) -> PathBuf {
        self.home().join(".local/state/saltdeck")
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_saltdeck"));
        command.args(&self.options).args(arguments).env_clear().envs(self.variables.clone());
        command.current_dir(self.home()).stdin(Stdio::null());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome {
        self.command(arguments).output().unwrap().into()
    }
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}
