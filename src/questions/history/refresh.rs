//! Brings the history up to date before it is asked.

use jiff::Timestamp;

use crate::document::words::counted;
use crate::export::onsets::absence_note;
use crate::history::collector::{CollectError, Collected};
use crate::salt::MinionId;
use crate::session::{Context, Gathered};

pub struct Refreshed {
    pub has_failed: bool,
    /// Every job until then is stored or known to be unread. None where we cannot tell.
    pub read_until: Option<Timestamp>,
    pub notes: Vec<String>,
    /// The accepted minions, if the pass listed them.
    pub accepted: Option<Vec<MinionId>>,
}

/// Where the job cache cannot be read, what the history holds is still worth an answer, with a note that says so.
pub async fn refresh(context: &Context) -> Gathered<Refreshed> {
    match context.catch_up().await {
        Ok(collected) => Ok(Refreshed {
            has_failed: !collected.absent.is_empty(),
            read_until: collected.read_until,
            notes: reading_notes(&collected),
            accepted: collected.accepted,
        }),
        Err(error @ CollectError::History(_)) if error.is_lasting() => Err(error.into()),
        Err(error) => {
            context.warn(error.to_string()).await;
            Ok(Refreshed {
                has_failed: true,
                read_until: None,
                notes: vec![format!("the latest jobs are missing: {error}")],
                accepted: None,
            })
        }
    }
}

/// What a pass over the job cache left out.
pub fn reading_notes(collected: &Collected) -> Vec<String> {
    let mut notes = Vec::from_iter(collected.absent.iter().map(absence_note));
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
