//! The screens, the pages that lie over them, and which of these is in front.

use std::collections::BTreeSet;

use ratatui::layout::Rect;

use super::events::EventsScreen;
use super::fleet::FleetScreen;
use super::history::HistoryScreen;
use super::jobs::JobsScreen;
use super::overview::OverviewScreen;
use super::page::PageScreen;
use super::pager::Pager;
use super::run::RunScreen;
use crate::document::Document;
use crate::engine::Run;
use crate::salt::MinionId;
use crate::session::View;
use crate::tui::keys::{self, KeyScope, Keymap};
use crate::tui::pane::{Focus, Pane, Viewport};
use crate::tui::parts::framed::FRAME_COLUMNS;
use crate::tui::tree::Move;

/// What lies over a screen until Esc.
pub struct Layer {
    pub sheet: Sheet,
    /// The row that it was opened from, whose actions it offers too.
    row: Option<Focus>,
}

pub enum Sheet {
    Page(Box<PageScreen>),
    Pager(Pager),
}

/// Where the last frame put things, for the mouse and for wrapping.
#[derive(Debug, Clone, Copy, Default)]
pub struct Areas {
    pub screen: Rect,
    /// The list's pane with its border, and the rows inside it.
    pub list: Rect,
    pub rows: Rect,
    pub detail: Option<Rect>,
}

#[derive(Default)]
pub struct Screens {
    pub current: KeyScope,
    pub fleet: FleetScreen,
    pub results: RunScreen,
    pub events: EventsScreen,
    pub jobs: JobsScreen,
    pub history: HistoryScreen,
    pub overview: OverviewScreen,
    pub layers: Vec<Layer>,
    pub reveal: bool,
    /// Set from a key until its frame is drawn, where the fleet is large. See [`Viewport::answers_key`].
    pub answers_key: bool,
    /// How far the detail pane is scrolled, while it has the keys.
    pub detail_scroll: Option<usize>,
    pub areas: Areas,
    /// For each line of the list on screen, the row that it belongs to.
    pub row_of_line: Vec<usize>,
    /// Grows whenever anything in the session may have changed.
    pub revision: u64,
    /// For the keys that a run's rows and tabs name.
    keymap: Keymap,
}

impl Screens {
    pub fn new(columns: Vec<String>, keymap: Keymap) -> Self {
        Self { current: keys::FLEET, fleet: FleetScreen::new(columns), keymap, ..Self::default() }
    }

    pub fn viewport<'a>(&self, view: &View<'a>) -> Viewport<'a> {
        Viewport {
            session: *view,
            revision: self.revision,
            reveal: self.reveal,
            allow_stale: false,
            answers_key: false,
            width: self.areas.rows.width.into(),
            height: self.areas.screen.height.into(),
            has_detail: self.areas.detail.is_some(),
        }
    }

    /// A page has no detail pane beside it.
    pub fn page_viewport<'a>(&self, view: &View<'a>) -> Viewport<'a> {
        let width = self.areas.screen.width.saturating_sub(FRAME_COLUMNS).into();
        Viewport { width, has_detail: false, ..self.viewport(view) }
    }

    /// The screen or layer in front. Run and Triage have none until there is a run.
    pub fn pane<'a>(&'a mut self, view: &View<'a>) -> Option<Box<dyn Pane + 'a>> {
        self.pane_in(self.viewport(view))
    }

    /// As [`Screens::pane`], to lay out or move in.
    pub fn pane_allowing_stale<'a>(&'a mut self, view: &View<'a>) -> Option<Box<dyn Pane + 'a>> {
        self.pane_in(Viewport { allow_stale: true, answers_key: self.answers_key, ..self.viewport(view) })
    }

    fn pane_in<'a>(&'a mut self, viewport: Viewport<'a>) -> Option<Box<dyn Pane + 'a>> {
        Some(match (self.layers.last_mut().map(|layer| &mut layer.sheet), self.current) {
            (Some(Sheet::Page(page)), _) => Box::new(page.bind(viewport)),
            (Some(Sheet::Pager(pager)), _) => Box::new(pager.bind(viewport)),
            (None, keys::FLEET) => Box::new(self.fleet.bind(viewport)),
            (None, keys::EVENTS) => Box::new(self.events.bind(viewport)),
            (None, keys::HISTORY) => Box::new(self.history.bind(viewport)),
            (None, keys::OVERVIEW) => Box::new(self.overview.bind(viewport)),
            (None, keys::JOBS) => Box::new(self.jobs.bind(viewport)),
            (None, screen) => Box::new(self.results.bind(viewport, &self.keymap, screen == keys::TRIAGE)?),
        })
    }

    /// The names of what lies beneath the layer in front, from the screen up.
    pub fn trail(&mut self, view: &View) -> Vec<String> {
        let viewport = self.viewport(view);
        let screen = keys::screen_name(self.current);
        let Some((_, beneath)) = self.layers.split_last_mut() else { return Vec::new() };
        let name = |layer: &mut Layer| {
            let title = match &mut layer.sheet {
                Sheet::Page(page) => page.bind(viewport).summary(viewport.width),
                Sheet::Pager(pager) => pager.bind(viewport).summary(viewport.width),
            };
            title.first().and_then(|title| title.spans().next()).map(|(_, name)| name.clone()).unwrap_or_default()
        };
        std::iter::once(screen.to_owned()).chain(beneath.iter_mut().map(name)).collect()
    }

    pub fn scope(&self) -> KeyScope {
        if self.layers.is_empty() { self.current } else { keys::PAGE }
    }

    pub fn filter_mut(&mut self) -> &mut String {
        match (self.layers.last_mut().map(|layer| &mut layer.sheet), self.current) {
            (Some(Sheet::Page(page)), _) => &mut page.filter,
            (Some(Sheet::Pager(pager)), _) => &mut pager.filter,
            (None, keys::FLEET) => &mut self.fleet.filter,
            (None, keys::EVENTS) => &mut self.events.filter,
            (None, keys::HISTORY) => &mut self.history.filter,
            (None, keys::OVERVIEW) => &mut self.overview.filter,
            (None, keys::JOBS) => &mut self.jobs.filter,
            (None, _) => &mut self.results.filter,
        }
    }

    /// On a page, the row that it was opened from fills in what the page's own row leaves open.
    pub fn focus(&mut self, view: &View) -> Focus {
        let own = self.pane(view).map(|mut pane| pane.focus()).unwrap_or_default();
        let Some(row) = self.layers.last().and_then(|layer| layer.row.clone()) else {
            return Focus { screen: self.scope(), ..own };
        };
        let row = Focus { link: own.link, origin: own.origin.or(row.origin), ..row };
        if own.minions.is_empty() { row } else { Focus { minions: own.minions, cause: None, label: own.label, ..row } }
    }

    /// The screen of the row that an action is about.
    pub fn row_screen(&self) -> KeyScope {
        self.layers.last().and_then(|layer| layer.row.as_ref()).map_or(self.scope(), |row| row.screen)
    }

    /// The run of the Run and Triage screens.
    pub fn run<'a>(&self, view: &View<'a>) -> Option<&'a Run> {
        view.engine.runs.get(self.results.run()?)
    }

    /// The marked minions, if the screen in front has any.
    pub fn marks(&self) -> Option<&BTreeSet<MinionId>> {
        let marks = match self.scope() {
            keys::FLEET => &self.fleet.marks,
            keys::RUN | keys::TRIAGE => &self.results.marks,
            _ => return None,
        };
        if marks.is_empty() { None } else { Some(marks) }
    }

    /// The marked minions, or else those of the row.
    pub fn marked_or(&self, focus: &Focus) -> Vec<MinionId> {
        self.marks().map_or_else(|| focus.minions.clone(), |marks| marks.iter().cloned().collect())
    }

    pub fn push(&mut self, sheet: Sheet, row: Option<Focus>) {
        self.layers.push(Layer { sheet, row });
    }

    /// For a page that needs only what the console already holds.
    pub fn push_page(&mut self, view: &View, page: Document, row: Option<Focus>) {
        self.push(Sheet::Page(Box::new(PageScreen::new(page.masked(&view.setup.masker)))), row);
    }

    /// Tells whether a page got its answer.
    pub fn take_answers(&mut self) -> bool {
        if let Some(reactors) = self.events.next_reactors.take() {
            self.events.reactors = reactors;
        }
        let mut is_answered = false;
        for layer in &mut self.layers {
            if let Sheet::Page(page) = &mut layer.sheet {
                is_answered |= page.take_answer();
            }
        }
        is_answered
    }

    pub fn switch_pane(&mut self) {
        let has_left_detail = self.detail_scroll.take().is_some();
        if !has_left_detail && self.areas.detail.is_some() {
            self.detail_scroll = Some(0);
        }
    }

    /// Moves the cursor, or scrolls the detail pane while that has the keys. False if there was nowhere to go.
    pub fn go(&mut self, view: &View, movement: Move) -> bool {
        if let Some(scroll) = &mut self.detail_scroll {
            *scroll = match movement {
                Move::By(rows) => scroll.saturating_add_signed(rows),
                Move::Pages(pages) => scroll.saturating_add_signed(pages * self.areas.rows.height as isize),
                Move::Bottom => usize::MAX,
                _ => 0,
            };
            return true;
        }
        if movement == Move::Bottom && self.scope() == keys::EVENTS {
            self.events.frozen_at = None;
        }
        self.pane_allowing_stale(view).is_some_and(|mut pane| pane.go(movement))
    }

    pub fn back(&mut self) {
        let was_filtered = !std::mem::take(self.filter_mut()).is_empty();
        if !was_filtered
            && self.detail_scroll.take().is_none()
            && self.layers.pop().is_none()
            && self.current == keys::HISTORY
        {
            self.current = self.history.subject.take().map_or(keys::HISTORY, |subject| subject.came_from);
        }
    }

    /// Opens all that there is to say of the cursor's row, full screen.
    pub fn show_whole(&mut self, view: &View) {
        let width = self.page_viewport(view).width;
        let paras = self.pane(view).map(|mut pane| pane.detail(width, usize::MAX)).unwrap_or_default();
        if !paras.is_empty() && !matches!(self.layers.last(), Some(Layer { sheet: Sheet::Pager(_), .. })) {
            let row = self.focus(view);
            self.push(Sheet::Pager(Pager::new(paras)), Some(row));
        }
    }
}
