//! Describes a job for the history, and cuts what a minion sent to a size that is worth keeping.

use std::borrow::Cow;

use super::model::{RequestExtent, StoredRequest};
use crate::salt::functions::StateSource;
use crate::salt::secrets::Masker;
use crate::salt::{Call, Client, Data, Job, Starter, Value, args};

pub const LONGEST_NAME: usize = 2000;
pub const LONGEST_COMMENT: usize = 16 << 10;
const LONGEST_CHANGES: usize = 64 << 10;
const CUT: &str = "[saltdeck cut the rest]";
/// Keywords that say how a job runs, and not what it does.
const MANNERS: [&str; 5] = ["state_events", "queue", "concurrent", "test", "timeout"];

pub fn runs_on_master(call: &Call) -> bool {
    [Client::Runner, Client::Wheel].iter().any(|client| call.function.starts_with(client.prefix()))
}

/// Whether the history keeps this job's returns: it runs states, or may have changed something.
pub fn is_kept(call: &Call) -> bool {
    // Minions send their mine, and monitors ask the master, all day.
    let is_routine = ["mine.update", "runner.manage.", "runner.jobs.", "runner.cache.", "runner.batch.status"]
        .iter()
        .any(|start| call.function.starts_with(start) && !call.function.contains("clear"));
    call.runs_states() || call.facts().reads.is_none() && !is_routine
}

pub fn describe(job: &Job, call: &Call, masker: &Masker) -> StoredRequest {
    let mut masked = masker.call(call);
    if call.runs_states() {
        masked.kwargs.retain(|(key, _)| !MANNERS.contains(&key.as_str()));
    }
    masked.kwargs.retain(|(key, _)| !key.starts_with("__pub_"));
    let is_set = |key: &str| call.get(key).is_some_and(Value::is_truthy);
    let leaves_some_out = is_set("exclude") || is_set("whitelist") || call.has_unknown_arguments();
    let extent = match call.facts().states {
        None | Some(StateSource::Orchestration) => RequestExtent::Nothing,
        Some(_) if runs_on_master(call) || call.is_mock() => RequestExtent::Nothing,
        Some(_) if leaves_some_out || !call.facts().stops_gently => RequestExtent::Part,
        Some(_) if call.is_highstate() => RequestExtent::Highstate,
        Some(_) => RequestExtent::Sls,
    };
    let saltenv = masked.get("saltenv").and_then(Value::as_str).filter(|name| name != "base").unwrap_or_default();
    let is_plain = matches!(extent, RequestExtent::Highstate | RequestExtent::Sls)
        && masked.args.len() <= usize::from(extent == RequestExtent::Sls)
        && masked.kwargs.iter().all(|(key, _)| ["mods", "saltenv"].contains(&key.as_str()))
        && (masked.title(), masked.get("saltenv")) == (call.title(), call.get("saltenv"))
        && masked.title().len() <= LONGEST_NAME
        && !call.is_trimmed();
    let user = match job.starter {
        Starter::Schedule => "schedule",
        Starter::SaltCall => "salt-call",
        Starter::Master => &job.user,
    };
    StoredRequest {
        function: cut(&call.function, LONGEST_NAME).into(),
        arguments: cut(&args::words(&masked).join(" "), LONGEST_NAME).into(),
        user: cut(user, LONGEST_NAME).into(),
        extent,
        title: cut(&masked.title(), LONGEST_NAME).into(),
        saltenv: cut(&saltenv, LONGEST_NAME).into(),
        has_own_pillar: is_set("pillar") || is_set("pillarenv"),
        is_plain,
        is_scheduled: job.starter == Starter::Schedule,
        is_dated_by_end: job.starter != Starter::Master,
    }
}

pub fn cut(text: &str, most: usize) -> Cow<'_, str> {
    if text.len() <= most { text.into() } else { format!("{} {CUT}", &text[..text.floor_char_boundary(most)]).into() }
}

/// Masked changes within the size that we keep, with `edit` applied to each text. A command's pid is left out, so that
/// a command that does the same on every run is stored once.
pub fn kept_changes(changes: Value, edit: fn(&str) -> Cow<str>) -> Data {
    let is_command = changes.find("retcode").is_some();
    shorten(changes, is_command, edit, &mut LONGEST_CHANGES.clone())
}

fn shorten(value: Value, drops_pid: bool, edit: fn(&str) -> Cow<str>, room: &mut usize) -> Data {
    let mut members = |entries: &mut dyn Iterator<Item = (String, Value)>| {
        let mut kept = Vec::new();
        for (key, inner) in entries {
            if *room == 0 {
                kept.push((CUT.to_owned(), Data::of(CUT)));
                break;
            }
            *room = room.saturating_sub(key.len() + 1);
            kept.push((key, shorten(inner, false, edit, room)));
        }
        kept
    };
    if value.is_map() {
        let entries = value.entries().map(|(key, inner)| (cut(&key.text(), LONGEST_NAME).into_owned(), inner));
        let kept = members(&mut entries.filter(|(key, _)| !(drops_pid && key == "pid")));
        Data::map(kept.iter().map(|(key, inner)| (key, inner.value())))
    } else if value.is_list() {
        let kept = members(&mut value.items().map(|item| (String::new(), item)));
        Data::list(kept.iter().map(|(_, item)| item.value()))
    } else if value.raw_text().is_some() || value.bytes().len() > LONGEST_NAME {
        // Half of the room is left for what follows, such as the stderr after a long stdout.
        let whole = value.text();
        let text = cut(&whole, (*room / 2).max(200));
        *room = room.saturating_sub(text.len());
        Data::of(&edit(&text))
    } else {
        *room = room.saturating_sub(value.bytes().len());
        value.to_data()
    }
}
