//! Finds the job and its returns in documents, whichever of Salt's commands printed them.

use super::collector::{Collector, UNNAMED};
use super::doubt::{self, Company};
use super::{nested, signs};
use crate::data;
use crate::salt::{Call, Data, Jid, Job, KEY_SEPARATOR, MinionId, Return, Value, is_state_set};

/// The keys under which Salt's commands put minions or a return.
const WRAPPING_KEYS: [&str; 5] = ["data", "return", "ret", "info", "Result"];
/// The keys of `jobs.list_job`. YAML and text sort them, so there the first is `Arguments`.
const LISTING_KEYS: [&str; 9] =
    ["Arguments", "Function", "Minions", "Result", "StartTime", "Target", "Target-type", "User", "Error"];

pub(super) fn could_be_minion(key: &str) -> bool {
    !WRAPPING_KEYS.contains(&key) && !key.contains(KEY_SEPARATOR)
}

/// Whether it surely is a minion's return: states, bare or in an envelope, or errors that Salt words so.
pub(super) fn is_return(value: Value) -> bool {
    is_state_set_at_once(value)
        || value.pick(["return", "ret"]).into_iter().any(is_state_set_at_once)
        || value.strings().next().is_some_and(|first| signs::is_error(&first))
}

/// Whether the whole entries of a broken document can be read without the rest. An event cannot.
pub(super) fn is_worth_salvaging(document: Value) -> bool {
    document.find("tag").is_none()
}

/// The states of a return that was cut short, as far as they are whole.
pub(super) fn whole_states(states: Value) -> Data {
    if is_state_set(states) { doubt::whole_part(&states.to_data()) } else { data!({}) }
}

/// `jobs.list_job`.
fn is_listing(value: Value) -> bool {
    !is_state_set_at_once(value) && value.find("Function").is_some_and(|function| function.raw_text().is_some())
}

/// Looks only at the first key, and so never scans a large return.
fn is_state_set_at_once(value: Value) -> bool {
    value.entries().next().and_then(|(key, _)| key.as_str()).is_some_and(|key| key.contains(KEY_SEPARATOR))
}

pub(super) fn document(found: &mut Collector, whole: &Data) {
    let value = whole.value();
    let [tag, data, outputter, returned, info, id] = value.pick(["tag", "data", "outputter", "return", "info", "id"]);
    let is_sure = |(_, inner): (Value, Value)| is_state_set(inner) || inner.is_list() && inner.is_truthy();
    let has_minions = data.is_map() && (!outputter.is_null() || found.passed_here() || data.entries().any(is_sure));
    if value.is_list() {
        for item in value.items() {
            document(found, &whole.share(item));
        }
    } else if data.is_map()
        && let Some(tag) = tag.raw_text()
    {
        found.event(tag, whole.share(data));
    } else if is_state_set_at_once(value) {
        found.states(UNNAMED, whole.clone(), false);
    } else if is_listing(value) {
        listing(found, whole);
    } else if let Some(id) = id.as_str()
        && value.find("return").is_some()
    {
        minion(found, &id, whole.clone(), false);
    } else if info.items().any(is_listing) {
        document(found, &whole.share(info));
    } else if returned.is_list() && returned.items().all(Value::is_map) {
        document(found, &whole.share(returned));
    } else if has_minions && !is_state_set_at_once(data) {
        returns(found, &whole.share(data));
    } else {
        returns(found, whole);
    }
}

/// Keys from the first column of YAML or nested text, which come one by one. `is_cut` is about the last.
pub(super) fn top_level(found: &mut Collector, entries: &Data, is_cut: bool) {
    let Some((key, value)) = entries.value().entries().last() else { return };
    let key = key.text();
    if key == LISTING_KEYS[0] || !found.listing.is_empty() && LISTING_KEYS.contains(&&*key) {
        if key == LISTING_KEYS[0] {
            found.listing.clear();
        }
        found.listing.push((key.clone().into_owned(), entries.share(value)));
        found.is_listing = found.listing.iter().all(|(key, _)| key != "Target");
        job_of_listing(found, nested::map(&found.listing).value());
    } else if key.contains(KEY_SEPARATOR) {
        let states = whole_states(entries.value());
        let states = states.value().entries().map(|(key, state)| (key.text().into_owned(), state.to_data()));
        found.unnamed_states(states.collect(), is_cut);
    } else if !is_cut {
        document(found, entries);
    } else if could_be_minion(&key) && !Jid::is_valid(&key) {
        minion(found, &key, entries.share(value), true);
    } else {
        document(found, entries);
    }
}

fn returns(found: &mut Collector, map: &Data) {
    // `--batch` and runners print these beside the minions.
    let is_beside = |key: &str, value: Value| match key {
        "retcode" => value.as_i64().is_some(),
        "outputter" => value.raw_text().is_some(),
        "jid" => Jid::is_valid(&value.text()),
        _ => false,
    };
    found.jid(&map.get("jid").text());
    let entries = map.value().entries().filter(|(key, value)| !is_beside(&key.text(), *value));
    let company = if found.passed_here() || entries.clone().any(|(_, value)| is_return(value)) {
        Company::States
    } else if entries.clone().nth(1).is_none() {
        Company::Alone
    } else {
        Company::Others
    };
    for (key, value) in entries {
        let key = key.text();
        if is_listing(value) {
            found.jid(&key);
            listing(found, &map.share(value));
        } else if !is_return(value) && value.entries().any(|(_, inner)| is_state_set_at_once(inner)) {
            // A heading of somebody's own, above an indented run.
            returns(found, &map.share(value));
        } else {
            let answer = unwrapped(found, &key, map.share(value));
            found.answer(answer, company);
        }
    }
}

pub(super) fn job_of_listing(found: &mut Collector, listing: Value) {
    let [jid, function, arguments, target, target_type, user, minions] =
        listing.pick(["jid", "Function", "Arguments", "Target", "Target-type", "User", "Minions"]);
    let load = [("fun", function), ("arg", arguments), ("tgt", target), ("tgt_type", target_type), ("user", user)];
    let job = Job::from_load(Jid::new(""), Data::map(load).value());
    if job.call.as_ref().is_some_and(|call| found.wants(call)) {
        found.job = Job { jid: None, ..job };
    }
    found.jid(&jid.text());
    for minion in minions.strings() {
        found.expect(&minion);
    }
}

fn listing(found: &mut Collector, listing: &Data) {
    job_of_listing(found, listing.value());
    let was_listing = std::mem::replace(&mut found.is_listing, true);
    for (id, envelope) in listing.get("Result").entries() {
        minion(found, &id.text(), listing.share(envelope), false);
    }
    found.is_listing = was_listing;
    // YAML and text sort the keys, so there the target follows the returns.
    if listing.value().find("Target").is_none() && listing.value().find("jid").is_none() {
        found.damage.cut("the job's listing ends before its target".to_owned());
    }
}

pub(super) fn minion(found: &mut Collector, id: &str, value: Data, is_cut: bool) {
    let mut answer = unwrapped(found, id, value);
    if is_cut {
        answer.value = whole_states(answer.value.value());
        answer.is_cut = true;
    }
    found.answer(answer, Company::Alone);
}

/// Takes off the wrappings of `--full-return`, salt-ssh, the job cache and runners.
fn unwrapped(found: &mut Collector, minion: &str, value: Data) -> Return {
    let mut answer = Return::new(MinionId::new(minion), value);
    while answer.value.value().is_map() && !is_state_set_at_once(answer.value.value()) {
        let outer = answer.value.clone();
        let [retcode, success, jid, function, arguments, outputter, data] =
            outer.value().pick(["retcode", "success", "jid", "fun", "fun_args", "outputter", "data"]);
        let is_envelope =
            outer.value().entries().len() == 1 || [retcode, success, jid, function].iter().any(|part| !part.is_null());
        // salt-ssh gives an empty return beside the streams that say why it failed.
        let has_reason =
            retcode.is_truthy() && outer.value().pick(["stdout", "stderr"]).iter().any(|it| it.is_truthy());
        let inner = outer.value().find("return").or_else(|| outer.value().find("ret"));
        let inner = inner.filter(|inner| is_envelope && (inner.is_truthy() || !has_reason));
        let orchestration = if outputter.is_null() { None } else { data.entries().next().map(|(_, states)| states) };
        let Some(inner) = inner.or(orchestration) else { break };
        found.jid(&jid.text());
        let call = function.as_str().map(|function| Call::from_wire(&function, arguments));
        if let Some(call) = call.filter(|call| found.wants(call)) {
            found.job.call = Some(call);
        }
        answer.retcode = answer.retcode.or(retcode.as_i64());
        answer.success = answer.success.or(success.as_bool());
        answer.value = outer.share(inner);
    }
    let value = answer.value.value();
    // Some versions of `--batch` put the exit code among the states.
    if found.is_batch && value.get("retcode").as_i64().is_some() && is_state_set(value) {
        let states = value.entries().map(|(key, state)| (key.text(), state));
        answer.value = Data::map(states.filter(|(key, _)| key != "retcode"));
    }
    answer
}
