//! The pieces that screens are built from. A screen that implements `Outline` gets the framed pane, its scrollbar and
//! its breadcrumbs from the layout step, and needs only the pieces for its own rows.

pub mod ascii;
pub mod breadcrumbs;
pub mod diff;
pub mod framed;
