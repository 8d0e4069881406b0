//! What changed or failed, newest first.

mod refresh;
pub mod report;

use std::num::NonZeroUsize;
use std::ops::Range;

use clap::Args;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Serialize, Serializer};

pub use self::refresh::{Refreshed, reading_notes, refresh};
use super::minions::Minions;
use super::question::{Outcome, Question};
use crate::document::Document;
use crate::engine::pace::parse_duration;
use crate::export::onsets::gap_notes;
use crate::history::{EntryList, EntryQuery};
use crate::salt::Jid;
use crate::salt::secrets::Masker;
use crate::session::{Context, Gap};

const ENTRIES_IN_JSON: usize = 5000;
const ENTRIES_IN_TEXT: usize = 500;

#[derive(Debug, Clone, Args)]
pub struct History {
    #[command(flatten)]
    minions: Minions,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Part of a state's id or name, or of another job's arguments
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    name: Option<String>,
    /// Only entries since then, such as 2h, 7d or '2026-12-25 03:00' (UTC)
    #[arg(long, value_name = "TIME", value_parser = parse_since)]
    since: Option<Timestamp>,
    /// Only the newest N [default: 500, or 5000 with --json]
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
}

pub struct Entries {
    list: EntryList,
    gaps: Vec<Range<Timestamp>>,
    notes: Vec<String>,
    lacks_latest: bool,
    now: Timestamp,
    masker: Masker,
}

impl Question for History {
    type Answer = Entries;
    const NEEDS_BUS: bool = false;

    async fn ask(self, context: &Context) -> Result<Entries, Gap> {
        let refreshed = refresh(context).await?;
        let mut minions = None;
        if self.minions.target.is_some() {
            let known = context.history().minions(true).await?;
            minions = Some(self.minions.select_among(context, known).await?);
        }
        let usual = if self.json { ENTRIES_IN_JSON } else { ENTRIES_IN_TEXT };
        let limit = self.limit.map_or(usual, usize::from);
        let query = EntryQuery { minions, names: Vec::from_iter(self.name), since: self.since, job: None, limit };
        let (list, coverage) = context.history().entries(query).await?;

        let now = Timestamp::now();
        let mut gaps = coverage.gaps(now);
        gaps.retain(|gap| Some(gap.end) > self.since);
        let mut notes = refreshed.notes;
        notes.extend(gap_notes(&gaps, now));
        if let (Some(since), Some(start)) = (self.since, coverage.start())
            && since < start
        {
            notes.push(format!("jobs before {} were not seen", start.strftime("%Y-%m-%d %H:%M UTC")));
        }
        if list.has_more {
            notes.push(format!("these are the newest {limit} entries; --limit gives more"));
        }
        // As text, the notes go to standard error, so that standard output holds only entries.
        if !self.json {
            if list.entries.is_empty() {
                notes.push("nothing in the history matches".to_owned());
            }
            for note in &notes {
                context.warn(note.clone()).await;
            }
        }
        Ok(Entries {
            list,
            gaps,
            notes,
            lacks_latest: refreshed.has_failed,
            now,
            masker: context.history().setup().masker.clone(),
        })
    }

    fn tell(entries: &Entries) -> Document {
        report::document(&entries.list, entries.now)
    }

    fn outcome(entries: &Entries) -> Outcome {
        if entries.lacks_latest { Outcome::Incomplete } else { Outcome::Good }
    }
}

impl Serialize for Entries {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        report::json(&self.list, &self.gaps, &self.notes, &self.masker).serialize(serializer)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("give a length of time such as 2h or 7d, a job id, or a date such as 2026-12-25")]
struct NotATime;

fn parse_since(text: &str) -> Result<Timestamp, NotATime> {
    let of_job = Jid::parse(text).and_then(|jid| jid.time());
    let in_utc = || TimeZone::UTC.to_timestamp(text.parse().ok()?).ok();
    let ago = || Timestamp::now().checked_sub(parse_duration(text).ok()?).ok();
    let time = of_job.or_else(|| text.parse().ok()).or_else(in_utc).or_else(ago);
    time.ok_or(NotATime)
}
