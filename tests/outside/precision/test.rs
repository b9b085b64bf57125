//! Model files in a program where another crate has turned on serde_json's `arbitrary_precision`.

use hpoca::prelude::*;
use hpoca::{AnyModel, Result};

fn round_trip<M>(model: M) -> Result<()>
where
    M: ModelFile + PartialEq + std::fmt::Debug,
{
    for cap in [MaxCounter::At(3), MaxCounter::Half] {
        let model = model.randomised(0)?.with_max_counter(cap)?;
        assert_eq!(M::from_json(&model.to_json()?)?, model);
        AnyModel::from_json(&model.to_json()?)?;
    }
    Ok(())
}

#[test]
fn every_family_reads_back() -> Result<()> {
    let symbols = Alphabet::chars("ab")?;
    round_trip(Hpoca::random(2, &symbols, 0)?)?;
    round_trip(Poca::random(2, &symbols, 0)?)?;
    round_trip(H1mm::uniform(Poisson::new([0.1, 7.0])?)?)?;
    round_trip(H1mm::uniform(Gaussian::new([-0.1, 1e300], [1e-7, 2.0])?)?)
}

#[test]
fn a_model_reads_back_from_a_value() -> Result<()> {
    let model = Hpoca::uniform(Poisson::new([0.1, 7.0])?)?.with_max_counter(MaxCounter::At(3))?;
    let value = serde_json::to_value(&model).expect("a model is JSON");
    assert_eq!(serde_json::from_value::<Hpoca<Poisson>>(value).ok(), Some(model));
    Ok(())
}
