//! `doctor`: named checks of the master and the fleet.

use anyhow::Result;

use super::args::Selection;
use crate::session::Session;

pub async fn check(_session: &mut Session, _selection: &Selection) -> Result<u8> {
    todo!()
}
