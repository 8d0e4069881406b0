//! The pinned Salt that the labs run.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

const DEFAULT_VERSION: &str = "3007.16";

pub fn version() -> String {
    std::env::var("SALTDECK_TEST_SALT").unwrap_or_else(|_| DEFAULT_VERSION.to_owned())
}

/// The virtual environment that holds Salt, installed on first use.
pub fn venv() -> &'static Path {
    static VENV: OnceLock<Result<PathBuf, String>> = OnceLock::new();
    let version = version();
    let install = || {
        let parent = Path::new(env!("CARGO_TARGET_TMPDIR"));
        fs::create_dir_all(parent).unwrap();
        let _alone = lock(&parent.join(format!("salt-{version}.lock")));
        let dir = parent.join(format!("salt-{version}"));
        super::script("install", &[version.as_ref(), dir.as_ref()]).map(|()| dir)
    };
    match VENV.get_or_init(install) {
        Ok(dir) => dir,
        Err(why) => panic!("cannot install Salt {version}, which needs Python 3 with venv and a package index:\n{why}"),
    }
}

/// Waits for a lock that lasts as long as the file is open.
pub fn lock(path: &Path) -> File {
    let file = File::options().create(true).append(true).open(path);
    file.and_then(|file| file.lock().map(|()| file)).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}
