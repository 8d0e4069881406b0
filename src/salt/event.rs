//! Events from the master's bus.

use std::borrow::Cow;
use std::ops::Range;

use bytes::Bytes;

use super::{Data, Jid, Value};

#[derive(Debug, Clone, PartialEq)]
pub struct Event {
    tag: Bytes,
    /// Several parts ask this of every event, so the tag is taken apart only once.
    job: Option<JobTag>,
    pub data: Data,
}

/// Where the job id ends in a job's tag, and where the minion's id stands.
#[derive(Debug, Clone, PartialEq)]
enum JobTag {
    New(usize),
    Progress(usize, Range<usize>),
    Return(usize, Range<usize>),
    RunnerNew(usize),
    RunnerReturn(usize),
}

/// `salt/run/` is as long.
const JID_START: usize = "salt/job/".len();

impl JobTag {
    fn of(tag: &str) -> Option<Self> {
        let (family, rest) = tag.strip_prefix("salt/")?.split_once('/')?;
        let (jid, rest) = rest.split_once('/').filter(|(jid, _)| Jid::is_valid(jid))?;
        let jid_end = JID_START + jid.len();
        match (family, rest) {
            ("job", "new") => Some(Self::New(jid_end)),
            ("run", "new") => Some(Self::RunnerNew(jid_end)),
            ("run", "ret") => Some(Self::RunnerReturn(jid_end)),
            ("job", _) => match rest.split_once('/')? {
                ("ret", minion) => Some(Self::Return(jid_end, tag.len() - minion.len()..tag.len())),
                ("prog", rest) => {
                    let start = tag.len() - rest.len();
                    Some(Self::Progress(jid_end, start..start + rest.rfind('/')?))
                }
                _ => None,
            },
            _ => None,
        }
    }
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
        let tag: Bytes = tag.into();
        Self { job: std::str::from_utf8(&tag).ok().and_then(JobTag::of), tag, data }
    }

    pub fn tag(&self) -> Cow<'_, str> {
        std::str::from_utf8(&self.tag).map_or_else(|_| String::from_utf8_lossy(&self.tag), Cow::Borrowed)
    }

    /// A copy that does not keep the bus's read buffer alive.
    #[must_use]
    pub fn detached(&self) -> Self {
        Self { tag: Bytes::copy_from_slice(&self.tag), job: self.job.clone(), data: self.data.value().to_data() }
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
        let job = self.job.clone()?;
        let tag = std::str::from_utf8(&self.tag).ok()?;
        let jid = |end: usize| &tag[JID_START..end];
        Some(match job {
            JobTag::New(end) => JobEvent::New { jid: jid(end) },
            JobTag::Progress(end, minion) => JobEvent::Progress { jid: jid(end), minion: &tag[minion] },
            JobTag::Return(end, minion) => JobEvent::Return { jid: jid(end), minion: &tag[minion] },
            JobTag::RunnerNew(end) => JobEvent::RunnerNew { jid: jid(end) },
            JobTag::RunnerReturn(end) => JobEvent::RunnerReturn { jid: jid(end) },
        })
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
