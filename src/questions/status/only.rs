//! `--only`: those of a target's minions that have a status.

use clap::{Args, ValueEnum};

use super::report;
use crate::document::words::{counted, folded};
use crate::history::{FleetStatus, StatusWord};
use crate::questions::history::Refreshed;
use crate::salt::MinionId;
use crate::session::{Context, Gathered};

const ID_COLUMNS: usize = 100;

#[derive(Debug, Clone, Default, Args)]
pub struct Only {
    /// Keep only the target's minions that have one of these, as `status` tells it
    #[arg(long = "only", id = "only", value_name = "STATUS,…", value_delimiter = ',', ignore_case = true)]
    words: Vec<StatusWord>,
}

/// Each list is sorted by id.
pub struct Picked {
    pub kept: Vec<MinionId>,
    /// These are silent, and would be kept if they answered.
    pub kept_once_heard: Vec<MinionId>,
    /// Why some minion may be wrongly kept or left out. It is empty if none may be.
    pub doubts: Vec<String>,
    pub status: FleetStatus,
}

impl Only {
    pub fn is_given(&self) -> bool {
        !self.words.is_empty()
    }

    /// Such as `failing or stale`.
    pub fn described(&self) -> String {
        let words = self.words.iter().filter_map(StatusWord::to_possible_value);
        words.map(|word| word.get_name().to_owned()).collect::<Vec<_>>().join(" or ")
    }

    pub async fn pick(&self, context: &Context, minions: Vec<MinionId>, refreshed: &Refreshed) -> Gathered<Picked> {
        let status = context.history().status(minions, refreshed.read_until).await?;
        let mut kept = Vec::new();
        let mut kept_once_heard = Vec::new();
        let mut in_doubt = Vec::new();
        for id in status.minions.keys() {
            let fit = status.fit(id, &self.words);
            if fit.fits {
                kept.push(id.clone());
            }
            if fit.fits_once_heard {
                kept_once_heard.push(id.clone());
            }
            if fit.is_in_doubt {
                in_doubt.push(id);
            }
        }
        let mut doubts = Vec::new();
        if !in_doubt.is_empty() {
            let count = counted(in_doubt.len(), "minion");
            let words = self.described();
            let ids = folded(in_doubt.iter().copied(), ID_COLUMNS);
            doubts.push(format!("the history is not current, so {count} may or may not be {words}: {ids}"));
            doubts.extend(refreshed.notes.iter().cloned());
            doubts.extend(report::unread_notes_of(&status, in_doubt));
        }
        Ok(Picked { kept, kept_once_heard, doubts, status })
    }
}
