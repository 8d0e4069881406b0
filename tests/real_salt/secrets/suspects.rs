//! A commit that is suspected of a failure gives no secret away, in its reason or in its diff.

use super::{apply_unseen, assert_clean, assert_files_clean, printed_forms, run_clean};
use crate::lab::Lab;
use crate::support::{Operator, Terminal};

const LOGIN: &str = "
login:
  test.configurable_test_state:
    - result: {{ pillar.app.tier == 'silver' }}
    - changes: False
    - comment: tier {{ pillar.app.tier }} refused {{ pillar.app.password }} and {{ pillar.get('word') }}
";
/// The password is several words to whatever splits a text.
const BROKEN_PILLAR: &str = "
{% set spare = ['canary-Spare1'] %}
{% if spare[0] != 'canary-Other2' %}
app:
  tier: platinum
  password: Kestrel771!canary-Zq8wombat
  note: Osprey442 canary-Inline3
{% endif %}
passwords:
  - canary-Listed4
  - canary-Colon5: rest
";

#[test]
fn a_suspects_reason_and_diff_hold_no_part_of_a_secret() {
    let lab = Lab::builder().minions(1).start();
    lab.write_state("login.sls", LOGIN);
    lab.write_pillar("common.sls", "app: {tier: silver, password: canary-Before0}\n");
    lab.commit("Start");
    let passed = apply_unseen(&lab, "web01", &["login"]);
    lab.write_pillar("common.sls", BROKEN_PILLAR);
    lab.commit("Replace canary-Before0");
    let failed = apply_unseen(&lab, "web01", &["login", "pillar={word: Osprey442 canary-Inline3}"]);

    let operator = Operator::on(lab.config_dir());
    let forms = printed_forms(&operator, &failed);
    for text in &forms {
        assert!(!text.contains("Kestrel771") && !text.contains("Osprey442"), "{text}");
    }
    assert!(forms[0].contains("Suspect") && forms[0].contains("'platinum'"), "{}", forms[0]);
    // Only the pillar's commits know the password of the job that passed.
    printed_forms(&Operator::on(lab.config_dir()), &passed);

    let mut console = Terminal::sized(&operator, &[], 140, 50);
    console
        .sees("bus:live")
        .press("0")
        .sees("suspect ")
        .press("jj\r")
        .sees("+passwords:")
        .sees("+{% if spare[0] != '********' %}");
    assert_clean("the terminal", &String::from_utf8_lossy(&console.written()));
    assert!(!console.text().contains("Kestrel771"));
    console.press("q");
    assert_files_clean(operator.home());
}

#[test]
fn a_cause_that_joins_or_picks_lines_keeps_their_secrets_masked() {
    let lab = Lab::shared();
    let states = r#"
joined:
  test.configurable_test_state:
    - result: False
    - changes: False
    - comment: "bad config:\npassword = canary-Joined1"
picked:
  cmd.run:
    - name: cat DIR/excerpts.pem; false
"#;
    lab.write_state("excerpts.sls", &states.replace("DIR", lab.dir().to_str().unwrap()));
    let key = "-----BEGIN PRIVATE KEY-----\nerror canary-Body2\n-----END PRIVATE KEY-----\n";
    std::fs::write(lab.dir().join("excerpts.pem"), key).unwrap();
    lab.salt_run(&["fileserver.clear_file_list_cache"]);

    let operator = Operator::on(lab.config_dir());
    for form in ["--json", "--markdown"] {
        let report = run_clean(&operator, &["apply", "web01", "excerpts", "--yes", form]).exits(1).stdout;
        assert!(report.contains("bad config: password = ********"), "{report}");
    }
}
