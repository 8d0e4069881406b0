//! `minions`: the fleet as the master's cache has it.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::{Context, Result, bail};
use unicode_width::UnicodeWidthStr;

use super::args::MinionChoice;
use super::exit::SUCCESS;
use super::output::{print, print_json, say};
use super::send::no_match;
use crate::engine::Minion;
use crate::export::words::{counted, folded};
use crate::salt::target::Verdict;
use crate::salt::text::clean_line;
use crate::salt::{Data, MinionId};
use crate::session::Session;

pub async fn list(session: &mut Session, selection: &MinionChoice) -> Result<u8> {
    if let Some(why) = &session.engine.fleet.keys_hidden {
        bail!("cannot list the accepted minions: {why}");
    }
    let ids = select(session, selection).await?;
    let minions: Vec<&Minion> = ids.iter().filter_map(|id| session.engine.fleet.get(id)).collect();
    let masker = &session.context.masker;
    if selection.json {
        let grains = |minion: &Minion| {
            minion.grains.as_ref().map_or_else(|| crate::data!({}), |grains| masker.value(grains.all()))
        };
        let entry = |minion: &Minion| BTreeMap::from([("grains", grains(minion))]);
        let all: BTreeMap<&MinionId, BTreeMap<&str, Data>> =
            minions.iter().map(|minion| (&minion.id, entry(minion))).collect();
        return print_json(&all).map(|()| SUCCESS);
    }
    let columns = &session.context.config.columns;
    let heading =
        std::iter::once("MINION".to_owned()).chain(columns.iter().map(|grain| grain.to_uppercase())).collect();
    let row = |minion: &&Minion| {
        let cells = columns.iter().map(|grain| minion.grain_text(grain, masker).unwrap_or_else(|| "-".to_owned()));
        std::iter::once(clean_line(&minion.id).into_owned()).chain(cells).collect()
    };
    let rows: Vec<Vec<String>> = std::iter::once(heading).chain(minions.iter().map(row)).collect();
    let widths: Vec<usize> =
        (0..=columns.len()).map(|at| rows.iter().map(|row| row[at].width()).max().unwrap_or(0)).collect();
    print(|out| {
        rows.iter().try_for_each(|row| {
            let padded =
                row.iter().zip(&widths).map(|(cell, width)| format!("{cell}{}", " ".repeat(width + 2 - cell.width())));
            writeln!(out, "{}", padded.collect::<String>().trim_end())
        })
    })?;
    Ok(SUCCESS)
}

/// The accepted minions that match by the master's cache, with their cached data loaded.
pub async fn select(session: &mut Session, selection: &MinionChoice) -> Result<Vec<MinionId>> {
    if let Err(error) = session.load_fleet().await {
        say(format!("saltdeck: no cached grains: {error}"));
    }
    let Some(expression) = &selection.target else {
        return Ok(session.engine.fleet.minions().iter().map(|minion| minion.id.clone()).collect());
    };
    let target = selection.kind.target(expression);
    session.prepare_target(&target).await?;
    let matcher = target.compile(&session.engine.settings.nodegroups)?;
    let matcher = session.with_pillars(matcher).await.context("cannot read the cached pillars")?;
    let judged = |wanted: Verdict| -> Vec<MinionId> {
        let minions = session.engine.fleet.minions().iter();
        minions.filter(|minion| matcher.matches(minion.subject()) == wanted).map(|minion| minion.id.clone()).collect()
    };
    let (matching, unknown) = (judged(Verdict::Yes), judged(Verdict::Unknown));
    if !unknown.is_empty() {
        let count = counted(unknown.len(), "minion");
        say(format!("saltdeck: left out {count} that the master's cache cannot decide: {}", folded(&unknown, 100)));
    }
    if matching.is_empty() { Err(no_match(&target)) } else { Ok(matching) }
}
