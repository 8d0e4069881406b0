//! Shares the minions out among the members of a fleet, and gathers what the members are compared by.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;

use super::gather::Share;
use crate::salt::MinionId;
use crate::salt::members::{MemberSet, Membership};
use crate::session::{Context, Gap, Gathered};
use crate::tree::{TreeKind, Trees};

pub struct MemberEvidence {
    pub membership: Arc<Membership>,
    /// The members in view that do not answer, each with the reason.
    pub away: Vec<(String, Gap)>,
    /// The minions that no other member has.
    pub cut_off: Vec<MinionId>,
    /// Why some member's files could not be compared.
    pub unread_tree: Option<Gap>,
    /// What each member serves as an environment, unless all have one commit there.
    pub served: BTreeMap<String, Vec<Served>>,
}

pub struct Served {
    pub member: String,
    pub commit: Option<String>,
    /// Of the state and pillar files.
    pub fingerprint: String,
}

/// Gives a share to each member that answers. A minion goes to one whose files we can read, if it has such a master.
pub async fn gather(context: &Context, minions: &[MinionId]) -> (Vec<Share>, MemberEvidence) {
    let membership = context.gate.membership();
    let masters = context.masters();
    let probes = join_all(masters.iter().map(|master| master.gate.probe())).await;
    let absent = context.history().master().absent_members();
    let mut away = Vec::new();
    let mut shares = Vec::new();
    for (context, probe) in masters.into_iter().zip(probes) {
        match probe {
            Err(why) if !context.gate.in_view().among(absent).is_empty() => {
                away.push((context.gate.name().to_owned(), why.into()));
            }
            _ => shares.push(Share { context, minions: Vec::new() }),
        }
    }
    shares.sort_by_key(|share| share.context.gate.is_api());
    let mut cut_off = Vec::new();
    for minion in minions {
        let holders = membership.holders(minion);
        let may_have_it = |members: MemberSet| holders.is_empty() || !members.among(holders).is_empty();
        match shares.iter_mut().find(|share| may_have_it(share.context.gate.in_view())) {
            Some(share) => share.minions.push(minion.clone()),
            None => cut_off.push(minion.clone()),
        }
    }
    let mut evidence = MemberEvidence { membership, away, cut_off, unread_tree: None, served: BTreeMap::new() };
    if shares.len() > 1 {
        evidence.unread_tree = compare_trees(&shares, &mut evidence.served).await.err();
    }
    (shares, evidence)
}

/// It compares those that it can before it says what it could not.
async fn compare_trees(shares: &[Share], served: &mut BTreeMap<String, Vec<Served>>) -> Gathered<()> {
    let mut outcome = Ok(());
    let mut commits: BTreeMap<String, Vec<(&Context, Option<String>)>> = BTreeMap::new();
    for Share { context, .. } in shares {
        if context.gate.is_api() {
            outcome = Err(Gap::on_member(context.gate.name(), Gap::PathOnMaster("the state tree".to_owned())));
            continue;
        }
        for (saltenv, commit) in context.with_trees(commits_of).await {
            commits.entry(saltenv).or_default().push((context, commit));
        }
    }
    for (saltenv, members) in commits {
        let first = &members[0].1;
        if members.len() == 1 || first.is_some() && members.iter().all(|(_, commit)| commit == first) {
            continue;
        }
        for (context, commit) in members {
            let member = context.gate.name().to_owned();
            let wanted = saltenv.clone();
            match context.with_trees(move |trees| trees.fingerprint(&wanted)).await {
                Ok(fingerprint) => {
                    served.entry(saltenv.clone()).or_default().push(Served { member, commit, fingerprint })
                }
                Err(error) => outcome = Err(Gap::on_member(&member, Gap::request(error))),
            }
        }
    }
    outcome
}

fn commits_of(trees: &Trees) -> Vec<(String, Option<String>)> {
    let environments = trees.environments(TreeKind::States).unwrap_or_else(|| vec!["base".to_owned()]);
    environments.into_iter().map(|saltenv| (saltenv.clone(), trees.commit(&saltenv))).collect()
}
