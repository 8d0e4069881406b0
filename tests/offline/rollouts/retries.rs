//! What a retry, a resume or a new run keeps of a rollout that stopped.

use std::time::Duration;

use saltdeck::engine::journal::{Account, Entry};
use saltdeck::engine::pace::Pace;
use saltdeck::engine::results::WaveStep;
use saltdeck::engine::rollout::reasons::StopReason;
use saltdeck::engine::{Answer, Intent, NotConfirmed, Pacing, Proposal, Refusal, SendRequest, WaveChoice};
use saltdeck::salt::secrets::Masker;
use saltdeck::salt::target::Target;
use saltdeck::salt::{Call, MinionId};
use serde_json::json;

use super::bench::{Bench, apply, health_call, ids, letters, pace, retry, send, states};
use super::health::{CHECK, gated, notes_of};
use crate::faults::driver::rules;

/// Its canary `a` has the change and is unhealthy.
fn stopped(pace: Pace) -> Bench {
    let mut bench = Bench::rolling(4, pace);
    bench.play("a");
    bench.store("a", "state.apply", states(true));
    bench.reply("a", CHECK, json!(false));
    assert_eq!(bench.statuses(), "failed not_sent not_sent not_sent");
    bench
}

fn account(bench: &Bench) -> Account {
    let begin = bench.journal.iter().rposition(|entry| matches!(entry, Entry::Begin(_))).unwrap();
    Account::read(bench.journal[begin..].to_vec()).unwrap()
}

/// Another saltdeck, which has only the journal and the job cache.
fn reopened(earlier: &Bench) -> Bench {
    let mut bench = Bench::new();
    bench.cache.clone_from(&earlier.cache);
    bench.wait(3600);
    let account = account(earlier);
    bench.engine.restore(apply("web"), false, &account);
    bench.id = bench.engine.runs.by_jid(account.jids().next().unwrap()).unwrap().id;
    bench.settle();
    bench
}

fn retry_all(bench: &mut Bench) {
    bench.wait(1);
    let bad = bench.run().minions_where(|slot| slot.phase.is_bad());
    bench.act(|engine, id| retry(engine, id, &bad));
}

fn request(intent: Intent, minions: Vec<MinionId>, pacing: Pacing) -> SendRequest {
    SendRequest { pacing, ..SendRequest::new(intent).to(minions) }
}

fn propose(bench: &Bench, request: SendRequest) -> Result<Proposal, Refusal> {
    bench.engine.propose(request, &rules(&Masker::default()))
}

fn warnings(proposal: &Proposal) -> String {
    proposal.warnings().iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
}

#[test]
fn a_retry_checks_the_unhealthy_first_and_then_keeps_the_waves_the_wait_and_the_gate() {
    let first = stopped(gated("1,rest"));
    for mut bench in [reopened(&first), first] {
        bench.orders.clear();
        retry_all(&mut bench);
        bench.reply("a", CHECK, json!(false));
        assert_eq!((&*bench.waves(), bench.run().is_active()), ("", false));

        retry_all(&mut bench);
        bench.reply("a", CHECK, json!(true));
        assert_eq!((&*bench.waves(), bench.run().results.cause_count()), ("b", 0));
        bench.play("b");
        assert_eq!(bench.waves(), "b");
        bench.reply("b", CHECK, json!(true));
        bench.play("cd");
        bench.reply("c", CHECK, json!(true));
        bench.reply("d", CHECK, json!(true));
        assert_eq!((&*bench.waves(), &*bench.sent(CHECK)), ("b cd", "a a b cd"));
        assert!(bench.run().is_success() && !notes_of(&bench).join(" ").contains("Stopped"));
    }
}

#[test]
fn a_retry_keeps_the_wait_and_the_limit_of_failures_of_a_run_without_a_gate() {
    let mut bench = Bench::rolling(5, Pace { wait: Duration::from_secs(30), ..pace("1", 2) });
    bench.play("A.B");
    retry_all(&mut bench);
    bench.play("A");
    bench.wait(29);
    assert_eq!(bench.waves(), "a b a");
    bench.play(".B.");
    assert_eq!((&*bench.waves(), bench.run().is_active()), ("a b a b", false));
}

#[test]
fn a_wave_that_a_failure_left_unchecked_is_checked_before_the_retry_sends() {
    let mut bench = Bench::rolling(4, gated("3"));
    bench.play("aB");
    assert_eq!(bench.sent(CHECK), "");
    retry_all(&mut bench);
    assert_eq!(bench.sent(CHECK), "", "c is still at work");
    bench.play("c");
    bench.reply("a", CHECK, json!(true));
    bench.reply("c", CHECK, json!(false));
    assert_eq!((&*bench.waves(), &*bench.statuses()), ("abc", "ok failed failed not_sent"));
}

#[test]
fn the_minion_that_failed_is_the_canary_of_the_retry() {
    let mut bench = Bench::rolling(4, pace("1,2", 1));
    bench.play("abC");
    retry_all(&mut bench);
    assert_eq!(bench.waves(), "a bc c");
}

#[test]
fn an_unhealthy_last_wave_is_only_checked_again() {
    let mut bench = Bench::rolling(1, gated("1"));
    bench.play("a");
    bench.reply("a", CHECK, json!(false));
    retry_all(&mut bench);
    bench.reply("a", CHECK, json!(true));
    assert_eq!((&*bench.waves(), bench.run().is_success()), ("a", true));
    assert!(bench.engine.fleet.get("a").unwrap().last_run().unwrap().status.is_good());
}

#[test]
fn the_job_can_be_sent_again_to_the_unhealthy_alone() {
    let mut bench = stopped(gated("1,rest"));
    let pacing = Pacing { resends_to_unhealthy: true, ..Pacing::of(&gated("1,rest")) };
    bench.act(|engine, id| _ = send(engine, request(Intent::Retry(id), letters(4), pacing)).unwrap());
    bench.play("a");
    bench.reply("a", CHECK, json!(true));
    assert_eq!((&*bench.waves(), &*bench.statuses()), ("a a", "ok not_sent not_sent not_sent"));
}

#[test]
fn each_way_of_loosening_the_pace_is_warned_about() {
    let bench = stopped(gated("1,rest"));
    let table = [
        (gated("1,rest"), ""),
        (gated("1"), ""),
        (pace("1,rest", 1), "This drops the rollout's health check, which a failed: service.status nginx"),
        (Pace { steps: health_call(&["test.ping"]), ..gated("1") }, "This replaces the rollout's health check"),
        (gated("all"), "This drops the rollout's waves of 1, rest"),
        (gated("100%"), "This drops the rollout's waves of 1, rest"),
        (Pace { steps: gated("1").steps, ..pace("1", 0) }, "This drops the rollout's limit of failures"),
    ];
    for (pace, warning) in table {
        let said = warnings(&propose(&bench, request(Intent::Retry(bench.id), letters(4), Pacing::of(&pace))).unwrap());
        assert!(said.starts_with(warning) && said.is_empty() == warning.is_empty(), "{said}");
    }
}

#[test]
fn a_gate_that_one_retry_drops_holds_for_the_next() {
    let mut first = stopped(gated("1,rest"));
    let ungated = Pacing { waves: WaveChoice::Given(Default::default()), ..Pacing::default() };
    first.act(|engine, id| _ = send(engine, request(Intent::Retry(id), ids(&["b"]), ungated)).unwrap());
    first.play("b");
    first.store("b", "state.apply", states(true));
    for mut bench in [reopened(&first), first] {
        bench.orders.clear();
        assert_eq!(bench.statuses(), "failed ok not_sent not_sent");
        retry_all(&mut bench);
        assert_eq!((&*bench.sent(CHECK), &*bench.waves()), ("ab", ""));
    }
}

#[test]
fn a_retry_that_is_cut_off_checks_the_unhealthy_again_when_it_is_resumed() {
    let mut first = stopped(gated("1,rest"));
    retry_all(&mut first);
    let mut bench = reopened(&first);
    let retried = propose(&bench, request(Intent::Retry(bench.id), letters(4), Pacing::default()));
    assert_eq!(retried.unwrap_err(), Refusal::UnfinishedElsewhere);

    let intent = Intent::Resume { call: apply("web"), account: Box::new(account(&first)), withdrawn: None };
    bench.id = send(&mut bench.engine, request(intent, Vec::new(), Pacing::default())).unwrap().unwrap();
    bench.settle();
    bench.reply("a", CHECK, json!(false));
    assert_eq!((&*bench.waves(), bench.run().is_active()), ("", false));
}

#[test]
fn a_failure_stands_from_its_first_try_however_the_rollout_ends() {
    let mut bench = stopped(Pace { health_timeout: Duration::from_secs(600), ..gated("1") });
    assert!(bench.run().is_active());
    bench.act(|engine, id| engine.abort(id, StopReason::Aborted));
    assert_eq!(reopened(&bench).statuses(), "failed not_sent not_sent not_sent");
}

#[test]
fn a_secret_of_the_health_call_is_kept_in_memory_and_asked_for_elsewhere() {
    let typed = Pace { steps: health_call(&[CHECK, "nginx", "password=Kestrel771"]), ..gated("1") };
    let mut first = stopped(typed.clone());
    let bench = reopened(&first);
    let proposal = propose(&bench, request(Intent::Retry(bench.id), letters(4), Pacing::default())).unwrap();
    assert_eq!(proposal.confirm(Answer::Waived).unwrap_err(), NotConfirmed::SecretsWithheld(WaveStep::Health));
    let proposal = propose(&bench, request(Intent::Retry(bench.id), letters(4), Pacing::of(&typed))).unwrap();
    assert!(proposal.warnings().is_empty() && proposal.confirm(Answer::Waived).is_ok());

    retry_all(&mut first);
    assert_eq!(first.sent(CHECK), "a a");
    assert!(first.order("a", CHECK).call.typed_line().contains("Kestrel771"));
    assert!(!format!("{:?}", first.journal).contains("Kestrel771"));
}

#[test]
fn a_new_run_of_the_same_states_is_held_to_the_gate_until_the_rest_have_had_them() {
    let (first, mut bench) = (stopped(gated("1,rest")), Bench::new());
    bench.engine.on_journal(apply("web"), false, &account(&first));
    let is_warned = |bench: &Bench, call: Call, minions: &[&str]| {
        let intent = Intent::Launch { call, target: Target::of_ids(minions), preview: None };
        warnings(&propose(bench, request(intent, ids(minions), Pacing::default())).unwrap()).contains("health check")
    };
    assert!(is_warned(&bench, apply("web"), &["c"]));
    assert!(is_warned(&bench, Call::new("state.sls").arg("web").kwarg("queue", &true), &["c"]));
    assert!(is_warned(&bench, apply("motd,web"), &["c"]) && is_warned(&first, apply("web"), &["c"]));
    assert!(!is_warned(&bench, apply("web").previewing(), &["c"]));
    assert!(!is_warned(&bench, apply("web"), &["z"]) && !is_warned(&bench, apply("motd"), &["c"]));

    bench.wait(60);
    bench.launch(3, Pace::default());
    bench.engine.on_journal(apply("web"), false, &account(&bench));
    assert!(!is_warned(&bench, apply("web"), &["c"]) && is_warned(&bench, apply("web"), &["d"]));
}

#[test]
fn an_unhealthy_minion_is_checked_first_also_once_the_job_cache_has_lost_its_return() {
    let mut first = stopped(gated("1,rest"));
    first.cache.clear();
    let mut bench = reopened(&first);
    bench.wait(60);
    bench.act(|engine, id| retry(engine, id, &ids(&["b"])));
    bench.reply("a", CHECK, json!(false));
    assert_eq!((&*bench.waves(), bench.run().is_active()), ("", false));
}

#[test]
fn a_retry_lets_the_wait_pass_before_a_first_check() {
    let mut bench = Bench::rolling(3, Pace { wait: Duration::from_secs(30), ..gated("2") });
    bench.play("aB");
    retry_all(&mut bench);
    bench.wait(29);
    assert_eq!(bench.sent(CHECK), "");
    bench.wait(1);
    assert_eq!(bench.sent(CHECK), "a");
}
