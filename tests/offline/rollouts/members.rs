//! A rollout through several masters.

use std::sync::Arc;

use saltdeck::engine::journal::{Account, Entry};
use saltdeck::engine::pace::Pace;
use saltdeck::engine::{Aim, Link, Order, Query, Sent, SlotNote};
use saltdeck::salt::MinionId;
use saltdeck::salt::members::{KeyDigests, Membership};
use saltdeck::salt::target::Target;
use saltdeck::store::journal;
use serde_json::json;

use super::bench::{Bench, letters, pace};

const MEMBERS: [&str; 2] = ["east", "west"];

/// Each member holds the keys of these letters. A capital is another machine under the same id.
fn fleet(held: [&str; 2]) -> Bench {
    let digests: [KeyDigests; 2] = held.map(|letters| {
        letters.chars().map(|it| (MinionId::new(it.to_lowercase().to_string()), Some(it.to_string()))).collect()
    });
    let membership = Membership::new(MEMBERS.map(String::from).into(), (0..2).collect(), &digests.each_ref().map(Some));
    let mut names = Vec::new();
    for (member, ids) in digests.iter().enumerate() {
        names.extend(ids.keys().map(|id| membership.name_of(member, id)));
    }
    let mut bench = Bench::new();
    bench.engine.set_membership(Arc::new(membership));
    bench.engine.on_keys(&names, Vec::new());
    for member in 0..2 {
        bench.engine.set_link_of(member, Link::Live);
    }
    bench
}

fn lose(bench: &mut Bench, member: usize) {
    bench.act(|engine, _| engine.set_link_of(member, Link::Lost { since: engine.now(), why: "it stopped".to_owned() }));
}

/// The minions answer the last ping that went through this member.
fn answer_ping(bench: &mut Bench, member: usize, minions: &[&str]) {
    let is_it = |order: &&Order| order.member == Some(member) && order.call.function == "test.ping";
    let jid = bench.orders.iter().rfind(is_it).unwrap().jid.clone();
    for minion in minions {
        bench.fire(format!("salt/job/{jid}/ret/{minion}"), json!({"id": minion, "fun": "test.ping", "return": true}));
    }
}

/// Each job of the rollout as the journal has it, such as `east:ab west:c`.
fn journalled(bench: &Bench) -> String {
    let mut jobs = Vec::new();
    for entry in &bench.journal {
        if let Entry::Send { jid, minions, member, .. } = entry {
            let order = bench.orders.iter().find(|order| order.jid == *jid).unwrap();
            assert_eq!(order.member.map(|at| MEMBERS[at]), member.as_deref());
            jobs.push(format!("{}:{}", member.as_deref().unwrap(), minions.concat()));
        }
    }
    jobs.join(" ")
}

fn ping(bench: &mut Bench, target: &str, answer: impl FnOnce(&mut Bench)) -> Query {
    let id = bench.engine.resolve(&Aim::Expression(Target::typed(target))).unwrap();
    bench.settle();
    answer(bench);
    bench.wait(1);
    bench.engine.take_query(id).unwrap()
}

#[test]
fn each_minion_gets_the_job_through_the_member_that_its_ping_came_back_through() {
    let mut bench = fleet(["abc", "abd"]);
    ping(&mut bench, "*", |bench| {
        answer_ping(bench, 1, &["a", "d"]);
        answer_ping(bench, 0, &["a", "b", "c"]);
    });
    bench.launch(4, pace("all", 0));
    assert_eq!(journalled(&bench), "east:bc west:ad");
}

#[test]
fn a_job_whose_member_is_lost_is_unknown_and_only_those_not_yet_sent_take_another() {
    let mut bench = fleet(["abc", "abc"]);
    ping(&mut bench, "*", |bench| answer_ping(bench, 0, &["a", "b", "c"]));
    bench.launch(3, pace("1", 0));
    lose(&mut bench, 0);
    bench.wait(20);
    assert_eq!(bench.run().slots()["a"].note, Some(SlotNote::MemberLost));
    assert_eq!(journalled(&bench), "east:a", "a key on the other member is no connection to it");
    answer_ping(&mut bench, 1, &["b"]);
    bench.play("b.");
    assert_eq!(journalled(&bench), "east:a west:b");
    assert_eq!(bench.statuses(), "no_response ok not_sent");
}

#[test]
fn the_minions_of_a_lost_region_count_against_the_budget_of_the_whole_fleet() {
    let mut bench = fleet(["ace", "bdf"]);
    bench.launch(6, pace("1", 2));
    lose(&mut bench, 1);
    bench.play("ac");
    bench.wait(2);
    assert_eq!(journalled(&bench), "east:a east:c");
    assert_eq!(bench.run().slots()["b"].note, Some(SlotNote::MemberAway));
    assert_eq!(bench.statuses(), "ok not_sent ok not_sent not_sent not_sent");
}

#[test]
fn by_member_finishes_one_before_the_next_whatever_the_waves() {
    for (shape, before, after) in
        [("all", "east:bd", "west:ac"), ("3", "east:bd", "west:ac"), ("1,rest", "east:b east:d", "west:ac")]
    {
        let mut bench = fleet(["bd", "ac"]);
        bench.launch(4, Pace { by_member: true, ..pace(shape, 1) });
        bench.play("b");
        assert_eq!(journalled(&bench), before, "{shape}");
        bench.play("d");
        assert_eq!(journalled(&bench), format!("{before} {after}"), "{shape}");
    }
}

#[test]
fn a_wave_through_two_members_is_one_wave_to_a_resume() {
    let mut bench = fleet(["aceg", "bdfh"]);
    bench.launch(8, pace("1,2,2,rest", 0));
    bench.play("a");
    let account = Account::read(bench.journal.clone()).unwrap();
    assert_eq!((account.sends.len(), account.waves()), (3, 2));
}

#[test]
fn one_members_word_does_not_clear_the_doubt_about_anothers_job() {
    let mut bench = fleet(["ac", "bd"]);
    bench.answer = Some(Sent::Unknown("no answer".to_owned()));
    bench.launch(4, pace("2,2", 0));
    bench.play("b");
    assert_eq!(bench.run().slots()["a"].note, Some(SlotNote::PublishUnanswered));
    assert!(bench.run().rollout.as_ref().unwrap().held.is_some());
}

#[test]
fn the_minions_that_a_lost_member_may_have_matched_are_silent_and_hold_nobody_up() {
    let mut bench = fleet(["ab", "bc"]);
    lose(&mut bench, 1);
    let query = ping(&mut bench, "G@role:web", |bench| answer_ping(bench, 0, &["a", "b"]));
    assert!(query.is_done() && query.error.is_none());
    assert_eq!((query.alive(), query.silent()), (letters(2), vec![MinionId::new("c")]));
    assert!(bench.orders.iter().all(|order| order.member == Some(0)));
}

#[test]
fn an_id_means_each_machine_that_has_it_and_a_name_only_one() {
    for (target, meant) in [
        ("a", "a@east a@west"),
        ("a,b", "a@east a@west b"),
        ("a@west", "a@west"),
        ("not a@west", "a@east b"),
        ("*st", ""),
    ] {
        let mut bench = fleet(["ab", "A"]);
        assert_eq!(ping(&mut bench, target, |_| {}).silent().join(" "), meant, "{target}");
    }
    let refusal =
        fleet(["a", "A"]).engine.resolve(&Aim::Expression(Target::typed("G@os:x and not a@west"))).unwrap_err();
    assert!(refusal.to_string().contains("--member"), "{refusal}");
}

#[test]
fn a_journal_of_several_masters_opens_whole() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("1.open"), include_str!("../../stored/rollout-v2-members.jsonl")).unwrap();
    let account = journal::abandoned(dir.path()).remove(0).unwrap().1.account;
    assert_eq!(Vec::from_iter(account.members.values()), ["east", "east", "west"]);
    assert_eq!((account.waves(), account.never_sent().len()), (2, 4));
}
