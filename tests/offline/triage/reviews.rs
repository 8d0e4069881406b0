//! Two previews compared: a branch with its base, and a saved plan with a new preview.

use jiff::Timestamp;
use saltdeck::engine::results::{Expect, Results, Status};
use saltdeck::engine::review::{
    FleetInputs, Impact, ImpactKind, PlanCheck, PlanOrigin, PlanParts, PreviewedSide, SavedPlan, TreesNow,
};
use saltdeck::salt::secrets::Masker;
use saltdeck::salt::{Call, Data, MinionId};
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

/// Rows of `KIND ID DIGEST`. With none, the minion did not answer.
fn inputs(rows: &[&str]) -> FleetInputs {
    let rows: Vec<Vec<&str>> = rows.iter().map(|row| row.split(' ').collect()).collect();
    let names: Vec<_> = rows.iter().map(|row| [row[0], "file", row[1], "app", "base", ""]).collect();
    let digests: Vec<_> = rows.iter().map(|row| row[2]).collect();
    let answer = Data::of(&format!("{}\n{}", json!(names), digests.join(" ")));
    FleetInputs::of([(&MinionId::new("web01"), (!rows.is_empty()).then(|| answer.value()))])
}

type Rows = &'static [&'static str];

const SAME: Rows = &["arguments conf 1"];

fn impact(branch: &Value, base: &Value) -> Impact {
    impact_with((branch, &inputs(SAME)), (base, &inputs(SAME)))
}

fn impact_with(branch: (&Value, &FleetInputs), base: (&Value, &FleetInputs)) -> Impact {
    let (ours, theirs) = (previewed(branch.0), previewed(base.0));
    let branch = PreviewedSide { name: "feature", results: &ours, inputs: branch.1 };
    let base = PreviewedSide { name: "base", results: &theirs, inputs: base.1 };
    Impact::of(branch, base, &[MinionId::new("web01")], WHEN.parse().unwrap())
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
fn a_branch_changes_a_state_by_its_inputs_whatever_the_previews_show() {
    // The base's inputs, the branch's, whether the state is changed, and whether anything is unchecked.
    let table: [(Rows, Rows, bool, bool); 9] = [
        (SAME, SAME, false, false),
        (SAME, &["arguments conf 2"], true, false),
        (SAME, &["arguments conf 1", "file conf 2"], true, false),
        (&["template conf 1", "import conf 2"], &["template conf 1", "import conf 3"], false, false),
        (&["template conf 1~9"], &["template conf 2~9"], false, false),
        (&["template conf 1~9", "import conf 3"], &["template conf 2~9", "import conf 4"], true, false),
        (&["template conf -", "import conf 2"], &["template conf -", "import conf 3"], true, false),
        (&["template conf -"], &["template conf -"], false, true),
        (SAME, &[], false, true),
    ];
    for step in [passed("conf"), would("conf", json!({"newfile": "/etc/a"})), failed("conf", "no such user")] {
        let both = states(&[step]);
        for (base, branch, is_changed, is_unchecked) in table {
            let found = impact_with((&both, &inputs(branch)), (&both, &inputs(base)));
            let judged = (found.states(ImpactKind::Changed).count() == 1, !found.unchecked.is_empty());
            assert_eq!(judged, (is_changed, is_unchecked), "{branch:?} against {base:?} with {both}");
        }
    }
}

#[test]
fn a_branch_that_swaps_two_changes_changes_both() {
    let [one, two] = ["one", "two"].map(|id| would(id, json!({"cmd": id})));
    let found = impact(&states(&[two.clone(), one.clone(), adds("a")]), &states(&[one, two, adds("a")]));
    assert_eq!(Vec::from_iter(found.states(ImpactKind::Changed).map(|(id, _)| id)), ["one", "two"]);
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

fn plan(steps: &[Step], key: &str, inputs: FleetInputs) -> SavedPlan {
    let (minion, time) = (MinionId::new("web01"), WHEN.parse::<Timestamp>().unwrap());
    let [master, master_id, user, target, target_type] = Default::default();
    let digest = |text: &str| {
        let hasher = std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::default();
        std::hash::BuildHasher::hash_one(&hasher, (key, text)).to_string()
    };
    SavedPlan::of(PlanParts {
        origin: PlanOrigin { master, master_id, user, time, jid: None, target, target_type },
        call: &Call::new("state.apply").previewing(),
        results: &previewed(&states(steps)),
        statuses: vec![(&minion, Status::Changed)],
        commit: None,
        inputs,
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
        let check = check(&plan(&saved, "key", inputs(SAME)), &plan(&fresh, "key", inputs(SAME)));
        assert_eq!((check.is_stale(), check.unchecked.len()), (is_stale, 0), "{saved:?} then {fresh:?}");
    }
}

fn check(saved: &SavedPlan, fresh: &SavedPlan) -> PlanCheck {
    PlanCheck::of(saved, fresh, &TreesNow::default())
}

#[test]
fn a_plan_holds_only_with_the_same_inputs_whoever_checks_it() {
    // The first reading, the second one just after it, the one at the check, and what that finds.
    let table: [(Rows, Rows, Rows, &str); 14] = [
        (SAME, SAME, SAME, "holds"),
        (SAME, SAME, &["arguments conf 2"], "stale"),
        (SAME, SAME, &["arguments conf 1", "arguments new 2"], "stale"),
        (&["arguments conf 1", "file conf 2"], &[], SAME, "stale"),
        (&["arguments a 1", "arguments b 2"], &[], &["arguments b 2", "arguments a 1"], "stale"),
        (&["template conf 1~9"], &["template conf 2~9"], &["template conf 3~9"], "holds"),
        (&["template conf 1~9"], &["template conf 2~9"], &["template conf 3~8"], "stale"),
        (&["arguments conf 1~9"], &["arguments conf 1~9"], &["arguments conf 3~9"], "stale"),
        (&["arguments conf 1~9"], &["arguments conf 2~9"], &["arguments conf 3~9"], "unchecked"),
        (&["arguments conf 1~9"], &["arguments conf 2~9"], &["arguments conf 3~8"], "stale"),
        (SAME, &["arguments conf 2"], &["arguments conf 3"], "unchecked"),
        (&["template conf -"], &[], &["template conf -"], "unchecked"),
        (SAME, SAME, &[], "unchecked"),
        (&[], &[], SAME, "unchecked"),
    ];
    let steps = [would("conf", json!({"newfile": "/etc/a"}))];
    for (first, second, now, expected) in table {
        let mut planned = inputs(first);
        planned.note_variation(&inputs(second));
        for key in ["key", "other key"] {
            let check = check(&plan(&steps, "key", planned.clone()), &plan(&steps, key, inputs(now)));
            let found = match (check.is_stale(), check.may_be_applied()) {
                (true, _) => "stale",
                (false, true) => "holds",
                (false, false) => "unchecked",
            };
            assert_eq!(found, expected, "{first:?}, {second:?}, then {now:?}");
        }
    }
}

#[test]
fn nothing_in_a_diff_is_noise_unless_its_inputs_are_known_to_be_the_same() {
    for (before, after) in [("0x0000000f", "0xffffffff"), ("0.250s", "900.000s"), ("pid = 100", "pid = 1")] {
        for key in ["key", "other key"] {
            let check = check(&plan(&[adds(before)], "key", inputs(&[])), &plan(&[adds(after)], key, inputs(&[])));
            assert!(check.is_stale(), "{before} then {after}");
        }
    }
}
