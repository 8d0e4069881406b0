//! The master's log and a minion's, around the time of a job.

use std::ops::RangeInclusive;

use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::log_file::{LogEntry, LogExcerpt, log_entries};
use super::question::{Outcome, Question, Scope};
use crate::document::{Document, Node, Role};
use crate::engine::Run;
use crate::engine::activity::RunTiming;
use crate::salt::secrets::Masker;
use crate::salt::{Call, Client, Jid, JobRecord, MinionId};
use crate::session::{Context, Gap, Gathered};
use crate::worker::blocking;

const MASTER_LOG_BYTES: u64 = 16 << 20;
/// One answer must fit in an event, and each lands in the job cache.
const MINION_CHUNK_BYTES: i64 = 128 << 10;
const MOST_MINION_CHUNKS: usize = 8;
const BEFORE: SignedDuration = SignedDuration::from_secs(5);
const AFTER: SignedDuration = SignedDuration::from_secs(30);
/// The time shown where there is no job, or no return to say when it ended.
const OPEN_ENDED: SignedDuration = SignedDuration::from_hours(1);
const CLOCK_FORMAT: &str = "%Y-%m-%dT%H:%M:%S";

#[derive(Debug, Clone)]
pub struct Logs {
    /// With no job, the last hour is shown.
    pub job: Option<Jid>,
    pub minion: Option<MinionId>,
}

#[derive(Serialize)]
pub struct LogsAround {
    pub jid: Option<Jid>,
    pub from: Timestamp,
    pub to: Timestamp,
    pub logs: Vec<Log>,
}

#[derive(Default, Serialize)]
pub struct Log {
    /// None for the master's log.
    pub minion: Option<MinionId>,
    pub error: Option<String>,
    pub notes: Vec<String>,
    pub entries: Vec<LogEntry>,
}

impl Question for Logs {
    type Answer = LogsAround;

    async fn ask(self, context: &Context) -> Result<LogsAround, Gap> {
        let window = self.window(context).await;
        let of_minion = async {
            let minion = self.minion.as_ref()?;
            Some(minion_log(context, minion, &window, self.job.as_ref()).await)
        };
        let (of_master, of_minion) = tokio::join!(master_log(context, &window, self.job.clone()), of_minion);
        let mut logs = Vec::new();
        if let Some(excerpt) = of_minion {
            logs.push(Log { minion: self.minion, ..Log::of(excerpt, self.job.is_some(), context.masker()) });
        }
        logs.push(Log::of(of_master, self.job.is_some(), context.masker()));
        Ok(LogsAround { jid: self.job, from: *window.start(), to: *window.end(), logs })
    }

    fn scope(&self) -> Scope<'_> {
        self.minion.as_ref().map_or(Scope::EachMaster, Scope::MasterOf)
    }

    fn tell(LogsAround { jid, from, to, logs }: &LogsAround) -> Document {
        let job = jid.as_ref().map(|jid| format!("job {jid}, ")).unwrap_or_default();
        let summary = format!("{job}{} to {} UTC", from.strftime("%b %-d %H:%M:%S"), to.strftime("%H:%M:%S"));
        Document::new("Logs", summary, logs.iter().map(Log::node).collect())
    }

    fn outcome(found: &LogsAround) -> Outcome {
        Outcome::good_if(found.logs.iter().all(|log| log.error.is_none()))
    }
}

impl Log {
    fn of(excerpt: Gathered<LogExcerpt>, has_job: bool, masker: &Masker) -> Self {
        let mut excerpt = match excerpt {
            Ok(excerpt) => excerpt,
            Err(gap) => return Self { error: Some(gap.to_string()), ..Self::default() },
        };
        for entry in &mut excerpt.entries {
            entry.message = masker.text(&entry.message).into_owned();
        }
        Self { notes: notes(&excerpt, has_job), entries: excerpt.entries, ..Self::default() }
    }

    fn node(&self) -> Node {
        let mut lines: Vec<Node> = self.error.iter().map(|why| Node::new(why, Role::Warning)).collect();
        lines.extend(self.notes.iter().map(Node::muted));
        lines.extend(self.entries.chunk_by(begin_alike).flat_map(fold_repeats));
        let title = self.minion.as_ref().map_or("The master's log".to_owned(), |id| format!("The log of {id}"));
        Node::heading(title).about(Vec::from_iter(self.minion.clone())).unfolded(lines)
    }
}

fn notes(log: &LogExcerpt, has_job: bool) -> Vec<String> {
    let mut notes: Vec<String> = Vec::new();
    if log.is_unreadable {
        notes.push("no line begins with a time as Salt's do, so see log_fmt_logfile".into());
    } else if log.entries.is_empty() {
        notes.push("nothing in that time; by default Salt logs only warnings and errors".into());
    } else if has_job && log.entries.iter().any(|entry| entry.is_of_job) {
        notes.push("* marks what names the job or came from its process; the rest may be of other jobs".into());
    } else if has_job {
        notes.push("chosen by time alone, so these may be of other jobs".into());
    }
    if let Some(time) = log.begins_at {
        notes.push(format!("what was read begins only at {}", time.strftime("%b %-d %H:%M:%S")));
    }
    if log.left_out > 0 {
        notes.push(format!("{} more entries of that time are left out", log.left_out));
    }
    notes
}

fn begin_alike(entry: &LogEntry, next: &LogEntry) -> bool {
    entry.level == next.level
        && entry.is_of_job == next.is_of_job
        && entry.message.lines().next() == next.message.lines().next()
}

/// A message that comes again and again would push the others off the screen.
fn fold_repeats(entries: &[LogEntry]) -> Vec<Node> {
    let nodes: Vec<Node> = entries.iter().map(entry_node).collect();
    let [first, _, _, ..] = &nodes[..] else { return nodes };
    let (lead, message) = first.text.split_at(first.lead);
    vec![Node::new(format!("{lead}{} times: {message}", nodes.len()), first.role).folded(nodes)]
}

/// A traceback is folded under its first line. A page cuts that line at the edge, so it is repeated inside.
fn entry_node(entry: &LogEntry) -> Node {
    let mark = if entry.is_of_job { '*' } else { ' ' };
    let lead = format!("{mark} {} {:<7} ", entry.time.strftime("%H:%M:%S"), entry.level);
    let node = match entry.message.split_once('\n') {
        Some((first, rest)) => Node::entry(lead, first).folded([Node::plain(first).page_only(), Node::plain(rest)]),
        None => Node::entry(lead, &entry.message),
    };
    Node { role: if entry.is_error() { Role::Failed } else { Role::Text }, ..node }
}

impl Logs {
    async fn window(&self, context: &Context) -> RangeInclusive<Timestamp> {
        let Some((jid, sent)) = self.job.as_ref().and_then(|jid| Some((jid, jid.time()?))) else {
            let now = Timestamp::now();
            return now - OPEN_ENDED..=now + BEFORE;
        };
        let returns = match &self.minion {
            Some(minion) => Vec::from_iter(context.gate.job_return(jid, minion).await.unwrap_or_default()),
            None => context.gate.job(jid, &[]).await.unwrap_or_default().unwrap_or_default().returns,
        };
        let mut record = JobRecord { returns, ..JobRecord::default() };
        record.job.jid = Some(jid.clone());
        let run = Run::from_record(&record);
        let length = |time| SignedDuration::try_from(time).unwrap_or(OPEN_ENDED).min(SignedDuration::from_hours(24));
        let mut earlier = SignedDuration::ZERO;
        let mut later = SignedDuration::ZERO;
        for answer in &record.returns {
            match RunTiming::of(&run, &answer.minion) {
                Some(RunTiming { rendering: Some(rendering), states, .. }) => {
                    later = later.max(length(rendering) + length(states));
                }
                // The job id may mark the end, as a scheduled job's does.
                Some(RunTiming { states, .. }) => {
                    earlier = earlier.max(length(states) + AFTER);
                    later = later.max(length(states));
                }
                None => later = later.max(AFTER),
            }
        }
        let later = if record.returns.is_empty() { OPEN_ENDED } else { later + AFTER };
        sent.checked_sub(earlier + BEFORE).unwrap_or(sent)..=sent.checked_add(later).unwrap_or(sent)
    }
}

async fn master_log(context: &Context, window: &RangeInclusive<Timestamp>, job: Option<Jid>) -> Gathered<LogExcerpt> {
    let log = context.gate.log_tail(MASTER_LOG_BYTES).await?;
    let window = window.clone();
    Ok(blocking(move || LogExcerpt::of(&log, &TimeZone::system(), &window, job.as_ref())).await)
}

async fn minion_log(
    context: &Context,
    minion: &MinionId,
    window: &RangeInclusive<Timestamp>,
    job: Option<&Jid>,
) -> Gathered<LogExcerpt> {
    let (path, zone) =
        tokio::join!(context.value_of(minion, Call::new("config.get").arg("log_file")), zone(context, minion));
    let path = path?.value().text().into_owned();
    let zone = zone?;
    let stats = Call::new("file.stats").arg(&path);
    if !stats.only_reads(Client::Minions) {
        return Err(Gap::NotASaltLog(path));
    }
    let mut offset = context.value_of(minion, stats).await?.get("size").as_i64().unwrap_or(0);
    let mut bytes = Vec::new();
    for _ in 0..MOST_MINION_CHUNKS {
        let oldest = log_entries(&String::from_utf8_lossy(&bytes), &zone).first().map(|entry| entry.time);
        if offset <= 0 || oldest.is_some_and(|time| time < *window.start()) {
            break;
        }
        let size = offset.min(MINION_CHUNK_BYTES);
        offset -= size;
        let chunk = context.value_of(minion, Call::new("file.seek_read").arg(&path).arg(&size).arg(&offset)).await?;
        bytes.splice(0..0, chunk.value().raw_text().unwrap_or_default().iter().copied());
    }
    Ok(LogExcerpt::of(&String::from_utf8_lossy(&bytes), &zone, window, job))
}

/// A log's times are the minion's wall clock. This offset from our own takes in both its zone and any large skew.
async fn zone(context: &Context, minion: &MinionId) -> Gathered<TimeZone> {
    let asked = Timestamp::now();
    let said = context.value_of(minion, Call::new("status.time").arg(CLOCK_FORMAT)).await?;
    let no_time = || Gap::NoTime(minion.clone());
    let clock = DateTime::strptime(CLOCK_FORMAT, &*said.value().text()).map_err(|_| no_time())?;
    let ahead = clock.duration_since(TimeZone::UTC.to_datetime(asked)).as_secs();
    let zone = (ahead + 450).div_euclid(900) * 900;
    // Less than this may only be how long the answer took.
    let is_skewed = (ahead - zone).abs() > Timestamp::now().duration_since(asked).as_secs() + 2;
    let seconds = i32::try_from(if is_skewed { ahead } else { zone }).map_err(|_| no_time())?;
    Offset::from_seconds(seconds).map(TimeZone::fixed).map_err(|_| no_time())
}
