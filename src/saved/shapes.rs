//! Finds the job and its returns in documents, whichever of Salt's commands printed them.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::noise::{self, Notice};
use super::{HOW_TO_SAVE, Saved, SavedError};
use crate::engine::results::{Results, is_state_set};
use crate::salt::{Call, Data, Event, Jid, Job, MinionId, Return, Value};

/// The most containers that lie around a minion's return, and one more to tell them by.
pub(super) const MOST_LEVELS: usize = 5;
/// Salt's own mark for a return with parts missing, which is never judged good.
const PART_MISSING: &str = "VALUE_TRIMMED";
/// Without one of these, [`Collector::document`] takes a map for minions and their returns.
const WRAPPING_KEYS: [&str; 4] = ["data", "return", "info", "Function"];

#[derive(Default)]
pub(super) struct Collector {
    saved: Saved,
    positions: HashMap<MinionId, usize>,
    named: BTreeSet<MinionId>,
    jids: BTreeSet<Jid>,
    is_batch: bool,
    matched_nothing: bool,
    repeated: BTreeSet<MinionId>,
}

/// What is whole of a return that was cut short, marked so that it cannot pass for all of it.
pub(super) fn unfinished(states: Value) -> Data {
    let mark = Data::of(PART_MISSING);
    let is_whole = |state: Value| state.find("result").is_some_and(|result| result.raw_text().is_none());
    let mut whole: Vec<_> = states.entries().filter(|(_, state)| is_whole(*state)).collect();
    let Some((key, last)) = whole.pop().filter(|_| is_state_set(states)) else { return mark };
    let last = Data::map(last.entries().map(|(key, value)| (key.text(), value)).chain([("rest".into(), mark.value())]));
    Data::map(whole.into_iter().chain([(key, last.value())]).map(|(key, state)| (key.text(), state)))
}

/// How many containers of a cut document to close so that only whole returns are left. None for an event.
pub(super) fn levels_above_returns(document: Value) -> Option<usize> {
    if document.is_list() {
        return Some(2);
    }
    let (key, first) = document.entries().next()?;
    let is_wrapped = |key: &str| document.find(key).is_some_and(|inner| !is_state_set(inner));
    Some(match key.raw_text()? {
        b"tag" => return None,
        b"return" if first.is_list() => 3,
        b"info" if first.is_list() => 4,
        _ if is_listing(first) => 3,
        _ if is_listing(document) || is_wrapped("data") => 2,
        _ => 1,
    })
}

/// `jobs.list_job`.
fn is_listing(value: Value) -> bool {
    !is_state_set_at_once(value) && value.find("Function").is_some_and(|function| function.raw_text().is_some())
}

/// Looks only at the first key, and so never scans a large return.
fn is_state_set_at_once(value: Value) -> bool {
    value.entries().next().and_then(|(key, _)| key.as_str()).is_some_and(|key| key.contains("_|-"))
}

impl Collector {
    pub fn cut(&mut self, how: String) {
        self.saved.cut.get_or_insert_with(|| format!("The file is cut short: {how}."));
    }

    pub fn notice(&mut self, line: &str) {
        match noise::notice(line) {
            Some(Notice::Jid(jid)) => self.jid(jid),
            Some(Notice::Batch(minions)) => {
                self.is_batch = true;
                self.named.extend(minions.into_iter().map(MinionId::new));
            }
            Some(Notice::Silent(minions)) => self.named.extend(minions.into_iter().map(MinionId::new)),
            Some(Notice::NoMatch) => self.matched_nothing = true,
            None => {}
        }
    }

    fn jid(&mut self, text: &str) {
        self.jids.extend(Jid::is_valid(text).then(|| Jid::new(text)));
    }

    pub fn event(&mut self, tag: &[u8], data: Data) {
        self.saved.events.push(Event::new(tag.to_vec(), data));
    }

    pub fn document(&mut self, document: &Data) {
        let value = document.value();
        let [tag, data, outputter, returned, info, id] =
            value.pick(["tag", "data", "outputter", "return", "info", "id"]);
        if value.is_list() {
            value.items().for_each(|item| self.document(&document.share(item)));
        } else if let Some(tag) = tag.raw_text().filter(|_| data.is_map()) {
            self.event(tag, document.share(data));
        } else if is_state_set_at_once(value) {
            self.answer(Return::new(MinionId::new("local"), document.clone()));
        } else if is_listing(value) {
            self.listing(document);
        } else if let Some(minion) = id.as_str().filter(|_| value.find("return").is_some()) {
            self.minion(&minion, document.clone());
        } else if info.items().any(is_listing) {
            self.document(&document.share(info));
        } else if returned.is_list() && returned.items().all(Value::is_map) {
            self.document(&document.share(returned));
        } else if data.is_map()
            && (!outputter.is_null() || data.entries().all(|(_, inner)| is_state_set(inner)) && data.is_truthy())
        {
            self.document(&document.share(data));
        } else {
            self.returns(document);
        }
    }

    /// As [`Collector::document`] for a map in pieces. Only a wrapping needs them joined, and scanned again.
    pub fn entries(&mut self, entries: Vec<(Data, Data)>) {
        let is_telling = |key: &str| WRAPPING_KEYS.contains(&key) || key.contains("_|-");
        if entries.iter().any(|(key, _)| is_telling(&key.value().text())) {
            return self.document(&Data::map(entries.iter().map(|(key, value)| (key.value().text(), value.value()))));
        }
        entries.into_iter().for_each(|(key, value)| self.entry(&key.value().text(), value));
    }

    fn returns(&mut self, document: &Data) {
        document.value().entries().for_each(|(key, value)| self.entry(&key.text(), document.share(value)));
    }

    fn entry(&mut self, key: &str, data: Data) {
        let value = data.value();
        match key {
            // `--batch` prints these two beside each minion.
            "retcode" if value.as_i64().is_some() => {}
            "jid" if Jid::is_valid(&value.text()) => self.jid(&value.text()),
            _ if is_listing(value) => {
                self.jid(key);
                self.listing(&data);
            }
            _ => self.minion(key, data),
        }
    }

    fn listing(&mut self, listing: &Data) {
        let [jid, function, arguments, target, target_type, user, minions, results] = listing.value().pick([
            "jid",
            "Function",
            "Arguments",
            "Target",
            "Target-type",
            "User",
            "Minions",
            "Result",
        ]);
        let load = [("fun", function), ("arg", arguments), ("tgt", target), ("tgt_type", target_type), ("user", user)];
        self.saved.record.job = Job::from_load(Jid::new(""), Data::map(load).value());
        self.jid(&jid.text());
        self.named.extend(minions.strings().map(MinionId::new));
        for (minion, envelope) in results.entries() {
            self.minion(&minion.text(), listing.share(envelope));
        }
        // YAML and text sort the keys, so there the target follows the returns.
        if listing.value().find("Target").is_none() && listing.value().find("jid").is_none() {
            self.cut("the job's listing ends before its target".to_owned());
            self.close_last_return(true);
        }
    }

    /// Takes off the wrappings of `--full-return`, salt-ssh, the job cache and runners.
    fn minion(&mut self, minion: &str, value: Data) {
        let mut answer = Return::new(MinionId::new(minion), value);
        while answer.value.value().is_map() && !is_state_set_at_once(answer.value.value()) {
            let outer = answer.value.clone();
            let [retcode, success, jid, function, arguments, outputter, data] =
                outer.value().pick(["retcode", "success", "jid", "fun", "fun_args", "outputter", "data"]);
            let is_envelope = outer.value().entries().len() == 1
                || [retcode, success, jid, function].iter().any(|part| !part.is_null());
            let inner = outer.value().find("return").or_else(|| outer.value().find("ret")).filter(|_| is_envelope);
            let orchestration = data.entries().next().filter(|_| !outputter.is_null()).map(|(_, states)| states);
            let Some(inner) = inner.or(orchestration) else { break };
            self.jid(&jid.text());
            if let Some(function) = function.as_str() {
                self.saved.record.job.call.get_or_insert_with(|| Call::from_wire(&function, arguments));
            }
            answer.retcode = answer.retcode.or(retcode.as_i64());
            answer.success = answer.success.or(success.as_bool());
            answer.value = outer.share(inner);
        }
        let value = answer.value.value();
        // Some versions of `--batch` put the exit code among the states.
        if self.is_batch && value.get("retcode").as_i64().is_some() && is_state_set(value) {
            answer.value =
                Data::map(value.entries().map(|(key, state)| (key.text(), state)).filter(|(key, _)| key != "retcode"));
        }
        self.answer(answer);
    }

    fn answer(&mut self, answer: Return) {
        self.named.insert(answer.minion.clone());
        let value = answer.value.value();
        // `--batch` prints an empty map for a minion that it gave up on.
        let timed_out = self.is_batch && value.is_map() && !value.is_truthy();
        if timed_out || value.raw_text().is_some_and(|text| text.starts_with(b"Minion did not return")) {
            return;
        }
        let returns = &mut self.saved.record.returns;
        let position = *self.positions.entry(answer.minion.clone()).or_insert(returns.len());
        let Some(earlier) = returns.get_mut(position) else { return returns.push(answer) };
        if earlier.value != answer.value {
            self.repeated.insert(answer.minion.clone());
            let status = |answer: &Return| Results::default().record(answer).first().map(|(_, status)| *status);
            if status(&answer) <= status(earlier) {
                *earlier = answer;
            }
        }
    }

    /// Adds, as unfinished, the return that a cut document ends in.
    pub fn unfinished_document(&mut self, document: &Data) {
        let mut with_last = Self::default();
        with_last.document(document);
        if let Some(last) =
            with_last.saved.record.returns.pop().filter(|last| !self.positions.contains_key(&last.minion))
        {
            self.answer(Return::new(last.minion, unfinished(last.value.value())));
        }
    }

    /// For forms with no closing mark. Marks the last return as unfinished if it is known to be, or if its last state
    /// lacks what Salt prints last. Tells whether it did.
    pub fn close_last_return(&mut self, is_known_cut: bool) -> bool {
        let Some(last) = self.saved.record.returns.last_mut() else { return is_known_cut };
        let states = last.value.value();
        let lacks = |state: Value, key: &str| state.find(key).is_none();
        let is_unfinished = |(_, state): (Value, Value)| {
            lacks(state, "result")
                || state.get("result").raw_text().is_some()
                || lacks(state, "start_time") && !lacks(state, "duration")
        };
        let ends_in_key =
            states.raw_text().is_some_and(|text| !text.contains(&b' ') && memchr::memmem::find(text, b"_|-").is_some());
        let is_cut =
            is_known_cut || ends_in_key || is_state_set(states) && states.entries().last().is_some_and(is_unfinished);
        if is_cut {
            last.value = unfinished(states);
        }
        is_cut
    }

    /// `any_text`: a bare string is taken for a return. In YAML, any line with a colon would be one.
    pub fn finish(mut self, any_text: bool) -> Result<Saved, SavedError> {
        if !self.saved.events.is_empty() {
            return Ok(Saved { events: self.saved.events, cut: self.saved.cut, ..Saved::default() });
        }
        if self.named.is_empty() {
            return Err(SavedError(match self.saved.cut {
                Some(cut) => format!("{cut} No return is left; save the output again"),
                None if self.matched_nothing => "the job in this output matched no minion".to_owned(),
                None => format!("found no minion's return in it; {HOW_TO_SAVE}"),
            }));
        }
        self.check_is_run(any_text)?;
        let job = &mut self.saved.record.job;
        job.minions = self.named.into_iter().collect();
        // Each batch has its own id, and the file does not say which minion had which.
        job.jid = self.jids.first().filter(|_| self.jids.len() == 1).cloned();
        if let Some(first) = self.repeated.first() {
            let count = self.repeated.len();
            self.saved.notes.push(format!(
                "The file holds several returns of {count} minion(s), such as {first}; the worst of each is shown."
            ));
        }
        Ok(self.saved)
    }

    /// Any map would read as minions and their returns, so a file that names no function must look like a state run.
    fn check_is_run(&self, any_text: bool) -> Result<(), SavedError> {
        let record = &self.saved.record;
        let has_silent = self.named.len() > record.returns.len();
        if record.job.call.is_some()
            || has_silent
            || record.returns.iter().any(|answer| is_state_set(answer.value.value()))
        {
            return Ok(());
        }
        let could_be_failure = |value: Value| match value.as_str() {
            Some(text) => {
                any_text
                    || [PART_MISSING, "ERROR", "Traceback", "is not available", "Passed invalid"]
                        .iter()
                        .any(|sign| text.contains(sign))
            }
            None if value.is_map() => !value.is_truthy() || value.find("retcode").is_some(),
            None => value.as_f64().is_none() && value.items().all(|item| item.raw_text().is_some()),
        };
        match record.returns.iter().find(|answer| !could_be_failure(answer.value.value())) {
            Some(odd) => Err(SavedError(format!(
                "this is not the output of a state run: {:?} holds neither states nor an error; {HOW_TO_SAVE}",
                &*odd.minion
            ))),
            None => Ok(()),
        }
    }
}
