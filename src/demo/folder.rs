//! The demo master's folder, laid out as a Salt 3007 master lays out its own.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use base64::Engine;
use jiff::Timestamp;
use serde_json::json;
use tempfile::TempDir;

use super::fleet::{DemoFleet, DemoMinion};
use super::grains;
use super::options::{Options, Transport, invalid};
use super::pack::Map;
use super::scenario::Quirk;
use super::states::{FileServer, pillar_files};

/// Locked while a demo runs here, and left behind as the proof that the folder may be reused.
const MARKER: &str = ".saltdeck-demo";
const DEMO_LINE: &str = "saltdeck_demo: true";
const BUS_SOCKET: &str = "master_event_pub.ipc";
/// The shortest limit on a Unix socket's path, less its final NUL.
const LONGEST_SOCKET_PATH: usize = 103;

pub const ACCEPTED: &str = "minions";
pub const PENDING: &str = "minions_pre";
pub const REJECTED: &str = "minions_rejected";
pub const DENIED: &str = "minions_denied";
pub const KEY_STATES: [&str; 4] = [ACCEPTED, PENDING, REJECTED, DENIED];

pub const NODEGROUPS: [(&str, &str); 4] = [
    ("canaries", "L@web001,api001,db001"),
    ("databases", "G@role:db"),
    ("europe", "G@datacenter:ams1 or G@datacenter:fra2"),
    ("frontends", "G@role:web or G@role:lb"),
];

pub struct Folder {
    root: PathBuf,
    /// Whoever runs the demo is the master's `user`.
    pub user: String,
    /// Holds the bus socket where `root` is too long for one.
    short_dir: Option<TempDir>,
    lock: File,
}

impl Folder {
    pub fn claim(dir: &Path) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        let root = dir.canonicalize()?;
        if root.to_str().is_none() {
            return Err(invalid("its path is not UTF-8, which a master's config needs".into()));
        }
        let lock = lock_for_demo(&root)?;
        for ours in ["cache", "log", "pki", "run", "srv"].map(|name| root.join(name)) {
            absent_is_fine(fs::remove_dir_all(&ours))?;
            DirBuilder::new().mode(0o700).create(ours)?;
        }
        let fits = |dir: &Path| dir.join(BUS_SOCKET).as_os_str().len() <= LONGEST_SOCKET_PATH;
        let short_dir = if fits(&root.join("run")) {
            None
        } else {
            let parent =
                Some(std::env::temp_dir()).filter(|dir| dir.is_absolute() && fits(&dir.join("saltdeck-123456")));
            Some(TempDir::with_prefix_in("saltdeck-", parent.unwrap_or_else(|| "/tmp".into()))?)
        };
        Ok(Self { root, user: crate::master::account_name(), short_dir, lock })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn cache(&self) -> PathBuf {
        self.root.join("cache")
    }

    pub fn keys(&self, state: &str) -> PathBuf {
        self.root.join("pki").join(state)
    }

    pub fn bus_socket(&self) -> PathBuf {
        self.sock_dir().join(BUS_SOCKET)
    }

    fn sock_dir(&self) -> PathBuf {
        self.short_dir.as_ref().map_or_else(|| self.root.join("run"), |dir| dir.path().to_owned())
    }

    pub fn write_config(&self, options: &Options, port: u16) -> io::Result<()> {
        let roots = |saltenv: &str| [self.root.join("srv").join(saltenv)];
        let mut reactor = vec![json!({"salt/minion/*/start": ["salt://reactor/sync.sls"]})];
        if options.oncall {
            reactor.push(json!({"salt/beacon/*/diskusage/*": ["salt://reactor/disk_cleanup.sls"]}));
        }
        let nodegroups: serde_json::Map<_, _> =
            NODEGROUPS.iter().map(|(name, target)| (name.to_string(), json!(target))).collect();
        let settings = [
            ("id", json!(options.master_name())),
            ("user", json!(self.user)),
            ("interface", json!("127.0.0.1")),
            ("ret_port", json!(port)),
            ("transport", json!(if options.transport == Transport::Tcp { "tcp" } else { "zeromq" })),
            ("pki_dir", json!(self.root.join("pki"))),
            ("cachedir", json!(self.cache())),
            ("sock_dir", json!(self.sock_dir().to_string_lossy())),
            ("log_file", json!(self.root.join("log/master"))),
            ("timeout", json!(options.timeout)),
            ("gather_job_timeout", json!(options.gather_job_timeout)),
            ("file_roots", json!({"base": roots("base"), "staging": roots("staging")})),
            ("pillar_roots", json!({"base": roots("pillar")})),
            ("nodegroups", json!(nodegroups)),
            ("reactor", json!(reactor)),
        ];
        // JSON is YAML, and quotes any path safely.
        let lines: String = settings.iter().map(|(name, value)| format!("{name}: {value}\n")).collect();
        let config =
            format!("# A simulated master. Every start of the demo rewrites this folder.\n{DEMO_LINE}\n{lines}");
        replace(&self.root.join("master"), config.as_bytes())
    }

    /// Makes the key that requests must carry from now on. It is not seeded: other users can reach our port.
    pub fn new_root_key(&self) -> io::Result<String> {
        let mut secret = [0; 32];
        io::Read::read_exact(&mut File::open("/dev/urandom")?, &mut secret)?;
        let key = hex::encode(secret);
        for user in ["root", &self.user] {
            replace(&self.cache().join(format!(".{user}_key")), key.as_bytes())?;
        }
        Ok(key)
    }

    pub fn write_file_server(&self, files: &FileServer) -> io::Result<()> {
        for saltenv in FileServer::ENVIRONMENTS {
            for (name, text) in files.files(saltenv) {
                let path = self.root.join("srv").join(saltenv).join(name);
                path.parent().map_or(Ok(()), fs::create_dir_all)?;
                fs::write(path, text)?;
            }
        }
        Ok(())
    }

    pub fn write_pillar_tree(&self, fleet: &DemoFleet) -> io::Result<()> {
        let left_out = fleet.iter().filter(|minion| minion.has(Quirk::MissingPillar)).map(|minion| &*minion.id);
        for (name, text) in pillar_files(&left_out.collect::<Vec<_>>()) {
            let path = self.root.join("srv/pillar").join(name);
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::write(path, text)?;
        }
        Ok(())
    }

    pub fn write_fleet(&self, fleet: &DemoFleet) -> io::Result<()> {
        for state in KEY_STATES.iter() {
            fs::create_dir(self.keys(state))?;
        }
        fs::create_dir(self.cache().join("minions"))?;
        // Creating files is most of the start of a large demo, and the two trees do not contend.
        std::thread::scope(|scope| {
            let keys = scope.spawn(|| {
                let state = |minion: &DemoMinion| if minion.accepted { ACCEPTED } else { PENDING };
                fleet.iter().try_for_each(|minion| self.write_key(state(minion), &minion.id, minion.rng.get_seed()))
            });
            for minion in fleet.iter().filter(|minion| minion.cached) {
                self.write_minion_cache(minion)?;
            }
            keys.join().map_err(|_| io::Error::other("writing the keys failed"))?
        })
    }

    /// Writes something shaped like an RSA public key. Only its fingerprint is ever used.
    pub fn write_key(&self, state: &str, id: &str, seed: u64) -> io::Result<()> {
        let mut modulus = [0; 255];
        fastrand::Rng::with_seed(seed).fill(&mut modulus);
        let modulus = base64::engine::general_purpose::STANDARD.encode(modulus);
        let body = format!("MIIBIjANBgkqhkiG9w0BAQEFAAOCAQ8AMIIBCgKCAQEA{modulus}twIDAQAB");
        let lines: Vec<&str> = (0..body.len()).step_by(64).map(|at| &body[at..body.len().min(at + 64)]).collect();
        let pem = format!("-----BEGIN PUBLIC KEY-----\n{}\n-----END PUBLIC KEY-----\n", lines.join("\n"));
        fs::write(self.keys(state).join(id), pem)
    }

    pub fn minion_cache(&self, id: &str) -> PathBuf {
        self.root.join("cache/minions").join(id)
    }

    pub fn write_minion_cache(&self, minion: &DemoMinion) -> io::Result<()> {
        let dir = self.minion_cache(&minion.id);
        let is_new = fs::create_dir(&dir).is_ok();
        let data = Map::new().value("grains", minion.grains.all()).value("pillar", minion.pillar.all()).data();
        if !is_new {
            return replace(&dir.join("data.p"), data.bytes());
        }
        let mut file = File::create(dir.join("data.p"))?;
        file.write_all(data.bytes())?;
        if !minion.up {
            file.set_modified(SystemTime::now() - Duration::from_hours(9))?;
        }
        fs::write(dir.join("mine.p"), grains::mine(&minion.host).bytes())
    }

    /// Appends a line in the format of Salt's log. As in Salt, a log that cannot be written stops nothing.
    pub fn log(&self, time: Timestamp, module: &str, level: &str, message: &str) {
        let local = jiff::tz::TimeZone::system().to_datetime(time);
        let clock = local.strftime("%Y-%m-%d %H:%M:%S");
        let millis = time.subsec_millisecond();
        let line = format!("{clock},{millis:03} [{module:<17}][{level:<8}][1204] {message}\n");
        let file = OpenOptions::new().create(true).append(true).open(self.root.join("log/master"));
        let _ = file.and_then(|mut file| file.write_all(line.as_bytes()));
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // A child process that is being spawned briefly shares the descriptor, so closing it might not unlock it.
        let _ = self.lock.unlock();
    }
}

/// Refuses anything that could be somebody's real config.
fn lock_for_demo(root: &Path) -> io::Result<File> {
    let is_ours = root.join(MARKER).is_file()
        && match fs::read_to_string(root.join("master")) {
            Ok(config) => config.lines().any(|line| line == DEMO_LINE),
            Err(error) => error.kind() == io::ErrorKind::NotFound,
        };
    if !is_ours && fs::read_dir(root)?.next().is_some() {
        let message = "it holds files that are not an earlier demo's; name a new or empty folder";
        return Err(io::Error::new(io::ErrorKind::DirectoryNotEmpty, message));
    }
    let marker = OpenOptions::new().create(true).append(true).open(root.join(MARKER))?;
    match marker.try_lock() {
        Ok(()) => Ok(marker),
        Err(fs::TryLockError::Error(error)) => Err(error),
        Err(fs::TryLockError::WouldBlock) => {
            Err(io::Error::new(io::ErrorKind::ResourceBusy, "a demo is running there; stop it or name another folder"))
        }
    }
}

/// Writes a private file so that a reader sees all of it or none.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let draft = path.with_file_name(".draft");
    OpenOptions::new().create(true).write(true).truncate(true).mode(0o600).open(&draft)?.write_all(bytes)?;
    fs::rename(draft, path)
}

pub fn absent_is_fine(removal: io::Result<()>) -> io::Result<()> {
    removal.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
