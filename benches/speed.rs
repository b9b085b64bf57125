//! One EM iteration, scoring and Viterbi on each job, on one thread and the default scalar.

mod jobs;

use std::time::Duration;

use criterion::{Criterion, SamplingMode};
use hpoca::{Infer, Result, Scaled};

use jobs::{Job, SIZES, on_threads};

fn run() -> Result<()> {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    for size in SIZES {
        let job = Job::new(size)?;
        let mut group = criterion.benchmark_group(job.name);
        group.sampling_mode(SamplingMode::Flat).warm_up_time(Duration::from_secs(1));
        group.bench_function("em", |bencher| {
            let times = |count: u64| job.iterations::<Scaled>(count as usize);
            bencher.iter_custom(|count| times(count).expect("a job can be fitted").iter().sum());
        });
        group.bench_function("score", |bencher| bencher.iter(|| job.model.score_all(&job.data)));
        group
            .bench_function("viterbi", |bencher| bencher.iter(|| job.model.viterbi_all(&job.data)));
    }
    Ok(())
}

fn main() -> Result<()> {
    on_threads(1, run)
}
