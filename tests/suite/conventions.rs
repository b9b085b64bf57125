//! The standard traits, and a model type from outside the crate.

use std::fmt::{Debug, Display};

use hpoca::approx::{assert_abs_diff_eq, assert_abs_diff_ne, assert_relative_eq};
use hpoca::prelude::*;
use hpoca::testing::{Identities, variations, with_sequences};
use hpoca::{
    Counts, Evaluator, Filter, Fitted, Log, Path, Process, Scalar, Scaled, Table, Tokens, Xi,
};
use proptest::prelude::*;

#[test]
fn types_can_be_shared_and_printed() {
    fn shareable<T: Clone + Debug + Send + Sync>() {}
    shareable::<(Hpoca, H1mm<Poisson>, Hmm<Gaussian>, Poca, Fit, Fitted<Hmm>, Counts, Path)>();
    shareable::<(Evaluator<Categorical>, Filter<Categorical>, Table<Log>, Xi<f64>, Tokens)>();
    let _: Box<dyn std::error::Error + Send + Sync> = Box::new(hpoca::Error::NoData);

    let text = |value: &dyn Display| format!("{value:.2}");
    assert_eq!(text(&Scaled::from_value(0.25)), "0.25");
    assert_eq!(text(&Log::from_ln(-1000.5 * std::f64::consts::LN_10)), "3.16e-1001");
    let model = text(&crate::common::queue(0.4, 0.3, 0.3, 0.0));
    assert!(
        model.starts_with("h1mm with 3 states") && model.contains("positive.down[2][0] = 0.40")
    );
}

#[test]
fn approximate_equality_sees_numbers_and_structure() {
    let model = crate::common::queue(0.4, 0.3, 0.3, 0.1);
    assert_abs_diff_eq!(model, crate::common::queue(0.4001, 0.3, 0.3, 0.1), epsilon = 1e-3);
    assert_abs_diff_ne!(model, crate::common::queue(0.4, 0.3, 0.3, 0.11), epsilon = 1e-3);
    assert_abs_diff_ne!(model, model.with_finals(&[0]).unwrap(), epsilon = 1.0);
    assert_relative_eq!(
        Scaled::from_ln(-5000.0) * Scaled::from_ln(-1.0),
        Scaled::from_ln(-5001.0),
        max_relative = 1e-14
    );
}

/// A queue with a waiting room of two.
#[derive(Clone, Debug)]
struct Shop(Process);

impl Model for Shop {
    type Emission = Categorical;

    fn process(&self) -> &Process {
        &self.0
    }

    fn with_process(&self, process: Process) -> hpoca::Result<Self> {
        Ok(Shop(process))
    }
}

fn shop() -> Shop {
    Shop(crate::common::queue(0.4, 0.3, 0.3, 0.1).process().with_capacity(2).unwrap())
}

proptest! {
    #![proptest_config(crate::common::seeded(30))]

    #[test]
    fn an_own_model_type_passes_the_suite((model, data) in with_sequences(variations(shop()), 2, 0..=5)) {
        Identities::<Scaled>::new(1e-9).all(&model, &data)?;
    }
}
