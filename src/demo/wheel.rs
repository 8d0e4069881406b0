//! The wheel's `key` functions. As in Salt, the files in the pki folder are the truth.

use std::collections::BTreeMap;
use std::fs;

use sha2::{Digest, Sha256};

use super::arguments::{names, required};
use super::folder::{ACCEPTED, DENIED, KEY_STATES, PENDING, REJECTED, absent_is_fine};
use super::jobs::DemoAnswer;
use super::pack::Map;
use super::runners::{MasterFunction, run_on_master};
use super::world::World;
use crate::salt::target::Glob;
use crate::salt::{Call, Data, Value};

/// Ids by the folder that their keys are in.
type KeyLists = BTreeMap<&'static str, Vec<String>>;

const WHEEL: &[(&str, MasterFunction)] = &[
    ("key.list_all", |world, _| Ok(Data::of(&list(world)))),
    ("key.name_match", |world, call| Ok(Data::of(&matching(world, call)?))),
    ("key.finger", finger),
    ("key.accept", accept),
    ("key.accept_dict", accept),
    ("key.reject", reject),
    ("key.reject_dict", reject),
    ("key.delete", delete),
    ("key.delete_dict", delete),
];

pub fn call(world: &mut World, call: &Call) -> Data {
    let (tag, _, mut data) = run_on_master(world, call, ("wheel", "wheel"), WHEEL);
    Map::new().text("tag", &tag).map("data", data.text("tag", &tag)).data()
}

fn list(world: &World) -> KeyLists {
    let ids = |state| {
        let files = fs::read_dir(world.folder.keys(state)).into_iter().flatten().flatten();
        let mut ids: Vec<String> = files.filter_map(|file| file.file_name().into_string().ok()).collect();
        ids.sort();
        (state, ids)
    };
    KEY_STATES.map(ids).into()
}

/// `match` is globs, or for the `_dict` functions exact ids by folder. Only listed files are ever touched.
fn matching(world: &World, call: &Call) -> Result<KeyLists, DemoAnswer> {
    let wanted = required(call, "match", 0)?;
    let globs: Vec<Glob> = names(wanted).iter().map(|name| Glob::new(name)).collect();
    let mut keys = list(world);
    for (state, ids) in &mut keys {
        ids.retain(|id| {
            if call.function.ends_with("_dict") {
                wanted.get(state).strings().any(|named| named == *id)
            } else {
                globs.iter().any(|glob| glob.matches(id))
            }
        });
    }
    keys.retain(|_, ids| !ids.is_empty());
    Ok(keys)
}

fn finger(world: &mut World, call: &Call) -> Result<Data, DemoAnswer> {
    let mut found = Map::new();
    for (state, ids) in matching(world, call)? {
        let mut prints = Map::new();
        for id in ids {
            // Salt hashes the lines between the first and the last, with their line ends.
            let pem = fs::read_to_string(world.folder.keys(state).join(&id)).unwrap_or_default();
            let body: String = pem.split_inclusive('\n').filter(|line| !line.starts_with("-----")).collect();
            let pairs: Vec<String> = Sha256::digest(body).iter().map(|&byte| hex::encode([byte])).collect();
            prints.text(&id, &pairs.join(":"));
        }
        found.map(state, &prints);
    }
    Ok(found.data())
}

fn accept(world: &mut World, call: &Call) -> Result<Data, DemoAnswer> {
    move_keys(world, call, ACCEPTED, [("include_rejected", REJECTED), ("include_denied", DENIED)], "accept")
}

fn reject(world: &mut World, call: &Call) -> Result<Data, DemoAnswer> {
    move_keys(world, call, REJECTED, [("include_accepted", ACCEPTED), ("include_denied", DENIED)], "reject")
}

/// Pending keys always move, and the others where their keyword says so.
fn move_keys(
    world: &mut World,
    call: &Call,
    to: &'static str,
    also: [(&str, &str); 2],
    act: &str,
) -> Result<Data, DemoAnswer> {
    let included =
        |state: &str| also.iter().any(|(flag, from)| *from == state && call.get(flag).is_some_and(Value::is_truthy));
    let mut moved = KeyLists::new();
    for (state, ids) in matching(world, call)?.into_iter().filter(|(state, _)| *state == PENDING || included(state)) {
        for id in ids {
            world.log_failure(fs::rename(world.folder.keys(state).join(&id), world.folder.keys(to).join(&id)));
            key_changed(world, &id, act);
            moved.entry(to).or_default().push(id);
        }
    }
    Ok(Data::of(&moved))
}

/// Salt answers with the keys that still match, which is none.
fn delete(world: &mut World, call: &Call) -> Result<Data, DemoAnswer> {
    for (state, ids) in matching(world, call)? {
        for id in ids {
            world.log_failure(fs::remove_file(world.folder.keys(state).join(&id)));
            key_changed(world, &id, "delete");
        }
    }
    Ok(Map::new().data())
}

fn key_changed(world: &mut World, id: &str, act: &str) {
    world.outbox.fire("salt/key", Map::new().put("result", true).text("act", act).text("id", id));
    let Some(index) = world.fleet.find(id) else { return };
    let accepted = world.folder.keys(ACCEPTED).join(id).exists();
    let minion = &mut world.fleet[index];
    match (std::mem::replace(&mut minion.accepted, accepted), accepted) {
        (false, true) => world.connect_minion(index),
        (true, false) => {
            minion.cached = false;
            world.processes[index].clear();
            minion.queue.clear();
            world.log_failure(absent_is_fine(fs::remove_dir_all(world.folder.minion_cache(id))));
        }
        _ => {}
    }
}
