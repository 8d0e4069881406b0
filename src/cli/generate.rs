//! `generate`: the files that a package ships beside the binary.

use std::io::Write;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::args::Cli;
use super::exit::SUCCESS;
use super::output::print;
use crate::alerts::PROMETHEUS_RULES;
use crate::store::config::SAMPLE;

pub fn print_file(what: &str) -> Result<u8> {
    let mut command = Cli::command();
    let mut text = Vec::new();
    match what.parse::<Shell>() {
        Ok(shell) => clap_complete::generate(shell, &mut command, "saltdeck", &mut text),
        Err(_) if what == "man" => man_page(command, &mut text)?,
        Err(_) if what == "prometheus-rules" => text.extend_from_slice(PROMETHEUS_RULES.as_bytes()),
        Err(_) => text.extend_from_slice(SAMPLE.as_bytes()),
    }
    print(|out| out.write_all(&text)).map(|()| SUCCESS)
}

/// One page for all the commands, each with the options that are its own.
fn man_page(command: clap::Command, out: &mut Vec<u8>) -> std::io::Result<()> {
    let page = clap_mangen::Man::new(command.clone());
    page.render_title(out)?;
    page.render_name_section(out)?;
    page.render_synopsis_section(out)?;
    page.render_description_section(out)?;
    page.render_options_section(out)?;
    for subcommand in command.get_subcommands() {
        let name = subcommand.get_name();
        writeln!(out, ".SH \"COMMAND: {name}\"")?;
        let page = clap_mangen::Man::new(subcommand.clone().bin_name(format!("saltdeck {name}")));
        let mut body = Vec::new();
        page.render_synopsis_section(&mut body)?;
        page.render_description_section(&mut body)?;
        page.render_options_section(&mut body)?;
        for line in String::from_utf8_lossy(&body).lines() {
            writeln!(out, "{}", if line.starts_with(".SH") { ".PP" } else { line })?;
        }
    }
    page.render_extra_section(out)
}
