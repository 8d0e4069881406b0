//! Uyuni's account of a failed bootstrap, with a line such as `pkg_|-a_|-a_|-installed(retcode=2): …` for each state.

use super::collector::Collector;
use super::lines::{InputLines, Passage};
use super::opening::{self, Opening};
use super::signs::{is_blank, state_line};
use crate::data;

pub(super) fn read(lines: &mut InputLines, opening: Opening, found: &mut Collector) {
    let mut passage = Passage::new(lines, opening.margin.clone());
    let mut states: Vec<(String, bool, String)> = Vec::new();
    while let Some(margin) = passage.advance() {
        let text = passage.text(margin).to_owned();
        if let Some(state) = state_line(&text) {
            states.push((state.key.to_owned(), state.has_failed, state.comment.to_owned()));
        } else if let Some((.., comment)) = states.last_mut()
            && !is_blank(&text)
            && opening::find(passage.lines, &opening.margin).is_none_or(|next| !next.is_sure)
        {
            comment.extend(["\n", &text]);
        } else {
            break;
        }
        passage.take(margin);
    }
    if states.is_empty() {
        passage.take(0);
    }
    // Only the states that failed are listed, so lines with none of those are not a whole run.
    let is_cut = states.iter().all(|(_, has_failed, _)| !has_failed);
    let results =
        states.into_iter().map(|(key, has_failed, comment)| (key, data!({"result": !has_failed, "comment": comment})));
    found.unnamed_states(results.collect(), is_cut);
}
