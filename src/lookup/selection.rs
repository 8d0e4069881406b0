//! Which minions a target means, as far as the master's cache can tell. Nothing is sent to a minion.

use std::collections::BTreeMap;

use super::pillars::PillarCache;
use crate::master::{self, Master};
use crate::salt::members::Membership;
use crate::salt::target::{Matcher, Nodegroups, PillarVerdicts, Subject, Target, TargetError, Verdict};
use crate::salt::{Grains, MinionId};

/// Both lists are sorted by id.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    pub matched: Vec<MinionId>,
    /// The target asks about grains or pillar that the cache lacks, so only these minions themselves could tell.
    pub undecided: Vec<MinionId>,
}

#[derive(Debug, thiserror::Error)]
pub enum SelectError {
    #[error(transparent)]
    Target(#[from] TargetError),
    #[error(transparent)]
    Master(#[from] master::Error),
}

/// The minions to choose among, each with its grains if they have been read already.
pub type Candidates = BTreeMap<MinionId, Option<Grains>>;

/// Reads only what the target needs: grains where ids do not decide, and then pillars where grains do not.
pub async fn select(master: &Master, target: &Target, mut candidates: Candidates) -> Result<Selection, SelectError> {
    let matcher = target.compile(&nodegroups_for(master, target).await?)?;
    let membership = master.membership();

    let mut lacking_grains = judge(&matcher, &candidates, &membership).undecided;
    lacking_grains.retain(|id| candidates[id].is_none());
    if !lacking_grains.is_empty() {
        // A user who may not read the grains still gets those that ids decide, and is told of the rest.
        for minion in master.cached_minions(&lacking_grains).await.unwrap_or_default() {
            if let Some(grains) = candidates.get_mut(&minion.id) {
                *grains = minion.grains;
            }
        }
    }

    let selection = judge(&matcher, &candidates, &membership);
    let terms = matcher.pillar_terms();
    if terms.is_empty() || selection.undecided.is_empty() {
        return Ok(selection);
    }
    let judged = PillarCache(master.clone()).judge(&selection.undecided, &terms).await?;
    let mut verdicts = PillarVerdicts::default();
    verdicts.set_terms(terms);
    verdicts.learn(&judged.terms, &judged.minions);
    Ok(judge(&matcher.informed_by(&verdicts), &candidates, &membership))
}

/// Over salt-api the nodegroups take a runner, so they are fetched only for a target that names one.
pub async fn nodegroups_for(master: &Master, target: &Target) -> Result<Nodegroups, master::Error> {
    if target.names_nodegroup() { master.nodegroups().await } else { Ok(Nodegroups::default()) }
}

fn judge(matcher: &Matcher, candidates: &Candidates, membership: &Membership) -> Selection {
    let mut selection = Selection::default();
    for (id, grains) in candidates {
        let subject = Subject { id: membership.salt_id(id), grains: grains.as_ref(), pillar: None };
        match matcher.matches_named(id, subject) {
            Verdict::Yes => selection.matched.push(id.clone()),
            Verdict::Unknown => selection.undecided.push(id.clone()),
            Verdict::No => {}
        }
    }
    selection
}
