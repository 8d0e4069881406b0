//! Why a plan was not saved or checked, a branch not compared, or a run not undone.

use std::path::PathBuf;

use crate::salt::{Jid, MinionId};
use crate::session::{Gap, SavedError};
use crate::store::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum ReviewError {
    #[error(transparent)]
    Gap(#[from] Gap),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    File(SavedError),
    #[error("There is no file {}.", .0.display())]
    NoFile(PathBuf),
    #[error("{} is there already. Try another name.", .0.display())]
    FileExists(PathBuf),
    #[error(
        "this plan is for another master, {planned}, and this is {here}; reach that master the way the plan did, or make a plan here"
    )]
    OtherMaster { planned: String, here: String },
    #[error("a plan applies states, and this one calls {0}; make the plan again")]
    NoStates(String),
    #[error("no minion gave a preview for this plan, so there is nothing to apply; make it again")]
    NoMinions,
    #[error("this run does not say which function it ran")]
    NoCall,
    #[error("{0} has changed since this preview began, so no plan was saved; preview again")]
    ChangedSincePreview(String),
    #[error("job {0} is not in the job cache, and the history has no change of it; `saltdeck history` lists job ids")]
    UnknownJob(Jid),
    #[error("job {0} applied no states from the tree, so applying it again takes nothing back")]
    NoApply(Jid),
    #[error("job {0} changed nothing, so there is nothing to undo")]
    ChangedNothing(Jid),
    #[error("the run's arguments are lost, so its call cannot be applied again; revert the tree, and apply it by hand")]
    LostCall,
    #[error("this rollout has not ended; stop it, or run `saltdeck resume --discard`, and then undo it")]
    StillRolling,
    #[error("this is no comparison")]
    NoComparison,
    #[error("cannot list the files of '{saltenv}', so nothing was compared: {why}")]
    Unlisted { saltenv: String, why: Gap },
    #[error(
        "the file server has no files in '{0}'; check the name, or fetch a new branch with `salt-run fileserver.update`"
    )]
    NoFiles(String),
    #[error(
        "the top files of '{branch}' and '{base}' give these minions no states, so nothing was compared; name the SLS to compare"
    )]
    EmptyTops { branch: String, base: String },
    #[error(
        "the top file of '{branch}' matches nothing in '{branch}', as it says '{base}:', and what it would give {minion} \
         once merged cannot be told from here; name the SLS to compare"
    )]
    UnknownOnceMerged { branch: String, base: String, minion: MinionId },
    #[error("{0}. The master may still have the branch's pillar cached; run saltutil.refresh_pillar")]
    PillarNotRestored(Box<Self>),
}
