//! Gathers the evidence for every check.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::join_all;
use jiff::Timestamp;
use tokio::sync::watch;

use super::auth_attempts::AuthAttempts;
use super::evidence::{Evidence, KeyEvidence};
use super::machines::MachineCensus;
use super::past_jobs::CatchUp;
use super::{branches, git_fetches, past_jobs, state_modules};
use crate::engine::event_log::Body;
use crate::engine::{Engine, Minion, Mute, elapsed};
use crate::master::{Bus, BusItem, Error};
use crate::questions::keys::{self, KeyState};
use crate::questions::probe::{Probe, mines};
use crate::questions::{reactors, versions};
use crate::salt::masters::MasterList;
use crate::salt::{Call, Data, MinionId};
use crate::session::{Context, Gap, Gathered};

/// Each probe is a process on the minion.
const PROBES_AT_ONCE: usize = 3;
/// Keeps a runner's result within one event.
const MINES_PER_READ: usize = 500;
/// How long we go on listening for an answer that is known to be on its way over the bus.
const LATE_ANSWERS: Duration = Duration::from_secs(5);

/// A master, and the minions that are judged with it. A minion that has several masters is in the share of one.
pub struct Share {
    pub context: Context,
    pub minions: Vec<MinionId>,
}

/// The evidence that only the event buses have.
struct BusEvidence {
    /// For each share.
    auth: Vec<AuthAttempts>,
    machines: Gathered<MachineCensus>,
}

/// What the gathering of all shares has in common.
struct Gathering<'a> {
    shares: &'a [Share],
    fleet: &'a [Minion],
    /// Sorted. They have only just missed a ping, and get no second one.
    just_silent: &'a [MinionId],
    catch_up: CatchUp,
}

/// The evidence of each share. It sends only what read-only mode allows.
pub async fn evidence(
    context: &Context,
    shares: &[Share],
    fleet: &[Minion],
    just_silent: &[MinionId],
) -> Gathered<Vec<Evidence>> {
    let (recent, mutes) = context.read(|engine| (recent_authentications(engine), mutes(engine))).await?;
    // The console's events do not say which master they came from.
    let auth = if shares.len() == 1 { vec![recent] } else { vec![AuthAttempts::default(); shares.len()] };
    let minions: Vec<MinionId> = shares.iter().flat_map(|share| share.minions.clone()).collect();
    let heard = watch::Sender::new(BusEvidence { auth, machines: Ok(MachineCensus::of(&minions)) });
    let buses = join_all(shares.iter().map(|share| share.context.gate.subscribe())).await;
    let listen_to = async |(share, bus): (usize, Result<Bus, Error>)| {
        let lost = match bus {
            Ok(bus) => listen(bus, share, &heard).await,
            Err(error) => Gap::from(error),
        };
        heard.send_modify(|heard| heard.machines = Err(lost));
    };
    let listening = async {
        join_all(buses.into_iter().enumerate().map(listen_to)).await;
        std::future::pending().await
    };
    let gathering = Gathering { shares, fleet, just_silent, catch_up: CatchUp::new() };
    let gathering = async {
        let all = join_all(shares.iter().map(|share| gather(&gathering, share))).await;
        join_all(all.iter().map(|evidence| wait_for_late_answers(evidence, heard.subscribe()))).await;
        all
    };
    let mut all = tokio::select! {
        all = gathering => all,
        never = listening => never,
    };
    let heard = heard.borrow();
    for (evidence, auth) in all.iter_mut().zip(&heard.auth) {
        evidence.auth = auth.clone();
        evidence.machines = heard.machines.clone();
        evidence.mutes = mutes.clone();
    }
    Ok(all)
}

/// By what each minion said, or else by its cached grains. The masters of a minion behind a syndic are syndics.
pub fn master_lists(fleet: &[Minion], shares: &[Share], evidence: &[Evidence]) -> BTreeMap<MinionId, MasterList> {
    let mut lists = BTreeMap::new();
    for (share, evidence) in shares.iter().zip(evidence) {
        for id in &share.minions {
            let known = fleet.binary_search_by(|minion| minion.id.cmp(id)).ok().map(|at| &fleet[at]);
            if known.is_some_and(|minion| !minion.accepted) {
                continue;
            }
            if let Ok(answer) = evidence.answer(Probe::Masters, id) {
                lists.insert(id.clone(), MasterList::of_answer(answer));
            } else if let Some(grains) = known.and_then(|minion| minion.grains.as_ref()) {
                lists.insert(id.clone(), MasterList::of_grains(grains));
            }
        }
    }
    lists
}

/// Those that the console saw before doctor began.
fn recent_authentications(engine: &Engine) -> AuthAttempts {
    let mut attempts = AuthAttempts::default();
    let newest_first = engine.events.lines().iter().rev();
    for line in newest_first.take_while(|line| elapsed(line.time, Timestamp::now()) < AuthAttempts::WINDOW) {
        if let Body::Event(event) = &line.body {
            attempts.count(event, line.count);
        }
    }
    attempts
}

fn mutes(engine: &Engine) -> BTreeMap<MinionId, Mute> {
    let with_mute =
        |minion: &Minion| Some((minion.id.clone(), engine.fleet.mute(&minion.id, Timestamp::now())?.clone()));
    engine.fleet.minions().iter().filter_map(with_mute).collect()
}

/// Returns only when the bus is lost.
async fn listen(mut bus: Bus, share: usize, heard: &watch::Sender<BusEvidence>) -> Gap {
    loop {
        let items = match bus.next().await {
            Ok(items) => items,
            Err(error) => return Gap::request(error),
        };
        heard.send_modify(|heard| {
            for item in items {
                if let BusItem::Event(event) = item {
                    heard.auth[share].count(&event, 1);
                    if let Ok(census) = &mut heard.machines {
                        census.hear(&event);
                    }
                }
            }
        });
    }
}

/// A probe ends with the first answer from each id, so a second machine's answer can still be on its way.
async fn wait_for_late_answers(evidence: &Evidence, mut heard: watch::Receiver<BusEvidence>) {
    let answered: Vec<_> = evidence.awake.iter().filter(|id| evidence.answer(Probe::Grains, id).is_ok()).collect();
    let is_complete = |heard: &BusEvidence| {
        !heard.machines.as_ref().is_ok_and(|census| answered.iter().any(|id| census.expects_more(id)))
    };
    let _ = tokio::time::timeout(LATE_ANSWERS, heard.wait_for(is_complete)).await;
}

async fn gather(all: &Gathering<'_>, Share { context, minions }: &Share) -> Evidence {
    let (evidence, master_version, keys, reactors, log_errors, past, stalled_remotes) = tokio::join!(
        probe_minions(all, context, minions),
        versions::of_master(context),
        waiting_keys(context),
        reactors::resolved(context),
        reactors::logged(context),
        past_jobs::read(context, minions, &all.catch_up),
        git_fetches::gather(context),
    );
    let log_errors = log_errors.unwrap_or_default();
    let evidence = Evidence { now: Timestamp::now(), master_version, keys, reactors, log_errors, past, ..evidence };
    let (modules, branches) =
        tokio::join!(state_modules::gather(context, &evidence, minions), branches::gather(context, &evidence.awake));
    Evidence { modules, branches, stalled_remotes, ..evidence }
}

async fn waiting_keys(context: &Context) -> Gathered<KeyEvidence> {
    let keys = keys::list(context).await?;
    Ok(KeyEvidence { pending: keys[&KeyState::Pending].clone(), denied: keys[&KeyState::Denied].clone() })
}

async fn probe_minions(all: &Gathering<'_>, context: &Context, minions: &[MinionId]) -> Evidence {
    let Gathering { fleet, just_silent, .. } = all;
    let config = &context.setup.config;
    let mut evidence = Evidence::new(Timestamp::now(), config.doctor);
    let (silent, to_ping): (Vec<_>, Vec<_>) =
        minions.iter().cloned().partition(|id| just_silent.binary_search(id).is_ok());
    match context.ask(&to_ping, &Call::new("test.ping")).await {
        Ok(answers) => {
            let last_seen = |id: MinionId| {
                let known = fleet.binary_search_by(|minion| minion.id.cmp(&id));
                (id, known.ok().and_then(|at| fleet[at].last_seen()))
            };
            evidence.silent = Ok(answers.silent.into_iter().chain(silent).map(last_seen).collect());
            evidence.awake = answers.returns.keys().cloned().collect();
            evidence.notice_blackouts(answers.returns.values());
        }
        Err(why) => {
            evidence.silent = Err(why);
            evidence.awake = to_ping;
        }
    }
    let probes = Probe::all(&config.doctor);
    for group in evidence.awake.clone().chunks(config.limits.at_once) {
        for probes in probes.chunks(PROBES_AT_ONCE) {
            send_probes(context, group, probes, &mut evidence).await;
        }
    }
    let errors_in = |pillars: &[Data]| pillars.first()?.value().find("_errors").map(|errors| errors.to_data());
    let cached = context.pillars.read(&evidence.awake, errors_in).await.unwrap_or_default();
    evidence.cached_pillar_errors.extend(cached.into_iter().filter_map(|(id, errors)| Some((id, errors?))));
    let has_functions = |id: &&MinionId| evidence.answer(Probe::MineFunctions, id).is_ok_and(|it| it.is_truthy());
    let miners: Vec<MinionId> = evidence.awake.iter().filter(has_functions).cloned().collect();
    evidence.mine = mine_names(all.shares, &miners).await;
    evidence
}

async fn send_probes(context: &Context, group: &[MinionId], probes: &[Probe], evidence: &mut Evidence) {
    let is_open = |probe: &Probe| evidence.replies.get(probe).is_none_or(|it| it.refusal.is_none());
    let probes: Vec<Probe> = probes.iter().copied().filter(is_open).collect();
    let put = |probe: Probe| async move {
        let asked = Timestamp::now();
        (probe, asked, context.ask(group, &probe.call()).await, Timestamp::now())
    };
    for (probe, asked, answers, answered) in join_all(probes.into_iter().map(put)).await {
        if probe == Probe::Clock {
            evidence.clock_asked.extend(group.iter().map(|minion| (minion.clone(), (asked, answered))));
        }
        match answers {
            Ok(answers) => {
                // A whitelist may have let the ping through.
                evidence.notice_blackouts(answers.returns.values());
                evidence.replies.entry(probe).or_default().returns.extend(answers.returns);
            }
            Err(why) => evidence.replies.entry(probe).or_default().refusal = Some(why),
        }
    }
}

/// A failover minion's mine is on the master that it is connected to, so every master that holds its key is asked.
async fn mine_names(shares: &[Share], minions: &[MinionId]) -> Gathered<BTreeMap<MinionId, BTreeSet<String>>> {
    let mut names: BTreeMap<MinionId, BTreeSet<String>> = BTreeMap::new();
    for Share { context, .. } in shares {
        let membership = context.gate.membership();
        let member = context.gate.in_view().first().unwrap_or_default();
        let ids: Vec<MinionId> = minions.iter().filter_map(|name| membership.id_on(member, name)).collect();
        for ids in ids.chunks(MINES_PER_READ) {
            for (id, mine) in mines(context, ids).await?.value().entries() {
                let held = mine.entries().map(|(name, _)| name.text().into_owned());
                names.entry(membership.name_of(member, &id.text())).or_default().extend(held);
            }
        }
    }
    Ok(names)
}
