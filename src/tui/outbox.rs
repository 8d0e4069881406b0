//! The commands that one call of `update` gathers.

use super::pending::Pending;
use crate::session::{Command, Context, Exit, PingTarget, TerminalRequest, Ticket};

#[derive(Default)]
pub struct Outbox {
    commands: Vec<Command>,
    last_ticket: Ticket,
}

impl Outbox {
    pub fn push(&mut self, command: Command) {
        self.commands.push(command);
    }

    pub fn terminal(&mut self, request: TerminalRequest) {
        self.push(Command::Terminal(request));
    }

    pub fn leave(&mut self, exit: Exit) {
        self.terminal(TerminalRequest::Leave(exit));
    }

    pub fn ping(&mut self, target: PingTarget) -> Ticket {
        let ticket = self.ticket();
        self.push(Command::Ping(ticket, target));
        ticket
    }

    pub fn ask<T: Send + 'static, F>(&mut self, work: impl FnOnce(Context) -> F + Send + 'static) -> Pending<T>
    where
        F: Future<Output = T> + Send,
    {
        let (pending, task) = Pending::new(work);
        self.push(Command::Ask(task));
        pending
    }

    pub fn ticket(&mut self) -> Ticket {
        self.last_ticket.0 += 1;
        self.last_ticket
    }

    pub fn take(&mut self) -> Vec<Command> {
        std::mem::take(&mut self.commands)
    }
}
