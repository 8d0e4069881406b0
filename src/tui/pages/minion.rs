//! One minion's schedule, beacons, mine and pillar.

use super::actions::{self, change};
use super::node::{Page, PageNode};
use super::parts::{heading, masked_lines, muted, opens, section, value_lines};
use super::why::add_origins;
use crate::engine::checks::{is_off, pillar_errors};
use crate::salt::secrets::Masker;
use crate::salt::{Call, MinionId, Value};
use crate::session::PageRequest;
use crate::session::page_content::{MineContents, MinionPillar, MinionSettings, MinionSwitches, PillarCopy};
use crate::tui::theme::Role;

/// The functions that switch one member of a schedule or a set of beacons.
struct MemberSwitch {
    whole: &'static str,
    enable: &'static str,
    disable: &'static str,
}

const JOBS: MemberSwitch =
    MemberSwitch { whole: "The whole schedule is", enable: "schedule.enable_job", disable: "schedule.disable_job" };
const BEACONS: MemberSwitch =
    MemberSwitch { whole: "All beacons are", enable: "beacons.enable_beacon", disable: "beacons.disable_beacon" };

pub fn page(MinionSettings { id, switches, mine }: &MinionSettings, masker: &Masker) -> Page {
    let mut nodes = vec![
        opens("Pillar", PageRequest::Pillar(id.clone())),
        opens("Top file entries, and their states rendered", PageRequest::Top(id.clone())),
    ];
    nodes.extend(switches.iter().flat_map(|switches| switch_sections(id, switches, masker)));
    let mine = mine.as_ref().map(|mine| mine_lines(mine, masker));
    nodes.push(section("Mine", mine, "No data. `mine_functions` in its config or pillar fills it."));
    nodes.extend(actions::nodes(std::slice::from_ref(id)));
    let summary = match switches {
        Some(_) => "Every action asks before it changes anything",
        None => "It does not answer: check salt-minion there. This is what the master holds",
    };
    Page { title: format!("Minion {id}"), summary: summary.to_owned(), nodes }
}

fn switch_sections(id: &MinionId, switches: &MinionSwitches, masker: &Masker) -> [PageNode; 3] {
    let schedule = switches.schedule.as_ref().map(|all| members(masker, id, all.value(), &JOBS));
    let beacons = switches.beacons.as_ref().map(|all| members(masker, id, all.value(), &BEACONS));
    let disabled = |name: &String| {
        // The name goes in a list, so that the minion does not split it at a comma.
        let enable = change("Enable it", Call::new("state.enable").arg(&[name]), std::slice::from_ref(id));
        PageNode::new(name, Role::Warning).unfolded([enable])
    };
    let states = switches.disabled_states.as_ref().map(|names| names.iter().map(disabled).collect());
    [
        section("Schedule, with hidden jobs", schedule, "Nothing is scheduled."),
        section("Beacons", beacons, "None. `beacons` in its config or pillar sets them up."),
        section("Disabled states", states, "None."),
    ]
}

fn mine_lines(MineContents { data, lacking }: &MineContents, masker: &Masker) -> Vec<PageNode> {
    let lacking =
        lacking.iter().map(|name| PageNode::new(format!("{name}: configured, but has no data"), Role::Warning));
    lacking.chain(data.value().is_map().then(|| value_lines(data.value(), masker)).into_iter().flatten()).collect()
}

fn members(masker: &Masker, id: &MinionId, all: Value, switch: &MemberSwitch) -> Vec<PageNode> {
    let member = |(name, settings): (Value, Value)| {
        let (name, off) = (name.text(), is_off(settings));
        let (label, function) = if off { ("Enable it", switch.enable) } else { ("Disable it", switch.disable) };
        let flip = change(label, Call::new(function).kwarg("name", &name), std::slice::from_ref(id));
        let text = format!("{name}{}{}", timing(settings), if off { "  disabled" } else { "" });
        let lines = value_lines(settings, masker).into_iter().chain([flip]);
        PageNode::new(text, if off { Role::Warning } else { Role::Text }).folded(lines)
    };
    let whole =
        is_off(all).then(|| PageNode::new(format!("{} disabled; see Unfreeze below.", switch.whole), Role::Warning));
    whole.into_iter().chain(all.entries().filter(|(_, it)| it.is_map() || it.is_list()).map(member)).collect()
}

/// A scheduled job's function and when it runs.
fn timing(job: Value) -> String {
    let every =
        ["days", "hours", "minutes", "seconds"].map(|unit| Some(format!(" every {} {unit}", job.find(unit)?.text())));
    let at = ["cron", "when", "once"].map(|key| Some(format!(" {key} {}", job.find(key)?.text())));
    let function = job.find("function").map(|function| format!("  {}", function.text()));
    function.into_iter().chain(every.into_iter().chain(at).flatten()).collect()
}

pub fn pillar(MinionPillar { id, values: pillar, copy }: &MinionPillar) -> Page {
    let summary = match copy {
        PillarCopy::MasterCache => "As the master last rendered it",
        PillarCopy::HeldByMinion => "As the minion holds it",
    };
    let errors = pillar_errors(pillar.get("_errors"));
    let mut nodes: Vec<PageNode> = errors.iter().map(|error| PageNode::new(error, Role::Failed)).collect();
    nodes.push(change("Refresh pillar", Call::new("saltutil.refresh_pillar"), std::slice::from_ref(id)));
    let mut values = masked_lines(pillar.value(), &Masker::everything(pillar.value()));
    add_origins(&mut values, pillar.value(), "", id);
    if values.is_empty() {
        values.push(muted("It is empty. Look at the pillar's top file, then refresh."));
    }
    nodes.push(heading("Values").unfolded(values));
    Page { title: format!("Pillar of {id}"), summary: format!("{summary}; values are masked until revealed"), nodes }
}
