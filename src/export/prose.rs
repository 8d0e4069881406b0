//! A report for people, as plain text.

use super::onsets::KnownOnsets;
use super::outline::{ReportBlock, outline};
use crate::engine::{Fleet, Run};
use crate::salt::secrets::Masker;
use crate::salt::text::clean_line;

pub fn text(run: &Run, fleet: &Fleet, masker: &Masker) -> String {
    dated_text(run, None, fleet, masker)
}

pub fn dated_text(run: &Run, onsets: KnownOnsets, fleet: &Fleet, masker: &Masker) -> String {
    let mut out = String::new();
    let mut put = |before: &str, line: &str| out.extend([before, clean_line(line).trim_end(), "\n"]);
    for block in outline(run, onsets, fleet, masker) {
        match block {
            ReportBlock::Title(line) => put("", &line),
            ReportBlock::Heading(line) => put("\n", &line),
            ReportBlock::Fact(line) => put("  ", &line),
            ReportBlock::QuotingHeading(lead, quoted) => put("\n", &(lead + &quoted)),
            ReportBlock::QuotingFact(lead, quoted, between, tail) => {
                put("  ", &[lead, quoted.join(between), tail].concat())
            }
            ReportBlock::Verbatim(lines) => lines.iter().for_each(|line| put("    ", line)),
            // It is for a report that is passed on, and would end nearly every run in a terminal.
            ReportBlock::Footnote(_) => {}
        }
    }
    out
}
