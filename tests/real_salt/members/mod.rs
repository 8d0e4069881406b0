//! Two masters as one fleet, and each of them alone. `lab/pair.rs` has the minions.

mod alone;

use crate::lab::Pair;
use crate::stages::stages;

stages! {
    mod of_a_pair {
        let pair = &Pair::start();
    }
    one_master_alone_says_that_minions_have_another: alone::says_that_minions_have_another(pair);
}
