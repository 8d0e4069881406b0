//! The smaller groups of a function's answers, as diffs against the largest.

use crate::document::words::folded;
use crate::engine::Run;
use crate::engine::answers::{difference, usual_answer};
use crate::engine::results::{Group, Status};
use crate::salt::Data;
use crate::salt::secrets::Masker;

const ID_COLUMNS: usize = 40;

pub struct AnswerDiffs<'a> {
    usual: &'a Group,
    answer: Data,
}

impl<'a> AnswerDiffs<'a> {
    /// None where no two minions agree, as no answer is then the usual one.
    pub fn of(run: &'a Run, masker: &Masker) -> Option<Self> {
        Self::with(run, |minion| run.masked_return(minion, masker))
    }

    /// `shown` gives a minion's answer, masked or not.
    pub fn with(run: &'a Run, shown: impl FnOnce(&str) -> Option<Data>) -> Option<Self> {
        let usual = usual_answer(&run.results).filter(|usual| usual.minions.len() > 1)?;
        Some(Self { usual, answer: shown(usual.minions.first()?)? })
    }

    /// The minions whose answer the diffs are against.
    pub fn whose(&self) -> String {
        folded(&self.usual.minions, ID_COLUMNS)
    }

    /// None where `answer`, which is that of `group`, reads better whole.
    pub fn lines(&self, group: &Group, answer: &Data) -> Option<Vec<String>> {
        let is_other = group.key != self.usual.key && group.status == Status::Ok;
        let lines = is_other.then(|| difference(self.answer.value(), answer.value()))??;
        Some(if lines.is_empty() { vec!["(only in masked values, types or line endings)".to_owned()] } else { lines })
    }
}
