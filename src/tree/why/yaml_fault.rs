//! The source line behind a YAML error.
//!
//! With libyaml, which most installations have, Salt quotes no text for such an error, and often gives no line.

use std::rc::Rc;

use saphyr_parser::Parser;

use super::failure::Failure;
use super::place::TreePlace;
use super::sls::{RenderedSls, SlsReader};
use crate::salt::Value;
use crate::salt::fault::QuotedLines;
use crate::tree::reads::ParsedFile;
use crate::tree::text::{UNKNOWN, shown_unknowns};

/// As many as Salt quotes on each side of an error.
const AROUND: usize = 5;

pub struct YamlFault {
    pub sls: Rc<RenderedSls>,
    /// In the rendered text.
    pub line: usize,
}

impl YamlFault {
    pub fn in_sls(reader: &mut SlsReader, environment: &str, failure: &Failure) -> Option<Self> {
        Self::of(reader.sls(environment, failure.sls.as_ref()?)?, failure.fault.rendered_line)
    }

    /// For an error in the file that `import_yaml` loads, Salt points at the import.
    pub fn in_import(reader: &mut SlsReader, import: &TreePlace, failure: &Failure) -> Option<Self> {
        let files = reader.files(&import.environment)?;
        let importer = ParsedFile::of(&files.read(&import.path)?);
        let (_, path) = importer.imports().into_iter().find(|(line, _)| *line == import.line)?;
        let loaded = files.read(path)?;
        Self::of(reader.render(&files, loaded, Value::NULL), failure.fault.rendered_line)
    }

    fn of(sls: Rc<RenderedSls>, told: Option<usize>) -> Option<Self> {
        let lines = || sls.rendering.text.lines();
        let is_hole = |line: &str| line.trim() == UNKNOWN.to_string();
        // Salt's number fits our text only as long as we know how many lines each part of the template made.
        let is_in_step = |line: &usize| {
            !lines().take(*line).any(is_hole)
                && (1..*line).filter_map(|it| sls.rendering.source_of(it)).all(|it| it.is_certain)
        };
        let own = || {
            let text = lines().map(|line| if is_hole(line) { "" } else { line }).collect::<Vec<_>>().join("\n");
            Some(Parser::new_from_str(&text).find_map(Result::err)?.marker().line())
        };
        // YAML notices some mistakes only at a blank line or at the end.
        let line = (1..=told.filter(is_in_step).or_else(own)?.min(lines().count()))
            .rfind(|it| sls.rendering.source_of(*it).is_some())?;
        Some(Self { sls, line })
    }

    pub fn text(&self) -> String {
        shown_unknowns(&self.sls.rendering.text)
    }

    pub fn quoted(&self) -> QuotedLines {
        let skipped = self.line.saturating_sub(AROUND + 1);
        let lines = self.text().lines().take(self.line + AROUND).skip(skipped).map(String::from).collect();
        QuotedLines { lines, marked: self.line - 1 - skipped, is_rendered: true, is_ours: true }
    }
}
