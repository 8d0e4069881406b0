//! Two previews compared: a branch with its base, and a saved plan with a new preview.

use jiff::Timestamp;
use saltdeck::engine::results::{Expect, Results, Status};
use saltdeck::engine::review::{Impact, ImpactKind, PlanCheck, PlanInputs, PlanOrigin, SavedPlan};
use saltdeck::salt::secrets::Masker;
use saltdeck::salt::{Call, MinionId};
use serde_json::{Value, json};

use super::{Step, answer, failed, passed, states};

const WHEN: &str = "2026-12-07T13:05:09Z";

fn would(id: &str, changes: Value) -> Step<'_> {
    (id, Value::Null, "is set to be changed", changes)
}

fn adds(line: &str) -> Step<'static> {
    would("conf", json!({"diff": format!("--- \n+++ \n@@ -1 +1 @@\n+{line}\n")}))
}

fn previewed(value: &Value) -> Results {
    let mut results = Results::new(Expect::Preview);
    results.record(&answer("web01", value));
    results
}

fn impact(branch: &Value, base: &Value) -> Impact {
    let [branch, base] = [branch, base].map(previewed);
    Impact::of(&branch, &base, &[MinionId::new("web01")], ["feature", "base"], WHEN.parse().unwrap())
}

#[test]
fn only_what_differs_between_the_two_previews_is_the_branchs_doing() {
    use ImpactKind::*;
    let missing = |saltenv| format!("Source file salt://conf not found in saltenv '{saltenv}'");
    let (in_feature, in_base) = (missing("feature"), missing("base"));
    let table: [(Option<Step>, Option<Step>, &[ImpactKind]); 12] = [
        (Some(passed("conf")), Some(passed("conf")), &[]),
        (Some(adds("a")), Some(passed("conf")), &[Changed]),
        (Some(adds("a")), Some(adds("b")), &[Changed]),
        (Some(passed("conf")), Some(adds("a")), &[Changed]),
        (Some(adds("a")), Some(adds("a")), &[Drift]),
        (Some(adds("made 2026-12-07 13:05:11")), Some(adds("made 2026-12-07 13:05:09")), &[Drift]),
        (Some(adds("OnCalendar=04:00:00")), Some(adds("OnCalendar=03:00:00")), &[Changed]),
        (Some(passed("conf")), None, &[Added]),
        (None, Some(adds("a")), &[Removed]),
        (Some(failed("conf", &in_feature)), Some(passed("conf")), &[Failing]),
        (Some(failed("conf", &in_feature)), None, &[Failing, Added]),
        (Some(failed("conf", &in_feature)), Some(failed("conf", &in_base)), &[FailsInBoth]),
    ];
    for (branch, base, kinds) in table {
        let [ours, theirs] =
            [&branch, &base].map(|step| states(&Vec::from_iter(step.iter().cloned().chain([passed("other")]))));
        let found: Vec<ImpactKind> = impact(&ours, &theirs).by_state.into_keys().map(|(kind, _)| kind).collect();
        assert_eq!(found, kinds, "{branch:?} against {base:?}");
    }
}

#[test]
fn a_file_that_both_sides_would_create_is_not_vouched_for() {
    let both = states(&[would("new", json!({"newfile": "/etc/a"})), adds("a")]);
    assert_eq!(Vec::from_iter(impact(&both, &both).unseen), ["new"]);
}

#[test]
fn a_side_with_no_states_is_never_read_as_everything_removed_or_added() {
    let (good, unrendered) =
        (states(&[passed("conf")]), json!(["Rendering SLS 'feature:app' failed: Jinja syntax error"]));
    let busy = json!([
        "The function \"state.apply\" is running as PID 7 and was started at 2026 with jid 20261207130509000000"
    ]);
    for (branch, base, broken) in [(&unrendered, &good, 1), (&busy, &good, 0), (&good, &unrendered, 0)] {
        let found = impact(branch, base);
        assert_eq!((found.broken.len(), found.uncompared.len(), found.by_state.len()), (broken, 1 - broken, 0));
    }
}

fn plan(steps: &[Step], key: &str, tree: &str) -> SavedPlan {
    let (minion, time) = (MinionId::new("web01"), WHEN.parse::<Timestamp>().unwrap());
    let [master, master_id, user, target, target_type] = Default::default();
    let digest = |text: &str| {
        let hasher = std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::default();
        std::hash::BuildHasher::hash_one(&hasher, (key, text)).to_string()
    };
    SavedPlan::of(PlanInputs {
        origin: PlanOrigin { master, master_id, user, time, jid: None, target, target_type },
        call: &Call::new("state.apply").previewing(),
        results: &previewed(&states(steps)),
        statuses: vec![(&minion, Status::Changed)],
        commit: None,
        tree_digest: Some(tree),
        masker: &Masker::new(&["password".to_owned()]),
        digest: &digest,
    })
}

#[test]
fn a_plan_is_stale_for_any_real_difference_and_for_no_noise() {
    let run = |pid: u32, name: &str| would("conf", json!({"pid": pid, "cmd": format!("/tmp/__salt.tmp.{name}.sh")}));
    let table = [
        (vec![adds("a")], vec![adds("a"), passed("new")], false),
        (vec![run(41, "ab12cd_9"), adds("a")], vec![run(77, "zz98xy_1"), adds("a")], false),
        (vec![adds("# 2026-12-07 13:05:09")], vec![adds("# 2026-12-07 15:44:02")], false),
        (vec![adds("timeout 30s")], vec![adds("timeout 60s")], true),
        (vec![adds("port 8080")], vec![adds("port 8081")], true),
        (vec![adds("listen 10.0.0.1")], vec![adds("listen 10.0.0.2")], true),
        (vec![adds("password=one")], vec![adds("password=two")], true),
        (vec![adds("a")], vec![passed("conf")], true),
        (vec![adds("a")], vec![adds("a"), would("new", json!({"mode": "0600"}))], true),
        (vec![adds("a")], vec![adds("a"), failed("new", "no such user")], true),
    ];
    for (saved, fresh, is_stale) in table {
        let check = PlanCheck::of(&plan(&saved, "key", "tree"), &plan(&fresh, "key", "tree"));
        assert_eq!((check.is_stale(), &check.doubts[..]), (is_stale, &[][..]), "{saved:?} then {fresh:?}");
    }
}

#[test]
fn a_changed_tree_is_stale_only_for_contents_that_no_preview_shows() {
    let table = [
        (adds("a"), false),
        (would("conf", json!({"newfile": "/etc/a"})), true),
        (would("conf", json!({"diff": "<show_changes=False>"})), true),
    ];
    for (step, is_stale) in table {
        let steps = [step];
        assert_eq!(PlanCheck::of(&plan(&steps, "key", "old"), &plan(&steps, "key", "new")).is_stale(), is_stale);
        let keyless = PlanCheck::of(&plan(&steps, "key", "old"), &plan(&steps, "other key", "old"));
        assert_eq!((keyless.is_stale(), keyless.doubts.len()), (false, usize::from(is_stale)));
    }
}
