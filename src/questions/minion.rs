//! One minion's schedule, beacons, mine and pillar.

use super::actions::{self, offer};
use super::probe::{Probe, is_off, mines, pillar_errors};
use super::question::{Question, Scope};
use super::top::Top;
use super::why::WhyPillar;
use crate::document::{Document, Link, Node, Role, masked_value, value_nodes};
use crate::salt::secrets::Masker;
use crate::salt::{Call, MinionId, Value};
use crate::session::{Context, Gap};

#[derive(Debug, Clone)]
pub struct Minion(pub MinionId);

impl Question for Minion {
    type Answer = Document;

    async fn ask(self, context: &Context) -> Result<Document, Gap> {
        let Self(id) = &self;
        let only = std::slice::from_ref(id);
        let (switches, mine) = tokio::join!(switches(context, id), mines(context, only));
        let mut nodes = vec![
            Node::opens("Pillar", Pillar(id.clone())),
            Node::opens("Top file entries, and their states rendered", Top(id.clone())),
        ];
        let summary = match switches {
            Some(_) => "Every action asks before it changes anything",
            None => "It does not answer: check salt-minion there. This is what the master holds",
        };
        let Switches { sections, mine_functions } = switches.unwrap_or_default();
        nodes.extend(sections);
        let mine = mine.as_ref().map(|mines| mine_nodes(mines.get(id), &mine_functions, context.masker()));
        nodes.push(Node::section("Mine", mine, "No data. `mine_functions` in its config or pillar fills it."));
        nodes.extend(actions::sections(only));
        Ok(Document::new(format!("Minion {id}"), summary, nodes))
    }

    fn scope(&self) -> Scope<'_> {
        Scope::MasterOf(&self.0)
    }

    fn tell(document: &Document) -> Document {
        document.clone()
    }
}

/// What only the minion itself can say.
#[derive(Default)]
struct Switches {
    sections: Vec<Node>,
    mine_functions: Vec<String>,
}

/// The functions that switch one member of a schedule or of a set of beacons.
struct MemberSwitch {
    whole: &'static str,
    enable: &'static str,
    disable: &'static str,
}

const JOBS: MemberSwitch =
    MemberSwitch { whole: "The whole schedule is", enable: "schedule.enable_job", disable: "schedule.disable_job" };
const BEACONS: MemberSwitch =
    MemberSwitch { whole: "All beacons are", enable: "beacons.enable_beacon", disable: "beacons.disable_beacon" };

/// None if the minion misses a ping.
async fn switches(context: &Context, id: &MinionId) -> Option<Switches> {
    if let Err(Gap::Unanswered { .. }) = context.return_of(id, &Call::new("test.ping")).await {
        return None;
    }
    let probe = |probe: Probe| context.value_of(id, probe.call());
    let (schedule, beacons, grains, mine_functions) =
        tokio::join!(probe(Probe::Schedule), probe(Probe::Beacons), probe(Probe::Grains), probe(Probe::MineFunctions));
    let schedule = schedule.as_ref().map(|all| members(all.value(), &JOBS, id, context.masker()));
    let beacons = beacons.as_ref().map(|all| members(all.value(), &BEACONS, id, context.masker()));
    let disabled = grains.as_ref().map(|grains| disabled_states(grains.get("state_runs_disabled"), id));
    let mine_functions = mine_functions.unwrap_or_default();
    Some(Switches {
        sections: vec![
            Node::section("Schedule, with hidden jobs", schedule, "Nothing is scheduled."),
            Node::section("Beacons", beacons, "None. `beacons` in its config or pillar sets them up."),
            Node::section("Disabled states", disabled, "None."),
        ],
        mine_functions: mine_functions.value().entries().map(|(name, _)| name.text().into_owned()).collect(),
    })
}

fn disabled_states(names: Value, id: &MinionId) -> Vec<Node> {
    let mut nodes = Vec::new();
    for name in names.strings() {
        // The name goes in a list, so that the minion does not split it at a comma.
        let enable = offer("Enable it", Call::new("state.enable").arg(&[&name]), std::slice::from_ref(id));
        nodes.push(Node::new(name, Role::Warning).unfolded([enable]));
    }
    nodes
}

fn members(all: Value, switch: &MemberSwitch, id: &MinionId, masker: &Masker) -> Vec<Node> {
    let mut nodes = Vec::new();
    if is_off(all) {
        nodes.push(Node::new(format!("{} disabled; see Unfreeze below.", switch.whole), Role::Warning));
    }
    for (name, settings) in all.entries().filter(|(_, settings)| settings.is_map() || settings.is_list()) {
        let text = format!("{}{}", name.text(), timing(settings));
        let (node, label, function) = if is_off(settings) {
            (Node::new(text + "  disabled", Role::Warning), "Enable it", switch.enable)
        } else {
            (Node::plain(text), "Disable it", switch.disable)
        };
        let mut lines = value_nodes(settings, masker);
        lines.push(offer(label, Call::new(function).kwarg("name", &name.text()), std::slice::from_ref(id)));
        nodes.push(node.folded(lines));
    }
    nodes
}

/// A scheduled job's function and when it runs.
fn timing(job: Value) -> String {
    let mut text = job.find("function").map(|function| format!("  {}", function.text())).unwrap_or_default();
    for unit in ["days", "hours", "minutes", "seconds"] {
        text.extend(job.find(unit).map(|count| format!(" every {} {unit}", count.text())));
    }
    for key in ["cron", "when", "once"] {
        text.extend(job.find(key).map(|time| format!(" {key} {}", time.text())));
    }
    text
}

fn mine_nodes(held: Value, configured: &[String], masker: &Masker) -> Vec<Node> {
    let lacking = configured.iter().filter(|name| held.find(name).is_none());
    let mut nodes: Vec<Node> =
        lacking.map(|name| Node::new(format!("{name}: configured, but has no data"), Role::Warning)).collect();
    if held.is_map() {
        nodes.extend(value_nodes(held, masker));
    }
    nodes
}

#[derive(Debug, Clone)]
pub struct Pillar(pub MinionId);

impl Question for Pillar {
    type Answer = Document;

    /// Prefers the master's cache, because a minion's answer would leave the pillar on the bus and in the job cache.
    async fn ask(self, context: &Context) -> Result<Document, Gap> {
        let Self(id) = &self;
        let (pillar, source) = match context.pillars.of(id).await {
            Some(pillar) => (pillar, "As the master last rendered it"),
            None => (context.value_of(id, Call::new("pillar.raw")).await?, "As the minion holds it"),
        };
        let errors = pillar_errors(pillar.get("_errors"));
        let mut nodes: Vec<Node> = errors.into_iter().map(|error| Node::new(error, Role::Failed)).collect();
        nodes.push(offer("Refresh pillar", Call::new("saltutil.refresh_pillar"), std::slice::from_ref(id)));
        let mut values = masked_value(pillar.value(), Masker::everything(pillar.value()).value());
        add_origins(&mut values, pillar.value(), "", id);
        nodes.push(Node::section("Values", Ok(values), "It is empty. Look at the pillar's top file, then refresh."));
        Ok(Document::new(format!("Pillar of {id}"), format!("{source}; values are masked until revealed"), nodes))
    }

    fn scope(&self) -> Scope<'_> {
        Scope::MasterOf(&self.0)
    }

    fn tell(document: &Document) -> Document {
        document.clone()
    }
}

/// Gives each of the nodes that show a pillar the question of where its key comes from.
fn add_origins(nodes: &mut [Node], value: Value, above: &str, minion: &MinionId) {
    let keys = value.entries().map(|(key, inner)| (key.text().into_owned(), inner));
    let items = value.items().enumerate().map(|(at, inner)| (at.to_string(), inner));
    for (node, (step, inner)) in nodes.iter_mut().zip(keys.chain(items)) {
        let key = format!("{above}{step}");
        add_origins(&mut node.children, inner, &format!("{key}:"), minion);
        node.origin = Some(Link::to(WhyPillar { minion: minion.clone(), key, pillarenv: None, asks_minion: false }));
    }
}
