//! The console.
use crate::session::interrupts::{Interrupt, Interrupts};
use crate::session::{Context, Session};
pub enum Start {
    Fleet,
    File,
    Watch(Option<crate::salt::Jid>),
    Back(String),
}
pub enum Exit {
    Quit,
    Switch(String),
    Interrupted(Interrupt),
}
#[derive(Clone)]
pub struct Look;
impl Look {
    pub fn load(_: &str, _: &Context) -> Result<Self, String> {
        todo!()
    }
}
pub async fn run(_: &mut Session, _: Start, _: Look, _: &mut Interrupts) -> std::io::Result<Exit> {
    todo!()
}
