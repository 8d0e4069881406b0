//! The operator's own keys.

use crate::engine::Fleet;
use crate::salt::{Jid, MinionId};
use crate::session::{Exit, LocalCommand, View};
use crate::store::config::{Placeholder, Shortcut, fill_in};
use crate::tui::app::App;
use crate::tui::dialogs::pending_action::Chosen;
use crate::tui::pane::Focus;
use crate::tui::refused::{ActionResult, refuse};

impl App {
    pub(in crate::tui) fn run_shortcut(&mut self, view: &View, place: usize, focus: &Focus) -> ActionResult {
        let Some((name, shortcut)) = view.setup.config.shortcuts.iter().nth(place) else { return Ok(()) };
        let minions = self.screens.marked_or(focus);
        if let Some(call) = shortcut.call() {
            if minions.is_empty() {
                return refuse("This row names no minion.");
            }
            return self.confirm_launch(view, call?, &Chosen::listed(minions)).map(drop);
        }
        if view.label.read_only && !shortcut.read_only {
            return refuse(format!("Read-only mode: {name} is off. If it changes nothing, give it `read_only: true`."));
        }
        let job = self.focused_job(view, focus);
        let command = local_command(shortcut, &minions, job.as_ref(), &view.engine.fleet);
        self.outbox.leave(Exit::Command(command.map_err(|why| format!("{name} was not run: {}.", why.0))?));
        Ok(())
    }
}

fn local_command(
    shortcut: &Shortcut,
    minions: &[MinionId],
    job: Option<&Jid>,
    fleet: &Fleet,
) -> ActionResult<LocalCommand> {
    let only = || match minions {
        [only] => Ok(only),
        [] => refuse("this row names no minion"),
        _ => refuse(format!("it takes one minion, and {} are chosen", minions.len())),
    };
    let value = |placeholder: Placeholder| match placeholder {
        Placeholder::Id => only().map(MinionId::to_string),
        Placeholder::Jid => job.map(Jid::to_string).ok_or("this row names no job".into()),
        Placeholder::Grain(path) => {
            let id = only()?;
            let grain = fleet.grains(id).and_then(|grains| grains.at(path));
            // A list, such as `fqdn_ip4`, stands for its first item.
            let text = grain.map(|it| it.items().next().unwrap_or(it)).filter(|it| !it.is_list() && !it.is_map());
            Ok(text.ok_or_else(|| format!("{id} has no grain {path} with a value"))?.text().into_owned())
        }
    };
    let argument = |word: &String| fill_in(word, |placeholder| value(placeholder).and_then(inert));
    let words = shortcut.words()?.iter().map(argument).collect::<Result<_, _>>()?;
    let mut environment = Vec::new();
    for (name, template) in &shortcut.environment {
        environment.push((name.clone(), fill_in(template, value)?));
    }
    environment.extend([
        ("SALTDECK_MINION".to_owned(), only().map(MinionId::to_string).unwrap_or_default()),
        ("SALTDECK_MINIONS".to_owned(), minions.iter().map(|id| &**id).collect::<Vec<_>>().join("\n")),
        ("SALTDECK_JID".to_owned(), job.map(Jid::to_string).unwrap_or_default()),
    ]);
    if minions.iter().any(|id| id.contains('\n')) {
        return refuse("an id has a line break, and would pass for two");
    }
    Ok(LocalCommand { words, environment, waits: shortcut.wait })
}

/// A minion chooses its id and grains, and programs such as ssh and tmux hand their arguments on to a shell.
fn inert(value: String) -> ActionResult<String> {
    let is_plain = |letter: char| letter.is_alphanumeric() || "._-:".contains(letter);
    if !value.starts_with(|first: char| first.is_alphanumeric() || first == '_') || !value.chars().all(is_plain) {
        return refuse(format!("{value:?} could be taken for an option or for shell syntax; pass it in `environment`"));
    }
    Ok(value)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::salt::Grains;

    fn command(line: &str, id: &str, fqdn: &str) -> ActionResult<LocalCommand> {
        let mut fleet = Fleet::default();
        let id = MinionId::new(id);
        fleet.add(&id);
        fleet.set_data(&id, Some(Grains::new(crate::data!({"fqdn": fqdn, "ips": ["10.0.0.1"]}).value())), None);
        let environment = [("HOST".to_owned(), "{grain:fqdn}".to_owned())].into();
        local_command(
            &Shortcut { command: Some(line.to_owned()), environment, ..Shortcut::default() },
            &[id],
            None,
            &fleet,
        )
    }

    #[test]
    fn a_value_is_one_plain_argument_or_is_refused() {
        let words =
            command("ssh root@{grain:fqdn} '{print}' {grain:ips} {id}", "web01", "a.example").map(|it| it.words);
        assert_eq!(words, Ok(["ssh", "root@a.example", "{print}", "10.0.0.1", "web01"].map(String::from).into()));
        for bad in ["-oProxyCommand=x", "+cmd", "a;b", "$(x)", "`x`", "a b", "", "a\nb", "@file", "../x", "{jid}"] {
            assert!(command("ssh {grain:fqdn}", "web01", bad).is_err(), "{bad}");
            assert!(command("ssh {id}", bad, "a").is_err(), "{bad}");
            let passed = command("env", "web01", bad).map(|it| it.environment[0].1.clone());
            assert_eq!(passed.as_deref(), Ok(bad));
        }
        assert!(command("less {jid}", "web01", "a").is_err() && command("ssh {grain:none}", "web01", "a").is_err());
    }
}
