//! From a histogram of a grain to a narrower target.

use crate::engine::group_by_grain;
use crate::salt::MinionId;
use crate::salt::target::Verdict;
use crate::session::View;
use crate::tui::app::App;
use crate::tui::screens::histogram;
use crate::tui::screens::selection::Selection;
use crate::tui::share::list_filter;

impl App {
    pub(in crate::tui) fn show_histogram(&mut self, view: &View, grain: &str) {
        let minions = self.screens.fleet.shown_by_id(self.screens.viewport(view));
        let with_grains = minions.iter().map(|minion| (&minion.id, minion.grains.as_ref()));
        let groups = group_by_grain(with_grains, grain, &view.setup.masker);
        self.screens.push_page(view, histogram::page(grain, groups, minions.len()), None);
    }

    /// A minion chooses its own grains. So a value goes into the target only if it is a plain word, and if that target
    /// means exactly the minions of the line. Otherwise they are listed.
    pub(in crate::tui) fn narrow(&mut self, view: &View, grain: &str, value: Option<&str>) {
        let minions = self.screens.focus(view).minions;
        let is_plain =
            |text: &str| text.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.:".contains(letter));
        let term = value.filter(|value| is_plain(grain) && is_plain(value)).map(|value| format!("G@{grain}:{value}"));
        let narrower = term.map(|term| match self.screens.fleet.filter.trim() {
            "" | "*" => term,
            filter if filter.contains(" or ") => format!("( {filter} ) and {term}"),
            filter => format!("{filter} and {term}"),
        });
        let exact = narrower.filter(|filter| means_exactly(filter, &minions, view));
        self.retarget(view, exact.unwrap_or_else(|| list_filter(&minions)));
    }
}

/// `minions` are in the order of the fleet.
fn means_exactly(filter: &str, minions: &[MinionId], view: &View) -> bool {
    let selection = Selection::of(filter, view);
    let fleet = view.engine.fleet.minions();
    let selected = selection.minions.iter().map(|(at, verdict)| (&fleet[*at].id, *verdict));
    selection.target.is_some() && selected.eq(minions.iter().map(|minion| (minion, Verdict::Yes)))
}
