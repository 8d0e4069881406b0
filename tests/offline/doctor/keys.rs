//! The confirmations of the keys page, in a terminal of 80x24.

use saltdeck::demo::{Demo, Options};
use saltdeck::document::Link;
use saltdeck::questions::keys::Keys;
use tempfile::TempDir;

use super::desk::{Desk, line};
use crate::support::{Operator, Terminal};

#[test]
fn accepting_a_denied_key_shows_its_whole_fingerprint_and_that_of_the_key_it_replaces() {
    let dir = TempDir::new().unwrap();
    let demo = Demo::start(&dir.path().join("master"), Options { oncall: true, ..Options::quiet(40) }).unwrap();
    let page = Desk::on(demo.dir()).page(Link::to(Keys));
    let halves = |state| Vec::from_iter(line(&page, &[state, "web001"]).children[..2].iter().map(|it| it.text.clone()));
    let (denied, accepted) = (halves("denied"), halves("accepted"));
    assert!(denied != accepted && denied.join(":").len() == 95, "{denied:?} {accepted:?}");

    let operator = Operator::on(demo.dir());
    let mut terminal = Terminal::sized(&operator, &[], 80, 24);
    terminal.sees("40 minions").press(":keys\r").sees("1 denied").press("/denied\r").sees_no("2 pending");
    terminal.press("G\r").sees("Accept the denied key of web001");
    for (label, print) in [("denied key", denied), ("accepted key", accepted)] {
        terminal.sees(&format!("{label:<14}{}", print[0])).sees(&format!("{:<14}{}", "", print[1]));
    }
}
