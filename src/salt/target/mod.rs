//! Target expressions, matched as a minion matches them.

mod complete;
mod compound;
mod expression;
mod glob;
mod kind;
mod lookup;
mod matcher;
mod nodegroup;
mod pcre;
mod pillar;
mod subnet;
mod verdict;

pub use complete::{complete, pillar_path};
pub use expression::{Target, WireTarget};
pub use glob::Glob;
pub use kind::{TargetError, TargetKind};
pub use matcher::{Matcher, Subject};
pub use nodegroup::Nodegroups;
pub use pillar::{PillarKeys, PillarTerm, PillarVerdicts};
pub use verdict::Verdict;

#[cfg(test)]
mod tests {
    use crate::data;
    use crate::salt::target::{
        Glob, Nodegroups, PillarKeys, PillarVerdicts, Subject, Target, TargetKind, Verdict, WireTarget, complete,
        pillar_path,
    };
    use crate::salt::{Grains, MinionId};
    use proptest::prelude::*;

    use crate::generators::{seeded, soup};

    const UNCACHED: Subject = Subject { id: "web01", grains: None, pillar: None };

    fn groups() -> Nodegroups {
        [("web".into(), data!("web* or db*")), ("loop".into(), data!("N@loop"))].into()
    }

    fn verdict(text: &str, minion: Subject) -> Verdict {
        Target::typed(text).compile(&groups()).unwrap().matches(minion)
    }

    #[test]
    fn typed_text_gets_the_simplest_kind_that_means_it() {
        use TargetKind::{Compound, Glob, List};
        let texts = ["web*", "web[1,2]", "a,b", "a, b", "G@os:a,b", "not a", "a,b or c", "a b"];
        assert_eq!(
            texts.map(|text| Target::typed(text).kind),
            [Glob, Glob, List, List, Compound, Compound, Compound, Compound]
        );
    }

    #[test]
    fn missing_data_is_unknown_unless_the_rest_decides() {
        for text in ["G@os:x", "not I@env:x", "web* and S@10.0.0.0/8", "db* or R@%cluster", "E@(?a)web"] {
            assert_eq!(verdict(text, UNCACHED), Verdict::Unknown, "{text}");
        }
        assert_eq!(verdict("G@os:x or web*", UNCACHED), Verdict::Yes);
        assert_eq!(verdict("G@os:x and db*", UNCACHED), Verdict::No);
    }

    #[test]
    fn only_globs_and_lists_are_resolved_without_a_ping() {
        let is_local = |text| Target::typed(text).compile(&groups()).unwrap().needs_only_ids();
        assert_eq!(["N@web and not L@a,b", "E@web", "web* and G@os:x"].map(is_local), [true, false, false]);
    }

    #[test]
    fn a_mistake_is_named_and_never_sent() {
        for (text, advice) in [
            ("", "empty"),
            ("not (web* or db*)", "a space on both sides"),
            ("G@os:Red Hat", "as `?`"),
            ("a AND b", "lower case"),
            ("a and", "ends"),
            ("G@os", "needs a value"),
            ("S@10.0.0.5/24", "try 10.0.0.0/24"),
            ("E@*web", "`.*`"),
            ("N@loop", "includes itself"),
            ("not N@wbe", "not in the master's config"),
            (&"( ".repeat(5000), "nested parentheses"),
        ] {
            let error = Target::typed(text).to_wire(&groups()).unwrap_err().0;
            assert!(error.contains(advice), "{text}: {error}");
        }
    }

    #[test]
    fn nodegroups_that_double_at_each_level_are_refused() {
        let level = |n: usize| (format!("g{n}"), data!(format!("N@g{0} or N@g{0}", n + 1)));
        let groups: Nodegroups = (0..40).map(level).chain([("g40".into(), data!("x".repeat(1000)))]).collect();
        assert!(Target::typed("N@g0").compile(&groups).unwrap_err().0.contains("expands to over"));
    }

    #[test]
    fn ids_that_look_like_syntax_stay_ids_through_a_list() {
        let wire = WireTarget::list(&["a,b", "c or *", "\"d"].map(MinionId::new));
        let target = Target::from_wire(wire.target.value(), wire.kind).unwrap();
        assert_eq!(target.to_wire(&groups()).unwrap(), wire);
        let matcher = target.compile(&groups()).unwrap();
        assert_eq!(
            ["a,b", "a", "c"].map(|id| matcher.matches(Subject { id, ..UNCACHED })),
            [Verdict::Yes, Verdict::No, Verdict::No]
        );
    }

    #[test]
    fn a_glob_of_many_stars_does_not_backtrack_for_ever() {
        assert!(!Glob::new(&("*a".repeat(50) + "b")).matches(&"a".repeat(500)));
    }

    #[test]
    fn completion_offers_only_what_is_safe_to_type() {
        let grains = Grains::new(data!({"os": "Red Hat or *", "osarch": "x", "net": {"eth0": ["10.0.0.1"]}}).value());
        let pillar = Grains::new(data!({"db": {"password": "hunter2"}}).value());
        let fleet =
            ["web01", "web02", "web or *"].map(|id| Subject { id, grains: Some(&grains), pillar: Some(&pillar) });
        let offers = |typed| {
            let mut keys = PillarKeys::under(pillar_path(typed).unwrap_or_default());
            keys.count(PillarKeys::names_in(pillar.all(), &keys.path));
            complete(typed, fleet.into_iter(), &groups(), Some(&keys), 10)
        };
        assert_eq!(offers("a and G@os"), ["a and G@os:", "a and G@osarch:"]);
        assert_eq!(offers("G@os:re"), ["G@os:Red?Hat?or?[*]"]);
        assert_eq!(verdict("G@os:Red?Hat?or?[*]", fleet[0]), Verdict::Yes);
        assert_eq!(offers("G@net:eth0:"), ["G@net:eth0:10.0.0.1"]);
        assert_eq!(offers("web01,w"), ["web01,web02"]);
        assert_eq!(offers("N@w"), ["N@web"]);
        assert_eq!(offers("I@db:"), ["I@db:password:"]);
        assert!(offers("I@db:password:").is_empty());
    }

    #[test]
    fn verdicts_stand_in_for_pillars_that_are_not_held() {
        let matcher = Target::typed("I@role:db or not J@site:^ams").compile(&groups()).unwrap();
        let terms = matcher.pillar_terms();
        let judged = [("a", "db", "ams1"), ("b", "web", "ams2"), ("c", "web", "fra1")].map(|(id, role, site)| {
            let pillar = Grains::new(data!({"role": role, "site": site}).value());
            (crate::salt::MinionId::new(id), terms.iter().map(|term| term.matches(&pillar)).collect())
        });
        let mut known = PillarVerdicts::default();
        let verdicts = |text: &str, known: &PillarVerdicts| {
            let matcher = Target::typed(text).compile(&groups()).unwrap().informed_by(known);
            ["a", "b", "c", "unread"].map(|id| matcher.matches(Subject { id, ..UNCACHED }))
        };
        let yes = Verdict::Yes;
        let no = Verdict::No;
        let unknown = Verdict::Unknown;
        known.set_terms(terms.clone());
        known.learn(&terms, &judged);
        assert_eq!(verdicts("I@role:db or not J@site:^ams", &known), [yes, no, yes, unknown]);
        // The same pattern as a glob is another question.
        assert_eq!(verdicts("I@site:^ams", &known), [unknown; 4]);

        // An answer that comes late, for terms of which one has been given up, must not land on another term.
        known.set_terms(terms[1..].to_vec());
        known.learn(&terms, &judged);
        assert_eq!(verdicts("J@site:^ams", &known), [yes, yes, no, unknown]);
        assert_eq!(verdicts("I@role:db", &known), [unknown; 4]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn whatever_is_typed_is_sent_only_if_it_compiles(text in soup("G@¦P@¦E@¦Gé@¦G*@¦S@¦N@¦a¦é¦:¦*:¦*¦ ¦ or ¦not ¦(¦)¦[¦]¦\\¦,¦-1")) {
            let grains = Grains::new(data!({"a": {"a": [{"é": 1}, "a"]}}).value());
            let minion = Subject { id: "é", grains: Some(&grains), pillar: None };
            let target = Target::typed(&text);
            complete(&text, [minion].into_iter(), &groups(), None, 5);
            let verdict = target.compile(&groups()).map(|matcher| matcher.matches(minion));
            prop_assert_eq!(verdict.is_ok(), target.to_wire(&groups()).is_ok());
        }
    }
}
