//! Routes saved plans and comparisons. A headless command drives these futures, and the console runs them as tasks.

use std::path::PathBuf;

use tokio::task::spawn_blocking;

use super::context::{RunWaiter, StartRun};
use super::message::Message;
use super::news::News;
use super::review::{self, PlanMaker, Preview};
use super::state::Session;
use crate::engine::review::{PlanOrigin, Review, SavedPlan};
use crate::engine::{Confirmed, Refusal, Run, RunId, Snapshot};
use crate::salt::Call;

type Reviewed = Result<(RunId, Review), String>;

impl Session {
    /// Sends the preview that is to become a plan. It ends once busy minions have been waited for.
    pub fn preview_for_plan(&self, confirmed: Confirmed) -> impl Future<Output = Result<RunId, String>> + use<> {
        let context = self.context();
        async move { Ok(Preview::send(&context.ok_or(Refusal::NoMaster.to_string())?, confirmed, Vec::new()).await?.id) }
    }

    /// Saves a preview that has ended.
    pub fn save_plan(&self, id: RunId, path: PathBuf) -> impl Future<Output = Result<SavedPlan, String>> + use<> {
        let prepared = self.engine.runs.get(id).ok_or(Refusal::RunGone.to_string()).and_then(|run| {
            let mut maker = self.plan_maker()?;
            maker.origin =
                PlanOrigin { target: run.target.clone(), target_type: run.target_type.clone(), ..maker.origin };
            Ok((maker, Preview { id, snapshot: Snapshot::of(run) }))
        });
        async move {
            let (maker, preview) = prepared?;
            maker.save(preview, path).await
        }
    }

    /// Why `plan` cannot be applied here, if it cannot.
    pub fn accept_plan(&self, plan: &SavedPlan) -> Result<(), String> {
        accept(plan, &self.plan_maker()?.origin)
    }

    /// Sends the preview that `confirmed` is, and compares it with `plan`.
    pub fn check_plan(&self, confirmed: Confirmed, plan: SavedPlan) -> impl Future<Output = Reviewed> + use<> {
        let maker = self.plan_maker();
        async move {
            let maker = maker?;
            let preview = Preview::send(&maker.context, confirmed, Vec::new()).await?;
            Ok((preview.id, Review::Plan(maker.check(plan, preview).await?)))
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
            Some(saving.await.map_or_else(News::Failed, |plan| News::PlanSaved(path, Box::new(plan))))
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

    pub(super) fn launch_for_task(&mut self, start: StartRun, waiter: RunWaiter) {
        let newest = self.engine.runs.iter().map(|run| run.id).max();
        let id = match start(&mut self.engine) {
            Ok(id) => id,
            Err(why) => return drop(waiter.send(Err(why.to_string()))),
        };
        // A preview that is sent again to busy minions does not take the screen again.
        if Some(id) > newest && self.engine.runs.get(id).is_some_and(Run::runs_states) {
            self.engine.runs.watched = Some(id);
            self.news.push(News::Launched(id));
        }
        self.run_waiters.insert(id, waiter);
    }

    pub(super) fn wake_run_waiter(&mut self, id: RunId) {
        let (Some(waiter), Some(run)) = (self.run_waiters.remove(&id), self.engine.runs.get(id)) else { return };
        let refusal = run.error.as_ref().filter(|_| run.jids.is_empty());
        let _ = waiter.send(refusal.map_or_else(|| Ok((id, Snapshot::of(run))), |why| Err(why.to_string())));
        // Digests are nothing to look at, and those of a large fleet would push its preview out of memory.
        if run.call.as_ref().and_then(Call::digested_rendering).is_some() {
            self.engine.runs.remove(id);
        }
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
        Ok(PlanMaker { origin, key_dir: live.dir.clone(), context })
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
