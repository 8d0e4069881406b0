//! The connection to a master, against real Salt.

use crate::lab::Lab;

#[test]
fn the_lab_runs_the_salt_version_that_was_asked_for() {
    let lab = Lab::shared();
    let versions = lab.salt(&["--out=txt", "*", "test.version"]);
    assert_eq!(versions.matches(&crate::lab::version()).count(), 3, "{versions}");
}
