//! Makes a command of each row of the table of questions, and prints its answer.

use std::io::Write;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command, FromArgMatches, Subcommand};

use super::exit::{CHANGES, FAILURE, SUCCESS, UNUSABLE};
use super::output::{print, say};
use super::progress::{self, Bar};
use crate::questions::{Outcome, Printed, Row, TABLE};
use crate::session::{Gap, Session};

/// A row of the table, with the arguments that were typed.
#[derive(Debug)]
pub struct TableCommand {
    row: &'static Row,
    arguments: ArgMatches,
}

impl TableCommand {
    pub fn needs_bus(&self) -> bool {
        self.row.needs_bus
    }

    pub async fn run(self, session: &mut Session) -> Result<u8> {
        let bar = Mutex::new(Bar::new());
        let show_reading = move |done, all| bar.lock().unwrap_or_else(PoisonError::into_inner).show_reading(done, all);
        let context = session.context().ok_or(Gap::NoMaster)?.with_progress(show_reading);
        let answered = session.drive(self.row.print(&self.arguments, context, self.arguments.get_flag("json"))?).await;
        progress::clear();
        let Printed { bytes, outcome } = match answered {
            // That is the minion's failure, where any other gap makes the command unusable.
            Err(gap @ Gap::ActivityUnknown(_)) => {
                say(format!("saltdeck: {gap}"));
                return Ok(FAILURE);
            }
            other => other?,
        };
        print(|out| out.write_all(&bytes))?;
        Ok(match outcome {
            Outcome::Good => SUCCESS,
            Outcome::Bad => FAILURE,
            Outcome::Incomplete => UNUSABLE,
            Outcome::Changes => CHANGES,
        })
    }
}

impl Subcommand for TableCommand {
    fn augment_subcommands(command: Command) -> Command {
        command.subcommands(TABLE.iter().map(|row| with_json_option(row.command())))
    }

    fn augment_subcommands_for_update(command: Command) -> Command {
        Self::augment_subcommands(command)
    }

    fn has_subcommand(name: &str) -> bool {
        Row::named(name).is_some()
    }
}

impl FromArgMatches for TableCommand {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let named = matches.subcommand().and_then(|(name, arguments)| Some((Row::named(name)?, arguments.clone())));
        let (row, arguments) = named.ok_or_else(|| clap::Error::new(ErrorKind::InvalidSubcommand))?;
        Ok(Self { row, arguments })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

/// A question that must know of `--json` declares it itself.
fn with_json_option(command: Command) -> Command {
    if command.get_arguments().any(|argument| argument.get_id() == "json") {
        return command;
    }
    command.arg(Arg::new("json").long("json").action(ArgAction::SetTrue).help("Print JSON"))
}
