//! Requests to a master on this machine.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpStream, UnixStream};
use tokio::time::{sleep, timeout};

use super::channel::{Channel, NOT_RUNNING};
use super::config::MasterConfig;
use super::credentials::{self, Credentials};
use super::files::{self, Files};
use crate::master::bus::Bus;
use crate::master::bus_item::BusItem;
use crate::master::error::{Error, excerpt, is_about_token, not_permitted};
use crate::master::info::{Info, identity, nodegroups};
use crate::master::limits::{Limits, RUNNER_TIMEOUT};
use crate::master::source::Login;
use crate::salt::target::WireTarget;
use crate::salt::{Call, Data, Jid, MinionId, Return, Value};
use crate::worker::blocking;

const SLOW_ANSWER: Duration = Duration::from_secs(1);

pub struct Local {
    config: MasterConfig,
    channel: Channel,
    credentials: Credentials,
    files: Arc<Files>,
    user: String,
    limits: Limits,
}

impl Local {
    pub async fn connect(
        dir: &Path,
        login: Option<Login>,
        use_token: bool,
        limits: Limits,
    ) -> Result<(Self, Info), Error> {
        tracing::info!(config = ?dir, "connecting to a local master");
        let mut local = Self::configured(dir.to_owned(), login, use_token, limits).await?;
        if !matches!(local.credentials, Credentials::Key(_)) {
            local.user = local.unless_stopped(local.token_owner()).await?;
        }
        let info = local.info()?;
        Ok((local, info))
    }

    /// The same user's way to the same master, by the config that is on disk now.
    pub async fn with_config_read_again(&self) -> Result<(Self, Info), Error> {
        let (login, use_token) = match &self.credentials {
            Credentials::Key(_) => (None, false),
            Credentials::Login(login, _) => (Some(login.clone()), false),
            Credentials::SavedToken(_) => (None, true),
        };
        let mut local = Self::configured(self.config.place.clone(), login, use_token, self.limits).await?;
        local.user.clone_from(&self.user);
        let info = local.info()?;
        Ok((local, info))
    }

    async fn configured(place: PathBuf, login: Option<Login>, use_token: bool, limits: Limits) -> Result<Self, Error> {
        blocking(move || {
            let config = MasterConfig::read(&place)?;
            let user = login.as_ref().map_or_else(credentials::salt_user, |login| login.user.clone());
            let credentials = Credentials::new(&config, &user, login, use_token);
            let channel = Channel::new(&config, limits)?;
            let files = Arc::new(Files::new(&config, limits));
            Ok(Self { config, channel, credentials, files, user, limits })
        })
        .await
    }

    async fn token_owner(&self) -> Result<String, Error> {
        let (_, token) = self.credentials.secret(&self.channel).await?;
        let reply = self.channel.request(crate::data!({"cmd": "get_token", "token": token}).value()).await;
        let name = reply.map_err(Error::before_sending)?.get("name").as_str().map(|name| name.into_owned());
        name.ok_or_else(|| self.credentials.rejected())
    }

    fn info(&self) -> Result<Info, Error> {
        let config = &self.config;
        let host = nix::unistd::gethostname().map_or("localhost".into(), |name| name.to_string_lossy().into_owned());
        Ok(Info {
            identity: identity(&host, &config.place.to_string_lossy()),
            name: Some(config.text("id")).filter(|id| !id.is_empty()).unwrap_or(host),
            user: self.user.clone(),
            demo: config.get("saltdeck_demo").as_bool() == Some(true),
            nodegroups: nodegroups(config.get("nodegroups")),
            timeout: config.seconds("timeout")?,
            gather_job_timeout: config.seconds("gather_job_timeout")?,
            syndic_wait: config.get("order_masters").is_truthy().then(|| config.seconds("syndic_wait")).transpose()?,
            config: config.all(),
            warnings: config.warnings.clone(),
        })
    }

    pub async fn subscribe(&self) -> Result<Bus, Error> {
        let (place, bus) = if self.config.text("ipc_mode") == "tcp" {
            let host = if self.config.get("ipv6").is_truthy() { "[::1]" } else { "127.0.0.1" };
            let address = format!("{host}:{}", self.config.port("tcp_master_pub_port")?);
            let socket = timeout(self.limits.request_timeout, TcpStream::connect(&address)).await;
            (address, socket.unwrap_or_else(|late| Err(late.into())).map(|socket| Bus::on_socket(socket, self.limits)))
        } else {
            let path = self.bus_path();
            let socket = UnixStream::connect(&path).await;
            (path.display().to_string(), socket.map(|socket| Bus::on_socket(socket, self.limits)))
        };
        bus.map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied => Error::Unavailable(format!(
                "cannot open the master's event bus {place}: permission denied; use sudo, or --api"
            )),
            _ => Error::Unreachable(format!("cannot reach the master's event bus {place}: {error}; {NOT_RUNNING}")),
        })
    }

    /// `ping` goes through a worker as a publish does, and leaves no event or log line. It checks no key.
    pub async fn probe(&self) -> Result<(), Error> {
        self.unless_stopped(async {
            self.credentials.secret(&self.channel).await?;
            self.channel.request(crate::data!({"cmd": "ping"}).value()).await.map(drop)
        })
        .await
    }

    /// A busy master deserves the whole request timeout, but one that a signal has stopped does not. Only for requests
    /// that start nothing, as it may yet act on them.
    async fn unless_stopped<T>(&self, request: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let stopped = async {
            sleep(SLOW_ANSWER).await;
            let pid = UnixStream::connect(self.bus_path()).await.ok()?.peer_cred().ok()?.pid()?;
            std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?.contains("State:\tT").then_some(pid)
        };
        tokio::select! {
            answer = request => answer,
            Some(pid) = stopped => Err(Error::Unreachable(format!(
                "the master is frozen: a signal has stopped its process {pid}; resume salt-master, or restart it"
            ))),
        }
    }

    fn bus_path(&self) -> PathBuf {
        self.config.path("sock_dir").join("master_event_pub.ipc")
    }

    /// The master's `{jid, minions, missing}`.
    pub async fn publish(&self, jid: &Jid, target: &WireTarget, call: &Call) -> Result<Data, Error> {
        let mut load = vec![
            ("tgt", target.target.clone()),
            ("tgt_type", Data::of(target.kind)),
            ("arg", call.to_wire()),
            ("jid", Data::of(jid)),
            ("ret", Data::of(&self.config.text("ext_job_cache"))),
        ];
        if self.config.get("order_masters").is_truthy() {
            load.push(("to", self.config.get("timeout").to_data()));
        }
        let reply = self.request("publish", call, &load).await?;
        let answer = reply.get("load");
        answer.find("jid").map(|_| reply.share(answer)).ok_or_else(|| unexpected(call, reply.value()))
    }

    pub async fn start_runner(&self, call: &Call) -> Result<Jid, Error> {
        let arguments = arguments(call);
        let nested = Data::map(arguments.iter().map(|(key, value)| (key, value.value())));
        let reply = self.request("runner", call, &[("kwarg", nested)]).await?;
        reply.get("jid").as_str().map(Jid::new).ok_or_else(|| unexpected(call, reply.value()))
    }

    /// The data of the runner's `ret` event.
    pub async fn runner(&self, call: &Call) -> Result<Data, Error> {
        let mut bus = self.subscribe().await?;
        let jid = self.start_runner(call).await?;
        let lost = |why: String| Error::Unanswered(format!("no result from the runner {}: {why}", call.function));
        let result = timeout(RUNNER_TIMEOUT, event_data(&mut bus, &format!("salt/run/{jid}/ret"))).await;
        let result =
            result.map_err(|_| lost(format!("waited {RUNNER_TIMEOUT:?}")))?.map_err(|why| lost(why.to_string()))?;
        if !Return::new(MinionId::new(""), result.clone()).is_trimmed() {
            return Ok(result);
        }
        // Unlike a minion's return, a runner's is in the job cache before its event is fired.
        Ok(self.read_files(move |files| files.runner_result(&jid)).await?.flatten().unwrap_or(result))
    }

    pub async fn wheel(&self, call: &Call) -> Result<Data, Error> {
        let reply = self.request("wheel", call, &arguments(call)).await?;
        reply.value().find("data").map(|data| reply.share(data)).ok_or_else(|| unexpected(call, reply.value()))
    }

    /// None where the files are not for us to read, or the master keeps that elsewhere.
    pub async fn read_files<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Files) -> io::Result<T> + Send + 'static,
    ) -> Result<Option<T>, Error> {
        let files = Arc::clone(&self.files);
        match blocking(move || read(&files)).await {
            Ok(found) => Ok(Some(found)),
            Err(error) => match error.kind() {
                kind @ (ErrorKind::Unsupported | ErrorKind::PermissionDenied) => {
                    tracing::debug!(%kind, "the master's files cannot answer this");
                    Ok(None)
                }
                ErrorKind::NotFound => Err(Error::Unavailable(format!("cannot read {error}; {NOT_RUNNING}"))),
                _ => Err(Error::Unavailable(format!("cannot read {error}"))),
            },
        }
    }

    pub fn files(&self) -> &Files {
        &self.files
    }

    pub async fn log_tail(&self, most_bytes: u64) -> Result<String, Error> {
        let path = self.config.path("log_file");
        let name = self.config.text("log_file");
        let tail = blocking(move || files::tail(&path, most_bytes)).await;
        tail.map_err(|error| Error::Unavailable(format!("cannot read the master's log {name}: {error}")))
    }

    /// Sends once. Only when the master answers that it rejected our token, and so did nothing, do we log in and repeat.
    async fn request(&self, command: &str, call: &Call, fields: &[(&str, Data)]) -> Result<Data, Error> {
        let mut reply = self.send(command, call, fields).await?;
        if rejects_secret(reply.value()) && self.credentials.renew().await {
            tracing::info!("the master rejected the token; logging in again");
            reply = self.send(command, call, fields).await?;
        }
        let error = reply.get("error");
        let message = error.find("message").unwrap_or(error).text();
        if rejects_secret(reply.value()) {
            Err(self.credentials.rejected())
        } else if error.get("name").text().contains("Auth") {
            Err(not_permitted(&self.user, &call.function))
        } else if !error.is_null() {
            Err(Error::Refused(format!("the master refused {}: {}", call.function, excerpt(&message))))
        } else if reply.get("load").get("cluster_retry").is_truthy() {
            Err(Error::Unreachable("the master is waiting for its cluster; try again shortly".to_owned()))
        } else {
            Ok(reply)
        }
    }

    async fn send(&self, command: &str, call: &Call, fields: &[(&str, Data)]) -> Result<Data, Error> {
        let mut common = Vec::new();
        let mut options = Vec::new();
        common.extend([("cmd", Data::of(command)), ("fun", Data::of(&call.function)), ("user", Data::of(&self.user))]);
        match self.credentials.secret(&self.channel).await? {
            // Only a publish looks for its token one level down.
            token @ ("token", _) if command == "publish" => options.push(token),
            secret => common.push(secret),
        }
        if command == "publish" && call.wants_start_event() {
            options.push(("start_event", Data::of(&true)));
        }
        if !options.is_empty() {
            common.push(("kwargs", Data::map(options.iter().map(|(key, value)| (key, value.value())))));
        }
        let load = Data::map(common.iter().chain(fields).map(|(key, value)| (key, value.value())));
        self.channel.request(load.value()).await
    }
}

fn rejects_secret(reply: Value) -> bool {
    let [name, message] = reply.get("error").pick(["name", "message"]);
    name.text().ends_with("AuthenticationError") && is_about_token(&message.text())
}

/// An answer that is neither yes nor no, such as the text that a worker sends after an exception at any point.
fn unexpected(call: &Call, reply: Value) -> Error {
    let said = excerpt(&reply.text());
    Error::Unanswered(format!("the master gave no usable answer to {}: {said}; see its log", call.function))
}

fn arguments(call: &Call) -> [(&'static str, Data); 2] {
    let keywords = call.kwargs.iter().map(|(key, value)| (key, value.value()));
    [("arg", Data::list(call.args.iter().map(Data::value))), ("kwarg", Data::map(keywords))]
}

async fn event_data(bus: &mut Bus, wanted: &str) -> Result<Data, Error> {
    loop {
        for item in bus.next().await? {
            match item {
                BusItem::Event(event) if event.tag() == wanted => return Ok(event.detached().data),
                BusItem::Dropped { tag: Some(tag), why } if tag == wanted => return Err(Error::Unavailable(why)),
                _ => {}
            }
        }
    }
}
