//! The master's request port, on each of Salt's transports.
//!
//! Every request has a connection of its own. Until it is up nothing has been sent, and from then on anything may have
//! been: that is the whole difference between `Unreachable` and `Unanswered`.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_tungstenite::tungstenite::{self, protocol::WebSocketConfig};
use tokio_tungstenite::{WebSocketStream, client_async_with_config};
use zeromq::{DealerSocket, Socket, SocketEvent, SocketOptions, SocketRecv, SocketSend, ZmqError, ZmqMessage};

use super::config::MasterConfig;
use crate::master::error::Error;
use crate::master::frame::{MessageScanner, tcp_message};
use crate::master::limits::{Limits, over_limit};
use crate::salt::{Data, Value};

pub const NOT_RUNNING: &str = "is salt-master running? Start it, name another config folder with -c, or try --demo";
const MID: i64 = 1;

#[derive(Debug, Clone, Copy)]
enum Protocol {
    ZeroMq,
    Tcp,
    WebSocket,
}

pub struct Channel {
    transport: Protocol,
    address: String,
    limits: Limits,
}

enum RequestSocket {
    ZeroMq(DealerSocket),
    Tcp(TcpStream),
    WebSocket(Box<WebSocketStream<TcpStream>>),
}

impl Channel {
    pub fn new(config: &MasterConfig, limits: Limits) -> Result<Self, Error> {
        let transport = match &*config.text("transport") {
            "zeromq" => Protocol::ZeroMq,
            "tcp" | "ws" if config.get("ssl").is_truthy() => {
                let why = "this master's transport uses TLS (`ssl` in its config), which saltdeck lacks; use --api";
                return Err(Error::Unavailable(why.to_owned()));
            }
            "tcp" => Protocol::Tcp,
            "ws" => Protocol::WebSocket,
            _ => return Err(config.invalid("transport", "zeromq, tcp or ws")),
        };
        let host = match config.text("interface").trim_matches(['[', ']']) {
            "0.0.0.0" | "" => "127.0.0.1".to_owned(),
            "::" => "[::1]".to_owned(),
            ipv6 if ipv6.contains(':') => format!("[{ipv6}]"),
            other => other.to_owned(),
        };
        let address = format!("{host}:{}", config.port("ret_port")?);
        tracing::info!(address, ?transport, "found the master's request port");
        Ok(Self { transport, address, limits })
    }

    pub async fn request(&self, load: Value<'_>) -> Result<Data, Error> {
        let address = &self.address;
        let patience = self.limits.request_timeout;
        let clear = Data::of("clear");
        let version = Data::of(&3);
        let message = Data::map([("enc", clear.value()), ("version", version.value()), ("load", load)]);
        let silent = || format!("the master at {address} did not answer in {patience:?}; is it frozen or overloaded?");

        // These two futures are large, and every caller up to a page of the console would hold copies on its stack.
        let connection = timeout(patience, Box::pin(self.connect())).await.map_err(|_| Error::Unreachable(silent()))?;
        let connection = connection.map_err(|error| {
            Error::Unreachable(format!("cannot reach the master at {address}: {error}; {NOT_RUNNING}"))
        })?;
        let reply = timeout(patience, Box::pin(self.exchange(connection, message))).await;
        reply
            .map_err(|_| Error::Unanswered(silent()))?
            .map_err(|error| Error::Unanswered(format!("the answer of the master at {address} was lost: {error}")))
    }

    async fn connect(&self) -> io::Result<RequestSocket> {
        Ok(match self.transport {
            Protocol::Tcp => RequestSocket::Tcp(self.dial().await?),
            Protocol::WebSocket => {
                let most = Some(self.limits.event_bytes);
                let config = WebSocketConfig::default().max_message_size(most).max_frame_size(most);
                let url = format!("ws://{}/ws", self.address);
                let opened = client_async_with_config(url, self.dial().await?, Some(config)).await;
                RequestSocket::WebSocket(Box::new(opened.map_err(|_| io::Error::other("it is no WebSocket"))?.0))
            }
            Protocol::ZeroMq => {
                let mut options = SocketOptions::default();
                options.no_connect_timeout();
                let mut socket = DealerSocket::with_options(options);
                let endpoint = format!("tcp://{}", self.address);
                tokio::select! {
                    connected = socket.connect(&endpoint) => connected.map_err(io::Error::other)?,
                    Err(error) = self.dial_soon() => return Err(error),
                }
                RequestSocket::ZeroMq(socket)
            }
        })
    }

    async fn dial(&self) -> io::Result<TcpStream> {
        let stream = TcpStream::connect(&self.address).await?;
        stream.set_nodelay(true)?;
        Ok(stream)
    }

    /// ZeroMQ retries a closed port in silence. When it is slow, a plain connection tells a dead master from a busy one.
    async fn dial_soon(&self) -> io::Result<()> {
        sleep(Duration::from_millis(100)).await;
        self.dial().await.map(drop)
    }

    async fn exchange(&self, connection: RequestSocket, message: Data) -> io::Result<Data> {
        let reply: Bytes = match connection {
            RequestSocket::ZeroMq(socket) => exchange_over_zeromq(socket, &message).await?,
            RequestSocket::WebSocket(socket) => self.exchange_over_websocket(*socket, &message).await?,
            RequestSocket::Tcp(stream) => return self.exchange_over_tcp(stream, message).await,
        };
        Data::from_msgpack(reply, self.limits.depth).map_err(io::Error::other)
    }

    async fn exchange_over_websocket(
        &self,
        mut socket: WebSocketStream<TcpStream>,
        message: &Data,
    ) -> io::Result<Bytes> {
        socket.send(message.bytes().to_vec().into()).await.map_err(io::Error::other)?;
        loop {
            match socket.next().await {
                Some(Ok(tungstenite::Message::Binary(reply))) => return Ok(reply),
                Some(Err(tungstenite::Error::Capacity(_))) => {
                    return Err(io::Error::other(over_limit(self.limits.event_bytes)));
                }
                Some(Ok(tungstenite::Message::Close(_)) | Err(_)) | None => return Err(closed()),
                Some(Ok(_)) => {}
            }
        }
    }

    async fn exchange_over_tcp(&self, mut stream: TcpStream, message: Data) -> io::Result<Data> {
        stream.write_all(tcp_message(MID, message.value()).bytes()).await?;
        let mut scanner = MessageScanner::new(self.limits);
        loop {
            if let Some(reply) = scanner.scan().map_err(io::Error::other)? {
                return Ok(reply.share(reply.get("body")));
            }
            if stream.read_buf(scanner.buffer()).await? == 0 {
                return Err(closed());
            }
        }
    }
}

/// Salt 3008 sends a ZMTP PING every 10 seconds, which the `zeromq` crate reports as an unknown command. Its REQ socket
/// gives the request up at any error. Its DEALER socket reads on, and is a REQ to the master if an empty frame leads.
///
/// The crate cannot answer a PING. The master allows 30 seconds for that, by when our own deadline has passed.
async fn exchange_over_zeromq(mut socket: DealerSocket, message: &Data) -> io::Result<Bytes> {
    let mut events = socket.monitor();
    let mut request = ZmqMessage::from(message.bytes().to_vec());
    request.push_front(Bytes::new());
    socket.send(request).await.map_err(io::Error::other)?;
    loop {
        tokio::select! {
            biased;
            received = socket.recv() => match received {
                Ok(frames) => return Ok(frames.into_vec().pop().unwrap_or_default()),
                Err(ZmqError::Codec(error)) if error.to_string().starts_with("Unknown command") => {
                    tracing::debug!("passed over a heartbeat of the master");
                }
                Err(_) => return Err(closed()),
            },
            // A DEALER socket that has lost its peer would wait for another.
            Some(SocketEvent::Disconnected(_)) = events.next() => return Err(closed()),
        }
    }
}

fn closed() -> io::Error {
    io::Error::other("it closed the connection")
}
