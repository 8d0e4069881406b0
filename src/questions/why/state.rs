//! How a minion comes to have a state.

use super::origin::{OriginLine, OriginReport, OriginRole, environments, notes, setting};
use crate::document::{Document, Node};
use crate::questions::question::{Outcome, Question};
use crate::questions::top::Top;
use crate::salt::MinionId;
use crate::session::{Context, Gap};
use crate::tree::{Doubt, MinionFacts, StateExplanation, TreeError, TreeKind, TreePlace};

#[derive(Debug, Clone)]
pub struct WhyState {
    pub minion: MinionId,
    /// The state's id or name.
    pub id: String,
    pub saltenv: Option<String>,
}

impl Question for WhyState {
    type Answer = OriginReport;

    async fn ask(self, context: &Context) -> Result<OriginReport, Gap> {
        let mut report = report(&self.minion, &self.id, &self.explain(context).await);
        report.follow_up = Some(Node::opens("Ask the minion for its top file entries", Top(self.minion)));
        Ok(report.masked(context.masker()))
    }

    fn tell(report: &OriginReport) -> Document {
        report.document()
    }

    fn outcome(report: &OriginReport) -> Outcome {
        Outcome::good_if(report.is_found)
    }
}

impl WhyState {
    async fn explain(&self, context: &Context) -> Result<StateExplanation, TreeError> {
        let facts = context.facts(&self.minion).await;
        let explain_in = |saltenv: Option<String>| {
            let (facts, id) = (MinionFacts { saltenv, ..facts.clone() }, self.id.clone());
            context.with_trees(move |trees| trees.explain_state(&facts, &id))
        };
        let mut answers = Vec::new();
        for saltenv in environments(context, TreeKind::States, self.saltenv.as_ref()) {
            answers.push(explain_in(saltenv).await?);
        }
        let all_agree = answers.iter().all(|other| other.declared.is_none() || other.declared == answers[0].declared);
        if all_agree && !answers.is_empty() {
            return Ok(answers.swap_remove(0));
        }
        let own = setting(context, &self.minion, "saltenv").await;
        let mut explanation = explain_in(own.clone().unwrap_or_default()).await?;
        if own.is_err() {
            explanation.doubts.push(Doubt::EnvironmentAssumed("saltenv"));
        }
        Ok(explanation)
    }
}

fn report(minion: &str, id: &str, found: &Result<StateExplanation, TreeError>) -> OriginReport {
    let mut report =
        OriginReport { minion: minion.to_owned(), subject: ("state", id.to_owned()), ..OriginReport::default() };
    let StateExplanation { declared, is_certain, others, extends, excludes, requisites, named_by, doubts } = match found
    {
        Ok(explanation) => explanation,
        Err(error) => return report.unanswered(error),
    };
    let line = |role, remark: &'static str| move |place: &TreePlace| OriginLine::new(place, role, remark, *is_certain);
    let Some((route, place)) = declared else {
        report
            .lines
            .extend(others.iter().map(line(OriginRole::AlsoDeclares, "can declare it, but not in this highstate")));
        let limit = if doubts.is_empty() { "" } else { ", as far as it can be read here" };
        report.verdict = "absent";
        report.answer = format!("The highstate of {minion} has no {id}{limit}.");
        report.notes = notes(doubts);
        return report;
    };
    let own = line(OriginRole::Declares, if *is_certain { "declares it" } else { "may declare it" })(place);
    let (verdict, answer) = if !excludes.is_empty() {
        ("excluded", format!("{} declares {id} for {minion}, but it is excluded.", own.label()))
    } else if *is_certain {
        ("declared", format!("{minion} gets {id} from {}.", own.label()))
    } else {
        ("uncertain", format!("{minion} may get {id} from {}; only Salt can evaluate the way there.", own.label()))
    };
    report.verdict = verdict;
    report.answer = answer;
    report.is_found = excludes.is_empty();
    report.lines = OriginLine::of_route(route);
    report.lines.push(own);
    report.lines.extend(others.iter().map(line(OriginRole::AlsoDeclares, "declares it too")));
    report.lines.extend(extends.iter().map(line(OriginRole::Extends, "extends it")));
    report.lines.extend(excludes.iter().map(line(OriginRole::Excludes, "excludes it")));
    for link in requisites {
        let home = link.declared.as_ref().map(|place| format!("{}:{}", place.path, place.line));
        let remark = format!("{}: {}", link.keyword, home.as_deref().unwrap_or("not found in the highstate"));
        report.lines.push(OriginLine::new(&link.place, OriginRole::Requisite, remark, *is_certain));
    }
    for link in named_by {
        let remark = format!("{} of {}", link.keyword, link.other);
        report.lines.push(OriginLine::new(&link.place, OriginRole::NamedBy, remark, *is_certain));
    }
    report.notes = notes(doubts);
    report
}
