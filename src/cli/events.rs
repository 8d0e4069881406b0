//! `events`: the bus as JSON lines.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};

use anyhow::{Result, bail};

use super::exit::SUCCESS;
use super::output::{print as print_out, say};
use super::source::Sources;
use crate::salt::secrets::EventMasker;
use crate::salt::target::Glob;
use crate::salt::text::push_json;
use crate::salt::{Call, Data, Event, Jid, JobEvent};
use crate::session::{BusItem, EventFeed, Heard};

/// The master's buffer for a subscriber that does not read has no limit, so past this backlog we leave instead.
const MOST_BACKLOG: usize = 512 << 20;

struct Batch {
    earlier_jobs: Vec<(Jid, Option<Call>)>,
    /// Each with whether it is to be printed.
    events: Vec<(Event, bool)>,
}

pub async fn print(sources: &mut Sources, glob: Option<&str>, count: Option<u64>) -> Result<u8> {
    let setup = sources.setup.clone();
    let mut feed = sources.with_login(async |connection| EventFeed::open(connection, &setup).await).await?;
    say("saltdeck: listening to the event bus");
    let glob = glob.map(Glob::new);
    let mut left = count.map_or(usize::MAX, |count| count as usize);
    let backlog = Arc::new(AtomicUsize::new(0));
    let (batches, queued) = mpsc::channel::<Batch>();
    let written = backlog.clone();
    let mut writer = tokio::task::spawn_blocking(move || {
        print_out(|out| {
            let mut line = Vec::new();
            let mut masker = EventMasker::new(setup.masker.clone());
            for batch in &queued {
                for (jid, call) in batch.earlier_jobs {
                    match call {
                        Some(call) => masker.remember(&jid, &[call]),
                        None => masker.remember_unknown(&jid),
                    }
                }
                for (event, is_wanted) in &batch.events {
                    if *is_wanted {
                        write_line(&mut line, &masker.mask(event))?;
                        out.write_all(&line)?;
                    } else {
                        masker.note(event);
                    }
                    written.fetch_sub(event.size(), Ordering::Relaxed);
                }
                out.flush()?;
            }
            Ok(())
        })
    });
    while left > 0 {
        let heard = tokio::select! {
            heard = feed.next() => heard,
            ended = &mut writer => return ended?.map(|()| SUCCESS),
        };
        let Heard { items, earlier_jobs } = heard.unwrap_or_else(|error| {
            say(format!("saltdeck: events are being missed until the bus is back: {error}"));
            Heard::default()
        });
        let events = items.into_iter().filter_map(|item| match item {
            BusItem::Event(event) => {
                let is_wanted = left > 0 && glob.as_ref().is_none_or(|glob| glob.matches(&event.tag()));
                left -= usize::from(is_wanted);
                // Only a job's first event says which secrets its progress events may echo.
                let starts_job = matches!(event.job_event(), Some(JobEvent::New { .. } | JobEvent::RunnerNew { .. }));
                (is_wanted || starts_job).then_some((event, is_wanted))
            }
            BusItem::Dropped { tag, why } => {
                say(format!("saltdeck: dropped {}: {why}", tag.as_deref().unwrap_or("an event")));
                None
            }
        });
        let events: Vec<(Event, bool)> = events.collect();
        if backlog.fetch_add(events.iter().map(|(event, _)| event.size()).sum(), Ordering::Relaxed) > MOST_BACKLOG {
            bail!("standard output is not being read, and {} MiB of events are waiting; stopping", MOST_BACKLOG >> 20);
        }
        let _ = batches.send(Batch { earlier_jobs, events });
    }
    drop((batches, feed));
    writer.await?.map(|()| SUCCESS)
}

fn write_line(line: &mut Vec<u8>, event: &Event) -> std::io::Result<()> {
    line.clear();
    line.extend_from_slice(br#"{"tag":"#);
    push_json(line, Data::of(&event.tag()).value())?;
    line.extend_from_slice(br#","data":"#);
    push_json(line, event.data.value())?;
    line.extend_from_slice(b"}\n");
    Ok(())
}
