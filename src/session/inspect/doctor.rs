//! Gathers the evidence for every check.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::join_all;
use jiff::Timestamp;
use tokio::sync::watch;

use super::requests::mines;
use super::snapshot::SessionSnapshot;
use super::{earlier_runs, keys, reactors, state_modules, versions};
use crate::engine::checks::{
    self, AuthAttempts, Diagnosis, Evidence, Gap, Gathered, KeyEvidence, MachineCensus, Probe,
};
use crate::master::{Bus, BusItem};
use crate::salt::{Call, Data, MinionId};
use crate::session::context::Context;

/// Each question is a process on the minion.
const QUESTIONS_AT_ONCE: usize = 3;
/// Keeps a runner's result within one event.
const MINES_PER_READ: usize = 500;
/// How long we go on listening for an answer that is known to be on its way over the bus.
const LATE_ANSWERS: Duration = Duration::from_secs(5);

/// The evidence that only the event bus has.
struct BusEvidence {
    auth: AuthAttempts,
    machines: Gathered<MachineCensus>,
}

/// Checks the master and `minions`. It sends only what read-only mode allows.
pub async fn examine(context: &Context, known: &SessionSnapshot, minions: &[MinionId]) -> Diagnosis {
    let bus = context.gate.subscribe().await.map_err(Gap::request);
    let heard = watch::Sender::new(BusEvidence { auth: known.auth.clone(), machines: Ok(MachineCensus::of(minions)) });
    let listening = async {
        let lost = match bus {
            Ok(bus) => listen(bus, &heard).await,
            Err(why) => why,
        };
        heard.send_modify(|heard| heard.machines = Err(lost));
        std::future::pending().await
    };
    let gathering = async {
        let evidence = gather(context, known, minions).await;
        wait_for_late_answers(&evidence, heard.subscribe()).await;
        evidence
    };
    let evidence = tokio::select! {
        evidence = gathering => evidence,
        never = listening => never,
    };
    let heard = heard.borrow();
    checks::diagnose(&Evidence { auth: heard.auth.clone(), machines: heard.machines.clone(), ..evidence })
}

/// Returns only when the bus is lost.
async fn listen(mut bus: Bus, heard: &watch::Sender<BusEvidence>) -> Gap {
    loop {
        let items = match bus.next().await {
            Ok(items) => items,
            Err(error) => return Gap::request(error),
        };
        heard.send_modify(|heard| {
            for item in items {
                if let BusItem::Event(event) = item {
                    heard.auth.count(&event, 1);
                    heard.machines.iter_mut().for_each(|census| census.hear(&event));
                }
            }
        });
    }
}

/// A question ends with the first answer from each id, so a second machine's answer can still be on its way.
async fn wait_for_late_answers(evidence: &Evidence, mut heard: watch::Receiver<BusEvidence>) {
    let answered: Vec<_> = evidence.awake.iter().filter(|id| evidence.answer(Probe::Grains, id).is_ok()).collect();
    let is_complete = |heard: &BusEvidence| {
        !heard.machines.as_ref().is_ok_and(|census| answered.iter().any(|id| census.expects_more(id)))
    };
    let _ = tokio::time::timeout(LATE_ANSWERS, heard.wait_for(is_complete)).await;
}

async fn gather(context: &Context, known: &SessionSnapshot, minions: &[MinionId]) -> Evidence {
    let (evidence, master_version, keys, reactors, log_errors, past) = tokio::join!(
        question_minions(context, known, minions),
        versions::of_master(context),
        waiting_keys(context),
        reactors::resolved(context),
        reactors::logged(context),
        earlier_runs::read(context, known, minions),
    );
    let log_errors = log_errors.unwrap_or_default();
    let evidence = Evidence { now: Timestamp::now(), master_version, keys, reactors, log_errors, past, ..evidence };
    Evidence { modules: state_modules::gather(context, known, &evidence, minions).await, ..evidence }
}

async fn waiting_keys(context: &Context) -> Gathered<KeyEvidence> {
    let keys = keys::list(context).await?;
    Ok(KeyEvidence { pending: keys.pending, denied: keys.denied })
}

async fn question_minions(context: &Context, known: &SessionSnapshot, minions: &[MinionId]) -> Evidence {
    let config = &known.setup.config;
    let mut evidence = Evidence::new(Timestamp::now(), config.doctor);
    evidence.mutes = known.mutes.iter().map(|mute| (mute.minion.clone(), mute.clone())).collect();
    let (silent, to_ping): (Vec<_>, Vec<_>) =
        minions.iter().cloned().partition(|id| known.just_silent.binary_search(id).is_ok());
    match context.ask(&to_ping, &Call::new("test.ping")).await {
        Ok(answers) => {
            let last_seen = |id: MinionId| (id.clone(), known.minion(&id).and_then(|minion| minion.last_seen()));
            evidence.silent = Ok(answers.silent.into_iter().chain(silent).map(last_seen).collect());
            evidence.awake = answers.returns.keys().cloned().collect();
            evidence.notice_blackouts(answers.returns.values());
        }
        Err(why) => (evidence.silent, evidence.awake) = (Err(Gap::request(why)), to_ping),
    }
    let questions = Probe::all(&config.doctor);
    for group in evidence.awake.clone().chunks(config.limits.at_once) {
        for questions in questions.chunks(QUESTIONS_AT_ONCE) {
            put_questions(context, group, questions, &mut evidence).await;
        }
    }
    let errors_in = |pillars: &[Data]| pillars.first()?.value().find("_errors").map(|errors| errors.to_data());
    let cached = context.pillars.read(&evidence.awake, errors_in).await.unwrap_or_default();
    evidence.cached_pillar_errors.extend(cached.into_iter().filter_map(|(id, errors)| Some((id, errors?))));
    let has_functions = |id: &&MinionId| evidence.answer(Probe::MineFunctions, id).is_ok_and(|it| it.is_truthy());
    let miners: Vec<MinionId> = evidence.awake.iter().filter(has_functions).cloned().collect();
    evidence.mine = mine_names(context, &miners).await;
    evidence
}

async fn put_questions(context: &Context, group: &[MinionId], questions: &[Probe], evidence: &mut Evidence) {
    let is_open = |question: &Probe| evidence.replies.get(question).is_none_or(|it| it.refusal.is_none());
    let questions: Vec<Probe> = questions.iter().copied().filter(is_open).collect();
    let put = |question: Probe| async move {
        let asked = Timestamp::now();
        (question, asked, context.ask(group, &question.call()).await, Timestamp::now())
    };
    for (question, asked, answers, answered) in join_all(questions.into_iter().map(put)).await {
        if question == Probe::Clock {
            evidence.clock_asked.extend(group.iter().map(|minion| (minion.clone(), (asked, answered))));
        }
        match answers {
            Ok(answers) => {
                // A whitelist may have let the ping through.
                evidence.notice_blackouts(answers.returns.values());
                evidence.replies.entry(question).or_default().returns.extend(answers.returns);
            }
            Err(why) => evidence.replies.entry(question).or_default().refusal = Some(Gap::request(why)),
        }
    }
}

async fn mine_names(context: &Context, minions: &[MinionId]) -> Gathered<BTreeMap<MinionId, BTreeSet<String>>> {
    let mut names = BTreeMap::new();
    for minions in minions.chunks(MINES_PER_READ) {
        let mines = mines(context, minions).await?;
        for (id, mine) in mines.value().entries() {
            names.insert(MinionId::new(id.text()), mine.entries().map(|(name, _)| name.text().into_owned()).collect());
        }
    }
    Ok(names)
}
