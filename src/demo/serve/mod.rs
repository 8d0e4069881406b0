//! The master's sockets, on a thread and runtime of their own. Dropping the runtime closes every one of them.

mod bus;
mod channel;

use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use std::{fs, io};

use bytes::Bytes;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::options::Transport;
use bus::BusOrder;
pub use channel::{ClientRequest, OnRequest};

/// An instant fleet outruns any client, so it waits while this much is unread...
const HIGH_WATER: usize = 16 << 20;
/// ...unless nothing has been read for this long.
const STALLED_AFTER: Duration = Duration::from_millis(500);

pub struct Network {
    orders: UnboundedSender<BusOrder>,
    thread: Option<JoinHandle<()>>,
    bus_path: PathBuf,
    /// Signed, since the `zeromq` crate may report a brief connection's end before its start.
    clients: Arc<AtomicIsize>,
    sent: usize,
    written: Arc<AtomicUsize>,
    last_progress: (usize, Instant),
}

impl Network {
    pub fn start(port: TcpListener, transport: Transport, bus: &Path, on_request: OnRequest) -> io::Result<Self> {
        let subscribers = UnixListener::bind(bus)?;
        subscribers.set_nonblocking(true)?;
        port.set_nonblocking(true)?;
        let (orders, received) = unbounded_channel();
        let (ready, is_ready) = mpsc::channel();
        let clients = Arc::new(AtomicIsize::new(0));
        let channel = channel::ChannelServer { on_request, clients: clients.clone() };
        let serve = move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(async {
                channel.listen(port, transport).await?;
                let bus = bus::BusServer::new(subscribers)?;
                let _ = ready.send(());
                bus.serve(received).await;
                io::Result::Ok(())
            })
        };
        let (failure, failed) = mpsc::channel();
        let thread = std::thread::Builder::new().name("demo-sockets".into()).spawn(move || {
            let _ = serve().map_err(|error| failure.send(error));
        })?;
        if is_ready.recv().is_err() {
            return Err(failed.recv().unwrap_or_else(io::Error::other));
        }
        let written = Arc::default();
        let last_progress = (0, Instant::now());
        Ok(Self { orders, thread: Some(thread), bus_path: bus.to_owned(), clients, sent: 0, written, last_progress })
    }

    /// Sends whole frames, or deliberate garbage, to every subscriber.
    pub fn broadcast(&mut self, bytes: Vec<u8>) {
        self.sent += bytes.len();
        let _ = self.orders.send(BusOrder::Send(Bytes::from_owner(Batch { bytes, written: self.written.clone() })));
    }

    pub fn is_congested(&mut self) -> bool {
        let written = self.written.load(Relaxed);
        if written != self.last_progress.0 {
            self.last_progress = (written, Instant::now());
        }
        self.sent - written > HIGH_WATER && self.last_progress.1.elapsed() < STALLED_AFTER
    }

    /// Returns once every subscriber is disconnected.
    pub fn cut_bus(&self) {
        self.ask(BusOrder::Cut);
    }

    pub fn subscribers(&self) -> usize {
        self.ask(BusOrder::Count)
    }

    pub fn connections(&self) -> usize {
        self.subscribers() + usize::try_from(self.clients.load(Relaxed)).unwrap_or(0)
    }

    fn ask(&self, order: fn(mpsc::Sender<usize>) -> BusOrder) -> usize {
        let (answer, answered) = mpsc::channel();
        let _ = self.orders.send(order(answer));
        answered.recv().unwrap_or(0)
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.bus_path);
        let _ = self.orders.send(BusOrder::Stop);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// Counts itself as written when the last subscriber lets go of it.
struct Batch {
    bytes: Vec<u8>,
    written: Arc<AtomicUsize>,
}

impl AsRef<[u8]> for Batch {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        self.written.fetch_add(self.bytes.len(), Relaxed);
    }
}
