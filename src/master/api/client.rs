//! Requests to salt-api, and the login that they need.

use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::header::ACCEPT;
use reqwest::{Method, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::http::{Http, HttpAnswer};
use super::request_lock::{LockMode, RequestLock};
use super::token::ApiToken;
use crate::data;
use crate::master::bus::Bus;
use crate::master::error::{Error, excerpt, is_about_token, not_permitted};
use crate::master::info::{Info, identity};
use crate::master::limits::RUNNER_TIMEOUT;
use crate::master::source::Login;
use crate::master::sse;
use crate::salt::target::WireTarget;
use crate::salt::{Call, Data, Jid};
use crate::worker::blocking;

/// These runners and wheel functions only read, so they can be asked again after a collision: see [`RequestLock`].
const READS: &[&str] = &[
    "batch.status",
    "cache.grains",
    "cache.mine",
    "config.get",
    "fileserver.envs",
    "fileserver.file_list",
    "jobs.list_job",
    "jobs.list_jobs",
    "jobs.list_jobs_filter",
    "jobs.lookup_jid",
    "key.finger",
    "key.list_all",
    "key.print",
    "manage.versions",
    "reactor.list",
];
const AGAIN_AFTER: [Duration; 3] = [Duration::from_millis(200), Duration::from_secs(1), Duration::from_secs(2)];

/// salt-api starts every stream with a `retry:` line at once. If that takes this long, something is holding it.
const STREAM_TIMEOUT: Duration = Duration::from_secs(5);
/// rest_tornado answers 406 to `text/event-stream` alone. With `app:` set, rest_cherrypy serves that page in place of
/// the stream whenever HTML is acceptable, unless the header is exactly this.
const STREAM_TYPES: &str = "*/*";
const CLIENTS: &str = "netapi_enable_clients: [local_async, runner, runner_async, wheel]";

pub struct Api {
    http: Http,
    login: Option<Login>,
    token: Mutex<Option<ApiToken>>,
    token_file: Option<PathBuf>,
    lock: RequestLock,
}

/// How a request with a token went, short of an error.
enum Tried<T> {
    Done(T),
    /// salt-api or the master said that the token is no good, and so did nothing.
    BadToken,
}

impl Api {
    pub async fn connect(
        http: Http,
        login: Option<Login>,
        user: Option<&str>,
        token_dir: Option<&Path>,
    ) -> Result<(Self, Info), Error> {
        tracing::info!(url = %http.base, "connecting to salt-api");
        let name = http.base.host_str().unwrap_or_default().to_owned();
        let identity = identity(&name, http.base.as_str());
        let token_file = token_dir.map(|dir| dir.join(format!("{identity}.json")));
        let kept = token_file.as_deref().and_then(ApiToken::load).filter(|kept| match &login {
            Some(login) => (&kept.user, &kept.eauth) == (&login.user, &login.eauth),
            None => user.is_none_or(|user| user == kept.user),
        });
        let is_unchecked = kept.is_some();
        let api = Self { http, login, token: Mutex::new(kept), token_file, lock: RequestLock::default() };
        let user = api.token().await?.user;
        if is_unchecked {
            api.probe().await.map_err(Error::before_sending)?;
        }
        // The master's config is out of reach, so these are Salt's defaults.
        let timeout = Duration::from_secs(5);
        let gather_job_timeout = Duration::from_secs(10);
        Ok((api, Info { name, identity, user, timeout, gather_job_timeout, ..Info::default() }))
    }

    pub async fn subscribe(&self) -> Result<Bus, Error> {
        self.with_token(|token| async move {
            timeout(STREAM_TIMEOUT, self.open_stream(&token))
                .await
                .unwrap_or_else(|_| Err(self.no_stream("stays silent")))
        })
        .await
    }

    async fn open_stream(&self, token: &SecretString) -> Result<Tried<Bus>, Error> {
        let request = self.http.request(Method::GET, "events", Some(token)).header(ACCEPT, STREAM_TYPES);
        let mut response = self.http.start(request).await.map_err(|error| match error {
            Error::Unanswered(_) => self.no_stream("was cut at once"),
            other => other,
        })?;
        if !response.status().is_success() {
            let answer = self.http.read(response).await.map_err(Error::before_sending)?;
            let why = format!("answers {}", answer.status);
            return if is_bad_token(&answer) { Ok(Tried::BadToken) } else { Err(self.no_stream(&why)) };
        }
        let first = response.chunk().await.ok().flatten().ok_or_else(|| self.no_stream("was cut at once"))?;
        if first.trim_ascii_start().starts_with(b"<") {
            return Err(self.no_stream("is a web page"));
        }
        let mut decoder = sse::Decoder::new(self.http.limits);
        decoder.feed(&first);
        Ok(Tried::Done(Bus::on_http(response, decoder)))
    }

    fn no_stream(&self, why: &str) -> Error {
        Error::Unavailable(format!(
            "the event stream at {}events {why}: a proxy may buffer or block it (for nginx, set `proxy_buffering off`)",
            self.http.base
        ))
    }

    /// For `HEAD /events`, rest_cherrypy has the master check our token, with no event or log line. rest_tornado has
    /// no such request, so there an empty list of commands checks the token and salt-api alone.
    pub async fn probe(&self) -> Result<(), Error> {
        let patience = self.http.limits.request_timeout;
        self.with_token(|token| async move {
            let mut answer = self.http.fetch(self.http.request(Method::HEAD, "events", Some(&token)), patience).await?;
            if !answer.status.is_success() && !is_bad_token(&answer) {
                answer = self.post_repeatable("", Some(&token), &data!([]), patience).await?;
            }
            match answer.status {
                _ if is_bad_token(&answer) => Ok(Tried::BadToken),
                status if status.is_success() => Ok(Tried::Done(())),
                _ => Err(self.failure(&answer)),
            }
        })
        .await
    }

    /// The master's `{jid, minions}`, or an empty map where nothing matched.
    pub async fn publish(&self, jid: &Jid, target: &WireTarget, call: &Call) -> Result<Data, Error> {
        let low = data!([{
            "client": "local_async", "tgt": target.target, "tgt_type": target.kind,
            "fun": call.function, "arg": call.to_wire(), "jid": jid, "start_event": call.wants_start_event(),
        }]);
        let answer = self.command(call, &low, self.http.limits.request_timeout).await?;
        let is_answer = answer.get("jid").raw_text().is_some() || answer.value().entries().len() == 0;
        if is_answer { Ok(answer) } else { Err(unexpected(call, &answer)) }
    }

    pub async fn start_runner(&self, call: &Call) -> Result<Jid, Error> {
        let answer = self.command(call, &on_master("runner_async", call), RUNNER_TIMEOUT).await?;
        answer.get("jid").as_str().map(Jid::new).ok_or_else(|| unexpected(call, &answer))
    }

    /// The data of the runner's `ret` event.
    pub async fn runner(&self, call: &Call) -> Result<Data, Error> {
        self.event_data("runner", call).await
    }

    pub async fn wheel(&self, call: &Call) -> Result<Data, Error> {
        self.event_data("wheel", call).await
    }

    async fn event_data(&self, client: &str, call: &Call) -> Result<Data, Error> {
        let event = self.command(call, &on_master(client, call), RUNNER_TIMEOUT).await?;
        event.value().find("data").map(|data| event.share(data)).ok_or_else(|| unexpected(call, &event))
    }

    /// Sends one command and gives the map that it returns.
    async fn command(&self, call: &Call, low: &Data, patience: Duration) -> Result<Data, Error> {
        let is_job = low.value().items().any(|request| request.find("tgt").is_some());
        let only_reads = !is_job && READS.contains(&call.function.as_str());
        let post = |token| async move {
            let answer = if only_reads {
                self.post_repeatable("", Some(&token), low, patience).await?
            } else {
                self.post(LockMode::Alone, "", Some(&token), low, patience).await?
            };
            Ok(if is_bad_token(&answer) { Tried::BadToken } else { Tried::Done(answer) })
        };
        let answer = self.with_token(post).await?;
        if answer.status == StatusCode::UNAUTHORIZED {
            return Err(self.not_permitted(call).await);
        }
        let limits = self.http.limits;
        let (first, answer) = blocking(move || (answer.first_return(limits), answer)).await;
        if !answer.status.is_success() {
            return Err(self.failure(&answer));
        }
        let first = first.ok_or_else(|| self.failure(&answer))?;
        // rest_tornado reports every failure as text under status 200, after it has checked the token itself.
        match first.value().as_str() {
            None if first.value().is_map() => Ok(first.clone()),
            Some(said) if said == "Failed to authenticate" || said.contains("Authentication failure of type") => {
                Err(self.not_permitted(call).await)
            }
            Some(said) if said.ends_with("is not available.") => Err(Error::Unavailable(excerpt(&said))),
            _ => Err(unexpected(call, &first)),
        }
    }

    async fn post(
        &self,
        mode: LockMode,
        path: &str,
        token: Option<&SecretString>,
        body: &Data,
        patience: Duration,
    ) -> Result<HttpAnswer, Error> {
        self.lock.hold(mode, self.http.fetch(self.http.post(path, token, body), patience)).await
    }

    /// Only for a request that does no harm if salt-api acts on it twice.
    async fn post_repeatable(
        &self,
        path: &str,
        token: Option<&SecretString>,
        body: &Data,
        patience: Duration,
    ) -> Result<HttpAnswer, Error> {
        let mut answer = self.post(LockMode::Shared, path, token, body, patience).await?;
        for pause in AGAIN_AFTER {
            if answer.status != StatusCode::INTERNAL_SERVER_ERROR {
                break;
            }
            tracing::info!(?pause, "salt-api answered 500 to a request that only reads; asking again");
            tokio::time::sleep(pause).await;
            answer = self.post(LockMode::Alone, path, token, body, patience).await?;
        }
        Ok(answer)
    }

    async fn not_permitted(&self, call: &Call) -> Error {
        not_permitted(self.token.lock().await.as_ref().map_or("this user", |token| &token.user), &call.function)
    }

    /// Only an answer that shows that salt-api did not act may be anything but `Unanswered`.
    fn failure(&self, answer: &HttpAnswer) -> Error {
        let base = &self.http.base;
        let status = answer.status;
        let said = answer.said();
        if status.is_redirection() {
            let to = answer.location.as_deref().unwrap_or("another address");
            Error::Refused(format!("{base} redirects to {to}, and credentials never follow; give --api the final URL"))
        } else if status == StatusCode::BAD_REQUEST && said.contains("Client disabled") {
            Error::Refused(format!(
                "salt-api has a client disabled that saltdeck needs; add this to the master's config and restart salt-api:\n  {CLIENTS}"
            ))
        } else if status == StatusCode::BAD_REQUEST && said.contains("Invalid Client") {
            Error::Refused("rest_tornado cannot run wheel functions, such as managing keys; rest_cherrypy can".into())
        } else if status.is_client_error() {
            Error::Refused(format!("salt-api at {base} answered {status}. {said}").trim_end().to_owned())
        } else if status == StatusCode::SERVICE_UNAVAILABLE && said.contains("Salt Master is not available") {
            Error::Unreachable(format!("salt-api at {base} cannot reach its master; is salt-master running?"))
        } else if status == StatusCode::INTERNAL_SERVER_ERROR {
            Error::Unanswered(format!(
                "salt-api at {base} answered {status}, as it can when another client asks at the same moment; if it \
                 goes on, run salt-api with `-l debug` to see why"
            ))
        } else if status.is_success() {
            Error::Unanswered(format!("{base} did not answer as salt-api does; check the URL"))
        } else {
            Error::Unanswered(format!("salt-api at {base} answered {status}; see its log and the master's"))
        }
    }

    /// Tries once, and once more after a new login only if the first try was refused for its token.
    async fn with_token<T, F>(&self, attempt: impl Fn(SecretString) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<Tried<T>, Error>>,
    {
        for _ in 0..2 {
            let used = self.token().await?.secret;
            if let Tried::Done(result) = attempt(used.clone()).await? {
                return Ok(result);
            }
            tracing::info!("salt-api rejected the token; logging in again");
            self.token.lock().await.take_if(|held| held.secret.expose_secret() == used.expose_secret());
        }
        Err(Error::Refused(format!(
            "salt-api at {} rejects the token that it has just issued; does a proxy drop X-Auth-Token, or share \
             requests among several salt-api servers?",
            self.http.base
        )))
    }

    /// The lock is held through a login, so that requests that all find the token expired log in once.
    async fn token(&self) -> Result<ApiToken, Error> {
        let mut held = self.token.lock().await;
        let token = match held.take() {
            Some(token) => token,
            None => self.log_in().await.map_err(Error::before_sending)?,
        };
        Ok(held.insert(token).clone())
    }

    async fn log_in(&self) -> Result<ApiToken, Error> {
        let login = self.login.as_ref().ok_or_else(|| {
            Error::NeedsLogin(format!(
                "salt-api at {} needs a login; set SALTAPI_USER, SALTAPI_PASS and SALTAPI_EAUTH, or write ~/.pepperrc",
                self.http.base
            ))
        })?;
        tracing::info!(user = login.user, eauth = login.eauth, "logging in");
        let body = data!({"username": login.user, "password": login.password.expose_secret(), "eauth": login.eauth});
        let answer = self.post_repeatable("login", None, &body, self.http.limits.request_timeout).await?;
        if answer.status == StatusCode::UNAUTHORIZED {
            return Err(login.refused());
        }
        let granted = answer.first_return(self.http.limits).unwrap_or_default();
        let secret = granted.get("token").as_str().ok_or_else(|| self.failure(&answer))?.into_owned().into();
        let token = ApiToken { user: login.user.clone(), eauth: login.eauth.clone(), secret };
        if let Some(path) = self.token_file.clone() {
            let kept = token.clone();
            // A token that cannot be kept costs one more login at the next start, and nothing now.
            let _ = blocking(move || kept.save(&path)).await;
        }
        Ok(token)
    }
}

/// rest_cherrypy answers 401 for a refused function too, in other words. rest_tornado redirects to its login.
fn is_bad_token(answer: &HttpAnswer) -> bool {
    match answer.status {
        StatusCode::UNAUTHORIZED => is_about_token(&answer.said()),
        StatusCode::FOUND => answer.location.as_deref().is_some_and(|to| to.ends_with("/login")),
        _ => false,
    }
}

fn on_master(client: &str, call: &Call) -> Data {
    let keywords = Data::map(call.kwargs.iter().map(|(key, value)| (key, value.value())));
    let mut low = serde_json::json!({"client": client, "fun": call.function, "arg": call.args, "kwarg": keywords});
    if client == "runner" {
        // Without it a failure's text cannot be told from a result.
        low["full_return"] = true.into();
    }
    Data::of(&[low])
}

fn unexpected(call: &Call, answer: &Data) -> Error {
    let said = excerpt(&answer.value().text());
    Error::Unanswered(format!("salt-api gave no usable answer to {}: {said}", call.function))
}
