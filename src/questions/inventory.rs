//! The fleet as the master's cache has it: each minion's grains, or the minions counted by one grain.

use std::collections::BTreeMap;
use std::iter::once;
use std::sync::Arc;

use clap::Args;
use serde::{Serialize, Serializer};

use super::history::refresh;
use super::minions::Minions;
use super::question::{Outcome, Question};
use super::status::Only;
use crate::document::words::folded;
use crate::document::{Document, Node, table, written};
use crate::engine::{GrainGroup, Minion, group_by_grain};
use crate::export::CsvTable;
use crate::salt::Data;
use crate::salt::members::Membership;
use crate::salt::secrets::Masker;
use crate::session::{Context, Gap};

const IDS_WIDTH: usize = 60;

#[derive(Debug, Clone, Args)]
pub struct Inventory {
    #[command(flatten)]
    minions: Minions,
    #[command(flatten)]
    only: Only,
    /// Count the minions by this grain, such as osfinger or ip4_interfaces:eth0
    #[arg(long, value_name = "GRAIN", conflicts_with = "columns")]
    group_by: Option<String>,
    /// The grains to show [default: the config's columns]
    #[arg(long, value_name = "GRAIN,…", value_delimiter = ',')]
    columns: Vec<String>,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

pub struct Listing {
    minions: Vec<Minion>,
    /// The grain that the minions are counted by, with their groups.
    groups: Option<(String, Vec<GrainGroup>)>,
    typed_columns: Vec<String>,
    usual_columns: Vec<String>,
    membership: Arc<Membership>,
    is_csv: bool,
    /// `--only` may have kept or left out a minion wrongly, or a member has never listed its minions.
    is_in_doubt: bool,
    masker: Masker,
}

impl Question for Inventory {
    type Answer = Listing;

    async fn ask(self, context: &Context) -> Result<Listing, Gap> {
        if let Some(why) = context.read(|engine| engine.fleet.keys_hidden.clone()).await? {
            return Err(Gap::KeysHidden(why));
        }
        let mut minions = context.fleet().await?;
        if self.minions.target.is_some() {
            let ids = self.minions.select(context).await?;
            minions.retain(|minion| ids.binary_search(&minion.id).is_ok());
        }
        let mut is_in_doubt = false;
        if self.only.is_given() {
            let ids = minions.iter().map(|minion| minion.id.clone()).collect();
            let picked = self.only.pick(context, ids, &refresh(context).await?).await?;
            minions.retain(|minion| picked.kept.binary_search(&minion.id).is_ok());
            is_in_doubt = !picked.doubts.is_empty();
            for doubt in picked.doubts {
                context.warn(doubt).await;
            }
        }
        let mut typed_columns: Vec<String> = self.columns.iter().map(|grain| grain.trim().to_owned()).collect();
        typed_columns.retain(|grain| !grain.is_empty());
        for grain in typed_columns.iter().chain(&self.group_by) {
            let is_cached = minions.iter().flat_map(|minion| &minion.grains).any(|grains| grains.at(grain).is_some());
            if !is_cached && !minions.is_empty() {
                let problem =
                    format!("none of these minions has a cached grain '{grain}'; a nested one is written a:b");
                context.warn(problem).await;
            }
        }
        let masker = context.masker().clone();
        let groups = self.group_by.map(|grain| {
            let groups = group_by_grain(minions.iter().map(|it| (&it.id, it.grains.as_ref())), &grain, &masker);
            (grain, groups)
        });
        let usual_columns = context.setup.config.columns.clone();
        let membership = context.gate.membership();
        is_in_doubt |= !membership.unlisted().is_empty();
        Ok(Listing { minions, groups, typed_columns, usual_columns, membership, is_csv: self.csv, is_in_doubt, masker })
    }

    fn tell(listing: &Listing) -> Document {
        let mut rows = listing.rows();
        for name in &mut rows[0] {
            *name = name.to_uppercase();
        }
        Document::new("Minions", "", table::aligned(&rows, usize::MAX).into_iter().map(Node::plain).collect())
    }

    fn outcome(listing: &Listing) -> Outcome {
        if listing.is_in_doubt { Outcome::Incomplete } else { Outcome::Good }
    }

    fn export(listing: &Listing) -> Option<String> {
        if !listing.is_csv {
            return None;
        }
        Some(written(|out| {
            let mut table = CsvTable::new(out);
            for row in listing.rows() {
                table.row(row)?;
            }
            table.finish()
        }))
    }
}

impl Listing {
    /// The first row holds the names of the columns.
    fn rows(&self) -> Vec<Vec<String>> {
        let cell = |text: Option<String>| text.unwrap_or_else(|| if self.is_csv { "" } else { "-" }.to_owned());
        if let Some((grain, groups)) = &self.groups {
            let mut rows = vec![vec![grain.clone(), "count".to_owned(), "minions".to_owned()]];
            for group in groups {
                let ids = if self.is_csv { group.minions.join(",") } else { folded(&group.minions, IDS_WIDTH) };
                rows.push(vec![cell(group.text()), group.minions.len().to_string(), ids]);
            }
            return rows;
        }
        let columns = if self.typed_columns.is_empty() { &self.usual_columns } else { &self.typed_columns };
        let mut rows = vec![Vec::from_iter(once("minion".to_owned()).chain(columns.iter().cloned()))];
        if self.membership.has_members() {
            rows[0].push("masters".to_owned());
        }
        for minion in &self.minions {
            let cells = columns.iter().map(|grain| cell(minion.grain_text(grain, &self.masker)));
            let masters = self.membership.masters_of(&minion.id).map(|names| names.join(","));
            rows.push(once(minion.id.to_string()).chain(cells).chain(masters).collect());
        }
        rows
    }

    /// The typed columns that the minion has, or all its grains if none was typed.
    fn masked_grains(&self, minion: &Minion) -> Data {
        let Some(grains) = &minion.grains else { return crate::data!({}) };
        if self.typed_columns.is_empty() {
            return self.masker.value(grains.all());
        }
        let chosen = Data::map(self.typed_columns.iter().filter_map(|path| Some((path, grains.at(path)?))));
        self.masker.value(chosen.value())
    }
}

impl Serialize for Listing {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Some((_, groups)) = &self.groups {
            return serializer.collect_map([("groups", groups)]);
        }
        let entry = |minion: &Minion| {
            let masters = self.membership.masters_of(&minion.id).map(|names| ("masters", Data::of(&names)));
            BTreeMap::from_iter(once(("grains", self.masked_grains(minion))).chain(masters))
        };
        serializer.collect_map(self.minions.iter().map(|minion| (&minion.id, entry(minion))))
    }
}
