//! Which master to reach, and as whom.

use std::io::ErrorKind;
use std::path::PathBuf;

use secrecy::SecretString;

use super::error::Error;
use crate::salt::members::MemberSet;

#[derive(Debug, Clone)]
pub enum Source {
    Local {
        /// The config folder, or the main file in it where that has another name than `master`.
        config_dir: PathBuf,
        /// An eauth login in place of the user's key.
        login: Option<Login>,
        /// Use the token that `salt -T` saved.
        use_token: bool,
    },
    Api {
        url: String,
        /// Used when there is no kept token of that user, or it has expired.
        login: Option<Login>,
        /// Without a login: whose kept token will do. None takes anyone's.
        user: Option<String>,
        tls: Tls,
        /// Allows plain HTTP beyond loopback.
        allow_http: bool,
        /// Where the token is kept, at mode 0600.
        token_dir: Option<PathBuf>,
    },
    Members(MemberSources),
}

impl Source {
    pub fn is_api(&self) -> bool {
        matches!(self, Self::Api { .. })
    }

    /// Whether connecting only reads files.
    pub(super) fn needs_no_request(&self) -> bool {
        matches!(self, Self::Local { login: None, use_token: false, .. })
    }

    pub fn set_login(&mut self, given: Login) {
        if let Self::Local { login, .. } | Self::Api { login, .. } = self {
            *login = Some(given);
        }
    }
}

/// Several masters that are one fleet.
#[derive(Debug, Clone)]
pub struct MemberSources {
    /// That of the profile.
    pub name: String,
    pub members: Vec<(String, Source)>,
    /// Those that the operator keeps in view.
    pub chosen: MemberSet,
    /// The folder of our files about the fleet.
    pub dir: PathBuf,
}

impl MemberSources {
    /// It leaves out the members, so that the fleet's mutes and journals outlast a change of them.
    pub fn identity(name: &str) -> String {
        format!("members-{name}")
    }
}

#[derive(Debug, Clone)]
pub struct Login {
    pub eauth: String,
    pub user: String,
    pub password: SecretString,
}

impl Login {
    pub(super) fn refused(&self) -> Error {
        Error::Refused(format!(
            "the master refused the login of {} with eauth {}; check the password, --eauth, and external_auth in its config",
            self.user, self.eauth
        ))
    }
}

#[derive(Debug, Clone, Default)]
pub struct Tls {
    /// Trusted in place of the system's authorities.
    pub ca: Option<PathBuf>,
    pub client_cert: Option<PathBuf>,
    /// Not needed where the certificate's file holds the key too.
    pub client_key: Option<PathBuf>,
    pub skip_verify: bool,
}

/// What `SALTAPI_*` and `~/.pepperrc` say; the variables win.
#[derive(Debug, Clone, Default)]
pub struct ApiEnvironment {
    pub url: Option<String>,
    pub user: Option<String>,
    pub password: Option<SecretString>,
    pub eauth: Option<String>,
}

impl ApiEnvironment {
    pub fn read() -> Result<Self, Error> {
        let path = std::env::var_os("PEPPERRC").map(PathBuf::from);
        let file = match path.or_else(|| Some(std::env::home_dir()?.join(".pepperrc"))) {
            Some(path) => match std::fs::File::open(&path).and_then(crate::salt::decode::text) {
                Ok(text) => text,
                Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
                Err(error) => return Err(Error::Unavailable(format!("cannot read {}: {error}", path.display()))),
            },
            None => String::new(),
        };
        Ok(Self::from_parts(&file, |name| std::env::var(name).ok()))
    }

    pub fn from_parts(pepperrc: &str, variable: impl Fn(&str) -> Option<String>) -> Self {
        let get =
            |name: &str| variable(name).filter(|value| !value.is_empty()).or_else(|| main_section(pepperrc, name));
        Self {
            url: get("SALTAPI_URL"),
            user: get("SALTAPI_USER"),
            password: get("SALTAPI_PASS").map(SecretString::from),
            eauth: get("SALTAPI_EAUTH"),
        }
    }
}

/// A value of an INI file's `[main]`, as Python reads it: names in any case, `=` or `:`, and no trailing comments.
fn main_section(ini: &str, name: &str) -> Option<String> {
    ini.lines()
        .map(str::trim)
        .skip_while(|line| *line != "[main]")
        .skip(1)
        .take_while(|line| !line.starts_with('['))
        .filter_map(|line| line.split_once(['=', ':']))
        .find(|(key, value)| key.trim().eq_ignore_ascii_case(name) && !value.is_empty())
        .map(|(_, value)| value.trim().to_owned())
}
