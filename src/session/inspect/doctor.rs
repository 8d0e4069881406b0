//! Gathers the evidence for every check.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use jiff::Timestamp;

use super::{Handle, Known, past, reactors, runner, versions};
use crate::engine::checks::{self, AuthAttempts, Evidence, Gathered, KeyEvidence, Question, Report};
use crate::master::{Bus, BusItem};
use crate::salt::{Call, Data, MinionId};

/// Each question is a process on the minion.
const QUESTIONS_AT_ONCE: usize = 3;
/// Keeps a runner's result within one event.
const MINES_PER_READ: usize = 500;

/// Checks the master and `minions`. It sends only what read-only mode allows.
pub async fn examine(handle: &Handle, known: &Known, minions: &[MinionId]) -> Report {
    let mut auth = known.auth.clone();
    let bus = handle.gate.subscribe().await.ok();
    let evidence = tokio::select! {
        evidence = gather(handle, known, minions) => evidence,
        never = count_attempts(bus, &mut auth) => never,
    };
    checks::diagnose(&Evidence { auth, ..evidence })
}

async fn count_attempts(mut bus: Option<Bus>, auth: &mut AuthAttempts) -> Evidence {
    while let Some(bus) = &mut bus
        && let Ok(items) = bus.next().await
    {
        for item in items {
            if let BusItem::Event(event) = item {
                auth.count(&event, 1);
            }
        }
    }
    std::future::pending().await
}

async fn gather(handle: &Handle, known: &Known, minions: &[MinionId]) -> Evidence {
    let (evidence, master_version, keys, reactors, log_errors, past) = tokio::join!(
        question_minions(handle, known, minions),
        versions::of_master(handle),
        keys(handle),
        reactors::resolved(handle),
        reactors::logged(handle),
        past::read(handle, known, minions),
    );
    let log_errors = log_errors.unwrap_or_default();
    Evidence { now: Timestamp::now(), master_version, keys, reactors, log_errors, past, ..evidence }
}

async fn keys(handle: &Handle) -> Gathered<KeyEvidence> {
    let keys = super::keys::list(handle).await?;
    Ok(KeyEvidence { pending: keys.pending, denied: keys.denied })
}

async fn question_minions(handle: &Handle, known: &Known, minions: &[MinionId]) -> Evidence {
    let config = &known.context.config;
    let mut evidence = Evidence::new(Timestamp::now(), config.doctor);
    evidence.mutes = known.mutes.iter().map(|mute| (mute.minion.clone(), mute.clone())).collect();
    let (silent, hopeful): (Vec<_>, Vec<_>) =
        minions.iter().cloned().partition(|id| known.just_silent.binary_search(id).is_ok());
    match handle.ask(&hopeful, &Call::new("test.ping")).await {
        Ok(answers) => {
            let last_seen = |id: MinionId| (id.clone(), known.minion(&id).and_then(|minion| minion.last_seen()));
            evidence.silent = Ok(answers.silent.into_iter().chain(silent).map(last_seen).collect());
            evidence.awake = answers.returns.keys().cloned().collect();
            evidence.notice_blackouts(answers.returns.values());
        }
        Err(why) => (evidence.silent, evidence.awake) = (Err(why), hopeful),
    }
    let questions = Question::all(&config.doctor);
    for group in evidence.awake.clone().chunks(config.limits.at_once) {
        for questions in questions.chunks(QUESTIONS_AT_ONCE) {
            put_questions(handle, group, questions, &mut evidence).await;
        }
    }
    for id in &evidence.awake {
        let errors = known.minion(id).and_then(|minion| minion.pillar.as_ref()?.find("_errors"));
        evidence.cached_pillar_errors.extend(errors.map(|errors| (id.clone(), errors.to_data())));
    }
    let has_functions = |id: &&MinionId| evidence.answer(Question::MineFunctions, id).is_ok_and(|it| it.is_truthy());
    let miners: Vec<MinionId> = evidence.awake.iter().filter(has_functions).cloned().collect();
    evidence.mine = mine_names(handle, &miners).await;
    evidence
}

async fn put_questions(handle: &Handle, group: &[MinionId], questions: &[Question], evidence: &mut Evidence) {
    let is_open = |question: &Question| evidence.replies.get(question).is_none_or(|it| it.refusal.is_none());
    let questions: Vec<Question> = questions.iter().copied().filter(is_open).collect();
    let put = |question: Question| async move {
        let asked = Timestamp::now();
        (question, asked, handle.ask(group, &question.call()).await, Timestamp::now())
    };
    for (question, asked, answers, answered) in join_all(questions.into_iter().map(put)).await {
        if question == Question::Clock {
            evidence.clock_asked.extend(group.iter().map(|minion| (minion.clone(), (asked, answered))));
        }
        match answers {
            Ok(answers) => {
                // A whitelist may have let the ping through.
                evidence.notice_blackouts(answers.returns.values());
                evidence.replies.entry(question).or_default().returns.extend(answers.returns);
            }
            Err(why) => evidence.replies.entry(question).or_default().refusal = Some(why),
        }
    }
}

/// From the master's cache: a minion's own `mine.get` is subject to access rules that would hide data which is there.
pub async fn mine_of(handle: &Handle, minions: &[MinionId]) -> Gathered<Data> {
    runner(handle, Call::new("cache.mine").kwarg("tgt", minions).kwarg("tgt_type", "list")).await
}

async fn mine_names(handle: &Handle, minions: &[MinionId]) -> Gathered<BTreeMap<MinionId, BTreeSet<String>>> {
    let mut names = BTreeMap::new();
    for minions in minions.chunks(MINES_PER_READ) {
        let mines = mine_of(handle, minions).await?;
        for (id, mine) in mines.value().entries() {
            names.insert(MinionId::new(id.text()), mine.entries().map(|(name, _)| name.text().into_owned()).collect());
        }
    }
    Ok(names)
}
