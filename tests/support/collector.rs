//! `collect --follow` in the background, and a webhook on loopback that keeps what it is sent.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::Child;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tempfile::NamedTempFile;

use super::{Operator, wait_until};

/// Dropping it kills it, with no chance to tidy up.
pub struct Collector {
    pub process: Child,
    log: NamedTempFile,
}

impl Collector {
    /// It serves its metrics on a free port of loopback.
    pub fn start(operator: &Operator) -> Self {
        let log = NamedTempFile::new().unwrap();
        let mut command = operator.command(&["collect", "--follow", "--metrics", "127.0.0.1:0"]);
        let open_log = || File::options().append(true).open(log.path()).unwrap();
        command.arg("--log-file").arg(log.path()).stdout(open_log()).stderr(open_log());
        Self { process: command.spawn().unwrap(), log }
    }

    /// What it has printed, and its debug log.
    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }

    #[track_caller]
    pub fn says(&self, text: &str, times: usize) {
        wait_until(&format!("the collector says `{text}`"), || self.log().matches(text).count() >= times);
    }

    pub fn address(&self) -> String {
        self.says("/metrics\n", 1);
        self.log().split_once("serving http://").unwrap().1.split_once('/').unwrap().0.to_owned()
    }

    pub fn metrics(&self) -> String {
        let (status, body) = http_get(&self.address(), "/metrics").unwrap();
        assert_eq!(status, 200);
        body
    }

    /// Waits for a series whose line has all of `parts`.
    #[track_caller]
    pub fn has_series(&self, parts: &[&str]) {
        let has_parts = |line: &str| parts.iter().all(|part| line.contains(part));
        wait_until(&format!("the metrics have {parts:?}"), || self.metrics().lines().any(has_parts));
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The collector said:\n{}", self.log());
        }
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// The status and the body. None if nothing listens there.
pub fn http_get(address: &str, path: &str) -> Option<(u16, String)> {
    let mut stream = TcpStream::connect(address).ok()?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: {address}\r\n\r\n").as_bytes()).ok()?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer).ok()?;
    let (head, body) = answer.split_once("\r\n\r\n")?;
    Some((head.split(' ').nth(1)?.parse().ok()?, body.to_owned()))
}

type Verdict = Box<dyn Fn(&Value) -> u16 + Send>;

pub struct Webhook {
    address: SocketAddr,
    verdict: Arc<Mutex<Verdict>>,
    taken: Arc<Mutex<Vec<Value>>>,
}

impl Webhook {
    pub const TOKEN: &str = "xq7Zk2Lm9Pw4Rt6Yv8Bn";

    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let verdict: Verdict = Box::new(|_| 200);
        let webhook =
            Self { address: listener.local_addr().unwrap(), verdict: Arc::new(verdict.into()), taken: Arc::default() };
        let (verdict, taken) = (Arc::clone(&webhook.verdict), Arc::clone(&webhook.taken));
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let Some(alert) = read_post(&stream) else { continue };
                let status = verdict.lock().unwrap()(&alert);
                if status == 200 {
                    taken.lock().unwrap().push(alert);
                }
                let _ = write!(stream, "HTTP/1.1 {status} X\r\nLocation: /elsewhere\r\nContent-Length: 0\r\n\r\n");
            }
        });
        webhook
    }

    pub fn url(&self) -> String {
        format!("http://{}/hooks/{}", self.address, Self::TOKEN)
    }

    /// From now on it answers each alert with this status, and takes it only with 200.
    pub fn answer(&self, verdict: impl Fn(&Value) -> u16 + Send + 'static) {
        *self.verdict.lock().unwrap() = Box::new(verdict);
    }

    pub fn taken(&self) -> Vec<Value> {
        self.taken.lock().unwrap().clone()
    }

    /// Waits for the alert with this number, from 1.
    #[track_caller]
    pub fn alert(&self, number: usize) -> Value {
        wait_until(&format!("alert {number} has come"), || self.taken().len() >= number);
        self.taken().swap_remove(number - 1)
    }
}

fn read_post(stream: &TcpStream) -> Option<Value> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    assert!(head.first()?.starts_with("POST /hooks/") && head.contains(&"content-type: application/json".into()));
    let mut body = vec![0; head.iter().find_map(|line| line.strip_prefix("content-length: "))?.parse().ok()?];
    reader.read_exact(&mut body).ok()?;
    serde_json::from_slice(&body).ok()
}
