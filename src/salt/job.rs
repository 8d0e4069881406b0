//! Jobs and their returns, in the one shape that the bus, the job cache and saved files all give.

use super::{Call, Data, Jid, MinionId, Value};

/// What the bus puts in place of a value when an event is over `max_event_size`.
const TRIMMED: &[u8] = b"VALUE_TRIMMED";
const UNKNOWN_ARGUMENTS: &str = "(arguments unknown)";
const SCHEDULE_USER: &str = "schedule ";
const STATES_OF_TOP_FILE: &str = "(top file)";

/// What was asked, of whom and by whom. A saved file may say none of it.
#[derive(Debug, Clone, Default)]
pub struct Job {
    pub jid: Option<Jid>,
    pub call: Option<Call>,
    pub target: String,
    pub target_type: String,
    pub user: String,
    /// The minions that the master expected to answer.
    pub minions: Vec<MinionId>,
    /// Set where the job may be for more minions than the job cache names.
    pub unnamed: Option<Unnamed>,
    pub starter: Starter,
}

/// Who began a job. One that a minion began gets its job id only as it returns.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Starter {
    #[default]
    Master,
    Schedule,
    SaltCall,
}

impl Starter {
    /// The master files the return of a job that it did not publish as the job itself, with the minion as the target.
    pub fn of(load: Value) -> Self {
        let [schedule, id, target] = load.pick(["schedule", "id", "tgt"]);
        if schedule.is_truthy() {
            Self::Schedule
        } else if id.is_truthy() && id == target {
            Self::SaltCall
        } else {
            Self::Master
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unnamed {
    /// The job cache does not say whom the job was sent to.
    Unknown,
    /// Salt's batch has this many more minions, which it has yet to reach or to hear from.
    InBatch(usize),
    /// The job may be one wave of a batch, and the master would not say.
    MaybeInBatch,
}

impl Call {
    /// A call whose arguments the job cache has lost. A placeholder stands for them, because `state.apply` with no
    /// argument is the highstate.
    pub fn with_unknown_arguments(function: &str) -> Self {
        Self::new(function).arg(UNKNOWN_ARGUMENTS)
    }

    pub fn has_unknown_arguments(&self) -> bool {
        self.args.first().is_some_and(|first| first.value().raw_text() == Some(UNKNOWN_ARGUMENTS.as_bytes()))
    }

    /// A highstate that goes out as named SLS, other ones for each minion. A placeholder stands for them.
    #[must_use]
    pub fn with_states_of_top_file(self) -> Self {
        Self { function: "state.apply".to_owned(), args: vec![Data::of(STATES_OF_TOP_FILE)], ..self }
    }

    pub fn has_states_of_top_file(&self) -> bool {
        self.args.first().is_some_and(|first| first.value().raw_text() == Some(STATES_OF_TOP_FILE.as_bytes()))
    }
}

impl Job {
    /// The name of the schedule that began it.
    pub fn schedule(&self) -> Option<&str> {
        if self.starter == Starter::Schedule { self.user.strip_prefix(SCHEDULE_USER) } else { None }
    }

    /// Reads a `new` event or a job cache load.
    pub fn from_load(jid: Jid, load: Value) -> Self {
        let [fun, arg, target, target_type, user, minions, schedule] =
            load.pick(["fun", "arg", "tgt", "tgt_type", "user", "minions", "schedule"]);
        let text = |value: Value| value.as_str().unwrap_or_default().into_owned();
        Self {
            jid: Some(jid),
            call: (!fun.is_null()).then(|| Call::from_wire(&fun.text(), arg)),
            target: if target.is_list() { target.strings().collect::<Vec<_>>().join(",") } else { text(target) },
            target_type: text(target_type),
            // A scheduled job has no user. The master caches its return as its load, and that names the schedule.
            user: schedule.as_str().map_or_else(|| text(user), |name| format!("{SCHEDULE_USER}{name}")),
            minions: minions.strings().map(MinionId::new).collect(),
            unnamed: None,
            starter: Starter::of(load),
        }
    }
}

/// One minion's answer.
#[derive(Debug, Clone)]
pub struct Return {
    pub minion: MinionId,
    pub value: Data,
    pub retcode: Option<i64>,
    pub success: Option<bool>,
    /// Saved output holds only a part of it.
    pub is_cut: bool,
    /// When it reached the master, where the bus or the master's files tell.
    pub received: Option<jiff::Timestamp>,
}

impl Return {
    pub fn new(minion: MinionId, value: Data) -> Self {
        Self { minion, value, retcode: None, success: None, is_cut: false, received: None }
    }

    /// Reads a map with `return`, `retcode` and `success`: a `ret` event, or an entry of the job cache.
    pub fn from_envelope(minion: MinionId, envelope: &Data) -> Self {
        let [value, retcode, success] = envelope.value().pick(["return", "retcode", "success"]);
        let retcode = each_function(retcode)
            .filter_map(Value::as_i64)
            .reduce(|first, next| if first == 0 { next } else { first });
        let success = each_function(success).filter_map(Value::as_bool).reduce(|all, next| all && next);
        Self { retcode, success, ..Self::new(minion, envelope.share(value)) }
    }

    pub fn is_trimmed(&self) -> bool {
        memchr::memmem::find(self.value.bytes(), TRIMMED).is_some() && holds_trimmed(self.value.value())
    }
}

/// A job of several functions has a map with one value for each, or a list where `multifunc_ordered` is set.
fn each_function(value: Value<'_>) -> impl Iterator<Item = Value<'_>> {
    std::iter::once(value).chain(value.items()).chain(value.entries().map(|(_, inner)| inner))
}

impl Call {
    /// The functions of a job of several, whose `fun` is a list and whose `arg` has a list for each. Of any other job,
    /// the call itself.
    pub fn parts(&self) -> Vec<Self> {
        let Some(functions) = self.several_functions() else { return vec![self.clone()] };
        let part = |(at, function): (usize, &String)| match self.args.get(at) {
            Some(list) if list.value().is_list() => Self::from_wire(function, list.value()),
            _ => Self::with_unknown_arguments(function),
        };
        functions.iter().enumerate().map(part).collect()
    }

    /// What a minion returned for one of [`Call::parts`]. It answers with a map by function, in which the last call of
    /// a function replaces the others, or with a list where `multifunc_ordered` is set.
    pub fn part_of_return(&self, part: usize, answer: &Return) -> Option<Return> {
        let Some(functions) = self.several_functions() else { return Some(answer.clone()) };
        let whole = answer.value.value();
        let function = functions.get(part)?;
        let value = if whole.is_list() {
            whole.items().nth(part)?
        } else if functions[part + 1..].contains(function) {
            return None;
        } else {
            whole.find(function)?
        };
        Some(Return { value: answer.value.share(value), retcode: None, success: None, ..answer.clone() })
    }

    fn several_functions(&self) -> Option<Vec<String>> {
        if self.function.starts_with('[') { serde_json::from_str(&self.function).ok() } else { None }
    }

    /// Whether the bus replaced some of its arguments for their size.
    pub fn is_trimmed(&self) -> bool {
        holds_trimmed(self.to_wire().value())
    }
}

pub(super) fn holds_trimmed(value: Value) -> bool {
    value.raw_text() == Some(TRIMMED)
        || value.items().any(holds_trimmed)
        || value.entries().any(|(_, inner)| holds_trimmed(inner))
}

/// A job with the returns that it has so far, from the job cache or a saved file.
#[derive(Debug, Clone, Default)]
pub struct JobRecord {
    pub job: Job,
    pub returns: Vec<Return>,
}
