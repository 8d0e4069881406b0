//! Tests that share a lab of their own, which takes seconds to start, and that each leave it changed for the next.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;
use std::time::Instant;

/// Makes a module with a test for each stage. Whichever of them comes first runs the set-up and all the stages, in
/// order. A stage that fails does not keep the later ones from running, and fails only its own test.
macro_rules! stages {
    (mod $module:ident { $($setup:tt)* } $($(#[$attribute:meta])* $name:ident: $stage:expr;)+) => {
        mod $module {
            use super::*;

            static OUTCOMES: std::sync::LazyLock<crate::stages::Outcomes> = std::sync::LazyLock::new(|| {
                crate::stages::Outcomes::of(|outcomes| {
                    $($setup)*
                    $(outcomes.run(stringify!($name), || $stage);)+
                })
            });

            /// Apart from the stages' own functions, which have the same names.
            mod then {
                $(
                    #[test]
                    $(#[$attribute])*
                    fn $name() {
                        super::OUTCOMES.check(stringify!($name));
                    }
                )+
            }
        }
    };
}
pub(crate) use stages;

pub struct Outcomes {
    setup: Result<(), String>,
    stages: BTreeMap<&'static str, Result<(), String>>,
}

impl Outcomes {
    pub fn of(all_stages: impl FnOnce(&mut Self)) -> Self {
        let mut outcomes = Self { setup: Ok(()), stages: BTreeMap::new() };
        outcomes.setup = caught(|| all_stages(&mut outcomes));
        outcomes
    }

    pub fn run(&mut self, name: &'static str, stage: impl FnOnce()) {
        let began = Instant::now();
        self.stages.insert(name, caught(stage));
        eprintln!("{name} took {:.1?}", began.elapsed());
    }

    pub fn check(&self, name: &str) {
        if let Err(why) = &self.setup {
            panic!("the set-up {why}");
        }
        if let Err(why) = &self.stages[name] {
            panic!("{name} {why}");
        }
    }
}

/// The error has the panic's place as well as its message, as it is printed under another test.
fn caught(work: impl FnOnce()) -> Result<(), String> {
    static HOOK: Once = Once::new();
    thread_local!(static LAST_PANIC: RefCell<String> = const { RefCell::new(String::new()) });
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            LAST_PANIC.set(info.to_string());
            print(info);
        }));
    });
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|_| LAST_PANIC.take())
}

#[test]
fn a_stage_that_fails_is_reported_with_its_place_and_the_next_still_runs() {
    let outcomes = Outcomes::of(|outcomes| {
        outcomes.run("first", || panic!("on purpose"));
        outcomes.run("second", || {});
    });
    let said = caught(|| outcomes.check("first")).unwrap_err();
    assert!(said.contains("first panicked at tests/real_salt/stages.rs") && said.contains("on purpose"), "{said}");
    outcomes.check("second");
}
