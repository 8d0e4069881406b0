//! Events from the master's bus.

use std::borrow::Cow;

use bytes::Bytes;

use super::{Data, Jid, Value};

#[derive(Debug, Clone, PartialEq)]
pub struct Event {
    tag: Bytes,
    pub data: Data,
}

/// The events that belong to a job, told by their tag.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JobEvent<'a> {
    New { jid: &'a str },
    Progress { jid: &'a str, minion: &'a str },
    Return { jid: &'a str, minion: &'a str },
    RunnerNew { jid: &'a str },
    RunnerReturn { jid: &'a str },
}

/// One finished state of a run that is still going.
#[derive(Debug, Clone, Copy)]
pub struct Progress<'a> {
    /// It has `__id__` and `name`, but not the state's function.
    pub result: Value<'a>,
    pub total: usize,
}

impl Event {
    pub fn new(tag: impl Into<Bytes>, data: Data) -> Self {
        Self { tag: tag.into(), data }
    }

    pub fn tag(&self) -> Cow<'_, str> {
        std::str::from_utf8(&self.tag).map_or_else(|_| String::from_utf8_lossy(&self.tag), Cow::Borrowed)
    }

    /// A copy that does not keep the bus's read buffer alive.
    #[must_use]
    pub fn detached(&self) -> Self {
        Self { tag: Bytes::copy_from_slice(&self.tag), data: self.data.value().to_data() }
    }

    /// When the master fired it. `_stamp` is UTC, and says so only from 3008.
    pub fn stamp(&self) -> Option<jiff::Timestamp> {
        let stamp = self.data.get("_stamp").as_str()?;
        stamp.parse().or_else(|_| format!("{stamp}Z").parse()).ok()
    }

    pub fn size(&self) -> usize {
        self.tag.len() + self.data.bytes().len()
    }

    pub fn job_event(&self) -> Option<JobEvent<'_>> {
        let (family, rest) = std::str::from_utf8(&self.tag).ok()?.strip_prefix("salt/")?.split_once('/')?;
        let (jid, rest) = rest.split_once('/').filter(|(jid, _)| Jid::is_valid(jid))?;
        match (family, rest) {
            ("job", "new") => Some(JobEvent::New { jid }),
            ("run", "new") => Some(JobEvent::RunnerNew { jid }),
            ("run", "ret") => Some(JobEvent::RunnerReturn { jid }),
            ("job", _) => match rest.split_once('/')? {
                ("ret", minion) => Some(JobEvent::Return { jid, minion }),
                ("prog", rest) => Some(JobEvent::Progress { jid, minion: rest.rsplit_once('/')?.0 }),
                _ => None,
            },
            _ => None,
        }
    }

    /// The job and the minion of a `start_event`, unless another minion fired it.
    pub fn job_start(&self) -> Option<(&str, &str)> {
        let (jid, minion) = std::str::from_utf8(self.tag.strip_prefix(b"salt/job/")?).ok()?.split_once("/start/")?;
        (self.data.get("id").text() == minion).then_some((jid, minion))
    }

    /// The orchestration that is about to run the step which this event describes.
    pub fn step_of(&self) -> Option<Jid> {
        Jid::parse(std::str::from_utf8(self.tag.strip_prefix(b"salt/run/")?.strip_suffix(b"/args")?).ok()?)
    }

    /// A minion can fire an event under any tag, but the master sets its `id` to the real sender.
    pub fn is_impostor(&self) -> bool {
        match self.job_event() {
            None if self.step_of().is_none() => false,
            Some(JobEvent::Progress { minion, .. } | JobEvent::Return { minion, .. }) => {
                self.data.value().find("id").is_some_and(|sender| sender.text() != minion)
            }
            _ => self.data.get("cmd").raw_text() == Some(b"_minion_event"),
        }
    }

    pub fn progress(&self) -> Progress<'_> {
        let [result, total] = self.data.get("data").pick(["ret", "len"]);
        Progress { result, total: total.as_i64().and_then(|total| total.try_into().ok()).unwrap_or(0) }
    }
}
