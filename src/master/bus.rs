//! A subscription to the master's events.

use tokio::io::{AsyncRead, AsyncReadExt};

use super::frame::EventScanner;
use super::{Error, Limits, api, over_limit, sse};
use crate::salt::Event;

#[derive(Debug, PartialEq)]
pub enum BusItem {
    Event(Event),
    /// A frame that was garbage or past a limit, with its tag if that was readable.
    Dropped {
        tag: Option<String>,
        why: String,
    },
}

impl BusItem {
    pub(super) fn oversized(tag: Option<String>, limits: Limits) -> Self {
        Self::Dropped { tag, why: over_limit(limits.event_bytes) }
    }
}

/// Dropping it closes its socket.
pub struct Bus(Stream);

enum Stream {
    Socket(Box<dyn AsyncRead + Send + Sync + Unpin>, EventScanner),
    Http(Box<reqwest::Response>, sse::Decoder),
}

impl Bus {
    pub(super) fn on_socket(socket: impl AsyncRead + Send + Sync + Unpin + 'static, limits: Limits) -> Self {
        Self(Stream::Socket(Box::new(socket), EventScanner::new(limits)))
    }

    pub(super) fn on_http(response: reqwest::Response, decoder: sse::Decoder) -> Self {
        Self(Stream::Http(Box::new(response), decoder))
    }

    /// All that has arrived, at least one item; an error when the stream has ended. Cancel-safe.
    pub async fn next(&mut self) -> Result<Vec<BusItem>, Error> {
        loop {
            let items: Vec<BusItem> = match &mut self.0 {
                Stream::Socket(_, scanner) => std::iter::from_fn(|| scanner.scan()).collect(),
                Stream::Http(_, decoder) => decoder.take(),
            };
            if !items.is_empty() {
                return Ok(items);
            }
            self.read().await.map_err(Error::Unreachable)?;
        }
    }

    async fn read(&mut self) -> Result<(), String> {
        match &mut self.0 {
            Stream::Socket(socket, scanner) => match socket.read_buf(scanner.buffer()).await {
                Ok(0) => return Err("the master closed its event bus: it stopped or is restarting".to_owned()),
                Ok(_) => {}
                Err(error) => return Err(format!("lost the master's event bus: {error}")),
            },
            Stream::Http(response, decoder) => match response.chunk().await {
                Ok(Some(chunk)) => decoder.feed(&chunk),
                Ok(None) => {
                    return Err("salt-api ended the event stream: the token expired, or a proxy closed it".into());
                }
                Err(error) => {
                    return Err(format!(
                        "the event stream was cut, by salt-api or a proxy: {}",
                        api::root_cause(&error)
                    ));
                }
            },
        }
        Ok(())
    }
}
