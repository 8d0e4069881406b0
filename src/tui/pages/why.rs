//! Where a pillar value or a state comes from, line by line.

use super::node::{Page, PageLink, PageNode};
use super::parts::{muted, opens};
use crate::export::why::{ASKING_WARNING, OriginLine, OriginReport, OriginRole, pillar_report, state_report};
use crate::salt::secrets::Masker;
use crate::salt::{MinionId, Value};
use crate::session::PageRequest;
use crate::session::why::{PillarQuestion, StateQuestion};
use crate::tree::{PillarExplanation, StateExplanation, TreeError, TreeKind, TreePlace};
use crate::tui::theme::Role;

pub fn pillar(question: &PillarQuestion, found: &Result<PillarExplanation, TreeError>, masker: &Masker) -> Page {
    let mut page = page(&pillar_report(&question.minion, &question.key, found, masker));
    if !question.asks_minion && found.is_ok() {
        let asking = PageRequest::PillarOrigin(PillarQuestion { asks_minion: true, ..question.clone() });
        page.nodes.push(opens(format!("Ask whether the minion's own copy differs. {ASKING_WARNING}"), asking));
    }
    Page { title: format!("Why {}", question.key), ..page }
}

pub fn state(question: &StateQuestion, found: &Result<StateExplanation, TreeError>, masker: &Masker) -> Page {
    let mut page = page(&state_report(&question.minion, &question.id, found, masker));
    page.nodes.push(opens("Ask the minion for its top file entries", PageRequest::Top(question.minion.clone())));
    Page { title: format!("Why {}", question.id), ..page }
}

fn page(report: &OriginReport) -> Page {
    let row = |(line, text): (&OriginLine, String)| {
        let role = match line.role {
            OriginRole::Wins | OriginRole::Declares => Role::Heading,
            OriginRole::Overridden => Role::Muted,
            OriginRole::MayWin | OriginRole::Removes | OriginRole::Excludes => Role::Warning,
            _ => Role::Text,
        };
        PageNode { link: link_to(&line.place), ..PageNode::new(text, role) }
    };
    let rows = report.lines.iter().zip(report.rows()).map(row);
    Page {
        title: String::new(),
        summary: report.answer.clone(),
        nodes: rows.chain(report.notes.iter().map(muted)).collect(),
    }
}

/// A file on disk is edited. One of a git remote can only be shown, and only if the file server has it.
pub fn link_to(place: &TreePlace) -> Option<PageLink> {
    let served = || PageLink::Page(PageRequest::File { path: place.path.clone(), saltenv: place.environment.clone() });
    let edited = place.on_disk.clone().map(|path| PageLink::Edit { path, line: place.line });
    edited.or_else(|| (place.tree == TreeKind::States).then(served))
}

/// Gives each of the nodes that show a pillar the page that says where its key comes from.
pub fn add_origins(nodes: &mut [PageNode], value: Value, above: &str, minion: &MinionId) {
    let keys = value.entries().map(|(key, inner)| (key.text().into_owned(), inner));
    let items = value.items().enumerate().map(|(at, inner)| (at.to_string(), inner));
    for (node, (step, inner)) in nodes.iter_mut().zip(keys.chain(items)) {
        let key = format!("{above}{step}");
        add_origins(&mut node.children, inner, &format!("{key}:"), minion);
        let question = PillarQuestion { minion: minion.clone(), key, pillarenv: None, asks_minion: false };
        node.origin = Some(Box::new(PageRequest::PillarOrigin(question)));
    }
}
