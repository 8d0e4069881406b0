//! Random inputs for property tests.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value as Json;

pub fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// Text put together from `pieces`, which reaches more of a parser than random letters do.
pub fn soup(pieces: &'static str) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(pieces.split('¦').collect::<Vec<_>>()), 0..16)
        .prop_map(|all| all.concat())
}

pub fn any_text() -> impl Strategy<Value = String> {
    let awkward = soup("a¦1¦0¦.¦=¦#¦ ¦: ¦-¦'¦\"¦\\¦[¦{¦\n¦\t¦yes¦None¦\x1b¦\u{85}¦\u{2028}¦\u{feff}");
    prop_oneof![awkward, prop::collection::vec(any::<char>(), 0..12).prop_map(String::from_iter)]
}

pub fn any_json() -> impl Strategy<Value = Json> {
    let scalar = prop_oneof![
        Just(Json::Null),
        any::<bool>().prop_map(Json::from),
        (-(1i64 << 58)..1 << 58).prop_map(Json::from),
        any::<f64>().prop_map(Json::from),
        any_text().prop_map(Json::from),
    ];
    scalar.prop_recursive(3, 40, 20, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..20).prop_map(Json::from),
            prop::collection::vec((any_text(), inner), 0..20).prop_map(Json::from_iter),
        ]
    })
}
