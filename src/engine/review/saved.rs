//! A preview as it is kept for review: masked, with keyed digests of each change and input as it really was.

use std::collections::BTreeMap;

use foldhash::HashMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::effects::StateEffect;
use super::input_check::{InputCheck, Unchecked};
use super::inputs::FleetInputs;
use crate::data;
use crate::engine::results::{Outcome, Results, State, Status};
use crate::salt::args::BadWords;
use crate::salt::secrets::{MASK, Masker, could_mask_to};
use crate::salt::{Call, Data, Jid, Job, JobRecord, KEY_SEPARATOR, MinionId, Return, args};

const PILLAR: &str = "pillar";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SavedPlan {
    #[serde(flatten)]
    pub origin: PlanOrigin,
    pub function: String,
    /// As they would be typed, masked, and without `test`.
    pub arguments: Vec<String>,
    pub arguments_digest: String,
    /// Tells whether two plans' digests were made with one key.
    pub key_digest: String,
    pub commit: Option<String>,
    /// What version 1 has in place of `inputs`: a digest of the state and pillar files, where they could be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tree_digest: Option<String>,
    pub groups: Vec<SavedGroup>,
    pub states: Vec<PlannedState>,
    #[serde(default)]
    pub inputs: Option<FleetInputs>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PlanOrigin {
    pub master: String,
    pub master_id: String,
    pub user: String,
    pub time: Timestamp,
    pub jid: Option<Jid>,
    pub target: String,
    pub target_type: String,
}

/// Minions whose previews were the same.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SavedGroup {
    pub minions: Vec<MinionId>,
    pub status: Status,
    /// Positions in the plan's `states`, in the order that they run.
    pub states: Vec<usize>,
    /// What they returned in place of states.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<serde_json::Value>,
}

/// Of a state that changes nothing, only its id, function and SLS are kept.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PlannedState {
    pub id: String,
    pub function: String,
    pub sls: String,
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub comment: String,
    #[serde(default, skip_serializing_if = "serde_json::Value::is_null")]
    pub changes: serde_json::Value,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unknown_contents: bool,
    /// Of the change without noise.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub digest: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub exact_digest: String,
}

/// What a plan is made from.
pub struct PlanParts<'a> {
    pub origin: PlanOrigin,
    pub call: &'a Call,
    pub results: &'a Results,
    pub statuses: Vec<(&'a MinionId, Status)>,
    pub commit: Option<String>,
    pub inputs: FleetInputs,
    pub masker: &'a Masker,
    /// Under our private key, so that no masked value can be guessed from it.
    pub digest: &'a dyn Fn(&str) -> String,
}

/// The id, function and SLS; the outcome; the name and comment; and the changes.
type StateIdentity<'a> = ([&'a str; 3], Outcome, [String; 2], &'a [u8]);

/// The distinct states of a plan. Each is masked once, however many minions have it.
#[derive(Default)]
struct StatePool<'a> {
    states: Vec<PlannedState>,
    places: HashMap<StateIdentity<'a>, usize>,
}

impl<'a> StatePool<'a> {
    fn place(&mut self, state: &State<'a>, parts: &PlanParts) -> usize {
        let (texts, changes) = match state.outcome {
            Outcome::Unchanged => Default::default(),
            _ => ([state.name, state.comment].map(|text| text.get().into_owned()), state.changes.bytes()),
        };
        *self.places.entry(([state.id, state.function, state.sls], state.outcome, texts, changes)).or_insert_with(
            || {
                self.states.push(PlannedState::of(state, parts));
                self.states.len() - 1
            },
        )
    }
}

/// Why the words that were typed beside a plan do not give its call.
#[derive(Debug, thiserror::Error)]
pub enum NotThePlansCall {
    #[error(transparent)]
    Words(#[from] BadWords),
    #[error("a plan holds no secret, so give {key}= again, with its values: {line}")]
    Withheld { key: String, line: String },
    #[error("a plan has its own target and arguments, which are: {0}")]
    Differs(String),
}

impl SavedPlan {
    pub fn of(parts: PlanParts) -> Self {
        let mut pool = StatePool::default();
        let mut groups = Vec::<SavedGroup>::new();
        let mut places = HashMap::default();
        for &(minion, status) in &parts.statuses {
            let states: Vec<usize> = parts.results.states(minion).map(|state| pool.place(&state, &parts)).collect();
            let answer = parts.results.value(minion).map(|value| as_json(&parts.masker.value(value)));
            let key = (status, states.clone(), answer.as_ref().map(ToString::to_string));
            let place = *places.entry(key).or_insert_with(|| {
                groups.push(SavedGroup { minions: Vec::new(), status, states, answer });
                groups.len() - 1
            });
            groups[place].minions.push(minion.clone());
        }
        groups.sort_by_key(|group| std::cmp::Reverse(group.minions.len()));
        let call = parts.call.clone().applying();
        let mut masked = parts.masker.call(&call);
        if let Some(pillar) = call.get(PILLAR) {
            masked.set(PILLAR, Masker::everything(pillar));
        }
        let target = parts.masker.target(&parts.origin.target).into_owned();
        let mut inputs = parts.inputs;
        inputs.mask(parts.masker);
        Self {
            function: call.function.clone(),
            arguments: args::words(&masked),
            arguments_digest: (parts.digest)(&spell_arguments(&call)),
            key_digest: (parts.digest)("the key of a plan"),
            commit: parts.commit,
            tree_digest: None,
            origin: PlanOrigin { target, ..parts.origin },
            groups,
            states: pool.states,
            inputs: Some(inputs),
        }
    }

    /// The call to apply, with masks in it.
    pub fn masked_call(&self) -> Call {
        args::parse(&self.function, &self.arguments)
    }

    /// The keywords whose values have to be given again.
    pub fn withheld(&self) -> Vec<String> {
        let is_masked = |(key, value): &(String, Data)| key == PILLAR || value.value().text().contains(MASK);
        self.masked_call().kwargs.into_iter().filter(is_masked).map(|(key, _)| key).collect()
    }

    /// The call to apply, with `words` in place of what is withheld.
    pub fn call_with(&self, words: &[String]) -> Result<Call, NotThePlansCall> {
        let mut stored = self.masked_call();
        let typed = Call::state_apply(words)?;
        let mut call = stored.clone();
        if !typed.args.is_empty() {
            call.args.clone_from(&typed.args);
        }
        for (key, value) in &typed.kwargs {
            call.set(key, value.clone());
        }
        let line = stored.typed_line();
        let is_given = |key: &String| typed.get(key).is_some_and(|value| !value.text().contains(MASK));
        if let Some(key) = self.withheld().iter().find(|key| !is_given(key)) {
            return Err(NotThePlansCall::Withheld { key: key.clone(), line });
        }
        // Another inline pillar is for the new preview and the digests to find, which can say what it changes.
        if let Some(pillar) = call.get(PILLAR)
            && stored.get(PILLAR).is_some()
        {
            stored.set(PILLAR, pillar.to_data());
        }
        if could_mask_to(&call, &stored) { Ok(call) } else { Err(NotThePlansCall::Differs(line)) }
    }

    /// The minions whose states the plan shows, by id. Only these are applied to.
    pub fn minions(&self) -> Vec<MinionId> {
        self.minions_where(SavedGroup::is_previewed)
    }

    /// Those that were targeted and gave no preview.
    pub fn left_out(&self) -> Vec<MinionId> {
        self.minions_where(|group| !group.is_previewed())
    }

    fn minions_where(&self, wanted: impl Fn(&SavedGroup) -> bool) -> Vec<MinionId> {
        let groups = self.groups.iter().filter(|group| wanted(group));
        let mut minions: Vec<MinionId> = groups.flat_map(|group| group.minions.clone()).collect();
        minions.sort();
        minions
    }

    /// Whether the preview of `group` has nothing to do for the states with this id.
    pub(super) fn is_idle(&self, group: &SavedGroup, id: &str) -> bool {
        self.states_of(group).all(|state| state.id != id || state.outcome == Outcome::Unchanged)
    }

    /// What no later check will be able to compare, with the minions that have it.
    pub fn uncheckable(&self) -> BTreeMap<Unchecked, Vec<MinionId>> {
        let mut found: BTreeMap<Unchecked, Vec<MinionId>> = BTreeMap::new();
        let Some(inputs) = &self.inputs else { return found };
        for group in self.groups.iter().filter(|group| group.is_previewed()) {
            for minion in &group.minions {
                for unchecked in InputCheck::foreseen(inputs, minion, |id| self.is_idle(group, id)) {
                    found.entry(unchecked).or_default().push(minion.clone());
                }
            }
        }
        for minions in found.values_mut() {
            minions.sort();
        }
        found
    }

    pub fn states_of<'a>(&'a self, group: &'a SavedGroup) -> impl Iterator<Item = &'a PlannedState> {
        group.states.iter().filter_map(|&place| self.states.get(place))
    }

    /// The preview again, as a job with its returns.
    pub fn as_record(&self) -> JobRecord {
        let PlanOrigin { user, jid, target, target_type, .. } = self.origin.clone();
        let minions = self.minions_where(|_| true);
        let call = Some(self.masked_call().previewing());
        let mut record =
            JobRecord { job: Job { jid, call, target, target_type, user, minions, ..Job::default() }, returns: vec![] };
        for group in self.groups.iter().filter(|group| !matches!(group.status, Status::NoResponse | Status::NotSent)) {
            let results: Vec<_> = self.states_of(group).enumerate().map(|(at, state)| state.as_result(at)).collect();
            let states = || Data::map(results.iter().map(|(key, result)| (key, result.value())));
            let value = group.answer.as_ref().map_or_else(states, Data::of);
            let is_cut = group.status == Status::Incomplete;
            let returned = |minion: &MinionId| Return { is_cut, ..Return::new(minion.clone(), value.clone()) };
            record.returns.extend(group.minions.iter().map(returned));
        }
        record
    }
}

impl SavedGroup {
    pub fn is_previewed(&self) -> bool {
        self.answer.is_none() && self.status.ran_to_its_end()
    }
}

impl PlannedState {
    fn of(state: &State, parts: &PlanParts) -> Self {
        let mut planned = Self {
            id: parts.masker.text(state.id).into_owned(),
            function: state.function.to_owned(),
            sls: state.sls.to_owned(),
            outcome: state.outcome,
            name: String::new(),
            comment: String::new(),
            changes: serde_json::Value::Null,
            unknown_contents: false,
            digest: String::new(),
            exact_digest: String::new(),
        };
        if state.outcome != Outcome::Unchanged {
            let effect = StateEffect::of(state);
            let masked = effect.masked(parts.masker);
            planned.name = masked.name;
            planned.comment = masked.comment;
            planned.changes = as_json(&masked.changes);
            planned.unknown_contents = effect.has_unknown_contents;
            planned.digest = (parts.digest)(&effect.essence(parts.origin.time));
            planned.exact_digest = (parts.digest)(&effect.exactly());
        }
        planned
    }

    pub fn effect(&self) -> StateEffect {
        StateEffect {
            id: self.id.clone(),
            function: self.function.clone(),
            name: self.name.clone(),
            outcome: self.outcome,
            comment: self.comment.clone(),
            changes: Data::of(&self.changes),
            has_unknown_contents: self.unknown_contents,
        }
    }

    /// The key and the result, as Salt returns them.
    fn as_result(&self, position: usize) -> (String, Data) {
        let (module, function) = self.function.split_once('.').unwrap_or_default();
        let name = if self.name.is_empty() { &self.id } else { &self.name };
        let result = (self.outcome != Outcome::Changed).then_some(self.outcome == Outcome::Unchanged);
        let result = data!({
            "__id__": self.id, "__sls__": self.sls, "__run_num__": position,
            "name": name, "result": result, "comment": self.comment, "changes": self.changes,
        });
        ([module, &self.id, name, function].join(KEY_SEPARATOR), result)
    }
}

fn as_json(value: &Data) -> serde_json::Value {
    serde_json::to_value(value).unwrap_or_default()
}

/// The same whatever the order of the keywords, or of the keys in them.
fn spell_arguments(call: &Call) -> String {
    let keywords = Data::map(call.kwargs.iter().map(|(key, value)| (key, value.value())));
    let mut all = as_json(&Data::list(call.args.iter().chain([&keywords]).map(Data::value)));
    all.sort_all_objects();
    all.to_string()
}
