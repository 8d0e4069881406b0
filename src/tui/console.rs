//! Joins the console to a session: messages go to `update`, and the commands that it returns go to the session.

use crossterm::event::Event;
use ratatui::buffer::Buffer;

use super::app::App;
use super::draw::{draw, draw_header};
use super::layout::lay_out;
use super::look::Look;
use super::msg::{Msg, Start};
use super::update::update;
use crate::session::{Session, TerminalRequest};

pub struct Console<'a> {
    pub(super) app: App,
    pub(super) session: &'a mut Session,
    /// What is still to be done on the terminal.
    pub(super) requests: Vec<TerminalRequest>,
}

impl<'a> Console<'a> {
    pub fn new(session: &'a mut Session, start: Start, look: Look) -> Self {
        let mut console = Self { app: App::new(&session.setup, look), session, requests: Vec::new() };
        console.deliver(Msg::Start(start));
        console.session.act();
        console.catch_up();
        console
    }

    pub fn on_input(&mut self, event: Event) {
        self.session.refresh_clock();
        let is_operator = matches!(event, Event::Key(_) | Event::Paste(_) | Event::Mouse(_));
        self.deliver(Msg::Input(event));
        if is_operator {
            self.session.check_master();
        }
        self.session.act();
    }

    /// Takes in what the session has learnt, so that the next key meets the result of the last one.
    pub fn catch_up(&mut self) {
        while let news = self.session.take_news()
            && !news.is_empty()
        {
            for news in news {
                self.deliver(Msg::News(news));
            }
        }
        self.deliver(Msg::SessionChanged);
    }

    pub fn draw(&mut self, buffer: &mut Buffer) {
        self.session.refresh_clock();
        // Frames are the only clock of an idle console.
        if self.app.ringing.take_probe(&self.session.view()) {
            self.session.check_master();
        }
        if self.app.ringing.is_due(self.session.engine().now()) {
            self.deliver(Msg::SessionChanged);
        }
        let lacking = lay_out(&mut self.app, &self.session.view(), buffer.area);
        draw(&self.app, &self.session.view(), buffer);
        if let Some(msg) = lacking {
            self.deliver(msg);
        }
    }

    /// Into a buffer of one row. False where the last frame had no header.
    pub(super) fn draw_header(&mut self, buffer: &mut Buffer) -> bool {
        self.session.refresh_clock();
        draw_header(&self.app, &self.session.view(), buffer)
    }

    pub(super) fn deliver(&mut self, msg: Msg) {
        for command in update(&mut self.app, &self.session.view(), msg) {
            self.requests.extend(self.session.execute(command));
        }
    }
}
