//! A real Salt master and minions on loopback.
//!
//! `Lab::shared()` is enough for most tests; `Lab::builder()` starts another set-up. Either waits for the test's turn.
//! Minions are `web01`, `web02`, `db03`, `web04`…, with the grains `role` and `workdir`. The eauth backend `sharedsecret`
//! has the users `ops` (everything) and `viewer` (`test.*` and `grains.*`).

mod account;
mod builder;
mod daemons;
mod install;
mod pair;
mod postgresql;

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::Write;
use std::net::TcpStream;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::rc::{Rc, Weak};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use sha2::{Digest, Sha256};

pub use account::Account;
pub use builder::{Api, Builder, free_ports};
use daemons::Daemons;
pub use install::version;
pub use pair::Pair;
pub use postgresql::Postgresql;

pub const EAUTH: &str = "sharedsecret";
pub const PASSWORD: &str = "lab-only";

const PATIENCE: Duration = Duration::from_secs(180);
const MINION_READY: &str = "Minion is ready to receive requests";

pub struct Lab {
    dir: PathBuf,
    venv: PathBuf,
    minions: Vec<String>,
    address: &'static str,
    ports: builder::Ports,
    master_account: Option<Account>,
    /// On `ws`, a minion that finds no master never tries again.
    master_first: bool,
    api: Option<(&'static str, u16)>,
    daemons: Mutex<Daemons>,
}

/// A lab, and this test's turn to use one. A lab from the builder stops when this is dropped.
pub struct Turn {
    lab: Arc<Lab>,
    _held: Held,
}

impl Deref for Turn {
    type Target = Lab;

    fn deref(&self) -> &Lab {
        &self.lab
    }
}

type Held = Rc<MutexGuard<'static, ()>>;

/// Waits for other tests, and for other test processes on this Salt version.
/// A test that has its turn may take more labs.
fn take_turn() -> Held {
    static MACHINE: OnceLock<File> = OnceLock::new();
    static PROCESS: Mutex<()> = Mutex::new(());
    thread_local!(static MINE: RefCell<Weak<MutexGuard<'static, ()>>> = const { RefCell::new(Weak::new()) });

    let lock = format!("/tmp/saltdeck-lab-{}-{}.lock", nix::unistd::geteuid(), version());
    MACHINE.get_or_init(|| install::lock(Path::new(&lock)));
    MINE.with_borrow_mut(|mine| {
        let held = mine.upgrade().unwrap_or_else(|| Rc::new(PROCESS.lock().unwrap_or_else(PoisonError::into_inner)));
        *mine = Rc::downgrade(&held);
        held
    })
}

impl Lab {
    /// The ZeroMQ lab with rest_cherrypy and three minions. What an earlier test left stopped or frozen runs again;
    /// its files and jobs stay, so use names of your own.
    pub fn shared() -> Turn {
        static SHARED: OnceLock<Option<Arc<Lab>>> = OnceLock::new();
        install::venv();
        let held = take_turn();
        let start = || std::panic::catch_unwind(|| Arc::new(Self::builder().api(Api::CherryPy).launch())).ok();
        let lab = SHARED.get_or_init(start).clone().expect("the shared lab did not start: see the first failure");
        lab.thaw_master();
        lab.start_stopped();
        Turn { lab, _held: held }
    }

    /// By default: ZeroMQ, three minions, no salt-api.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Holds everything of the lab, and is removed with it.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn config_dir(&self) -> PathBuf {
        self.dir.join("master")
    }

    /// Where Salt's default job cache, `local_cache`, keeps its jobs.
    pub fn job_cache(&self) -> PathBuf {
        self.config_dir().join("root/var/cache/salt/master/jobs")
    }

    pub fn job_folder(&self, jid: &str) -> PathBuf {
        let hash = format!("{:x}", Sha256::digest(jid));
        self.job_cache().join(&hash[..2]).join(&hash[2..])
    }

    pub fn minion_config_dir(&self, minion: &str) -> PathBuf {
        self.dir.join(minion)
    }

    /// The minion's `workdir` grain. The state `ok` creates it.
    pub fn workdir(&self, minion: &str) -> PathBuf {
        self.dir.join("work").join(minion)
    }

    pub fn minions(&self) -> &[String] {
        &self.minions
    }

    pub fn request_port(&self) -> u16 {
        self.ports[1]
    }

    pub fn publish_port(&self) -> u16 {
        self.ports[0]
    }

    pub fn api_url(&self) -> String {
        let (scheme, port) = self.api.expect("this lab has no salt-api");
        format!("{scheme}://127.0.0.1:{port}")
    }

    /// The CA that signed salt-api's certificate, in a lab with TLS.
    pub fn ca(&self) -> PathBuf {
        self.dir.join("ca.pem")
    }

    /// `name` is a path under the file root, such as `web/init.sls`.
    pub fn write_state(&self, name: &str, text: &str) {
        write(&self.dir.join("states").join(name), text);
    }

    /// Commits the state and pillar trees as they are, to a repository that the first call makes.
    pub fn commit(&self, subject: &str) {
        for words in [&["init", "-q"][..], &["add", "states", "pillar"], &["commit", "-q", "-m", subject]] {
            crate::support::git(self.dir(), words);
        }
    }

    pub fn write_pillar(&self, name: &str, text: &str) {
        write(&self.dir.join("pillar").join(name), text);
    }

    /// A program of the Salt installation, with no arguments yet.
    pub fn program(&self, name: &str) -> Command {
        let mut command = Command::new(self.venv.join("bin").join(name));
        command.current_dir(&self.dir).env("HOME", &self.dir).stdin(Stdio::null());
        command
    }

    /// `salt`, `salt-run` or `salt-key`, pointed at this master.
    pub fn command(&self, name: &str) -> Command {
        let mut command = self.program(name);
        command.arg("-c").arg(self.config_dir());
        self.master_account.iter().fold(command, |command, account| account.salt(&command))
    }

    /// What `salt` prints. Its exit status is not checked, as a failing job is often the point.
    pub fn salt(&self, args: &[&str]) -> String {
        printed(self.command("salt").args(args).output().unwrap())
    }

    pub fn salt_run(&self, args: &[&str]) -> String {
        printed(self.command("salt-run").args(args).output().unwrap())
    }

    pub fn salt_call(&self, minion: &str, args: &[&str]) -> String {
        printed(self.program("salt-call").arg("-c").arg(self.minion_config_dir(minion)).args(args).output().unwrap())
    }

    /// Runs a script that can `import salt`, and returns what it prints.
    pub fn python(&self, script: &str, input: &[u8]) -> String {
        python(script, input)
    }

    /// Starts a daemon such as `salt-syndic` or `salt-proxy`, which stops with the lab.
    pub fn start_daemon(&self, name: &str, command: &mut Command) {
        self.daemons().start(name, command, &self.dir.join(format!("{name}.log")));
    }

    /// Kills a daemon: `master`, `api`, a minion, or one from `start_daemon`.
    pub fn stop(&self, name: &str) {
        self.daemons().stop(name);
    }

    /// What a daemon has printed since it last started.
    pub fn log(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.dir.join(format!("{name}.log"))).unwrap_or_default()).into_owned()
    }

    pub fn stop_minion(&self, minion: &str) {
        self.stop(minion);
    }

    /// Returns once the minion answers.
    pub fn start_minion(&self, minion: &str) {
        self.spawn(minion);
        self.wait_until("the minion is ready", || self.log(minion).contains(MINION_READY));
        self.wait_for_ping(&[minion]);
    }

    /// Returns once the new master's minions answer. Its root key and sockets are new.
    pub fn restart_master(&self) {
        self.stop("master");
        self.start_stopped();
    }

    /// Starts a second machine with the id and key of `minion`, the grain `twin`, and these further lines of config. It
    /// is the daemon `twin`.
    pub fn start_twin_of(&self, minion: &str, more_config: &str) {
        let (original, twin, pki) = (self.minion_config_dir(minion), self.dir.join("twin"), "root/etc/salt/pki/minion");
        fs::create_dir_all(twin.join(pki)).unwrap();
        for key in ["minion.pem", "minion.pub"] {
            fs::copy(original.join(pki).join(key), twin.join(pki).join(key)).unwrap();
        }
        let config =
            fs::read_to_string(original.join("minion")).unwrap().replace(&format!("/{minion}/root"), "/twin/root");
        fs::write(twin.join("minion"), config.replace("grains: {", "grains: {twin: true, ") + more_config).unwrap();
        self.spawn("twin");
        self.wait_until("the twin is ready", || self.log("twin").contains(MINION_READY));
    }

    pub fn freeze_minion(&self, minion: &str) {
        self.daemons().signal(minion, Signal::SIGSTOP);
    }

    pub fn thaw_minion(&self, minion: &str) {
        self.daemons().signal(minion, Signal::SIGCONT);
    }

    pub fn freeze_master(&self) {
        self.daemons().signal("master", Signal::SIGSTOP);
    }

    pub fn thaw_master(&self) {
        self.daemons().signal("master", Signal::SIGCONT);
    }

    /// Starts whichever of master, salt-api and minions is not running, and waits until all of it works.
    pub fn start_stopped(&self) {
        let names = ["master"].into_iter().chain(self.api.map(|_| "api")).chain(self.minions.iter().map(|id| &**id));
        let stopped: Vec<&str> = names.filter(|name| !self.daemons().has(name)).collect();
        if stopped.is_empty() {
            return;
        }
        let (early, late): (Vec<&str>, _) =
            stopped.into_iter().partition(|name| !self.master_first || *name == "master");
        early.iter().for_each(|name| self.spawn(name));
        let listens = |host: &str, port| TcpStream::connect((host, port)).is_ok();
        self.wait_until("the master listens", || listens(self.address, self.request_port()));
        late.iter().for_each(|name| self.spawn(name));
        self.wait_until("the minions are ready", || self.minions.iter().all(|id| self.log(id).contains(MINION_READY)));
        self.wait_until("salt-api listens", || self.api.is_none_or(|(_, port)| listens("127.0.0.1", port)));
        self.wait_for_ping(&self.minions.iter().map(|id| &**id).collect::<Vec<_>>());
    }

    /// Polls, and fails with the daemons' logs if one of them dies or the wait is far too long.
    pub fn wait_until(&self, what: &str, mut done: impl FnMut() -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !done() {
            let dead = self.daemons().dead();
            if dead.is_some() || Instant::now() > deadline {
                let why = dead.map_or("timed out".to_owned(), |name| format!("{name} exited"));
                panic!("Salt {}: {why} while waiting until {what}\n{}", version(), self.log_ends());
            }
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// The master fires a return before it caches it. This looks in [`Lab::job_cache`].
    pub fn wait_until_cached(&self, jid: &str, minion: &str) {
        let file = self.job_folder(jid).join(minion).join("return.p");
        self.wait_until("the return is cached", || file.exists());
    }

    /// The first ping can be lost, and `salt` would wait ten seconds more for it than its timeout says.
    pub fn wait_for_ping(&self, minions: &[&str]) {
        let script = "import sys, salt.client\n\
                      client, ids = salt.client.LocalClient(sys.argv[1]), sys.argv[2:]\n\
                      said = client.cmd(ids, 'test.ping', tgt_type='list', timeout=1, gather_job_timeout=1)\n\
                      sys.exit(any(said.get(id) is not True for id in ids))";
        let mut ping = self.program("python");
        ping.args(["-c", script]).arg(self.config_dir().join("master")).args(minions);
        self.wait_until("the minions answer", || minions.is_empty() || ping.output().unwrap().status.success());
    }

    fn spawn(&self, name: &str) {
        let mut command = match name {
            "master" | "api" => self.command(&format!("salt-{name}")),
            minion => {
                let mut command = self.program("salt-minion");
                command.arg("-c").arg(self.minion_config_dir(minion)).args(["-l", "info"]);
                command
            }
        };
        // A new name each time: by a killed daemon's files, the next would take its zombie for a running instance.
        let pid_file = self.dir.join(format!("{name}-{}.pid", fastrand::u64(..)));
        self.start_daemon(name, command.arg("--pid-file").arg(pid_file));
    }

    fn log_ends(&self) -> String {
        let end = |name: String| {
            let log = self.log(&name);
            let lines: Vec<&str> = log.lines().collect();
            format!("--- {name}\n{}\n", lines[lines.len().saturating_sub(20)..].join("\n"))
        };
        self.daemons().names().into_iter().map(end).collect()
    }

    fn daemons(&self) -> MutexGuard<'_, Daemons> {
        self.daemons.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Runs a script that can `import salt`, and returns what it prints. It needs no lab and waits for no turn.
pub fn python(script: &str, input: &[u8]) -> String {
    let mut stdin = tempfile::NamedTempFile::new().unwrap();
    stdin.write_all(input).unwrap();
    let mut command = Command::new(install::venv().join("bin/python"));
    let output = command.args(["-c", script]).stdin(stdin.reopen().unwrap()).output().unwrap();
    assert!(output.status.success(), "the script failed:\n{}", String::from_utf8_lossy(&output.stderr));
    printed(output)
}

/// Standard error goes to the test's own output, which is shown if it fails.
fn printed(output: Output) -> String {
    eprint!("{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn asset(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/lab").join(name)
}

/// Runs one of the scripts in `tests/lab`; the error is what it said.
fn script(name: &str, args: &[&std::ffi::OsStr]) -> Result<(), String> {
    let output = Command::new("bash").arg(asset(name)).args(args).output().map_err(|error| error.to_string())?;
    output.status.success().then_some(()).ok_or_else(|| String::from_utf8_lossy(&output.stderr).into_owned())
}

/// Says what a test could not cover here. `eprintln!` would be hidden when the test passes.
pub fn tell(gap: &str) {
    std::io::stderr().write_all(format!("note: {gap}\n").as_bytes()).unwrap();
}
