//! A subscription to the master's events.

use tokio::io::{AsyncRead, AsyncReadExt};

use super::bus_item::BusItem;
use super::error::{Error, root_cause};
use super::frame::EventScanner;
use super::limits::Limits;
use super::sse;

/// Dropping it closes its socket.
pub struct Bus(BusStream);

enum BusStream {
    Socket(Box<dyn AsyncRead + Send + Sync + Unpin>, EventScanner),
    Http(Box<reqwest::Response>, sse::Decoder),
}

impl Bus {
    pub(super) fn on_socket(socket: impl AsyncRead + Send + Sync + Unpin + 'static, limits: Limits) -> Self {
        Self(BusStream::Socket(Box::new(socket), EventScanner::new(limits)))
    }

    pub(super) fn on_http(response: reqwest::Response, decoder: sse::Decoder) -> Self {
        Self(BusStream::Http(Box::new(response), decoder))
    }

    /// All that has arrived, at least one item; an error when the stream has ended. Cancel-safe.
    pub async fn next(&mut self) -> Result<Vec<BusItem>, Error> {
        loop {
            let items: Vec<BusItem> = match &mut self.0 {
                BusStream::Socket(_, scanner) => std::iter::from_fn(|| scanner.scan()).collect(),
                BusStream::Http(_, decoder) => decoder.take(),
            };
            if !items.is_empty() {
                let dropped = items.iter().filter(|item| matches!(item, BusItem::Dropped { .. })).count();
                if dropped > 0 {
                    tracing::warn!(dropped, "events were too large or damaged");
                }
                return Ok(items);
            }
            self.read().await?;
        }
    }

    async fn read(&mut self) -> Result<(), Error> {
        let why = match &mut self.0 {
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
