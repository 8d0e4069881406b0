//! The request channel, over ZeroMQ or Salt's TCP transport.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use futures_util::StreamExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::unbounded_channel;
use zeromq::{RouterSocket, Socket, SocketEvent, SocketRecv, SocketSend, ZmqMessage};

use crate::demo::options::Transport;
use crate::master::Limits;
use crate::master::frame::{MessageScanner, tcp_message};
use crate::salt::{Data, MAX_DEPTH};

pub struct ClientRequest {
    pub message: Data,
    pub reply: Box<dyn FnOnce(Data) + Send>,
}

pub type OnRequest = Arc<dyn Fn(ClientRequest) + Send + Sync>;

#[derive(Clone)]
pub struct ChannelServer {
    pub on_request: OnRequest,
    pub clients: Arc<AtomicIsize>,
}

impl ChannelServer {
    /// Spawns the tasks that serve `port`. They end with the runtime.
    pub async fn listen(self, port: std::net::TcpListener, transport: Transport) -> io::Result<()> {
        match transport {
            Transport::Tcp => drop(tokio::spawn(self.serve_tcp(TcpListener::from_std(port)?))),
            Transport::ZeroMq => {
                let mut router = RouterSocket::new();
                let clients = self.clients.clone();
                tokio::spawn(router.monitor().for_each(move |event| {
                    match event {
                        SocketEvent::Accepted(..) => clients.fetch_add(1, Relaxed),
                        SocketEvent::Disconnected(_) => clients.fetch_sub(1, Relaxed),
                        _ => 0,
                    };
                    std::future::ready(())
                }));
                router.bind_listener(port).await.map_err(io::Error::other)?;
                tokio::spawn(self.serve_zeromq(router));
            }
        }
        Ok(())
    }

    fn forward(&self, message: Data, reply: impl FnOnce(Data) + Send + 'static) {
        (self.on_request)(ClientRequest { message, reply: Box::new(reply) });
    }

    async fn serve_zeromq(self, router: RouterSocket) {
        let (mut sender, mut receiver) = router.split();
        let (replies, mut to_send) = unbounded_channel::<ZmqMessage>();
        tokio::spawn(async move {
            while let Some(reply) = to_send.recv().await {
                // The client may have left, which is its right.
                let _ = sender.send(reply).await;
            }
        });
        while let Ok(request) = receiver.recv().await {
            let mut envelope = request.into_vec();
            let body = envelope.pop().unwrap_or_default();
            let replies = replies.clone();
            self.forward(Data::from_msgpack(body, MAX_DEPTH).unwrap_or_default(), move |reply| {
                envelope.push(reply.bytes().to_vec().into());
                let _ = ZmqMessage::try_from(envelope).map(|reply| replies.send(reply));
            });
        }
    }

    async fn serve_tcp(self, listener: TcpListener) {
        while let Ok((stream, _)) = listener.accept().await {
            let channel = self.clone();
            channel.clients.fetch_add(1, Relaxed);
            tokio::spawn(async move {
                // Whatever went wrong, it ends this connection and no other.
                let _ = channel.converse(stream).await;
                channel.clients.fetch_sub(1, Relaxed);
            });
        }
    }

    async fn converse(&self, mut stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut scanner = MessageScanner::new(Limits::default());
        let (replies, mut to_send) = unbounded_channel::<Data>();
        loop {
            tokio::select! {
                Some(reply) = to_send.recv() => stream.write_all(reply.bytes()).await?,
                read = stream.read_buf(scanner.buffer()) => if read? == 0 { return Ok(()) },
            }
            while let Some(request) = scanner.scan().map_err(io::Error::other)? {
                let mid = request.get("head").get("mid").as_i64().unwrap_or(0);
                let replies = replies.clone();
                let reply = move |reply: Data| drop(replies.send(tcp_message(mid, reply.value())));
                self.forward(request.share(request.get("body")), reply);
            }
        }
    }
}
