//! Reads the master's log and a minion's around the time of a job.

use std::ops::RangeInclusive;

use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::requests::{ask, blocking};
use crate::engine::Run;
use crate::engine::activity::RunTiming;
use crate::engine::checks::{Gap, Gathered};
use crate::engine::logs::{LogExcerpt, LogsAround, log_entries};
use crate::salt::{Call, Client, Jid, JobRecord, MinionId};
use crate::session::context::Context;

const MASTER_LOG_BYTES: u64 = 16 << 20;
/// One answer must fit in an event, and each lands in the job cache.
const MINION_CHUNK_BYTES: i64 = 128 << 10;
const MOST_MINION_CHUNKS: usize = 8;
const BEFORE: SignedDuration = SignedDuration::from_secs(5);
const AFTER: SignedDuration = SignedDuration::from_secs(30);
/// The time shown where there is no job, or no return to say when it ended.
const OPEN_ENDED: SignedDuration = SignedDuration::from_hours(1);
const CLOCK_FORMAT: &str = "%Y-%m-%dT%H:%M:%S";

/// With no job, this gives the last hour.
pub async fn logs(context: &Context, job: Option<Jid>, minion: Option<MinionId>) -> LogsAround {
    let now = Timestamp::now();
    let window = match job.as_ref().and_then(|jid| Some((jid, jid.time()?))) {
        Some((jid, sent)) => window(context, jid, sent, minion.as_ref()).await,
        None => now - OPEN_ENDED..=now + BEFORE,
    };
    let of_minion = async {
        let id = minion?;
        let excerpt = minion_log(context, &id, &window, job.as_ref()).await;
        Some((id, excerpt))
    };
    let (master, minion) = tokio::join!(master_log(context, &window, job.clone()), of_minion);
    LogsAround { job, window, master, minion }
}

async fn window(context: &Context, jid: &Jid, sent: Timestamp, minion: Option<&MinionId>) -> RangeInclusive<Timestamp> {
    let returns = match minion {
        Some(minion) => Vec::from_iter(context.gate.job_return(jid, minion).await.unwrap_or_default()),
        None => context.gate.job(jid, &[]).await.unwrap_or_default().unwrap_or_default().returns,
    };
    let mut record = JobRecord { returns, ..JobRecord::default() };
    record.job.jid = Some(jid.clone());
    let run = Run::from_record(&record);
    let (mut earlier, mut later) = (SignedDuration::ZERO, SignedDuration::ZERO);
    for answer in &record.returns {
        let length = |time| SignedDuration::try_from(time).unwrap_or(OPEN_ENDED).min(SignedDuration::from_hours(24));
        match RunTiming::of(&run, &answer.minion) {
            Some(RunTiming { rendering: Some(rendering), states, .. }) => {
                later = later.max(length(rendering) + length(states))
            }
            // The job id may mark the end, as a scheduled job's does.
            Some(RunTiming { states, .. }) => {
                (earlier, later) = (earlier.max(length(states) + AFTER), later.max(length(states)));
            }
            None => later = later.max(AFTER),
        }
    }
    let later = if record.returns.is_empty() { OPEN_ENDED } else { later + AFTER };
    sent.checked_sub(earlier + BEFORE).unwrap_or(sent)..=sent.checked_add(later).unwrap_or(sent)
}

async fn master_log(context: &Context, window: &RangeInclusive<Timestamp>, job: Option<Jid>) -> Gathered<LogExcerpt> {
    let (log, window) = (context.gate.log_tail(MASTER_LOG_BYTES).await.map_err(Gap::request)?, window.clone());
    blocking(move || LogExcerpt::of(&log, &TimeZone::system(), &window, job.as_ref())).await
}

async fn minion_log(
    context: &Context,
    minion: &MinionId,
    window: &RangeInclusive<Timestamp>,
    job: Option<&Jid>,
) -> Gathered<LogExcerpt> {
    let (setting, zone) =
        tokio::join!(ask(context, minion, Call::new("config.get").arg("log_file")), zone(context, minion));
    let (path, zone) = (setting?.value().text().into_owned(), zone?);
    let stats = Call::new("file.stats").arg(&path);
    if !stats.only_reads(Client::Minions) {
        return Err(Gap::NotASaltLog(path));
    }
    let mut offset = ask(context, minion, stats).await?.get("size").as_i64().unwrap_or(0);
    let mut bytes = Vec::new();
    for _ in 0..MOST_MINION_CHUNKS {
        let oldest = log_entries(&String::from_utf8_lossy(&bytes), &zone).first().map(|entry| entry.time);
        if offset <= 0 || oldest.is_some_and(|time| time < *window.start()) {
            break;
        }
        let size = offset.min(MINION_CHUNK_BYTES);
        offset -= size;
        let chunk = ask(context, minion, Call::new("file.seek_read").arg(&path).arg(&size).arg(&offset)).await?;
        bytes.splice(0..0, chunk.value().raw_text().unwrap_or_default().iter().copied());
    }
    Ok(LogExcerpt::of(&String::from_utf8_lossy(&bytes), &zone, window, job))
}

/// A log's times are the minion's wall clock. This offset from our own takes in both its zone and any large skew.
async fn zone(context: &Context, minion: &MinionId) -> Gathered<TimeZone> {
    let asked = Timestamp::now();
    let said = ask(context, minion, Call::new("status.time").arg(CLOCK_FORMAT)).await?;
    let no_time = || Gap::NoTime(minion.clone());
    let clock = DateTime::strptime(CLOCK_FORMAT, &*said.value().text()).map_err(|_| no_time())?;
    let ahead = clock.duration_since(TimeZone::UTC.to_datetime(asked)).as_secs();
    let zone = (ahead + 450).div_euclid(900) * 900;
    // Less than this may only be how long the answer took.
    let is_skewed = (ahead - zone).abs() > Timestamp::now().duration_since(asked).as_secs() + 2;
    let seconds = i32::try_from(if is_skewed { ahead } else { zone }).map_err(|_| no_time())?;
    Offset::from_seconds(seconds).map(TimeZone::fixed).map_err(|_| no_time())
}
