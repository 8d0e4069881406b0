use serde_json::json;

use super::{file, write_on};
use crate::lab::Lab;
use crate::rollouts::operator;
use crate::support::Terminal;

#[test]
fn grains_are_counted_and_an_odd_answer_is_shown_as_a_diff() {
    let lab = Lab::shared();
    let operator = operator(&lab);
    let groups = operator.run(&["minions", "--group-by", "role", "--json"]).exits(0).json();
    let expected = json!([{"value": "web", "minions": ["web01", "web02"]}, {"value": "db", "minions": ["db03"]}]);
    assert_eq!(groups["groups"], expected);
    let addresses = operator.run(&["minions", "--group-by", "ip4_interfaces:lo", "--json"]).exits(0).json();
    assert_eq!(addresses["groups"][0], json!({"value": "127.0.0.1", "minions": ["db03", "web01", "web02"]}));

    let usual: String = (1..=60).map(|number| format!("Setting{number} no\n")).collect();
    write_on(&lab, &["web01", "web02"], "sshd", &usual);
    write_on(&lab, &["db03"], "sshd", &usual.replace("Setting40 no", "Setting40 yes"));
    let path = file(&lab, "{{ grains.id }}", "sshd");
    let read = format!("'cat {}'", path.display());
    let report = operator.run(&["run", "*", "cmd.run", &read, "template=jinja", "--yes"]).exits(0).stdout;
    let diff = "db03\n  Differs from the answer of web01 web02:\n    @@ line 39\n     Setting39 no\n    \
                -Setting40 no\n    +Setting40 yes\n     Setting41 no\n";
    assert!(report.ends_with(diff), "{report}");

    let mut terminal = Terminal::start(&operator, &[]);
    terminal
        .sees("Debian")
        .press("brole\r")
        .sees("2 values on 3 minions")
        .press("j\r")
        .sees("G@role:db")
        .sees("1 of 3");
    terminal.press("/\x15\r!").sees("Run a function").press(&format!("cmd.run {read} template=jinja\r"));
    terminal.sees("yes, on 3 minions").press("y").sees("+Setting40 yes").sees_no("Setting1 no");
}
