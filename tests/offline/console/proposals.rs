//! The console and the command line, given the same requests, send the same and ask alike.

use saltdeck::engine::results::WaveStep;
use saltdeck::engine::{Confirmation, Confirmed, RenderedSteps, Sent};
use saltdeck::salt::{Grains, args};
use saltdeck::session::{Command, News};
use serde_json::json;

use super::Stage;
use super::harness::Harness;

fn sent(console: &mut Harness) -> Option<Confirmed> {
    console
        .take_commands()
        .into_iter()
        .find_map(|command| if let Command::Send(confirmed) = command { Some(confirmed) } else { None })
}

#[test]
fn both_front_ends_ask_about_the_same_calls_and_send_them_alike() {
    let stage = Stage::quiet(3);
    let table = [
        ("test.echo hello", false),
        ("state.apply motd test=1", false),
        ("state.apply motd test=yes saltenv=base", false),
        (r#"state.apply motd '"test=True"'"#, false),
        ("state.apply motd", true),
        ("state.apply motd test=0", true),
        ("state.single test.nop name=x unless='touch F' test=True", true),
        ("state.run_request test=True", true),
        ("service.status 'a b'", true),
        ("cmd.run id", true),
    ];
    for (line, asks) in table {
        let words = args::split(line).unwrap();
        let command: Vec<&str> = ["run", "*"].into_iter().chain(words.iter().map(String::as_str)).collect();
        let jobs =
            || stage.demo.publishes().into_iter().filter(|job| job.call.function == words[0]).collect::<Vec<_>>();
        let before = jobs().len();
        stage.operator.run(&command);
        assert_eq!(jobs().len() == before, asks, "{line}");
        if asks {
            stage.operator.run(&[&command[..], &["--yes"]].concat());
        }

        let mut console = Harness::new(3);
        let unasked = sent(console.press(&format!("!{line}<enter>")).answer_ping());
        assert!(unasked.is_none() || !asks, "{line}");
        let confirmed = unasked.or_else(|| sent(console.press("y"))).unwrap();
        assert_eq!(confirmed.proposal().confirmation() == Confirmation::Yes, asks, "{line}");
        assert_eq!(confirmed.proposal().masked_call(), &jobs().pop().unwrap().call, "{line}");
    }
}

#[test]
fn a_health_check_beside_waves_of_all_is_kept() {
    let mut console = Harness::new(3);
    console.press("amotd<enter>").answer_ping().press("htest.ping<enter>").sees("gated on");
    let confirmed = sent(console.press("y")).unwrap();
    assert_eq!(
        (confirmed.proposal().waves(), &*confirmed.proposal().pace().line(WaveStep::Health)),
        (&[3][..], "test.ping")
    );
}

#[test]
fn the_confirmation_names_the_canary_and_takes_another() {
    let mut console = Harness::new(30);
    console.press("amotd<enter>").answer_ping().sees("canary web001");
    console.press(&"<tab>".repeat(8)).press("web02<enter>").sees("is not among").press("y");
    assert!(sent(&mut console).is_none());
    console.press(&"<tab>".repeat(8)).press("7<enter>").sees("canary web027");
    assert_eq!(&*sent(console.press("y")).unwrap().proposal().minions()[0], "web027");
}

#[test]
fn ten_thousand_minions_are_spread_over_two_racks() {
    let mut console = Harness::new(10_000);
    for (number, minion) in console.minions().iter().enumerate() {
        let grains = Grains::new(saltdeck::data!({"rack": number % 2}).value());
        console.engine.fleet.set_data(minion, Some(grains), None);
    }
    console.press("amotd<enter>").answer_ping().press("<tab><tab><tab><tab><tab><tab>rack<enter>").sees("one per rack");
    assert_eq!(sent(console.press("y")).unwrap().proposal().waves().len(), 5_001);
}

#[test]
fn on_production_an_orchestration_takes_the_typed_count_unless_it_is_shown_to_be_a_preview() {
    let table = [
        ("", None, false),
        (" test=True", Some(RenderedSteps::Unknown), false),
        (" test=True", Some(RenderedSteps::AllPreview), true),
    ];
    for (test, rendered, takes_yes) in table {
        let mut console = Harness::new(3);
        console.label.production = true;
        console.press(&format!(":orchestrate deploy{test}<enter>"));
        let ticket = |command| if let Command::RenderSteps(ticket, _) = command { Some(ticket) } else { None };
        if let Some(rendered) = rendered {
            let ticket = console.take_commands().into_iter().find_map(ticket).unwrap();
            assert!(sent(console.sees("Rendering").press("y3<enter>")).is_none());
            console.news(News::StepsRendered(ticket, rendered));
        }
        assert_eq!(sent(console.press("y")).is_some(), takes_yes, "{test}");
        assert!(takes_yes || sent(console.press("3<enter>")).is_some());
    }
}

#[test]
fn a_rollout_that_stopped_points_to_undo_only_if_it_changed_something() {
    for (changes, has_changed) in [(json!({"diff": "New file"}), true), (json!({}), false)] {
        let mut console = Harness::with_config(3, "rollout: {waves_above: 1, waves: '1,rest', max_failures: 1}");
        console.press("amotd<enter>").answer_ping().press("y");
        let confirmed = sent(&mut console).unwrap();
        let id = console.engine.send(&confirmed).unwrap().unwrap();
        console.news(News::Launched(id));
        let jid = console.engine.runs.get(id).unwrap().jids[0].clone();
        let minions = console.minions()[..1].to_vec();
        console.engine.on_published(&jid, Sent::Accepted { jid: Some(jid.clone()), minions, missing: Vec::new() });
        let states = json!({
            "file_|-motd_|-/etc/motd_|-managed": {"result": true, "changes": changes, "comment": "", "__run_num__": 0},
            "cmd_|-check_|-check_|-run": {"result": false, "changes": {}, "comment": "It failed", "__run_num__": 1},
        });
        console.returns(&jid, "web001", 2, states).sees("Stopped: ");
        assert_eq!(console.screen().contains(":undo"), has_changed, "{}", console.screen());
    }
}
