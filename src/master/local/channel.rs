//! The master's request port, on each of Salt's transports.
//!
//! Every request has a connection of its own. Until it is up nothing has been sent, and from then on anything may have
//! been: that is the whole difference between `Unreachable` and `Unanswered`.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use zeromq::{ReqSocket, Socket, SocketOptions, SocketRecv, SocketSend};

use super::config::Config;
use super::websocket::WebSocket;
use super::{Error, Limits, NOT_RUNNING};
use crate::master::frame::{MessageScanner, tcp_message};
use crate::salt::{Data, Value};

const MID: i64 = 1;

#[derive(Clone, Copy)]
enum Transport {
    ZeroMq,
    Tcp,
    WebSocket,
}

pub struct Channel {
    transport: Transport,
    address: String,
    limits: Limits,
}

enum Connection {
    ZeroMq(ReqSocket),
    Tcp(TcpStream),
    WebSocket(WebSocket),
}

impl Channel {
    pub fn new(config: &Config, limits: Limits) -> Result<Self, Error> {
        let transport = match &*config.text("transport") {
            "zeromq" => Transport::ZeroMq,
            "tcp" | "ws" if config.get("ssl").is_truthy() => {
                let why = "this master's transport uses TLS (`ssl` in its config), which saltdeck lacks; use --api";
                return Err(Error::Unavailable(why.to_owned()));
            }
            "tcp" => Transport::Tcp,
            "ws" => Transport::WebSocket,
            _ => return Err(config.invalid("transport", "zeromq, tcp or ws")),
        };
        let host = match config.text("interface").trim_matches(['[', ']']) {
            "0.0.0.0" | "" => "127.0.0.1".to_owned(),
            "::" => "[::1]".to_owned(),
            ipv6 if ipv6.contains(':') => format!("[{ipv6}]"),
            other => other.to_owned(),
        };
        Ok(Self { transport, address: format!("{host}:{}", config.port("ret_port")?), limits })
    }

    pub async fn request(&self, load: Value<'_>) -> Result<Data, Error> {
        let (address, patience) = (&self.address, self.limits.request_timeout);
        let (clear, version) = (Data::of("clear"), Data::of(&3));
        let message = Data::map([("enc", clear.value()), ("version", version.value()), ("load", load)]);
        let silent = || format!("the master at {address} did not answer in {patience:?}; is it frozen or overloaded?");

        let connection = timeout(patience, self.connect()).await.map_err(|_| Error::Unreachable(silent()))?;
        let connection = connection.map_err(|error| {
            Error::Unreachable(format!("cannot reach the master at {address}: {error}; {NOT_RUNNING}"))
        })?;
        let reply = timeout(patience, self.exchange(connection, message)).await;
        reply
            .map_err(|_| Error::Unanswered(silent()))?
            .map_err(|error| Error::Unanswered(format!("the answer of the master at {address} was lost: {error}")))
    }

    async fn connect(&self) -> io::Result<Connection> {
        Ok(match self.transport {
            Transport::Tcp => Connection::Tcp(self.dial().await?),
            Transport::WebSocket => Connection::WebSocket(WebSocket::open(self.dial().await?, &self.address).await?),
            Transport::ZeroMq => {
                let mut options = SocketOptions::default();
                options.no_connect_timeout();
                let (mut socket, endpoint) = (ReqSocket::with_options(options), format!("tcp://{}", self.address));
                tokio::select! {
                    connected = socket.connect(&endpoint) => connected.map_err(io::Error::other)?,
                    Err(error) = self.dial_soon() => return Err(error),
                }
                Connection::ZeroMq(socket)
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

    async fn exchange(&self, connection: Connection, message: Data) -> io::Result<Data> {
        let reply: Bytes = match connection {
            Connection::ZeroMq(mut socket) => {
                socket.send(message.bytes().to_vec().into()).await.map_err(io::Error::other)?;
                let frames = socket.recv().await.map_err(|_| closed())?;
                frames.into_vec().pop().unwrap_or_default()
            }
            Connection::WebSocket(mut socket) => {
                socket.send(message.bytes()).await?;
                socket.receive(self.limits.event_bytes).await?.into()
            }
            Connection::Tcp(stream) => return self.exchange_over_tcp(stream, message).await,
        };
        Data::from_msgpack(reply, self.limits.depth).map_err(io::Error::other)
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

pub fn closed() -> io::Error {
    io::Error::other("it closed the connection")
}
