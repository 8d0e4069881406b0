//! The master's keys by state, with their fingerprints and what can be done with each.

use std::collections::BTreeMap;
use std::path::Path;

use clap::Args;
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::question::{Question, Scope};
use crate::document::{Change, Document, Node, Role};
use crate::salt::{Call, Data, Grains, MinionId};
use crate::session::{Context, Gap, Gathered};
use crate::worker::blocking;

/// A state with no more keys than this shows their fingerprints at once.
const FEW_KEYS: usize = 3;
/// A SHA-256 fingerprint has 32 pairs of digits, which take 95 columns.
const PAIRS_PER_LINE: usize = 16;

#[derive(Debug, Clone, Args)]
pub struct Keys;

/// Where an id has keys in several states, the first of these decides how it stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum KeyState {
    Accepted,
    Rejected,
    Pending,
    Denied,
}

impl KeyState {
    /// The folder under `pki_dir`, which is also what the wheel calls this state.
    pub(super) fn folder(self) -> &'static str {
        match self {
            Self::Accepted => "minions",
            Self::Rejected => "minions_rejected",
            Self::Pending => "minions_pre",
            Self::Denied => "minions_denied",
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Accepted => "accepted",
            Self::Rejected => "rejected",
            Self::Pending => "pending",
            Self::Denied => "denied",
        }
    }
}

#[derive(Serialize)]
pub struct KeyListing {
    /// The ids in each state, each with its fingerprint if that is known.
    #[serde(flatten)]
    keys: BTreeMap<KeyState, BTreeMap<MinionId, Option<String>>>,
    /// Why there are no fingerprints.
    error: Option<String>,
}

impl Question for Keys {
    type Answer = KeyListing;

    async fn ask(self, context: &Context) -> Result<KeyListing, Gap> {
        let mut listed = list(context).await?;
        // A master's own keys go by Salt's ids.
        let membership = context.gate.membership();
        for name in listed.entry(KeyState::Accepted).or_default() {
            *name = MinionId::new(membership.salt_id(name));
        }
        let (texts, error) = match key_texts(context, &listed).await {
            Ok(texts) => (texts, None),
            Err(why) => (Data::default(), Some(why.to_string())),
        };
        let mut keys = BTreeMap::new();
        for (state, ids) in listed {
            // `Grains` indexes a map, so that a large fleet's lookups are not quadratic.
            let texts = Grains::new(texts.get(state.folder()));
            // Salt 3008 can hold several denied keys of one id, and then no one fingerprint is that id's.
            let print = |id: &MinionId| Some(fingerprint(&texts.find(id)?.as_str()?));
            keys.insert(state, ids.iter().map(|id| (id.clone(), print(id))).collect());
        }
        Ok(KeyListing { keys, error })
    }

    fn scope(&self) -> Scope<'_> {
        Scope::EachMaster
    }

    fn tell(listing: &KeyListing) -> Document {
        let mut nodes = Vec::new();
        if let Some(why) = &listing.error {
            nodes.push(Node::new(format!("No fingerprints: {why}"), Role::Warning));
        }
        for (state, role) in [
            (KeyState::Pending, Role::Warning),
            (KeyState::Denied, Role::Failed),
            (KeyState::Rejected, Role::Muted),
            (KeyState::Accepted, Role::Text),
        ] {
            let Some(keys) = listing.keys.get(&state).filter(|keys| !keys.is_empty()) else { continue };
            let mut group = Node::heading(format!("{} {}", keys.len(), state.name()));
            group.open = state != KeyState::Accepted || nodes.is_empty();
            for id in keys.keys() {
                let prints = listing.fingerprint_lines(state, id).into_iter().map(Node::muted);
                let offers = actions(state).into_iter().map(|action| offer(listing, state, id, &action));
                let mut key = Node::new(&**id, role).folded(prints.chain(offers));
                if state == KeyState::Accepted {
                    key.minions = vec![id.clone()];
                } else {
                    key.open = keys.len() <= FEW_KEYS;
                }
                group.children.push(key);
            }
            nodes.push(group);
        }
        nodes.push(Node::muted(if nodes.is_empty() {
            "The master has no keys. Start a minion that points at it, and its key appears here."
        } else {
            "These are SHA-256, as on a minion. On Salt 3008.4, `salt-key -f` differs."
        }));
        Document::new("Keys", "Before accepting, compare with `salt-call --local key.finger` on the machine", nodes)
    }
}

/// The ids in each state.
pub(super) async fn list(context: &Context) -> Gathered<BTreeMap<KeyState, Vec<MinionId>>> {
    // Without the folder or the wheel, the gate knows only the accepted minions, which would read as "none is pending".
    let pending = Path::new(&*context.gate.info().config.get("pki_dir").text()).join(KeyState::Pending.folder());
    if !context.is_on_master() || std::fs::read_dir(pending).is_err() {
        context.gate.wheel(&Call::new("key.list_all")).await?;
    }
    let keys = context.gate.keys().await?;
    Ok(BTreeMap::from([
        (KeyState::Accepted, keys.accepted),
        (KeyState::Rejected, keys.rejected),
        (KeyState::Pending, keys.pending),
        (KeyState::Denied, keys.denied),
    ]))
}

/// The text of each key, by its folder and then its id.
async fn key_texts(context: &Context, listed: &BTreeMap<KeyState, Vec<MinionId>>) -> Gathered<Data> {
    let pki = context.gate.info().config.get("pki_dir").as_str().map(String::from);
    let listed = listed.clone();
    let from_files = move || {
        let pki = pki?;
        let mut texts = BTreeMap::<&str, BTreeMap<MinionId, String>>::new();
        for (state, ids) in listed {
            for id in ids {
                let text = std::fs::read_to_string(Path::new(&pki).join(state.folder()).join(&*id)).ok()?;
                texts.entry(state.folder()).or_default().insert(id, text);
            }
        }
        Some(Data::of(&texts))
    };
    match blocking(from_files).await {
        Some(texts) => Ok(texts),
        None => Ok(context.gate.wheel(&Call::new("key.print").kwarg("match", "*")).await?),
    }
}

/// As a minion's `key.finger` gives it: the digest of the lines between the first and the last, each with a line feed.
/// The master's own `key.finger` is not asked. On 3008.4 it digests those two lines too, and so never matches a minion's.
fn fingerprint(pem: &str) -> String {
    let lines: Vec<&str> = pem.lines().filter(|line| !line.trim().is_empty()).collect();
    let mut digest = Sha256::new();
    for line in lines.iter().take(lines.len().saturating_sub(1)).skip(1) {
        digest.update(line);
        digest.update("\n");
    }
    digest.finalize().iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":")
}

impl KeyListing {
    fn fingerprint_lines(&self, state: KeyState, id: &MinionId) -> Vec<String> {
        let Some(Some(print)) = self.keys.get(&state).and_then(|keys| keys.get(id)) else { return Vec::new() };
        print.split(':').collect::<Vec<_>>().chunks(PAIRS_PER_LINE).map(|pairs| pairs.join(":")).collect()
    }
}

struct KeyAction {
    label: &'static str,
    function: &'static str,
    /// The flag without which the wheel function passes over a key in this state.
    flag: Option<&'static str>,
    effect: &'static str,
}

fn actions(state: KeyState) -> Vec<KeyAction> {
    let accept = |flag, effect| KeyAction { label: "Accept", function: "key.accept_dict", flag, effect };
    let reject = |flag, effect| KeyAction { label: "Reject", function: "key.reject_dict", flag, effect };
    let delete = |effect| KeyAction { label: "Delete", function: "key.delete_dict", flag: None, effect };
    let gains = "That machine will get its pillar and take jobs.";
    let loses = "The minion will get no more jobs.";
    let comes_back = "It comes back if the machine tries again.";
    let replaces =
        "It replaces the accepted key of that id, and the machine that sent it will get that minion's pillar.";
    let turned_away = "That machine will be turned away from now on.";
    match state {
        KeyState::Pending => vec![accept(None, gains), reject(None, turned_away), delete(comes_back)],
        KeyState::Denied => vec![delete(comes_back), accept(Some("include_denied"), replaces)],
        KeyState::Rejected => vec![accept(Some("include_rejected"), gains), delete(comes_back)],
        KeyState::Accepted => vec![reject(Some("include_accepted"), loses), delete(loses)],
    }
}

/// The `_dict` functions take ids as they are, where the others would read an id as a glob or a list.
fn offer(listing: &KeyListing, state: KeyState, id: &MinionId, action: &KeyAction) -> Node {
    let mut call = Call::new(action.function).kwarg("match", &BTreeMap::from([(state.folder(), [id])]));
    if let Some(flag) = action.flag {
        call = call.kwarg(flag, &true);
    }
    let mut question = format!("{} the {} key of {id}, and no other? {}", action.label, state.name(), action.effect);
    // A denied key is only understood beside the accepted key that it conflicts with.
    let compared = if state == KeyState::Denied { vec![state, KeyState::Accepted] } else { vec![state] };
    for shown in compared {
        let mut label = format!("{} key", shown.name());
        for line in listing.fingerprint_lines(shown, id) {
            question += &format!("\n{:<14}{line}", std::mem::take(&mut label));
        }
    }
    Node::offers(format!("{} this key", action.label), Change::Wheel { call, question })
}
