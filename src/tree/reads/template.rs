//! A template's Jinja, taken apart into the lines that it prints, the conditions around them and its variables.

use std::collections::HashMap;

use super::expression::{Constants, Expression, Token, spelled, tokens};
use super::keys::spelled_keys;
use crate::tree::paths::{folder_of, template_path};
use crate::tree::text::{TagKind, UNKNOWN, tags};

/// Methods that change their object, and which a template calls for that.
const CHANGING_METHODS: [&str; 8] = ["update", "append", "extend", "insert", "pop", "remove", "setdefault", "merge"];

#[derive(Default)]
pub struct Jinja {
    /// In order. A line is here once for each macro that has a part of it.
    pub lines: Vec<PrintedLine>,
    pub controls: Vec<Control>,
    pub definitions: HashMap<String, Vec<Definition>>,
    /// Every branch at once, line for line, with `UNKNOWN` for each expression that is no constant.
    pub plain: String,
    /// A tag or a block is left open, or is closed twice.
    pub is_unbalanced: bool,
}

#[derive(Default)]
pub struct PrintedLine {
    pub number: usize,
    /// The macro or the `set` block that it is in, by the line of that.
    pub block: Option<usize>,
    /// The innermost condition or loop around each of its parts.
    pub controls: Vec<usize>,
    /// With its expressions in one spelling, and without statements.
    pub text: String,
    pub prints: Vec<Expression>,
    /// The templates that it includes.
    pub includes: Vec<String>,
}

/// A branch of an `if`, or a loop.
pub struct Control {
    pub line: usize,
    pub code: String,
    pub expression: Expression,
    /// The one around it. For an `elif` or an `else`, the branch before it.
    pub outer: Option<usize>,
}

pub struct Definition {
    pub line: usize,
    pub control: Option<usize>,
    pub meaning: Meaning,
}

pub enum Meaning {
    Value(Expression),
    /// A statement that changes the variable in place, at these keys of it.
    Change(Vec<String>, Expression),
    /// The variable of the loop that is this control.
    Turn(usize),
    /// A macro with its first line, or a `set` block.
    Block(String),
    YamlBlock,
    /// A variable of another template, or with no name, all of them.
    Import {
        path: String,
        name: Option<String>,
    },
    Data(String),
    Text(String),
}

impl Jinja {
    pub fn read(path: &str, text: &str) -> Self {
        JinjaReader::new(path).read(text)
    }

    /// Each expression that gives a variable a value or changes it, in no fixed order.
    pub fn assigned(&self) -> impl Iterator<Item = &Expression> {
        self.definitions.values().flatten().filter_map(|definition| match &definition.meaning {
            Meaning::Value(expression) | Meaning::Change(_, expression) => Some(expression),
            _ => None,
        })
    }
}

struct OpenBlock {
    /// As in `endif`.
    ending: String,
    control: Option<usize>,
    block: Option<usize>,
}

struct JinjaReader<'a> {
    path: &'a str,
    constants: Constants,
    open: Vec<OpenBlock>,
    control: Option<usize>,
    block: Option<usize>,
    jinja: Jinja,
}

impl<'a> JinjaReader<'a> {
    fn new(path: &'a str) -> Self {
        let folder = folder_of(path);
        let formula = folder.split('/').next().unwrap_or_default();
        let dotted = folder.replace('/', ".");
        let own_place = [("tpldir", folder), ("slspath", folder), ("tplroot", formula), ("slsdotpath", &dotted)];
        let constants = own_place.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        Self { path, constants, open: Vec::new(), control: None, block: None, jinja: Jinja::default() }
    }

    fn read(mut self, text: &str) -> Jinja {
        let mut was_raw = false;
        let mut line = 1;
        for tag in tags(text) {
            match tag.kind {
                TagKind::Text => self.text(line, tag.source, was_raw),
                TagKind::Expression => self.print(line, &tokens(tag.code())),
                TagKind::Statement => self.statement(line, &tokens(tag.code())),
                TagKind::Comment => {}
            }
            if tag.kind != TagKind::Text {
                self.jinja.plain.extend(tag.source.matches('\n'));
            }
            line += tag.source.matches('\n').count();
            was_raw = tag.kind == TagKind::Statement && tag.code() == "raw";
        }
        self.jinja.is_unbalanced |= !self.open.is_empty();
        self.jinja.lines.retain(|line| !line.text.trim().is_empty());
        self.jinja
    }

    fn text(&mut self, line: usize, text: &str, is_raw: bool) {
        self.jinja.is_unbalanced |= !is_raw && ["{{", "{%", "{#"].iter().any(|start| text.starts_with(start));
        self.jinja.plain.push_str(text);
        for (number, part) in (line..).zip(text.split('\n')) {
            self.add_to_line(number, part);
        }
    }

    fn add_to_line(&mut self, number: usize, text: &str) -> &mut PrintedLine {
        let lines = &mut self.jinja.lines;
        if lines.last().is_none_or(|last| (last.number, last.block) != (number, self.block)) {
            lines.push(PrintedLine { number, block: self.block, ..PrintedLine::default() });
        }
        let last = lines.len() - 1;
        let line = &mut lines[last];
        line.text.push_str(text);
        if !text.trim().is_empty() && line.controls.last().copied() != self.control {
            line.controls.extend(self.control);
        }
        line
    }

    fn print(&mut self, line: usize, code: &[Token]) {
        let text = spelled(code, &self.constants);
        self.jinja.plain.push_str(if text.contains('\n') { "\u{fffc}" } else { &text });
        let expression = Expression::parse(code, &self.constants);
        self.add_to_line(line, &format!("{{{{ {}}}}}", expression.whole_code())).prints.push(expression);
    }

    fn define(&mut self, name: &str, line: usize, meaning: Meaning) {
        let definition = Definition { line, control: self.control, meaning };
        self.jinja.definitions.entry(name.to_owned()).or_default().push(definition);
    }

    fn begin(&mut self, keyword: &str) {
        self.open.push(OpenBlock { ending: format!("end{keyword}"), control: self.control, block: self.block });
    }

    fn add_control(&mut self, line: usize, keyword: &str, code: &[Token]) -> usize {
        let expression = Expression::parse(code, &self.constants);
        let code = format!("{{% {keyword} {}%}}", expression.whole_code());
        self.jinja.controls.push(Control { line, code, expression, outer: self.control });
        *self.control.insert(self.jinja.controls.len() - 1)
    }

    fn statement(&mut self, line: usize, code: &[Token]) {
        let [Token::Name(keyword), rest @ ..] = code else { return };
        let (before_as, after_as) = split_at(rest, &Token::Name("as"));
        match *keyword {
            "if" | "filter" | "call" | "with" => {
                self.begin(keyword);
                self.add_control(line, keyword, rest);
            }
            "elif" | "else" => {
                self.jinja.is_unbalanced |= self.open.is_empty();
                self.add_control(line, keyword, rest);
            }
            "for" => {
                let (targets, collection) = split_at(rest, &Token::Name("in"));
                self.begin(keyword);
                let control = self.add_control(line, keyword, collection);
                for name in names(targets) {
                    self.define(name, line, Meaning::Turn(control));
                }
            }
            "set" if rest.contains(&Token::Sign("=")) => self.assignment(line, rest),
            "do" => self.change_in_place(line, rest),
            "set" | "macro" | "load_yaml" | "load_json" | "load_text" => {
                let is_load = keyword.starts_with("load");
                let heading = format!("{{% {keyword} {}%}}", Expression::parse(rest, &self.constants).whole_code());
                let meaning = if *keyword == "load_yaml" { Meaning::YamlBlock } else { Meaning::Block(heading) };
                self.define(names(if is_load { after_as } else { rest }).next().unwrap_or_default(), line, meaning);
                self.begin(if is_load { "load" } else { keyword });
                self.block = Some(line);
            }
            "import" | "import_yaml" | "import_json" | "import_text" => {
                let path = self.template(before_as);
                let meaning = match *keyword {
                    "import" => Meaning::Import { path, name: None },
                    "import_text" => Meaning::Text(path),
                    _ => Meaning::Data(path),
                };
                self.define(names(after_as).next().unwrap_or_default(), line, meaning);
            }
            "from" => {
                let (file, imported) = split_at(rest, &Token::Name("import"));
                for item in without_options(imported).split(|token| *token == Token::Sign(",")) {
                    let (Some(name), Some(alias)) = (names(item).next(), names(item).last()) else { continue };
                    self.define(alias, line, Meaning::Import { path: self.template(file), name: Some(name.into()) });
                }
            }
            "include" | "extends" => {
                let path = self.template(without_options(rest));
                self.add_to_line(line, &format!("{{% {keyword} '{path}' %}}")).includes.push(path);
            }
            "raw" | "block" | "autoescape" => self.begin(keyword),
            _ if keyword.starts_with("end") => match self.open.pop() {
                Some(open) => {
                    self.jinja.is_unbalanced |= open.ending != *keyword;
                    self.control = open.control;
                    self.block = open.block;
                }
                None => self.jinja.is_unbalanced = true,
            },
            // What `break` or an unknown tag does is not followed, but a change of it counts.
            _ => {
                let expression = Expression::parse(rest, &self.constants);
                self.add_to_line(line, &format!("{{% {keyword} {}%}}", expression.whole_code()))
                    .prints
                    .push(expression);
            }
        }
    }

    fn template(&self, code: &[Token]) -> String {
        template_path(self.path, &spelled(code, &self.constants)).unwrap_or_default()
    }

    fn assignment(&mut self, line: usize, code: &[Token]) {
        let (targets, value) = split_at(code, &Token::Sign("="));
        let expression = Expression::parse(value, &self.constants);
        if let [Token::Name(namespace), Token::Sign("."), Token::Name(key)] = targets {
            return self.define(namespace, line, Meaning::Change(vec![(*key).to_owned()], expression));
        }
        let text = spelled(value, &self.constants);
        for name in names(targets) {
            let is_only_value = self.control.is_none() && !self.jinja.definitions.contains_key(name);
            if is_only_value && targets.len() == 1 && !text.contains(UNKNOWN) {
                self.constants.insert(name.to_owned(), text.clone());
            } else if name != "tplroot" {
                self.constants.remove(name);
            }
            self.define(name, line, Meaning::Value(expression.clone()));
        }
        let is_changing = |token: &Token| match token {
            Token::Name(name) => CHANGING_METHODS.contains(name),
            token => *token == Token::Text("defaults.merge"),
        };
        if value.iter().any(is_changing) {
            self.change_in_place(line, value);
        }
    }

    /// As `do a.b.update(…)` and `do salt['defaults.merge'](a.b, …)` change `a`.
    fn change_in_place(&mut self, line: usize, code: &[Token]) {
        let mut expression = Expression::parse(code, &self.constants);
        let Some(at) = expression.uses.iter().position(|used| used.variable().is_some()) else { return };
        let changed = expression.uses.remove(at);
        expression.is_update = true;
        let name = changed.variable().unwrap_or_default();
        self.define(name, line, Meaning::Change(spelled_keys(&changed.path).map(String::from).collect(), expression));
    }
}

/// What stands before the first `mark`, and what stands after it.
fn split_at<'a, 'b>(code: &'a [Token<'b>], mark: &Token) -> (&'a [Token<'b>], &'a [Token<'b>]) {
    match code.iter().position(|token| token == mark) {
        Some(at) => (&code[..at], &code[at + 1..]),
        None => (code, &[]),
    }
}

/// Without `with context` or `ignore missing`.
fn without_options<'a, 'b>(code: &'a [Token<'b>]) -> &'a [Token<'b>] {
    let is_option = |token: &Token| matches!(token, Token::Name("with" | "without" | "ignore"));
    code.split(is_option).next().unwrap_or_default()
}

fn names<'a>(code: &[Token<'a>]) -> impl Iterator<Item = &'a str> {
    code.iter().filter_map(|token| if let Token::Name(name) = token { Some(*name) } else { None })
}
