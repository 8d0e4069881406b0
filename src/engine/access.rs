//! Which requests change nothing. Read-only mode allows these alone, and they need no confirmation.

use crate::salt::Call;

/// Named one by one: a module that mostly reads, such as `test` or `grains`, also has functions that write.
const MINION_READS: &[&str] = &[
    "beacons.list",
    "config.get",
    "config.merge",
    "config.option",
    "cp.list_master",
    "cp.list_states",
    "disk.percent",
    "disk.usage",
    "grains.get",
    "grains.item",
    "grains.items",
    "grains.ls",
    "match.compound",
    "match.glob",
    "match.grain",
    "match.grain_pcre",
    "match.ipcidr",
    "match.list",
    "match.pcre",
    "match.pillar",
    "match.pillar_pcre",
    "mine.get",
    "mine.valid",
    "network.interfaces",
    "network.ip_addrs",
    "pillar.get",
    "pillar.item",
    "pillar.items",
    "pillar.keys",
    "pillar.ls",
    "pillar.raw",
    "pkg.list_pkgs",
    "pkg.version",
    "saltutil.find_job",
    "saltutil.is_running",
    "saltutil.running",
    "schedule.list",
    "service.status",
    "state.list_disabled",
    "state.running",
    "status.loadavg",
    "status.meminfo",
    "status.time",
    "status.uptime",
    "sys.argspec",
    "sys.doc",
    "sys.list_functions",
    "sys.list_modules",
    "sys.list_state_modules",
    "sys.state_doc",
    "test.arg",
    "test.echo",
    "test.false",
    "test.ping",
    "test.sleep",
    "test.true",
    "test.version",
    "test.versions_information",
    "test.versions_report",
];

/// These render states from the master's file server, and so run only what its administrators put there.
const RENDERS: &[&str] =
    &["state.show_highstate", "state.show_low_sls", "state.show_lowstate", "state.show_sls", "state.show_top"];
const PREVIEWS: &[&str] = &["state.apply", "state.highstate", "state.sls", "state.sls_id", "state.test"];

/// Others, such as `pillar` and `localconfig`, let the caller choose what a template or an `unless` runs.
const STATE_KEYWORDS: &[&str] = &["exclude", "id_", "mods", "pillarenv", "queue", "saltenv", "state_events", "test"];

const RUNNER_READS: &[&str] = &[
    "cache.grains",
    "cache.mine",
    "config.get",
    "fileserver.dir_list",
    "fileserver.envs",
    "fileserver.file_list",
    "jobs.active",
    "jobs.list_job",
    "jobs.list_jobs",
    "jobs.lookup_jid",
    "manage.versions",
    "reactor.list",
];

const WHEEL_READS: &[&str] = &["key.finger", "key.list", "key.list_all"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Client {
    Minions,
    Runner,
    Wheel,
}

pub fn only_reads(client: Client, call: &Call) -> bool {
    let function = call.function.as_str();
    match client {
        Client::Runner => RUNNER_READS.contains(&function),
        Client::Wheel => WHEEL_READS.contains(&function),
        Client::Minions if RENDERS.contains(&function) || PREVIEWS.contains(&function) && call.is_preview() => {
            let positional = 1 + usize::from(function == "state.sls_id");
            call.args.len() <= positional && call.kwargs.iter().all(|(key, _)| STATE_KEYWORDS.contains(&key.as_str()))
        }
        Client::Minions => MINION_READS.contains(&function),
    }
}
