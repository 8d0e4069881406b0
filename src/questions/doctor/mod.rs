//! Doctor's checks of a master and its fleet. `gather` collects the [`Evidence`], `rules` judge it with no I/O, and
//! `report` words what they find.

mod auth_attempts;
mod branches;
mod check;
mod diagnosis;
mod earlier_runs;
mod evidence;
mod finding;
mod gather;
mod git_fetches;
mod last;
mod machines;
mod members;
mod module_uses;
mod past_jobs;
mod report;
mod rules;
mod state_modules;
mod wording;

pub use check::DoctorCheck;
use clap::Args;
pub use earlier_runs::EarlierRuns;
pub use evidence::Evidence;
pub use last::LastCheckup;
pub use machines::MachineCensus;
pub use report::DoctorReport;
pub use rules::diagnose;

use self::gather::Share;
use super::minions::Minions;
use super::other_masters::OtherMasters;
use super::question::{Outcome, Question};
use crate::document::Document;
use crate::salt::MinionId;
use crate::session::{Context, Gap, Gathered};

#[derive(Debug, Clone, Default, Args)]
pub struct Doctor {
    #[command(flatten)]
    pub minions: Minions,
}

impl Question for Doctor {
    type Answer = DoctorReport;

    async fn ask(self, context: &Context) -> Result<DoctorReport, Gap> {
        let fleet = context.fleet().await?;
        let (minions, just_silent) = self.minions_and_silent(context).await?;
        let (shares, members) = if context.gate.membership().has_members() {
            let (shares, members) = members::gather(context, &minions).await;
            (shares, Some(members))
        } else {
            (vec![Share { context: context.clone(), minions: minions.clone() }], None)
        };
        let evidence = gather::evidence(context, &shares, &fleet, &just_silent).await?;
        let lists = gather::master_lists(&fleet, &shares, &evidence);
        let diagnosis = match &members {
            Some(members) => {
                let names = shares.iter().map(|share| share.context.gate.name());
                rules::diagnose_members(names.zip(&evidence), members, &minions, &lists)
            }
            None => diagnose(&evidence[0]),
        };
        let mut report = DoctorReport::of(&diagnosis);
        let mut other_masters = OtherMasters::new(context);
        for (minion, masters) in lists {
            other_masters.add(&minion, masters);
        }
        report.notes.extend(other_masters.notes());
        LastCheckup::keep(context, &report, minions.len(), other_masters.count()).await;
        Ok(report)
    }

    fn tell(report: &DoctorReport) -> Document {
        report.document()
    }

    fn outcome(report: &DoctorReport) -> Outcome {
        Outcome::good_if(report.findings.is_empty())
    }

    fn minions(&mut self) -> Option<&mut Minions> {
        Some(&mut self.minions)
    }
}

impl Doctor {
    /// A user who may not list the keys learns from a ping whom the master expects, and who of them is silent.
    async fn minions_and_silent(&self, context: &Context) -> Gathered<(Vec<MinionId>, Vec<MinionId>)> {
        let may_list_keys = context.read(|engine| engine.fleet.keys_hidden.is_none()).await?;
        if may_list_keys || self.minions.target.is_none() && !self.minions.shown.is_empty() {
            return Ok((self.minions.select(context).await?, Vec::new()));
        }
        let target = self.minions.target();
        let ping = context.ping(&target).await.map_err(|gap| match gap {
            Gap::Request(why) => Gap::NoMinionList(why),
            other => other,
        })?;
        if ping.expected.is_empty() {
            return Err(Gap::NoMatch(context.masker().target(&target.expression).into_owned()));
        }
        Ok((ping.expected.iter().cloned().collect(), ping.silent()))
    }
}
