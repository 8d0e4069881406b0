//! Our reading of real returns, beside Salt's own.

use saltdeck::engine::Run;
use saltdeck::engine::results::{Expect, Results, Status};
use saltdeck::salt::{MAX_DEPTH, MinionId, Progress, Return, json};
use saltdeck::saved;

use crate::lab::Lab;

/// Every kind of requisite, and three faults: one on all minions, one on two, one on one.
/// Salt leaves the last out of the return, where only the state that it blocked shows.
const STATES: &str = r#"
before: {test.succeed_with_changes: [{prereq: [{test: changes}]}]}
changes: {test.succeed_with_changes: []}
listens: {test.nop: [{listen: [{test: changes}]}]}
watches: {test.succeed_without_changes: [{watch: [{test: changes}]}]}
skipped: {test.fail_without_changes: [{onfail: [{test: changes}]}]}
several: {test.nop: [{names: [a, b]}]}
aside: {cmd.run: [{name: 'true'}, {parallel: true}]}
locked:
  cmd.run:
    - name: echo "$(date +%T.%N) {{ grains.id }} lock held by pid $$" >&2; exit 1
    - retry: {attempts: 2, interval: 0}
behind: {test.nop: [{require: [{cmd: locked}]}]}
further: {test.nop: [{require: [{test: behind}]}]}
{% if grains.id.startswith('web') %}
absent: {file.managed: [{name: '{{ grains.workdir }}.absent'}, {source: 'salt://counts/{{ grains.id }}.conf'}]}
{% else %}
ahead: {test.nop: [{prereq: [{webthing: unknown}]}]}
unknown: {webthing.configured: []}
{% endif %}
"#;

const OUTPUTTER: &str = r#"
import json, sys
import salt.config, salt.output
opts = dict(salt.config.master_config(sys.stdin.readline().strip() + "/master"), color=False)
for minion, states in json.load(sys.stdin).items():
    print(salt.output.out_format({minion: states}, "highstate", opts))
"#;

fn open(text: &str) -> Run {
    let saved = saved::parse(text.as_bytes(), MAX_DEPTH).unwrap();
    assert_eq!(saved.cut, None, "{text}");
    Run::from_record(&saved.record)
}

#[test]
fn three_planted_faults_are_three_causes_and_the_counts_are_salt_s() {
    let lab = Lab::shared();
    lab.write_state("counts.sls", STATES);
    let returns = lab.salt(&["*", "state.apply", "counts", "--out=json", "--static", "--timeout=60"]);
    let printed = lab.python(OUTPUTTER, format!("{}\n{returns}", lab.config_dir().display()).as_bytes());

    for run in [open(&returns), open(&printed)] {
        assert_eq!(run.slots().len(), 3);
        for minion in lab.minions() {
            let summary = printed.split_once(&format!("Summary for {minion}")).unwrap().1;
            let salts =
                |label: &str| summary.split_once(label).unwrap().1.split_whitespace().next().unwrap().parse().unwrap();
            let ours = run.results.reply(minion).unwrap().counts;
            assert_eq!((ours.succeeded, ours.failed), (salts("Succeeded:"), salts("Failed:")), "{minion}: {printed}");
        }
        let causes = run.results.causes();
        let found: Vec<_> =
            causes.iter().map(|cause| (cause.minions.len(), cause.states.iter().collect::<Vec<_>>())).collect();
        assert_eq!(found, [(3, vec!["locked"]), (2, vec!["absent"]), (1, vec!["ahead"])], "{printed}");
        assert_eq!(causes[0].summary, "<id> lock held by pid <pid> (exit 1)");
        assert_eq!(causes[0].blocked.iter().collect::<Vec<_>>(), ["behind", "further"]);
    }
}

/// Applies an SLS, and prints its progress events and its return.
const WITH_PROGRESS: &str = r#"
import json, sys
import salt.client, salt.config, salt.utils.event
config, minion, sls = json.load(sys.stdin)
opts = salt.config.client_config(config + "/master")
bus = salt.utils.event.get_master_event(opts, opts["sock_dir"], listen=True)
jid = salt.client.LocalClient(mopts=opts).cmd_async(minion, "state.apply", [sls], kwarg={"state_events": True})
progress = []
while True:
    event = bus.get_event(wait=60, tag="salt/job/" + jid, full=True)
    if "/prog/" in event["tag"]:
        progress.append(event["data"]["data"])
    elif "/ret/" in event["tag"]:
        print(json.dumps({"progress": progress, "return": event["data"]["return"]}))
        break
"#;

#[test]
fn only_a_run_that_was_cut_short_is_incomplete() {
    let lab = Lab::shared();
    let minion = MinionId::new(&lab.minions()[0]);
    let whole = STATES.split_once("locked:").unwrap().0;
    // Templates render before any state runs, so this soft-kills its own job with no race.
    let kill = format!(
        "{{% for file in salt['file.readdir'](opts.cachedir ~ '/proc') if file.isdigit() %}}\
         {{% do salt['state.soft_kill'](file, 'several') %}}{{% endfor %}}{whole}"
    );
    for (name, text, expected) in [("whole", whole, Status::Changed), ("killed", &kill, Status::Incomplete)] {
        lab.write_state(&format!("counts_{name}.sls"), text);
        let job = serde_json::json!([lab.config_dir(), minion, format!("counts_{name}")]);
        let seen = json::parse(lab.python(WITH_PROGRESS, job.to_string().as_bytes()).as_bytes(), MAX_DEPTH).unwrap();
        let mut results = Results::new(Expect::Apply);
        for event in seen.get("progress").items() {
            let total = event.get("len").as_i64().unwrap() as usize;
            results.record_progress(&minion, Progress { result: event.get("ret"), total });
        }
        assert_eq!(results.record(&Return::from_envelope(minion.clone(), &seen))[0].1, expected, "{seen:?}");
    }
}
