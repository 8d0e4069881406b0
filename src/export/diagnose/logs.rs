//! The logs around a job, masked, as text and as JSON.

use std::io::{self, Write};

use jiff::Timestamp;
use serde::Serialize;

use crate::engine::checks::Gathered;
use crate::engine::logs::{LogEntry, LogExcerpt, LogsAround};
use crate::export::doctor::gap_text;
use crate::salt::secrets::Masker;
use crate::salt::text::{clean, clean_line};
use crate::salt::{Jid, MinionId};

#[derive(Serialize)]
pub struct LogsAccount {
    pub jid: Option<Jid>,
    pub from: Timestamp,
    pub to: Timestamp,
    pub logs: Vec<LogAccount>,
}

#[derive(Serialize)]
pub struct LogAccount {
    /// None for the master's log.
    pub minion: Option<MinionId>,
    pub error: Option<String>,
    pub notes: Vec<String>,
    pub entries: Vec<EntryAccount>,
}

#[derive(Serialize)]
pub struct EntryAccount {
    pub time: Timestamp,
    pub level: &'static str,
    pub message: String,
    pub of_job: bool,
    #[serde(skip)]
    pub is_error: bool,
}

impl LogsAccount {
    pub fn of(found: &LogsAround, masker: &Masker) -> Self {
        let of_minion = found.minion.iter().map(|(id, log)| (Some(id), log));
        let account = |(id, log): (Option<&MinionId>, _)| LogAccount::of(id, log, found.job.is_some(), masker);
        let logs = of_minion.chain([(None, &found.master)]).map(account).collect();
        Self { jid: found.job.clone(), from: *found.window.start(), to: *found.window.end(), logs }
    }

    pub fn heading(&self) -> String {
        let job = self.jid.as_ref().map(|jid| format!("job {jid}, ")).unwrap_or_default();
        format!("{job}{} to {} UTC", self.from.strftime("%b %-d %H:%M:%S"), self.to.strftime("%H:%M:%S"))
    }

    pub fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "Logs: {}", self.heading())?;
        for log in &self.logs {
            writeln!(out, "\n{}", clean_line(&log.heading()))?;
            log.error.iter().chain(&log.notes).try_for_each(|line| writeln!(out, "  ({})", clean_line(line)))?;
            log.entries.iter().try_for_each(|it| writeln!(out, "{}", clean(&it.line()).replace('\n', "\n      ")))?;
        }
        Ok(())
    }
}

impl LogAccount {
    fn of(minion: Option<&MinionId>, log: &Gathered<LogExcerpt>, has_job: bool, masker: &Masker) -> Self {
        let entry = |entry: &LogEntry| EntryAccount {
            time: entry.time,
            level: entry.level,
            message: masker.text(&entry.message).into_owned(),
            of_job: entry.is_of_job,
            is_error: entry.is_error(),
        };
        Self {
            minion: minion.cloned(),
            error: log.as_ref().err().map(gap_text),
            notes: log.iter().flat_map(|log| notes(log, has_job)).collect(),
            entries: log.iter().flat_map(|log| &log.entries).map(entry).collect(),
        }
    }

    pub fn heading(&self) -> String {
        self.minion.as_ref().map_or("The master's log".to_owned(), |id| format!("The log of {id}"))
    }
}

impl EntryAccount {
    pub fn line(&self) -> String {
        let mark = if self.of_job { '*' } else { ' ' };
        format!("{mark} {} {:<7} {}", self.time.strftime("%H:%M:%S"), self.level, self.message)
    }
}

fn notes(log: &LogExcerpt, has_job: bool) -> Vec<String> {
    let main = if log.is_unreadable {
        Some("no line begins with a time as Salt's do, so see log_fmt_logfile")
    } else if log.entries.is_empty() {
        Some("nothing in that time; by default Salt logs only warnings and errors")
    } else if has_job && log.entries.iter().any(|entry| entry.is_of_job) {
        Some("* marks what names the job or came from its process; the rest may be of other jobs")
    } else {
        has_job.then_some("chosen by time alone, so these may be of other jobs")
    };
    let cut = log.begins_at.map(|time| format!("what was read begins only at {}", time.strftime("%b %-d %H:%M:%S")));
    let left_out = (log.left_out > 0).then(|| format!("{} more entries of that time are left out", log.left_out));
    main.map(String::from).into_iter().chain(cut).chain(left_out).collect()
}
