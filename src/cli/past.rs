//! `collect`, `status` and `history`: the commands that fill the history and answer from it.

use anyhow::{Result, bail};
use jiff::Timestamp;

use super::args::{EntryFilter, MinionChoice};
use super::exit::{CHANGES, FAILURE, SUCCESS, UNUSABLE};
use super::output::{print_json, print_text, say};
use super::progress::{self, Bar};
use super::send::no_match;
use crate::document;
use crate::document::words::{counted, folded};
use crate::export::{entries, status};
use crate::history::{EntryQuery, MinionVerdict};
use crate::salt::MinionId;
use crate::session::Selection;
use crate::session::collector::{Archive, CollectError, Collected, FollowNews, ReadLimit};

const ENTRIES_IN_JSON: usize = 5000;
const ENTRIES_IN_TEXT: usize = 500;

pub async fn collect(archive: &Archive, follow: bool, json: bool) -> Result<u8> {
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
    let (Collected { jobs, returns, imported, .. }, path, notes) = (collected, archive.path(), notes_of(collected));
    if json {
        let file = path.to_string_lossy();
        return print_json(
            &serde_json::json!({"jobs": jobs, "returns": returns, "imported": imported, "file": file, "notes": notes}),
        );
    }
    notes.iter().for_each(|note| say(format!("saltdeck: {note}")));
    let imported = if *imported > 0 { format!(" and {imported} from run summaries") } else { String::new() };
    let (jobs, returns) = (counted(*jobs, "job"), counted(*returns, "new return"));
    print_text(&format!("Read {jobs}: {returns}{imported}, kept in {}\n", path.display()))
}

fn notes_of(collected: &Collected) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some((jid, why)) = collected.unreadable.first() {
        notes.push(format!("could not read {}, such as {jid}: {why}", counted(collected.unreadable.len(), "job")));
    }
    if collected.left > 0 {
        notes.push(format!("left {} unread; `saltdeck collect` reads them all", counted(collected.left, "older job")));
    }
    if collected.has_no_cache && collected.read_until.is_none() {
        notes.push("the master keeps no job cache; only `saltdeck collect --follow` sees its jobs".to_owned());
    }
    notes
}

/// Brings the history up to date. Where that fails, what it holds is still worth an answer, with a note that says so.
async fn refresh(archive: &Archive) -> Result<Result<Collected, String>> {
    let mut bar = Bar::new();
    let collected = archive.catch_up(&ReadLimit::USUAL, |done, all| bar.show_reading(done, all)).await;
    progress::clear();
    match collected {
        Ok(collected) => Ok(Ok(collected)),
        Err(error @ CollectError::History(_)) if error.is_lasting() => Err(error.into()),
        Err(error) => {
            say(format!("saltdeck: {error}"));
            Ok(Err(format!("the latest jobs are missing: {error}")))
        }
    }
}

fn notes_after(refreshed: &Result<Collected, String>) -> Vec<String> {
    refreshed.as_ref().map_or_else(|why| vec![why.clone()], notes_of)
}

async fn select(archive: &Archive, selection: &MinionChoice, and_former: bool) -> Result<Vec<MinionId>> {
    let all = archive.minions(and_former).await?;
    let Some(expression) = &selection.target else { return Ok(all) };
    let target = selection.kind.target(expression);
    let Selection { matched: matching, undecided: unknown } = archive.select(&target, all).await?;
    if !unknown.is_empty() {
        let count = counted(unknown.len(), "minion");
        say(format!("saltdeck: left out {count} that the master's cache cannot decide: {}", folded(&unknown, 80)));
    }
    if matching.is_empty() { Err(no_match(&target)) } else { Ok(matching) }
}

pub async fn print_status(archive: &Archive, selection: &MinionChoice, detailed_exit_code: bool) -> Result<u8> {
    let (refreshed, outage) = tokio::join!(refresh(archive), archive.outage());
    let refreshed = refreshed?;
    let mut notes = notes_after(&refreshed);
    let read_until = refreshed.ok().and_then(|collected| collected.read_until);
    let minions = select(archive, selection, false).await?;
    if minions.is_empty() {
        bail!("the master has no accepted minion; `salt-key` lists the keys that wait");
    }
    let (mut found, masker) = (archive.status(minions, read_until).await?, &archive.setup().masker);
    if let Some(why) = outage {
        found.is_current = false;
        notes.push(format!("no minion can report now: {why}"));
    }
    match selection.json {
        true => print_json(&status::json(&found, &notes, masker))?,
        false => print_text(&document::text(status::document(&found, &notes, masker), masker))?,
    }
    Ok(if found.minions.values().any(|minion| !minion.condition.is_good()) {
        FAILURE
    } else if !found.is_current {
        UNUSABLE
    } else if detailed_exit_code && found.with(MinionVerdict::Drifting).next().is_some() {
        CHANGES
    } else {
        SUCCESS
    })
}

pub async fn print_entries(archive: &Archive, selection: &MinionChoice, wanted: EntryFilter) -> Result<u8> {
    let refreshed = refresh(archive).await?;
    let mut notes = notes_after(&refreshed);
    let minions = match selection.target {
        Some(_) => Some(select(archive, selection, true).await?),
        None => None,
    };
    let usual = if selection.json { ENTRIES_IN_JSON } else { ENTRIES_IN_TEXT };
    let (since, limit) = (wanted.since, wanted.limit.map_or(usual, usize::from));
    let (list, coverage) =
        archive.entries(EntryQuery { minions, names: Vec::from_iter(wanted.name), since, limit }).await?;
    let now = Timestamp::now();
    let mut gaps = coverage.gaps(now);
    gaps.retain(|gap| Some(gap.end) > since);
    notes.extend(status::gap_notes(&gaps, now));
    if let Some(start) = coverage.start().filter(|start| since.is_some_and(|since| since < *start)) {
        notes.push(format!("jobs before {} were not seen", start.strftime("%Y-%m-%d %H:%M UTC")));
    }
    notes.extend(list.has_more.then(|| format!("these are the newest {limit} entries; --limit gives more")));
    if selection.json {
        print_json(&entries::json(&list, &gaps, &notes))?;
    } else {
        print_text(&document::text(entries::document(&list, now), &archive.setup().masker))?;
        notes.extend(list.entries.is_empty().then(|| "nothing in the history matches".to_owned()));
        notes.iter().for_each(|note| say(format!("saltdeck: {note}")));
    }
    Ok(if refreshed.is_ok() { SUCCESS } else { UNUSABLE })
}
