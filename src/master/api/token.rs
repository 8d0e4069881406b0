//! The salt-api token that is kept between runs, so that a password is asked for once a day and not at each start.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use secrecy::{ExposeSecret, SecretString};

#[derive(Clone)]
pub struct ApiToken {
    pub user: String,
    pub eauth: String,
    pub secret: SecretString,
}

impl ApiToken {
    /// Whether it has expired is for salt-api to say: its clock is the one that counts.
    pub fn load(path: &Path) -> Option<Self> {
        let kept: serde_json::Value = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
        let text = |key: &str| kept[key].as_str().map(str::to_owned);
        Some(Self { user: text("user")?, eauth: text("eauth")?, secret: text("token")?.into() })
    }

    pub fn save(&self, path: &Path) -> io::Result<()> {
        let dir = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        // A temporary file is created at mode 0600, so the token is never readable by others.
        let file = tempfile::NamedTempFile::new_in(dir)?;
        let kept = serde_json::json!({"user": self.user, "eauth": self.eauth, "token": self.secret.expose_secret()});
        fs::write(&file, kept.to_string())?;
        file.persist(path)?;
        Ok(())
    }
}
