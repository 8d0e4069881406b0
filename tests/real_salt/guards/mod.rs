//! Each promise of `docs/guarantees.md`, judged by what happens on a real minion.

mod health;
mod once_only;
mod previews;
mod read_only;
mod retries;
mod stopping;

use std::path::PathBuf;

use crate::lab::Lab;
use crate::support::Operator;

/// A file that is there only if something ran that should, or should not, have.
struct Marker(PathBuf);

impl Marker {
    fn new(lab: &Lab, name: &str) -> Self {
        Self(lab.dir().join(format!("marker-{name}")))
    }

    fn touch(&self) -> String {
        format!("touch {}", self.0.display())
    }

    /// Whether it was written since the last look.
    fn take(&self) -> bool {
        std::fs::remove_file(&self.0).is_ok()
    }

    /// An SLS of this name that writes the marker.
    fn with_sls(lab: &Lab, name: &str) -> Self {
        let marker = Self::new(lab, name);
        lab.write_state(&format!("{name}.sls"), &format!("{name}:\n  cmd.run:\n    - name: {}\n", marker.touch()));
        marker
    }
}

/// An operator whose default profile is the lab, marked as production.
fn on_production(lab: &Lab) -> Operator {
    let profile = format!("{{config_dir: {}, production: true}}", lab.config_dir().display());
    Operator::new(["--timeout", "30"]).with_config(&format!("default_profile: live\nprofiles: {{live: {profile}}}\n"))
}
