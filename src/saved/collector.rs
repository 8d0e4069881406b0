//! Passes returns on as they are read, and holds back what may be no return of a state run until the input has ended.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::ops::RangeInclusive;

use foldhash::{HashMap, HashSet};

use super::damage::Damage;
use super::doubt::{self, Company, DoubtKind, Doubtful, OutputLayout};
use super::error::{HOW_TO_SAVE, SavedError};
use super::failure_lines::FailureLines;
use super::nested;
use super::noise::{self, Banner};
use super::signs::SILENCE;
use crate::salt::{Call, Data, Event, Jid, Job, MinionId, Return, is_state_set};

pub(super) const UNNAMED: &str = "(unnamed)";
/// What `salt-call` calls the minion that it runs on.
const LOCAL: &str = "local";

/// What reading gives, in the order of the input.
#[derive(Debug)]
pub enum SavedItem {
    /// What is known of the job so far. It comes once, before the first return.
    Job(Job),
    /// It takes the place of any before it, which was a draft from a pipe that had paused.
    Return(Return),
    /// Another, different return of a minion that has one. The worse of the two counts.
    Repeat(Return),
    /// From `state.event` and `saltdeck events` lines.
    Event(Event),
}

/// What is known only when all input has been read.
#[derive(Debug, Default)]
pub struct SavedEnd {
    /// `minions` holds all that the input names, so one without a return is silent. None if it has only events.
    pub job: Option<Job>,
    /// Minions that gave no return of their own, or were silent in a later run.
    pub silent: Vec<MinionId>,
    /// What is missing or could not be read, for people.
    pub damage: Vec<String>,
    /// Names a line outside the returns that looks like a failure. It is damage if all returns are good.
    pub failure_line: Option<String>,
    /// What else a report must say.
    pub notes: Vec<String>,
}

/// What holds for one input only.
#[derive(Default)]
struct InputFindings {
    /// What its `local` is called, if there are several inputs.
    host: Option<String>,
    /// Those of its sure returns.
    layouts: HashSet<OutputLayout>,
    has_remote_minion: bool,
    has_events: bool,
    matched_nothing: bool,
    doubtful: Vec<Doubtful>,
    doubt_kinds: HashSet<DoubtKind>,
    /// Broken documents that count only if Salt's returns have their layout.
    broken: HashMap<OutputLayout, Damage>,
    unnamed: Vec<(String, Data)>,
    is_unnamed_cut: bool,
}

pub(super) struct Collector<'a> {
    sink: &'a mut dyn FnMut(SavedItem),
    pub job: Job,
    pub damage: Damage,
    pub failure_lines: FailureLines,
    /// Of what is being read, and the line where that starts.
    layout: OutputLayout,
    line: usize,
    pub is_batch: bool,
    /// Between the first key of a job's listing and its target.
    pub is_listing: bool,
    pub listing: Vec<(String, Data)>,
    /// How many sure returns have been met.
    pub passed: usize,
    passed_before: usize,
    input: InputFindings,
    has_begun: bool,
    has_events: bool,
    /// A hash of each minion's last return.
    returned: HashMap<MinionId, u64>,
    named: BTreeSet<MinionId>,
    jids: BTreeSet<Jid>,
    repeated: BTreeSet<MinionId>,
    left_out: BTreeSet<MinionId>,
    end: SavedEnd,
}

impl<'a> Collector<'a> {
    pub fn new(sink: &'a mut dyn FnMut(SavedItem)) -> Self {
        Self {
            sink,
            job: Default::default(),
            damage: Default::default(),
            failure_lines: FailureLines::default(),
            layout: Default::default(),
            line: Default::default(),
            is_batch: false,
            is_listing: false,
            listing: Default::default(),
            passed: Default::default(),
            passed_before: Default::default(),
            input: Default::default(),
            has_begun: false,
            has_events: false,
            returned: Default::default(),
            named: Default::default(),
            jids: Default::default(),
            repeated: Default::default(),
            left_out: Default::default(),
            end: Default::default(),
        }
    }

    pub fn begin_input(&mut self, host: Option<String>) {
        self.input = InputFindings { host, ..InputFindings::default() };
        self.is_batch = false;
        self.is_listing = false;
        self.listing = Vec::new();
    }

    /// Something starts on this line.
    pub fn begin_passage(&mut self, layout: OutputLayout, line: usize) {
        self.layout = layout;
        self.line = line;
        self.passed_before = self.passed;
    }

    /// Whether what is being read has given a sure return.
    pub fn passed_here(&self) -> bool {
        self.passed > self.passed_before
    }

    /// Whether a sure return had the layout of what is being read.
    pub fn knows_layout(&self) -> bool {
        self.input.layouts.contains(&self.layout)
    }

    pub fn unread(&mut self, lines: RangeInclusive<usize>, why: Option<String>, is_salts: bool) {
        self.damage_of(is_salts).unread(lines, why);
    }

    pub fn cut_if_salts(&mut self, how: String, is_salts: bool) {
        self.damage_of(is_salts).cut(how);
    }

    fn damage_of(&mut self, is_salts: bool) -> &mut Damage {
        if is_salts { &mut self.damage } else { self.input.broken.entry(self.layout.clone()).or_default() }
    }

    /// Learns what a line outside the returns says about the job, if it does.
    pub fn banner(&mut self, line: &str) {
        match noise::banner(line) {
            Some(Banner::Jid(jid)) => self.jid(jid),
            Some(Banner::Batch(minions)) => {
                self.is_batch = true;
                for minion in minions {
                    self.expect(minion);
                }
            }
            Some(Banner::Silent(minions)) => {
                for minion in minions {
                    self.expect(minion);
                }
            }
            Some(Banner::NoMatch) => self.input.matched_nothing = true,
            None => {}
        }
    }

    pub fn jid(&mut self, text: &str) {
        self.jids.extend(Jid::parse(text));
    }

    /// Where the input tells of several jobs, it is about the first that runs states.
    pub fn wants(&self, call: &Call) -> bool {
        self.job.call.as_ref().is_none_or(|known| known == call || !known.runs_states() && call.runs_states())
    }

    /// The job was sent to this minion.
    pub fn expect(&mut self, minion: &str) {
        self.input.has_remote_minion = true;
        self.named.insert(MinionId::new(minion));
    }

    pub fn event(&mut self, tag: &[u8], data: Data) {
        self.has_events = true;
        self.input.has_events = true;
        self.input.layouts.insert(self.layout.clone());
        (self.sink)(SavedItem::Event(Event::new(tag.to_vec(), data)));
    }

    pub fn silent(&mut self, minion: &str) {
        self.input.layouts.insert(self.layout.clone());
        let minion = self.id_of(minion);
        if self.returned.contains_key(&minion) {
            self.repeated.insert(minion.clone());
            self.end.silent.push(minion.clone());
        }
        self.expect(&minion);
    }

    /// A return that the highstate outputter printed, or that is known in another way to be a state run's.
    pub fn states(&mut self, minion: &str, value: Data, is_cut: bool) {
        self.forget_other_function();
        self.pass(Return { is_cut, ..Return::new(MinionId::new(minion), value) });
    }

    /// States with no minion and no summary. All of one input's are taken for one minion's.
    pub fn unnamed_states(&mut self, states: Vec<(String, Data)>, is_cut: bool) {
        self.input.is_unnamed_cut |= is_cut;
        self.input.unnamed.extend(states);
    }

    pub fn answer(&mut self, answer: Return, company: Company) {
        let value = answer.value.value();
        // `--batch` prints an empty map for a minion that it gave up on.
        let timed_out = self.is_batch && value.is_map() && !value.is_truthy() && !answer.is_cut;
        let function = self.job.call.as_ref().map(Call::runs_states);
        if timed_out || value.raw_text().is_some_and(|text| text.starts_with(SILENCE.as_bytes())) {
            self.silent(&answer.minion);
        } else if is_state_set(value) {
            self.forget_other_function();
            self.pass(answer);
        } else if answer.is_cut
            || function == Some(true) && self.is_listing && (self.layout.is_json || !self.layout.margin.is_empty())
            || function != Some(false) && (company == Company::States || doubt::is_error(&answer))
        {
            self.pass(answer);
        } else {
            let layout = self.layout.clone();
            let follows_states = !self.returned.is_empty();
            let is_of_known_job = function.is_some() && (self.is_listing || layout.is_json || answer.retcode.is_some());
            let doubtful = Doubtful { answer, layout, line: self.line, company, follows_states, is_of_known_job };
            // A long log may have millions of lines such as `builder: some words`.
            if is_of_known_job || self.input.doubt_kinds.insert(doubtful.kind()) {
                self.input.doubtful.push(doubtful);
            }
        }
    }

    /// Shows a return whose end is not yet certain, because in some forms only the next line tells.
    pub fn draft(&mut self, mut answer: Return) {
        let is_sure = is_state_set(answer.value.value()) || answer.value.value().is_list() && doubt::is_error(&answer);
        answer.minion = self.id_of(&answer.minion);
        if is_sure && self.job.call.is_none() && !self.returned.contains_key(&answer.minion) {
            self.begin();
            answer.value = doubt::whole_part(&answer.value);
            (self.sink)(SavedItem::Return(answer));
        }
    }

    /// An earlier job's function does not say how to judge the state run that follows it.
    fn forget_other_function(&mut self) {
        if !self.input.doubtful.is_empty() && self.job.call.as_ref().is_some_and(|call| !call.runs_states()) {
            self.job = Job::default();
        }
    }

    fn id_of(&self, minion: &str) -> MinionId {
        match &self.input.host {
            Some(host) if [LOCAL, UNNAMED].contains(&minion) => MinionId::new(host),
            _ => MinionId::new(minion),
        }
    }

    fn begin(&mut self) {
        if !std::mem::replace(&mut self.has_begun, true) {
            (self.sink)(SavedItem::Job(self.job.clone()));
        }
    }

    fn pass(&mut self, mut answer: Return) {
        self.begin();
        self.passed += 1;
        if !self.knows_layout() {
            self.input.layouts.insert(self.layout.clone());
        }
        self.input.has_remote_minion |= &*answer.minion != LOCAL;
        answer.minion = self.id_of(&answer.minion);
        self.named.insert(answer.minion.clone());
        let hash = self.returned.hasher().hash_one((answer.value.bytes(), answer.is_cut));
        match self.returned.insert(answer.minion.clone(), hash) {
            None => (self.sink)(SavedItem::Return(answer)),
            // salt-api gives each return twice.
            Some(earlier) if earlier == hash => {}
            Some(_) => {
                self.repeated.insert(answer.minion.clone());
                (self.sink)(SavedItem::Repeat(answer));
            }
        }
    }

    /// Settles what was held back. `first_line` says what the input starts with, for a refusal.
    pub fn end_input(&mut self, first_line: &str, name: Option<&str>) -> Result<(), SavedError> {
        let unnamed = std::mem::take(&mut self.input.unnamed);
        if !unnamed.is_empty() {
            self.states(UNNAMED, nested::map(&unnamed), self.input.is_unnamed_cut);
        }
        let doubtful = std::mem::take(&mut self.input.doubtful);
        let has_returns = !self.input.layouts.is_empty() || self.input.has_remote_minion;
        let has_states = !self.input.layouts.is_empty() && !self.returned.is_empty();
        if self.job.call.is_some() && !has_states {
            for answer in doubtful.into_iter().filter(|answer| answer.is_of_known_job) {
                self.admit(answer);
            }
        } else if has_returns {
            for answer in doubtful {
                self.weigh(answer);
            }
        } else {
            let returns = doubt::as_whole_input(doubtful).map_err(|why| self.refusal(why, first_line))?;
            for answer in returns {
                self.admit(answer);
            }
        }
        if self.input.layouts.is_empty() && !self.input.has_remote_minion {
            return Err(self.refusal(None, first_line));
        }
        let broken = self.input.broken.iter().filter(|(layout, _)| self.input.layouts.contains(layout));
        let mut sentences = std::mem::take(&mut self.damage).sentences();
        sentences.extend(broken.flat_map(|(_, damage)| damage.sentences()).collect::<BTreeSet<_>>());
        let named = |sentence: String| name.map_or_else(|| sentence.clone(), |name| format!("{name}: {sentence}"));
        self.end.damage.extend(sentences.into_iter().map(named));
        let failure_line = std::mem::take(&mut self.failure_lines).sentence().map(named);
        self.end.failure_line = self.end.failure_line.take().or(failure_line);
        Ok(())
    }

    fn admit(&mut self, doubtful: Doubtful) {
        self.layout = doubtful.layout;
        self.pass(doubtful.answer);
    }

    /// Decides on a value that stands in one input with sure returns.
    fn weigh(&mut self, doubtful: Doubtful) {
        let minion = self.id_of(&doubtful.answer.minion);
        let has_run = self.returned.contains_key(&minion);
        // The output of `salt-call` has no second minion.
        let is_salts = has_run || self.input.has_remote_minion && self.input.layouts.contains(&doubtful.layout);
        if !self.input.has_events && (is_salts && doubtful.is_return(has_run) || doubtful.is_error_of_target()) {
            self.admit(doubtful);
        } else if doubtful.hides_states() {
            self.damage.unread(doubtful.line..=doubtful.line, None);
        } else if let Some(text) = doubtful.failure_in_json() {
            self.failure_lines.see(doubtful.line, &text);
        } else if is_salts && !has_run && !self.input.has_events && doubtful.company == Company::Alone {
            self.left_out.insert(minion);
        }
    }

    fn refusal(&self, found: Option<String>, first_line: &str) -> SavedError {
        let broken = || self.input.broken.values();
        let error = self.damage.first_error().or_else(|| broken().filter_map(Damage::first_error).min());
        let damage = self.damage.sentences().into_iter().chain(broken().flat_map(Damage::sentences)).next();
        SavedError(match (error, damage, found) {
            (Some(error), ..) => format!("{error}; no minion's return could be read"),
            (_, Some(damage), _) => format!("{damage} No return is left; save the output again"),
            _ if self.input.matched_nothing => "the job in this output matched no minion".to_owned(),
            (.., Some(found)) => format!("this is not the output of a state run: {found}; {HOW_TO_SAVE}"),
            _ => format!("found no minion's return in it: {first_line}; {HOW_TO_SAVE}"),
        })
    }

    pub fn finish(mut self) -> SavedEnd {
        if self.has_events && self.returned.is_empty() {
            return self.end;
        }
        if self.has_events {
            let mixed = "The input holds both events and printed returns, and a report covers only one of the two.";
            self.end.damage.push(mixed.to_owned());
        }
        if let Some(first) = self.repeated.first() {
            let count = self.repeated.len();
            self.end.notes.push(format!(
                "The file holds several returns of {count} minion(s), such as {first}; the worst of each is shown."
            ));
        }
        self.left_out.retain(|minion| !self.named.contains(minion));
        if let Some(first) = self.left_out.first() {
            let count = self.left_out.len();
            self.end.notes.push(format!(
                "{count} minion(s), such as {first}, answered only a function that runs no states, and are left out."
            ));
        }
        self.end.silent.extend(self.named.iter().filter(|minion| !self.returned.contains_key(*minion)).cloned());
        self.job.minions = self.named.into_iter().collect();
        // Each batch has its own id, and the file does not say which minion had which.
        self.job.jid = if self.jids.len() == 1 { self.jids.first().cloned() } else { None };
        SavedEnd { job: Some(self.job), ..self.end }
    }
}
