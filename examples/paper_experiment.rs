//! The experiment of Kurucan and Wojtczak (2024): learn ten random models back from their samples.
//!
//! ```text
//! cargo run --release --example paper_experiment               # quick: three models, less data
//! cargo run --release --example paper_experiment -- full [PLOT.svg]
//! cargo run --release --example paper_experiment -- race       # the default against the tournament
//! ```

use std::error::Error;
use std::time::Instant;

use hpoca::prelude::*;
use hpoca::{Kind, Machine, Objective, Sample, Stop};
use plotters::prelude::*;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const LENGTH: usize = 14;
const TEST_SEQUENCES: usize = 200_000;

/// The paper's Table 1, for its proposed model.
const PAPER: [f64; 10] = [
    0.000693, 0.001459, 0.002913, 0.003941, 0.010453, 0.009671, 0.011952, 0.016158, 0.013957,
    0.010571,
];

const LEARNERS: [&str; 5] = ["HPOCA", "HPOCA, paper's method", "H1MM", "HMM", "HMM, final state"];

struct Case {
    truth: Machine,
    train: Vec<Sample<usize>>,
}

impl Case {
    fn new(number: usize, sequences: usize) -> Result<Self> {
        let truth = Machine::load(format!(
            "{}/examples/models/h{number}.json",
            env!("CARGO_MANIFEST_DIR")
        ))?;
        Ok(Case { train: truth.sample(LENGTH, sequences, 1)?, truth })
    }

    /// A counter model knows the true number of states and the final state, as in the paper.
    fn template(&self, kind: Kind) -> Result<Machine> {
        let states =
            if kind == Kind::Hmm { self.truth.equal_hmm_states() } else { self.truth.states() };
        let model = Machine::uniform(
            kind,
            Categorical::uniform(self.truth.emission().alphabet().clone(), states)?,
        )?;
        Ok(if kind == Kind::Hmm { model } else { model.with_finals(&self.truth.finals())? })
    }

    fn learner(&self, index: usize) -> Result<(Fit, Machine)> {
        Ok(match index {
            0 => (Fit::new(), self.template(Kind::Hpoca)?),
            1 => {
                let halved = self.template(Kind::Hpoca)?.with_max_counter(MaxCounter::Half)?;
                (Fit::tournament().objective(Objective::Joint), halved)
            }
            2 => (Fit::new(), self.template(Kind::H1mm)?),
            3 => (Fit::new(), self.template(Kind::Hmm)?),
            _ => (
                Fit::new(),
                self.template(Kind::Hmm)?.with_finals(&[self.truth.equal_hmm_states() - 1])?,
            ),
        })
    }

    fn divergence(&self, model: &Machine) -> Result<f64> {
        Ok(self.truth.divergence(model, LENGTH, TEST_SEQUENCES, 2)?.value)
    }
}

/// Prints KL and seconds for each learner, and returns the KL as `[model][learner]`.
fn table(models: usize, sequences: usize) -> Result<Vec<Vec<f64>>> {
    println!("| Model | States | Floor | Paper's HPOCA | {} |", LEARNERS.join(" | "));
    println!("|{}", "---|".repeat(4 + LEARNERS.len()));
    let mut rows = Vec::new();
    for number in 1..=models {
        let (case, mut row) = (Case::new(number, sequences)?, Vec::new());
        let floor = case.template(Kind::Hpoca)?.free_parameters() as f64 / (2 * sequences) as f64;
        print!("| h{number} | {} | {floor:.5} | {:.5} |", case.truth.states(), PAPER[number - 1]);
        for index in 0..LEARNERS.len() {
            let ((fit, template), start) = (case.learner(index)?, Instant::now());
            let model = fit.fit(&template, &case.train)?.model;
            let (seconds, divergence) = (start.elapsed().as_secs_f64(), case.divergence(&model)?);
            print!(" {divergence:.5} ({seconds:.0} s) |");
            row.push(divergence);
        }
        println!();
        rows.push(row);
    }
    Ok(rows)
}

/// The work, in E-steps over all data, that the tournament needs to get as close as the default. It is
/// given the conditional objective, as the joint one is biased and would not get there at all.
fn race() -> Result<()> {
    const MOST_PASSES: f64 = 2000.0;
    println!("| Model | Default: KL | passes | seconds | Tournament: KL | passes | seconds | |");
    println!("|{}", "---|".repeat(8));
    for number in 1..=5 {
        let case = Case::new(number, 30_000)?;
        let (template, start) = (case.template(Kind::Hpoca)?, Instant::now());
        let ours = Fit::new().fit(&template, &case.train)?;
        let (seconds, goal) = (start.elapsed().as_secs_f64(), case.divergence(&ours.model)?);
        print!("| h{number} | {goal:.5} | {:.0} | {seconds:.0} |", ours.passes);

        let (plain, start) = (Fit::tournament().iterations(50), Instant::now());
        let mut fitted = plain.fit(&template, &case.train)?;
        let (mut passes, mut seconds) = (fitted.passes, start.elapsed().as_secs_f64());
        let mut divergence = case.divergence(&fitted.model)?;
        while divergence > goal && fitted.stop != Stop::Converged && passes < MOST_PASSES {
            let start = Instant::now();
            fitted = plain.refine(&fitted.model, &case.train)?;
            (passes, seconds) =
                (passes + fitted.passes - 1.0, seconds + start.elapsed().as_secs_f64());
            divergence = case.divergence(&fitted.model)?;
        }
        let outcome = match fitted.stop {
            _ if divergence <= goal => "got there",
            Stop::Converged => "converged short of it",
            _ => "still short of it",
        };
        println!(" {divergence:.5} | {passes:.0} | {seconds:.0} | {outcome} |");
    }
    Ok(())
}

fn plot(path: &str, rows: &[Vec<f64>]) -> Result<()> {
    let area = SVGBackend::new(path, (820, 460)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .margin(16)
        .x_label_area_size(40)
        .y_label_area_size(64)
        .build_cartesian_2d(1..rows.len() + 4, (1e-4..1.0).log_scale())?;
    let name =
        |number: &usize| if *number <= rows.len() { format!("h{number}") } else { String::new() };
    let mut mesh = chart.configure_mesh();
    mesh.disable_x_mesh()
        .light_line_style(TRANSPARENT)
        .x_labels(rows.len() + 4)
        .x_label_formatter(&name);
    mesh.label_style(("sans-serif", 15))
        .x_desc("generating model")
        .y_desc("KL, nats a sequence")
        .draw()?;
    let learners = LEARNERS
        .iter()
        .enumerate()
        .map(|(at, name)| (*name, rows.iter().map(|row| row[at]).collect()));
    let paper: (&str, Vec<f64>) = ("HPOCA in the paper's Table 1", PAPER[..rows.len()].to_vec());
    let colours = [
        (0, 114, 178),
        (213, 94, 0),
        (0, 158, 115),
        (204, 121, 167),
        (230, 159, 0),
        (110, 110, 110),
    ];
    for ((name, values), (red, green, blue)) in learners.chain([paper]).zip(colours) {
        let style = RGBColor(red, green, blue).filled().stroke_width(2);
        let line = LineSeries::new((1..).zip(values), style).point_size(3);
        chart
            .draw_series(line)?
            .label(name)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], style));
    }
    chart
        .configure_series_labels()
        .background_style(WHITE)
        .label_font(("sans-serif", 15))
        .position(SeriesLabelPosition::LowerRight)
        .draw()?;
    Ok(area.present()?)
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => table(3, 3_000).map(drop),
        ["full"] => table(10, 30_000).map(drop),
        ["full", path] => plot(path, &table(10, 30_000)?),
        ["race"] => race(),
        _ => Err("usage: paper_experiment [full [PLOT.svg] | race]".into()),
    }
}
