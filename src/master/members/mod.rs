//! Several masters as one. Minions go in and come out under the names of [`Membership`].

mod jobs;
mod keys;
mod member;
mod minions;
mod roster;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::future::join_all;
use indexmap::IndexMap;

pub use self::member::Member;
pub use self::roster::Roster;
use super::bus::Bus;
use super::client::OneMaster;
use super::error::Error;
use super::info::Info;
use super::limits::Limits;
use super::replies::{Keys, Published};
use super::source::MemberSources;
use crate::salt::members::{MemberSet, Membership};
use crate::salt::target::{Nodegroups, WireTarget};
use crate::salt::{Call, Data, Jid, MinionId};

/// Salt's defaults, for a fleet none of whose configs we can read.
const USUAL_TIMEOUT: Duration = Duration::from_secs(5);
const USUAL_GATHER_TIMEOUT: Duration = Duration::from_secs(10);

/// Some members of a fleet. Cheap to clone.
#[derive(Clone)]
pub struct Members {
    all: Arc<AllMembers>,
    in_view: MemberSet,
}

struct AllMembers {
    members: Vec<Member>,
    /// It has no config, as each member has its own.
    info: Info,
    dir: PathBuf,
    chosen: MemberSet,
    known: Mutex<Known>,
    /// The member that each of the latest jobs is on, which spares asking the others for it.
    origins: Mutex<IndexMap<Jid, usize>>,
}

#[derive(Default)]
struct Known {
    roster: Roster,
    membership: Arc<Membership>,
    /// What each member last said, by Salt's ids.
    keys: Vec<Option<Keys>>,
}

impl Members {
    /// Reads the configs of the members on this machine. The others are connected as they are needed.
    pub async fn open(sources: &MemberSources, limits: Limits) -> Self {
        let new = |(name, source): &(String, _)| Member::new(name.clone(), Clone::clone(source), limits);
        let members: Vec<Member> = sources.members.iter().map(new).collect();
        let is_at_hand = |(_, (_, source)): &(&Member, &(String, super::Source))| source.needs_no_request();
        join_all(members.iter().zip(&sources.members).filter(is_at_hand).map(|(member, _)| member.connect())).await;
        let info = info_of(sources, &members);
        let known = Known { roster: Roster::load(&sources.dir), keys: vec![None; members.len()], ..Known::default() };
        let all = AllMembers {
            members,
            info,
            dir: sources.dir.clone(),
            chosen: sources.chosen,
            known: Mutex::new(known),
            origins: Mutex::default(),
        };
        let members = Self { all: Arc::new(all), in_view: sources.chosen };
        members.rename(&mut members.known());
        members
    }

    /// All that the profile names, in its order.
    pub fn all(&self) -> &[Member] {
        &self.all.members
    }

    pub fn in_view(&self) -> MemberSet {
        self.in_view
    }

    #[must_use]
    pub fn only(&self, member: usize) -> Self {
        Self { all: Arc::clone(&self.all), in_view: MemberSet::only(member) }
    }

    /// The member to ask about a minion. One whose files we can read tells the most.
    #[must_use]
    pub fn of_minion(&self, name: &str) -> Self {
        let holders = self.membership().holders(name).among(self.in_view);
        let rank = |member: &usize| {
            let member = &self.all.members[*member];
            (member.absence().is_some() || member.connected().is_none(), member.is_api())
        };
        holders.iter().min_by_key(rank).map_or_else(|| self.clone(), |member| self.only(member))
    }

    pub fn membership(&self) -> Arc<Membership> {
        Arc::clone(&self.known().membership)
    }

    /// Of the whole fleet, whichever members are in view.
    pub fn fleet_info(&self) -> &Info {
        &self.all.info
    }

    pub fn info(&self) -> &Info {
        self.sole().ok().and_then(|(_, member)| member.connected()).map_or(&self.all.info, OneMaster::info)
    }

    pub fn name(&self) -> &str {
        self.sole().map_or(&self.all.info.name, |(_, member)| &member.name)
    }

    /// That of a member's history, if the member has ever been reached.
    pub fn identity_of(&self, member: usize) -> Option<String> {
        let member = &self.all.members[member];
        match member.connected() {
            Some(master) => Some(master.info().identity.clone()),
            None => Some(self.known().roster.members.get(&member.name)?.identity.clone()),
        }
    }

    /// For what only one master can answer or do.
    pub fn sole(&self) -> Result<(usize, &Member), Error> {
        match self.in_view.first() {
            Some(member) if self.in_view.len() == 1 => Ok((member, &self.all.members[member])),
            _ => Err(Error::Unavailable(format!(
                "this is each master's own; choose one of {} with --member",
                self.membership().named(self.in_view).join(", ")
            ))),
        }
    }

    pub async fn subscribe(&self) -> Result<Bus, Error> {
        let (position, member) = self.sole()?;
        let members = self.clone();
        Ok(member.subscribe().await?.of_member(position, move || members.membership()))
    }

    /// Fails if any member does not answer.
    pub async fn probe(&self) -> Result<(), Error> {
        join_all(self.each().map(|(_, member)| member.probe())).await.into_iter().collect()
    }

    /// Probes every member, and tells why none of those in view answers, if none does.
    pub async fn outage(&self) -> Option<Error> {
        join_all(self.all.members.iter().map(Member::probe)).await;
        let absences = self.each().map(|(_, member)| Some(format!("{}: {}", member.name, member.absence()?)));
        Some(Error::Unreachable(absences.collect::<Option<Vec<_>>>()?.join("; ")))
    }

    /// A minion whose key is gone was of no member that we could name.
    pub fn may_be_in_view(&self, name: &str) -> bool {
        self.in_view.len() == self.all.members.len() || !self.membership().holders(name).among(self.in_view).is_empty()
    }

    pub async fn publish(&self, jid: &Jid, target: &WireTarget, call: &Call) -> Result<Published, Error> {
        let (position, member) = self.sole().map_err(|_| Error::Refused("no member holds its key".to_owned()))?;
        let membership = self.membership();
        let mut target = target.clone();
        if target.kind == "list" {
            let mut ids = Vec::new();
            for name in target.target.value().strings() {
                let stranger = || Error::Refused(format!("{name} is no minion of {}", member.name));
                ids.push(membership.id_on(position, &name).ok_or_else(stranger)?);
            }
            target = WireTarget::list(&ids);
        }
        let master = member.connect().await?;
        self.note_origin(jid, position);
        let Published { jid, minions, missing } = master.publish(jid, &target, call).await?;
        let named = |ids: Vec<MinionId>| ids.iter().map(|id| membership.name_of(position, id)).collect();
        Ok(Published { jid, minions: named(minions), missing: named(missing) })
    }

    /// A group that the members define differently, or not at all, is false. It could only mean the wrong minions.
    pub async fn nodegroups(&self) -> Result<Nodegroups, Error> {
        let ask = async |member: &Member| member.while_there(member.reach().await?.nodegroups()).await;
        let answers = join_all(self.each().map(|(_, member)| ask(member))).await;
        Ok(common_nodegroups(&of_those_there(answers)?))
    }

    pub async fn syndic_wait(&self) -> Option<Duration> {
        let ask = async |member: &Member| {
            let master = member.reach().await?;
            member.while_there(async { Ok::<_, Error>(master.syndic_wait().await) }).await
        };
        join_all(self.each().map(|(_, member)| ask(member))).await.into_iter().flatten().flatten().max()
    }

    fn each(&self) -> impl Iterator<Item = (usize, &Member)> {
        self.in_view.iter().map(|member| (member, &self.all.members[member]))
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.all.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Names the minions anew from the roster.
    fn rename(&self, known: &mut Known) {
        let names: Vec<String> = self.all.members.iter().map(|member| member.name.clone()).collect();
        let listed = |name: &String| known.roster.members.get(name).map(|listing| &listing.minions);
        let listings: Vec<_> = names.iter().map(listed).collect();
        known.membership = Arc::new(Membership::new(names, self.all.chosen, &listings));
    }
}

/// The answers that came. It is an error only if none did.
fn of_those_there<T>(answers: Vec<Result<T, Error>>) -> Result<Vec<T>, Error> {
    if let Some(Err(error)) = answers.first()
        && answers.iter().all(Result::is_err)
    {
        return Err(error.clone());
    }
    Ok(answers.into_iter().flatten().collect())
}

fn common_nodegroups(of_members: &[Nodegroups]) -> Nodegroups {
    let mut common = Nodegroups::new();
    for (name, group) in of_members.iter().flatten() {
        let is_alike = of_members.iter().all(|groups| groups.get(name) == Some(group));
        common.insert(name.clone(), if is_alike { group.clone() } else { Data::of(&false) });
    }
    common
}

fn info_of(sources: &MemberSources, members: &[Member]) -> Info {
    let chosen = || sources.chosen.iter().map(|member| members[member].connected().map(OneMaster::info));
    let at_hand: Vec<&Info> = chosen().flatten().collect();
    let longest = |of: fn(&Info) -> Duration, usual| chosen().map(|info| info.map_or(usual, of)).max().unwrap_or(usual);
    let nodegroups: Option<Vec<Nodegroups>> = chosen().map(|info| Some(info?.nodegroups.clone())).collect();
    Info {
        name: sources.name.clone(),
        identity: MemberSources::identity(&sources.name),
        user: at_hand.first().map_or_else(super::local::account_name, |info| info.user.clone()),
        demo: chosen().all(|info| info.is_some_and(|info| info.demo)),
        nodegroups: common_nodegroups(&nodegroups.unwrap_or_default()),
        timeout: longest(|info| info.timeout, USUAL_TIMEOUT),
        gather_job_timeout: longest(|info| info.gather_job_timeout, USUAL_GATHER_TIMEOUT),
        syndic_wait: at_hand.iter().filter_map(|info| info.syndic_wait).max(),
        config: Data::default(),
        warnings: at_hand.iter().flat_map(|info| info.warnings.clone()).collect(),
    }
}
