//! Gives one alert to a command, or to a webhook.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, StatusCode, Url};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::time::timeout;

use crate::master::{is_loopback, root_cause};
use crate::store::config::AlertSettings;
use crate::worker::with_signals_unblocked;

const PATIENCE: Duration = Duration::from_mins(1);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReceiverName {
    Command,
    Webhook,
}

impl ReceiverName {
    pub fn word(self) -> &'static str {
        match self {
            Self::Command => "command",
            Self::Webhook => "webhook",
        }
    }
}

/// It has no `Debug`, which would show the webhook's URL.
pub enum Receiver {
    Command { program: String, arguments: Vec<String> },
    Webhook { client: Client, url: Url },
}

/// None of these holds the webhook's URL, or what the webhook answered, which can repeat it.
#[derive(Debug, thiserror::Error)]
pub enum NotDelivered {
    #[error("cannot run {program}: {cause}")]
    CannotRun { program: String, cause: io::Error },
    #[error("it ended with {0}")]
    Exited(ExitStatus),
    #[error("{0}")]
    Unreachable(String),
    #[error("it answered {0}")]
    Answered(StatusCode),
    #[error("it did not finish within a minute")]
    TimedOut,
}

impl NotDelivered {
    /// Whether the receiver might take another alert, although it does not take this one.
    pub fn may_be_about_the_alert(&self) -> bool {
        match self {
            Self::Exited(_) => true,
            Self::Answered(status) => {
                *status == StatusCode::INTERNAL_SERVER_ERROR
                    || status.is_client_error() && *status != StatusCode::TOO_MANY_REQUESTS
            }
            Self::CannotRun { .. } | Self::Unreachable(_) | Self::TimedOut => false,
        }
    }

    fn of_request(error: reqwest::Error) -> Self {
        Self::Unreachable(root_cause(&error.without_url()))
    }
}

impl Receiver {
    pub fn all(settings: &AlertSettings) -> Result<Vec<Self>, NotDelivered> {
        let mut receivers = Vec::new();
        if let Some((program, arguments)) = settings.command.split_first() {
            receivers.push(Self::Command { program: program.clone(), arguments: arguments.to_vec() });
        }
        if let Some(url) = settings.webhook.as_ref().map(|webhook| webhook.expose().clone()) {
            receivers.push(Self::Webhook { client: client_for(&url).map_err(NotDelivered::of_request)?, url });
        }
        Ok(receivers)
    }

    pub fn name(&self) -> ReceiverName {
        match self {
            Self::Command { .. } => ReceiverName::Command,
            Self::Webhook { .. } => ReceiverName::Webhook,
        }
    }

    pub async fn give(&self, message: Vec<u8>) -> Result<(), NotDelivered> {
        let given = async {
            match self {
                Self::Command { program, arguments } => run(program, arguments, &message).await,
                Self::Webhook { client, url } => post(client, url, message).await,
            }
        };
        timeout(PATIENCE, given).await.unwrap_or(Err(NotDelivered::TimedOut))
    }
}

fn client_for(url: &Url) -> reqwest::Result<Client> {
    // A redirect turns a POST into a GET, whose success would count as a delivery.
    let mut builder = Client::builder()
        .user_agent(concat!("saltdeck/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .pool_max_idle_per_host(0)
        .connect_timeout(CONNECT_TIMEOUT);
    if is_loopback(url) {
        builder = builder.no_proxy();
    }
    if url.scheme() == "http" {
        builder = builder.tls_certs_only([]);
    }
    builder.build()
}

async fn post(client: &Client, url: &Url, message: Vec<u8>) -> Result<(), NotDelivered> {
    let request = client.post(url.clone()).header(CONTENT_TYPE, "application/json").body(message);
    let status = request.send().await.map_err(NotDelivered::of_request)?.status();
    if status.is_success() { Ok(()) } else { Err(NotDelivered::Answered(status)) }
}

/// Ends a command that we have stopped waiting for, with whatever it has started.
struct ProcessGroup(Option<Pid>);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(group) = self.0 {
            let _ = killpg(group, Signal::SIGKILL);
        }
    }
}

/// The command keeps our standard error, so that what it says ends up in the same log.
async fn run(program: &str, arguments: &[String], message: &[u8]) -> Result<(), NotDelivered> {
    let cannot_run = |cause| NotDelivered::CannotRun { program: program.to_owned(), cause };
    let mut command = Command::new(program);
    command.args(arguments).env_remove("SALTAPI_PASS").stdin(Stdio::piped()).stdout(Stdio::null()).process_group(0);
    let mut child = with_signals_unblocked(|| command.spawn()).map_err(cannot_run)?;
    let mut group = ProcessGroup(child.id().map(|id| Pid::from_raw(id.cast_signed())));
    let stdin = child.stdin.take();
    let write = async {
        if let Some(mut stdin) = stdin {
            // A command need not read the alert.
            let _ = stdin.write_all(message).await;
        }
        std::future::pending().await
    };
    let status = tokio::select! {
        status = child.wait() => status.map_err(cannot_run)?,
        never = write => never,
    };
    group.0 = None;
    if status.success() { Ok(()) } else { Err(NotDelivered::Exited(status)) }
}
