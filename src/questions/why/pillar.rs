//! Where a pillar value comes from. The value itself is never told.

use super::origin::{OriginLine, OriginReport, OriginRole, environments, notes, setting};
use crate::document::{Document, Node};
use crate::questions::question::{Outcome, Question};
use crate::salt::{Call, Data, Grains, MinionId, Value};
use crate::session::{Context, Gap, Gathered};
use crate::tree::{
    Doubt, MinionCopy, MinionFacts, PillarEffect, PillarExplanation, PillarSetting, PillarVerdict, TreeError, TreeKind,
    TreePlace,
};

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
        let found = self.explain(context).await;
        let mut report = report(&self.minion, &self.key, &found);
        if found.is_ok() && !self.asks_minion {
            let offer = format!("Ask whether the minion's own copy differs. {ASKING_WARNING}");
            report.follow_up = Some(Node::opens(offer, Self { asks_minion: true, ..self }));
        }
        Ok(report.masked(context.masker()))
    }

    fn tell(report: &OriginReport) -> Document {
        report.document()
    }

    fn outcome(report: &OriginReport) -> Outcome {
        Outcome::good_if(report.is_found)
    }
}

impl WhyPillar {
    async fn explain(&self, context: &Context) -> Result<PillarExplanation, TreeError> {
        let facts = context.facts(&self.minion).await;
        let cached = self.cached_pillars(context).await;
        let cached_for = |pillarenv: &Option<String>| cached.get(usize::from(pillarenv.is_some())).or(cached.first());
        let explain_in = |pillarenv: Option<String>| {
            let facts = MinionFacts { pillar: cached_for(&pillarenv).cloned(), pillarenv, ..facts.clone() };
            let key = self.key.clone();
            context.with_trees(move |trees| trees.explain_pillar(&facts, &key))
        };
        let mut answers = Vec::new();
        for pillarenv in environments(context, TreeKind::Pillar, self.pillarenv.as_ref()) {
            answers.push(explain_in(pillarenv).await?);
        }
        if answers.iter().any(fits_cache) {
            answers.retain(fits_cache);
        }
        let mut explanation;
        if !answers.is_empty() && answers.iter().all(|other| places(other).eq(places(&answers[0]))) {
            explanation = answers.swap_remove(0);
        } else {
            let own = self.own_pillarenv(context).await;
            explanation = explain_in(own.clone().unwrap_or_default()).await?;
            if own.is_err() {
                explanation.doubts.push(Doubt::EnvironmentAssumed("pillarenv"));
            }
        }
        if self.asks_minion {
            let copy = self.minion_copy(context, cached_for(&explanation.pillarenv)).await;
            explanation.minion_copy = Some(copy.unwrap_or_else(|gap| MinionCopy::NotGiven(gap.to_string())));
        }
        Ok(explanation)
    }

    /// Salt 3008 caches a pillar for each `pillarenv` that a minion has used, and the one with none comes first.
    async fn cached_pillars(&self, context: &Context) -> Vec<Grains> {
        let read = context.pillars.read(std::slice::from_ref(&self.minion), <[Data]>::to_vec).await;
        read.into_iter().flatten().flat_map(|(_, pillars)| pillars).map(|pillar| Grains::new(pillar.value())).collect()
    }

    async fn own_pillarenv(&self, context: &Context) -> Gathered<Option<String>> {
        let own = setting(context, &self.minion, "pillarenv").await?;
        if own.is_none() && setting(context, &self.minion, "pillarenv_from_saltenv").await?.is_some() {
            return setting(context, &self.minion, "saltenv").await;
        }
        Ok(own)
    }

    /// `pillar.get` reads the minion's memory. `pillar.items` would have the master render and cache the pillar anew.
    async fn minion_copy(&self, context: &Context, cached: Option<&Grains>) -> Gathered<MinionCopy> {
        let Some(cached) = cached else { return Ok(MinionCopy::NothingCached) };
        let call = Call::new("pillar.get").kwarg("key", &self.key).kwarg("default", &ABSENT);
        let mut held = context.value_of(&self.minion, call.clone()).await?;
        if held.value().text().contains(MASKED_BY_SALT) {
            held = context.value_of(&self.minion, call.kwarg("unmask", &true)).await?;
        }
        let is_same = match cached.at(&self.key) {
            Some(cached) => same(cached, held.value()),
            None => held.value().as_i64() == Some(ABSENT),
        };
        Ok(if is_same { MinionCopy::Same } else { MinionCopy::Differs })
    }
}

fn fits_cache(explanation: &PillarExplanation) -> bool {
    matches!(explanation.verdict, PillarVerdict::Confirmed | PillarVerdict::Unconfirmed)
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

fn report(minion: &str, key: &str, found: &Result<PillarExplanation, TreeError>) -> OriginReport {
    let mut report =
        OriginReport { minion: minion.to_owned(), subject: ("key", key.to_owned()), ..OriginReport::default() };
    let explanation = match found {
        Ok(explanation) => explanation,
        Err(error) => return report.unanswered(error),
    };
    for setting in &explanation.settings {
        let mut route = OriginLine::of_route(&setting.route);
        route.retain(|step| !report.lines.iter().any(|told| told.place == step.place && told.role == step.role));
        report.lines.extend(route.into_iter().chain([line(setting)]));
    }
    let last = report.lines.last().map(OriginLine::label).unwrap_or_default();
    let merged = explanation.settings.iter().filter(|setting| setting.effect == PillarEffect::Merged).count();
    let is_settled = explanation.settings.last().is_some_and(|setting| setting.effect == PillarEffect::Wins);
    let from = if merged > 0 { format!("{} places, merged; the last is {last}", merged + 1) } else { last.clone() };
    let (verdict, answer) = match explanation.verdict {
        PillarVerdict::Confirmed => ("confirmed", format!("{minion} gets {key} from {from}.")),
        PillarVerdict::Unconfirmed if is_settled => {
            report.notes.push("The value could not be checked against the master's cached pillar.".into());
            ("unconfirmed", format!("{minion} gets {key} from {from}."))
        }
        PillarVerdict::Unconfirmed => {
            ("unconfirmed", format!("{minion} may get {key} from {from}; only Salt can tell."))
        }
        PillarVerdict::Differs => {
            report.notes.push(
                "Either a file has changed since the last saltutil.refresh_pillar, or the value comes from elsewhere."
                    .into(),
            );
            ("differs", format!("The files decide {key} at {last}, but the pillar cached for {minion} differs."))
        }
        PillarVerdict::Elsewhere => {
            report.notes.push(
                "It may be from an external pillar, or from a file that has changed since the last refresh.".into(),
            );
            ("elsewhere", format!("{minion} has {key}, but no pillar file sets it: it comes from elsewhere."))
        }
        PillarVerdict::Unset if last.is_empty() => ("unset", format!("No pillar file sets {key} for {minion}.")),
        PillarVerdict::Unset => ("unset", format!("{minion} has no {key}: {last} takes it away.")),
    };
    report.verdict = verdict;
    report.answer = answer;
    report.is_found = explanation.verdict != PillarVerdict::Unset;
    report.notes.extend(explanation.pillarenv.iter().map(|name| format!("Only the pillarenv {name} counts for it.")));
    let copy = explanation.minion_copy.as_ref().map(|copy| match copy {
        MinionCopy::Same => ("same", "The minion's own copy is the same as the master's.".to_owned()),
        MinionCopy::Differs => (
            "differs",
            "The minion's own copy differs from the master's; saltutil.refresh_pillar renews it.".to_owned(),
        ),
        MinionCopy::NothingCached => ("unknown", "The master has no cached pillar to compare with.".to_owned()),
        MinionCopy::NotGiven(why) => ("unknown", format!("The minion's own copy is unknown: {why}.")),
    });
    report.minion_copy = copy.as_ref().map(|(word, _)| *word);
    report.notes.extend(copy.map(|(_, sentence)| sentence).into_iter().chain(notes(&explanation.doubts)));
    report
}

fn line(setting: &PillarSetting) -> OriginLine {
    let (role, remark) = match setting.effect {
        PillarEffect::Wins => (OriginRole::Wins, "wins"),
        PillarEffect::MayWin if setting.is_certain => (OriginRole::MayWin, "wins unless a later line applies"),
        PillarEffect::MayWin => (OriginRole::MayWin, "may set it"),
        PillarEffect::Merged => (OriginRole::Merged, "merged"),
        PillarEffect::Overridden => (OriginRole::Overridden, "overridden"),
        PillarEffect::Removes => (OriginRole::Removes, "takes the key away"),
    };
    let doubt = if setting.is_certain || matches!(role, OriginRole::MayWin | OriginRole::Wins) {
        ""
    } else {
        ", if it applies"
    };
    OriginLine::new(&setting.place, role, format!("{remark}{doubt}"), setting.is_certain)
}
