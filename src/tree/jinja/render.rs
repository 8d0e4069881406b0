//! Carries out a template's statements.

use std::collections::HashMap;
use std::rc::Rc;

use minijinja::Value;

use super::blocks::{Clause, TemplatePart, blocks};
use super::expressions::{Evaluator, as_call, as_keyword, split_first, split_outside};
use super::output::{LineSource, Rendering};
use super::salt_functions::{MinionFacts, globals};
use super::scopes::{JinjaName, JinjaScopes, Macro};
use super::values::{from_salt, from_yaml, is_unknown, merged, printed, unknown};
use crate::salt;
use crate::tree::files::{LARGEST_TEXT, TreeFile, TreeFiles};
use crate::tree::references::{folder_of, template_path};
use crate::tree::text::UNKNOWN;

const DEEPEST_CALL: usize = 12;
/// Past this many tags in one file, the rest of its expressions are unknown, so each loop runs only once more.
const MOST_STEPS: usize = 50_000;
const GIVEN_BY_SALT: [&str; 4] = ["salt", "grains", "pillar", "opts"];

/// Renders the files of one tree for one minion.
pub struct Renderer {
    evaluator: Evaluator,
    globals: JinjaScopes,
}

impl Renderer {
    pub fn new(facts: &MinionFacts) -> Self {
        let mut scopes = JinjaScopes::default();
        scopes.open();
        globals(facts).into_iter().for_each(|(name, value)| scopes.set(name, value));
        Self { evaluator: Evaluator::new(), globals: scopes }
    }

    /// `defaults` is a map of further variables. `None` where the file names a renderer other than Jinja and YAML.
    pub fn render(&self, files: &TreeFiles, file: &TreeFile, defaults: salt::Value) -> Option<Rendering> {
        let pipeline = file.text.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or("jinja|yaml");
        if !pipeline.contains("yaml") && !pipeline.contains("json") {
            return None;
        }
        let mut scopes = self.globals.clone();
        scopes.open();
        let sls = file.path.trim_end_matches(".sls").trim_end_matches("/init").replace('/', ".");
        let folder = folder_of(&file.path);
        let own = [("sls", &*sls), ("saltenv", &files.environment), ("slspath", folder)];
        own.into_iter().for_each(|(name, value)| scopes.set(name, value.into()));
        scopes.set("slsdotpath", folder.replace('/', ".").into());
        name_file(&mut scopes, &file.path);
        defaults.entries().for_each(|(name, value)| scopes.set(&name.text(), from_salt(value)));
        let mut run = RenderRun {
            evaluator: &self.evaluator,
            files,
            given: scopes.clone(),
            scopes,
            output: Rendering::default(),
            path: file.path.as_str().into(),
            is_certain: true,
            depth: 0,
            steps: 0,
        };
        run.scopes.open();
        if pipeline.contains("jinja") {
            run.parts(&blocks(&file.text));
        } else {
            run.print(&file.text, 1, true);
        }
        Some(run.output)
    }
}

fn name_file(scopes: &mut JinjaScopes, path: &str) {
    let folder = folder_of(path);
    scopes.set("tplfile", path.into());
    scopes.set("tpldir", if folder.is_empty() { "." } else { folder }.into());
    scopes.set("tpldot", folder.replace('/', ".").into());
    scopes.set("tplroot", folder.split('/').next().unwrap_or_default().into());
}

struct RenderRun<'a> {
    evaluator: &'a Evaluator,
    files: &'a TreeFiles,
    /// What Salt gave the template, which is all that a file imported without context sees.
    given: JinjaScopes,
    scopes: JinjaScopes,
    output: Rendering,
    path: Rc<str>,
    is_certain: bool,
    depth: usize,
    steps: usize,
}

impl RenderRun<'_> {
    fn print(&mut self, text: &str, line: usize, is_own_text: bool) {
        if (self.output.text.len() as u64) < LARGEST_TEXT {
            let source = LineSource { path: self.path.clone(), line, is_certain: self.is_certain };
            self.output.push(text, source, is_own_text);
        }
    }

    fn parts(&mut self, parts: &[TemplatePart]) {
        for part in parts {
            self.steps += 1;
            match part {
                TemplatePart::Text { text, line } => self.print(text, *line, true),
                TemplatePart::Expression { code, line } if !self.call_macro(code) => {
                    let text = printed(&self.value(code));
                    self.print(&text, *line, false);
                }
                TemplatePart::Expression { .. } => {}
                TemplatePart::Statement(clauses) => self.statement(clauses),
            }
        }
    }

    fn statement(&mut self, clauses: &[Clause]) {
        let [first @ Clause { keyword, code, body, line }, ..] = clauses else { return };
        let alias =
            || code.rsplit_once("as ").map_or("", |(_, name)| name.split_whitespace().next().unwrap_or_default());
        match keyword.as_str() {
            "if" => self.choose(clauses),
            "for" => self.repeat(first, clauses.get(1)),
            "set" => {
                let (names, value) = match split_first(code, "=") {
                    Some((names, code)) => (names, self.value(code)),
                    None => (code.as_str(), self.captured(|run| run.parts(body)).into()),
                };
                self.assign(names, value);
            }
            "do" => self.perform(code),
            "with" => {
                self.scopes.open();
                for (name, code) in split_outside(code, ",").into_iter().filter_map(as_keyword) {
                    let value = self.value(code);
                    self.scopes.set(name, value);
                }
                self.parts(body);
                self.scopes.close();
            }
            "macro" => {
                let Some((name, parameters)) = as_call(code) else { return };
                let parameters = parameters.into_iter().map(String::from).collect();
                let defined =
                    Macro { parameters, body: body.clone(), path: self.path.clone(), around: self.scopes.clone() };
                self.scopes.define(name, JinjaName::Macro(Rc::new(defined)));
            }
            "load_yaml" | "load_json" | "load_text" => {
                let text = self.captured(|run| run.parts(body));
                self.scopes.set(alias(), if keyword == "load_text" { text.into() } else { from_yaml(&text) });
            }
            "import_yaml" | "import_json" | "import_text" => {
                let text = self.import(code, " as ").map(|(text, _)| text);
                let read = |text: String| if keyword == "import_text" { text.into() } else { from_yaml(&text) };
                self.scopes.set(alias(), text.map_or_else(unknown, read));
            }
            "import" => self.import_whole(code, alias()),
            "from" => self.import_names(code),
            "include" => self.include(code, *line),
            "raw" | "block" | "filter" => self.parts(body),
            "call" => self.doubtfully(|run| run.parts(body)),
            // We do not leave the loop, so the rest of it may not happen.
            "break" | "continue" => self.is_certain = false,
            _ => {}
        }
    }

    fn value(&mut self, code: &str) -> Value {
        if self.steps > MOST_STEPS {
            return unknown();
        }
        let (head, filters) = split_first(code, "|").unwrap_or((code, "string"));
        if self.macro_of(head).is_some() {
            let text = self.captured(|run| _ = run.call_macro(head));
            let variable =
                |name: &str| if name == "output" { Some(text.as_str().into()) } else { self.scopes.value(name) };
            return self.evaluator.value(&format!("output | {filters}"), variable);
        }
        if self.change(code) {
            return ().into();
        }
        self.evaluator.value(code, |name| self.scopes.value(name))
    }

    /// `None` where it is unknown. One known side can decide an `and` or an `or`.
    fn truth(&mut self, code: &str) -> Option<bool> {
        let value = self.value(code);
        if !is_unknown(&value) && !value.as_str().is_some_and(|text| text.contains(UNKNOWN)) {
            return Some(value.is_true());
        }
        let sides = |word| Some(split_outside(code, word)).filter(|sides| sides.len() > 1);
        let (sides, deciding) = sides(" or ").map(|it| (it, true)).or(sides(" and ").map(|it| (it, false)))?;
        let truths: Vec<_> = sides.into_iter().map(|side| self.truth(side)).collect();
        truths.contains(&Some(deciding)).then_some(deciding)
    }

    /// Runs something that may not happen.
    fn doubtfully(&mut self, work: impl FnOnce(&mut Self)) {
        let (mut before, was_certain) = (self.scopes.clone(), std::mem::replace(&mut self.is_certain, false));
        work(self);
        before.doubt_changes_in(&self.scopes);
        (self.scopes, self.is_certain) = (before, was_certain);
    }

    /// The output of `work`. It is unknown as a whole if any line of it is in doubt.
    fn captured(&mut self, work: impl FnOnce(&mut Self)) -> String {
        let (outer, was_certain) = (std::mem::take(&mut self.output), std::mem::replace(&mut self.is_certain, true));
        work(self);
        self.is_certain = was_certain;
        let inner = std::mem::replace(&mut self.output, outer);
        let is_certain =
            (1..=inner.text.lines().count()).filter_map(|line| inner.source_of(line)).all(|it| it.is_certain);
        if is_certain { inner.text } else { UNKNOWN.to_string() }
    }

    fn choose(&mut self, clauses: &[Clause]) {
        let mut possible = Vec::new();
        for clause in clauses {
            match if clause.keyword == "else" { Some(true) } else { self.truth(&clause.code) } {
                Some(false) => {}
                Some(true) if possible.is_empty() => return self.parts(&clause.body),
                Some(true) => {
                    possible.push(clause);
                    break;
                }
                None => possible.push(clause),
            }
        }
        let is_inline = |clause: &&Clause| {
            clause.body.iter().all(|part| match part {
                TemplatePart::Text { text, .. } => !text.contains('\n'),
                TemplatePart::Expression { .. } => true,
                TemplatePart::Statement(_) => false,
            })
        };
        // Branches within one line would run together into a value that none of them has.
        if let Some(first) =
            possible.first().filter(|_| self.output.is_inside_a_line() && possible.iter().all(is_inline))
        {
            return self.print(&UNKNOWN.to_string(), first.line, false);
        }
        for clause in possible {
            self.doubtfully(|run| run.parts(&clause.body));
        }
    }

    fn repeat(&mut self, clause: &Clause, otherwise: Option<&Clause>) {
        let Some((names, rest)) = split_first(&clause.code, " in ") else { return };
        let (items, condition) = split_first(rest, " if ").unwrap_or((rest, "true"));
        let items = self.value(items);
        let round = |run: &mut Self, item: Value, counters: Value| {
            let was_certain = run.is_certain;
            run.scopes.open();
            run.assign(names, item);
            run.scopes.set("loop", counters);
            match run.truth(condition) {
                Some(true) => run.parts(&clause.body),
                Some(false) => {}
                None => run.doubtfully(|run| run.parts(&clause.body)),
            }
            run.scopes.close();
            run.is_certain = was_certain;
        };
        let Some(items) = items.try_iter().ok().filter(|_| !is_unknown(&items)).map(Vec::from_iter) else {
            return self.doubtfully(|run| round(run, unknown(), unknown()));
        };
        for (at, item) in items.iter().enumerate() {
            if self.steps > MOST_STEPS {
                return self.doubtfully(|run| round(run, unknown(), unknown()));
            }
            self.steps += 1;
            let counts =
                [("index0", at), ("index", at + 1), ("length", items.len())].map(|(key, it)| (key, Value::from(it)));
            let ends = [("first", at == 0), ("last", at + 1 == items.len())].map(|(key, it)| (key, Value::from(it)));
            let counters =
                if condition == "true" { Value::from_pairs(counts.into_iter().chain(ends)) } else { unknown() };
            round(self, item.clone(), counters);
        }
        if let Some(otherwise) = otherwise.filter(|_| items.is_empty()) {
            self.parts(&otherwise.body);
        }
    }

    /// `names` is one name, several to unpack into, or a namespace's attribute.
    fn assign(&mut self, names: &str, value: Value) {
        let several = split_outside(names.trim_matches(['(', ')']), ",");
        if several.len() > 1 {
            for (at, name) in several.into_iter().enumerate() {
                let item = value.get_item_by_index(at).ok().filter(|item| !item.is_undefined());
                self.assign(name, item.unwrap_or_else(unknown));
            }
        } else if let Some((space, key)) = names.split_once('.') {
            let before = self.scopes.value(space).filter(|before| !is_unknown(before));
            let after = before.map(|before| merged(&before, &Value::from_pairs([(key, value)]), false));
            self.scopes.change(space, after.unwrap_or_else(unknown));
        } else {
            self.scopes.set(names.trim(), value);
        }
    }

    /// A `do` of anything but a method that we know may have changed any variable that it names.
    fn perform(&mut self, code: &str) {
        if !self.change(code) {
            let names = self.evaluator.variables_of(code).into_iter().filter(|name| !GIVEN_BY_SALT.contains(&&**name));
            for name in names {
                if self.scopes.value(&name).is_some_and(|value| value.as_object().is_some()) {
                    self.scopes.change(&name, unknown());
                }
            }
        }
    }

    /// Carries out `items.append(x)` and its like, and says whether the code was one of them.
    fn change(&mut self, code: &str) -> bool {
        let Some((callee, arguments)) = as_call(code) else { return false };
        let Some((owner, method @ ("update" | "append" | "extend" | "insert" | "remove" | "__setitem__"))) =
            callee.rsplit_once('.')
        else {
            return false;
        };
        let name = owner.split(['.', '[']).next().unwrap_or_default();
        if name == "salt" {
            return false;
        }
        let before = self.scopes.value(name).filter(|before| name == owner && !is_unknown(before));
        let argument = Some(self.value(&arguments.join(", "))).filter(|argument| !is_unknown(argument));
        let after = before.zip(argument).and_then(|(before, argument)| match method {
            "update" => Some(merged(&before, &argument, false)),
            "append" => Some(before.try_iter().ok()?.chain([argument]).collect()),
            "extend" => Some(before.try_iter().ok()?.chain(argument.try_iter().ok()?).collect()),
            _ => None,
        });
        self.scopes.change(name, after.unwrap_or_else(unknown));
        true
    }

    fn macro_of<'c>(&self, code: &'c str) -> Option<(Rc<Macro>, Vec<&'c str>)> {
        let (name, arguments) = as_call(code).filter(|_| self.depth < DEEPEST_CALL && self.steps < MOST_STEPS)?;
        if let JinjaName::Macro(called) = self.scopes.get(name)? { Some((called.clone(), arguments)) } else { None }
    }

    /// Says whether the code was the call of a macro.
    fn call_macro(&mut self, code: &str) -> bool {
        let Some((called, arguments)) = self.macro_of(code) else { return false };
        let mut given: HashMap<&str, Value> = HashMap::new();
        let parameters = called.parameters.iter().map(|it| as_keyword(it).unwrap_or((it, "")));
        let mut positions = parameters.clone().map(|(name, _)| name);
        for argument in arguments {
            let (name, code) = as_keyword(argument).unwrap_or_else(|| (positions.next().unwrap_or_default(), argument));
            given.insert(name, self.value(code));
        }
        self.inside(called.path.clone(), called.around.clone(), |run| {
            for (name, default) in parameters {
                let value = given.remove(name).unwrap_or_else(|| run.value(default));
                run.scopes.set(name, value);
            }
            run.parts(&called.body);
        });
        true
    }

    /// Runs `work` in another file, and returns the names that it defined.
    fn inside(
        &mut self,
        path: Rc<str>,
        scopes: JinjaScopes,
        work: impl FnOnce(&mut Self),
    ) -> HashMap<String, JinjaName> {
        let outer = (std::mem::replace(&mut self.path, path), std::mem::replace(&mut self.scopes, scopes));
        self.depth += 1;
        self.scopes.open();
        work(self);
        let defined = self.scopes.close();
        self.depth -= 1;
        (self.path, self.scopes) = outer;
        defined
    }

    fn file(&mut self, name: &str) -> Option<TreeFile> {
        let name = self.value(name);
        self.files.read(&template_path(&self.path, name.as_str().filter(|_| self.depth < DEEPEST_CALL)?)?)
    }

    /// The output and the names of the file that stands before `separator` in an import.
    fn import(&mut self, code: &str, separator: &str) -> Option<(String, HashMap<String, JinjaName>)> {
        let file = self.file(split_first(code, separator)?.0)?;
        let mut scopes = self.scopes.clone();
        if !code.ends_with("with context") {
            scopes = self.given.clone();
            name_file(&mut scopes, &file.path);
        }
        let mut defined = HashMap::new();
        let text = self.captured(|run| {
            defined = run.inside(file.path.as_str().into(), scopes, |run| run.parts(&blocks(&file.text)));
        });
        Some((text, defined))
    }

    fn import_whole(&mut self, code: &str, alias: &str) {
        let Some((_, defined)) = self.import(code, " as ") else { return self.scopes.set(alias, unknown()) };
        let mut values = Vec::new();
        for (name, meaning) in defined {
            match meaning {
                JinjaName::Value(value) => values.push((name, value)),
                meaning => self.scopes.define(&format!("{alias}.{name}"), meaning),
            }
        }
        self.scopes.set(alias, Value::from_pairs(values));
    }

    fn import_names(&mut self, code: &str) {
        let Some((_, names)) = split_first(code, " import ") else { return };
        let defined = self.import(code, " import ").map(|(_, defined)| defined).unwrap_or_default();
        for name in names.trim_end_matches("with context").trim_end_matches("without context").split(',') {
            let (name, alias) = name.split_once(" as ").unwrap_or((name, name));
            self.scopes.define(alias.trim(), defined.get(name.trim()).cloned().unwrap_or(JinjaName::Value(unknown())));
        }
    }

    fn include(&mut self, code: &str, line: usize) {
        let name = code.trim_end_matches("with context").trim_end_matches("without context").trim_end();
        let required = name.strip_suffix("ignore missing");
        match self.file(required.unwrap_or(name)) {
            Some(file) => {
                self.inside(file.path.as_str().into(), self.scopes.clone(), |run| run.parts(&blocks(&file.text)));
            }
            None if required.is_some_and(|name| !is_unknown(&self.value(name))) => {}
            None => self.print(&UNKNOWN.to_string(), line, false),
        }
    }
}
