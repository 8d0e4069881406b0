//! What the members have cached of the minions. Where several have, the newest counts.

use std::sync::Arc;

use foldhash::HashMap;
use futures_util::future::join_all;

use super::{Members, of_those_there};
use crate::master::client::OneMaster;
use crate::master::error::Error;
use crate::master::replies::CachedMinion;
use crate::salt::members::Membership;
use crate::salt::{Data, MinionId};

impl Members {
    pub async fn cached_minions(&self, names: &[MinionId]) -> Result<Vec<CachedMinion>, Error> {
        let membership = self.membership();
        let read = async |position: usize| {
            let ids = held(&membership, position, names);
            let member = &self.all.members[position];
            let mut cached = member.while_there(member.reach().await?.cached_minions(&ids)).await?;
            for minion in &mut cached {
                minion.id = membership.name_of(position, &minion.id);
            }
            Ok(cached)
        };
        let holds_any = |member: &usize| names.iter().any(|name| membership.holders(name).contains(*member));
        let answers = join_all(self.in_view.iter().filter(holds_any).map(read)).await;
        let mut newest: HashMap<MinionId, CachedMinion> = HashMap::default();
        for minion in of_those_there(answers)?.into_iter().flatten().filter(|minion| minion.grains.is_some()) {
            if newest.get(&minion.id).is_none_or(|other| other.cached_at < minion.cached_at) {
                newest.insert(minion.id.clone(), minion);
            }
        }
        let uncached = |name: &MinionId| CachedMinion { id: name.clone(), grains: None, cached_at: None };
        Ok(names.iter().map(|name| newest.remove(name).unwrap_or_else(|| uncached(name))).collect())
    }

    /// `keep` is shown every member's copy, as an older one can hold an older password.
    pub async fn cached_pillars<T: Send + 'static>(
        &self,
        names: &[MinionId],
        keep: impl Fn(&MinionId, &[Data]) -> T + Send + Sync + 'static,
    ) -> Result<Vec<(MinionId, T)>, Error> {
        let membership = self.membership();
        let keep = Arc::new(keep);
        let mut newest = HashMap::default();
        for (position, master) in self.on_this_machine() {
            let ids = Vec::from_iter(names.iter().filter_map(|name| membership.id_on(position, name)));
            let keep = Arc::clone(&keep);
            let kept = master.cached_pillars(&ids, move |id, pillars| keep(id, pillars)).await?;
            let is_shared = |id: &&MinionId| membership.holders(&membership.name_of(position, id)).len() > 1;
            let shared = Vec::from_iter(kept.iter().map(|(id, _)| id).filter(is_shared).cloned());
            let dates = master.read_files(move |files| files.grains_dates(&shared)).await?;
            let times = HashMap::from_iter(dates.unwrap_or_default());
            for (id, value) in kept {
                let time = times.get(&id).copied();
                let name = membership.name_of(position, &id);
                if newest.get(&name).is_none_or(|(other, _)| *other < time) {
                    newest.insert(name, (time, value));
                }
            }
        }
        Ok(names.iter().filter_map(|name| Some((name.clone(), newest.remove(name)?.1))).collect())
    }

    pub async fn cached_ids(&self) -> Result<Vec<MinionId>, Error> {
        let membership = self.membership();
        let mut names = Vec::new();
        for (position, master) in self.on_this_machine() {
            names.extend(master.cached_ids().await?.iter().map(|id| membership.name_of(position, id)));
        }
        names.sort_unstable();
        names.dedup();
        Ok(names)
    }

    fn on_this_machine(&self) -> Vec<(usize, &OneMaster)> {
        let connected = self.each().filter_map(|(position, member)| Some((position, member.connected()?)));
        connected.filter(|(_, master)| master.is_local()).collect()
    }
}

/// The ids of those of these minions whose keys `member` holds.
fn held(membership: &Membership, member: usize, names: &[MinionId]) -> Vec<MinionId> {
    let own = names.iter().filter(|name| membership.holders(name).contains(member));
    own.map(|name| MinionId::new(membership.salt_id(name))).collect()
}
