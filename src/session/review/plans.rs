//! Turns a preview into a plan, and checks a plan against a new preview.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use tokio::time::Instant;

use super::old_plans;
use super::previews::Preview;
use crate::engine::review::{FleetInputs, Places, PlanCheck, PlanGuard, PlanOrigin, PlanParts, SavedPlan, TreesNow};
use crate::salt::inputs::{Comparison, Input};
use crate::saved::SavedInput;
use crate::session::context::{Context, blocking};
use crate::store::{DigestKey, plans};
use crate::tree::Trees;

/// `most_bytes` is the config's limit on a file.
pub fn read_plan(path: &Path, most_bytes: u64) -> Result<SavedPlan, String> {
    plan_in(SavedInput::open(path, most_bytes).map_err(|error| error.0)?)
}

pub fn plan_in(input: SavedInput) -> Result<SavedPlan, String> {
    let name = input.name.clone();
    let bytes = input.into_bytes().map_err(|error| format!("{name}: {error}"))?;
    plans::read(&bytes).map_err(|why| format!("{name} {why}"))
}

/// Where the tree declares the states of `inputs`, if we are on the master.
pub fn find_places<'a>(trees: &Trees, inputs: impl Iterator<Item = &'a Input>) -> Places {
    Places::of(inputs, |input| trees.declaration(&input.saltenv, &input.sls, &input.id))
}

pub struct PlanMaker {
    /// Its time and its job are filled in from the preview.
    pub origin: PlanOrigin,
    pub key_dir: PathBuf,
    pub context: Context,
}

impl PlanMaker {
    pub async fn save(self, preview: Preview, path: PathBuf) -> Result<SavedPlan, String> {
        let minions = preview.minions();
        let mut inputs = preview.read_inputs(&self.context, minions.clone(), Comparison::SameRunLater).await;
        let sample = inputs.one_of_each_layout(&minions);
        preview.find_variation(&self.context, &mut inputs, sample, Comparison::SameRunLater).await;
        blocking(move || {
            // The plan vouches for the inputs as they are now, which must then be those that were previewed.
            let (trees, began) = (self.context.trees(), preview.snapshot.started.unwrap_or(self.origin.time));
            if let Some(file) = inputs.environments().iter().find_map(|name| trees.changed_since(name, began).pop()) {
                return Err(format!(
                    "{file} has changed since this preview began, so no plan was saved; preview again"
                ));
            }
            let plan = self.make(&preview, inputs, &self.keyed_digest()?)?;
            plans::write(&path, &plan).map_err(|why| why.to_string())?;
            Ok(plan)
        })
        .await
    }

    /// Compares `plan` with a preview of its minions that has just ended.
    pub async fn check(self, plan: SavedPlan, preview: Preview) -> Result<PlanCheck, String> {
        let began = Instant::now();
        let inputs = preview.read_inputs(&self.context, preview.minions(), Comparison::SameRunLater).await;
        let (checked, seconds_to_read) = (Timestamp::now(), began.elapsed().as_secs());
        blocking(move || {
            let (trees, digest) = (self.context.trees(), self.keyed_digest()?);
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
    ) -> Result<SavedPlan, String> {
        let snapshot = &preview.snapshot;
        let call = snapshot.call.as_ref().ok_or("this run does not say which function it ran")?;
        let saltenv = call.get("saltenv").filter(|name| name.is_truthy()).map_or("base".into(), |name| name.text());
        let time = snapshot.started.unwrap_or(self.origin.time);
        Ok(SavedPlan::of(PlanParts {
            origin: PlanOrigin { time, jid: snapshot.jid.clone(), ..self.origin.clone() },
            call,
            results: &snapshot.results,
            statuses: snapshot.statuses().collect(),
            commit: self.context.trees().commit(&saltenv),
            inputs,
            masker: &self.context.masker().for_call(call),
            digest,
        }))
    }

    fn keyed_digest(&self) -> Result<impl Fn(&str) -> String + use<>, String> {
        let key = DigestKey::load_or_create(&self.key_dir).map_err(|why| why.to_string())?;
        Ok(move |text: &str| hex::encode(key.digest(&[b"plan", text.as_bytes()])))
    }
}
