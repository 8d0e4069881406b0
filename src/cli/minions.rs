//! `minions`: the fleet as the master's cache has it.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use serde::Serialize;

use super::args::{GrainChoice, MinionChoice};
use super::exit::SUCCESS;
use super::output::{print_json, print_text, say};
use crate::data;
use crate::engine::{Minion, group_by_grain};
use crate::export::grains::GrainTable;
use crate::questions::Minions;
use crate::salt::secrets::Masker;
use crate::salt::{Data, MinionId};
use crate::session::{Gap, Session};

#[derive(Serialize)]
struct GroupJson<'a> {
    value: &'a Option<Data>,
    minions: &'a [MinionId],
}

pub async fn list(session: &mut Session, selection: &MinionChoice, choice: &GrainChoice) -> Result<u8> {
    if let Some(why) = &session.engine().fleet.keys_hidden {
        bail!("cannot list the accepted minions: {why}");
    }
    let context = session.context().ok_or(Gap::NoMaster)?;
    session.drive(context.fleet()).await?;
    let chosen = Minions { kind: selection.kind, target: selection.target.clone(), shown: Vec::new() };
    let ids = session.drive(chosen.select(&context)).await?;
    let (fleet, masker) = (&session.engine().fleet, &session.setup.masker);
    let typed: Vec<String> = choice.columns.iter().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty()).collect();
    for grain in typed.iter().chain(&choice.group_by) {
        if ids.iter().all(|id| fleet.grains(id).and_then(|grains| grains.at(grain)).is_none()) {
            say(format!("saltdeck: none of these minions has a cached grain '{grain}'; a nested one is written a:b"));
        }
    }
    let table = if let Some(grain) = &choice.group_by {
        let groups = group_by_grain(ids.iter().map(|id| (id, fleet.grains(id))), grain, masker);
        if selection.json {
            let groups: Vec<_> = groups.iter().map(|it| GroupJson { value: &it.value, minions: &it.minions }).collect();
            return print_json(&BTreeMap::from([("groups", groups)])).map(|()| SUCCESS);
        }
        GrainTable::of_groups(grain, &groups, choice.csv)
    } else {
        let minions: Vec<&Minion> = ids.iter().filter_map(|id| fleet.get(id)).collect();
        if selection.json {
            let entry = |minion: &Minion| BTreeMap::from([("grains", masked_grains(minion, &typed, masker))]);
            let all: BTreeMap<_, _> = minions.iter().map(|minion| (&minion.id, entry(minion))).collect();
            return print_json(&all).map(|()| SUCCESS);
        }
        GrainTable::of_minions(&minions, if typed.is_empty() { &session.setup.config.columns } else { &typed }, masker)
    };
    print_text(&if choice.csv { table.csv() } else { table.text() }).map(|()| SUCCESS)
}

/// Those of `paths` that the minion has, or all if none is given.
fn masked_grains(minion: &Minion, paths: &[String], masker: &Masker) -> Data {
    let Some(grains) = &minion.grains else { return data!({}) };
    let chosen = Data::map(paths.iter().filter_map(|path| Some((path, grains.at(path)?))));
    masker.value(if paths.is_empty() { grains.all() } else { chosen.value() })
}
