//! Where a pillar value comes from. The value itself is never told.
//!
//! The master does not know a minion's `pillarenv` or `saltenv`. So each environment is tried, and the minion is asked
//! only where they give different answers.

use tokio::sync::OnceCell;

use super::origin::{Basis, OriginReport, setting};
use super::pillar_report;
use crate::document::{Document, Node};
use crate::questions::question::{Outcome, Question, Scope};
use crate::salt::{Call, Data, Grains, MinionId, Value};
use crate::session::{Context, Gap, Gathered};
use crate::tree::{Doubt, MinionFacts, PillarEffect, PillarExplanation, PillarVerdict, TreeError, TreeKind, TreePlace};

pub const ASKING_WARNING: &str = "The minion's answer holds the value, and stays in the master's job cache.";

/// What `pillar.get` is told to return for a key that the minion lacks. 3008 masks text, and leaves a number alone.
const ABSENT: i64 = -7_318_540_962;
/// What 3008 returns in place of a text from the pillar.
const MASKED_BY_SALT: &str = "**********";

#[derive(Debug, Clone)]
pub struct WhyPillar {
    pub minion: MinionId,
    pub key: String,
    pub pillarenv: Option<String>,
    /// Also compare the minion's own copy. Its answer, with the value, lands in the job cache.
    pub asks_minion: bool,
}

impl Question for WhyPillar {
    type Answer = OriginReport;

    async fn ask(self, context: &Context) -> Result<OriginReport, Gap> {
        let subject = ("key", self.key.clone());
        let mut report = OriginReport { minion: self.minion.to_string(), subject, ..OriginReport::default() };
        let facts = context.facts(&self.minion).await;
        let cached = self.cached_pillars(context).await;
        let own = OnceCell::new();
        let found = match self.explain(context, &facts, &cached, &own).await {
            Ok(found) => found,
            Err(error) => return Ok(report.unanswered(&error)),
        };
        let pillar = cached_for(&cached, found.pillarenv.as_ref());
        let layers = self.layers(context, MinionFacts { pillar: pillar.cloned(), ..facts }, &own).await;
        pillar_report::word(&mut report, &found, &layers);
        // The cache is of the minion's own environment, which need not be the one that was named.
        if self.pillarenv.is_some() && found.verdict != PillarVerdict::Confirmed {
            report.basis = Basis::Files;
        }
        if self.asks_minion {
            let (word, sentence) = self.compare_copy(context, pillar).await;
            report.minion_copy = Some(word);
            report.notes.push(sentence);
        } else {
            let offer = format!("Ask whether the minion's own copy differs. {ASKING_WARNING}");
            report.follow_up = Some(Node::opens(offer, Self { asks_minion: true, ..self }));
        }
        Ok(report.masked(context.masker()))
    }

    fn scope(&self) -> Scope<'_> {
        Scope::MasterOf(&self.minion)
    }

    fn tell(report: &OriginReport) -> Document {
        report.document()
    }

    fn outcome(report: &OriginReport) -> Outcome {
        Outcome::good_if(report.is_found)
    }
}

#[derive(Debug, Clone, Default)]
struct Environments {
    pillarenv: Option<String>,
    saltenv: Option<String>,
}

/// What the minion says of its own environments, once that is needed.
type OwnEnvironments = OnceCell<Option<Environments>>;

impl WhyPillar {
    async fn explain(
        &self,
        context: &Context,
        facts: &MinionFacts,
        cached: &[Grains],
        own: &OwnEnvironments,
    ) -> Result<PillarExplanation, TreeError> {
        let explain_in = |Environments { pillarenv, saltenv }| {
            let pillar = cached_for(cached, pillarenv.as_ref()).cloned();
            let facts = MinionFacts { pillar, pillarenv, saltenv, ..facts.clone() };
            let key = self.key.clone();
            context.with_trees(move |trees| trees.explain_pillar(&facts, &key))
        };
        let mut merged = explain_in(Environments { pillarenv: self.pillarenv.clone(), saltenv: None }).await?;
        let names = context.trees().environments(TreeKind::Pillar);
        if self.pillarenv.is_some() || names.as_ref().is_some_and(|names| names.len() == 1) {
            return Ok(merged);
        }
        let mut fitting = Vec::new();
        if fits_cache(&merged) {
            fitting.push(merged.clone());
        }
        for name in names.iter().flatten() {
            let alone = explain_in(Environments { pillarenv: Some(name.clone()), saltenv: None }).await?;
            if fits_cache(&alone) {
                fitting.push(alone);
            }
        }
        if names.is_some() && fits_cache(&merged) && fitting.iter().all(|other| places(other).eq(places(&merged))) {
            return Ok(merged);
        }
        if let Some(environments) = self.own_environments(context, own).await {
            return explain_in(environments.clone()).await;
        }
        let ends_alike = |other: &PillarExplanation| {
            other.verdict == fitting[0].verdict && places(other).last() == places(&fitting[0]).last()
        };
        if names.is_some() && !fitting.is_empty() && fitting.iter().all(ends_alike) {
            return Ok(PillarExplanation { pillarenv: None, ..fitting.swap_remove(0) });
        }
        merged.doubts.insert(0, Doubt::EnvironmentAssumed("pillarenv"));
        if merged.verdict != PillarVerdict::Differs && (merged.verdict != PillarVerdict::Unset || !merged.is_cached) {
            merged.verdict = PillarVerdict::Unconfirmed;
            for setting in merged.settings.iter_mut().filter(|setting| setting.effect != PillarEffect::Merged) {
                setting.effect = PillarEffect::MayWin;
            }
        }
        Ok(merged)
    }

    /// The lines of formulas that set the key.
    async fn layers(&self, context: &Context, facts: MinionFacts, own: &OwnEnvironments) -> Vec<TreePlace> {
        let layers_in = |saltenv: Option<String>| {
            let facts = MinionFacts { saltenv, ..facts.clone() };
            let key = self.key.clone();
            context.with_trees(move |trees| trees.formula_layers(&facts, &key))
        };
        if let Some(Some(known)) = own.get() {
            return layers_in(known.saltenv.clone()).await;
        }
        let layers = layers_in(None).await;
        let possible = context.trees().possible_saltenvs();
        let mut is_same = possible.is_some() || layers.is_empty();
        for saltenv in possible.into_iter().flatten() {
            is_same = is_same && layers_in(Some(saltenv)).await == layers;
        }
        if is_same {
            return layers;
        }
        match self.own_environments(context, own).await {
            Some(known) => layers_in(known.saltenv.clone()).await,
            None => layers.into_iter().map(|place| place.certain_if(false)).collect(),
        }
    }

    /// With a named environment, nothing is sent.
    async fn own_environments<'a>(&self, context: &Context, own: &'a OwnEnvironments) -> Option<&'a Environments> {
        if self.pillarenv.is_some() {
            return None;
        }
        let of_minion = |name| setting(context, &self.minion, name);
        let ask = async || {
            let answers =
                tokio::try_join!(of_minion("pillarenv"), of_minion("saltenv"), of_minion("pillarenv_from_saltenv"));
            let (pillarenv, saltenv, follows) = answers.ok()?;
            Some(Environments { pillarenv: pillarenv.or(follows.and(saltenv.clone())), saltenv })
        };
        own.get_or_init(ask).await.as_ref()
    }

    /// Salt 3008 caches a pillar for each `pillarenv` that a minion has used, and the one with none comes first.
    async fn cached_pillars(&self, context: &Context) -> Vec<Grains> {
        let read = context.pillars.read(std::slice::from_ref(&self.minion), <[Data]>::to_vec).await;
        read.into_iter().flatten().flat_map(|(_, pillars)| pillars).map(|pillar| Grains::new(pillar.value())).collect()
    }

    /// The word for `minion_copy`, and a sentence.
    async fn compare_copy(&self, context: &Context, cached: Option<&Grains>) -> (&'static str, String) {
        let Some(cached) = cached else {
            return ("unknown", "The master has no cached pillar to compare with.".into());
        };
        match self.is_copy_same(context, cached).await {
            Ok(true) => ("same", "The minion's own copy is the same as the master's.".into()),
            Ok(false) => (
                "differs",
                "The minion's own copy differs from the master's; saltutil.refresh_pillar renews it.".into(),
            ),
            Err(gap) => ("unknown", format!("The minion's own copy is unknown: {gap}.")),
        }
    }

    /// `pillar.get` reads the minion's memory. `pillar.items` would have the master render and cache the pillar anew.
    async fn is_copy_same(&self, context: &Context, cached: &Grains) -> Gathered<bool> {
        let call = Call::new("pillar.get").kwarg("key", &self.key).kwarg("default", &ABSENT);
        let mut held = context.value_of(&self.minion, call.clone()).await?;
        if held.value().text().contains(MASKED_BY_SALT) {
            held = context.value_of(&self.minion, call.kwarg("unmask", &true)).await?;
        }
        Ok(match cached.at(&self.key) {
            Some(cached) => same(cached, held.value()),
            None => held.value().as_i64() == Some(ABSENT),
        })
    }
}

fn cached_for<'a>(cached: &'a [Grains], pillarenv: Option<&String>) -> Option<&'a Grains> {
    cached.get(usize::from(pillarenv.is_some())).or(cached.first())
}

fn fits_cache(explanation: &PillarExplanation) -> bool {
    !matches!(explanation.verdict, PillarVerdict::Differs | PillarVerdict::Elsewhere)
}

fn places(explanation: &PillarExplanation) -> impl Iterator<Item = &TreePlace> {
    explanation.settings.iter().map(|setting| &setting.place)
}

/// The order of a map's keys does not count.
fn same(a: Value, b: Value) -> bool {
    if a.is_map() && b.is_map() {
        let is_in_b =
            |(key, value): (Value, Value)| b.entries().any(|(other, held)| same(key, other) && same(value, held));
        a.entries().count() == b.entries().count() && a.entries().all(is_in_b)
    } else if a.is_list() && b.is_list() {
        a.items().count() == b.items().count() && a.items().zip(b.items()).all(|(a, b)| same(a, b))
    } else {
        a.text() == b.text()
    }
}
