//! Turns the options, the profiles and the environment into a connection.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context as _, Result, anyhow, bail};
use futures_util::future::join_all;
use secrecy::SecretString;

use super::args::Global;
use super::output::{ask, ask_unseen, can_ask, say};
use crate::demo::{self, Demo, ScratchDir};
use crate::salt::args::shell_quote;
use crate::salt::members::MemberSet;
use crate::session::{ApiEnvironment, ConnectError, Connection, Label, Login, MemberSources, Session, Source, Tls};
use crate::store::config::Profile;
use crate::store::{Setup, nearest};

const DEFAULT_CONFIG_DIR: &str = "/etc/salt";
const DEFAULT_EAUTH: &str = "pam";
const NO_LOCAL_LOGIN: &str = "--eauth needs a login: set SALTAPI_USER and SALTAPI_PASS";

pub struct Sources {
    pub global: Global,
    pub setup: Arc<Setup>,
    /// The command shows what others do, and not only its own run.
    pub watching: bool,
    /// The demo stops before its folder goes.
    demo: Option<(Vec<Demo>, ScratchDir)>,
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
        let (mut connection, wanted) = self.connection().await?;
        let first = if lacks_local_login(&connection.source, &wanted) {
            Err(ConnectError::NeedsLogin(NO_LOCAL_LOGIN.to_owned()))
        } else {
            attempt(&connection).await
        };
        match first {
            Err(ConnectError::NeedsLogin(_)) if can_ask() => {
                connection.source.set_login(prompt_login(wanted).await?);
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
    async fn connection(&mut self) -> Result<(Connection, ApiEnvironment)> {
        let profile = self.profile()?;
        let global = &self.global;
        if global.minions.is_some() && !global.demo {
            bail!("--minions sets the size of the demo fleet; add --demo");
        }
        if global.regions.is_some() && !global.demo {
            bail!("--regions gives the demo several masters; add --demo, or name real ones as a profile's `members`");
        }
        if !global.member.is_empty() && profile.members.is_empty() && global.regions.is_none() {
            bail!("--member chooses among the `members` of a profile, and this master has none");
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
            self.start_demo(&mut connection)?;
            return Ok((connection, ApiEnvironment::default()));
        }
        if profile.members.is_empty() {
            let (source, wanted) = self.source_of(profile)?;
            return Ok((Connection { source, ..connection }, wanted));
        }
        let mut members = Vec::new();
        for (name, member) in profile.members.iter().filter_map(|name| self.setup.config.profiles.get_key_value(name)) {
            connection.label.read_only |= member.read_only;
            connection.label.production |= member.production;
            members.push((name.clone(), self.source_of(member.clone())?));
        }
        let members = self.logged_in(members).await?;
        connection.source = self.fleet_of(&connection, members)?;
        Ok((connection, ApiEnvironment::default()))
    }

    /// Starts a demo master, or one for each region, and points `connection` there.
    fn start_demo(&mut self, connection: &mut Connection) -> Result<()> {
        let dir = ScratchDir::new().context("cannot make the demo's folder")?;
        connection.scratch_dir = Some(dir.path().join("state"));
        let mut options = self.demo_options()?;
        // A highstate under way would answer a headless command with "already running".
        options.background &= self.watching;
        let start = |name: &str, options| Demo::start(&dir.path().join(name), options).context("cannot start the demo");
        let source_of = |demo: &Demo| local(demo.dir().to_owned(), None, false);
        let mut demos = Vec::new();
        if let Some(regions) = self.global.regions {
            let mut members = Vec::new();
            for (region, name) in demo::REGIONS.into_iter().enumerate().take(regions.into()) {
                let demo = start(name, demo::Options { region: Some(region), ..options.clone() })?;
                members.push((name.to_owned(), source_of(&demo)));
                demos.push(demo);
            }
            connection.source = self.fleet_of(connection, members)?;
        } else {
            let demo = start("master", options)?;
            connection.source = source_of(&demo);
            demos.push(demo);
        }
        self.demo = Some((demos, dir));
        Ok(())
    }

    /// Asks for the logins that the members want. With no terminal, a member that lacks one counts as away.
    async fn logged_in(&self, members: Vec<(String, (Source, ApiEnvironment))>) -> Result<Vec<(String, Source)>> {
        let asks_for_login = async |source: &Source| {
            let may_ask = matches!(source, Source::Api { login: None, .. }) && can_ask();
            may_ask && Connection::to(source.clone()).needs_login(&self.setup).await
        };
        let asking = join_all(members.iter().map(|(_, (source, _))| asks_for_login(source))).await;
        let mut sources = Vec::new();
        for ((name, (mut source, wanted)), asks) in members.into_iter().zip(asking) {
            if asks || lacks_local_login(&source, &wanted) {
                if !can_ask() {
                    bail!("{name}: {NO_LOCAL_LOGIN}");
                }
                say(format!("Log in to {name}"));
                source.set_login(prompt_login(wanted).await?);
            }
            sources.push((name, source));
        }
        Ok(sources)
    }

    /// The members as one fleet, with those of `--member` in view.
    fn fleet_of(&self, connection: &Connection, members: Vec<(String, Source)>) -> Result<Source> {
        let names: Vec<&str> = members.iter().map(|(name, _)| name.as_str()).collect();
        let mut chosen = MemberSet::default();
        for wanted in &self.global.member {
            let position = names.iter().position(|name| *name == wanted.trim());
            chosen
                .insert(position.ok_or_else(|| anyhow!("'{wanted}' is no member; choose from {}", names.join(", ")))?);
        }
        if chosen.is_empty() {
            chosen = (0..members.len()).collect();
        }
        let name = connection.label.profile.clone().unwrap_or_else(|| "demo".to_owned());
        let dir = connection.paths(&self.setup).master_dir(&MemberSources::identity(&name));
        Ok(Source::Members(MemberSources { name, members, chosen, dir }))
    }

    /// How to reach the one master of a profile, and as much of a login as is known.
    fn source_of(&self, profile: Profile) -> Result<(Source, ApiEnvironment)> {
        let global = &self.global;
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
        let source = match url {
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
        Ok((source, ApiEnvironment { url: None, user, password, eauth }))
    }

    fn options_again(&self) -> String {
        let global = &self.global;
        let path = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        let valued = [
            ("-c", path(&global.config_dir)),
            ("--api", global.api.clone()),
            ("--profile", global.profile.clone()),
            ("--member", Some(global.member.join(",")).filter(|names| !names.is_empty())),
            ("--regions", global.regions.map(|count| count.to_string())),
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

/// A local master would take our own key instead, which is not what `--eauth` asks for.
fn lacks_local_login(source: &Source, wanted: &ApiEnvironment) -> bool {
    matches!(source, Source::Local { login: None, use_token: false, .. }) && wanted.eauth.is_some()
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
