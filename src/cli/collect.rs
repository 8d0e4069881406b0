//! `collect`: fills the history, once or for as long as it runs.

use anyhow::{Result, bail};

use super::exit::{FAILURE, SUCCESS};
use super::output::{print_json, print_text, say};
use super::progress::{self, Bar};
use crate::document::words::counted;
use crate::history::collector::{Archive, Collected, FollowNews, ReadLimit};
use crate::questions::history::reading_notes;
use crate::session::{Gap, Session};

pub async fn collect(session: &mut Session, follow: bool, json: bool) -> Result<u8> {
    let context = session.context().ok_or(Gap::NoMaster)?;
    let archive = context.history();
    if follow {
        return Err(archive.collect_for_ever(|news| tell(archive, news, json)).await.into());
    }
    let mut bar = Bar::new();
    let collected = archive.catch_up(&ReadLimit::Everything, |done, all| bar.show_reading(done, all)).await;
    progress::clear();
    let collected = collected?;
    if collected.has_no_cache {
        bail!("the master keeps no job cache, so only `collect --follow` can see its jobs");
    }
    print_collected(archive, &collected, json)?;
    Ok(if collected.unreadable.is_empty() { SUCCESS } else { FAILURE })
}

fn tell(archive: &Archive, news: FollowNews, json: bool) {
    match news {
        FollowNews::CaughtUp(collected) => drop(print_collected(archive, &collected, json)),
        FollowNews::Problem(why) => say(format!("saltdeck: {why}; trying again")),
        FollowNews::Reading(..) | FollowNews::Recorded => {}
    }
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
    let (jobs, returns) = (counted(*jobs, "job"), counted(*returns, "new return"));
    print_text(&format!("Read {jobs}: {returns}{imported}, kept in {}\n", path.display()))
}
