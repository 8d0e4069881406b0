//! `collect`: fills the history, once or for as long as it runs.

use anyhow::{Result, anyhow, bail};
use tokio::net::TcpListener;

use super::exit::{FAILURE, SUCCESS};
use super::output::{print_json, print_text, say};
use super::progress::{self, Bar};
use crate::alerts::{Alert, Event, Report, keep_watch};
use crate::document::words::counted;
use crate::history::collector::{Archive, Collected, FollowNews, ReadLimit};
use crate::questions::history::reading_notes;
use crate::session::{Gap, Session};

pub async fn once(session: &mut Session, json: bool) -> Result<u8> {
    let context = session.context().ok_or(Gap::NoMaster)?;
    let archive = context.history();
    let mut bar = Bar::new();
    let collected = archive.catch_up(&ReadLimit::Everything, |done, all| bar.show_reading(done, all)).await;
    progress::clear();
    let collected = collected?;
    if collected.has_no_cache {
        bail!("the master keeps no job cache, so only `collect --follow` can see its jobs");
    }
    print_collected(archive, &collected, json)?;
    Ok(if collected.unreadable.is_empty() && collected.absent.is_empty() { SUCCESS } else { FAILURE })
}

pub async fn follow(session: &mut Session, metrics: Option<&str>, json: bool) -> Result<u8> {
    let context = session.context().ok_or(Gap::NoMaster)?;
    let archive = context.history();
    let listener = match metrics {
        Some(address) => Some(listen(address).await?),
        None => None,
    };
    Err(keep_watch(archive, listener, |report| tell(archive, report, json)).await.into())
}

/// A port alone is on loopback. `:PORT` is on every address, as it is for Prometheus's own exporters.
async fn listen(address: &str) -> Result<TcpListener> {
    let whole = match address.strip_prefix(':') {
        Some(port) => format!("0.0.0.0:{port}"),
        None if address.parse::<u16>().is_ok() => format!("127.0.0.1:{address}"),
        None => address.to_owned(),
    };
    let listener = TcpListener::bind(&whole).await.map_err(|error| {
        anyhow!("cannot serve the metrics on {whole}: {error}; give --metrics a free address, such as 127.0.0.1:9469")
    })?;
    say(format!("saltdeck: serving http://{}/metrics", listener.local_addr()?));
    Ok(listener)
}

fn tell(archive: &Archive, report: Report, json: bool) {
    let named = |alert: &Alert| match alert.event {
        Event::Opened => format!("the opening of alert {}", alert.id),
        Event::Cleared => format!("the clearing of alert {}", alert.id),
    };
    let line = match report {
        Report::Collector(FollowNews::CaughtUp(collected)) => return drop(print_collected(archive, &collected, json)),
        Report::Collector(FollowNews::Reading(..) | FollowNews::Recorded) => return,
        Report::Collector(FollowNews::Problem(why) | FollowNews::MemberProblem(why)) => format!("{why}; trying again"),
        Report::StandingBy => "another collector sends this master's alerts; this one takes over if that ends".into(),
        Report::Delivered(alert, receiver) => format!("the {receiver} took {}", named(alert)),
        Report::NotDelivered(alert, receiver, why) => {
            format!("the {receiver} did not take {}: {why}; trying again", named(alert))
        }
        Report::NotStored(error) => format!("{error}; alerts still go out, but a restart can repeat or lose some"),
        Report::Dropped(count, most) => {
            format!("dropped the oldest {}, as {most} were waiting", counted(count, "alert"))
        }
    };
    say(format!("saltdeck: {}", archive.setup().masker.text(&line)));
}

fn print_collected(archive: &Archive, collected: &Collected, json: bool) -> Result<()> {
    let Collected { jobs, returns, imported, .. } = collected;
    let path = archive.path();
    let notes = reading_notes(collected);
    if json {
        let file = path.to_string_lossy();
        return print_json(
            &serde_json::json!({"jobs": jobs, "returns": returns, "imported": imported, "file": file, "notes": notes}),
        );
    }
    for note in &notes {
        say(format!("saltdeck: {note}"));
    }
    let imported = if *imported > 0 { format!(" and {imported} from run summaries") } else { String::new() };
    let jobs = counted(*jobs, "job");
    let returns = counted(*returns, "new return");
    print_text(&format!("Read {jobs}: {returns}{imported}, kept in {}\n", path.display()))
}
