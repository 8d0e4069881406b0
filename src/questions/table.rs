//! The questions that are commands. Each row is `saltdeck NAME [--json]` in the shell and `:NAME` in the console, with
//! the fields of its question as arguments. The help, the man page and the completions are made from it.

use clap::{ArgMatches, Args, Command};
use futures_util::future::BoxFuture;
use serde::Serialize;

use super::answers::{Printed, print};
use super::doctor::Doctor;
use super::files::FileServer;
use super::history::History;
use super::inventory::Inventory;
use super::keys::Keys;
use super::question::Question;
use super::reactors::Reactors;
use super::status::Status;
use super::versions::Versions;
use super::why::Why;
use crate::document::Link;
use crate::salt::MinionId;
use crate::session::{Context, Gap};

pub static TABLE: &[Row] = &[
    Row::of::<Doctor>("doctor", "check the master and the minions; in the console, those shown in Fleet"),
    Row::of::<Keys>("keys", "keys by state; in the console, accept, reject or delete one"),
    Row::of::<FileServer>("files", "the file server's environments; in the console, browse them"),
    Row::of::<Reactors>("reactors", "the reactor map, and its errors in the master's log"),
    Row::of::<Versions>("versions", "the fleet by Salt and Python version"),
    Row::of::<Inventory>("minions", "list the accepted minions and their cached grains; publishes nothing")
        .shell_only(),
    Row::of::<Status>(
        "status",
        "show what is failing now and since when, from each minion's latest result for each state",
    )
    .shell_only(),
    Row::of::<History>("history", "list what changed or failed, newest first, with who did it and at which commit")
        .shell_only(),
    Row::of::<Why>("why", "say why a minion is silent, or where its pillar value or state comes from").shell_only(),
];

type Printing = BoxFuture<'static, Result<Printed, Gap>>;

#[derive(Debug)]
pub struct Row {
    pub name: &'static str,
    pub about: &'static str,
    /// The console has a live screen or a key for the same thing.
    pub is_shell_only: bool,
    pub needs_bus: bool,
    add_arguments: fn(Command) -> Command,
    link: fn(&ArgMatches, Vec<MinionId>) -> Result<Link, clap::Error>,
    print: fn(&ArgMatches, Context, bool) -> Result<Printing, clap::Error>,
}

impl Row {
    const fn of<Q: Question<Answer: Serialize> + Args>(name: &'static str, about: &'static str) -> Self {
        Self {
            name,
            about,
            is_shell_only: false,
            needs_bus: Q::NEEDS_BUS,
            add_arguments: Q::augment_args,
            link: |arguments, shown| {
                let mut question = Q::from_arg_matches(arguments)?;
                if let Some(minions) = question.minions() {
                    minions.shown = shown;
                }
                Ok(Link::to(question))
            },
            print: |arguments, context, json| Ok(Box::pin(print(Q::from_arg_matches(arguments)?, context, json))),
        }
    }

    const fn shell_only(self) -> Self {
        Self { is_shell_only: true, ..self }
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        TABLE.iter().find(|row| row.name == name)
    }

    pub fn command(&self) -> Command {
        let (first, rest) = self.about.split_at(1);
        (self.add_arguments)(Command::new(self.name)).about(first.to_uppercase() + rest).long_about(None)
    }

    /// For the console. `words` begin with the name, and `shown` are the minions of Fleet.
    pub fn link(&self, words: &[&str], shown: Vec<MinionId>) -> Result<Link, clap::Error> {
        (self.link)(&self.command().try_get_matches_from(words)?, shown)
    }

    /// For the shell.
    pub fn print(&self, arguments: &ArgMatches, context: Context, json: bool) -> Result<Printing, clap::Error> {
        (self.print)(arguments, context, json)
    }
}
