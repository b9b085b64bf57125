//! The queries on the default scalar are compiled here, once, and not in each crate that uses them.
//!
//! A crate takes an instance of a generic function from a dependency if that has it, and it is `#[inline(never)]`.

use crate::Scaled;
use crate::infer::inference::Inference;
use crate::infer::stream::{Floats, State};

/// It is never called. Naming the functions is what compiles them.
pub fn compiled() -> Vec<*const ()> {
    type Queries = Inference<'static, Scaled>;
    macro_rules! all {
        ($($owner:ty: $($name:ident)*;)*) => { vec![$($(<$owner>::$name as *const (),)*)*] };
    }
    all! {
        Queries: joints acceptances log_acceptance scores left_out best_run best_runs best_paths draw_paths add_intervals;
        Queries: state_posterior counter_posterior gamma xi forward_into backward_into viterbi_into allow_counts tally counts;
        State<Scaled>: new next own;
        Floats<Scaled>: new;
    }
}
