//! Describes a job for the history, and cuts what a minion sent to a size that is worth keeping.

use std::borrow::Cow;

use super::model::{Purpose, RequestDigests, RequestExtent, StoredRequest};
use super::tables::Tables;
use crate::salt::functions::StateSource;
use crate::salt::secrets::{MASK, Masker};
use crate::salt::{Call, Client, Data, Jid, Job, Starter, Value, args};

pub const LONGEST_NAME: usize = 2000;
pub const LONGEST_COMMENT: usize = 16 << 10;
const LONGEST_CHANGES: usize = 64 << 10;
const CUT: &str = "[saltdeck cut the rest]";
/// Keywords that say how a job runs, and not what it does.
const MANNERS: [&str; 5] = ["state_events", "queue", "concurrent", "test", "timeout"];

/// Whether a minion runs states for this job, also as one of several functions.
pub fn runs_states(call: &Call) -> bool {
    call.parts().iter().any(|part| part.runs_states() && !runs_on_master(part))
}

/// The job that this call is about, as `state.soft_kill` and `saltutil.kill_job` name it.
pub fn job_named(call: &Call) -> Option<Jid> {
    let named = call.get("jid").or(call.args.first().map(Data::value))?;
    // Salt's command line turns twenty digits into a number, which is too large for msgpack and so is sent as text.
    Jid::parse(named.text().trim_matches(['"', '\'']))
}

pub fn runs_on_master(call: &Call) -> bool {
    [Client::Runner, Client::Wheel].iter().any(|client| call.function.starts_with(client.prefix()))
}

/// Whether the history keeps this job's returns: it runs states, or may have changed something.
pub fn is_kept(call: &Call) -> bool {
    // Minions send their mine, and monitors ask the master, all day.
    let is_routine = ["mine.update", "runner.manage.", "runner.jobs.", "runner.cache.", "runner.batch.status"]
        .iter()
        .any(|start| call.function.starts_with(start) && !call.function.contains("clear"));
    call.runs_states() || call.facts().reads.is_none() && !is_routine && !call.only_looks()
}

/// The request with its real texts, which must not be stored.
pub fn real_request(tables: Tables, job: &Job, call: &Call) -> StoredRequest {
    let is_set = |key: &str| call.get(key).is_some_and(Value::is_truthy);
    let leaves_some_out = is_set("exclude") || is_set("whitelist") || call.has_unknown_arguments();
    let extent = match call.facts().states {
        None | Some(StateSource::Orchestration) => RequestExtent::Nothing,
        Some(_) if runs_on_master(call) || call.is_mock() => RequestExtent::Nothing,
        Some(_) if leaves_some_out || !call.facts().stops_gently => RequestExtent::Part,
        Some(_) if call.is_highstate() => RequestExtent::Highstate,
        Some(_) => RequestExtent::Sls,
    };
    let call = without_manners(call);
    let is_plain = matches!(extent, RequestExtent::Highstate | RequestExtent::Sls)
        && call.args.len() <= usize::from(extent == RequestExtent::Sls)
        && call.kwargs.iter().all(|(key, _)| ["mods", "saltenv"].contains(&key.as_str()))
        && !call.is_trimmed();
    let user = match job.starter {
        Starter::Schedule => "schedule",
        Starter::SaltCall => "salt-call",
        Starter::Master => &job.user,
    };
    let purpose = match job_named(&call) {
        Some(jid) if call.function == "state.soft_kill" => Purpose::Stops(jid),
        _ => Purpose::Own,
    };
    let mut request = StoredRequest {
        function: call.function.clone(),
        arguments: args::words(&call).join(" "),
        user: user.to_owned(),
        extent,
        title: call.title(),
        saltenv: saltenv_of(&call),
        has_own_pillar: is_set("pillar") || is_set("pillarenv"),
        is_plain,
        is_scheduled: job.starter == Starter::Schedule,
        is_dated_by_end: job.starter != Starter::Master,
        // The master names the minion as the target of each job that it gives an id.
        has_minion_jid: job.starter == Starter::Schedule && job.target.is_empty(),
        digests: RequestDigests::default(),
        part: 0,
        purpose,
    };
    request.digests = digests_of(tables, &request);
    request
}

pub fn digests_of(tables: Tables, real: &StoredRequest) -> RequestDigests {
    let mut sls = Vec::new();
    if real.extent == RequestExtent::Sls {
        sls.extend(real.title.split(',').map(|name| tables.name_digest(name.trim())));
    }
    RequestDigests { scope: tables.scope_digest(&real.scope_name()), saltenv: tables.name_digest(&real.saltenv), sls }
}

/// The request as it is stored.
pub fn masked_request(real: &StoredRequest, call: &Call, masker: &Masker) -> StoredRequest {
    let call = without_manners(&masker.call(call));
    let short = |text: &str| cut(text, LONGEST_NAME).into_owned();
    let title = short(&call.title());
    let saltenv = short(&saltenv_of(&call));
    StoredRequest {
        function: short(&masker.mask(&real.function)),
        arguments: short(&args::words(&call).join(" ")),
        user: short(&real.user),
        is_plain: real.is_plain && title == real.title && saltenv == real.saltenv,
        title,
        saltenv,
        ..real.clone()
    }
}

fn without_manners(call: &Call) -> Call {
    let mut call = call.clone();
    if call.runs_states() {
        call.kwargs.retain(|(key, _)| !MANNERS.contains(&key.as_str()));
    }
    call.kwargs.retain(|(key, _)| !key.starts_with("__pub_"));
    call
}

fn saltenv_of(call: &Call) -> String {
    match call.get("saltenv").filter(|name| !name.is_null()).map(Value::text) {
        Some(name) if name != "base" => name.into_owned(),
        _ => String::new(),
    }
}

pub fn cut(text: &str, most: usize) -> Cow<'_, str> {
    if text.len() <= most { text.into() } else { format!("{} {CUT}", &text[..text.floor_char_boundary(most)]).into() }
}

/// Whether a stored text may have been masked or cut.
pub fn is_altered(text: &str) -> bool {
    text.contains(MASK) || text.contains(CUT)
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
