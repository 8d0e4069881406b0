//! Carries out a template's statements.

use std::rc::Rc;

use minijinja::machinery::ast::{self, Expr, Stmt};

use super::output::Rendering;
use super::run::Run;
use super::scopes::{Name, ScopeId};
use super::template::{Template, variable};
use super::values::Value;
use crate::tree::text::UNKNOWN;

impl<'a> Run<'a> {
    fn statements(&mut self, statements: &'a [Stmt<'a>]) {
        for statement in statements {
            if self.steps_left > 0 {
                self.statement(statement);
            }
        }
    }

    pub fn statement(&mut self, statement: &'a Stmt<'a>) {
        if self.deeper(|run| run.carry_out(statement)).is_none() {
            self.note_unknown();
        }
    }

    pub fn at<T>(&mut self, tag: &'a ast::Spanned<T>) -> &'a T {
        self.offset = tag.span().start_offset as usize;
        tag
    }

    fn carry_out(&mut self, statement: &'a Stmt<'a>) -> Option<()> {
        match statement {
            Stmt::Template(template) => self.statements(&template.children),
            Stmt::EmitRaw(text) => {
                self.offset = self.template.offset_of(text.raw);
                self.print(text.raw, true);
            }
            Stmt::EmitExpr(tag) => {
                let expression = &self.at(tag).expr;
                self.emit(expression);
            }
            Stmt::IfCond(tag) => self.choose(tag),
            Stmt::ForLoop(tag) => self.repeat(tag)?,
            Stmt::Set(tag) => {
                self.at(tag);
                let (value, is_sure) = self.judged(&tag.expr);
                self.assign(&tag.target, value, is_sure)?;
            }
            Stmt::SetBlock(tag) => {
                let code = self.template.code(tag.span());
                let before = self.guesses;
                let contents = self.captured(|run| run.scoped(run.scopes.current, |run| run.statements(&tag.body)));
                self.at(tag);
                let value = if tag.filter.is_some() { Value::Unknown } else { self.loaded_value(code, contents)? };
                self.assign(&tag.target, value, self.guesses == before)?;
            }
            Stmt::Macro(tag) => self.scopes.define(tag.name, Name::Macro(tag, self.template, self.scopes.current)),
            Stmt::Import(tag) => self.import_whole(tag)?,
            Stmt::FromImport(tag) => {
                let module = self.import(&tag.expr, tag.span()).map(|(module, _)| module);
                for (name, alias) in &tag.names {
                    let meaning = module.and_then(|module| self.scopes.get_in(module, variable(name)?));
                    let meaning = meaning.unwrap_or_else(|| {
                        self.note_unknown();
                        Name::Value(Value::Unknown)
                    });
                    self.scopes.define(variable(alias.as_ref().unwrap_or(name))?, meaning);
                }
            }
            Stmt::Include(tag) => self.include(tag)?,
            Stmt::Do(tag) => {
                self.at(tag);
                self.call(&tag.call)?;
            }
            Stmt::WithBlock(tag) => self.unknown_block(tag, &tag.body),
            Stmt::FilterBlock(tag) => self.unknown_block(tag, &tag.body),
            Stmt::Block(tag) => self.unknown_block(tag, &tag.body),
            Stmt::AutoEscape(tag) => self.unknown_block(tag, &tag.body),
            Stmt::CallBlock(tag) => self.unknown_block(tag, &tag.macro_decl.body),
            Stmt::Extends(tag) => {
                self.at(tag);
                self.note_unknown();
                self.scopes.doubts += 1;
                let parent = self.load(&tag.name)?;
                self.inside(parent, |run| run.statement(&parent.root));
            }
            // We do not leave the loop, so the rest of it may not happen.
            Stmt::Break(_) | Stmt::Continue(_) => {
                self.scopes.doubts += 1;
                return None;
            }
        }
        Some(())
    }

    fn unknown_block<T>(&mut self, tag: &'a ast::Spanned<T>, body: &'a [Stmt<'a>]) {
        self.at(tag);
        self.note_unknown();
        self.scoped(self.scopes.current, |run| run.doubtfully(body));
    }

    fn emit(&mut self, expression: &'a Expr<'a>) {
        const WRITE_DATA: [&str; 4] = ["json", "tojson", "yaml", "yaml_encode"];
        let before = self.guesses;
        let offset = self.offset;
        let text = match expression {
            // Its lines then keep their own sources.
            Expr::Call(call) if matches!(self.name_of(&call.expr), Some(Name::Macro(..))) => {
                match self.call_macro(call) {
                    Some(()) => return,
                    None => None,
                }
            }
            Expr::Filter(filter) if WRITE_DATA.contains(&filter.name) && filter.args.is_empty() => {
                let value = filter.expr.as_ref().map_or(Value::Unknown, |value| self.value(value));
                // `yaml` quotes a text only where it must.
                let is_known = value.is_collection() || filter.name != "yaml";
                self.weigh(&value, 0).and_then(|()| is_known.then(|| value.json()))
            }
            _ => self.value(expression).printed(),
        };
        self.offset = offset;
        let text = match text {
            Some(text) if self.guesses == before || text.contains(UNKNOWN) => text,
            _ => UNKNOWN.to_string(),
        };
        if text.contains(UNKNOWN) {
            self.note_unknown();
        }
        self.print(&text, false);
    }

    /// Carries out something that may not happen.
    fn doubtfully(&mut self, body: &'a [Stmt<'a>]) {
        self.scopes.doubts += 1;
        self.statements(body);
        self.scopes.doubts -= 1;
    }

    pub fn scoped<T>(&mut self, outer: ScopeId, work: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.scopes.current;
        let scope = self.scopes.open(Some(outer));
        let result = work(self);
        self.scopes.close(scope);
        self.scopes.current = before;
        result
    }

    pub fn inside<T>(&mut self, template: &'a Template<'a>, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.template, template);
        let offset = self.offset;
        let result = work(self);
        self.template = outer;
        self.offset = offset;
        result
    }

    pub fn captured(&mut self, work: impl FnOnce(&mut Self)) -> Rendering {
        let outer = std::mem::take(&mut self.output);
        work(self);
        std::mem::replace(&mut self.output, outer)
    }

    fn truth(&mut self, condition: &'a Expr<'a>) -> Option<bool> {
        match self.judged(condition) {
            (value, true) if value.truth().is_some() => value.truth(),
            _ => {
                self.note_unknown();
                None
            }
        }
    }

    fn choose(&mut self, mut tag: &'a ast::Spanned<ast::IfCond<'a>>) {
        let mut possible: Vec<&'a [Stmt<'a>]> = Vec::new();
        let last = loop {
            self.at(tag);
            match self.truth(&tag.expr) {
                Some(true) => break &tag.true_body,
                Some(false) => {}
                None => possible.push(&tag.true_body),
            }
            match &tag.false_body[..] {
                [Stmt::IfCond(next)] => tag = next,
                _ => break &tag.false_body,
            }
        };
        if possible.is_empty() {
            return self.statements(last);
        }
        possible.push(last);
        let is_inline = |statement: &Stmt| match statement {
            Stmt::EmitRaw(text) => !text.raw.contains('\n'),
            other => matches!(other, Stmt::EmitExpr(_)),
        };
        // Branches within one line would run together into a value that none of them has.
        if self.output.is_inside_a_line() && possible.iter().all(|body| body.iter().all(is_inline)) {
            return self.print(&UNKNOWN.to_string(), false);
        }
        for body in possible {
            self.doubtfully(body);
        }
    }

    fn repeat(&mut self, tag: &'a ast::Spanned<ast::ForLoop<'a>>) -> Option<()> {
        self.at(tag);
        let (all, is_sure) = self.judged(&tag.iter);
        let (items, is_sure) = match all.items() {
            Some(items) if !tag.recursive && (is_sure || !items.is_empty()) => (items, is_sure),
            _ => (Rc::from([Value::Unknown]), false),
        };
        let doubts = self.scopes.doubts;
        let mut has_run = false;
        if !is_sure {
            self.note_unknown();
            self.scopes.doubts += 1;
        }
        for (index, item) in (0..).zip(items.iter()) {
            self.spend(1)?;
            self.scoped(self.scopes.current, |run| {
                if run.assign(&tag.target, item.clone(), is_sure).is_none() {
                    run.note_unknown();
                }
                let counters = Value::Loop { index, length: items.len() as i64 };
                run.scopes.set("loop", if tag.filter_expr.is_some() { Value::Unknown } else { counters }, is_sure);
                match tag.filter_expr.as_ref().map_or(Some(true), |condition| run.truth(condition)) {
                    Some(true) => {
                        has_run |= is_sure;
                        run.statements(&tag.body);
                    }
                    Some(false) => {}
                    None => run.doubtfully(&tag.body),
                }
            });
        }
        if !has_run {
            self.scoped(self.scopes.current, |run| run.statements(&tag.else_body));
        }
        self.scopes.doubts = doubts;
        Some(())
    }

    fn assign(&mut self, target: &'a Expr<'a>, value: Value, is_sure: bool) -> Option<()> {
        let several = match target {
            Expr::List(list) => &list.items,
            Expr::Tuple(tuple) => &tuple.items,
            _ => return variable(target).map(|name| self.scopes.set(name, value, is_sure)),
        };
        let items = if value.length() == Some(several.len()) { value.items() } else { None };
        for (at, target) in several.iter().enumerate() {
            self.assign(target, items.as_ref().map_or(Value::Unknown, |items| items[at].clone()), is_sure)?;
        }
        items.map(drop)
    }

    pub fn call_macro(&mut self, call: &'a ast::Call<'a>) -> Option<()> {
        let Name::Macro(definition, template, scope) = self.name_of(&call.expr)? else { return None };
        let parameters = definition.args.iter().map(variable).collect::<Option<Vec<_>>>()?;
        let before = self.guesses;
        let arguments = self.arguments(&call.args)?;
        if arguments.has_undefined() && !definition.defaults.is_empty() {
            self.note_unknown();
        }
        let arguments = arguments.bind(&parameters)?;
        let is_sure = self.guesses == before;
        self.inside(template, |run| {
            run.scoped(scope, |run| {
                let first_default = parameters.len().saturating_sub(definition.defaults.len());
                for (at, (name, given)) in parameters.iter().zip(arguments).enumerate() {
                    let (value, is_sure) = match given {
                        Value::Undefined if at >= first_default => run.judged(&definition.defaults[at - first_default]),
                        given => (given, is_sure),
                    };
                    run.scopes.set(name, value, is_sure);
                }
                run.statements(&definition.body);
            });
        });
        Some(())
    }
}
