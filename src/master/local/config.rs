//! The master's config, read as Salt reads it.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::master::error::Error;
use crate::salt::target::Glob;
use crate::salt::{Data, MAX_DEPTH, Value, yaml};

type SettingMap = BTreeMap<String, Data>;

const ELSEWHERE: &str = "name the master's config folder with -c, reach a remote one with --api, or try --demo";
const DEEPEST_INCLUDE: usize = 16;

fn defaults() -> SettingMap {
    let connection = crate::data!({
        "interface": "0.0.0.0", "ipv6": false, "ret_port": 4506, "publish_port": 4505, "transport": "zeromq",
        "ipc_mode": "ipc", "tcp_master_pub_port": 4512, "user": "root", "worker_threads": 5,
        "timeout": 5, "gather_job_timeout": 10, "order_masters": false, "syndic_wait": 5, "loop_interval": 60,
        "max_event_size": 1_048_576, "state_events": false, "presence_events": false,
    });
    let storage = crate::data!({
        "root_dir": "/", "pki_dir": "/etc/salt/pki/master", "cachedir": "/var/cache/salt/master",
        "sock_dir": "/var/run/salt/master", "log_file": "/var/log/salt/master", "log_level": "warning",
        "default_include": "master.d/*.conf", "hash_type": "sha256", "cache": "localfs", "minion_data_cache": true,
        "job_cache": true, "master_job_cache": "local_cache", "keep_jobs_seconds": 86_400,
        "fileserver_backend": ["roots"], "file_roots": {"base": ["/srv/salt", "/srv/spm/salt"]},
        "pillar_roots": {"base": ["/srv/pillar", "/srv/spm/pillar"]},
    });
    settings(connection.value()).into_iter().chain(settings(storage.value())).collect()
}

pub struct MasterConfig {
    /// The folder, or the main file where that is not called `master`. It is absolute, with links resolved.
    pub place: PathBuf,
    /// Included files that were passed over.
    pub warnings: Vec<String>,
    settings: SettingMap,
}

impl MasterConfig {
    /// `place` is the config folder, or the main file itself.
    pub fn read(place: &Path) -> Result<Self, Error> {
        let (dir, main) = match place.parent() {
            Some(dir) if place.is_file() => (dir, place.to_owned()),
            _ => (place, place.join("master")),
        };
        let mut own = match fs::read(&main) {
            Ok(bytes) => parse(&main, &bytes)?,
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                return Err(Error::Unavailable(format!("cannot read {}: permission denied; use sudo", main.display())));
            }
            Err(error) if error.kind() == ErrorKind::NotFound && dir.join("master.d").is_dir() => SettingMap::new(),
            Err(_) => {
                return Err(Error::Unavailable(format!("{} holds no Salt master config; {ELSEWHERE}", dir.display())));
            }
        };
        // Two masters can have their files in one folder, and each must keep its own identity.
        let place = if main.ends_with("master") { dir } else { place };
        let mut config =
            Self { place: place.canonicalize().unwrap_or(place.into()), warnings: Vec::new(), settings: defaults() };
        let patterns = ["default_include", "include"].map(|key| own.get(key).or(config.settings.get(key)).cloned());
        for patterns in patterns.iter().flatten() {
            own.extend(included(patterns.value(), dir, &mut vec![main.clone()], &mut config.warnings));
        }
        let log_file = own.get("log_file").map_or("master".into(), |name| name.value().text().into_owned());
        config.settings.extend(own);
        config.place_paths(&log_file);
        Ok(config)
    }

    fn place_paths(&mut self, log_file: &str) {
        if self.get("log_dir").is_truthy() {
            self.set_path("log_file", &self.path("log_dir").join(log_file));
        }
        // Salt's guard against socket paths that are too long.
        if self.text("sock_dir").chars().count() > self.text("cachedir").chars().count() + 10 {
            self.set_path("sock_dir", &self.path("cachedir").join(".salt-unix"));
        }
        let root = std::path::absolute(self.path("root_dir")).unwrap_or("/".into());
        for key in ["pki_dir", "cachedir", "sock_dir", "log_file"] {
            let path = self.path(key);
            if !path.starts_with(&root) && !self.text(key).contains("://") {
                self.set_path(key, &root.join(path.strip_prefix("/").unwrap_or(&path)));
            }
        }
    }

    fn set_path(&mut self, key: &str, path: &Path) {
        self.settings.insert(key.to_owned(), Data::of(&path.to_string_lossy()));
    }

    pub fn all(&self) -> Data {
        whole(&self.settings)
    }

    pub fn get(&self, key: &str) -> Value<'_> {
        self.settings.get(key).map_or(Value::NULL, Data::value)
    }

    /// Empty where it is not set.
    pub fn text(&self, key: &str) -> String {
        Some(self.get(key)).filter(|value| !value.is_null()).map(|value| value.text().into_owned()).unwrap_or_default()
    }

    pub fn path(&self, key: &str) -> PathBuf {
        self.text(key).into()
    }

    pub fn port(&self, key: &str) -> Result<u16, Error> {
        self.text(key).parse().map_err(|_| self.invalid(key, "a port number"))
    }

    pub fn seconds(&self, key: &str) -> Result<Duration, Error> {
        let seconds = self.text(key).parse::<f64>().ok().filter(|seconds| (0.0..1e9).contains(seconds));
        seconds.map(Duration::from_secs_f64).ok_or_else(|| self.invalid(key, "a number of seconds"))
    }

    pub fn invalid(&self, key: &str, wanted: &str) -> Error {
        let dir = self.place.display();
        let value = self.get(key);
        Error::Unavailable(format!("the master config in {dir} has {key}: {value:?}, which should be {wanted}"))
    }
}

fn settings(map: Value) -> SettingMap {
    map.entries().map(|(key, value)| (key.text().into_owned(), value.to_data())).collect()
}

fn whole(settings: &SettingMap) -> Data {
    Data::map(settings.iter().map(|(key, value)| (key, value.value())))
}

pub fn read_settings(path: &Path) -> Result<SettingMap, Error> {
    parse(path, &fs::read(path).map_err(|error| unreadable(path, &error))?)
}

fn parse(path: &Path, bytes: &[u8]) -> Result<SettingMap, Error> {
    let text = crate::salt::decode::text(bytes).map_err(|error| unreadable(path, &error))?;
    match yaml::parse(&text, MAX_DEPTH) {
        Ok(data) if data.value().is_map() || !data.value().is_truthy() => Ok(settings(data.value())),
        Ok(_) => Err(Error::Unavailable(format!("{} should hold `name: value` settings", path.display()))),
        Err(error) => Err(Error::Unavailable(format!("{} is not valid YAML: {error}", path.display()))),
    }
}

fn unreadable(path: &Path, error: &std::io::Error) -> Error {
    Error::Unavailable(format!("cannot read {}: {error}", path.display()))
}

/// Included files merge deeply with each other, and then replace the including file's settings key by key.
/// As for Salt, one that cannot be read does not stop the rest. `chain` is the files that led here.
fn included(patterns: Value, dir: &Path, chain: &mut Vec<PathBuf>, warnings: &mut Vec<String>) -> SettingMap {
    let mut all = SettingMap::new();
    for path in patterns.as_str().into_iter().chain(patterns.strings()).flat_map(|pattern| expand(dir, &pattern)) {
        let read = if chain.contains(&path) || chain.len() > DEEPEST_INCLUDE {
            Err(Error::Unavailable(format!("{} includes itself", path.display())))
        } else {
            read_settings(&path)
        };
        match read {
            Ok(mut own) => {
                if let Some(nested) = own.get("include").cloned() {
                    chain.push(path.clone());
                    own.extend(included(nested.value(), path.parent().unwrap_or(dir), chain, warnings));
                    chain.pop();
                }
                merge(&mut all, own);
            }
            Err(why) => warnings.push(format!("{why}; going on without it")),
        }
    }
    all
}

fn merge(into: &mut SettingMap, later: SettingMap) {
    for (key, later) in later {
        let merged = match into.get(&key).map(Data::value) {
            Some(earlier) if earlier.is_map() && later.value().is_map() => {
                let mut inner = settings(earlier);
                merge(&mut inner, settings(later.value()));
                whole(&inner)
            }
            Some(earlier) if earlier.is_list() && later.value().is_list() => {
                let added = later.value().items().filter(|item| !earlier.items().any(|have| have == *item));
                Data::list(earlier.items().chain(added))
            }
            _ => later,
        };
        into.insert(key, merged);
    }
}

pub fn expand_home(path: &str) -> PathBuf {
    path.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest))).unwrap_or(path.into())
}

/// Python's `glob`, sorted.
fn expand(dir: &Path, pattern: &str) -> Vec<PathBuf> {
    let mut paths = vec![dir.to_owned()];
    for part in &expand_home(pattern) {
        let part = part.to_string_lossy();
        if !part.contains(['*', '?', '[']) {
            for path in paths.iter_mut() {
                path.push(&*part);
            }
            continue;
        }
        let glob = Glob::new(&part);
        let wanted = |name: &str| glob.matches(name) && (part.starts_with('.') || !name.starts_with('.'));
        let entries = paths.iter().flat_map(fs::read_dir).flatten().flatten();
        paths =
            entries.filter(|entry| wanted(&entry.file_name().to_string_lossy())).map(|entry| entry.path()).collect();
    }
    paths.retain(|path| path.is_file());
    paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    paths
}
