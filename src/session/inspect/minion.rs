//! One minion's schedule, beacons, mine and pillar.

use super::actions::{self, change};
use super::{Handle, Known, ask, doctor, heading, is_on_master, masked_lines, muted, opens, section};
use crate::engine::checks::{Gathered, PageRequest, Question, is_off, pillar_errors};
use crate::engine::page::{Node, Page, Tone};
use crate::salt::secrets::Masker;
use crate::salt::{Call, MinionId, Value};

/// The functions that switch one member of a schedule or a set of beacons.
struct Switch {
    whole: &'static str,
    enable: &'static str,
    disable: &'static str,
}

const JOBS: Switch =
    Switch { whole: "The whole schedule is", enable: "schedule.enable_job", disable: "schedule.disable_job" };
const BEACONS: Switch =
    Switch { whole: "All beacons are", enable: "beacons.enable_beacon", disable: "beacons.disable_beacon" };

pub async fn page(handle: &Handle, known: &Known, id: &MinionId) -> Gathered<Page> {
    let only = std::slice::from_ref(id);
    let mut nodes = vec![
        opens("Pillar", PageRequest::Pillar(id.clone())),
        opens("Top file entries, and their states rendered", PageRequest::Top(id.clone())),
    ];
    let questions = async {
        let ping = handle.ask(only, &Call::new("test.ping")).await;
        if ping.is_ok_and(|ping| ping.returns.is_empty()) {
            return None;
        }
        let put = |question: Question| ask(handle, id, question.call());
        Some(tokio::join!(
            put(Question::Schedule),
            put(Question::Beacons),
            put(Question::Grains),
            put(Question::MineFunctions)
        ))
    };
    let (answers, mine) = tokio::join!(questions, doctor::mine_of(handle, only));
    let summary = match answers {
        Some(_) => "Every action asks before it changes anything",
        None => "It does not answer: check salt-minion there. This is what the master holds",
    };
    let mut configured = None;
    if let Some((schedule, beacons, grains, functions)) = answers {
        let members = |all: Gathered<crate::salt::Data>, switch| all.map(|all| members(known, id, all.value(), switch));
        nodes.push(section("Schedule, with hidden jobs", members(schedule, &JOBS), "Nothing is scheduled."));
        nodes.push(section(
            "Beacons",
            members(beacons, &BEACONS),
            "None. `beacons` in its config or pillar sets them up.",
        ));
        let enable = |name: std::borrow::Cow<str>| {
            // As a list, so that the minion does not split the name at a comma.
            let enable = change("Enable it", Call::new("state.enable").arg(&[&name]), only);
            Node::new(name, Tone::Warning).unfolded([enable])
        };
        let disabled = grains.map(|grains| grains.get("state_runs_disabled").strings().map(enable).collect());
        nodes.push(section("Disabled states", disabled, "None."));
        configured = functions.ok();
    }
    let mine = mine.map(|mine| {
        let held = mine.get(id);
        let wanted = configured.iter().flat_map(|functions| functions.value().entries()).map(|(name, _)| name.text());
        let lacking = wanted.filter(|name| held.find(name).is_none());
        let lacking = lacking.map(|name| Node::new(format!("{name}: configured, but has no data"), Tone::Warning));
        lacking.chain(held.is_map().then(|| known.lines(held)).into_iter().flatten()).collect()
    });
    nodes.push(section("Mine", mine, "No data. `mine_functions` in its config or pillar fills it."));
    nodes.extend(actions::nodes(only));
    Ok(Page { title: format!("Minion {id}"), summary: summary.to_owned(), nodes })
}

fn members(known: &Known, id: &MinionId, all: Value, switch: &Switch) -> Vec<Node> {
    let member = |(name, settings): (Value, Value)| {
        let (name, off) = (name.text(), is_off(settings));
        let (label, function) = if off { ("Enable it", switch.enable) } else { ("Disable it", switch.disable) };
        let flip = change(label, Call::new(function).kwarg("name", &name), std::slice::from_ref(id));
        let text = format!("{name}{}{}", timing(settings), if off { "  disabled" } else { "" });
        let lines = known.lines(settings).into_iter().chain([flip]);
        Node::new(text, if off { Tone::Warning } else { Tone::Plain }).folded(lines)
    };
    let whole =
        is_off(all).then(|| Node::new(format!("{} disabled; see Unfreeze below.", switch.whole), Tone::Warning));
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

/// From the master's cache where we can read it: a minion's answer would leave the pillar on the bus and in the job cache.
pub async fn pillar(handle: &Handle, id: &MinionId) -> Gathered<Page> {
    let only = std::slice::from_ref(id);
    let mut cached = None;
    if is_on_master(handle) {
        cached = handle.gate.cached_minions(only).await.ok().and_then(|mut minions| minions.pop()?.pillar);
    }
    let (pillar, summary) = match cached {
        Some(pillar) => (pillar.all().to_data(), "As the master last rendered it"),
        None => (ask(handle, id, Call::new("pillar.raw")).await?, "As the minion holds it"),
    };
    let errors = pillar_errors(pillar.get("_errors"));
    let mut nodes: Vec<Node> = errors.iter().map(|error| Node::new(error, Tone::Bad)).collect();
    nodes.push(change("Refresh pillar", Call::new("saltutil.refresh_pillar"), only));
    let mut values = masked_lines(pillar.value(), &Masker::everything(pillar.value()));
    if values.is_empty() {
        values.push(muted("It is empty. Look at the pillar's top file, then refresh."));
    }
    nodes.push(heading("Values").unfolded(values));
    Ok(Page {
        title: format!("Pillar of {id}"),
        summary: format!("{summary}; values are masked until revealed"),
        nodes,
    })
}
