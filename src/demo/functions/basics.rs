//! `test`, `sys`, `cmd` and `service`.

use std::collections::BTreeMap;

use super::invocation::{DemoFunction, Invocation, reply};
use crate::demo::arguments::required;
use crate::demo::jobs::DemoAnswer;
use crate::demo::pack::Map;
use crate::demo::process::Work;
use crate::demo::states::top;
use crate::salt::Data;
use crate::salt::target::Glob;

pub const FUNCTIONS: &[DemoFunction] = &[
    ("test.ping", "Answer True, to show that the minion is up.", |_| reply(&true)),
    ("test.version", "The minion's version of Salt.", |it| reply(&it.minion().grains.find("saltversion"))),
    ("test.echo", "Answer with the text given.", |it| Ok(required(it.call, "text", 0)?.to_data().into())),
    ("test.arg", "Show the arguments as the minion received them.", arguments),
    ("test.sleep", "Wait for some seconds, then answer True.", sleep),
    ("sys.doc", "Describe the functions or modules named.", doc),
    ("sys.list_functions", "List the functions, or those of the modules named.", list_functions),
    ("cmd.run", "Run a shell command. The demo knows a few by heart and runs none.", command),
    ("service.status", "Whether the service named is running.", service_status),
];

fn arguments(it: &mut Invocation) -> Result<Work, DemoAnswer> {
    let mut kwargs = Map::new();
    for (name, value) in &it.call.kwargs {
        kwargs.value(name, value.value());
    }
    for (name, value) in it.job.load().text("ret", "").data().value().entries() {
        kwargs.value(&format!("__pub_{}", name.text()), value);
    }
    let args = Data::list(it.call.args.iter().map(Data::value));
    Ok(Map::new().value("args", args.value()).map("kwargs", &kwargs).data().into())
}

fn sleep(it: &mut Invocation) -> Result<Work, DemoAnswer> {
    let length = required(it.call, "length", 0)?.text();
    let seconds = length.parse::<f64>().ok().filter(|seconds| *seconds >= 0.0);
    let error =
        || DemoAnswer::failed(&format!("The minion function caused an exception: ValueError: bad length {length:?}"));
    Ok(Work::Answer(seconds.ok_or_else(error)?, DemoAnswer::of(&true)))
}

/// The functions that the call's arguments name, as functions, modules or globs; all if it names none.
fn named(it: &Invocation) -> BTreeMap<&'static str, &'static str> {
    let patterns = it.call.args.iter().map(|name| name.value().text());
    let globs: Vec<Glob> = patterns.flat_map(|name| [Glob::new(&name), Glob::new(&format!("{name}.*"))]).collect();
    let wanted = it
        .tables
        .iter()
        .copied()
        .flatten()
        .filter(|(name, ..)| globs.is_empty() || globs.iter().any(|glob| glob.matches(name)));
    wanted.map(|(name, doc, _)| (*name, *doc)).collect()
}

fn doc(it: &mut Invocation) -> Result<Work, DemoAnswer> {
    let page = |(name, doc)| (name, format!("\n    {doc}\n\n    CLI Example:\n\n        salt '*' {name}\n    "));
    reply(&named(it).into_iter().map(page).collect::<BTreeMap<_, _>>())
}

fn list_functions(it: &mut Invocation) -> Result<Work, DemoAnswer> {
    reply(&named(it).keys().collect::<Vec<_>>())
}

fn command(it: &mut Invocation) -> Result<Work, DemoAnswer> {
    let line = required(it.call, "cmd", 0)?.text();
    let minion = it.minion();
    let grain = |name| minion.grains.find(name).map(|value| value.text().into_owned()).unwrap_or_default();
    let place = minion.host.place;
    let output = match line.split_whitespace().collect::<Vec<_>>()[..] {
        [] | ["true"] => String::new(),
        ["false"] => return Err(DemoAnswer::failed("")),
        ["echo", ref words @ ..] => words.join(" "),
        ["hostname"] => minion.id.to_string(),
        ["whoami"] => "root".to_owned(),
        ["uname", "-r"] => grain("kernelrelease"),
        ["uname"] => grain("kernel"),
        ["nproc"] => grain("num_cpus"),
        ["uptime"] => {
            format!(" up {} days,  0 users,  load average: 0.{:02}, 0.31, 0.28", 3 + place % 90, place * 7 % 100)
        }
        ["df", ..] => format!("Filesystem  Size  Use% Mounted on\n/dev/vda1    80G   {}% /", 20 + place * 13 % 70),
        ["sleep", seconds] => return Ok(Work::Answer(seconds.parse().unwrap_or(0.0), DemoAnswer::of(""))),
        [program, ..] => return Err(DemoAnswer::failed(&format!("/bin/sh: 1: {program}: not found"))),
    };
    reply(&output)
}

fn service_status(it: &mut Invocation) -> Result<Work, DemoAnswer> {
    let name = required(it.call, "name", 0)?.text();
    let world = &*it.world;
    let mut own = top(&world.fleet[it.index]).flat_map(|sls| world.catalog.entries_of(sls));
    reply(&own.any(|entry| entry.state.function == "service.running" && entry.state.name == name))
}
