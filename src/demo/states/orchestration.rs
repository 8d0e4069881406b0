//! The one orchestration in the tree.

use crate::demo::scenario::CHANGES_ONCE_SLS;

/// Each requires the one before it.
pub struct DemoStep {
    pub id: &'static str,
    pub target: &'static str,
    /// An SLS for `salt.state`, or with a dot a function for `salt.function`.
    pub work: &'static str,
}

pub const STEPS: [DemoStep; 4] = [
    DemoStep { id: "canaries", target: "web00[12]", work: "nginx" },
    DemoStep { id: "still-up", target: "web00[12]", work: "test.ping" },
    DemoStep { id: "web-tier", target: "web00?", work: "nginx" },
    DemoStep { id: "announce", target: "web001", work: CHANGES_ONCE_SLS },
];

impl DemoStep {
    pub fn is_function(&self) -> bool {
        self.work.contains('.')
    }

    pub fn kind(&self) -> &'static str {
        if self.is_function() { "function" } else { "state" }
    }

    pub fn name(&self) -> &'static str {
        if self.is_function() { self.work } else { self.id }
    }
}

pub fn source() -> String {
    let declare = |(place, step): (usize, &DemoStep)| {
        let work = if step.is_function() { "name" } else { "sls" };
        let after = place.checked_sub(1).map(|before| format!("    - require:\n      - salt: {}\n", STEPS[before].id));
        let id = step.id;
        let kind = step.kind();
        let target = step.target;
        format!(
            "{id}:\n  salt.{kind}:\n    - tgt: '{target}'\n    - {work}: {}\n{}",
            step.work,
            after.unwrap_or_default()
        )
    };
    STEPS.iter().enumerate().map(declare).collect::<Vec<_>>().join("\n")
}
