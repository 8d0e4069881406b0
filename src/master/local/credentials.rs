//! How a local request proves who asks: the user's key file, or an eauth token.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use nix::unistd::{User, geteuid};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;

use super::channel::{Channel, NOT_RUNNING};
use super::config::{MasterConfig, expand_home};
use crate::master::error::Error;
use crate::master::source::Login;
use crate::salt::Data;
use crate::worker::blocking;

pub enum Credentials {
    /// Read for each request, as it changes when the master restarts.
    Key(PathBuf),
    /// Traded for a token at once: Salt writes a publish's password to the job cache, and on a refusal to the bus.
    Login(Login, Mutex<Option<SecretString>>),
    /// From `salt -T`. Read for each request, so that running that again renews it.
    SavedToken(PathBuf),
}

/// The name that Salt's own commands send, which ends up in the job cache.
pub fn salt_user() -> String {
    let uid = geteuid();
    match std::env::var("SUDO_USER") {
        Ok(name) if uid.is_root() => format!("sudo_{name}"),
        _ if uid.is_root() => "root".to_owned(),
        _ => account_name(),
    }
}

/// The static binary cannot look up a user from LDAP, so it takes the shell's word. The key's mode still decides.
pub fn account_name() -> String {
    let listed = User::from_uid(geteuid()).ok().flatten().map(|user| user.name);
    listed.or_else(|| std::env::var("USER").ok()).unwrap_or_else(|| geteuid().to_string())
}

impl Credentials {
    pub fn new(config: &MasterConfig, user: &str, login: Option<Login>, use_token: bool) -> Self {
        match login {
            Some(login) => Self::Login(login, Mutex::default()),
            None if use_token => Self::SavedToken(token_file(config)),
            None => {
                let owner = if geteuid().is_root() { &config.text("user") } else { user };
                Self::Key(config.path("cachedir").join(format!(".{owner}_key")))
            }
        }
    }

    /// The field of a request that carries the secret, and the secret.
    pub async fn secret(&self, channel: &Channel) -> Result<(&'static str, Data), Error> {
        match self {
            Self::Key(path) => Ok(("key", Data::of(&read(path).await.map_err(|kind| no_key(path, kind))?))),
            Self::SavedToken(path) => Ok(("token", Data::of(read(path).await.map_err(|_| self.rejected())?.trim()))),
            Self::Login(login, token) => {
                let mut held = token.lock().await;
                let token = match held.take() {
                    Some(token) => token,
                    None => log_in(login, channel).await?,
                };
                Ok(("token", Data::of(held.insert(token).expose_secret())))
            }
        }
    }

    /// After the master rejected our secret: whether another try would bring a new one.
    pub async fn renew(&self) -> bool {
        let Self::Login(_, token) = self else { return false };
        token.lock().await.take();
        true
    }

    pub fn rejected(&self) -> Error {
        match self {
            Self::Key(path) => Error::Refused(format!(
                "the master rejected the key in {}; check that -c names the running master's config, and that \
                 publisher_acl lists you if you are not root",
                path.display()
            )),
            Self::Login(login, _) => login.refused(),
            Self::SavedToken(path) => Error::NeedsLogin(format!(
                "{} holds no valid token; make one with `salt -T -a EAUTH`, or use --eauth",
                path.display()
            )),
        }
    }
}

async fn log_in(login: &Login, channel: &Channel) -> Result<SecretString, Error> {
    tracing::info!(user = login.user, eauth = login.eauth, "logging in");
    let password = login.password.expose_secret();
    let load = crate::data!({"cmd": "mk_token", "eauth": login.eauth, "username": login.user, "password": password});
    let reply = channel.request(load.value()).await.map_err(Error::before_sending)?;
    reply.get("token").as_str().map(|token| token.into_owned().into()).ok_or_else(|| login.refused())
}

async fn read(path: &Path) -> Result<String, ErrorKind> {
    let path = path.to_owned();
    blocking(|| fs::read_to_string(path).map_err(|error| error.kind())).await
}

fn no_key(path: &Path, kind: ErrorKind) -> Error {
    let never_ran = kind == ErrorKind::NotFound && (geteuid().is_root() || !path.parent().is_some_and(Path::exists));
    let next = if never_ran { NOT_RUNNING } else { "use sudo, log in with --eauth, or have publisher_acl list you" };
    Error::Unavailable(format!("cannot read the master's key {}: {kind}; {next}", path.display()))
}

/// Releases differ in where `salt -T` saves its token, so take the newest.
fn token_file(config: &MasterConfig) -> PathBuf {
    let xdg = std::env::var("XDG_CONFIG_HOME").unwrap_or_else(|_| "~/.config".to_owned());
    let usual = "~/.salt_token";
    [&config.text("token_file"), usual, "~/salt_token", &format!("{xdg}/salt/salt_token")]
        .map(expand_home)
        .into_iter()
        .filter_map(|path| Some((path.metadata().ok()?.modified().ok()?, path)))
        .max()
        .map_or_else(|| expand_home(usual), |(_, path)| path)
}
