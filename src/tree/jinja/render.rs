//! Renders one file by the renderer that it names, within the limits.

use std::cell::{Cell, OnceCell};

use foldhash::HashMap;

use super::facts::MinionFacts;
use super::output::{LineSource, RenderGap, Rendering};
use super::run::Run;
use super::scopes::Scopes;
use super::template::{Template, TextSlot};
use super::values::Value;
use crate::salt::{self, Grains};
use crate::tree::files::{TreeFile, TreeFiles};
use crate::tree::paths::folder_of;
use crate::tree::text::without_jinja;

const MOST_STEPS_OF_A_FILE: usize = 2_000_000;
const MOST_STEPS: usize = 10_000_000;
const MOST_IMPORTS: usize = 200;

/// Renders the files of one tree for one minion.
pub struct Renderer {
    grains: Value,
    pillar: Value,
    steps_left: Cell<usize>,
}

impl Renderer {
    pub fn new(facts: &MinionFacts) -> Self {
        let known = |part: &Option<Grains>| part.as_ref().map_or(Value::Unknown, |part| Value::of_salt(part.all()));
        Self { grains: known(&facts.grains), pillar: known(&facts.pillar), steps_left: Cell::new(MOST_STEPS) }
    }

    /// `variables` is a map of what Salt gives this file alone, such as `sls`.
    pub fn render(&self, facts: &MinionFacts, files: &TreeFiles, file: &TreeFile, variables: salt::Value) -> Rendering {
        let first_line = file.text.lines().next().unwrap_or_default();
        let pipeline = first_line.strip_prefix("#!").unwrap_or("jinja|yaml").replace(' ', "");
        let start = LineSource { path: file.path.as_str().into(), line: 1, is_certain: true };
        let mut rendering = match pipeline.as_str() {
            _ if !pipeline.contains("yaml") && !pipeline.contains("json") => Rendering::default(),
            "yaml" | "yaml|gpg" => Rendering::of_text(&file.text, start),
            _ if pipeline.contains("jinja") => self.jinja(facts, files, file, variables).unwrap_or_else(|gap| {
                let mut all = Self::every_branch(file);
                all.gap = gap.or(Some(RenderGap::Unknown(start)));
                all
            }),
            _ => Self::every_branch(file),
        };
        // Since Salt 3008, a file can have Jinja settings of its own.
        if file.text.contains("#jinja2:") || pipeline.contains("mako") {
            rendering.doubt_every_line();
        }
        if !["jinja|yaml", "yaml"].contains(&pipeline.as_str()) || file.text.contains("#jinja2:") {
            rendering.gap = Some(RenderGap::OtherRenderer);
        }
        rendering
    }

    /// The file's text without its tags, of which no line is certain.
    pub fn every_branch(file: &TreeFile) -> Rendering {
        let start = LineSource { path: file.path.as_str().into(), line: 1, is_certain: false };
        Rendering::of_text(&without_jinja(&file.text), start)
    }

    fn jinja(
        &self,
        facts: &MinionFacts,
        files: &TreeFiles,
        file: &TreeFile,
        variables: salt::Value,
    ) -> Result<Rendering, Option<RenderGap>> {
        let own_text = TextSlot::new();
        let texts = vec![TextSlot::new(); MOST_IMPORTS];
        let template = Template::parse(file, &own_text)?;
        let templates = Vec::from_iter(texts.iter().map(|_| OnceCell::new()));
        let steps = self.steps_left.get().min(MOST_STEPS_OF_A_FILE);
        let mut run = Run {
            grains: &self.grains,
            pillar: &self.pillar,
            facts,
            files,
            slots: texts.iter().zip(&templates),
            loaded: HashMap::default(),
            last_folder: folder_of(&file.path).to_owned(),
            template: &template,
            offset: 0,
            scopes: Scopes::default(),
            output: Rendering::default(),
            tables: Vec::new(),
            gap: None,
            has_unknown_import: false,
            guesses: 0,
            depth: 0,
            steps_left: steps,
        };
        run.give_variables(variables);
        run.statement(&template.root);
        self.steps_left.set(self.steps_left.get() - (steps - run.steps_left));
        if run.steps_left == 0 {
            return Err(Some(RenderGap::OverLimit));
        }
        let mut rendering = run.output;
        rendering.gap = run.gap;
        rendering.templates = run.loaded.into_keys().collect();
        rendering.templates.sort();
        rendering.has_unknown_import = run.has_unknown_import;
        rendering.tables = run.tables;
        Ok(rendering)
    }
}
