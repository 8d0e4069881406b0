//! Questions to 10,000 minions, and the comparison of two of their previews.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use saltdeck::engine::Run;
use saltdeck::engine::review::{
    FleetInputs, Impact, PlanCheck, PlanOrigin, PlanParts, PreviewedSide, SavedPlan, TreesNow,
};
use saltdeck::salt::secrets::Masker;
use saltdeck::salt::{Call, Data, Job, JobRecord, MinionId, Return};
use sha2::{Digest, Sha256};

use crate::demo::{Demo, STATES, files_named};
use crate::process::measure;
use crate::table::{FRAME, median, note, size, within};

const MINIONS: usize = 10_000;
const MOST: Duration = Duration::from_secs(2);

pub fn large_fleet() {
    let demo = Demo::start(MINIONS, "instant");
    histograms(&demo);
    let [base, branch] = ["base", "staging"].map(|saltenv| preview(&demo, saltenv));
    let minions: Vec<MinionId> = base.slots().keys().cloned().collect();
    let work = |what: &str| format!("{what}, 10,000 x {STATES}");

    let inputs = inputs_of(&base);
    let started = Instant::now();
    let side = |name, results| PreviewedSide { name, results, inputs: &inputs };
    let impact = Impact::of(side("staging", &branch.results), side("base", &base.results), &minions, Timestamp::now());
    within(&work("comparing a branch's preview with the base's"), started.elapsed(), MOST);
    assert!(impact.affected() > 0 && impact.unaffected.len() > MINIONS / 2);

    let (saved, started) = (plan_of(&base, &inputs), Instant::now());
    let check = PlanCheck::of(&saved, &plan_of(&branch, &inputs), &TreesNow::default());
    within(&work("comparing a new preview with a saved plan"), started.elapsed(), MOST);
    assert!(!check.differences.is_empty());

    let whole = measure(&demo.operator().command(&["plan", "*", "saltenv=staging", "--against", "base", "--yes"]));
    assert!(whole.stdout.contains("staging against base affects"), "{}", whole.stderr);
    within(&work("all of plan --against, CPU"), whole.cost.cpu, Duration::from_secs(10));
    note("Its memory", &size(whole.cost.peak_bytes));
}

fn histograms(demo: &Demo) {
    let operator = demo.operator();
    let mut console = demo.console(&operator);
    console.watch(Duration::from_secs(2));
    for (kind, grain) in [("a plain", "osfinger"), ("a list", "ipv4")] {
        let once = |_| {
            console.press(&format!("b{grain}"));
            console.watch(Duration::from_millis(100));
            let pressed = console.press("\r");
            let took = console.sees(&format!("values on {MINIONS} minions")) - pressed;
            console.press("\x1b");
            console.sees("every minion");
            took
        };
        within(&format!("counting 10,000 minions by {kind} grain, key to frame"), median((0..9).map(once)), FRAME);
    }
}

fn preview(demo: &Demo, saltenv: &str) -> Run {
    let keyword = format!("saltenv={saltenv}");
    let report = demo.operator().run(&["apply", "*", &keyword, "--test", "--yes", "--json"]).json();
    let job = Job { call: Some(Call::new("state.apply").previewing()), ..Job::default() };
    let mut run = Run::from_record(&JobRecord { job, returns: Vec::new() });
    let jids = report["jids"].as_array().cloned().unwrap_or_else(|| vec![report["jid"].clone()]);
    let folders = demo.job_folders();
    for file in jids.iter().flat_map(|jid| files_named("return.p", &folders[jid.as_str().unwrap()])) {
        let minion = MinionId::new(file.parent().unwrap().file_name().unwrap().to_str().unwrap());
        let cached = Data::from_written(std::fs::read(&file).unwrap());
        run.absorb(None, &[Return::new(minion, cached.get("return").to_data())]);
    }
    assert_eq!(run.slots().len(), MINIONS);
    run
}

/// One input for each state, with digests that differ from minion to minion as real ones do.
fn inputs_of(preview: &Run) -> FleetInputs {
    let answer = |minion: &MinionId| {
        let names: Vec<_> = preview.results.states(minion).map(|it| ["arguments", "", it.id, it.sls]).collect();
        let digests: Vec<_> = names.iter().map(|_| format!("{:016x}", fastrand::u64(1..))).collect();
        Data::of(&format!("{}\n{}", serde_json::json!(names), digests.join(" ")))
    };
    let answers: Vec<_> = preview.slots().keys().map(|minion| (minion, answer(minion))).collect();
    FleetInputs::of(answers.iter().map(|(minion, answer)| (*minion, Some(answer.value()))))
}

fn plan_of(preview: &Run, inputs: &FleetInputs) -> SavedPlan {
    let [master, master_id, user, target, target_type] = Default::default();
    SavedPlan::of(PlanParts {
        origin: PlanOrigin { master, master_id, user, time: Timestamp::now(), jid: None, target, target_type },
        call: preview.call.as_ref().unwrap(),
        results: &preview.results,
        statuses: preview.statuses().collect(),
        commit: None,
        inputs: inputs.clone(),
        masker: &Masker::default(),
        digest: &|text| Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect(),
    })
}
