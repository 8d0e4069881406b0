//! What we know about each Salt function, from its source in 3006, 3007 and 3008.
//!
//! A function that is not listed may change anything, ignores `test=True`, and cannot be stopped gently.

/// Who runs a function.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Client {
    Minions,
    Runner,
    Wheel,
}

impl Client {
    /// What Salt puts before the function's name in a job.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Minions => "",
            Self::Runner => "runner.",
            Self::Wheel => "wheel.",
        }
    }
}

/// Where a function finds the states that it runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StateSource {
    /// Only what the master's administrators put on the file server.
    FileServer,
    /// The caller supplies them, and so chooses what an `unless` runs even in a preview.
    Caller,
    /// An SLS whose steps start other jobs. A step can override `test=True`.
    Orchestration,
}

/// What a function does with `test=True`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TestFlag {
    Ignored,
    Honoured,
    /// It previews even without the flag.
    Implied,
}

/// The arguments with which a function changes nothing.
#[derive(Debug, Clone, Copy)]
pub struct SafeArguments {
    /// Later positions stand for keywords that are not safe.
    pub most_positional: usize,
    /// None where every keyword is safe.
    pub keywords: Option<&'static [&'static str]>,
    /// A test of the first argument, with the keyword that can stand for it.
    pub first: Option<(&'static str, TextTest)>,
}

pub type TextTest = fn(&str) -> bool;

#[derive(Debug, Clone, Copy)]
pub struct Function {
    /// Set if it returns a set of state results.
    pub states: Option<StateSource>,
    pub test: TestFlag,
    /// Set if it can be called so that it only reads. A function that runs states must also be previewing.
    pub reads: Option<SafeArguments>,
    /// `state_events=True` turns on progress events. Other state functions would hand the keyword to the state.
    pub takes_state_events: bool,
    /// The run knows its job id, which `state.soft_kill` needs. These are also the functions that honour `mock=True`.
    pub stops_gently: bool,
}

const UNKNOWN: Function =
    Function { states: None, test: TestFlag::Ignored, reads: None, takes_state_events: false, stops_gently: false };

const ANY: SafeArguments = SafeArguments { most_positional: usize::MAX, keywords: None, first: None };
const READS: Function = reads(ANY);

/// `pillar`, `pillarenv` and `localconfig` are missing on purpose. The first two make the master rewrite its cached
/// pillar, and the first and last let the caller choose what a template runs.
const STATE_KEYWORDS: &[&str] = &["exclude", "id_", "mods", "queue", "saltenv", "state_events", "test"];
/// Rendering beside a run that is under way, as `concurrent` allows, disturbs nothing.
const SHOW_KEYWORDS: &[&str] = &["concurrent", "exclude", "id_", "mods", "queue", "saltenv", "state_events", "test"];
const PILLAR_KEYWORDS: &[&str] = &["default", "delimiter", "key", "merge", "merge_nested_lists", "unmask"];
/// On Windows, `refresh` and `saltenv` make the minion fetch and render the package repository.
const PACKAGE_KEYWORDS: &[&str] =
    &["attr", "include_components", "include_updates", "purge_desired", "removed", "versions_as_list"];

const SLS: Function = Function {
    states: Some(StateSource::FileServer),
    test: TestFlag::Honoured,
    reads: Some(only(1, STATE_KEYWORDS)),
    takes_state_events: true,
    stops_gently: true,
};

#[rustfmt::skip]
const TABLE: &[(&[&str], Function)] = &[
    (&["state.apply", "state.sls"], SLS),
    (&["state.highstate"], Function { reads: Some(only(0, STATE_KEYWORDS)), ..SLS }),
    (&["state.test"], Function { test: TestFlag::Implied, ..SLS }),
    (&["state.sls_id"], Function { reads: Some(only(2, STATE_KEYWORDS)), stops_gently: false, ..SLS }),
    // The caller of `state.top` picks the top file, and with it the environments whose modules are synced.
    (&["state.high", "state.pkg", "state.single", "state.top"], runs(StateSource::Caller, TestFlag::Honoured)),
    (&["state.low", "state.run_request", "state.template", "state.template_str"], runs(StateSource::Caller, TestFlag::Ignored)),
    (&["state.orch", "state.orchestrate", "runner.state.orch", "runner.state.orchestrate", "runner.state.sls"],
        runs(StateSource::Orchestration, TestFlag::Honoured)),
    // These accept `test`, and pass `test=None` on.
    (&["state.orchestrate_high", "state.orchestrate_single", "runner.state.orchestrate_high", "runner.state.orchestrate_single"],
        runs(StateSource::Caller, TestFlag::Ignored)),
    (&["state.show_highstate", "state.show_lowstate", "state.show_top"], reads(only(0, SHOW_KEYWORDS))),
    (&["state.show_low_sls", "state.show_sls"], reads(only(1, SHOW_KEYWORDS))),
    (&["file.stats"], reads(SafeArguments { first: Some(("path", is_salt_log)), ..only(1, &[]) })),
    (&["file.seek_read"], reads(SafeArguments { first: Some(("path", is_salt_log)), ..only(3, &[]) })),
    // The sixth argument of `pillar.get` is `pillarenv`.
    (&["pillar.get"], reads(only(5, PILLAR_KEYWORDS))),
    (&["pillar.item", "pillar.items", "pillar.keys", "pillar.ls", "pillar.raw"], reads(only(usize::MAX, PILLAR_KEYWORDS))),
    (&["pkg.list_pkgs"], reads(only(1, PACKAGE_KEYWORDS))),
    (&["pkg.version"], reads(only(usize::MAX, PACKAGE_KEYWORDS))),
    (&["service.status"], reads(SafeArguments { first: Some(("name", is_service_name)), ..only(2, &["name", "sig"]) })),
    (&["cp.get_file_str"], reads(SafeArguments { first: Some(("path", is_salt_url)), ..only(2, &["path", "saltenv"]) })),
    // These are named one by one, as a module that mostly reads, such as `test` or `grains`, also has functions that write.
    (&[
        "beacons.list", "config.get", "config.merge", "config.option", "cp.list_master", "cp.list_states",
        "disk.percent", "disk.usage", "grains.get", "grains.item", "grains.items", "grains.ls", "match.compound",
        "match.glob", "match.grain", "match.grain_pcre", "match.ipcidr", "match.list", "match.pcre", "match.pillar",
        "match.pillar_pcre", "mine.get", "mine.valid", "network.interfaces", "network.ip_addrs", "saltutil.find_job",
        "saltutil.is_running", "saltutil.running", "schedule.list", "state.list_disabled", "state.running",
        "status.loadavg", "status.meminfo", "status.time", "status.uptime", "sys.argspec", "sys.doc",
        "sys.list_functions", "sys.list_modules", "sys.list_state_modules", "sys.state_doc", "test.arg", "test.echo",
        "test.false", "test.ping", "test.sleep", "test.true", "test.version", "test.versions_information",
        "test.versions_report",
    ], READS),
    (&[
        "runner.cache.grains", "runner.cache.mine", "runner.config.get", "runner.fileserver.dir_list",
        "runner.fileserver.envs", "runner.fileserver.file_list", "runner.jobs.active", "runner.jobs.list_job",
        "runner.jobs.list_jobs", "runner.jobs.lookup_jid", "runner.manage.versions", "runner.reactor.list",
        "wheel.key.finger", "wheel.key.list", "wheel.key.list_all",
    ], READS),
];

/// `name` is as a job has it, so a runner's begins with `runner.`.
pub fn lookup(name: &str) -> &'static Function {
    TABLE.iter().find(|(names, _)| names.contains(&name)).map_or(&UNKNOWN, |(_, function)| function)
}

const fn only(most_positional: usize, keywords: &'static [&'static str]) -> SafeArguments {
    SafeArguments { most_positional, keywords: Some(keywords), first: None }
}

const fn reads(arguments: SafeArguments) -> Function {
    Function { reads: Some(arguments), ..UNKNOWN }
}

const fn runs(source: StateSource, test: TestFlag) -> Function {
    Function { states: Some(source), test, ..UNKNOWN }
}

/// Some service modules put the name into a command line, or append it to `/etc/init.d/`.
fn is_service_name(name: &str) -> bool {
    let is_inert = |letter: char| letter.is_alphanumeric() || "-_.@:+*?[]".contains(letter);
    !name.starts_with('-') && name.chars().all(is_inert)
}

/// Any other path would make the minion read one of its own files, or fetch a URL.
fn is_salt_url(path: &str) -> bool {
    path.starts_with("salt://")
}

/// Read-only mode must not become a way to read any file as root.
fn is_salt_log(path: &str) -> bool {
    let parts: Vec<&str> = path.split(['/', '\\']).collect();
    let is_named_so = matches!(
        parts[..],
        [.., "log", "salt", _] | [.., "minion.log" | "salt-minion.log" | "proxy.log"] | [.., "log", "salt-minion"]
    );
    is_named_so && !parts.contains(&"..")
}
