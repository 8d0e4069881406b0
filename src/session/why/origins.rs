//! Where a minion's pillar value or state comes from.
//!
//! The master does not know a minion's `pillarenv` or `saltenv`. So each environment is tried, and the minion is
//! asked only where they give different answers.

use super::facts::{facts, trees, with_trees};
use crate::salt::{Call, Data, Grains, MinionId, Value};
use crate::session::context::Context;
use crate::session::why_questions::{PillarQuestion, StateQuestion};
use crate::tree::{
    Doubt, MinionCopy, MinionFacts, PillarExplanation, PillarVerdict, StateExplanation, TreeError, TreeKind, TreePlace,
};

/// What `pillar.get` is told to return for a key that the minion lacks. 3008 masks text, and leaves a number alone.
const ABSENT: i64 = -7_318_540_962;
/// What 3008 returns in place of a text from the pillar.
const MASKED_BY_SALT: &str = "**********";

async fn answer_to(context: &Context, minion: &MinionId, call: Call) -> Result<Data, String> {
    let answer = context.ask(std::slice::from_ref(minion), &call).await?.returns.remove(minion);
    answer.map(|answer| answer.value).ok_or_else(|| format!("{minion} did not answer"))
}

async fn setting(context: &Context, minion: &MinionId, name: &str) -> Result<Option<String>, String> {
    let value = answer_to(context, minion, Call::new("config.get").arg(name)).await?;
    Ok(Some(value.value()).filter(|value| value.is_truthy()).map(|value| value.text().into_owned()))
}

async fn pillarenv(context: &Context, minion: &MinionId) -> Result<Option<String>, String> {
    let own = setting(context, minion, "pillarenv").await?;
    if own.is_none() && setting(context, minion, "pillarenv_from_saltenv").await?.is_some() {
        return setting(context, minion, "saltenv").await;
    }
    Ok(own)
}

/// No environment, and then each that the tree has. `None` where they cannot be listed.
fn choices(context: &Context, kind: TreeKind) -> Option<Vec<Option<String>>> {
    let names = trees(context).environments(kind)?;
    Some([None].into_iter().chain(names.iter().filter(|_| names.len() > 1).cloned().map(Some)).collect())
}

/// Salt 3008 caches a pillar for each `pillarenv` that a minion has used, and the one with none comes first.
async fn cached_pillars(context: &Context, minion: &MinionId) -> Vec<Grains> {
    let read = context.pillars.read(std::slice::from_ref(minion), <[Data]>::to_vec).await;
    read.into_iter().flatten().flat_map(|(_, pillars)| pillars).map(|pillar| Grains::new(pillar.value())).collect()
}

pub async fn pillar(context: &Context, question: &PillarQuestion) -> Result<PillarExplanation, TreeError> {
    let (facts, cached) = (facts(context, &question.minion).await, cached_pillars(context, &question.minion).await);
    let cached_for = |pillarenv: &Option<String>| cached.get(usize::from(pillarenv.is_some())).or(cached.first());
    let explain = |pillarenv: Option<String>| {
        let facts = MinionFacts { pillar: cached_for(&pillarenv).cloned(), pillarenv, ..facts.clone() };
        let key = question.key.clone();
        with_trees(context, move |trees| trees.explain_pillar(&facts, &key))
    };
    let mut answers = Vec::new();
    let given = question.pillarenv.clone().map(|name| vec![Some(name)]);
    for choice in given.or_else(|| choices(context, TreeKind::Pillar)).unwrap_or_default() {
        answers.push(explain(choice).await?);
    }
    let places = |it: &PillarExplanation| -> Vec<TreePlace> { it.settings.iter().map(|it| it.place.clone()).collect() };
    let fits_cache =
        |it: &PillarExplanation| matches!(it.verdict, PillarVerdict::Confirmed | PillarVerdict::Unconfirmed);
    if answers.iter().any(fits_cache) {
        answers.retain(fits_cache);
    }
    let is_clear = !answers.is_empty() && answers.iter().all(|other| places(other) == places(&answers[0]));
    let mut explanation = if is_clear {
        answers.swap_remove(0)
    } else {
        let told = pillarenv(context, &question.minion).await;
        let mut explanation = explain(told.clone().unwrap_or_default()).await?;
        explanation.doubts.extend(told.is_err().then_some(Doubt::EnvironmentAssumed("pillarenv")));
        explanation
    };
    if question.asks_minion {
        let copy = minion_copy(context, question, cached_for(&explanation.pillarenv)).await;
        explanation.minion_copy = Some(copy.unwrap_or_else(MinionCopy::NotGiven));
    }
    Ok(explanation)
}

/// `pillar.get` reads the minion's memory. `pillar.items` would have the master render and cache the pillar anew.
async fn minion_copy(
    context: &Context,
    question: &PillarQuestion,
    cached: Option<&Grains>,
) -> Result<MinionCopy, String> {
    let Some(cached) = cached else { return Ok(MinionCopy::NothingCached) };
    let call = Call::new("pillar.get").kwarg("key", &question.key).kwarg("default", &ABSENT);
    let mut held = answer_to(context, &question.minion, call.clone()).await?;
    if held.value().text().contains(MASKED_BY_SALT) {
        held = answer_to(context, &question.minion, call.kwarg("unmask", &true)).await?;
    }
    let is_same =
        cached.at(&question.key).map_or(held.value().as_i64() == Some(ABSENT), |cached| same(cached, held.value()));
    Ok(if is_same { MinionCopy::Same } else { MinionCopy::Differs })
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

pub async fn state(context: &Context, question: &StateQuestion) -> Result<StateExplanation, TreeError> {
    let facts = facts(context, &question.minion).await;
    let explain = |saltenv: Option<String>| {
        let (facts, id) = (MinionFacts { saltenv, ..facts.clone() }, question.id.clone());
        with_trees(context, move |trees| trees.explain_state(&facts, &id))
    };
    let mut answers = Vec::new();
    let given = question.saltenv.clone().map(|name| vec![Some(name)]);
    for choice in given.or_else(|| choices(context, TreeKind::States)).unwrap_or_default() {
        answers.push(explain(choice).await?);
    }
    let is_clear = answers.iter().all(|other| other.declared.is_none() || other.declared == answers[0].declared);
    if is_clear && !answers.is_empty() {
        return Ok(answers.swap_remove(0));
    }
    let told = setting(context, &question.minion, "saltenv").await;
    let mut explanation = explain(told.clone().unwrap_or_default()).await?;
    explanation.doubts.extend(told.is_err().then_some(Doubt::EnvironmentAssumed("saltenv")));
    Ok(explanation)
}
