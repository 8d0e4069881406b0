//! Choosing the states to preview or apply, and their arguments.

use super::form::{Field, Form, hint_line};
use super::fuzzy::fuzzy;
use super::panel::Panel;
use super::pending_action::Chosen;
use crate::salt::{Call, Data, args};
use crate::session::View;
use crate::tui::canvas::{Line, wrapped};
use crate::tui::refused::{ActionResult, Refused, refuse};
use crate::tui::share::salt_command;
use crate::tui::theme::Role;

pub const STATES: &str = "States";
pub const SALTENV: &str = "saltenv";
const PILLARENV: &str = "pillarenv";
const PILLAR: &str = "Pillar";
const EXCLUDE: &str = "Exclude";
const STATE_ID: &str = "Only id";
const QUEUE: &str = "Queue";

pub struct StatesDialog {
    pub preview: bool,
    pub chosen: Chosen,
    pub form: Form,
    /// Enter was pressed on something that is no call, so say why.
    pub refused: bool,
}

/// The form is kept from one use to the next, so that an apply follows its preview with the same arguments.
pub fn blank_form() -> Form {
    let fields = vec![
        Field::text(STATES, "", "SLS names; none is the highstate"),
        Field::text(SALTENV, "", ""),
        Field::text(PILLARENV, "", ""),
        Field { secret: true, ..Field::text(PILLAR, "", "inline, as {key: value}") },
        Field::text(EXCLUDE, "", "SLS names to leave out"),
        Field::text(STATE_ID, "", "one state id from these SLS"),
        Field::choice(QUEUE, ["no", "yes"], "wait for a run that is under way"),
    ];
    Form { fields, focus: 0 }
}

pub fn call_of(form: &Form) -> ActionResult<Call> {
    let mut call = Call::state_apply(&args::split(form.text(STATES))?)?;
    for (label, keyword) in [(SALTENV, "saltenv"), (PILLARENV, "pillarenv")] {
        if !form.text(label).is_empty() {
            call.set(keyword, Data::of(form.text(label)));
        }
    }
    let excluded: Vec<&str> = form.text(EXCLUDE).split([' ', ',']).filter(|name| !name.is_empty()).collect();
    if !excluded.is_empty() {
        call.set("exclude", Data::of(&excluded.join(",")));
    }
    match args::typed(form.text(PILLAR)) {
        _ if form.text(PILLAR).is_empty() => {}
        pillar if pillar.value().is_map() => call.set("pillar", pillar),
        _ => return refuse("Pillar must be a map, such as {version: '1.2'}"),
    }
    if form.chosen(QUEUE) == 1 {
        call.set("queue", Data::of(&true));
    }
    match form.text(STATE_ID) {
        "" => {}
        _ if call.args.is_empty() => return refuse("a single state id needs the SLS that it is in"),
        id if args::keyword(id).is_some() => return refuse("Salt would read an id with = in it as a keyword"),
        id => {
            call.function = "state.sls_id".to_owned();
            call.args.insert(0, Data::of(id));
        }
    }
    Ok(call)
}

impl StatesDialog {
    pub fn call(&self) -> ActionResult<Call> {
        call_of(&self.form).map(|call| if self.preview { call.previewing() } else { call })
    }

    pub fn saltenv(&self) -> String {
        let typed = self.form.text(SALTENV);
        if typed.is_empty() { "base" } else { typed }.to_owned()
    }

    pub fn suggest(&mut self, known: &[String]) {
        let Some(field) = self.form.field_mut(STATES) else { return };
        field.editor.suggest(|typed| {
            let (before, last) = typed.split_at(typed.rfind([' ', ',']).map_or(0, |at| at + 1));
            let names = fuzzy(last, known.iter().map(String::as_str));
            names.into_iter().map(|name| format!("{before}{}", args::shell_quote(name))).collect()
        });
    }

    /// `listing` is why there are no names to complete from, if there are none.
    pub fn panel(&self, view: &View, listing: Option<&str>, width: usize) -> Panel {
        let verb = if self.preview { "Preview" } else { "Apply" };
        let mut panel = Panel { title: format!("{verb} on {}", self.chosen.words()), ..Panel::default() };
        for (index, field) in self.form.fields.iter().enumerate() {
            self.form.draw_field(index, width, &mut panel);
            if field.label == STATES {
                let suggestions = if index == self.form.focus { field.editor.suggestion_line() } else { None };
                let beneath = suggestions.unwrap_or(Line::of(Role::Muted, listing.unwrap_or_default()));
                panel.lines.push(Line::of(Role::Text, " ".repeat(12)).then(beneath));
            }
        }
        let said = match self.call() {
            Ok(call) => (Role::Running, salt_command(&self.chosen.target, &call, &view.setup.masker)),
            Err(Refused(why)) => (if self.refused { Role::Failed } else { Role::Muted }, why),
        };
        panel.lines.extend(wrapped([&said], width).take(3));
        let go = if self.preview { "preview" } else { "go on to confirm" };
        panel.lines.push(hint_line([("enter", go), ("down", "next field"), ("ctrl-p", "earlier"), ("esc", "cancel")]));
        panel
    }
}
