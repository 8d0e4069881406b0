//! Words what may make an explanation incomplete.

use crate::tree::Doubt;

const MOST_TOLD: usize = 8;

pub fn notes(doubts: &[Doubt]) -> Vec<String> {
    let more = doubts.len().checked_sub(MOST_TOLD + 1).map(|more| format!("There are {} more such doubts.", more + 1));
    doubts.iter().take(MOST_TOLD).map(worded).chain(more).collect()
}

fn worded(doubt: &Doubt) -> String {
    match doubt {
        Doubt::Gap(error) => format!("Not read: {error}."),
        Doubt::NoGrains => "The master has no grains of this minion, so what depends on them is unknown.".into(),
        Doubt::OtherRenderer(path) => format!("{path} is not Jinja and YAML, and was not read."),
        Doubt::UnknownName(place) => {
            format!("{}:{} has a name that only Salt can work out, and was not followed.", place.path, place.line)
        }
        Doubt::MissingSls { name, listed } => {
            format!("{}:{} lists the SLS {name}, which does not exist.", listed.path, listed.line)
        }
        Doubt::ExternalPillars(names) => format!("The master's ext_pillar can set any key: {}.", names.join(", ")),
        Doubt::MasterTops(names) => format!("The master's master_tops can add any SLS: {}.", names.join(", ")),
        Doubt::OtherBackends(names) => format!("These file server backends were not read: {}.", names.join(", ")),
        Doubt::UnorderedEnvironments => {
            "Salt merges these environments in no fixed order; set env_order on the master, or a pillarenv.".into()
        }
        Doubt::EnvironmentAssumed(name) => {
            format!(
                "The answer depends on the minion's {name}. It did not say, so none is assumed; --{name} names one."
            )
        }
    }
}
