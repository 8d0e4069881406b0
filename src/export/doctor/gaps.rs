//! Says why something could not be gathered.

use crate::engine::checks::Gap;

pub fn gap_text(gap: &Gap) -> String {
    match gap {
        Gap::Request(error) => error.clone(),
        Gap::Unanswered { minion, function } => format!("{minion} did not answer {function}"),
        Gap::Trimmed { minion, function } => {
            format!("Salt trimmed the answer of {minion} to {function}; raise max_event_size")
        }
        Gap::Failed { minion, function, said } => format!("{function} failed on {minion}: {said}"),
        Gap::NoTime(minion) => format!("{minion} did not give its time in seconds"),
        Gap::NotOnBus(minion) => {
            format!("the answer of {minion} did not come over the event bus, where a second one would show")
        }
        Gap::NoMasterVersion => "manage.versions did not name the master's version".to_owned(),
        Gap::TooManyJobs(read) => format!("only the newest {read} jobs were read; raise limits.jobs_listed"),
        Gap::TooManyRunsForApi(most) => {
            format!("salt-api is asked for only {most} state runs; name a target, or run on the master")
        }
        Gap::ReactorMapOnMaster(path) => format!("the reactor map is in {path}, which can only be read on the master"),
        Gap::ReactorMapInvalid { path, error } => format!("the reactor map {path} is not valid YAML: {error}"),
        Gap::PathOnMaster(name) => format!("{name} is a path, which can only be looked for on the master"),
        Gap::PathUnsearchable(name) => {
            format!("{name} is relative or has a glob in a folder's name; look for it by hand")
        }
        Gap::NotLookedFor => "not looked for".to_owned(),
        Gap::Unreadable { path, error } => format!("cannot read {path}: {error}"),
        Gap::NotASaltLog(path) => {
            format!("its log_file is {path}, and saltdeck reads only files in log/salt or called minion.log")
        }
        Gap::NotText => "it is not text; look at it on the master".to_owned(),
        Gap::TooLarge => "it is over 1 MiB; look at it on the master".to_owned(),
        Gap::NotAServedPath(paths) => format!("{} is no path on the file server", paths.join(" or ")),
        Gap::NotInEnvironment { paths, saltenv } => {
            format!("salt://{} is not in {saltenv}; :files lists what is", paths.join(" or salt://"))
        }
        Gap::NoMinionUp => "no minion is up to fetch the file through".to_owned(),
        Gap::RenderFailed(errors) => errors.join("\n"),
        Gap::NoMaster => "this is a saved file, with no master to ask".to_owned(),
    }
}
