//! Keys by state, with their fingerprints and what can be done with each.

use std::collections::BTreeMap;

use super::{Handle, heading, is_on_master, muted};
use crate::engine::checks::Gathered;
use crate::engine::page::{Change, Link, Node, Page, Tone};
use crate::master::Keys;
use crate::salt::{Call, Grains, MinionId};

/// The label, the wheel function, the flag that it needs for a key in this state, and what follows from it.
type Action = (&'static str, &'static str, Option<&'static str>, &'static str);

struct State {
    name: &'static str,
    folder: &'static str,
    tone: Tone,
    actions: &'static [Action],
}

const GAINS: &str = "That machine will get its pillar and take jobs.";
const LOSES: &str = "The minion will get no more jobs.";
const COMES_BACK: &str = "It comes back if the machine tries again.";

const PENDING: State = State {
    name: "pending",
    folder: "minions_pre",
    tone: Tone::Warning,
    actions: &[
        ("Accept", "key.accept_dict", None, GAINS),
        ("Reject", "key.reject_dict", None, "That machine will be turned away from now on."),
        ("Delete", "key.delete_dict", None, COMES_BACK),
    ],
};
const DENIED: State = State {
    name: "denied",
    folder: "minions_denied",
    tone: Tone::Bad,
    actions: &[
        ("Delete", "key.delete_dict", None, COMES_BACK),
        (
            "Accept",
            "key.accept_dict",
            Some("include_denied"),
            "It replaces the accepted key of that id, and the machine that sent it will get that minion's pillar.",
        ),
    ],
};
const REJECTED: State = State {
    name: "rejected",
    folder: "minions_rejected",
    tone: Tone::Muted,
    actions: &[
        ("Accept", "key.accept_dict", Some("include_rejected"), GAINS),
        ("Delete", "key.delete_dict", None, COMES_BACK),
    ],
};
const ACCEPTED: State = State {
    name: "accepted",
    folder: "minions",
    tone: Tone::Plain,
    actions: &[
        ("Reject", "key.reject_dict", Some("include_accepted"), LOSES),
        ("Delete", "key.delete_dict", None, LOSES),
    ],
};

/// Without the wheel, `Gate::keys` knows only the accepted minions, which here would read as "none is pending".
pub async fn list(handle: &Handle) -> Gathered<Keys> {
    let is_readable = |folder| {
        std::fs::read_dir(std::path::Path::new(&*handle.gate.info().config.get("pki_dir").text()).join(folder)).is_ok()
    };
    if !(is_on_master(handle) && is_readable(PENDING.folder)) {
        handle.gate.wheel(&Call::new("key.list_all")).await.map_err(|error| error.to_string())?;
    }
    handle.gate.keys().await.map_err(|error| error.to_string())
}

pub async fn page(handle: &Handle) -> Gathered<Page> {
    let finger = Call::new("key.finger").kwarg("match", "*");
    let (keys, prints) = tokio::join!(list(handle), handle.gate.wheel(&finger));
    let keys = keys?;
    let all =
        [(PENDING, &keys.pending), (DENIED, &keys.denied), (REJECTED, &keys.rejected), (ACCEPTED, &keys.accepted)];
    let mut nodes = Vec::new();
    if let Err(error) = &prints {
        nodes.push(Node::new(format!("No fingerprints: {error}"), Tone::Warning));
    }
    let prints = prints.unwrap_or_default();
    for (state, ids) in all.iter().filter(|(_, ids)| !ids.is_empty()) {
        let prints = Grains::new(prints.get(state.folder));
        let is_accepted = state.folder == ACCEPTED.folder;
        let key = |id: &MinionId| {
            let print = prints.find(id).map(|print| print.text());
            let shown = print.as_deref().map(halves).into_iter().flatten().map(muted);
            let lines = shown.chain(state.actions.iter().map(|action| change(state, id, print.as_deref(), action)));
            let about = if is_accepted { vec![id.clone()] } else { Vec::new() };
            Node { open: !is_accepted && ids.len() <= 3, ..Node::new(&**id, state.tone).about(about).folded(lines) }
        };
        let group = heading(format!("{} {}", ids.len(), state.name)).folded(ids.iter().map(key));
        nodes.push(Node { open: !is_accepted || nodes.is_empty(), ..group });
    }
    if nodes.is_empty() {
        nodes.push(muted("The master has no keys. Start a minion that points at it, and its key appears here."));
    }
    let summary = "Before accepting, compare with `salt-call --local key.finger` on the machine".to_owned();
    Ok(Page { title: "Keys".to_owned(), summary, nodes })
}

/// A SHA-256 fingerprint is wider than a terminal.
fn halves(print: &str) -> Vec<String> {
    print.split(':').collect::<Vec<_>>().chunks(16).map(|pairs| pairs.join(":")).collect()
}

/// The `_dict` functions take ids as they are, where the others would read an id as a glob or a list.
fn change(state: &State, id: &MinionId, print: Option<&str>, &(label, function, flag, effect): &Action) -> Node {
    let call = Call::new(function).kwarg("match", &BTreeMap::from([(state.folder, [id])]));
    let call = flag.into_iter().fold(call, |call, flag| call.kwarg(flag, &true));
    let print = print.map(|print| format!(" Its fingerprint is {print}.")).unwrap_or_default();
    let question = format!("{label} the {} key of {id}, and no other? {effect}{print}", state.name);
    Node::new(format!("{label} this key"), Tone::Changed).linked(Link::Change(Change::Wheel { call, question }))
}
