//! An event in a few words.

use crate::document::words::counted;
use crate::engine::Engine;
use crate::engine::event_log::{Body, LoggedEvent};
use crate::salt::secrets::Masker;
use crate::salt::{Event, Job, JobEvent, Value, yaml};
use crate::tui::words;

const GIST_BYTES: usize = 400;

pub struct EventSummary {
    pub kind: &'static str,
    pub who: String,
    pub what: String,
}

pub fn say(line: &LoggedEvent, engine: &Engine, masker: &Masker) -> EventSummary {
    let event = match &line.body {
        Body::Event(event) => event,
        Body::Mark(text) => return EventSummary { kind: "gap", who: String::new(), what: text.clone() },
    };
    let field = |name: &str| event.data.get(name).as_str().unwrap_or_default().into_owned();
    let (kind, who, what) = match event.job_event() {
        Some(JobEvent::New { jid }) => {
            let job = Job::from_load(crate::salt::Jid::new(jid), event.data.value());
            let target = masker.target(&job.target[..job.target.floor_char_boundary(GIST_BYTES)]);
            let target = &target[..target.floor_char_boundary(40)];
            let call = match job.call {
                Some(call) if call.runs_states() => format!("{} {}", call.function, masker.call(&call).title()),
                call => call.unwrap_or_default().function,
            };
            ("new", job.user, format!("{call} {target} ({})", counted(job.minions.len(), "minion")))
        }
        Some(JobEvent::Progress { jid, .. }) => {
            let title = engine.runs.by_jid(jid).map_or_else(|| format!("job {jid}"), |run| run.title());
            ("prog", String::new(), format!("{title}: states finishing"))
        }
        Some(JobEvent::Return { jid, minion }) => {
            let run = engine.runs.by_jid(jid).filter(|run| run.runs_states());
            let reply = run.and_then(|run| Some((run.is_preview(), run.results.reply(minion)?.counts)));
            let outcome = match reply.filter(|(_, counts)| counts.failed + counts.succeeded > 0) {
                Some((preview, counts)) => words::counts(counts, preview),
                None => returned(event, masker),
            };
            // In the event, the function lies behind all the states.
            let function = run.and_then(|run| run.call.as_ref()).map_or_else(|| field("fun"), |it| it.function.clone());
            ("ret", minion.to_owned(), format!("{function}  {outcome}"))
        }
        Some(JobEvent::RunnerNew { .. }) => ("runner", field("user"), format!("{} started", field("fun"))),
        Some(JobEvent::RunnerReturn { .. }) => {
            let failed = event.data.get("success").as_bool() == Some(false);
            ("runner", field("user"), format!("{} {}", field("fun"), if failed { "failed" } else { "ended" }))
        }
        None => match event.tag().splitn(4, '/').collect::<Vec<_>>()[..] {
            ["salt", "auth"] => ("auth", field("id"), auth_words(&field("act"))),
            ["salt", "key"] => ("key", field("id"), field("act")),
            ["salt", "minion", minion, "start"] => ("start", minion.to_owned(), "the minion has started".to_owned()),
            ["salt", "beacon", minion, name] => (
                "beacon",
                minion.to_owned(),
                format!("{} {}", name.trim_end_matches('/'), gist(event.data.value(), masker)),
            ),
            ["salt", "presence", _] => ("online", String::new(), presence_words(event.data.value())),
            _ => ("event", field("id"), format!("{} {}", event.tag(), gist(event.data.value(), masker))),
        },
    };
    EventSummary { kind, who, what }
}

/// Salt says each of these a second time under another tag, or for its own use.
pub fn is_noise(event: &Event) -> bool {
    let tag = event.tag();
    crate::salt::Jid::is_valid(&tag)
        || tag.starts_with("minion/refresh/")
        || tag.starts_with("salt/job/") && tag.ends_with("/publish")
}

fn auth_words(act: &str) -> String {
    match act {
        "pend" => "its key waits to be accepted".to_owned(),
        "accept" => "authenticated".to_owned(),
        "reject" => "its key is rejected".to_owned(),
        "denied" => "denied: another key has this id".to_owned(),
        other => other.to_owned(),
    }
}

fn presence_words(data: Value) -> String {
    let parts = ["present", "new", "lost"].into_iter().filter_map(|name| {
        let ids: Vec<_> = data.find(name)?.strings().collect();
        Some(if name == "present" || ids.len() > 5 {
            format!("{} {name}", ids.len())
        } else {
            format!("{name}: {}", ids.join(" "))
        })
    });
    parts.collect::<Vec<_>>().join(", ")
}

fn returned(event: &Event, masker: &Masker) -> String {
    let [function, arguments, value] = event.data.value().pick(["fun", "fun_args", "return"]);
    let call = crate::salt::Call::from_wire(&function.text(), arguments);
    yaml::flow(masker.returned(Some(&call), words::clipped(value, &mut { GIST_BYTES }).value()).value())
}

/// The payload, without what every event has.
fn gist(data: Value, masker: &Masker) -> String {
    let payload = data.find("data").filter(|inner| inner.is_map()).unwrap_or(data);
    let masked = masker.value(words::clipped(payload, &mut { GIST_BYTES }).value());
    let entries = masked.value().entries().map(|(key, value)| (key.text(), value));
    let telling =
        entries.filter(|(key, _)| !key.starts_with('_') && !["id", "tag", "cmd", "ts", "pretag"].contains(&&**key));
    telling.map(|(key, value)| format!("{key}={}", yaml::flow(value))).collect::<Vec<_>>().join(" ")
}
