//! A function with its arguments, as a minion or a runner is asked to run it.

use super::functions::{self, Client, Function, Refresh, TestFlag};
use super::{Data, Value, input_templates, typing};

const KWARG_MARK: &str = "__kwarg__";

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

    /// Reads the `arg` list of a job. As on a minion, a `key=value` string in it is a keyword too.
    pub fn from_wire(function: &str, list: Value) -> Self {
        let mut call = Self::new(function);
        // A trimmed list is a bare string, which must not read as a call with no arguments: that is a highstate.
        for item in list.items().chain(list.raw_text().map(|_| list)) {
            if item.find(KWARG_MARK).is_some() {
                for (key, value) in item.entries().filter(|(key, _)| key.text() != KWARG_MARK) {
                    call.set(&key.text(), value.to_data());
                }
            } else if let Some((key, value)) = item.as_str().and_then(|word| typing::keyword(&word)) {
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
            for (key, value) in keywords.value().entries() {
                self.set(&key.text(), value.to_data());
            }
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

    /// The same call as a minion will parse it. A positional `key=value` string, or a map marked `__kwarg__`, is
    /// keywords to a minion, so it is to every decision about the call as well.
    #[must_use]
    pub fn normalised(&self) -> Self {
        let mut call = Self::new(&self.function);
        for argument in &self.args {
            let value = argument.value();
            if value.get(KWARG_MARK).as_bool() == Some(true) {
                for (key, value) in value.entries() {
                    call.set(&key.text(), value.to_data());
                }
            } else if let Some((key, value)) = value.as_str().and_then(|word| typing::keyword(&word)) {
                call.set(&key, value);
            } else {
                call.args.push(argument.clone());
            }
        }
        for (key, value) in &self.kwargs {
            call.set(key, value.clone());
        }
        call.remove(KWARG_MARK);
        // Some state modules honour only a real `True`, not `1` or `yes`.
        if call.is_preview() && call.get("test").is_some() { call.previewing() } else { call }
    }

    /// The same call under the name that its job has, such as `runner.state.orchestrate`.
    #[must_use]
    pub fn as_job_of(&self, client: Client) -> Self {
        Self { function: format!("{}{}", client.prefix(), self.function), ..self.clone() }
    }

    /// Has a minion render one of our own templates, given by its fixed keywords.
    pub fn of_template(template: &input_templates::Template) -> Self {
        let mut call = Self::new(input_templates::FUNCTION);
        for (name, text) in &template.fixed {
            call = call.kwarg(name, text);
        }
        call
    }

    /// If this is our own call that digests the inputs of a run, the call of Salt's that renders the same.
    pub fn digested_rendering(&self) -> Option<Self> {
        if self.function != input_templates::FUNCTION || !self.args.is_empty() {
            return None;
        }
        let mut rendering = Self::new("state.show_sls");
        for (key, value) in input_templates::keywords_of_run(&self.kwargs)?.entries() {
            rendering.set(&key.text(), value.to_data());
        }
        Some(rendering)
    }

    pub fn facts(&self) -> &'static Function {
        functions::lookup(&self.digested_rendering().as_ref().unwrap_or(self).function)
    }

    pub fn runs_states(&self) -> bool {
        self.facts().states.is_some()
    }

    pub fn is_state_function(function: &str) -> bool {
        functions::lookup(function).states.is_some()
    }

    pub fn asks_for_test(&self) -> bool {
        self.get("test").is_some_and(Value::is_truthy)
    }

    /// Only a function that is known to honour `test` previews.
    pub fn is_preview(&self) -> bool {
        match self.facts().test {
            TestFlag::Ignored => false,
            TestFlag::Honoured => self.asks_for_test(),
            TestFlag::Implied => true,
        }
    }

    /// With `mock=True`, Salt calls no state and reports each as good.
    pub fn is_mock(&self) -> bool {
        self.facts().stops_gently && self.get("mock").is_some_and(Value::is_truthy)
    }

    pub fn takes_state_events(&self) -> bool {
        self.facts().takes_state_events
    }

    /// The environment that it names. An empty `saltenv` names none.
    pub fn saltenv(&self) -> Option<String> {
        self.get("saltenv").filter(|name| name.is_truthy()).map(|name| name.text().into_owned())
    }

    /// The environment whose custom modules this call makes a minion sync and load, even in a preview. A highstate
    /// that names no environment syncs only what the minion's every highstate does.
    pub fn syncs_modules_of(&self) -> Option<String> {
        let saltenv = self.get("saltenv").filter(|saltenv| !saltenv.is_null()).map(|name| name.text().into_owned());
        if self.takes_state_events() && self.get("sync_mods").is_some_and(Value::is_truthy) {
            return saltenv.or(Some("base".to_owned()));
        }
        if self.is_highstate() || self.function == "state.top" { saltenv } else { None }
    }

    /// The master caches the pillar that it renders for this call, and pillar targets then match against that.
    pub fn rewrites_cached_pillar(&self) -> bool {
        let renders_pillar = self.function.starts_with("state.") || self.function.starts_with("pillar.");
        renders_pillar && ["pillar", "pillarenv"].iter().any(|key| self.get(key).is_some())
    }

    /// A run that we follow state by state also asks for Salt 3008's `start_event`. An older master ignores that.
    pub fn wants_start_event(&self) -> bool {
        self.takes_state_events() && self.get("state_events").is_some_and(Value::is_truthy)
    }

    /// Whether it renders one of our own templates that only look at the machine.
    pub fn only_looks(&self) -> bool {
        self.function == input_templates::FUNCTION && self.args.is_empty() && input_templates::only_look(&self.kwargs)
    }

    /// Whether it changes nothing, on a minion or on the master. Read-only mode allows only such calls.
    pub fn only_reads(&self, client: Client) -> bool {
        if client == Client::Minions && self.only_looks() {
            return true;
        }
        // A minion could have a module of its own that is called `runner`.
        let is_disguised = client == Client::Minions && self.function.matches('.').count() > 1;
        if is_disguised {
            return false;
        }
        let call = self.as_job_of(client).normalised();
        let call = call.digested_rendering().unwrap_or(call);
        let Some(safe) = call.facts().reads else { return false };
        // Some package modules take any text for true, even `False`.
        let declines_refresh =
            safe.refresh != Refresh::Never && call.get("refresh").and_then(Value::as_bool) == Some(false);
        let is_safe_keyword = |(key, value): &(String, Data)| {
            let names_no_environment = key == "saltenv" && value.value().raw_text() == Some(b"");
            names_no_environment
                || key == "refresh" && declines_refresh
                || safe.keywords.is_none_or(|known| known.contains(&key.as_str()))
        };
        let first_is_safe = safe.first.is_none_or(|(keyword, is_safe)| {
            let mut given = call.args.first().map(Data::value).into_iter().chain(call.get(keyword));
            given.all(|value| is_safe(&value.text()))
        });
        (call.is_preview() || !call.runs_states())
            && call.args.len() <= safe.most_positional
            && call.kwargs.iter().all(is_safe_keyword)
            && first_is_safe
            && safe.each.is_none_or(|is_safe| call.args.iter().all(|argument| is_safe(&argument.value().text())))
            && (declines_refresh || safe.refresh != Refresh::UnlessFalse)
            && call.syncs_modules_of().is_none()
    }

    /// Whether it only reports on minions, so that one minion's failure is no reason to spare the others.
    pub fn is_inventory(&self) -> bool {
        self.facts().is_survey || !self.runs_states() && self.only_reads(Client::Minions)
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

    /// For a `state.show_*` call, which a minion would otherwise refuse, or queue, while it runs states.
    #[must_use]
    pub fn beside_running_states(self) -> Self {
        self.kwarg("concurrent", &true).kwarg("queue", &false)
    }

    pub fn asks_to_queue(&self) -> bool {
        self.get("queue").is_some_and(|queue| queue.is_truthy())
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
