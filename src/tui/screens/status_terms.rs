//! The terms of Fleet's filter that go by a minion's status, such as `is:failing`, or by its master, as `member:east` does.
//!
//! Salt has no such term. For one minion each is simply true or false, so the filter is compiled as a target once for
//! each way that they can come out. `and`, `or` and `not` then bind exactly as they do in any other target.

use clap::ValueEnum;

use crate::engine::Minion;
use crate::history::StatusWord;
use crate::salt::members::{MemberSet, Membership};
use crate::salt::target::{Matcher, Target, TargetError, TargetKind, Verdict};
use crate::session::View;

const STATUS: &str = "is:";
const MEMBER: &str = "member:";
/// Each further term doubles the targets to compile.
const MOST_TERMS: usize = 5;

#[derive(Debug, thiserror::Error)]
pub enum StatusTermError {
    #[error("is: takes failing, silent, stale, drifting or muted")]
    UnknownWord,
    #[error("member: takes {0}")]
    UnknownMember(String),
    #[error("member: needs a profile with `members`")]
    NoMembers,
    #[error("too many is: terms; join some, as in is:failing,stale")]
    TooMany,
    #[error(transparent)]
    Target(#[from] TargetError),
}

/// It holds if any of its words does.
pub enum Term {
    Status(Vec<StatusWord>),
    Member(MemberSet),
}

/// In the filter's order.
pub fn read(filter: &str, membership: &Membership) -> Result<Vec<Term>, StatusTermError> {
    let mut terms = Vec::new();
    for word in filter.split_whitespace().map(|word| word.trim_start_matches('!')) {
        if let Some(words) = word.strip_prefix(STATUS) {
            let words: Result<_, _> = words.split(',').map(|word| StatusWord::from_str(word, true)).collect();
            terms.push(Term::Status(words.map_err(|_| StatusTermError::UnknownWord)?));
        } else if let Some(names) = word.strip_prefix(MEMBER) {
            if !membership.has_members() {
                return Err(StatusTermError::NoMembers);
            }
            let known = membership.members();
            let members: Option<_> = names.split(',').map(|name| known.iter().position(|it| it == name)).collect();
            terms.push(Term::Member(members.ok_or_else(|| StatusTermError::UnknownMember(known.join(", ")))?));
        }
    }
    if terms.len() > MOST_TERMS { Err(StatusTermError::TooMany) } else { Ok(terms) }
}

pub fn has_any(filter: &str) -> bool {
    filter.split_whitespace().any(is_term)
}

fn is_term(word: &str) -> bool {
    [STATUS, MEMBER].iter().any(|prefix| word.trim_start_matches('!').starts_with(prefix))
}

/// The filter for a minion of which term `n` is true if bit `n` of `outcomes` is set. A term that stands beside the rest
/// with no operator narrows all of it, and `!` turns only its own word round.
pub fn substituted(filter: &str, mut outcomes: usize) -> String {
    if !has_any(filter) {
        return filter.to_owned();
    }
    let mut target = String::from("(");
    let mut previous = "(";
    let mut depth = 0;
    for word in filter.split_whitespace() {
        let lacks_operator = !["(", "and", "or", "not"].contains(&previous) && ![")", "and", "or"].contains(&word);
        if depth == 0 && lacks_operator && (is_term(word) || is_term(previous)) {
            target += " ) and (";
        }
        depth += i32::from(word == "(") - i32::from(word == ")");
        previous = word;
        let bare = word.trim_start_matches('!');
        let operand = if is_term(word) {
            let holds = outcomes & 1 == 1;
            outcomes >>= 1;
            if holds { "*" } else { "( not * )" }.to_owned()
        } else if Target::typed(bare).kind == TargetKind::List && !bare.starts_with("L@") {
            format!("L@{bare}")
        } else {
            bare.to_owned()
        };
        target += &if bare == word { format!(" {operand}") } else { format!(" ( not ( {operand} ) )") };
    }
    target + " )"
}

/// `matchers` has one for each value of the `outcomes` of [`substituted`].
pub fn judge(terms: &[Term], matchers: &[Matcher], minion: &Minion, view: &View) -> Verdict {
    let status = view.history.answers.settled_status();
    let mut holding = 0;
    let mut in_doubt = 0;
    for (at, term) in terms.iter().enumerate() {
        let holds = match term {
            Term::Member(members) => Some(!view.engine.fleet.routes.holders(&minion.id).among(*members).is_empty()),
            Term::Status(_) if minion.resource.is_some() => Some(false),
            Term::Status(words) => {
                let fit = status.map(|status| status.fit(&minion.id, words));
                fit.filter(|fit| !fit.is_in_doubt).map(|fit| fit.fits)
            }
        };
        match holds {
            Some(holds) => holding |= usize::from(holds) << at,
            None => in_doubt |= 1 << at,
        }
    }
    let possible = matchers.iter().enumerate().filter(|(outcomes, _)| outcomes & !in_doubt == holding);
    let verdicts = possible.map(|(_, matcher)| minion.matched_by(matcher));
    verdicts.reduce(|one, other| if one == other { one } else { Verdict::Unknown }).unwrap_or(Verdict::Unknown)
}
