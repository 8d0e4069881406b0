//! Follows a ping or a run to its end, with a progress bar.

use std::mem::{Discriminant, discriminant};
use std::time::Duration;

use anyhow::{Result, bail};

use crate::cli::args::ReportFormat;
use crate::cli::exit::{CHANGES, SUCCESS, UNUSABLE};
use crate::cli::output::say;
use crate::cli::progress::{self, Bar};
use crate::cli::report;
use crate::document;
use crate::engine::results::WaveStep;
use crate::engine::rollout::reasons::{GaveUp, StopReason};
use crate::engine::{Aim, Link, Notice, Phase, Presence, Recipients, Run, RunId, elapsed};
use crate::questions::silence::Silence;
use crate::questions::{Minions, Question};
use crate::salt::members::MemberSet;
use crate::session::{Gap, News, Session};

/// How long a command waits for a master that has gone away before it reports what it has.
const MASTER_PATIENCE: Duration = Duration::from_secs(60);

/// The minions that answered a ping, and those that should have.
pub async fn ping(session: &mut Session, aim: &Aim) -> Result<Recipients> {
    let context = session.context().ok_or(Gap::NoMaster)?;
    let pinged = match aim {
        Aim::Expression(target) => drive(session, context.ping(target)).await,
        Aim::Minions(minions) => drive(session, context.ping_minions(minions.clone())).await,
    };
    let query = match pinged {
        Err(Gap::Request(why)) => bail!("could not ping the target, so nothing else was sent: {why}"),
        other => other?,
    };
    let recipients = Recipients { minions: query.alive(), silent: query.silent() };
    if let Aim::Expression(target) = aim
        && recipients.minions.is_empty()
        && recipients.silent.iter().all(|id| session.engine().is_unknown_minion(id))
    {
        bail!(Gap::NoMatch(context.masker().target(&target.expression).into_owned()));
    }
    Ok(recipients)
}

/// How a command that sent something ends.
#[derive(Debug, Clone, Copy, Default)]
pub struct Ending {
    pub format: ReportFormat,
    pub detailed_exit_code: bool,
}

/// Follows each ping and each run that `work` starts, until it is done.
pub async fn drive<T>(session: &mut Session, work: impl Future<Output = T>) -> T {
    let mut follower = Follower::of(session, None);
    let follow = session.step_until(|session| {
        follower.attend(session);
        None
    });
    let done = tokio::select! {
        done = work => done,
        never = follow => never,
    };
    progress::clear();
    done
}

async fn wait(session: &mut Session, id: RunId) {
    let mut follower = Follower::of(session, Some(id));
    let has_ended = |session: &mut Session| {
        follower.attend(session);
        (!session.engine().runs.get(id).is_some_and(Run::is_active)).then_some(())
    };
    session.step_until(has_ended).await;
    session.act();
    progress::clear();
}

pub async fn finish(session: &mut Session, id: RunId, ending: Ending) -> Result<u8> {
    wait(session, id).await;
    explain_lost_minions(session, id).await;
    let Some(run) = session.engine().runs.get(id) else { return Ok(UNUSABLE) };
    let answered = run.slots().values().any(|slot| slot.returned);
    let good = if ending.detailed_exit_code && run.has_changes() { CHANGES } else { SUCCESS };
    match &run.error {
        Some(why) if run.jids.is_empty() => bail!("{why}"),
        Some(why) if !answered => {
            say(format!("saltdeck: {why}"));
            report::print(session, id, ending.format).await.map(|_| UNUSABLE)
        }
        _ => report::print(session, id, ending.format).await.map(|code| if code == SUCCESS { good } else { code }),
    }
}

/// Adds what `why` finds of the minions that did not come back from their restart.
async fn explain_lost_minions(session: &mut Session, id: RunId) {
    let (Some(context), Some(run)) = (session.context(), session.engine().runs.get(id)) else { return };
    let mut lost = run.unhealthy();
    lost.retain(|minion| {
        run.failed_check(minion).is_some_and(|failure| failure.step == WaveStep::Restart)
            && session.engine().fleet.get(minion).is_some_and(|known| known.presence() == Presence::Silent)
    });
    if lost.is_empty() {
        return;
    }
    match drive(session, Silence(Minions::listed(lost)).ask(&context)).await {
        Ok(report) => {
            let text = document::text(Silence::tell(&report), context.masker());
            session
                .note(id, text.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" · "));
        }
        Err(gap) => say(format!("saltdeck: cannot look into why they are silent: {gap}")),
    }
}

/// Does for a command what an operator would do at the console.
struct Follower {
    bar: Bar,
    link: Discriminant<Link>,
    /// The members that were there at the last look.
    live: MemberSet,
    /// With none, whichever of our own runs is under way.
    run: Option<RunId>,
}

impl Follower {
    fn of(session: &Session, run: Option<RunId>) -> Self {
        let engine = session.engine();
        Self { bar: Bar::new(), link: discriminant(engine.link()), live: engine.fleet.routes.live(), run }
    }

    fn attend(&mut self, session: &mut Session) {
        self.tell_problems(session);
        let engine = session.engine();
        let is_followed = |run: &&Run| self.run.map_or(run.rollout.is_some(), |id| id == run.id) && run.is_active();
        let Some(run) = engine.runs.active().find(is_followed) else {
            if let Some(query) = session.open_query() {
                self.bar.show_ping(query);
            }
            return;
        };
        self.bar.show_run(run, engine.link());
        let held = run.rollout.as_ref().filter(|rollout| rollout.is_busy()).and_then(|rollout| rollout.held);
        match (held, engine.link()) {
            (_, Link::Lost { since, .. }) if elapsed(*since, engine.now()) > MASTER_PATIENCE => {
                session.give_up(run.id, GaveUp::MasterLost);
            }
            // Only an operator can release a hold, and a headless command has none.
            (Some(hold), _) if run.tally().of(Phase::Running) == 0 => {
                session.abort(run.id, StopReason::Unattended(hold));
            }
            _ => {}
        }
    }

    fn tell_problems(&mut self, session: &mut Session) {
        let link = session.engine().link();
        let mut problems = Vec::new();
        if discriminant(link) != self.link {
            self.link = discriminant(link);
            problems.push(match link {
                Link::Lost { why, .. } => format!("lost the master, and trying again: {why}"),
                Link::Polling(why) => format!("reading returns from the job cache: {why}"),
                Link::Live | Link::Offline => "the master is back".to_owned(),
            });
        }
        let routes = &session.engine().fleet.routes;
        let before = std::mem::replace(&mut self.live, routes.live());
        problems.extend(before.without(self.live).iter().filter_map(|member| routes.absence(member)));
        problems
            .extend(routes.membership.named(self.live.without(before)).iter().map(|name| format!("{name} is back")));
        for news in session.take_news() {
            if let News::Engine(Notice::Problem(problem)) = news {
                problems.push(problem);
            }
        }
        for problem in problems {
            progress::clear();
            say(format!("saltdeck: {problem}"));
        }
    }
}
