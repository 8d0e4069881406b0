//! `plan` and `apply --plan`.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};

use super::confirming::{check_confirmable, confirm};
use super::following::{self, Ending};
use super::typed::{TypedRequest, pacing, start, unpaced};
use crate::cli::args::Applying;
use crate::cli::exit::{FAILURE, SUCCESS};
use crate::cli::output::{ask_unseen, can_ask, say};
use crate::engine::review::{Review, SavedPlan};
use crate::engine::{Aim, Intent, Pacing, RunId, SendRequest};
use crate::export::review;
use crate::questions::review as reviewing;
use crate::salt::Call;
use crate::salt::args::shell_quote;
use crate::salt::target::Target;
use crate::session::{Context, Gap, Session, read_plan};
use crate::store::Setup;
use crate::worker::blocking;

pub async fn plan(session: &mut Session, request: TypedRequest, out: Option<PathBuf>) -> Result<u8> {
    let ending = request.ending;
    let context = session.context().ok_or(Gap::NoMaster)?;
    let Some(confirmed) = request.confirmed(session).await? else {
        return if out.is_some() {
            Err(anyhow!("no minion is left to preview, so no plan was saved"))
        } else {
            Ok(SUCCESS)
        };
    };
    if matches!(confirmed.proposal().intent(), Intent::Compare { .. }) {
        let (id, review) = following::drive(session, reviewing::compare(&context, &confirmed)).await?;
        session.drive(context.set_review(id, review)).await?;
        return following::finish(session, id, ending).await;
    }
    let Some(path) = out else {
        let id = start(session, &confirmed)?;
        return following::finish(session, id, ending).await;
    };
    let id = following::drive(session, reviewing::preview(&context, confirmed)).await?;
    let code = following::finish(session, id, ending).await?;
    let plan = following::drive(session, reviewing::save(&context, id, path.clone())).await?;
    let options = &session.label.options;
    let file = shell_quote(&path.to_string_lossy()).to_string();
    say(match code {
        FAILURE => format!("Saved the plan as {file}, with what failed or did not answer."),
        _ => format!("Saved the plan. `saltdeck{options} apply --plan {file}` applies it."),
    });
    for warning in review::plan_warnings(&plan) {
        say(format!("saltdeck: {warning}"));
    }
    Ok(code)
}

/// An `apply --plan`, as it was typed.
pub struct PlanRequest {
    plan: SavedPlan,
    /// The arguments that the plan withholds.
    words: Vec<String>,
    only_checks: bool,
    allows_unchecked: bool,
    pacing: Pacing,
    yes: bool,
    ending: Ending,
}

impl PlanRequest {
    pub async fn read(applying: Applying, setup: &Setup) -> Result<Self> {
        let Applying { target, words, test, plan, allow_unchecked, detailed_exit_code, sending, .. } = applying;
        let path = plan.unwrap_or_default();
        let most_bytes = setup.config.limits.file_bytes;
        let plan = blocking(move || read_plan(&path, most_bytes)).await?;
        // With a plan there is no target, so the first word is an argument too.
        let words = target.into_iter().chain(words).collect();
        let ending = Ending { format: sending.format, detailed_exit_code };
        Ok(Self {
            plan,
            words,
            only_checks: test,
            allows_unchecked: allow_unchecked,
            pacing: pacing(&sending)?,
            yes: sending.yes,
            ending,
        })
    }

    pub async fn apply(mut self, session: &mut Session) -> Result<u8> {
        let context = session.context().ok_or(Gap::NoMaster)?;
        reviewing::accept(&context, &self.plan)?;
        let call = self.call(session).await?;
        if !self.only_checks {
            session.recall_rollouts_of(&call).await;
            if self.pacing.spread.is_some() {
                session.load_fleet().await?;
            }
            check_confirmable(&session.view().propose(self.request(&call, None))?, self.yes)?;
        }
        let (preview, mut review) = self.check(session, &context, &call).await?;
        if self.allows_unchecked {
            review.allow_unchecked();
        }
        let holds = review.has_passed();
        let verdict = review::verdict(&review);
        let doubts = review::remarks(&review);
        session.drive(context.set_review(preview, review)).await?;
        if !holds || self.only_checks {
            return following::finish(session, preview, self.ending).await;
        }
        say(format!("{verdict}."));
        for doubt in &doubts {
            say(format!("saltdeck: {doubt}"));
        }
        let proposal = session.view().propose(self.request(&call, Some(preview)))?;
        let confirmed = confirm(session, proposal, self.yes).await?;
        let id = start(session, &confirmed)?;
        for doubt in doubts {
            session.note(id, doubt);
        }
        following::finish(session, id, self.ending).await
    }

    async fn call(&mut self, session: &mut Session) -> Result<Call> {
        if self.words.is_empty() && can_ask() {
            for key in self.plan.withheld() {
                let value = session.drive(ask_unseen(format!("The plan holds no secret. {key}="))).await?;
                self.words.push(format!("{key}={value}"));
            }
        }
        let call = self.plan.call_with(&self.words)?;
        if call.is_preview() {
            bail!("to check a plan and apply nothing, use --test");
        }
        Ok(call)
    }

    fn request(&self, call: &Call, preview: Option<RunId>) -> SendRequest {
        let minions = self.plan.minions();
        let intent = Intent::Launch { call: call.clone(), target: Target::of_ids(&minions), preview };
        SendRequest { pacing: self.pacing.clone(), ..SendRequest::new(intent).to(minions) }
    }

    async fn check(&self, session: &mut Session, context: &Context, call: &Call) -> Result<(RunId, Review)> {
        let mut request = SendRequest { pacing: unpaced(), ..self.request(&call.clone().previewing(), None) };
        check_confirmable(&session.view().propose(request.clone())?, self.yes)?;
        request.recipients = Some(following::ping(session, &Aim::Minions(self.plan.minions())).await?);
        let proposal = session.view().propose(request)?;
        let confirmed = confirm(session, proposal, self.yes).await?;
        Ok(following::drive(session, reviewing::check(context, confirmed, self.plan.clone())).await?)
    }
}
