//! Prints the answer to a question, and makes a command of each row of the table of questions.

use std::io::Write;

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command, FromArgMatches, Subcommand};
use serde::Serialize;

use super::exit::{FAILURE, SUCCESS};
use super::output::print;
use crate::questions::{self, Printed, Question, Row, TABLE};
use crate::session::{Gap, Session};

pub async fn ask(session: &mut Session, question: impl Question<Answer: Serialize>, json: bool) -> Result<u8> {
    let context = session.context().ok_or(Gap::NoMaster)?;
    finish(session.drive(questions::print(question, context, json)).await?)
}

fn finish(Printed { bytes, is_good }: Printed) -> Result<u8> {
    print(|out| out.write_all(&bytes))?;
    Ok(if is_good { SUCCESS } else { FAILURE })
}

/// A row of the table, with the arguments that were typed.
#[derive(Debug)]
pub struct TableCommand {
    row: &'static Row,
    arguments: ArgMatches,
}

impl TableCommand {
    pub async fn run(self, session: &mut Session) -> Result<u8> {
        let context = session.context().ok_or(Gap::NoMaster)?;
        finish(session.drive(self.row.print(&self.arguments, context, self.arguments.get_flag("json"))?).await?)
    }
}

impl Subcommand for TableCommand {
    fn augment_subcommands(command: Command) -> Command {
        let json = Arg::new("json").long("json").action(ArgAction::SetTrue).help("Print JSON");
        command.subcommands(TABLE.iter().map(|row| row.command().arg(&json)))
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
