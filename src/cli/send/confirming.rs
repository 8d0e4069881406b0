//! Shows a proposal on the terminal, and takes the answer.

use anyhow::{Result, bail};

use crate::cli::output::{ask, can_ask, say};
use crate::document::words::{counted, folded_in_domain};
use crate::engine::{Answer, Confirmation, Confirmed, Proposal, SendWarning};
use crate::export::notes;
use crate::session::Session;

const IDS_WIDTH: usize = 100;

/// What could never be confirmed is refused before even a ping goes out.
pub fn check_confirmable(proposal: &Proposal, yes: bool) -> Result<()> {
    let pace = proposal.pace();
    if !pace.health_timeout.is_zero()
        && pace.steps.health.is_empty()
        && pace.wait_for.is_nothing()
        && !proposal.is_preview()
    {
        bail!("--health-timeout has nothing to wait for; add --health or --wait-for");
    }
    if proposal.confirmation() >= Confirmation::Yes && !yes && !can_ask() {
        bail!(cannot_ask(proposal));
    }
    Ok(())
}

fn cannot_ask(proposal: &Proposal) -> String {
    let call = proposal.masked_call();
    let what = match proposal.pace().steps.health.first() {
        Some(health) if !call.runs_states() || call.is_preview() => {
            format!("{} with the health check {health}", call.function)
        }
        _ => call.function.clone(),
    };
    let instead = if call.takes_state_events() && !call.is_preview() { ", or preview it first" } else { "" };
    let mut lines =
        vec![format!("{what} may change minions, and there is no terminal to confirm on; add --yes{instead}")];
    lines.extend(proposal.warnings().iter().map(|warning| format!("  {warning}")));
    lines.join("\n")
}

pub async fn confirm(session: &mut Session, proposal: Proposal, yes: bool) -> Result<Confirmed> {
    // Where every targeted minion is silent, nothing is sent, and all that follows is the report.
    let is_waived = yes || proposal.count() == 0;
    if is_waived || proposal.confirmation() == Confirmation::None || !can_ask() {
        let worth_saying = proposal.warnings().iter().filter(|warning| **warning != SendWarning::AllAtOnce);
        for warning in worth_saying {
            say(format!("saltdeck: {warning}"));
        }
        return Ok(proposal.confirm(if is_waived { Answer::Waived } else { Answer::Unasked })?);
    }
    show(&proposal, &session.label.master());
    let wants_count = matches!(proposal.confirmation(), Confirmation::TypedCount(_));
    let question = if wants_count { "Type the number of minions to go on: " } else { "Go on? [y/N] " };
    let typed = session.drive(ask(question.to_owned())).await?.to_lowercase();
    let answer = match typed.parse() {
        Ok(count) if wants_count => Answer::Count(count),
        _ if matches!(&*typed, "y" | "yes") => Answer::Yes,
        _ => bail!("not confirmed; nothing was sent"),
    };
    Ok(proposal.confirm(answer)?)
}

fn show(proposal: &Proposal, master: &str) {
    say(format!("{} {} on {master}", notes::verb(proposal), proposal.masked_call().typed_line()));
    say(format!(
        "  {}: {}",
        counted(proposal.minions().len(), "minion"),
        folded_in_domain(proposal.minions(), IDS_WIDTH)
    ));
    if !proposal.silent().is_empty() {
        say(format!("  Silent, and sent nothing: {}", folded_in_domain(proposal.silent(), IDS_WIDTH)));
    }
    if let Some(words) = notes::checked_first(proposal) {
        say(format!("  {words}"));
    }
    say(format!("  {}", notes::pace_of(proposal)));
    for line in notes::step_calls(proposal.pace()) {
        say(format!("  {line}"));
    }
    for warning in proposal.warnings() {
        let advice = if *warning == SendWarning::AllAtOnce { " --batch 1,10%,rest sends waves." } else { "" };
        say(format!("  {warning}{advice}"));
    }
}
