//! Viterbi on a 4-state automaton beside CYK on the equivalent grammar, as the text grows.

mod cyk;

use std::time::Duration;

use criterion::{BenchmarkId, Criterion};
use hpoca::prelude::*;

fn main() -> hpoca::Result<()> {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let mut group = criterion.benchmark_group("decode");
    group.warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(1));
    let model = Poca::random(4, &Alphabet::chars("abcd")?, 0)?;
    for length in [20, 50, 100, 200, 400] {
        let text = model.sample(length, 1, 0)?.remove(0).observations;
        group.bench_function(BenchmarkId::new("viterbi", length), |b| {
            b.iter(|| model.viterbi(&text))
        });
        group.bench_function(BenchmarkId::new("cyk", length), |b| {
            b.iter(|| cyk::best_derivation(&model, &text))
        });
    }
    Ok(())
}
