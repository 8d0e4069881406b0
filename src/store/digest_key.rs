//! A random key of our own, for digests that show whether a value changed and give no way to guess it.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use hmac::{Hmac, Mac};
use sha2::Sha256;

use super::error::{Result, StoreError};
use super::private;

const FILE: &str = "digest.key";
/// One block of SHA-256, which HMAC takes as it is.
const BYTES: usize = 64;

#[derive(Clone)]
pub struct DigestKey(Hmac<Sha256>);

impl DigestKey {
    /// The key in `dir`, which is made on first use. A damaged one is never replaced, as every digest would change.
    pub fn load_or_create(dir: &Path) -> Result<Self> {
        let path = dir.join(FILE);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => create(&path).map_err(StoreError::io("write", &path)),
            found => found.map_err(StoreError::io("read", &path)),
        }?;
        let damaged = |_| StoreError::Damaged { path, why: format!("a key is {BYTES} bytes long") };
        let key: [u8; BYTES] = bytes.try_into().map_err(damaged)?;
        Ok(Self(Hmac::new(&key.into())))
    }

    /// HMAC-SHA-256 of the parts, each with its length, so that no two lists give one digest.
    pub fn digest(&self, parts: &[&[u8]]) -> [u8; 32] {
        let mut mac = self.0.clone();
        for part in parts {
            mac.update(&(part.len() as u64).to_be_bytes());
            mac.update(part);
        }
        mac.finalize().into_bytes().into()
    }
}

/// Two processes that start together must end up with one key.
fn create(path: &Path) -> io::Result<Vec<u8>> {
    let _lock = private::lock(path)?;
    if !path.exists() {
        let mut key = [0; BYTES];
        File::open("/dev/urandom")?.read_exact(&mut key)?;
        private::write_atomic(path, &key)?;
    }
    fs::read(path)
}
