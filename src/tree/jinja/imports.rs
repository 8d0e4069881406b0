//! The files that a template imports or includes, and the tables that it loads.

use std::rc::Rc;

use minijinja::machinery::Span;
use minijinja::machinery::ast::{self, Expr};

use super::output::{Rendering, Table};
use super::run::{BYTES_PER_STEP, Run, STEPS_PER_LINE};
use super::scopes::{Name, ScopeId, Scopes};
use super::template::{Template, variable};
use super::values::Value;
use crate::tree::paths::{folder_of, template_path};
use crate::tree::text::UNKNOWN;

impl<'a> Run<'a> {
    /// The path of the file that an import names.
    fn path_of(&mut self, name: &'a Expr<'a>) -> Option<(String, bool)> {
        let (name, is_sure) = self.judged(name);
        self.has_unknown_import |= !is_sure;
        let name = name.as_str()?;
        let path = template_path(&self.template.path, name)?;
        if name.starts_with('.') && (self.last_folder != folder_of(&self.template.path) || name.rfind('/') != Some(1)) {
            self.note_unknown();
        }
        Some((path, is_sure))
    }

    pub fn load(&mut self, name: &'a Expr<'a>) -> Option<&'a Template<'a>> {
        let (path, _) = self.path_of(name)?;
        self.load_path(path)
    }

    fn load_path(&mut self, path: String) -> Option<&'a Template<'a>> {
        if let Some(template) = self.loaded.get(&path) {
            return Some(template);
        }
        let file = self.files.read(&path)?;
        self.spend(file.text.len() / BYTES_PER_STEP)?;
        let (text, slot) = self.slots.next()?;
        let template = Template::parse(&file, text).ok()?;
        let template = slot.get_or_init(|| template);
        folder_of(&path).clone_into(&mut self.last_folder);
        self.loaded.insert(path, template);
        // A file that is too large, or that is not text, reads as empty.
        (!file.text.is_empty()).then_some(template)
    }

    /// The names that an imported file defines, and its output.
    pub fn import(&mut self, name: &'a Expr<'a>, span: Span) -> Option<(ScopeId, Rendering)> {
        self.offset = span.start_offset as usize;
        let has_context = self.template.has_context(span) == Some(true);
        let (path, is_sure) = self.path_of(name)?;
        let template = self.load_path(path)?;
        let importer = self.scopes.current;
        let doubts = self.scopes.doubts;
        self.scopes.doubts += usize::from(!is_sure);
        let imported = self.inside(template, |run| {
            if has_context {
                let names = run.scopes.open_copy();
                run.spend(names * STEPS_PER_LINE)?;
            } else {
                run.scopes.open(Some(Scopes::GIVEN));
                run.give_own_folder();
            }
            let module = run.scopes.open(Some(run.scopes.current));
            Some((module, run.captured(|run| run.statement(&template.root))))
        });
        self.scopes.current = importer;
        self.scopes.doubts = doubts;
        imported
    }

    pub fn import_whole(&mut self, tag: &'a ast::Spanned<ast::Import<'a>>) -> Option<()> {
        let alias = variable(&tag.name)?;
        let code = self.template.code(tag.span());
        let before = self.guesses;
        self.scopes.set(alias, Value::Unknown, true);
        let (module, contents) = self.import(&tag.expr, tag.span())?;
        if code.starts_with("import_") {
            let value = self.loaded_value(code, contents)?;
            self.scopes.set(alias, value, self.guesses == before);
        } else {
            self.scopes.define(alias, Name::Module(module));
        }
        Some(())
    }

    pub fn include(&mut self, tag: &'a ast::Spanned<ast::Include<'a>>) -> Option<()> {
        self.at(tag);
        let Some((path, is_sure)) = self.path_of(&tag.name) else {
            self.print(&UNKNOWN.to_string(), false);
            return None;
        };
        self.spend(STEPS_PER_LINE * STEPS_PER_LINE)?;
        if tag.ignore_missing && !self.loaded.contains_key(&path) && self.files.read(&path).is_none() {
            return Some(());
        }
        let template = self.load_path(path)?;
        let doubts = self.scopes.doubts;
        self.scopes.doubts += usize::from(!is_sure);
        self.inside(template, |run| run.scoped(run.scopes.current, |run| run.statement(&template.root)));
        self.scopes.doubts = doubts;
        (self.template.has_context(tag.span()) != Some(false)).then_some(())
    }

    /// What a tag such as `import_yaml`, `load_text` or `set` makes of the text that it captures.
    pub fn loaded_value(&mut self, code: &str, contents: Rendering) -> Option<Value> {
        let keyword = code.split_whitespace().next()?;
        if !keyword.ends_with("_yaml") && !keyword.ends_with("_json") {
            return Some(Value::text(&contents.text));
        }
        let value = Value::of_yaml(&contents.text);
        if matches!(value, Value::Unknown) {
            self.note_unknown();
        }
        self.weigh(&value, 0)?;
        Some(self.as_table(value, Table { contents, is_literal: false, rows: Vec::new() }))
    }

    /// Older formulas keep their tables in `map.jinja` itself, and write those over several lines.
    pub fn as_literal_table(&mut self, value: Value, span: Span) -> Value {
        let code = self.template.code(span);
        let lines = code.matches('\n').count();
        if lines == 0 || self.spend(code.len() / BYTES_PER_STEP + lines).is_none() {
            return value;
        }
        let contents = Rendering::of_text(code, self.source(span.start_offset as usize));
        self.as_table(value, Table { contents, is_literal: true, rows: Vec::new() })
    }

    fn as_table(&mut self, mut value: Value, table: Table) -> Value {
        if let Value::Map(map) = &mut value {
            Rc::make_mut(map).table = Some(self.tables.len());
        }
        self.tables.push(table);
        value
    }
}
