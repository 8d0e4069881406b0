//! The variables, grains and pillar keys that one piece of Jinja code uses.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use regex::Regex;

use super::keys::{FactKind, Step};
use crate::tree::text::UNKNOWN;

const KEYWORDS: [&str; 17] = [
    "and",
    "or",
    "not",
    "in",
    "is",
    "if",
    "else",
    "true",
    "false",
    "none",
    "True",
    "False",
    "None",
    "loop",
    "recursive",
    "with",
    "context",
];
/// After these filters and methods, a value still has its keys.
const KEEPING_KEYS: [&str; 15] = [
    "default",
    "d",
    "json",
    "tojson",
    "yaml",
    "load_yaml",
    "load_json",
    "safe",
    "indent",
    "items",
    "values",
    "iteritems",
    "dictsort",
    "sort",
    "copy",
];
/// These functions of Salt's give an answer that depends on their arguments alone.
const PURE_FUNCTIONS: [&str; 9] = [
    "defaults.merge",
    "defaults.deepcopy",
    "defaults.update",
    "slsutil.merge",
    "slsutil.update",
    "slsutil.serialize",
    "file.dirname",
    "file.basename",
    "file.join",
];
/// These filters give another answer from one run to the next, or look at the machine.
const CHANGING_FILTERS: [&str; 13] = [
    "random",
    "random_hash",
    "rand_str",
    "random_str",
    "random_sample",
    "random_shuffle",
    "strftime",
    "date_format",
    "http_query",
    "dns_check",
    "which",
    "list_files",
    "file_hashsum",
];
const DEEPEST_PATH: usize = 12;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Token<'a> {
    Name(&'a str),
    /// A string, without its quotes.
    Text(&'a str),
    Sign(&'a str),
}

/// The variables of a file whose text is known without running it, such as `tplroot`.
pub type Constants = HashMap<String, String>;

pub fn tokens(code: &str) -> Vec<Token<'_>> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s)"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[A-Za-z0-9_]+|[=!<>]=|[^ \t\r\n]"#).expect("it is valid")
    });
    let mut tokens = Vec::new();
    for found in TOKEN.find_iter(code) {
        let text = found.as_str();
        tokens.push(if text.len() > 1 && text.starts_with(['"', '\'']) {
            Token::Text(&text[1..text.len() - 1])
        } else if text.starts_with(|letter: char| letter.is_ascii_alphabetic() || letter == '_') {
            Token::Name(text)
        } else {
            Token::Sign(text)
        });
    }
    tokens
}

/// The text that the first argument in `tokens` gives, with `UNKNOWN` for each part that is no constant.
pub fn spelled(tokens: &[Token], constants: &Constants) -> String {
    let mut text = String::new();
    let mut start = 0;
    let mut depth = 0_usize;
    for (at, token) in tokens.iter().chain([&Token::Sign(",")]).enumerate() {
        let is_last = matches!(token, Token::Sign("," | ")" | "]")) && depth == 0 || at == tokens.len();
        match token {
            _ if is_last => {}
            Token::Sign("~" | "+") if depth == 0 => {}
            Token::Sign("(" | "[" | "{") => {
                depth += 1;
                continue;
            }
            Token::Sign(")" | "]" | "}") => {
                depth = depth.saturating_sub(1);
                continue;
            }
            _ => continue,
        }
        match &tokens[start..at] {
            [Token::Text(part)] => text.push_str(part),
            [Token::Text(form), Token::Sign("%"), ..] | [Token::Text(form), _, Token::Name("format"), ..] => {
                text.push_str(form.split(['%', '{']).next().unwrap_or_default());
                text.push(UNKNOWN);
            }
            [Token::Name(name)] if let Some(value) = constants.get(*name) => text.push_str(value),
            _ if text.ends_with(UNKNOWN) => {}
            _ => text.push(UNKNOWN),
        }
        if is_last {
            break;
        }
        start = at + 1;
    }
    text
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Holder {
    Variable(String),
    Facts(FactKind),
}

/// One reach into a variable, the grains or the pillar.
#[derive(Debug, Clone)]
pub struct Use {
    pub holder: Holder,
    pub path: Vec<Step>,
    /// The keys of the dictionary literals that it stands in.
    pub under: Vec<String>,
    /// What is taken from the expression's value is taken from this, further down its path.
    pub keeps_keys: bool,
    /// It is through `config.get`.
    pub is_setting: bool,
}

impl Use {
    pub fn variable(&self) -> Option<&str> {
        if let Holder::Variable(name) = &self.holder { Some(name) } else { None }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Expression {
    pub uses: Vec<Use>,
    /// Its code in one spelling, split by the keys of its dictionary literals. The empty path has the rest.
    pub code: BTreeMap<Vec<String>, String>,
    pub strings: Vec<String>,
    /// A function or a filter whose answer is not in the trees, the grains or the pillar.
    pub outside_call: Option<String>,
    /// It changes a variable in place, so the keys of its dictionaries are that variable's own, and no layers.
    pub is_update: bool,
}

impl Expression {
    pub fn parse(tokens: &[Token], constants: &Constants) -> Self {
        let mut parser = Parser { tokens, constants, closers: closers(tokens), found: Self::default() };
        // For each open bracket, whether it is a dictionary and has had its key.
        let mut open: Vec<(bool, bool)> = Vec::new();
        let mut under: Vec<String> = Vec::new();
        for (at, token) in tokens.iter().enumerate() {
            let is_key = open.last() == Some(&(true, false)) && tokens.get(at + 1) == Some(&Token::Sign(":"));
            match (token, open.last_mut()) {
                (Token::Text(key), Some((_, has_key))) if is_key && under.len() < DEEPEST_PATH => {
                    *has_key = true;
                    under.push((*key).to_owned());
                }
                (Token::Sign("," | "}" | ")" | "]"), Some((_, has_key @ true))) => {
                    *has_key = false;
                    under.pop();
                }
                _ => {}
            }
            match token {
                Token::Sign(sign @ ("{" | "(" | "[")) => open.push((*sign == "{", false)),
                Token::Sign("}" | ")" | "]") => drop(open.pop()),
                Token::Text(text) => parser.found.strings.push((*text).to_owned()),
                Token::Name(name) => parser.name(at, name, &under),
                Token::Sign(_) => {}
            }
            let code = parser.found.code.entry(under.clone()).or_default();
            match token {
                Token::Sign(",") => {}
                Token::Text(text) => code.extend(["'", text, "' "]),
                Token::Name(text) | Token::Sign(text) => code.extend([text, " "]),
            }
        }
        parser.found
    }

    pub fn whole_code(&self) -> String {
        self.code.values().map(String::as_str).collect()
    }
}

/// Where each bracket closes, by where it opens.
fn closers(tokens: &[Token]) -> HashMap<usize, usize> {
    let mut closers = HashMap::new();
    let mut open = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        match token {
            Token::Sign("(" | "[" | "{") => open.push(at),
            Token::Sign(")" | "]" | "}") => closers.extend(open.pop().map(|start| (start, at))),
            _ => {}
        }
    }
    closers
}

struct Parser<'a> {
    tokens: &'a [Token<'a>],
    constants: &'a Constants,
    closers: HashMap<usize, usize>,
    found: Expression,
}

impl Parser<'_> {
    fn rest(&self, at: usize) -> &[Token<'_>] {
        self.tokens.get(at..).unwrap_or_default()
    }

    fn after_bracket(&self, at: usize) -> usize {
        self.closers.get(&at).map_or(self.tokens.len(), |end| end + 1)
    }

    fn name(&mut self, at: usize, name: &str, under: &[String]) {
        let before = at.checked_sub(1).map(|before| &self.tokens[before]);
        if before == Some(&Token::Sign("|")) && CHANGING_FILTERS.contains(&name) {
            self.found.outside_call = Some(format!("the filter {name}"));
        }
        let is_keyword_argument = self.rest(at + 1).first() == Some(&Token::Sign("="));
        if matches!(before, Some(Token::Sign("." | "|") | Token::Name("is"))) || is_keyword_argument {
            return;
        }
        let holder = match name {
            _ if KEYWORDS.contains(&name) => return,
            "salt" => return self.salt_call(at + 1, under),
            "opts" => return self.found.outside_call = Some("the minion's config".to_owned()),
            "pillar" => Holder::Facts(FactKind::Pillar),
            "grains" => Holder::Facts(FactKind::Grain),
            _ => Holder::Variable(name.to_owned()),
        };
        self.add_use(holder, Vec::new(), at + 1, under);
    }

    /// `at` is where the attributes and indexes begin that lead on from `path`.
    fn add_use(&mut self, holder: Holder, mut path: Vec<Step>, mut at: usize, under: &[String]) {
        let keeps_keys = loop {
            match self.rest(at) {
                _ if path.len() > DEEPEST_PATH => break false,
                [Token::Sign("."), Token::Name("get"), Token::Sign("("), key @ ..]
                | [Token::Sign("|"), Token::Name("traverse"), Token::Sign("("), key @ ..] => {
                    path.extend(steps_of(&spelled(key, self.constants)));
                    at = self.after_bracket(at + 2);
                }
                [Token::Sign("." | "|"), Token::Name(name), Token::Sign("("), ..] if KEEPING_KEYS.contains(name) => {
                    at = self.after_bracket(at + 2);
                }
                [Token::Sign("|"), Token::Name(name), ..] if KEEPING_KEYS.contains(name) => at += 2,
                [Token::Sign("."), Token::Name(name), Token::Sign("("), ..] => {
                    // It may be a macro of a file that was imported whole.
                    if path.is_empty() && matches!(holder, Holder::Variable(_)) && !is_method(name) {
                        path.push(Step::of(name));
                    }
                    break *name == "update";
                }
                [Token::Sign("."), Token::Name(name), ..] => {
                    path.push(Step::of(name));
                    at += 2;
                }
                [Token::Sign("["), key @ (Token::Text(_) | Token::Name(_)), ..] if *key != Token::Name("loop") => {
                    path.extend(steps_of(&spelled(self.rest(at + 1), self.constants)));
                    at = self.after_bracket(at);
                }
                [Token::Sign("[" | "." | "|"), ..] => break false,
                _ => break true,
            }
        };
        self.found.uses.push(Use { holder, path, under: under.to_vec(), keeps_keys, is_setting: false });
    }

    /// `salt['pillar.get'](…)` and `salt.pillar.get(…)` are one.
    fn salt_call(&mut self, at: usize, under: &[String]) {
        let (function, bracket) = match self.rest(at) {
            [Token::Sign("["), Token::Text(function), Token::Sign("]"), ..] => ((*function).to_owned(), at + 3),
            [Token::Sign("."), Token::Name(module), _, Token::Name(name), ..] => (format!("{module}.{name}"), at + 4),
            _ => ("a function of Salt's".to_owned(), at),
        };
        let end = self.after_bracket(bracket);
        let arguments = self.tokens.get(bracket + 1..end).unwrap_or_default();
        let named = |wanted: &'static str| {
            let at = arguments.windows(2).position(|pair| pair == [Token::Name(wanted), Token::Sign("=")])?;
            Some(spelled(&arguments[at + 2..], self.constants))
        };
        let first = named("key").unwrap_or_else(|| spelled(arguments, self.constants));
        let kinds: &[FactKind] = match function.as_str() {
            "pillar.get" | "pillar.fetch" => &[FactKind::Pillar],
            "grains.get" | "grains.fetch" => &[FactKind::Grain],
            "config.get" | "config.option" => &[FactKind::Pillar, FactKind::Grain],
            "grains.filter_by" | "pillar.filter_by" => {
                let kind = if function.starts_with("grains") { FactKind::Grain } else { FactKind::Pillar };
                let key = named(kind.name()).or_else(|| self.second_argument(bracket)).unwrap_or("os_family".into());
                let holder = Holder::Facts(kind);
                let under = under.to_vec();
                return self.found.uses.push(Use {
                    holder,
                    path: steps_of(&key),
                    under,
                    keeps_keys: false,
                    is_setting: false,
                });
            }
            _ if PURE_FUNCTIONS.contains(&function.as_str()) || function.starts_with("log.") => &[],
            _ => return self.found.outside_call = Some(function),
        };
        for &kind in kinds {
            self.add_use(Holder::Facts(kind), steps_of(&first), end, under);
            if let Some(used) = self.found.uses.last_mut() {
                used.is_setting = function.starts_with("config.");
            }
        }
    }

    /// Where it is given by position.
    fn second_argument(&self, bracket: usize) -> Option<String> {
        let mut at = bracket + 1;
        loop {
            match self.rest(at) {
                [Token::Sign(","), Token::Name(_), Token::Sign("="), ..] | [Token::Sign(","), Token::Sign(")"), ..] => {
                    return None;
                }
                [Token::Sign(","), argument @ ..] => return Some(spelled(argument, self.constants)),
                [Token::Sign("(" | "[" | "{"), ..] => at = self.after_bracket(at),
                [Token::Sign(")"), ..] | [] => return None,
                _ => at += 1,
            }
        }
    }
}

/// Of Python's dictionaries, lists and strings.
fn is_method(name: &str) -> bool {
    const METHODS: &str = "update append extend insert pop remove setdefault keys split rsplit splitlines join format \
        replace strip lstrip rstrip lower upper title startswith endswith find index count partition";
    METHODS.split_whitespace().any(|method| method == name)
}

/// Salt's functions take `a:b` for the key `b` within `a`.
pub fn steps_of(key: &str) -> Vec<Step> {
    key.split(':').map(Step::of).collect()
}
