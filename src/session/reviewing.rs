//! Routes saved plans and comparisons. A headless command drives these futures, and the console runs them as tasks.

use std::path::PathBuf;

use tokio::task::spawn_blocking;

use super::context::RunWaiter;
use super::message::Message;
use super::news::News;
use super::review::{self, PlanMaker};
use super::state::Session;
use crate::engine::review::{PlanCheck, PlanOrigin, Review, SavedPlan};
use crate::engine::{Confirmed, Refusal, RunId, Snapshot};
use crate::salt::Return;

type Reviewed = Result<(RunId, Review), String>;

impl Session {
    /// Saves a preview that has ended.
    pub fn save_plan(&self, id: RunId, path: PathBuf) -> impl Future<Output = Result<(), String>> + use<> {
        let prepared = self.engine.runs.get(id).ok_or(Refusal::RunGone.to_string()).and_then(|run| {
            let mut maker = self.plan_maker()?;
            maker.origin =
                PlanOrigin { target: run.target.clone(), target_type: run.target_type.clone(), ..maker.origin };
            Ok((maker, Snapshot::of(run)))
        });
        async move {
            let (maker, preview) = prepared?;
            spawn_blocking(move || maker.save(&preview, &path)).await.map_err(|error| error.to_string())?
        }
    }

    /// Why `plan` cannot be applied here, if it cannot.
    pub fn accept_plan(&self, plan: &SavedPlan) -> Result<(), String> {
        accept(plan, &self.plan_maker()?.origin)
    }

    /// Sends the preview that `confirmed` is, and compares it with `plan`.
    pub fn check_plan(&self, confirmed: Confirmed, plan: SavedPlan) -> impl Future<Output = Reviewed> + use<> {
        let (context, maker) = (self.context(), self.plan_maker());
        async move {
            let maker = maker?;
            let (id, preview) = context.ok_or(Refusal::NoMaster.to_string())?.run(confirmed, Vec::new()).await?;
            let check = move || Ok((id, Review::Plan(PlanCheck::of(&plan, &maker.make(&preview)?))));
            spawn_blocking(check).await.map_err(|error| error.to_string())?
        }
    }

    pub fn compare_branch(&self, confirmed: Confirmed) -> impl Future<Output = Reviewed> + use<> {
        let context = self.context();
        async move { review::compare(&context.ok_or(Refusal::NoMaster.to_string())?, &confirmed).await }
    }

    pub fn set_review(&mut self, id: RunId, review: Review) {
        if let Some(run) = self.engine.runs.get_mut(id) {
            (run.review, run.revision) = (Some(Box::new(review)), run.revision + 1);
        }
    }

    pub(super) fn review_in_background(&mut self, work: impl Future<Output = Reviewed> + Send + 'static) {
        let Some(live) = &mut self.live else { return };
        live.tasks.request(|_| async {
            Some(match work.await {
                Ok((run, review)) => Message::Reviewed(run, Box::new(review)),
                Err(why) => Message::News(News::Failed(why)),
            })
        });
    }

    pub(super) fn save_plan_in_background(&mut self, id: RunId, path: PathBuf) {
        let saving = self.save_plan(id, path.clone());
        self.with_context(|_| async move {
            if path.exists() {
                return Some(News::Failed(format!("{} is there already. Try another name.", path.display())));
            }
            Some(saving.await.map_or_else(News::Failed, |()| News::PlanSaved(path)))
        });
    }

    pub(super) fn load_plan_in_background(&mut self, path: PathBuf) {
        let (maker, most_bytes) = (self.plan_maker(), self.setup.config.limits.file_bytes);
        let load = move || {
            // Standard input is the keyboard here, and a pipe may never end.
            if !path.is_file() {
                return Err(format!("There is no file {}.", path.display()));
            }
            let plan = review::read_plan(&path, most_bytes)?;
            accept(&plan, &maker?.origin).map(|()| Box::new(plan))
        };
        self.with_context(|_| async {
            Some(spawn_blocking(load).await.ok()?.map_or_else(News::Failed, News::PlanLoaded))
        });
    }

    pub(super) fn launch_for_task(&mut self, confirmed: &Confirmed, settled: &[Return], waiter: RunWaiter) {
        let sent = self.engine.send(confirmed).map_err(|why| why.to_string());
        match sent.and_then(|id| self.engine.runs.get_mut(id.ok_or("nothing was sent")?).ok_or_else(String::new)) {
            Ok(run) => {
                run.absorb(None, settled);
                let id = run.id;
                if run.runs_states() {
                    self.engine.runs.watched = Some(id);
                    self.news.push(News::Launched(id));
                }
                self.run_waiters.insert(id, waiter);
            }
            Err(why) => drop(waiter.send(Err(why))),
        }
    }

    pub(super) fn wake_run_waiter(&mut self, id: RunId) {
        let (Some(waiter), Some(run)) = (self.run_waiters.remove(&id), self.engine.runs.get(id)) else { return };
        let refusal = run.error.as_ref().filter(|_| run.jids.is_empty());
        let _ = waiter.send(refusal.map_or_else(|| Ok((id, Snapshot::of(run))), |why| Err(why.to_string())));
    }

    fn plan_maker(&self) -> Result<PlanMaker, String> {
        let (live, context) = self.live.as_ref().zip(self.context()).ok_or(Refusal::NoMaster.to_string())?;
        let origin = PlanOrigin {
            master: self.label.name.clone(),
            master_id: live.master_id.clone(),
            user: self.engine.settings.user.clone(),
            time: self.engine.now(),
            jid: None,
            target: String::new(),
            target_type: String::new(),
        };
        Ok(PlanMaker { origin, trees: context.trees(), key_dir: live.dir.clone(), masker: self.setup.masker.clone() })
    }
}

fn accept(plan: &SavedPlan, here: &PlanOrigin) -> Result<(), String> {
    if plan.origin.master_id != here.master_id {
        return Err(format!(
            "this plan is for another master, {}, and this is {}; reach that master the way the plan did, or make a plan here",
            plan.origin.master_id, here.master_id
        ));
    }
    // The file is only checked for damage, and must not be a way to run any other function.
    if !plan.masked_call().takes_state_events() {
        return Err(format!("a plan applies states, and this one calls {}; make the plan again", plan.function));
    }
    if plan.minions().is_empty() {
        return Err("no minion gave a preview for this plan, so there is nothing to apply; make it again".to_owned());
    }
    Ok(())
}
