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
    /// A test of every positional argument.
    pub each: Option<TextTest>,
    pub refresh: Refresh,
}

/// What a function does about the package manager's lists, which a refresh downloads anew.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refresh {
    Never,
    OnRequest,
    UnlessFalse,
}

pub type TextTest = fn(&str) -> bool;

#[derive(Debug, Clone, Copy)]
pub struct Function {
    /// Set if it returns a set of state results.
    pub states: Option<StateSource>,
    pub test: TestFlag,
    /// Set if it can be called so that it only reads. A function that runs states must also be previewing.
    pub reads: Option<SafeArguments>,
    /// It only reports on a minion, though it may write there on the way.
    pub is_survey: bool,
    /// `state_events=True` turns on progress events. Other state functions would hand the keyword to the state.
    pub takes_state_events: bool,
    /// The run knows its job id, which `state.soft_kill` needs. These are also the functions that honour `mock=True`.
    pub stops_gently: bool,
}

const UNKNOWN: Function = Function {
    states: None,
    test: TestFlag::Ignored,
    reads: None,
    is_survey: false,
    takes_state_events: false,
    stops_gently: false,
};

const ANY: SafeArguments =
    SafeArguments { most_positional: usize::MAX, keywords: None, first: None, each: None, refresh: Refresh::Never };
const READS: Function = reads(ANY);

/// `pillar`, `pillarenv` and `localconfig` are missing on purpose. The first two make the master rewrite its cached
/// pillar, and the first and last let the caller choose what a template runs.
const STATE_KEYWORDS: &[&str] = &["exclude", "id_", "mods", "queue", "saltenv", "state_events", "test"];
/// Rendering beside a run that is under way, as `concurrent` allows, disturbs nothing.
const SHOW_KEYWORDS: &[&str] = &["concurrent", "exclude", "id_", "mods", "queue", "saltenv", "state_events", "test"];
const PILLAR_KEYWORDS: &[&str] = &["default", "delimiter", "key", "merge", "merge_nested_lists", "unmask"];
/// On Windows, `saltenv` makes the minion fetch and render that environment's package repository. `root`, `jail` and
/// `chroot` point the package manager at another system, and `includes` makes zypper refresh.
const PACKAGE_KEYWORDS: &[&str] =
    &["attr", "include_components", "include_updates", "purge_desired", "removed", "versions_as_list"];
/// These names and paths reach the command line of rpm or dpkg.
const PACKAGE_NAMES: SafeArguments = SafeArguments { each: Some(is_package_or_path), ..only(usize::MAX, &[]) };
const SERVICE_NAME: SafeArguments = SafeArguments { first: Some(("name", is_service_name)), ..only(1, &["name"]) };

const SLS: Function = Function {
    states: Some(StateSource::FileServer),
    test: TestFlag::Honoured,
    reads: Some(only(1, STATE_KEYWORDS)),
    is_survey: false,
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
    (&["pkg.list_pkgs"], packages(Refresh::OnRequest, only(1, PACKAGE_KEYWORDS))),
    (&["pkg.version"], packages(Refresh::OnRequest, only(usize::MAX, PACKAGE_KEYWORDS))),
    (&["pkg.latest_version"], packages(Refresh::UnlessFalse, PACKAGE_NAMES)),
    (&["pkg.list_upgrades"], packages(Refresh::UnlessFalse, only(0, &["dist_upgrade"]))),
    (&["pkg.info_installed"], reads(SafeArguments { keywords: Some(&["all_versions", "attr", "failhard"]), ..PACKAGE_NAMES })),
    (&["lowpkg.list_pkgs", "pkg.file_dict", "pkg.file_list", "pkg.owner"], reads(PACKAGE_NAMES)),
    // With apt, the first refreshes even after `refresh=False`, and with zypper the second always does. With systemd,
    // the others reload its units if a unit's file has changed.
    (&["pkg.upgrade_available", "pkg.list_holds", "service.available", "service.missing"], Function { is_survey: true, ..UNKNOWN }),
    (&["service.status"], reads(SafeArguments { most_positional: 2, keywords: Some(&["name", "sig"]), ..SERVICE_NAME })),
    (&["service.disabled", "service.enabled"], reads(SERVICE_NAME)),
    (&["group.info", "user.info", "user.list_groups"], reads(SafeArguments { each: Some(is_package_or_path), ..only(1, &[]) })),
    (&["file.directory_exists", "file.file_exists"], reads(only(1, &["path"]))),
    // With an argument, some of these read another file or another root, or run as another user.
    (&[
        "disk.inodeusage", "group.getent", "kernelpkg.active", "kernelpkg.latest_installed", "kernelpkg.list_installed",
        "kernelpkg.needs_reboot", "key.finger", "key.finger_master", "kmod.lsmod", "mount.active", "mount.fstab",
        "mount.swaps", "network.default_route", "network.get_hostname", "network.routes", "network.subnets",
        "pkg.list_repos", "service.get_all", "service.get_disabled", "service.get_enabled", "service.get_running",
        "status.cpuinfo", "status.diskusage", "status.nproc", "status.version", "timezone.get_zone", "user.getent",
        "user.list_users",
    ], reads(only(0, &[]))),
    (&["cp.get_file_str"], reads(SafeArguments { first: Some(("path", is_salt_url)), ..only(2, &["path", "saltenv"]) })),
    // These are named one by one, as a module that mostly reads, such as `test` or `grains`, also has functions that write.
    (&[
        "beacons.list", "config.get", "config.merge", "config.option", "cp.list_master", "cp.list_states",
        "disk.percent", "disk.usage", "grains.get", "grains.item", "grains.items", "grains.ls", "match.compound",
        "match.glob", "match.grain", "match.grain_pcre", "match.ipcidr", "match.list", "match.pcre", "match.pillar",
        "match.pillar_pcre", "mine.get", "mine.valid", "network.interfaces", "network.ip_addrs", "network.ip_addrs6",
        "saltutil.find_job",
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
        "wheel.key.finger", "wheel.key.list", "wheel.key.list_all", "wheel.key.print",
    ], READS),
];

/// `name` is as a job has it, so a runner's begins with `runner.`.
pub fn lookup(name: &str) -> &'static Function {
    TABLE.iter().find(|(names, _)| names.contains(&name)).map_or(&UNKNOWN, |(_, function)| function)
}

const fn only(most_positional: usize, keywords: &'static [&'static str]) -> SafeArguments {
    SafeArguments { most_positional, keywords: Some(keywords), ..ANY }
}

const fn reads(arguments: SafeArguments) -> Function {
    Function { reads: Some(arguments), ..UNKNOWN }
}

const fn packages(refresh: Refresh, arguments: SafeArguments) -> Function {
    Function { is_survey: true, ..reads(SafeArguments { refresh, ..arguments }) }
}

const fn runs(source: StateSource, test: TestFlag) -> Function {
    Function { states: Some(source), test, ..UNKNOWN }
}

/// Some service modules put the name into a command line, or append it to `/etc/init.d/`.
fn is_service_name(name: &str) -> bool {
    let is_inert = |letter: char| letter.is_alphanumeric() || "-_.@:+*?[]".contains(letter);
    !name.starts_with('-') && name.chars().all(is_inert)
}

/// rpm takes an option such as `--pipe`, and a macro such as `%(…)`, for a command to run.
fn is_package_or_path(name: &str) -> bool {
    let is_inert = |letter: char| letter.is_alphanumeric() || "-_.@:+*/~".contains(letter);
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
