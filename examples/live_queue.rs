//! A bursty queue, seen through a log of events that has mistakes and gaps. A model is fitted to one
//! stream with default settings, and then tracks the queue's length live on another.
//!
//! ```text
//! cargo run --release --example live_queue -- [PLOT.svg]
//! ```

use std::error::Error;

use hpoca::Belief;
use hpoca::nalgebra::DMatrix;
use hpoca::prelude::*;
use hpoca::rand::rngs::ChaCha8Rng;
use hpoca::rand::{RngExt, SeedableRng};
use plotters::prelude::*;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const MOVES: [Move; 3] = [Move::Down, Move::Stay, Move::Up];
const CAP: MaxCounter = MaxCounter::At(48);

/// A state is a mood, calm or bursting, and the last event. One event in ten is logged as another.
fn queue(events: &Alphabet) -> Result<Hpoca> {
    // Each mood's chances of a departure, nothing and an arrival, and of lasting another step.
    let moods = [([0.35, 0.55, 0.1], 0.985), ([0.15, 0.3, 0.55], 0.94)];
    let mut builder = Hpoca::builder().start(1, 1.0);
    for (from, to) in (0..6).flat_map(|from| (0..6).map(move |to| (from, to))) {
        let ((_, lasts), (chances, _), event) = (moods[from / 3], moods[to / 3], to % 3);
        let mood = if from / 3 == to / 3 { lasts } else { 1.0 - lasts };
        builder = builder.edge(from, When::Positive, MOVES[event], to, mood * chances[event]);
        if event > 0 {
            // No one leaves an empty queue, so nothing happens instead.
            let chance = chances[event] + if event == 1 { chances[0] } else { 0.0 };
            builder = builder.edge(from, When::Zero, MOVES[event], to, mood * chance);
        }
    }
    let logged =
        DMatrix::from_fn(6, 3, |state, symbol| if state % 3 == symbol { 0.9 } else { 0.05 });
    Ok(builder.build(Categorical::new(events.clone(), &logged)?)?.with_max_counter(CAP)?)
}

/// The log, a tenth of it missing, and the true lengths.
fn stream(queue: &Hpoca, steps: usize, seed: u64) -> Result<(Vec<Option<usize>>, Vec<usize>)> {
    let (run, mut rng) =
        (queue.sample(steps, 1, seed)?.remove(0), ChaCha8Rng::seed_from_u64(!seed));
    let log = run.observations.into_iter().map(|event| rng.random_bool(0.9).then_some(event));
    Ok((log.collect(), run.path.counters))
}

fn track(model: &Hpoca, log: &[Option<usize>]) -> Result<Vec<Belief>> {
    let mut filter = model.filter()?;
    log.iter().map(|&event| Ok(filter.push(event).map(|()| filter.belief())?)).collect()
}

fn mean_error(beliefs: &[Belief], lengths: &[usize]) -> f64 {
    let error =
        |(belief, &length): (&Belief, &usize)| (belief.mean_counter() - length as f64).abs();
    beliefs.iter().zip(lengths).map(error).sum::<f64>() / lengths.len() as f64
}

fn plot(path: &str, beliefs: &[Belief], lengths: &[usize]) -> Result<()> {
    let area = SVGBackend::new(path, (820, 320)).into_drawing_area();
    area.fill(&WHITE)?;
    let bound =
        |p: f64| beliefs.iter().map(move |belief| belief.counter_quantile(p) as f64).enumerate();
    let top = bound(0.95).map(|(_, length)| length).fold(0.0, f64::max) * 1.25;
    let mut chart = ChartBuilder::on(&area)
        .margin(16)
        .x_label_area_size(40)
        .y_label_area_size(48)
        .build_cartesian_2d(0..lengths.len(), 0.0..top)?;
    let mut mesh = chart.configure_mesh();
    mesh.disable_mesh()
        .label_style(("sans-serif", 15))
        .y_label_formatter(&|length| format!("{length:.0}"));
    mesh.x_desc("step").y_desc("queue length").draw()?;
    let blue = RGBColor(0, 114, 178);
    let (band, key) = (blue.mix(0.25), |style: ShapeStyle| {
        move |(x, y)| PathElement::new([(x, y), (x + 18, y)], style)
    });
    let outline: Vec<_> = bound(0.95).chain(bound(0.05).rev()).collect();
    chart
        .draw_series([Polygon::new(outline, band)])?
        .label("90% credible band")
        .legend(key(band.stroke_width(9)));
    let estimate =
        LineSeries::new(beliefs.iter().map(Belief::mean_counter).enumerate(), blue.stroke_width(2));
    chart.draw_series(estimate)?.label("live estimate").legend(key(blue.stroke_width(2)));
    let truth = LineSeries::new(lengths.iter().map(|&length| length as f64).enumerate(), BLACK);
    chart.draw_series(truth)?.label("truth").legend(key(BLACK.into()));
    chart
        .configure_series_labels()
        .label_font(("sans-serif", 15))
        .position(SeriesLabelPosition::UpperRight)
        .draw()?;
    Ok(area.present()?)
}

fn main() -> Result<()> {
    let events = Alphabet::chars("-.+")?;
    let truth = queue(&events)?;
    // The fit is told the number of states and the cap, and nothing of what the symbols mean.
    let template = Hpoca::random(6, &events, 0)?.with_max_counter(CAP)?;
    println!("| Seed | Mean error, true model | Mean error, fitted | Ratio |\n|---|---|---|---|");
    for seed in 0..5 {
        let (past, _) = stream(&truth, 20_000, 2 * seed)?;
        let fitted = Fit::new().seed(seed).fit(&template, &[past])?.model;
        let (log, lengths) = stream(&truth, 5_000, 2 * seed + 1)?;
        let beliefs = track(&fitted, &log)?;
        let (best, ours) =
            (mean_error(&track(&truth, &log)?, &lengths), mean_error(&beliefs, &lengths));
        println!("| {seed} | {best:.2} | {ours:.2} | {:.2} |", ours / best);
        if let Some(path) = std::env::args().nth(1).filter(|_| seed == 0) {
            plot(&path, &beliefs[..600], &lengths[..600])?;
        }
    }
    Ok(())
}
