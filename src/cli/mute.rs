//! `mute` and `unmute`. They change only our own files, so they need no key and no running master.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use jiff::Timestamp;
use serde::Serialize;

use super::args::{MuteSubject, Muting};
use super::exit::SUCCESS;
use super::output::{print_json, print_text, say};
use crate::alerts::stored_rule;
use crate::document::words::{counted, folded};
use crate::document::{self, Document, Node};
use crate::engine::MuteTerms;
use crate::export::mutes::note;
use crate::history::{CauseFinder, MuteChange, MutedCause, Mutes, cause_id};
use crate::questions::Minions;
use crate::questions::history::refresh;
use crate::salt::MinionId;
use crate::salt::secrets::{Masked, Masker};
use crate::session::{Context, Gap, Session};

const ID_COLUMNS: usize = 160;
/// As with a commit, the start of an id is enough.
const SHORTEST_ID: usize = 4;

pub async fn mute(session: &mut Session, muting: Muting) -> Result<u8> {
    let context = session.context().ok_or(Gap::NoMaster)?;
    let Muting { subject, length, reason } = muting;
    if let (Some(length), Some(reason)) = (length, reason) {
        if reason.trim().is_empty() {
            bail!("--reason is empty; say why, for whoever is on call next");
        }
        if length.is_zero() {
            bail!("--for must be more than zero; `saltdeck unmute` ends a mute");
        }
        let until = Timestamp::now().saturating_add(length)?;
        let change = match &subject.cause {
            Some(id) => {
                MuteChange::MuteCause { cause: session.drive(find_cause(&context, id)).await?.0, reason, until }
            }
            None => {
                let accepted = context.history().minions(false).await?;
                let minions = session.drive(select(&context, &subject, accepted)).await?;
                MuteChange::MuteMinions { minions, reason, until }
            }
        };
        // A reason can quote a password of the pillar.
        change.store(&context.dir, &context.masker_of_fleet().await, Timestamp::now())?;
    }
    list(&context, subject.json)
}

pub async fn unmute(session: &mut Session, subject: MuteSubject) -> Result<u8> {
    let context = session.context().ok_or(Gap::NoMaster)?;
    let mutes = Mutes::load(&context.dir, Timestamp::now())?;
    let (change, count) = match &subject.cause {
        Some(id) => {
            let mut ids = Vec::from_iter(mutes.causes.into_iter().map(|mute| mute.cause.id));
            ids.retain(|muted| is_meant(muted, id));
            if ids.is_empty() {
                ids = session.drive(find_cause(&context, id)).await?.1;
            } else if ids.len() > 1 {
                bail!("{} begin with {id}; give more of the id", counted(ids.len(), "muted cause"));
            }
            let count = ids.len();
            (MuteChange::UnmuteCauses(ids), count)
        }
        None => {
            // A minion can still be muted after its key has gone.
            let mut known = context.history().minions(false).await?;
            known.extend(mutes.minions.iter().map(|mute| mute.minion.clone()));
            let mut minions = session.drive(select(&context, &subject, known)).await?;
            let muted: foldhash::HashSet<&MinionId> = mutes.minions.iter().map(|mute| &mute.minion).collect();
            minions.retain(|minion| muted.contains(minion));
            let count = minions.len();
            (MuteChange::UnmuteMinions(minions), count)
        }
    };
    if count == 0 {
        say("saltdeck: that has no mute of its own, so nothing has changed");
    }
    change.store(&context.dir, context.masker(), Timestamp::now())?;
    list(&context, subject.json)
}

async fn select(context: &Context, subject: &MuteSubject, ids: Vec<MinionId>) -> Result<Vec<MinionId>, Gap> {
    let minions = Minions { kind: subject.kind, target: subject.target.clone(), ..Minions::default() };
    minions.select_among(context, ids).await
}

fn is_meant(id: &str, typed: &str) -> bool {
    typed.len() >= SHORTEST_ID && id.starts_with(&typed.to_ascii_lowercase())
}

/// By its id in `status` or in an alert. It also gives the ids that the cause is muted under.
async fn find_cause(context: &Context, id: &str) -> Result<(MutedCause, Vec<String>)> {
    let history = context.history();
    let read_until = refresh(context).await?.read_until;
    let status = history.status(history.minions(false).await?, read_until).await?;
    let mut causes = Vec::from_iter(status.causes.iter().filter(|cause| is_meant(&cause_id(cause), id)));
    if causes.is_empty() {
        let Some(told) = stored_rule(&context.dir)?.to_mute(id) else {
            bail!("no cause has the id {id}; `saltdeck status`, with no target, shows each cause's id");
        };
        causes = CauseFinder::new(&status.causes, &status.minions).find(&told.trace);
        if causes.len() != 1 {
            return Ok((told, Vec::new()));
        }
    }
    match causes[..] {
        [cause] => Ok((status.to_mute(cause), status.mute_ids(cause))),
        _ => bail!("{} begin with {id}; give more of the id", counted(causes.len(), "cause")),
    }
}

#[derive(Serialize)]
struct Listed<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    minion: Option<&'a MinionId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<Masked>,
    by: Option<&'a str>,
    reason: Masked,
    until: Timestamp,
}

impl<'a> Listed<'a> {
    fn of(terms: &'a MuteTerms, masker: &Masker) -> Self {
        let reason = masker.mask(&terms.reason);
        Self { minion: None, cause: None, summary: None, by: terms.by.as_deref(), reason, until: terms.until }
    }
}

fn list(context: &Context, json: bool) -> Result<u8> {
    let now = Timestamp::now();
    let masker = context.masker();
    let mutes = Mutes::load(&context.dir, now)?;
    if json {
        let mut listed = Vec::new();
        for mute in &mutes.causes {
            let summary = Some(masker.mask(&mute.cause.summary));
            listed.push(Listed { cause: Some(&mute.cause.id), summary, ..Listed::of(&mute.terms, masker) });
        }
        for mute in &mutes.minions {
            listed.push(Listed { minion: Some(&mute.minion), ..Listed::of(&mute.terms, masker) });
        }
        print_json(&BTreeMap::from([("mutes", listed)]))?;
    } else {
        print_text(&document::text(document(&mutes, now), masker))?;
    }
    Ok(SUCCESS)
}

fn document(mutes: &Mutes, now: Timestamp) -> Document {
    let mut nodes = Vec::new();
    for mute in &mutes.causes {
        let heading = Node::heading(format!("Cause {}: ", mute.cause.id)).quoting(&mute.cause.summary);
        nodes.push(heading.unfolded([Node::plain(note(&mute.terms, now))]));
    }
    let mut by_note: BTreeMap<(Timestamp, String), Vec<&MinionId>> = BTreeMap::new();
    for mute in &mutes.minions {
        by_note.entry((mute.terms.until, note(&mute.terms, now))).or_default().push(&mute.minion);
    }
    for ((_, note), minions) in by_note {
        nodes.push(Node::heading(folded(minions, ID_COLUMNS)).unfolded([Node::plain(note)]));
    }
    let summary = match (mutes.causes.len(), mutes.minions.len()) {
        (0, 0) => "Nothing is muted".to_owned(),
        (causes, 0) => format!("Muted: {}", counted(causes, "cause")),
        (0, minions) => format!("Muted: {}", counted(minions, "minion")),
        (causes, minions) => format!("Muted: {} and {}", counted(causes, "cause"), counted(minions, "minion")),
    };
    Document::new("Mutes", summary, nodes)
}
