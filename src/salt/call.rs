//! A function with its arguments, as a minion or a runner is asked to run it.

use super::{Data, Value, args};

const KWARG_MARK: &str = "__kwarg__";

/// The functions that return a set of state results.
const STATE_FUNCTIONS: &[&str] = &[
    "state.apply",
    "state.high",
    "state.highstate",
    "state.low",
    "state.orch",
    "state.orchestrate",
    "state.orchestrate_high",
    "state.orchestrate_single",
    "state.pkg",
    "state.run_request",
    "state.single",
    "state.sls",
    "state.sls_id",
    "state.template",
    "state.template_str",
    "state.test",
    "state.top",
];

/// These accept `test=True`, and apply all the same.
const DEAF_TO_TEST: &[&str] = &["state.low", "state.template", "state.template_str"];

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Call {
    pub function: String,
    pub args: Vec<Data>,
    pub kwargs: Vec<(String, Data)>,
}

impl Call {
    pub fn new(function: &str) -> Self {
        Self { function: function.to_owned(), ..Self::default() }
    }

    #[must_use]
    pub fn arg(mut self, value: &(impl serde::Serialize + ?Sized)) -> Self {
        self.args.push(Data::of(value));
        self
    }

    #[must_use]
    pub fn kwarg(mut self, key: &str, value: &(impl serde::Serialize + ?Sized)) -> Self {
        self.set(key, Data::of(value));
        self
    }

    /// A function and its arguments as an operator typed them.
    pub fn typed(function: &str, words: &[String]) -> Result<Self, String> {
        let is_name = |part: &str| {
            !part.is_empty() && part.chars().all(|letter| letter.is_alphanumeric() || "_-".contains(letter))
        };
        if !function.contains('.') || !function.split('.').all(is_name) {
            return Err(format!("'{function}' is not one function's name; it looks like test.ping"));
        }
        Ok(args::parse(function, words))
    }

    /// `state.apply` for SLS names and `key=value` words. With no name it is the highstate.
    pub fn state_apply(words: &[String]) -> Result<Self, String> {
        let (keywords, names): (Vec<String>, Vec<String>) =
            words.iter().cloned().partition(|word| args::keyword(word).is_some());
        let call = args::parse("state.apply", &keywords);
        // An unset shell variable must not turn one SLS into the whole highstate.
        let given: Vec<&str> = names.iter().flat_map(|word| word.split(',')).map(str::trim).collect();
        if given.contains(&"") || call.get("mods").is_some_and(|mods| !mods.is_truthy()) {
            return Err("an SLS name is empty; give none at all for the highstate".to_owned());
        }
        if let Some(odd) = given.iter().find(|name| name.contains(['=', ' ', '{'])) {
            return Err(format!(
                "'{odd}' is neither an SLS name nor key=value; quote a value, as in pillar='{{\"a\": 1}}'"
            ));
        }
        Ok(if given.is_empty() { call } else { call.arg(&given.join(",")) })
    }

    /// The function and its arguments, safe to paste into a shell.
    pub fn typed_line(&self) -> String {
        let words = std::iter::once(self.function.clone()).chain(args::words(self));
        words.map(|word| args::shell_quote(&word)).collect::<Vec<_>>().join(" ")
    }

    /// Reads the `arg` list of a job. As on a minion, a `key=value` string in it is a keyword too.
    pub fn from_wire(function: &str, list: Value) -> Self {
        let mut call = Self::new(function);
        // A trimmed list is a bare string, which must not read as a call with no arguments: that is a highstate.
        for item in list.items().chain(list.raw_text().map(|_| list)) {
            if item.find(KWARG_MARK).is_some() {
                for (key, value) in item.entries().filter(|(key, _)| key.text() != KWARG_MARK) {
                    call.set(&key.text(), value.to_data());
                }
            } else if let Some((key, value)) = item.as_str().and_then(|word| args::keyword(&word)) {
                call.set(&key, value);
            } else {
                call.args.push(item.to_data());
            }
        }
        // A minion's schedule reports its keywords with no mark, and a scheduled preview must not read as an apply.
        if call.takes_state_events() {
            call.take_unmarked_keywords();
        }
        call
    }

    /// Reads a runner's `fun_args`, where the keywords are a last map with no mark on it.
    pub fn from_runner(function: &str, list: Value) -> Self {
        let mut call = Self::from_wire(function, list);
        call.take_unmarked_keywords();
        call.remove("orchestration_jid");
        call
    }

    fn take_unmarked_keywords(&mut self) {
        if let Some(keywords) = self.args.pop_if(|last| last.value().is_map()) {
            keywords.value().entries().for_each(|(key, value)| self.set(&key.text(), value.to_data()));
        }
    }

    /// The `arg` list of a job. Keywords go last, where they win over anything that a minion reads in the strings.
    pub fn to_wire(&self) -> Data {
        let mark = Data::of(&true);
        let entries = self.kwargs.iter().map(|(key, value)| (key.as_str(), value.value()));
        let keywords = (!self.kwargs.is_empty()).then(|| Data::map(entries.chain([(KWARG_MARK, mark.value())])));
        Data::list(self.args.iter().chain(&keywords).map(Data::value))
    }

    pub fn get(&self, key: &str) -> Option<Value<'_>> {
        self.kwargs.iter().find(|(name, _)| name == key).map(|(_, value)| value.value())
    }

    pub fn set(&mut self, key: &str, value: Data) {
        self.remove(key);
        self.kwargs.push((key.to_owned(), value));
    }

    pub fn remove(&mut self, key: &str) {
        self.kwargs.retain(|(name, _)| name != key);
    }

    pub fn runs_states(&self) -> bool {
        Self::is_state_function(&self.function)
    }

    pub fn is_state_function(function: &str) -> bool {
        STATE_FUNCTIONS.contains(&function.strip_prefix("runner.").unwrap_or(function))
    }

    pub fn is_preview(&self) -> bool {
        let takes_test = self.runs_states() && !DEAF_TO_TEST.contains(&&*self.function);
        self.function == "state.test" || takes_test && self.get("test").is_some_and(Value::is_truthy)
    }

    /// Whether `state_events=True` turns on progress events. Other state functions would hand it to the state.
    pub fn takes_state_events(&self) -> bool {
        matches!(&*self.function, "state.apply" | "state.highstate" | "state.sls" | "state.sls_id" | "state.test")
    }

    /// Whether the bus replaced some of its arguments for their size.
    pub fn is_trimmed(&self) -> bool {
        super::job::holds_trimmed(self.to_wire().value())
    }

    /// The same call as a preview. The flag is ours: it replaces any `test` that was typed.
    #[must_use]
    pub fn previewing(self) -> Self {
        self.kwarg("test", &true)
    }

    /// The real run of a preview. `test` is left unset, so a minion configured only to preview still does.
    #[must_use]
    pub fn applying(mut self) -> Self {
        self.remove("test");
        if self.function == "state.test" {
            self.function = "state.apply".to_owned();
        }
        self
    }

    /// How a confirmation begins.
    pub fn verb(&self) -> &'static str {
        match () {
            () if self.is_preview() => "Preview",
            () if self.runs_states() => "Apply",
            () => "Run",
        }
    }

    pub fn is_highstate(&self) -> bool {
        match self.function.as_str() {
            "state.highstate" => true,
            "state.apply" | "state.test" => !self.mods().is_truthy(),
            _ => false,
        }
    }

    fn mods(&self) -> Value<'_> {
        self.get("mods").or(self.args.first().map(Data::value)).unwrap_or(Value::NULL)
    }

    /// What people call it: `highstate`, the SLS names, or the function. Runs with one title are of one kind.
    pub fn title(&self) -> String {
        let mods = self.mods();
        match self.function.as_str() {
            _ if self.is_highstate() => "highstate".to_owned(),
            "state.apply" | "state.sls" | "state.test" if mods.is_list() => {
                mods.items().map(Value::text).collect::<Vec<_>>().join(",")
            }
            "state.apply" | "state.sls" | "state.test" => mods.text().into_owned(),
            function if self.runs_states() && mods.raw_text().is_some() => format!("{function} {}", mods.text()),
            function => function.to_owned(),
        }
    }
}
