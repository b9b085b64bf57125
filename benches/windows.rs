//! Long sequences with no `max_counter`: how their cost grows, and what it is beside a cap that is set by hand and
//! beside the whole band.
//!
//! `LONG_MODEL` and `LONG_DATA` may give the absolute paths of a model file of symbols, and of a data file with a
//! symbol in each character. Memory is read from Linux's `/proc`.

mod jobs;

use std::hint::black_box;

use hpoca::nalgebra::DMatrix;
use hpoca::prelude::*;
use hpoca::{DataFormat, Evaluator, Kind, Machine, Parameter, Result, Scaled, Split};

use jobs::{Job, milliseconds, on_threads, peak_memory, side_by_side};

const SHORT: usize = 100_000;
const LONG: usize = 1_000_000;
/// Two answers are the same if they differ by no more than this, or by this share.
const SAME: f64 = 1e-9;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Query {
    Score,
    Viterbi,
    Posterior,
    Update,
}

/// A queue whose state is a mood and the last event. Each mood has its chances of a departure, of nothing and of
/// an arrival, and of lasting another step. One event in ten is logged as another.
fn queue(kind: Kind, moods: &[([f64; 3], f64)]) -> Result<Machine> {
    let logged = |state: usize, symbol: usize| if state % 3 == symbol { 0.9 } else { 0.05 };
    let logged = DMatrix::from_fn(3 * moods.len(), 3, logged);
    let model = Machine::uniform(kind, Categorical::new(Alphabet::chars("-.+")?, &logged)?)?;
    model.reweighted(|parameter, value| {
        let Parameter::Edge { from, when, step, to } = parameter else { return value };
        let (lasts, mut chances) = (moods[from / 3].1, moods[to / 3].0);
        if when == When::Zero {
            chances = [0.0, chances[0] + chances[1], chances[2]];
        }
        let mood = if from / 3 == to / 3 { lasts } else { 1.0 - lasts };
        if i32::from(step) + 1 == (to % 3) as i32 { mood * chances[to % 3] } else { 0.0 }
    })
}

fn own_sample(model: &Machine, length: usize) -> Result<Job> {
    let data = vec![model.sample(length, 1, 0)?.remove(0).observations];
    Ok(Job { name: "", model: model.clone(), data })
}

fn answer(query: Query, Job { model, data, .. }: &Job) -> Result<Vec<f64>> {
    Ok(match query {
        Query::Score => vec![model.log_likelihood(&data[0])?],
        Query::Viterbi => vec![model.viterbi(&data[0])?.log_probability],
        Query::Posterior => model.state_posterior(&data[0])?.data.into(),
        Query::Update => {
            let counts = model.evaluator().expected_counts(data)?;
            Fit::new().maximise(model, &counts)?.parameters().map(|(_, value)| value).collect()
        }
    })
}

fn time(query: Query, job: &Job) -> Result<f64> {
    match query {
        Query::Update => job.iteration::<Scaled>(1),
        _ => Ok(milliseconds(|| _ = black_box(answer(query, job)))),
    }
}

/// The job with the smallest `max_counter` that gives the same answer.
fn capped(query: Query, job: &Job) -> Result<(usize, Job)> {
    let with = |cap: usize| -> Result<Job> {
        Ok(Job {
            model: job.model.with_max_counter(MaxCounter::At(cap))?,
            data: job.data.clone(),
            ..*job
        })
    };
    let expected = answer(query, job)?;
    let is_same = |cap: usize| -> Result<bool> {
        let mut pairs = answer(query, &with(cap)?)?.into_iter().zip(&expected);
        Ok(pairs
            .all(|(found, expected)| (found - expected).abs() <= SAME * expected.abs().max(1.0)))
    };
    let (mut low, mut high) = (0, 16);
    while !is_same(high)? {
        (low, high) = (high, 2 * high);
    }
    while high - low > 1 {
        let middle = (low + high) / 2;
        *(if is_same(middle)? { &mut high } else { &mut low }) = middle;
    }
    Ok((high, with(high)?))
}

fn queues() -> Result<()> {
    println!(
        "\n| Queue | Query | Seconds | Growth | Peak MB | Smallest cap | Time over the cap's |"
    );
    println!("|---|---|---|---|---|---|---|");
    let bursty = [([0.35, 0.55, 0.1], 0.985), ([0.15, 0.3, 0.55], 0.94)];
    let [light, busy, over] =
        [[0.5, 0.35, 0.15], [0.35, 0.35, 0.3], [0.3, 0.3, 0.4]].map(|p| [(p, 1.0)]);
    let stable = [("bursty", &bursty[..]), ("load 0.3", &light), ("load 0.86", &busy)];
    let stable = stable.into_iter().flat_map(|queue| [(Kind::Hpoca, queue), (Kind::H1mm, queue)]);
    for (kind, (name, moods)) in stable.chain([(Kind::Hpoca, ("load 1.33", &over[..]))]) {
        let model = queue(kind, moods)?;
        let (short, long) = (own_sample(&model, SHORT)?, own_sample(&model, LONG)?);
        for query in [Query::Score, Query::Viterbi, Query::Posterior, Query::Update] {
            let mut seconds = f64::NAN;
            let peak = peak_memory(|| time(query, &long).inspect(|time| seconds = time / 1e3))?;
            let growth = side_by_side(1, || time(query, &long), || time(query, &short))?;
            print!("| {name}, `{kind}` | {query:?} | {seconds:.2} | {growth:.1} | {peak:.0} |");
            if moods == over {
                println!(" | |");
                continue;
            }
            let (cap, capped) = capped(query, &short)?;
            println!(
                " {cap} | {:.1} |",
                side_by_side(2, || time(query, &short), || time(query, &capped))?
            );
        }
    }
    Ok(())
}

/// Prints how many times as fast each query is as on the whole band.
fn beside_the_band(name: &str, model: &Machine, data: &[Vec<Option<usize>>]) -> Result<()> {
    type Ask<'a> = &'a dyn Fn(Evaluator<Categorical>) -> bool;
    let queries: [Ask; 3] = [
        &|evaluator| evaluator.score_all(data).is_ok(),
        &|evaluator| evaluator.viterbi_all(data).is_ok(),
        &|evaluator| evaluator.expected_counts(data).is_ok(),
    ];
    print!("| {name} |");
    for query in queries {
        let time =
            |windows| Ok(milliseconds(|| assert!(query(model.evaluator().windows(windows)))));
        print!(" {:.2} |", side_by_side(3, || time(false), || time(true))?);
    }
    println!();
    Ok(())
}

fn bands() -> Result<()> {
    println!("\n| Data | Score | Viterbi | Expected counts |\n|---|---|---|---|");
    if let (Some(model), Some(data)) =
        (std::env::var_os("LONG_MODEL"), std::env::var_os("LONG_DATA"))
    {
        let (model, format) = (
            Machine::<Categorical>::load(model)?,
            DataFormat { split: Split::Chars, ..DataFormat::default() },
        );
        let data = format.read(std::fs::File::open(data)?)?.symbols(model.emission().alphabet())?;
        beside_the_band("`LONG_DATA`", &model, &data)?;
    }
    let level = queue(Kind::H1mm, &[([0.45, 0.1, 0.45], 1.0)])?;
    for length in [1000, 4000] {
        beside_the_band(&format!("a level walk of {length} gaps"), &level, &[vec![None; length]])?;
    }
    // Far more departures than can have arrived, so the runs that matter are the least likely until the very end.
    let (light, unseen) = (queue(Kind::Hpoca, &[([0.5, 0.45, 0.05], 1.0)])?, vec![None; 3000]);
    beside_the_band(
        "3000 gaps, then 1000 departures",
        &light,
        &[[unseen, vec![Some(0); 1000]].concat()],
    )
}

fn main() -> Result<()> {
    on_threads(1, || bands().and_then(|()| queues()))
}
