//! Counts the machines that answer under each minion id.
//!
//! Machines that share an id and a key both take every job. The job cache keeps only the first return, so the second
//! shows only on the bus. A repeated return proves nothing, because a minion resends one and a syndic may pass one on
//! twice. Those copies are equal, though, so two machines are two answers to one job whose grains differ.

use std::collections::BTreeMap;

use crate::questions::probe::IDENTIFYING_GRAINS;
use crate::salt::{Event, Jid, JobEvent, MinionId, Value};

/// Bounds what we keep for an id that a whole pool of clones shares.
const MOST_ANSWERS: usize = 32;

/// The values of [`IDENTIFYING_GRAINS`].
type MachineGrains = [String; IDENTIFYING_GRAINS.len()];

#[derive(Debug, Clone, Default)]
pub struct MachineCensus(BTreeMap<MinionId, AnswersOfId>);

#[derive(Debug, Clone, Default)]
struct AnswersOfId {
    last_ping: Option<Jid>,
    answered_a_ping_twice: bool,
    /// Each distinct answer with its job. Jobs are not compared with each other, as a minion may restart between two.
    grains: Vec<(Jid, MachineGrains)>,
}

impl AnswersOfId {
    /// The distinct answers to the job that has the most.
    fn machines(&self) -> Vec<&MachineGrains> {
        let answers_to = |jid| self.grains.iter().filter(move |(other, _)| other == jid).map(|(_, grains)| grains);
        self.grains.iter().map(|(jid, _)| answers_to(jid).collect()).max_by_key(Vec::len).unwrap_or_default()
    }
}

impl MachineCensus {
    /// A census that ignores every id but these.
    pub fn of(minions: &[MinionId]) -> Self {
        Self(minions.iter().map(|id| (id.clone(), AnswersOfId::default())).collect())
    }

    pub fn hear(&mut self, event: &Event) {
        let Some(JobEvent::Return { jid, minion }) = event.job_event() else { return };
        let Some(answers) = self.0.get_mut(minion) else { return };
        if event.is_impostor() {
            return;
        }
        let jid = Jid::new(jid);
        let [function, value] = event.data.value().pick(["fun", "return"]);
        match function.as_str().as_deref() {
            Some("test.ping") => {
                answers.answered_a_ping_twice |= answers.last_ping.as_ref() == Some(&jid);
                answers.last_ping = Some(jid);
            }
            Some("grains.item") if IDENTIFYING_GRAINS.iter().all(|name| value.find(name).is_some()) => {
                let answer = (jid, value.pick(IDENTIFYING_GRAINS).map(grain_text));
                if answers.grains.len() < MOST_ANSWERS && !answers.grains.contains(&answer) {
                    answers.grains.push(answer);
                }
            }
            _ => {}
        }
    }

    /// Whether grains are still to come from this id: its first, or those of a second machine that answered the ping.
    pub fn expects_more(&self, minion: &str) -> bool {
        self.0.get(minion).is_some_and(|it| it.machines().len() <= usize::from(it.answered_a_ping_twice))
    }

    pub(super) fn has_missed(&self, minion: &str) -> bool {
        self.0.get(minion).is_some_and(|answers| answers.grains.is_empty())
    }

    /// For each machine under this id, the grains in which the machines differ. It is empty unless there are several.
    pub(super) fn differences(&self, minion: &str) -> Vec<Vec<(&'static str, &str)>> {
        let mut machines = self.0.get(minion).map(AnswersOfId::machines).unwrap_or_default();
        let [first, _, ..] = machines[..] else { return Vec::new() };
        machines.sort();
        let differs = |at: &usize| machines.iter().any(|other| other[*at] != first[*at]);
        let differing: Vec<usize> = (0..first.len()).filter(differs).collect();
        machines.iter().map(|&it| differing.iter().map(|&at| (IDENTIFYING_GRAINS[at], &*it[at])).collect()).collect()
    }
}

fn grain_text(grain: Value) -> String {
    if !grain.is_list() {
        return grain.text().into_owned();
    }
    let mut addresses: Vec<_> = grain.strings().filter(|address| address != "127.0.0.1").collect();
    addresses.sort();
    addresses.join(" ")
}
