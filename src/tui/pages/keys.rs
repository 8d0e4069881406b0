//! Keys by state, with their fingerprints and what can be done with each.

use std::collections::BTreeMap;

use super::node::{Page, PageAction, PageLink, PageNode};
use super::parts::{failure_text, heading, muted};
use crate::salt::{Call, MinionId};
use crate::session::page_content::{KeyFolder, KeyListing};
use crate::tui::theme::Role;

/// A folder with no more keys than this shows their fingerprints at once.
const FEW_KEYS: usize = 3;
/// A SHA-256 fingerprint has 32 pairs of digits, which take 95 columns.
const PAIRS_PER_LINE: usize = 16;

struct KeyAction {
    label: &'static str,
    function: &'static str,
    /// The flag without which the wheel function passes over a key in this state.
    flag: Option<&'static str>,
    effect: &'static str,
}

fn actions(folder: KeyFolder) -> Vec<KeyAction> {
    let accept = |flag, effect| KeyAction { label: "Accept", function: "key.accept_dict", flag, effect };
    let reject = |flag, effect| KeyAction { label: "Reject", function: "key.reject_dict", flag, effect };
    let delete = |effect| KeyAction { label: "Delete", function: "key.delete_dict", flag: None, effect };
    let gains = "That machine will get its pillar and take jobs.";
    let loses = "The minion will get no more jobs.";
    let comes_back = "It comes back if the machine tries again.";
    let replaces =
        "It replaces the accepted key of that id, and the machine that sent it will get that minion's pillar.";
    let turned_away = "That machine will be turned away from now on.";
    match folder {
        KeyFolder::Pending => vec![accept(None, gains), reject(None, turned_away), delete(comes_back)],
        KeyFolder::Denied => vec![delete(comes_back), accept(Some("include_denied"), replaces)],
        KeyFolder::Rejected => vec![accept(Some("include_rejected"), gains), delete(comes_back)],
        KeyFolder::Accepted => vec![reject(Some("include_accepted"), loses), delete(loses)],
    }
}

fn look(folder: KeyFolder) -> (&'static str, Role) {
    match folder {
        KeyFolder::Pending => ("pending", Role::Warning),
        KeyFolder::Denied => ("denied", Role::Failed),
        KeyFolder::Rejected => ("rejected", Role::Muted),
        KeyFolder::Accepted => ("accepted", Role::Text),
    }
}

pub fn page(listing: &KeyListing) -> Page {
    let mut nodes = Vec::new();
    if let Err(why) = &listing.fingerprints {
        nodes.push(PageNode::new(format!("No fingerprints: {}", failure_text(why)), Role::Warning));
    }
    for (&folder, keys) in &listing.folders {
        let ((state, role), is_accepted) = (look(folder), folder == KeyFolder::Accepted);
        let key = |(id, print): (&MinionId, &Option<String>)| {
            let print = print.iter().flat_map(|print| fingerprint_lines(print)).map(muted);
            let lines = print.chain(actions(folder).into_iter().map(|action| offer(listing, folder, id, &action)));
            let about = if is_accepted { vec![id.clone()] } else { Vec::new() };
            PageNode {
                open: !is_accepted && keys.len() <= FEW_KEYS,
                ..PageNode::new(&**id, role).about(about).folded(lines)
            }
        };
        let group = heading(format!("{} {state}", keys.len())).folded(keys.iter().map(key));
        nodes.push(PageNode { open: !is_accepted || nodes.is_empty(), ..group });
    }
    if nodes.is_empty() {
        nodes.push(muted("The master has no keys. Start a minion that points at it, and its key appears here."));
    }
    let summary = "Before accepting, compare with `salt-call --local key.finger` on the machine".to_owned();
    Page { title: "Keys".to_owned(), summary, nodes }
}

fn fingerprint_lines(print: &str) -> Vec<String> {
    print.split(':').collect::<Vec<_>>().chunks(PAIRS_PER_LINE).map(|pairs| pairs.join(":")).collect()
}

/// The `_dict` functions take ids as they are, where the others would read an id as a glob or a list.
fn offer(listing: &KeyListing, folder: KeyFolder, id: &MinionId, action: &KeyAction) -> PageNode {
    let call = Call::new(action.function).kwarg("match", &BTreeMap::from([(folder.name(), [id])]));
    let call = action.flag.into_iter().fold(call, |call, flag| call.kwarg(flag, &true));
    let mut question = format!("{} the {} key of {id}, and no other? {}", action.label, look(folder).0, action.effect);
    // A denied key is only understood beside the accepted key that it conflicts with.
    for shown in [folder].into_iter().chain((folder == KeyFolder::Denied).then_some(KeyFolder::Accepted)) {
        let print = listing.folders.get(&shown).and_then(|keys| keys.get(id)?.as_deref());
        let mut label = format!("{} key", look(shown).0);
        for line in print.into_iter().flat_map(fingerprint_lines) {
            question += &format!("\n{:<14}{line}", std::mem::take(&mut label));
        }
    }
    let label = format!("{} this key", action.label);
    PageNode::new(label, Role::Changed).linked(PageLink::Action(PageAction::Wheel { call, question }))
}
