//! Stores each alert before it is sent, and notes each delivery.
//!
//! `alerts.json` holds the rule's state together with the alerts that came of it, so a kill at any point loses none and
//! makes none twice. A delivery only appends a line to `alert-receipts.jsonl`, which takes microseconds where a new
//! `alerts.json` would take long enough for a kill to fall in between.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::alert::Alert;
use super::receivers::ReceiverName;
use super::rule::Rule;
use crate::salt::secrets::Masker;
use crate::store::erasing::ALERTS_FILE;
use crate::store::versioned::Format;
use crate::store::{Result, StoreError, forgotten, private};
use crate::worker::blocking;

const FORMAT: Format = Format { name: "saltdeck-alerts", version: 1 };
/// The collector that locks this file is the one that sends.
const RECEIPTS_FILE: &str = "alert-receipts.jsonl";
/// Beyond this, the oldest alerts are dropped.
pub const MOST_WAITING: usize = 20_000;

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    rule: Rule,
    outbox: VecDeque<Waiting>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Waiting {
    /// Chosen at random, so that the receipts of a file that was moved away fit no other.
    pub number: u64,
    /// Those that have not had it yet.
    to: Vec<ReceiverName>,
    #[serde(default)]
    taken_by: Vec<ReceiverName>,
    pub alert: Arc<Alert>,
}

impl Waiting {
    fn note_taken(&mut self, by: ReceiverName) {
        self.to.retain(|receiver| *receiver != by);
        self.taken_by.push(by);
    }
}

#[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Receipt {
    number: u64,
    to: ReceiverName,
}

pub struct Outbox {
    dir: PathBuf,
    masker: Masker,
    receivers: Vec<ReceiverName>,
    receipts: Arc<File>,
    waiting: RefCell<VecDeque<Waiting>>,
    added: watch::Sender<()>,
}

/// What the collector has told so far. `dir` is the master's folder.
pub fn stored_rule(dir: &Path) -> Result<Rule> {
    FORMAT.read_or_default(&dir.join(ALERTS_FILE)).map(|stored: Stored| stored.rule)
}

impl Outbox {
    /// None while another collector has it open. What waits for a receiver that has left the config goes to the other.
    pub fn open(dir: &Path, receivers: Vec<ReceiverName>, masker: Masker) -> Result<Option<(Self, Rule)>> {
        let path = dir.join(RECEIPTS_FILE);
        let receipts = private::open_append(&path).map_err(StoreError::io("write", &path))?;
        match receipts.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(StoreError::io("lock", &path)(error)),
        }
        let delivered = read_receipts(&receipts).map_err(StoreError::io("read", &path))?;
        let Stored { rule, mut outbox } = FORMAT.read_or_default(&dir.join(ALERTS_FILE))?;
        outbox.retain_mut(|waiting| {
            for to in waiting.to.clone() {
                if delivered.contains(&Receipt { number: waiting.number, to }) {
                    waiting.note_taken(to);
                }
            }
            if waiting.to.iter().any(|to| !receivers.contains(to)) {
                waiting.to = receivers.iter().copied().filter(|it| !waiting.taken_by.contains(it)).collect();
            }
            !waiting.to.is_empty()
        });
        let outbox = Self {
            dir: dir.to_owned(),
            masker,
            receivers,
            receipts: Arc::new(receipts),
            waiting: RefCell::new(outbox),
            added: watch::Sender::new(()),
        };
        Ok(Some((outbox, rule)))
    }

    /// Stores `rule` with its new `alerts`, and tells how many old ones had to go. They are sent even if that fails,
    /// since a full disk is just when somebody must be told.
    pub async fn add(&self, rule: Rule, alerts: Vec<Alert>) -> Result<usize> {
        let to_all = |alert| Waiting {
            number: fastrand::u64(..),
            to: self.receivers.clone(),
            taken_by: Vec::new(),
            alert: Arc::new(alert),
        };
        let new = Vec::from_iter(alerts.into_iter().map(to_all));
        let mut outbox = self.waiting.borrow().clone();
        let needs_receipts = !outbox.is_empty();
        outbox.extend(new.iter().cloned());
        let dir = self.dir.clone();
        let masker = self.masker.clone();
        let written = blocking(move || write(&dir, Stored { rule, outbox }, &masker)).await;
        if written.is_ok() && !needs_receipts {
            let _ = self.receipts.set_len(0);
        }
        if new.is_empty() {
            return written.map(|()| 0);
        }
        let mut waiting = self.waiting.borrow_mut();
        waiting.extend(new);
        let dropped = waiting.len().saturating_sub(MOST_WAITING);
        waiting.drain(..dropped);
        self.added.send_replace(());
        written.map(|()| dropped)
    }

    pub fn additions(&self) -> watch::Receiver<()> {
        self.added.subscribe()
    }

    /// Oldest first.
    pub fn waiting_for(&self, receiver: ReceiverName) -> Vec<Waiting> {
        self.waiting.borrow().iter().filter(|waiting| waiting.to.contains(&receiver)).cloned().collect()
    }

    /// `alert`, without the secrets that are known by now.
    pub async fn masked(&self, alert: &Alert) -> Alert {
        let dir = self.dir.clone();
        let masker = self.masker.clone();
        let mut alert = alert.clone();
        blocking(move || {
            // If that file cannot be read, the history stops too, and says why.
            let _ = forgotten::teach(&dir, &masker);
            alert.mask(&masker);
            alert
        })
        .await
    }

    pub async fn note_delivered(&self, number: u64, to: ReceiverName) -> Result<()> {
        self.take_out(number, to);
        // A full disk can tear a line, so each begins on a new one.
        let line = format!("\n{}", serde_json::json!(Receipt { number, to }));
        let written = (&*self.receipts).write_all(line.as_bytes());
        let receipts = Arc::clone(&self.receipts);
        let synced = blocking(move || receipts.sync_data()).await;
        written.and(synced).map_err(StoreError::io("write", &self.dir.join(RECEIPTS_FILE)))
    }

    fn take_out(&self, number: u64, to: ReceiverName) {
        let mut waiting = self.waiting.borrow_mut();
        let Some(place) = waiting.iter().position(|waiting| waiting.number == number) else { return };
        waiting[place].note_taken(to);
        if waiting[place].to.is_empty() {
            waiting.remove(place);
        }
    }
}

fn read_receipts(file: &File) -> io::Result<HashSet<Receipt>> {
    let mut receipts = HashSet::default();
    for line in BufReader::new(file).split(b'\n') {
        receipts.extend(serde_json::from_slice::<Receipt>(&line?).ok());
    }
    Ok(receipts)
}

/// What `forget` has taken out of the file is still in our memory, and must not be written again.
fn write(dir: &Path, mut stored: Stored, masker: &Masker) -> Result<()> {
    let _hold = forgotten::teach_and_hold(dir, masker)?;
    stored.rule.mask(masker);
    for waiting in &mut stored.outbox {
        Arc::make_mut(&mut waiting.alert).mask(masker);
    }
    FORMAT.write(&dir.join(ALERTS_FILE), &stored)
}
