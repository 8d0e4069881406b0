//! Turns a preview into a plan, and checks a plan against a new preview.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use tokio::time::Instant;

use super::error::ReviewError;
use super::old_plans;
use super::previews::{BusyWait, Preview};
use crate::engine::review::{
    FleetInputs, Places, PlanCheck, PlanGuard, PlanOrigin, PlanParts, Review, SavedPlan, TreesNow,
};
use crate::engine::{Confirmed, Engine, Refusal, RunId, Snapshot};
use crate::salt::inputs::{Comparison, Input};
use crate::session::{Context, Gap, read_plan};
use crate::store::{DigestKey, plans};
use crate::tree::Trees;
use crate::worker::blocking;

/// Sends the preview that is to become a plan. It ends once busy minions have been waited for.
pub async fn preview(context: &Context, confirmed: Confirmed) -> Result<RunId, ReviewError> {
    Ok(Preview::send(context, confirmed, Vec::new(), &BusyWait::new(context)).await?.id)
}

/// Saves a preview that has ended.
pub async fn save(context: &Context, id: RunId, path: PathBuf) -> Result<SavedPlan, ReviewError> {
    let of_run = move |engine: &Engine| {
        let run = engine.runs.get(id)?;
        Some((run.target.clone(), run.target_type.clone(), Snapshot::of(run)))
    };
    let (target, target_type, snapshot) = context.read(of_run).await?.ok_or(Gap::request(Refusal::RunGone))?;
    let mut maker = PlanMaker::new(context);
    maker.origin.target = target;
    maker.origin.target_type = target_type;
    maker.save(Preview { id, snapshot }, path).await
}

/// Sends the preview that `confirmed` is, and compares it with `plan`.
pub async fn check(context: &Context, confirmed: Confirmed, plan: SavedPlan) -> Result<(RunId, Review), ReviewError> {
    let preview = Preview::send(context, confirmed, Vec::new(), &BusyWait::new(context)).await?;
    Ok((preview.id, Review::Plan(PlanMaker::new(context).check(plan, preview).await?)))
}

/// For the console, where standard input is the keyboard and a pipe may never end.
pub async fn load(context: &Context, path: PathBuf) -> Result<SavedPlan, ReviewError> {
    let most_bytes = context.setup.config.limits.file_bytes;
    let read = move || {
        if path.is_file() {
            read_plan(&path, most_bytes).map_err(ReviewError::File)
        } else {
            Err(ReviewError::NoFile(path))
        }
    };
    let plan = blocking(read).await?;
    accept(context, &plan)?;
    Ok(plan)
}

/// Why `plan` cannot be applied here, if it cannot.
pub fn accept(context: &Context, plan: &SavedPlan) -> Result<(), ReviewError> {
    if plan.origin.master_id != *context.master_id {
        let planned = plan.origin.master_id.clone();
        let here = context.master_id.to_string();
        return Err(ReviewError::OtherMaster { planned, here });
    }
    // The file is only checked for damage, and must not be a way to run any other function.
    if !plan.masked_call().takes_state_events() {
        return Err(ReviewError::NoStates(plan.function.clone()));
    }
    if plan.minions().is_empty() {
        return Err(ReviewError::NoMinions);
    }
    Ok(())
}

/// Where the tree declares the states of `inputs`, if we are on the master.
pub fn find_places<'a>(trees: &Trees, inputs: impl Iterator<Item = &'a Input>) -> Places {
    Places::of(inputs, |input| trees.declaration(&input.saltenv, &input.sls, &input.id))
}

struct PlanMaker {
    /// Its time and its job are filled in from the preview.
    origin: PlanOrigin,
    context: Context,
}

impl PlanMaker {
    fn new(context: &Context) -> Self {
        let origin = PlanOrigin {
            master: context.gate.name().to_owned(),
            master_id: context.master_id.to_string(),
            user: context.gate.info().user.clone(),
            time: Timestamp::now(),
            jid: None,
            target: String::new(),
            target_type: String::new(),
        };
        Self { origin, context: context.clone() }
    }

    async fn save(self, preview: Preview, path: PathBuf) -> Result<SavedPlan, ReviewError> {
        let minions = preview.minions();
        let mut inputs = preview.read_inputs(&self.context, minions.clone(), Comparison::SameRunLater).await;
        let sample = inputs.one_of_each_layout(&minions);
        preview.find_variation(&self.context, &mut inputs, sample, Comparison::SameRunLater).await;
        blocking(move || {
            // The plan vouches for the inputs as they are now, which must then be those that were previewed.
            let began = preview.snapshot.started.unwrap_or(self.origin.time);
            for trees in self.context.masters().iter().map(Context::trees) {
                if let Some(file) = inputs.environments().iter().find_map(|name| trees.changed_since(name, began).pop())
                {
                    return Err(ReviewError::ChangedSincePreview(file));
                }
            }
            let plan = self.make(&preview, inputs, &self.keyed_digest()?)?;
            plans::write(&path, &plan)?;
            Ok(plan)
        })
        .await
    }

    /// Compares `plan` with a preview of its minions that has just ended.
    async fn check(self, plan: SavedPlan, preview: Preview) -> Result<PlanCheck, ReviewError> {
        let began = Instant::now();
        let inputs = preview.read_inputs(&self.context, preview.minions(), Comparison::SameRunLater).await;
        let checked = Timestamp::now();
        let seconds_to_read = began.elapsed().as_secs();
        blocking(move || {
            // It only names the lines behind a difference, so any master's tree will do.
            let trees =
                self.context.masters().into_iter().find(Context::is_on_master).map(|it| it.trees()).unwrap_or_default();
            let digest = self.keyed_digest()?;
            let trees_now = match plan.inputs {
                Some(_) => TreesNow::default(),
                None => old_plans::trees_now(&trees, &plan.masked_call(), &inputs, &digest),
            };
            let fresh = self.make(&preview, inputs, &digest)?;
            let mut check = PlanCheck::of(&plan, &fresh, &trees_now);
            let changes = check.differences.iter().flat_map(|difference| &difference.inputs);
            check.places = find_places(&trees, changes.map(|change| &change.input));
            if let Some(agreed) = &fresh.inputs {
                check.guard = Arc::new(PlanGuard::of(plan.inputs.as_ref(), agreed, checked, seconds_to_read));
            }
            Ok(check)
        })
        .await
    }

    fn make(
        &self,
        preview: &Preview,
        inputs: FleetInputs,
        digest: &dyn Fn(&str) -> String,
    ) -> Result<SavedPlan, ReviewError> {
        let snapshot = &preview.snapshot;
        let call = snapshot.call.as_ref().ok_or(ReviewError::NoCall)?;
        let saltenv = call.saltenv().unwrap_or_else(|| "base".to_owned());
        let time = snapshot.started.unwrap_or(self.origin.time);
        Ok(SavedPlan::of(PlanParts {
            origin: PlanOrigin { time, jid: snapshot.jid.clone(), ..self.origin.clone() },
            call,
            results: &snapshot.results,
            statuses: snapshot.statuses().collect(),
            commit: self.commit(&saltenv),
            inputs,
            masker: &self.context.masker().for_call(call),
            digest,
        }))
    }

    /// None unless every master serves the same one.
    fn commit(&self, saltenv: &str) -> Option<String> {
        let mut commits = Vec::from_iter(self.context.masters().iter().map(|master| master.trees().commit(saltenv)));
        commits.dedup();
        if commits.len() == 1 { commits.pop()? } else { None }
    }

    fn keyed_digest(&self) -> Result<impl Fn(&str) -> String + use<>, ReviewError> {
        let key = DigestKey::load_or_create(&self.context.dir)?;
        Ok(move |text: &str| hex::encode(key.digest(&[b"plan", text.as_bytes()])))
    }
}
