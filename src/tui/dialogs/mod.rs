//! What takes the keyboard for a while: a prompt on the last line, or a panel above it.

pub mod confirm;
mod confirm_panel;
pub mod form;
pub mod function;
pub mod fuzzy;
pub mod pace_fields;
pub mod palette;
pub mod panel;
pub mod pending_action;
pub mod prompt;
pub mod states;

pub enum Dialog {
    Palette(palette::Palette),
    Prompt(prompt::Prompt),
    States(states::StatesDialog),
    Function(function::FunctionDialog),
    Confirm(Box<confirm::Confirm>),
}
