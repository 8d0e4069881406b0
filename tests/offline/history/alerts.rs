//! The rule for alerts, on a real history and a clock that is passed in.

use std::sync::Arc;
use std::time::Duration;

use saltdeck::alerts::{Alert, Rule, Sight, Vision};
use saltdeck::data;
use saltdeck::engine::{Mute, MuteTerms};
use saltdeck::history::{CauseMute, FleetStatus, ReadingNotes, StatusQuery, UnreadJob, UnreadReason, cause_id};
use saltdeck::salt::{Data, MinionId};

use super::{Past, at, job, scheduled};

const AFTER: Duration = Duration::from_mins(2);
const NOTHING: [&str; 0] = [];

fn failure(comment: &str) -> Data {
    let result =
        data!({"__id__": "job", "__sls__": "web", "name": "job", "result": false, "comment": comment, "changes": {}});
    data!({"module_|-job_|-job_|-run": result})
}

struct OnCall {
    past: Past,
    rule: Rule,
    vision: Vision,
    mutes: Vec<Mute>,
    cause_mutes: Vec<CauseMute>,
    removed: Vec<&'static str>,
    told: Vec<Alert>,
}

impl OnCall {
    /// The minions `a` to `d`, which have just passed.
    fn new() -> Self {
        let mut on_call = Self {
            past: Past::new(),
            rule: Rule::default(),
            vision: Vision::Clear,
            mutes: Vec::new(),
            cause_mutes: Vec::new(),
            removed: Vec::new(),
            told: Vec::new(),
        };
        assert_eq!(on_call.run("a b c d", "web/pkg=. web/nginx=."), NOTHING);
        on_call
    }

    /// Each of these takes a minute, and gives what was told in it.
    fn run(&mut self, minions: &str, words: &str) -> Vec<String> {
        self.send(minions, "state.apply", Some(super::states(words)))
    }

    fn ping(&mut self, minions: &str, is_answered: bool) -> Vec<String> {
        self.send(minions, "test.ping", is_answered.then(|| data!(true)))
    }

    fn fail_with(&mut self, minions: &str, comment: &str) -> Vec<String> {
        self.send(minions, "state.apply", Some(failure(comment)))
    }

    fn send(&mut self, minions: &str, line: &str, value: Option<Data>) -> Vec<String> {
        let records = Vec::from_iter(minions.split(' ').map(|minion| job(self.past.now, minion, line, value.clone())));
        self.past.record(&records);
        self.look()
    }

    fn wait(&mut self, minutes: i64) -> Vec<String> {
        let mut told = Vec::new();
        for _ in 0..minutes {
            self.past.now += 1;
            told.extend(self.look());
        }
        told
    }

    fn status(&mut self) -> FleetStatus {
        let mut minions = Vec::from(["a", "b", "c", "d"].map(MinionId::new));
        minions.retain(|minion| !self.removed.contains(&&**minion));
        let now = at(self.past.now);
        let query = StatusQuery {
            minions: &minions,
            mutes: &self.mutes,
            cause_mutes: &self.cause_mutes,
            now,
            stale_after: Duration::from_hours(24),
            read_until: (self.vision == Vision::Clear).then_some(now),
            ..Default::default()
        };
        self.past.database.status(query).unwrap()
    }

    fn look(&mut self) -> Vec<String> {
        let status = self.status();
        let sight = Sight { time: at(self.past.now), vision: self.vision.clone(), status: Some(Arc::new(status)) };
        let alerts = self.rule.look(&sight, AFTER, &self.past.masker).alerts;
        self.told.extend(alerts.iter().cloned());
        let brief = |alert: &Alert| {
            let minions = Vec::from_iter(alert.minions.iter().map(|id| format!(" {id}")));
            format!("{:?} {:?}{}", alert.event, alert.kind, minions.concat()).to_lowercase()
        };
        alerts.iter().map(brief).collect()
    }

    fn open_cause_on(&mut self, minions: &str) {
        self.run(minions, "web/pkg=. web/nginx=F");
        assert_eq!(self.wait(2), [format!("opened cause {minions}")]);
    }

    fn terms(&self, minutes: i64) -> MuteTerms {
        MuteTerms { by: Some("ops".into()), reason: "known".into(), until: at(self.past.now + minutes) }
    }

    fn mute_cause(&mut self, minutes: i64) {
        let status = self.status();
        self.cause_mutes.push(CauseMute { cause: status.to_mute(&status.causes[0]), terms: self.terms(minutes) });
    }

    fn restart(&mut self, edit: impl Fn(String) -> String) {
        self.rule = serde_json::from_str(&edit(serde_json::to_string(&self.rule).unwrap())).unwrap();
    }

    fn last_text(&self) -> String {
        self.told.last().unwrap().text.plain(&self.past.masker)
    }
}

#[test]
fn a_cause_opens_once_with_the_minions_that_it_gathered_and_clears_when_the_last_recovers() {
    let mut on_call = OnCall::new();
    assert_eq!(on_call.run("a", "web/nginx=F"), NOTHING);
    assert_eq!(on_call.run("b", "web/nginx=F"), NOTHING);
    assert_eq!(on_call.wait(1), ["opened cause a b"]);
    assert!(on_call.last_text().starts_with("2 minions failing: Source file salt://nginx.conf not found"));
    assert_eq!(on_call.run("a b c", "web/nginx=F"), NOTHING);
    on_call.restart(|stored| stored);
    assert_eq!(on_call.run("a b", "web/nginx=."), NOTHING);
    assert_eq!(on_call.wait(60), NOTHING);
    assert_eq!(on_call.run("c", "web/nginx=."), ["cleared cause a b c"]);
    assert!(on_call.last_text().starts_with("Recovered from Source file"));
    assert_eq!(on_call.told[0].id, on_call.told[1].id);
}

#[test]
fn a_second_cause_on_the_same_minions_has_its_own_alert() {
    let mut on_call = OnCall::new();
    on_call.open_cause_on("a b");
    on_call.run("a b", "web/pkg=D web/nginx=F");
    assert_eq!(on_call.wait(2), ["opened cause a b"]);
    assert_eq!(on_call.run("a b", "web/pkg=D web/nginx=."), ["cleared cause a b"]);
    assert_eq!(on_call.told[0].id, on_call.told[2].id);
    assert!(on_call.last_text().contains("Still failing, for another reason: a b"));
}

#[test]
fn a_cause_that_is_over_before_it_has_gathered_is_still_told() {
    let mut on_call = OnCall::new();
    on_call.run("a", "web/nginx=F");
    on_call.run("a", "web/nginx=.");
    assert_eq!(on_call.wait(5), ["opened cause a", "cleared cause a"]);
}

#[test]
fn a_cause_that_flaps_is_told_twice_and_clears_once_it_stays_away() {
    for minutes_a_turn in [3, 30, 120] {
        let mut on_call = OnCall::new();
        for _ in 0..6 {
            for words in ["web/nginx=F", "web/nginx=."] {
                on_call.run("a", words);
                on_call.wait(minutes_a_turn - 1);
            }
        }
        assert_eq!(on_call.told.len(), 3, "{minutes_a_turn}");
        assert!(on_call.last_text().contains("It has come back"));
        assert_eq!(on_call.wait(minutes_a_turn * 4), ["cleared cause a"]);
    }
}

#[test]
fn a_cause_that_comes_back_for_good_is_not_left_cleared_and_a_day_later_it_is_new() {
    let mut on_call = OnCall::new();
    on_call.open_cause_on("a");
    on_call.run("a", "web/nginx=.");
    on_call.open_cause_on("b");
    assert_eq!(on_call.run("b", "web/nginx=."), NOTHING);
    assert_eq!(on_call.wait(20 * 60), ["cleared cause b"]);
    on_call.open_cause_on("a");
    assert_eq!(on_call.run("a", "web/nginx=."), ["cleared cause a"]);
}

#[test]
fn a_cause_is_not_cleared_by_silence_blindness_a_preview_or_a_run_that_did_not_reach_its_state() {
    let mut on_call = OnCall::new();
    on_call.open_cause_on("a");
    on_call.ping("a", false);
    assert_eq!(on_call.wait(5), ["opened silent a"]);
    on_call.vision = Vision::Lost("the master is away".into());
    assert_eq!(on_call.wait(5), ["opened blind"]);
    on_call.vision = Vision::Clear;
    assert_eq!(on_call.ping("a", true), ["cleared blind", "cleared silent a"]);
    assert_eq!(on_call.send("a", "state.apply test=True", Some(super::states("web/nginx=."))), NOTHING);

    for hiding in ["R", "web/pkg=D web/nginx=B"] {
        on_call.run("a", hiding);
        on_call.wait(10);
        let cleared = on_call.told.iter().filter(|alert| alert.id == on_call.told[0].id);
        assert_eq!(cleared.count(), 1, "{hiding}");
    }
    assert_eq!(on_call.run("a", "web/pkg=. web/nginx=F"), ["cleared cause a"]);
    assert_ne!(on_call.told.last().unwrap().id, on_call.told[0].id);
    assert_eq!(on_call.wait(10), NOTHING);
}

#[test]
fn a_minion_on_which_the_state_is_blocked_keeps_the_alert_open_when_the_others_recover() {
    let mut on_call = OnCall::new();
    on_call.open_cause_on("a b");
    on_call.run("a", "web/pkg=D web/nginx=B");
    assert_eq!(on_call.wait(2), ["opened cause a"]);
    on_call.run("b", "web/pkg=. web/nginx=.");
    assert_eq!(on_call.wait(10), NOTHING);
    assert_eq!(on_call.run("a", "web/pkg=. web/nginx=.").len(), 2);
}

#[test]
fn a_history_that_was_moved_away_clears_nothing() {
    let mut on_call = OnCall::new();
    on_call.open_cause_on("a");
    on_call.ping("b", false);
    assert_eq!(on_call.wait(5), ["opened silent b"]);
    on_call.past = Past { now: on_call.past.now, ..Past::new() };
    assert_eq!(on_call.wait(10), NOTHING);
    assert_eq!(on_call.run("a", "web/nginx=F"), NOTHING);
    assert_eq!(on_call.run("a b", "web/nginx=."), ["cleared cause a", "cleared silent b"]);
}

#[test]
fn a_cause_that_ends_without_a_recovery_says_so_after_its_successor_is_told() {
    let mut on_call = OnCall::new();
    on_call.open_cause_on("a b");
    on_call.removed.push("b");
    assert_eq!(on_call.run("a", "web/nginx=D"), NOTHING);
    assert_eq!(on_call.wait(5), ["opened cause a", "cleared cause a b"]);
    let text = on_call.last_text();
    assert!(text.ends_with("another reason: a. No longer accepted by the master: b.") && !text.contains("Recovered"));
}

#[test]
fn an_id_that_changes_with_a_release_pages_nobody_and_keeps_its_mute() {
    let mut on_call = OnCall::new();
    on_call.open_cause_on("a b");
    on_call.mute_cause(60);
    let id = on_call.told[0].id.clone();
    let of_old_release = |stored: String| {
        let scheme = format!("\"scheme\":{}", saltdeck::engine::results::ID_SCHEME);
        stored
            .replace(&id, "0123456789abcdef")
            .replace(&scheme, "\"scheme\":0")
            .replace("\"shape\":\"", "\"shape\":\"x")
    };
    on_call.restart(of_old_release);
    let mutes = of_old_release(serde_json::to_string(&on_call.cause_mutes).unwrap());
    on_call.cause_mutes = serde_json::from_str(&mutes).unwrap();
    assert_eq!(on_call.run("a b c", "web/nginx=F"), NOTHING);
    let status = on_call.status();
    assert!(status.mute_of(&status.causes[0]).is_some());
    assert_eq!(on_call.wait(100), NOTHING);
    assert!(on_call.rule.to_mute("0123456789abcdef").is_some());
    assert_eq!(on_call.run("a b c", "web/nginx=."), ["cleared cause a b c"]);
    assert_eq!(on_call.told[1].id, "0123456789abcdef");
}

#[test]
fn a_text_that_differs_by_minion_and_by_run_is_one_alert_and_another_reason_is_another() {
    let mut on_call = OnCall::new();
    let said = |order: &str| format!("the ledger refused batch {order} for want of a signature");
    on_call.fail_with("a", &said("10412"));
    assert_eq!(on_call.wait(2), ["opened cause a"]);
    on_call.fail_with("a", &said("20977"));
    assert_eq!(on_call.wait(3), NOTHING);
    let now = on_call.past.now;
    let others = [("b", "31865"), ("c", "47230"), ("d", "58119")];
    on_call.past.record(&others.map(|(minion, order)| job(now, minion, "state.apply", Some(failure(&said(order))))));
    assert_eq!(on_call.wait(3), NOTHING);
    assert_ne!(cause_id(&on_call.status().causes[0]), on_call.told[0].id);
    on_call.fail_with("a b c d", "this licence has expired");
    assert_eq!(on_call.wait(3), ["opened cause a b c d", "cleared cause a b c d"]);
}

#[test]
fn a_mute_holds_the_opening_until_it_ends_and_never_a_clearing() {
    let mut on_call = OnCall::new();
    on_call.run("a", "web/nginx=F");
    on_call.mute_cause(30);
    on_call.run("b", "web/nginx=F");
    assert_eq!(on_call.wait(28), NOTHING);
    assert_eq!(on_call.wait(1), ["opened cause a b"]);
    on_call.mute_cause(30);
    assert_eq!(on_call.wait(5), NOTHING);
    assert_eq!(on_call.run("a b", "web/nginx=."), ["cleared cause a b"]);
}

#[test]
fn muted_minions_raise_nothing_and_hide_nothing_of_the_others() {
    let mut on_call = OnCall::new();
    on_call.mutes.push(Mute { minion: MinionId::new("a"), terms: on_call.terms(100) });
    on_call.run("a", "web/nginx=D");
    on_call.run("a", "web/nginx=F");
    on_call.ping("a", false);
    assert_eq!(on_call.wait(10), NOTHING);
    assert_eq!(on_call.run("b", "web/nginx=F"), ["opened cause b"]);
    assert_eq!(on_call.wait(100), ["opened silent a"]);
}

#[test]
fn minions_that_fall_silent_together_are_one_alert_and_a_dead_one_hides_no_other() {
    let mut on_call = OnCall::new();
    on_call.ping("a", false);
    on_call.ping("b", false);
    assert_eq!(on_call.wait(5), ["opened silent a b"]);
    assert_eq!(on_call.ping("b", true), NOTHING);
    on_call.ping("a c", false);
    assert_eq!(on_call.wait(5), ["opened silent c"]);
    on_call.ping("b", false);
    assert_eq!(on_call.wait(5), ["opened silent b"]);
    assert_eq!(on_call.ping("c", true), ["cleared silent c"]);
    on_call.removed.push("a");
    assert_eq!(on_call.wait(1), ["cleared silent a b"]);
    assert!(on_call.last_text().contains("No longer accepted by the master: a."));
    assert!(!on_call.last_text().contains("Answered again"), "b is silent again: {}", on_call.last_text());
}

#[test]
fn a_short_silence_is_not_told_and_a_minion_that_comes_and_goes_does_not_page_each_time() {
    let mut on_call = OnCall::new();
    for minion in ["a", "b", "c", "a", "b", "c"] {
        on_call.ping(minion, false);
        on_call.ping("a b c", true);
    }
    assert_eq!(on_call.told.len(), 0);
    for _ in 0..8 {
        for is_answered in [false, true] {
            on_call.ping("d", is_answered);
            on_call.wait(10);
        }
    }
    assert_eq!(on_call.told.len(), 3);
    assert_eq!(on_call.wait(60), ["cleared silent d"]);
}

#[test]
fn a_minion_whose_schedule_stops_is_silent_but_not_for_the_turns_that_a_dead_master_missed() {
    let mut on_call = OnCall::new();
    let turns = |on_call: &mut OnCall, minions: &str, count: usize| {
        let mut told = Vec::new();
        for _ in 0..count {
            let now = on_call.past.now;
            on_call.past.record(&Vec::from_iter(minions.split(' ').map(|it| scheduled(now, it, "web/nginx=."))));
            told.extend(on_call.wait(29));
        }
        told
    };
    assert_eq!(turns(&mut on_call, "a b", 4), NOTHING);
    on_call.vision = Vision::Lost("the master is away".into());
    assert_eq!(on_call.wait(120), ["opened blind"]);
    on_call.vision = Vision::Clear;
    assert_eq!(on_call.wait(20), ["cleared blind"]);
    assert_eq!(turns(&mut on_call, "a b", 2), NOTHING);
    assert_eq!(turns(&mut on_call, "a", 60), ["opened silent b"]);
    assert_eq!(turns(&mut on_call, "a b", 1), ["cleared silent b"]);
}

#[test]
fn a_master_that_restarts_is_no_alert_and_one_that_stays_away_silences_no_minion() {
    let mut on_call = OnCall::new();
    for vision in [Vision::Lost("restarting".into()), Vision::CatchingUp, Vision::CatchingUp, Vision::Clear] {
        on_call.vision = vision;
        assert_eq!(on_call.wait(1), NOTHING);
    }
    on_call.run("a", "web/nginx=F");
    on_call.vision = Vision::Lost("away".into());
    on_call.ping("b c", false);
    assert_eq!(on_call.wait(30), ["opened cause a", "opened blind"]);
    on_call.restart(|stored| stored);
    on_call.vision = Vision::CatchingUp;
    assert_eq!(on_call.ping("b c", true), NOTHING);
    on_call.vision = Vision::Clear;
    assert_eq!(on_call.wait(5), ["cleared blind"]);
}

#[test]
fn a_history_that_is_not_current_has_an_alert_that_does_not_hide_a_lost_master() {
    let mut on_call = OnCall::new();
    on_call.wait(1);
    let minion = Some(MinionId::new("a"));
    let unread = UnreadJob { job: "1".into(), minion, time: at(on_call.past.now), why: UnreadReason::NoReturn };
    on_call.past.database.note_reading(&ReadingNotes { unread: vec![unread], ..Default::default() }).unwrap();
    assert_eq!(on_call.wait(5), ["opened blind a"]);
    on_call.vision = Vision::Lost("away".into());
    assert_eq!(on_call.wait(5), ["opened blind"]);
    on_call.vision = Vision::Clear;
    assert_eq!(on_call.wait(1), ["cleared blind"]);
    assert_eq!(on_call.run("a", "web/nginx=."), ["cleared blind"]);
    assert_eq!(Vec::from_iter(on_call.told.iter().map(|it| &it.id)), ["not-current", "blind", "blind", "not-current"]);
}

#[test]
fn a_clock_that_is_set_back_holds_no_alert_up() {
    let mut on_call = OnCall::new();
    on_call.vision = Vision::Lost("away".into());
    on_call.past.now += 1000;
    on_call.look();
    on_call.past.now -= 1000;
    assert_eq!(on_call.wait(3), ["opened blind"]);
}
