//! The event bus: every subscriber gets every byte, and none waits for another.

use std::io;
use std::os::unix::net::UnixListener;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};

use bytes::Bytes;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinHandle;

/// A subscriber that is further behind than this is disconnected, where Salt would buffer without end.
const MOST_UNREAD: usize = 512 << 20;

pub enum BusOrder {
    Send(Bytes),
    Cut(mpsc::Sender<usize>),
    Count(mpsc::Sender<usize>),
    Stop,
}

pub struct BusServer {
    listener: tokio::net::UnixListener,
    /// The same socket, to ask the kernel itself: tokio hears of a new client only on its next poll.
    direct: UnixListener,
    subscribers: Vec<Subscriber>,
}

struct Subscriber {
    queue: UnboundedSender<Bytes>,
    unread: Arc<AtomicUsize>,
    task: JoinHandle<()>,
}

impl BusServer {
    pub fn new(listener: UnixListener) -> io::Result<Self> {
        Ok(Self {
            direct: listener.try_clone()?,
            listener: tokio::net::UnixListener::from_std(listener)?,
            subscribers: Vec::new(),
        })
    }

    pub async fn serve(mut self, mut orders: UnboundedReceiver<BusOrder>) {
        loop {
            let order = tokio::select! {
                order = orders.recv() => Some(order.unwrap_or(BusOrder::Stop)),
                Ok((stream, _)) = self.listener.accept() => {
                    self.subscribers.push(Subscriber::new(stream));
                    None
                }
            };
            // Before every order too: a client whose `connect` has returned counts on missing nothing.
            self.accept_waiting();
            self.subscribers.retain(|subscriber| !subscriber.task.is_finished());
            match order {
                None => {}
                Some(BusOrder::Send(bytes)) => {
                    for subscriber in &self.subscribers {
                        subscriber.send(&bytes);
                    }
                }
                Some(BusOrder::Count(answer)) => drop(answer.send(self.subscribers.len())),
                Some(BusOrder::Cut(answer)) => drop(answer.send(self.cut().await)),
                Some(BusOrder::Stop) => return,
            }
        }
    }

    fn accept_waiting(&mut self) {
        while let Ok((stream, _)) = self.direct.accept() {
            if let Ok(stream) = stream.set_nonblocking(true).and_then(|()| UnixStream::from_std(stream)) {
                self.subscribers.push(Subscriber::new(stream));
            }
        }
    }

    async fn cut(&mut self) -> usize {
        let count = self.subscribers.len();
        for subscriber in self.subscribers.drain(..) {
            subscriber.task.abort();
            let _ = subscriber.task.await;
        }
        count
    }
}

impl Subscriber {
    fn new(stream: UnixStream) -> Self {
        let (queue, queued) = unbounded_channel();
        let unread = Arc::<AtomicUsize>::default();
        Self { queue, task: tokio::spawn(feed(stream, queued, unread.clone())), unread }
    }

    fn send(&self, bytes: &Bytes) {
        if self.unread.fetch_add(bytes.len(), Relaxed) > MOST_UNREAD || self.queue.send(bytes.clone()).is_err() {
            self.task.abort();
        }
    }
}

async fn feed(mut stream: UnixStream, mut queue: UnboundedReceiver<Bytes>, unread: Arc<AtomicUsize>) {
    let (mut reader, mut writer) = stream.split();
    let write = async {
        while let Some(bytes) = queue.recv().await
            && writer.write_all(&bytes).await.is_ok()
        {
            unread.fetch_sub(bytes.len(), Relaxed);
        }
    };
    // Reading is how a subscriber's leaving is noticed while the bus is silent.
    let left = async { while matches!(reader.read(&mut [0; 64]).await, Ok(1..)) {} };
    tokio::select! {
        () = write => {}
        () = left => {}
    }
}
