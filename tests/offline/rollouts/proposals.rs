//! What a proposal decides, for each kind of request.

use std::time::Duration;

use saltdeck::data;
use saltdeck::engine::pace::{Size, StepWords};
use saltdeck::engine::results::WaveStep;
use saltdeck::engine::{
    Answer, Confirmation, Force, Intent, NotConfirmed, Pacing, Proposal, Refusal, RenderedSteps, SendRequest,
    SendRules, SendWarning, WaveChoice,
};
use saltdeck::salt::secrets::Masker;
use saltdeck::salt::target::Target;
use saltdeck::salt::{Call, Grains, MinionId, args};
use saltdeck::store::config::Config;

use super::bench::{Bench, ids, letters, pace, plan};
use crate::faults::driver::rules;

fn call(line: &str) -> Call {
    let words = args::split(line).unwrap();
    Call::typed(&words[0], &words[1..]).unwrap()
}

fn launch(line: &str, minions: usize) -> SendRequest {
    let intent = Intent::Launch { call: call(line), target: Target::of_ids(&letters(minions)), preview: None };
    SendRequest::new(intent).to(letters(minions))
}

fn paced(request: SendRequest, waves: &str, health: &str) -> SendRequest {
    let waves = WaveChoice::Given(waves.parse().unwrap());
    let steps = StepWords { health: args::split(health).unwrap(), ..StepWords::default() };
    SendRequest { pacing: Pacing { waves, steps, ..Pacing::default() }, ..request }
}

fn propose_on(bench: &Bench, request: SendRequest, change: impl FnOnce(&mut SendRules)) -> Result<Proposal, Refusal> {
    let masker = Masker::new(&Config::default().secret_words);
    let mut rules = rules(&masker);
    change(&mut rules);
    bench.engine.propose(request, &rules)
}

fn propose(request: SendRequest, change: impl FnOnce(&mut SendRules)) -> Result<Proposal, Refusal> {
    propose_on(&Bench::new(), request, change)
}

#[test]
fn each_call_needs_this_confirmation_and_is_allowed_or_not_in_read_only_mode() {
    use Confirmation::{None, TypedCount, Yes, YesIfAttended};
    const COUNT: Confirmation = TypedCount(3);
    // The call, whether it is a preview, what it needs, what it needs on production, and whether read-only allows it.
    let table = [
        ("test.ping", false, None, None, true),
        ("service.status nginx", false, None, None, true),
        ("service.status 'a; touch F'", false, Yes, COUNT, false),
        ("service.status name='a b'", false, Yes, COUNT, false),
        ("service.enabled nginx", false, None, None, true),
        ("service.available nginx", false, Yes, COUNT, false),
        ("pkg.version openssl 'libssl*'", false, None, None, true),
        ("pkg.version openssl refresh=False", false, None, None, true),
        ("pkg.version openssl refresh=True", false, Yes, COUNT, false),
        ("pkg.list_pkgs versions_as_list=True", false, None, None, true),
        ("pkg.list_pkgs saltenv=dev", false, Yes, COUNT, false),
        ("pkg.list_upgrades", false, Yes, COUNT, false),
        ("pkg.list_upgrades refresh=False", false, None, None, true),
        (r#"pkg.list_upgrades 'refresh="False"'"#, false, Yes, COUNT, false),
        ("pkg.list_upgrades True refresh=False", false, Yes, COUNT, false),
        ("pkg.latest_version openssl", false, Yes, COUNT, false),
        ("pkg.latest_version openssl refresh=False", false, None, None, true),
        ("pkg.upgrade_available openssl refresh=False", false, Yes, COUNT, false),
        ("pkg.owner /usr/bin/g++", false, None, None, true),
        ("pkg.info_installed bash --pipe id", false, Yes, COUNT, false),
        ("pkg.info_installed bash root=/mnt", false, Yes, COUNT, false),
        ("sysctl.get vm.swappiness", false, Yes, COUNT, false),
        ("pillar.items", false, None, None, true),
        ("pillar.items pillarenv=dev", false, Yes, COUNT, false),
        ("pillar.items 'pillar={a: 1}'", false, Yes, COUNT, false),
        ("pillar.get a b false false : dev", false, Yes, COUNT, false),
        ("cmd.run id", false, Yes, COUNT, false),
        ("cmd.run id test=True", false, Yes, COUNT, false),
        ("state.apply web", false, Yes, COUNT, false),
        ("state.apply web test=False", false, Yes, COUNT, false),
        ("state.apply web mock=True", false, Yes, COUNT, false),
        ("state.apply web test=True", true, None, None, true),
        ("state.apply web test=1", true, None, None, true),
        ("state.test web", true, None, None, true),
        ("state.sls_id x web test=True", true, None, None, true),
        ("state.apply web test=True saltenv=dev", true, None, None, true),
        ("state.apply test=True saltenv=dev", true, YesIfAttended, YesIfAttended, false),
        ("state.sls web test=True sync_mods=all", true, YesIfAttended, YesIfAttended, false),
        ("state.apply web test=True 'pillar={a: 1}'", true, None, None, false),
        (r#"state.apply test=True '"pillar={a: 1}"'"#, true, None, None, false),
        ("state.apply test=True '{__kwarg__: true, pillar: {a: 1}}'", true, None, None, false),
        ("state.apply web test=True localconfig=/tmp/other", true, Yes, Yes, false),
        ("state.single test.nop name=x unless='touch F' test=True", true, Yes, Yes, false),
        ("state.run_request test=True", false, Yes, COUNT, false),
        ("state.request web test=True", false, Yes, COUNT, false),
        ("state.orchestrate_single test.nop x test=True", false, Yes, COUNT, false),
        ("state.orchestrate deploy test=True", false, Yes, COUNT, false),
    ];
    for (line, previews, needs, on_production, reads) in table {
        let proposal = propose(launch(line, 3), |_| {}).unwrap();
        assert_eq!((proposal.is_preview(), proposal.confirmation()), (previews, needs), "{line}");
        assert_eq!(
            propose(launch(line, 3), |rules| rules.production = true).unwrap().confirmation(),
            on_production,
            "{line}"
        );
        assert_eq!(propose(launch(line, 3), |rules| rules.read_only = true).is_ok(), reads, "{line}");
    }
}

#[test]
fn the_call_is_normalised_and_its_secrets_are_masked() {
    let proposal = propose(launch("state.apply web test=1 password=S3cret", 1), |_| {}).unwrap();
    assert_eq!(proposal.masked_call().get("test").unwrap().as_bool(), Some(true));
    assert!(!proposal.masked_call().typed_line().contains("S3cret"));
}

#[test]
fn a_health_call_counts_as_much_as_the_call_itself() {
    let request = |health| paced(launch("state.apply web test=True", 2), "1", health);
    assert_eq!(propose(request("service.status nginx"), |_| {}).unwrap().confirmation(), Confirmation::None);
    assert_eq!(propose(request("cmd.run 'touch F'"), |_| {}).unwrap().confirmation(), Confirmation::Yes);
    assert!(propose(request("cmd.run 'touch F'"), |rules| rules.read_only = true).is_err());
    assert!(matches!(propose(request("nginx"), |_| {}), Err(Refusal::BadStepCall { step: WaveStep::Health, .. })));
    let pace = propose(request("mysql.status password=S3cret"), |_| {}).unwrap().pace().clone();
    assert!(pace.health_withheld && !pace.line(WaveStep::Health).contains("S3cret"));
}

#[test]
fn a_runner_or_a_key_change_is_as_hard_on_production_as_any_other_change() {
    let runner = |line, steps| SendRequest::new(Intent::Runner { call: call(line), steps });
    let table = [
        (runner("state.orchestrate deploy", RenderedSteps::Unknown), Confirmation::TypedCount(26)),
        (runner("state.orchestrate deploy test=True", RenderedSteps::Unknown), Confirmation::TypedCount(26)),
        (
            runner("state.orchestrate deploy test=True", RenderedSteps::Real(vec!["x".into()])),
            Confirmation::TypedCount(26),
        ),
        (runner("state.orchestrate deploy test=True", RenderedSteps::AllPreview), Confirmation::Yes),
        (runner("fileserver.update test=True", RenderedSteps::AllPreview), Confirmation::TypedCount(26)),
        (runner("fileserver.envs", RenderedSteps::Unknown), Confirmation::Yes),
        (SendRequest::new(Intent::Wheel(call("key.delete a"))), Confirmation::TypedCount(1)),
    ];
    for (request, needs) in table {
        assert_eq!(
            propose(request.clone(), |rules| rules.production = true).unwrap().confirmation(),
            needs,
            "{request:?}"
        );
    }
}

#[test]
fn only_the_answer_that_was_asked_for_confirms() {
    let answers = [Answer::Unasked, Answer::Yes, Answer::Count(2), Answer::Count(3), Answer::Waived];
    for (production, taken) in [(false, [false, true, false, false, true]), (true, [false, false, false, true, true])] {
        let proposal = propose(launch("state.apply web", 3), |rules| rules.production = production).unwrap();
        assert_eq!(answers.map(|answer| proposal.clone().confirm(answer).is_ok()), taken);
    }
    let unpinged = |line| propose(SendRequest { recipients: None, ..launch(line, 3) }, |_| {}).unwrap();
    assert_eq!(unpinged("state.apply web").confirm(Answer::Waived).unwrap_err(), NotConfirmed::NotPinged);
    assert!(unpinged("test.version").confirm(Answer::Unasked).is_ok());
}

#[test]
fn the_pace_comes_from_the_request_and_then_from_the_config() {
    let config = |rules: &mut SendRules| {
        (rules.max_failures, rules.wait, rules.waves_above, rules.at_once) =
            (Size::Count(4), Duration::from_secs(9), 5, 8);
    };
    let by_size =
        |request| SendRequest { pacing: Pacing { waves: WaveChoice::BySize, ..Pacing::default() }, ..request };
    // The request, and its shape, limit of failures, wait and waves.
    let table = [
        (launch("state.apply web", 20), "all", 0, 0, vec![]),
        (paced(launch("state.apply web", 20), "5", ""), "5", 4, 9, vec![]),
        (paced(launch("state.apply web", 20), "1,25%,rest", ""), "1, 25%, rest", 4, 9, vec![1, 5, 14]),
        (paced(launch("state.apply web", 20), "all", "test.ping"), "all", 0, 0, vec![20]),
        (launch("state.apply web test=True", 20), "8", 0, 0, vec![]),
        (by_size(launch("state.apply web", 5)), "all", 0, 0, vec![]),
        (by_size(launch("state.apply web", 20)), "1, 10%, rest", 4, 9, vec![1, 2, 17]),
        (by_size(launch("cmd.run id", 20)), "8", 4, 9, vec![]),
        (by_size(launch("pkg.version bash", 20)), "8", 0, 9, vec![]),
        (paced(launch("pkg.list_upgrades", 20), "1,rest", ""), "1, rest", 0, 9, vec![1, 19]),
        (paced(launch("pkg.version bash", 20), "5", "cmd.run id"), "5", 4, 9, vec![5, 5, 5, 5]),
    ];
    for (request, shape, failures, wait, waves) in table {
        let proposal = propose(request, config).unwrap();
        let pace = proposal.pace();
        let found = (pace.shape.to_string(), pace.max_failures, pace.wait.as_secs(), proposal.waves().to_vec());
        assert_eq!(found, (shape.to_owned(), Size::Count(failures), wait, waves));
    }
}

#[test]
fn a_chosen_canary_goes_first_and_must_be_among_the_minions() {
    let with = |canary: &str| {
        let pacing = Pacing { canary: Some(MinionId::new(canary)), ..Pacing::default() };
        propose(SendRequest { pacing, ..launch("state.apply web", 3) }, |_| {})
    };
    let proposal = with("c").unwrap();
    assert_eq!((proposal.minions(), proposal.canaries()), (&ids(&["c", "a", "b"])[..], &ids(&["c"])[..]));
    assert_eq!(with("z").unwrap_err(), Refusal::CanaryNotAmong(MinionId::new("z")));
}

#[test]
fn the_waves_of_a_spread_are_those_that_are_then_sent() {
    let mut bench = Bench::new();
    for (minion, rack) in [("a", 1), ("b", 1), ("c", 1), ("d", 2), ("e", 2)] {
        bench.engine.fleet.set_data(minion, Some(Grains::new(data!({"rack": rack}).value())), None);
    }
    let mut request = paced(launch("state.apply web", 5), "1,rest", "");
    request.pacing.spread = Some("rack".into());
    let proposal = propose_on(&bench, request, |_| {}).unwrap();
    assert_eq!(proposal.waves(), [1, 2, 2]);
    bench.id = bench.engine.send(&proposal.confirm(Answer::Yes).unwrap()).unwrap().unwrap();
    bench.settle();
    bench.play("abdce");
    assert_eq!(bench.waves(), "a bd ce");
}

#[test]
fn a_gentle_stop_is_refused_where_salt_would_ignore_it() {
    for (line, works) in [
        ("state.apply web", true),
        ("state.sls_id x web", false),
        ("state.single test.nop x", false),
        ("cmd.run id", false),
    ] {
        let mut bench = Bench::new();
        let run = plan(call(line), &letters(1)).send(&mut bench.engine);
        let stop = |force| propose_on(&bench, SendRequest::new(Intent::Stop { run, force }).to(letters(1)), |_| {});
        assert_eq!((stop(Force::Gently).is_ok(), stop(Force::Kill).is_ok()), (works, true), "{line}");
    }
}

#[test]
fn a_retry_warns_of_a_minion_that_may_only_be_frozen() {
    let mut bench = Bench::rolling(2, pace("all", 0));
    bench.play("A.");
    let proposal = propose_on(&bench, SendRequest::new(Intent::Retry(bench.id)).to(letters(2)), |_| {}).unwrap();
    assert_eq!(proposal.warnings(), [SendWarning::MayRunTwice(ids(&["b"]))]);
}
