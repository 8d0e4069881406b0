//! Turns the options, the profiles and the environment into a connection.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context as _, Result, anyhow, bail};
use secrecy::SecretString;

use super::args::Global;
use super::output::{ask, ask_unseen, can_ask, say};
use crate::demo::{self, Demo, ScratchDir};
use crate::salt::args::shell_quote;
use crate::session::{ApiEnvironment, ConnectError, Connection, Label, Login, Session, Source, Tls};
use crate::store::config::Profile;
use crate::store::{Setup, nearest};

const DEFAULT_CONFIG_DIR: &str = "/etc/salt";
const DEFAULT_EAUTH: &str = "pam";

pub struct Sources {
    pub global: Global,
    pub setup: Arc<Setup>,
    /// The command shows what others do, and not only its own run.
    pub watching: bool,
    /// The demo stops before its folder goes.
    demo: Option<(Demo, ScratchDir)>,
}

impl Sources {
    pub fn new(global: Global, setup: Arc<Setup>) -> Self {
        Self { global, setup, watching: true, demo: None }
    }

    pub async fn session(&mut self, follow_all: bool) -> Result<Session> {
        let setup = self.setup.clone();
        let connect = async |connection: &Connection| Session::connect(connection, setup.clone(), follow_all).await;
        let session = self.with_login(connect).await?;
        let engine = session.engine();
        // The console and the commands that send find them with a ping.
        if engine.settings.syndic_wait.is_some()
            && self.watching
            && !follow_all
            && engine.fleet.minions().iter().all(|minion| minion.accepted)
        {
            say("saltdeck: minions behind this master's syndics are not known here; `run '*' test.ping` finds them");
        }
        Ok(session)
    }

    pub async fn without_bus(&mut self) -> Result<Session> {
        let setup = self.setup.clone();
        self.with_login(async |connection: &Connection| Session::without_bus(connection, setup.clone()).await).await
    }

    /// Runs `attempt`, and once more with a login from the terminal if the master wants one.
    pub async fn with_login<T>(
        &mut self,
        mut attempt: impl AsyncFnMut(&Connection) -> Result<T, ConnectError>,
    ) -> Result<T> {
        let (mut connection, wanted) = self.connection()?;
        // A local master would take our own key instead, which is not what `--eauth` asks for.
        let local_eauth =
            matches!(connection.source, Source::Local { login: None, use_token: false, .. }) && wanted.eauth.is_some();
        let first = match local_eauth {
            true => {
                Err(ConnectError::NeedsLogin("--eauth needs a login: set SALTAPI_USER and SALTAPI_PASS".to_owned()))
            }
            false => attempt(&connection).await,
        };
        match first {
            Err(ConnectError::NeedsLogin(_)) if can_ask() => {
                let (Source::Local { login, .. } | Source::Api { login, .. }) = &mut connection.source;
                *login = Some(prompt_login(wanted).await?);
                Ok(attempt(&connection).await?)
            }
            outcome => Ok(outcome?),
        }
    }

    pub fn demo_options(&self) -> Result<demo::Options> {
        let options = demo::Options::from_env()?;
        Ok(demo::Options { minions: self.global.minions.map_or(options.minions, usize::from), ..options })
    }

    /// The options for `:ctx`. Read-only mode outlasts a switch; nothing that names the old master does.
    pub fn for_profile(&self, name: &str) -> Self {
        let Global { read_only, timeout, theme, .. } = self.global.clone();
        let global = Global { profile: Some(name.to_owned()), read_only, timeout, theme, ..Global::default() };
        Self::new(global, self.setup.clone())
    }

    pub fn theme(&self) -> String {
        let of_profile = || self.profile().ok()?.theme;
        self.global.theme.clone().or_else(of_profile).unwrap_or_else(|| self.setup.config.theme.clone())
    }

    fn profile_name(&self) -> Result<Option<&String>> {
        let global = &self.global;
        let named = [global.config_dir.is_some(), global.api.is_some(), global.profile.is_some(), global.demo];
        match named.into_iter().filter(|named| *named).count() {
            0 => Ok(self.setup.config.default_profile.as_ref()),
            1 => Ok(global.profile.as_ref()),
            _ => bail!("-c, --api, --profile and --demo each name a master; give only one of them"),
        }
    }

    fn profile(&self) -> Result<Profile> {
        let global = &self.global;
        let config = &self.setup.config;
        let Some(name) = self.profile_name()? else {
            return Ok(Profile {
                config_dir: global.config_dir.clone(),
                api: global.api.clone(),
                ..Profile::default()
            });
        };
        config.profiles.get(name).cloned().ok_or_else(|| {
            let near = nearest(name, config.profiles.keys().map(String::as_str));
            let hint = near.map_or("add it under `profiles:`".to_owned(), |near| format!("did you mean '{near}'?"));
            anyhow!("there is no profile '{name}' in {}; {hint}", self.setup.paths.config_file.display())
        })
    }

    /// The connection, and as much of a login as is known.
    fn connection(&mut self) -> Result<(Connection, ApiEnvironment)> {
        let profile = self.profile()?;
        let global = &self.global;
        if global.minions.is_some() && !global.demo {
            bail!("--minions sets the size of the demo fleet; add --demo");
        }
        let label = Label {
            profile: self.profile_name()?.cloned(),
            read_only: global.read_only || profile.read_only,
            production: profile.production,
            options: self.options_again(),
            ..Label::default()
        };
        let mut connection =
            Connection { label, timeout: global.timeout, ..Connection::to(local(PathBuf::new(), None, false)) };
        if global.demo {
            let dir = ScratchDir::new().context("cannot make the demo's folder")?;
            let mut options = self.demo_options()?;
            // A highstate under way would answer a headless command with "already running".
            options.background &= self.watching;
            let demo = Demo::start(&dir.path().join("master"), options).context("cannot start the demo")?;
            connection.source = local(demo.dir().to_owned(), None, false);
            connection.scratch_dir = Some(dir.path().join("state"));
            self.demo = Some((demo, dir));
            return Ok((connection, ApiEnvironment::default()));
        }
        let eauth = global.eauth.clone().or(profile.eauth);
        let is_set = |variable: &str| std::env::var_os(variable).is_some_and(|value| !value.is_empty());
        let names_api = profile.api.is_some() || is_set("SALTAPI_URL") && !is_set("SALT_CONFIG_DIR");
        let config_dir = match profile.config_dir {
            None if !names_api => Source::config_of_salt()?,
            named => named,
        };
        // A file left by pepper must not draw an operator on the master itself away to some other master.
        let may_be_remote = config_dir.is_none()
            && (std::env::var_os("SALTAPI_URL").is_some()
                || !PathBuf::from(DEFAULT_CONFIG_DIR).join("master").exists());
        let reads_environment = profile.api.is_some() || may_be_remote || eauth.is_some();
        let found = if reads_environment { ApiEnvironment::read()? } else { ApiEnvironment::default() };
        let url = if may_be_remote { profile.api.or(found.url) } else { profile.api };
        let user = global.user.clone().or(profile.user).or(found.user.clone());
        let password = if found.user.is_none() || found.user == user { found.password } else { None };
        let eauth = if url.is_some() { eauth.or(found.eauth) } else { eauth };
        let login = if url.is_some() || eauth.is_some() { user.clone().zip(password.clone()) } else { None };
        let login = login.map(|(user, password)| Login {
            eauth: eauth.clone().unwrap_or(DEFAULT_EAUTH.to_owned()),
            user,
            password,
        });
        connection.source = match url {
            None => local(config_dir.unwrap_or_else(|| DEFAULT_CONFIG_DIR.into()), login, global.token),
            Some(url) => Source::Api {
                url,
                login,
                user: user.clone(),
                tls: Tls {
                    ca: global.ca.clone().or(profile.ca),
                    client_cert: global.client_cert.clone().or(profile.client_cert),
                    client_key: global.client_key.clone().or(profile.client_key),
                    skip_verify: global.skip_verify || profile.skip_verify,
                },
                allow_http: global.allow_http || profile.allow_http,
                token_dir: Some(self.setup.paths.state_dir.join("tokens")),
            },
        };
        Ok((connection, ApiEnvironment { url: None, user, password, eauth }))
    }

    fn options_again(&self) -> String {
        let global = &self.global;
        let path = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        let valued = [
            ("-c", path(&global.config_dir)),
            ("--api", global.api.clone()),
            ("--profile", global.profile.clone()),
            ("--eauth", global.eauth.clone()),
            ("--user", global.user.clone()),
            ("--ca", path(&global.ca)),
            ("--client-cert", path(&global.client_cert)),
            ("--client-key", path(&global.client_key)),
        ];
        let switches = [
            ("--demo", global.demo),
            ("--token", global.token),
            ("--skip-verify", global.skip_verify),
            ("--allow-http", global.allow_http),
        ];
        let valued =
            valued.into_iter().filter_map(|(option, value)| Some(format!(" {option} {}", shell_quote(&value?))));
        valued.chain(switches.into_iter().filter(|(_, on)| *on).map(|(option, _)| format!(" {option}"))).collect()
    }
}

fn local(config_dir: PathBuf, login: Option<Login>, use_token: bool) -> Source {
    Source::Local { config_dir, login, use_token }
}

async fn prompt_login(known: ApiEnvironment) -> Result<Login> {
    let user = match known.user {
        Some(user) => user,
        None => ask("User: ".to_owned()).await?,
    };
    let eauth = match known.eauth {
        Some(eauth) => eauth,
        None => Some(ask(format!("Backend [{DEFAULT_EAUTH}]: ")).await?)
            .filter(|typed| !typed.is_empty())
            .unwrap_or(DEFAULT_EAUTH.to_owned()),
    };
    let password =
        SecretString::from(ask_unseen(format!("Password for {user}: ")).await.context("no password was given")?);
    Ok(Login { eauth, user, password })
}
