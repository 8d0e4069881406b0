//! Lists the members' keys, and finds out which of them are one machine's.

use foldhash::{HashMap, HashSet};
use futures_util::future::join_all;

use super::member::Member;
use super::roster::Listing;
use super::{Known, Members, of_those_there};
use crate::master::error::Error;
use crate::master::replies::Keys;
use crate::salt::MinionId;
use crate::salt::members::MemberSet;
use crate::worker::blocking;

impl Members {
    /// A member that is away has the minions that it last had.
    pub async fn keys(&self) -> Result<Keys, Error> {
        // One that is out of view can hold another machine's key under the same id.
        self.keys_after_asking((0..self.all.members.len()).collect()).await
    }

    /// As [`Members::keys`], but it asks only the members on this machine.
    pub async fn keys_at_hand(&self) -> Result<Keys, Error> {
        let is_at_hand = |member: &usize| self.all.members[*member].connected().is_some_and(|it| it.is_local());
        self.keys_after_asking((0..self.all.members.len()).filter(is_at_hand).collect()).await
    }

    async fn keys_after_asking(&self, asked: MemberSet) -> Result<Keys, Error> {
        let list = async |member: &Member| member.while_there(member.reach().await?.keys()).await;
        let answers = join_all(asked.iter().map(|member| list(&self.all.members[member]))).await;
        let mut listed = Vec::new();
        for (member, keys) in asked.iter().zip(&answers) {
            if let Ok(keys) = keys {
                listed.push((member, keys.clone()));
            }
        }
        self.take_keys(listed).await;
        let known = self.known();
        if known.membership.unlisted().among(self.in_view) == self.in_view {
            of_those_there(answers)?;
        }
        Ok(self.merged_keys(&known))
    }

    async fn take_keys(&self, listed: Vec<(usize, Keys)>) {
        let mut roster = self.known().roster.clone();
        roster.members.retain(|name, _| self.all.members.iter().any(|member| member.name == *name));
        let mut earlier = HashMap::default();
        for (member, keys) in &listed {
            let identity = self.identity_of(*member).unwrap_or_default();
            let listing = Listing { identity, minions: keys.every_id().map(|id| (id.clone(), None)).collect() };
            earlier.insert(*member, roster.members.insert(self.all.members[*member].name.clone(), listing));
        }
        let mut seen = HashSet::default();
        let ids = roster.members.values().flat_map(|listing| listing.minions.keys());
        let shared: HashSet<MinionId> = ids.filter(|id| !seen.insert(*id)).cloned().collect();
        let digests = join_all(listed.iter().map(|(member, keys)| self.digests(*member, keys, &shared))).await;
        for ((member, _), digests) in listed.iter().zip(digests) {
            let Some(listing) = roster.members.get_mut(&self.all.members[*member].name) else { continue };
            let before = earlier.remove(member).flatten().filter(|before| before.identity == listing.identity);
            for (id, digest) in &mut listing.minions {
                *digest = match &digests {
                    Ok(digests) => digests.get(id).cloned(),
                    // A member that went away between the two questions keeps the keys that it had.
                    Err(_) => before.as_ref().and_then(|before| before.minions.get(id)?.clone()),
                };
            }
        }
        if self.replace_listings(listed, &roster) {
            let roster = self.known().roster.clone();
            let dir = self.all.dir.clone();
            if let Err(error) = blocking(move || roster.save(&dir)).await {
                tracing::warn!(%error, "cannot keep the members' minions");
            }
        }
    }

    /// Another task may have listed other members meanwhile, so only these are replaced. Tells whether any has changed.
    fn replace_listings(&self, listed: Vec<(usize, Keys)>, roster: &super::Roster) -> bool {
        let mut known = self.known();
        let mut has_changed = false;
        for (member, keys) in listed {
            known.keys[member] = Some(keys);
            let name = &self.all.members[member].name;
            if let Some(listing) = roster.members.get(name).filter(|new| known.roster.members.get(name) != Some(new)) {
                known.roster.members.insert(name.clone(), listing.clone());
                has_changed = true;
            }
        }
        if has_changed {
            self.rename(&mut known);
        }
        has_changed
    }

    async fn digests(
        &self,
        member: usize,
        keys: &Keys,
        shared: &HashSet<MinionId>,
    ) -> Result<HashMap<MinionId, String>, Error> {
        let ids: Vec<MinionId> = keys.accepted.iter().filter(|id| shared.contains(*id)).cloned().collect();
        if ids.is_empty() {
            return Ok(HashMap::default());
        }
        let member = &self.all.members[member];
        Ok(member.while_there(member.reach().await?.key_digests(ids)).await?.into_iter().collect())
    }

    fn merged_keys(&self, known: &Known) -> Keys {
        let membership = &known.membership;
        let mut lists: [Vec<MinionId>; 6] = Default::default();
        let mut resources = Vec::new();
        for (position, member) in self.each() {
            let name = |id: &MinionId| membership.name_of(position, id);
            let Some(keys) = &known.keys[position] else {
                let remembered = known.roster.members.get(&member.name);
                lists[0].extend(remembered.into_iter().flat_map(|listing| listing.minions.keys()).map(name));
                continue;
            };
            let Keys { accepted, pending, rejected, denied, syndics, behind_syndics, .. } = keys;
            for (all, own) in lists.iter_mut().zip([accepted, syndics, behind_syndics]) {
                all.extend(own.iter().map(name));
            }
            // A key that is not accepted stands for no row, so it keeps its id.
            for (all, own) in lists[3..].iter_mut().zip([pending, rejected, denied]) {
                all.extend(own.iter().cloned());
            }
            resources.extend(keys.resources.iter().map(|(id, kind, grains)| (name(id), kind.clone(), grains.clone())));
        }
        for list in &mut lists {
            // This sort merges the members' lists, each of which is in order already.
            list.sort();
            list.dedup();
        }
        let [accepted, syndics, behind_syndics, pending, rejected, denied] = lists;
        Keys { accepted, pending, rejected, denied, syndics, behind_syndics, resources }
    }
}
