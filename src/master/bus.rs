//! A subscription to the master's events.

use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncReadExt};

use super::bus_item::BusItem;
use super::error::{Error, root_cause};
use super::frame::EventScanner;
use super::limits::Limits;
use super::sse;
use crate::salt::members::Membership;

/// Dropping it closes its socket.
pub struct Bus {
    stream: BusStream,
    /// For a member of a fleet: its position, and what gives the names that its minions have now.
    naming: Option<(usize, CurrentMembership)>,
}

type CurrentMembership = Box<dyn Fn() -> Arc<Membership> + Send + Sync>;

enum BusStream {
    Socket(Box<dyn AsyncRead + Send + Sync + Unpin>, EventScanner),
    Http(Box<reqwest::Response>, sse::Decoder),
}

impl Bus {
    pub(super) fn on_socket(socket: impl AsyncRead + Send + Sync + Unpin + 'static, limits: Limits) -> Self {
        Self { stream: BusStream::Socket(Box::new(socket), EventScanner::new(limits)), naming: None }
    }

    pub(super) fn on_http(response: reqwest::Response, decoder: sse::Decoder) -> Self {
        Self { stream: BusStream::Http(Box::new(response), decoder), naming: None }
    }

    pub(super) fn of_member(self, member: usize, now: impl Fn() -> Arc<Membership> + Send + Sync + 'static) -> Self {
        Self { naming: Some((member, Box::new(now))), ..self }
    }

    /// All that has arrived, at least one item; an error when the stream has ended. Cancel-safe.
    pub async fn next(&mut self) -> Result<Vec<BusItem>, Error> {
        loop {
            let mut items: Vec<BusItem> = match &mut self.stream {
                BusStream::Socket(_, scanner) => std::iter::from_fn(|| scanner.scan()).collect(),
                BusStream::Http(_, decoder) => decoder.take(),
            };
            if !items.is_empty() {
                let dropped = items.iter().filter(|item| matches!(item, BusItem::Dropped { .. })).count();
                if dropped > 0 {
                    tracing::warn!(dropped, "events were too large or damaged");
                }
                if let Some((member, now)) = &self.naming {
                    let membership = now();
                    for item in &mut items {
                        if let Some(renamed) = item.renamed(|id| membership.name_of(*member, id)) {
                            *item = renamed;
                        }
                    }
                }
                return Ok(items);
            }
            self.read().await?;
        }
    }

    async fn read(&mut self) -> Result<(), Error> {
        let why = match &mut self.stream {
            BusStream::Socket(socket, scanner) => match socket.read_buf(scanner.buffer()).await {
                Ok(0) => "the master closed its event bus: it stopped or is restarting".to_owned(),
                Ok(_) => return Ok(()),
                Err(error) => format!("lost the master's event bus: {error}"),
            },
            BusStream::Http(response, decoder) => match response.chunk().await {
                Ok(Some(chunk)) => {
                    decoder.feed(&chunk);
                    return Ok(());
                }
                Ok(None) => "salt-api ended the event stream: the token expired, or a proxy closed it".to_owned(),
                Err(error) => format!("the event stream was cut, by salt-api or a proxy: {}", root_cause(&error)),
            },
        };
        tracing::warn!(why, "lost the events");
        Err(Error::Unreachable(why))
    }
}
