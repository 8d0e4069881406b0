//! The JSON that scripts depend on. Fields may be added, never renamed or removed.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde::{Serialize, Serializer};

use super::answers::AnswerDiffs;
use super::notes;
use super::onsets::{KnownOnsets, OnsetReport};
use super::review::ReviewJson;
use crate::engine::Run;
use crate::engine::results::{Cause, CountedSet, Status};
use crate::salt::secrets::Masker;
use crate::salt::{Jid, MinionId};

#[derive(Serialize)]
struct Report<'a> {
    jid: Option<&'a Jid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    jids: Option<&'a [Jid]>,
    function: Option<&'a str>,
    test: Option<bool>,
    minions: BTreeMap<&'a MinionId, MinionReport<'a>>,
    causes: Vec<CauseReport<'a>>,
    #[serde(flatten)]
    review: Option<ReviewJson<'a>>,
    #[serde(skip_serializing_if = "AnswerDifferences::is_empty")]
    differences: AnswerDifferences<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
}

/// How a group's answer differs from that of the largest.
#[derive(Serialize)]
struct AnswerDifference<'a> {
    minions: &'a BTreeSet<MinionId>,
    diff: Vec<String>,
}

#[derive(Serialize)]
struct MinionReport<'a> {
    status: Status,
    succeeded: u32,
    failed: u32,
    changed: u32,
    changes: Vec<Arc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    masters: Option<Vec<&'a str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    jid: Option<&'a Jid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    attempts: Option<usize>,
    #[serde(rename = "return", skip_serializing_if = "Option::is_none")]
    returned: Option<MaskedReturn<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unhealthy: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    preview_drift: Vec<String>,
}

#[derive(Serialize)]
struct CauseReport<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    summary: Cow<'a, str>,
    evidence: Vec<Cow<'a, str>>,
    related: Vec<String>,
    minions: &'a BTreeSet<MinionId>,
    states: Vec<Cow<'a, str>>,
    blocked: Vec<Cow<'a, str>>,
    #[serde(flatten)]
    onset: Option<OnsetReport<'a>>,
    detail: Vec<Cow<'a, str>>,
    affected: Vec<AffectedReport<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    location: Option<LocationReport<'a>>,
}

#[derive(Serialize)]
struct AffectedReport<'a> {
    id: Cow<'a, str>,
    function: &'a str,
    name: Cow<'a, str>,
    failures: usize,
}

#[derive(Serialize)]
struct LocationReport<'a> {
    file: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u32>,
    saltenv: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sls: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    rendered: bool,
}

pub fn json<'a>(run: &'a Run, masker: &Masker) -> impl Serialize + use<'a> {
    dated_json(run, None, masker)
}

pub fn dated_json<'a>(run: &'a Run, onsets: KnownOnsets<'a>, masker: &Masker) -> impl Serialize + use<'a> {
    let of_run = run.masker(masker);
    let scrub_lines = |lines: &'a [String]| lines.iter().map(|line| of_run.text(line)).collect();
    let scrub_ids = |ids: &'a CountedSet| ids.iter().map(|id| of_run.text(id)).collect();
    let several_jobs = run.jids.len() > 1;
    let is_function = run.call.is_some() && !run.runs_states();
    // Most minions have the same ids, which are masked and kept once.
    let mut masked_ids: HashMap<&str, Arc<str>> = HashMap::default();
    let mut changed_ids = |minion: &str| {
        let mut seen = HashSet::default();
        let changed = run.results.changed_ids(minion).filter(|id| seen.insert(*id));
        changed.map(|id| masked_ids.entry(id).or_insert_with(|| of_run.text(id).into()).clone()).collect()
    };
    let minions = run.slots().iter().map(|(id, slot)| {
        let counts = run.results.reply(id).map(|reply| reply.counts).unwrap_or_default();
        let has_answer = is_function && run.results.value(id).is_some();
        let minion = MinionReport {
            status: slot.phase.status(),
            succeeded: counts.succeeded,
            failed: counts.failed,
            changed: counts.changed,
            changes: changed_ids(id),
            masters: run.membership.masters_of(id),
            jid: if several_jobs { slot.jid.as_ref() } else { None },
            attempts: Some(slot.attempts()).filter(|&attempts| attempts > 1),
            returned: has_answer.then(|| MaskedReturn { run, minion: id, masker: of_run.clone() }),
            note: slot.note.map(notes::slot_note),
            unhealthy: run.failed_check(id).map(|check| of_run.text(&check.sentence()).into_owned()),
            preview_drift: run
                .preview_drift
                .get(id)
                .into_iter()
                .flatten()
                .map(|drift| of_run.text(&drift.to_string()).into_owned())
                .collect(),
        };
        (id, minion)
    });
    let causes = run.results.causes();
    // A hash of a text that holds a secret would let a guess at the secret be checked.
    let has_no_secret = |cause: &&&Cause| {
        cause.detail.iter().chain(&cause.evidence).chain([&cause.summary]).all(|line| of_run.text(line) == **line)
    };
    let with_id: HashSet<u64> = causes.iter().filter(has_no_secret).map(|cause| cause.key).collect();
    let id_of = |key: u64| with_id.contains(&key).then(|| format!("{key:016x}"));
    let causes = causes.into_iter().map(|cause| CauseReport {
        id: id_of(cause.key),
        evidence: scrub_lines(&cause.evidence),
        related: cause.related.iter().filter_map(|other| id_of(other.key)).collect(),
        summary: of_run.text(&cause.summary),
        minions: &cause.minions,
        states: scrub_ids(&cause.states),
        blocked: scrub_ids(&cause.blocked),
        onset: onsets.and_then(|onsets| onsets.get(&cause.key)).map(|onset| OnsetReport::new(onset, &of_run)),
        detail: scrub_lines(&cause.detail),
        affected: Vec::from_iter(cause.affected.counted().map(|(state, failures)| AffectedReport {
            id: of_run.text(&state.id),
            function: &state.function,
            name: of_run.text(&state.name),
            failures,
        })),
        location: cause.location.as_ref().map(|location| LocationReport {
            file: of_run.text(&location.file),
            line: location.line,
            saltenv: of_run.text(&location.saltenv),
            sls: location.sls.as_ref().map(|sls| of_run.text(sls)),
            rendered: location.is_rendered,
        }),
    });
    Report {
        jid: run.jids.first(),
        jids: several_jobs.then_some(&run.jids),
        function: run.call.as_ref().map(|call| call.function.as_str()),
        test: run.call.as_ref().filter(|call| !call.has_unknown_arguments()).map(|_| run.is_preview()),
        minions: minions.collect(),
        causes: causes.collect(),
        review: run.review.as_deref().map(|review| ReviewJson::of(review, &of_run)),
        differences: AnswerDifferences { run, diffs: AnswerDiffs::of(run, &of_run), masker: of_run.clone() },
        notes: notes::of_run(run).iter().map(|note| of_run.text(note).into_owned()).collect(),
    }
}

/// It is masked as it is written, since all the returns together can be as large as the run.
struct MaskedReturn<'a> {
    run: &'a Run,
    minion: &'a MinionId,
    masker: Masker,
}

impl Serialize for MaskedReturn<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.run.masked_return(self.minion, &self.masker).serialize(out)
    }
}

/// These too are worked out as they are written.
struct AnswerDifferences<'a> {
    run: &'a Run,
    diffs: Option<AnswerDiffs<'a>>,
    masker: Masker,
}

impl<'a> AnswerDifferences<'a> {
    fn each(&self) -> impl Iterator<Item = AnswerDifference<'a>> {
        self.run.results.groups().filter_map(|group| {
            let diffs = self.diffs.as_ref()?;
            let diff = diffs.lines(group, &self.run.masked_return(group.minions.first()?, &self.masker)?)?;
            Some(AnswerDifference { minions: &group.minions, diff })
        })
    }

    fn is_empty(&self) -> bool {
        self.each().next().is_none()
    }
}

impl Serialize for AnswerDifferences<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.each())
    }
}
