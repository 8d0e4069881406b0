//! How a minion comes to have a state. The minion gives the verdict, or else its last highstate, or else the files.

use super::origin::{Basis, OriginLine, OriginReport, OriginRole, label, notes};
use super::past_states::{self, PastStates};
use crate::document::times::moment;
use crate::document::{Document, Node};
use crate::questions::question::{Outcome, Question, Scope};
use crate::questions::top::Top;
use crate::salt::inputs::{FUNCTION, Listing};
use crate::salt::secrets::MASK;
use crate::salt::text::excerpt;
use crate::salt::{Call, MinionId};
use crate::session::{Context, Gap};
use crate::tree::{Doubt, MinionFacts, StateExplanation, TreeError, TreeKind};

#[derive(Debug, Clone)]
pub struct WhyState {
    pub minion: MinionId,
    /// The state's id or name.
    pub id: String,
    pub saltenv: Option<String>,
}

/// Why the minion gave no verdict.
#[derive(Debug, thiserror::Error)]
enum NoVerdict {
    #[error("With a named environment, the minion is not asked.")]
    NamedEnvironment,
    #[error("A part of this id is masked, so the minion is not asked.")]
    MaskedId,
    #[error("Its highstate does not render now; `saltdeck apply --test` shows why.")]
    DoesNotRender,
    #[error("Salt could not be asked: {0}.")]
    Gap(#[from] Gap),
}

impl Question for WhyState {
    type Answer = OriginReport;

    async fn ask(self, context: &Context) -> Result<OriginReport, Gap> {
        let mut report = match self.ask_minion(context).await {
            Ok(listing) => self.by_minion(context, listing).await,
            Err(why) => self.without_minion(context, &why).await,
        };
        if report.verdict == "absent" || report.verdict == "uncertain" && report.lines.is_empty() {
            let saltenv = self.saltenv.clone();
            let id = self.id.clone();
            let remark =
                if report.verdict == "absent" { "can declare it, but not in this highstate" } else { "can declare it" };
            for place in context.with_trees(move |trees| trees.declarations_anywhere(saltenv, &id)).await {
                report.lines.push(OriginLine::new(&place, OriginRole::AlsoDeclares, remark));
            }
        }
        report.is_found = ["declared", "uncertain"].contains(&report.verdict);
        report.follow_up = Some(Node::opens("Ask the minion for its top file entries", Top(self.minion)));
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

impl WhyState {
    async fn ask_minion(&self, context: &Context) -> Result<Listing, NoVerdict> {
        if self.saltenv.is_some() {
            return Err(NoVerdict::NamedEnvironment);
        }
        if self.id.contains(MASK) {
            return Err(NoVerdict::MaskedId);
        }
        // Rendering may take minutes, which nobody should wait for a minion that is down.
        if let Err(silent @ Gap::Unanswered { .. }) = context.return_of(&self.minion, &Call::new("test.ping")).await {
            return Err(silent.into());
        }
        let answer = context.return_of(&self.minion, &Listing::call(&self.id)).await?;
        let listing = Listing::parse(answer.value.value(), &self.id).map_err(|_| Gap::Failed {
            minion: self.minion.clone(),
            function: FUNCTION.to_owned(),
            said: excerpt(&context.masker().text(&answer.value.value().text())),
        })?;
        listing.ok_or(NoVerdict::DoesNotRender)
    }

    fn report(&self, basis: Basis, verdict: &'static str, answer: String) -> OriginReport {
        let subject = ("state", self.id.clone());
        OriginReport { minion: self.minion.to_string(), subject, basis, verdict, answer, ..OriginReport::default() }
    }

    async fn by_minion(&self, context: &Context, listing: Listing) -> OriginReport {
        let Self { minion, id, .. } = self;
        if listing.states.is_empty() {
            let mut report = self.report(Basis::Salt, "absent", format!("The highstate of {minion} has no {id}."));
            if listing.sls.is_empty() {
                report.notes.push("It has no states at all: no top file gives it any, or none renders.".into());
            }
            return report;
        }
        // The minion has just had its grains and pillar cached anew.
        let facts = MinionFacts { saltenv: listing.saltenv.clone(), ..context.facts(minion).await };
        let (mut report, from) = self.located(context, facts, &listing, Basis::Salt).await;
        report.answer = format!("{minion} gets {id} from {from}.");
        if listing.is_excluded {
            report.verdict = "excluded";
            report.answer = format!("{minion} does not get {id}: {from} declares it, but it is excluded.");
        }
        report
    }

    /// The lines that fit a state which Salt has named, and the words for its place.
    async fn located(
        &self,
        context: &Context,
        facts: MinionFacts,
        listing: &Listing,
        basis: Basis,
    ) -> (OriginReport, String) {
        let mut report = self.report(basis, "declared", String::new());
        let state = &listing.states[0];
        let given = listing.clone();
        let mut from = format!("the SLS {}", state.sls);
        from.extend(state.saltenv.iter().map(|saltenv| format!(" in {saltenv}")));
        report.sls = Some((state.sls.clone(), state.saltenv.clone()));
        let found = context.with_trees(move |trees| trees.locate_state(&facts, &given)).await;
        let route = found.as_ref().ok().and_then(|found| found.route.as_ref());
        if route.is_none() && !state.included_from.is_empty() {
            report
                .notes
                .push(format!("That SLS is included by {}.", state.included_from.join(", which is included by ")));
        }
        match &found {
            Ok(found) => {
                add_lines(&mut report, found);
                match &found.declaration {
                    Some(place) if place.is_certain => from = label(place),
                    Some(_) => {}
                    None => report.notes.push("No line of that SLS spells out the id.".into()),
                }
                if route.is_none_or(|route| route.top.is_none()) {
                    report.notes.push("We find no line of a top file that leads there.".into());
                }
                report.notes.extend(notes(&found.doubts));
            }
            Err(error) => report.notes.push(format!("No lines are shown: {error}.")),
        }
        (report, from)
    }

    async fn without_minion(&self, context: &Context, why: &NoVerdict) -> OriginReport {
        let Self { minion, id, .. } = self;
        let facts = MinionFacts { saltenv: self.saltenv.clone(), ..context.facts(minion).await };
        let own_facts = facts.clone();
        let wanted = id.clone();
        let own = context.with_trees(move |trees| trees.explain_state(&own_facts, &wanted)).await;
        let past = past_states::read(context, minion, &facts, id).await;
        let changed = match (&past, &own) {
            (Some(past), Ok(own)) => changed_since(context, past, own).await,
            _ => None,
        };
        let had_it = past.as_ref().and_then(|past| past.had_it);
        let has_it = own.as_ref().ok().filter(|own| own.doubts.is_empty()).map(is_kept);
        let failed_last = past.as_ref().is_some_and(|past| past.run.states.is_none()) && changed.is_none();
        let may_decide = !failed_last && !matches!(why, NoVerdict::DoesNotRender);
        // The history knows nothing of `exclude`, and is no evidence once a file has changed.
        let is_excluded = has_it.is_some() && own.as_ref().is_ok_and(|own| !own.excludes.is_empty());
        let history_decides = may_decide && changed.is_none() && has_it.is_none_or(|has_it| Some(has_it) == had_it);
        let files_decide =
            may_decide && !id.contains(MASK) && (had_it.is_none() || had_it == has_it || changed.is_some());

        let mut report = match &past {
            Some(past) if history_decides && had_it == Some(true) => {
                let (report, from) = self.located(context, facts, &past.listing, Basis::History).await;
                OriginReport { answer: format!("In its last highstate, {minion} got {id} from {from}."), ..report }
            }
            Some(_) if history_decides && had_it == Some(false) && !is_excluded => {
                self.report(Basis::History, "absent", format!("The last highstate of {minion} had no {id}."))
            }
            _ => self.by_files(&own, files_decide && has_it.is_some()),
        };
        let mut first = vec![why.to_string()];
        first.push(match &past {
            Some(past) => about_past(past, report.basis, changed, context),
            None => "The history has no such highstate of it.".to_owned(),
        });
        report.notes.splice(..0, first);
        report
    }

    fn by_files(&self, own: &Result<StateExplanation, TreeError>, is_sure: bool) -> OriginReport {
        let Self { minion, id, .. } = self;
        let own = match own {
            Ok(own) => own,
            Err(error) => return self.report(Basis::Files, "", String::new()).unanswered(error),
        };
        let (verdict, answer) = match (own.declaration.as_ref().map(label), is_sure) {
            (Some(at), true) if is_kept(own) => ("declared", format!("By the files, {minion} gets {id} from {at}.")),
            (Some(at), true) => {
                ("excluded", format!("By the files, {at} declares {id} for {minion}, but it is excluded."))
            }
            (None, true) => ("absent", format!("By the files, the highstate of {minion} has no {id}.")),
            (Some(at), false) => ("uncertain", format!("{minion} may get {id} from {at}; only Salt can tell.")),
            (None, false) => ("uncertain", format!("Only Salt can tell whether {minion} has {id}.")),
        };
        let mut report = self.report(Basis::Files, verdict, answer);
        let mut own = own.clone();
        own.declaration = own.declaration.map(|place| place.certain_if(is_sure));
        add_lines(&mut report, &own);
        report.notes = notes(&own.doubts);
        report
    }
}

fn is_kept(own: &StateExplanation) -> bool {
    own.declaration.is_some() && own.excludes.is_empty()
}

/// A file that may bear on the highstate, and that has changed since the run.
async fn changed_since(context: &Context, past: &PastStates, own: &StateExplanation) -> Option<String> {
    let began = past.run.began;
    let own = own.clone();
    let may_bear = move |path: &String| {
        own.paths_read.contains(path)
            || own.has_unread_imports
            || path.ends_with(".sls") && own.doubts.iter().any(Doubt::hides_files)
    };
    let ran = past.listing.sls.clone();
    let saltenv = past.run.saltenv.clone();
    context
        .with_trees(move |trees| {
            let of_states = trees.changed_files(TreeKind::States, began).into_iter().find(may_bear);
            let of_pillar =
                || trees.changed_files(TreeKind::Pillar, began).pop().map(|path| format!("The pillar's {path}"));
            of_states
                .or_else(of_pillar)
                .or_else(|| trees.missing_sls(saltenv, &ran).map(|name| format!("The SLS {name}")))
        })
        .await
}

fn about_past(past: &PastStates, basis: Basis, changed: Option<String>, context: &Context) -> String {
    let run = format!("job {} of {}", past.run.jid, moment(past.run.began, context.history().now()));
    let showed = match past.had_it {
        _ if basis == Basis::History => return format!("The verdict is from the history: {run}."),
        Some(true) => "had the state",
        Some(false) => "did not have the state",
        None if past.run.states.is_none() => "ran no state",
        None => "does not show all of its states",
    };
    let since = changed.map(|file| format!(" {file} has changed since.")).unwrap_or_default();
    format!("Its last highstate in the history, {run}, {showed}.{since}")
}

fn add_lines(report: &mut OriginReport, found: &StateExplanation) {
    let lines = &mut report.lines;
    lines.extend(found.route.iter().flat_map(OriginLine::of_route));
    let listed = [
        (found.declaration.as_slice(), OriginRole::Declares, "declares it", "may declare it"),
        (&found.others[..], OriginRole::AlsoDeclares, "declares it too", "may declare it"),
        (&found.extends[..], OriginRole::Extends, "extends it", "may extend it"),
        (&found.excludes[..], OriginRole::Excludes, "excludes it", "may exclude it"),
    ];
    for (places, role, sure, unsure) in listed {
        lines.extend(
            places.iter().map(|place| OriginLine::new(place, role, if place.is_certain { sure } else { unsure })),
        );
    }
    for link in &found.requisites {
        let home = link.declared.as_ref().map_or("not located".to_owned(), label);
        lines.push(OriginLine::new(&link.place, OriginRole::Requisite, format!("{}: {home}", link.keyword)).hedged());
    }
    for link in &found.named_by {
        lines.push(
            OriginLine::new(&link.place, OriginRole::NamedBy, format!("{} of {}", link.keyword, link.other)).hedged(),
        );
    }
}
