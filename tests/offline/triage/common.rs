//! Grains that separate failing minions from passing ones.

use saltdeck::data;
use saltdeck::engine::triage::in_common;
use saltdeck::salt::Grains;

fn fleet(size: usize, random: &mut fastrand::Rng) -> Vec<Grains> {
    let minion = |number: usize| {
        let grains = data!({
            "id": format!("web{number}"), "os": "Debian", "rack": number / 3, "site": random.u8(..4),
            "virtual": random.bool(), "kernel": random.u8(..12), "roles": ["base", format!("role{}", random.u8(..5))],
            "disk": {"kind": random.u8(..2), "size": random.u8(..30)},
            "saltversion": if number.is_multiple_of(20) { "3006.9" } else { "3007.16" },
        });
        Grains::new(grains.value())
    };
    (0..size).map(minion).collect()
}

fn findings(fleet: &[Grains], fails: impl FnMut(&&Grains) -> bool) -> Vec<String> {
    let (failing, passing): (Vec<&Grains>, Vec<&Grains>) = fleet.iter().partition(fails);
    in_common(&failing, &passing).iter().map(ToString::to_string).collect()
}

#[test]
fn a_grain_that_separates_the_failing_is_named() {
    let fleet = fleet(1000, &mut fastrand::Rng::with_seed(1));
    let has =
        |path: &'static str, text: &'static str| move |grains: &&Grains| grains.at(path).unwrap().text().contains(text);
    assert_eq!(
        findings(&fleet, has("saltversion", "3006")),
        ["50 of 50 failing have saltversion 3006.9; 0 of 950 passing"]
    );
    assert!(findings(&fleet, has("roles", "role2"))[0].contains("have roles role2; 0 of"));
    assert!(findings(&fleet, has("disk:kind", "1"))[0].contains("have disk:kind 1; 0 of"));
}

#[test]
fn random_failures_show_no_pattern() {
    let mut random = fastrand::Rng::with_seed(2);
    for size in [4, 10, 30, 200] {
        let mut fleet = fleet(size, &mut random);
        for _ in 0..60 {
            random.shuffle(&mut fleet);
            let (count, mut seen) = (random.usize(1..size.min(12)), 0);
            let among_first = |_: &&Grains| {
                seen += 1;
                seen <= count
            };
            assert_eq!(findings(&fleet, among_first), [""; 0], "{count} of {size}");
        }
    }
}

#[test]
fn a_handful_of_minions_proves_nothing() {
    let fleet = ["db", "db", "web", "web", "web"].map(|role| Grains::new(data!({"role": role}).value()));
    assert_eq!(findings(&fleet, |grains| grains.at("role").unwrap().text() == "db"), [""; 0]);
}
