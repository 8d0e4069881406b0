//! HTTP to salt-api: which URLs we will send a password to, TLS, and what a failure says about the request.

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderValue, LOCATION};
use reqwest::{Certificate, Client, ClientBuilder, Identity, Method, RequestBuilder, Response, StatusCode, Url};
use secrecy::{ExposeSecret, SecretString};

use crate::master::error::{Error, excerpt, root_cause};
use crate::master::limits::{Limits, over_limit};
use crate::master::source::Tls;
use crate::salt::{Data, json};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Finds a stream that died in silence, as it does while a laptop sleeps.
const KEEPALIVE: Duration = Duration::from_secs(5);
/// The levels that salt-api and the `jobs` runner wrap around a return.
const ENVELOPE_DEPTH: usize = 8;

pub struct Http {
    client: Client,
    /// Ends with a slash, so that paths join below it.
    pub base: Url,
    pub limits: Limits,
}

/// A response, read whole.
pub struct HttpAnswer {
    pub status: StatusCode,
    pub location: Option<String>,
    body: Vec<u8>,
}

impl Http {
    pub fn new(url: &str, tls: &Tls, allow_http: bool, limits: Limits) -> Result<Self, Error> {
        let base = parse(url)?;
        let loopback = is_loopback(&base);
        let encrypted = base.scheme() == "https";
        if !encrypted && !loopback && !allow_http {
            return Err(Error::Unavailable(format!(
                "{base} would carry your password unencrypted; use https, or pass --allow-http"
            )));
        }
        // No pool and no retries: a connection that went stale, or a hidden second try, blurs whether a job was sent.
        let mut builder = Client::builder()
            .user_agent(concat!("saltdeck/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .pool_max_idle_per_host(0)
            .connect_timeout(CONNECT_TIMEOUT)
            .tcp_keepalive(KEEPALIVE)
            .tcp_keepalive_interval(KEEPALIVE);
        if loopback {
            builder = builder.no_proxy();
        }
        builder = if encrypted { with_tls(builder, tls)? } else { builder.tls_certs_only([]) };
        let client = builder.build().map_err(|error| {
            Error::Unavailable(format!("cannot set up TLS: {}; check --ca and --client-cert", root_cause(&error)))
        })?;
        Ok(Self { client, base, limits })
    }

    pub fn request(&self, method: Method, path: &str, token: Option<&SecretString>) -> RequestBuilder {
        let request = self.client.request(method, format!("{}{path}", self.base));
        let Some(mut token) = token.and_then(|token| HeaderValue::from_str(token.expose_secret()).ok()) else {
            return request;
        };
        token.set_sensitive(true);
        request.header("X-Auth-Token", token)
    }

    pub fn post(&self, path: &str, token: Option<&SecretString>, body: &Data) -> RequestBuilder {
        self.request(Method::POST, path, token)
            .header(ACCEPT, "application/json")
            .header(CONTENT_TYPE, "application/json")
            .body(serde_json::to_vec(body).unwrap_or_default())
    }

    pub async fn fetch(&self, request: RequestBuilder, patience: Duration) -> Result<HttpAnswer, Error> {
        self.read(self.start(request.timeout(patience)).await?).await
    }

    pub async fn start(&self, request: RequestBuilder) -> Result<Response, Error> {
        let response = request.send().await.map_err(|error| self.failure(&error));
        let response = response.inspect_err(|error| tracing::warn!(%error, "no HTTP response"))?;
        tracing::debug!(path = response.url().path(), status = response.status().as_u16(), "HTTP response");
        Ok(response)
    }

    pub async fn read(&self, mut response: Response) -> Result<HttpAnswer, Error> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.failure(&error))? {
            if body.len() + chunk.len() > self.limits.event_bytes {
                return Err(Error::Unanswered(format!("salt-api's answer is {}", over_limit(self.limits.event_bytes))));
            }
            body.extend_from_slice(&chunk);
        }
        let location = response.headers().get(LOCATION).map(|to| excerpt(&String::from_utf8_lossy(to.as_bytes())));
        Ok(HttpAnswer { status: response.status(), location, body })
    }

    fn failure(&self, error: &reqwest::Error) -> Error {
        let base = &self.base;
        let cause = root_cause(error);
        let next = if cause.contains("invalid peer certificate") {
            "name the authority that signed it with --ca, and use a host name that it lists"
        } else if cause.contains("fatal alert") {
            "it may want a client certificate: see --client-cert"
        } else if cause.contains("corrupt message") {
            "it does not seem to speak TLS: is the URL http?"
        } else {
            "check the URL, and that salt-api and the master are running"
        };
        if error.is_connect() || error.is_builder() {
            Error::Unreachable(format!("cannot reach salt-api at {base}: {cause}; {next}"))
        } else {
            Error::Unanswered(format!("no answer from salt-api at {base}: {cause}; {next}"))
        }
    }
}

impl HttpAnswer {
    /// salt-api's `{"return": [first]}`.
    pub fn first_return(&self, limits: Limits) -> Option<Data> {
        let document = json::parse(&self.body, limits.depth.saturating_add(ENVELOPE_DEPTH)).ok()?;
        document.get("return").items().next().map(|first| document.share(first))
    }

    /// The reason in an error page, which CherryPy puts in the first paragraph.
    pub fn said(&self) -> String {
        let page = String::from_utf8_lossy(&self.body);
        match page.split_once("<p>").and_then(|(_, rest)| rest.split_once("</p>")) {
            Some((paragraph, _)) => excerpt(paragraph),
            None if page.trim_start().starts_with('<') => String::new(),
            None => excerpt(&page),
        }
    }
}

fn parse(text: &str) -> Result<Url, Error> {
    let refuse = |why: &str| Error::Unavailable(format!("the salt-api URL {why}"));
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or_else(|| refuse("should look like https://salt.example.com:8000"))?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(refuse("must not hold credentials; use SALTAPI_USER and SALTAPI_PASS, ~/.pepperrc or the prompt"));
    }
    url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
    url.set_query(None);
    url.set_fragment(None);
    Ok(url)
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.to_canonical().is_loopback())
}

fn with_tls(mut builder: ClientBuilder, tls: &Tls) -> Result<ClientBuilder, Error> {
    let read = |path: &Path| {
        std::fs::read(path).map_err(|error| Error::Unavailable(format!("cannot read {}: {error}", path.display())))
    };
    if let Some(path) = &tls.ca {
        let authorities = Certificate::from_pem_bundle(&read(path)?).ok().filter(|found| !found.is_empty());
        let none = || Error::Unavailable(format!("{} holds no PEM certificate; check --ca", path.display()));
        builder = builder.tls_certs_only(authorities.ok_or_else(none)?);
    }
    if tls.client_cert.is_some() || tls.client_key.is_some() {
        let parts: Result<Vec<_>, _> = tls.client_cert.iter().chain(&tls.client_key).map(|path| read(path)).collect();
        builder = builder.identity(Identity::from_pem(&parts?.join(&b'\n')).map_err(|_| {
            Error::Unavailable("--client-cert and --client-key need a PEM certificate and its unencrypted key".into())
        })?);
    }
    Ok(builder.tls_danger_accept_invalid_certs(tls.skip_verify))
}
