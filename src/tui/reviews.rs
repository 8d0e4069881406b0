//! The console's tasks for saved plans, branches and undos. `actions::reviewing` starts them, and acts on what they give.

use std::path::PathBuf;
use std::sync::Arc;

use super::pending::Inbox;
use crate::engine::review::undo::PastRun;
use crate::engine::review::{Review, SavedPlan};
use crate::engine::{Confirmed, RunId};
use crate::questions::review::{self, ReviewError};
use crate::salt::Jid;
use crate::session::{Command, Context};

pub enum Reviewed {
    /// This preview has been compared with a saved plan, or with another environment.
    Run(RunId),
    Loaded(Box<SavedPlan>),
    Saved(PathBuf, Box<SavedPlan>),
    ToUndo {
        past: Arc<PastRun>,
        removes_created: bool,
    },
}

#[derive(Default)]
pub struct Reviews(pub Inbox<Result<Reviewed, ReviewError>>);

impl Reviews {
    pub fn compare(&self, confirmed: Confirmed) -> Command {
        self.0.ask(|context| async move { keep(&context, review::compare(&context, &confirmed).await?).await })
    }

    pub fn check(&self, confirmed: Confirmed, plan: SavedPlan) -> Command {
        self.0.ask(|context| async move { keep(&context, review::check(&context, confirmed, plan).await?).await })
    }

    pub fn find_run(&self, jid: Jid, removes_created: bool) -> Command {
        self.0.ask(move |context| async move {
            Ok(Reviewed::ToUndo { past: Arc::new(review::find_run(&context, jid).await?), removes_created })
        })
    }

    pub fn preview_undo(&self, confirmed: Confirmed, past: Arc<PastRun>, removes_created: bool) -> Command {
        self.0.ask(move |context| async move {
            keep(&context, review::preview_undo(&context, confirmed, past, removes_created).await?).await
        })
    }

    pub fn load(&self, path: PathBuf) -> Command {
        self.0.ask(|context| async move { Ok(Reviewed::Loaded(Box::new(review::load(&context, path).await?))) })
    }

    /// An existing file is never replaced.
    pub fn save(&self, run: RunId, path: PathBuf) -> Command {
        self.0.ask(move |context| async move {
            if path.exists() {
                return Err(ReviewError::FileExists(path));
            }
            let plan = review::save(&context, run, path.clone()).await?;
            Ok(Reviewed::Saved(path, Box::new(plan)))
        })
    }
}

async fn keep(context: &Context, (run, review): (RunId, Review)) -> Result<Reviewed, ReviewError> {
    context.set_review(run, review).await?;
    Ok(Reviewed::Run(run))
}
