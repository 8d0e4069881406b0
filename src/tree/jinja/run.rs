//! The state of one file's rendering, and what it has cost so far.

use std::cell::OnceCell;
use std::iter::Zip;
use std::slice::Iter;

use foldhash::HashMap;

use super::facts::MinionFacts;
use super::output::{LineSource, RenderGap, Rendering, Table};
use super::scopes::{Name, Scopes};
use super::template::{Template, TextSlot};
use super::values::Value;
use crate::salt;
use crate::tree::files::TreeFiles;
use crate::tree::paths::folder_of;

/// A step is a tag, a part of an expression, an item of a list or this much text. So steps bound time and memory alike.
pub const BYTES_PER_STEP: usize = 16;
pub const STEPS_PER_LINE: usize = 8;
/// Of blocks, calls, imports and expressions together.
pub const DEEPEST: usize = 100;

/// The rendering of one file. A method that gives `None` has met something that we do not know.
pub struct Run<'a> {
    pub grains: &'a Value,
    pub pillar: &'a Value,
    pub facts: &'a MinionFacts,
    pub files: &'a TreeFiles,
    pub slots: Zip<Iter<'a, TextSlot>, Iter<'a, OnceCell<Template<'a>>>>,
    pub loaded: HashMap<String, &'a Template<'a>>,
    /// Salt looks for `./name` beside the file that it loaded last, which need not be the one that names it.
    pub last_folder: String,
    pub template: &'a Template<'a>,
    /// Of the tag that is being carried out.
    pub offset: usize,
    pub scopes: Scopes<'a>,
    pub output: Rendering,
    pub tables: Vec<Table>,
    pub gap: Option<RenderGap>,
    pub has_unknown_import: bool,
    /// Grows whenever something unknown or guessed is used.
    pub guesses: usize,
    pub depth: usize,
    pub steps_left: usize,
}

impl<'a> Run<'a> {
    pub fn give_variables(&mut self, variables: salt::Value) {
        self.scopes.open(None);
        let given = [
            ("salt", Value::Salt("salt".into())),
            ("opts", Value::Salt("opts".into())),
            ("grains", self.grains.clone()),
            ("pillar", self.pillar.clone()),
            ("saltenv", Value::text(&self.files.environment)),
            ("slspath", Value::text(folder_of(&self.template.path))),
            ("slsdotpath", Value::text(&folder_of(&self.template.path).replace('/', "."))),
        ];
        for (name, value) in given {
            self.scopes.define(name, Name::Value(value));
        }
        self.give_own_folder();
        for (name, value) in variables.entries() {
            self.scopes.set(&name.text(), Value::of_salt(value), true);
        }
        self.scopes.open(Some(Scopes::GIVEN));
    }

    pub fn give_own_folder(&mut self) {
        let folder = folder_of(&self.template.path);
        self.scopes.set("tpldir", Value::text(if folder.is_empty() { "." } else { folder }), true);
        self.scopes.set("tpldot", Value::text(&folder.replace('/', ".")), true);
    }

    pub fn spend(&mut self, steps: usize) -> Option<()> {
        self.steps_left = self.steps_left.saturating_sub(steps);
        (self.steps_left > 0).then_some(())
    }

    pub fn deeper<T>(&mut self, work: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.spend(if self.depth > DEEPEST { usize::MAX } else { 1 })?;
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    pub fn source(&self, offset: usize) -> LineSource {
        let line = self.template.line_at(offset);
        LineSource { path: self.template.path.clone(), line, is_certain: self.scopes.doubts == 0 }
    }

    pub fn note_unknown(&mut self) {
        self.guesses += 1;
        if self.gap.is_none() {
            self.gap = Some(RenderGap::Unknown(self.source(self.offset)));
        }
    }

    pub fn print(&mut self, text: &str, is_own_text: bool) {
        if self.spend(text.len() / BYTES_PER_STEP + text.matches('\n').count() * STEPS_PER_LINE).is_some() {
            self.output.push(text, self.source(self.offset), is_own_text);
        }
    }
}
