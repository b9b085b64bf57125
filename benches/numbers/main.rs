//! Number representations side by side: the speed of `log_joint`, and its error.
//!
//! After criterion's report it prints a table, and draws it to the path in `PLOT` if that is set.

mod double;
mod single;

use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};

use criterion::{BenchmarkId, Criterion, SamplingMode};
use hpoca::nalgebra::{DMatrix, dmatrix};
use hpoca::prelude::*;
use hpoca::{Log, Machine, Scalar, Scaled};
use plotters::prelude::*;

/// How a scalar is run.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    /// One cell at a time, by the kernels that any scalar gets.
    Cells,
    /// In the same arithmetic, on vectors.
    Vectors,
    /// By the vector pass on floats, wherever that is proved.
    VectorPass,
}

/// Prepares a model, and gives what scores a sequence with it.
type Prepare = fn(&Machine, Way) -> Box<dyn Fn(&[usize]) -> hpoca::Result<f64> + '_>;

const fn of<S: Scalar>() -> Prepare {
    |model, way| {
        let all_levels = model.using::<S>().windows(false);
        let evaluator = all_levels.simd(way != Way::Cells).vector_pass(way == Way::VectorPass);
        Box::new(move |sequence| evaluator.log_joint(sequence))
    }
}

/// To compare a scalar of your own, add a line here.
const SCALARS: &[(&str, Prepare, Way)] = &[
    ("f32", of::<single::Single>(), Way::Cells),
    ("f64", of::<f64>(), Way::Cells),
    ("double-double", of::<double::Double>(), Way::Cells),
    ("Log", of::<Log>(), Way::Cells),
    ("Scaled", of::<Scaled>(), Way::Cells),
    ("Log on vectors", of::<Log>(), Way::Vectors),
    ("Scaled on vectors", of::<Scaled>(), Way::Vectors),
    ("the vector pass", of::<Scaled>(), Way::VectorPass),
];

/// A model, and the true `log_joint` of so many of its first symbol.
type Case = (&'static str, Machine, Box<dyn Fn(usize) -> f64>);

const LENGTHS: [usize; 6] = [10, 30, 100, 300, 1_000, 3_000];
const STATES: usize = 12;
const EMITTED: f64 = 0.6;

/// A walk that goes up or down, and is lost to state 1 if it would go under zero.
fn walk(up: f64) -> hpoca::Result<H1mm> {
    let emission = dmatrix![EMITTED, 1.0 - EMITTED; EMITTED, 1.0 - EMITTED];
    H1mm::builder()
        .edge(0, When::Zero, Move::Up, 0, up)
        .edge(0, When::Zero, Move::Stay, 1, 1.0 - up)
        .edge(0, When::Positive, Move::Up, 0, up)
        .edge(0, When::Positive, Move::Down, 0, 1.0 - up)
        .edge(1, When::Zero, Move::Stay, 1, 1.0)
        .edge(1, When::Positive, Move::Stay, 1, 1.0)
        .build(Categorical::new(Alphabet::chars("ab")?, &emission)?)?
        .with_finals(&[0])
}

/// Its accepted runs are the Dyck paths, so a Catalan number counts them.
fn closed_form(up: f64, length: usize) -> f64 {
    let pairs = (length / 2) as f64;
    // Each Catalan number over the one before, with the factor 4 taken out to keep the sum small.
    let paths: f64 = (0..length / 2).rev().map(|k| (-1.5 / (k as f64 + 2.0)).ln_1p()).sum();
    paths + pairs * (4.0 * up * (1.0 - up) * EMITTED * EMITTED).ln()
}

/// The second walk must return against a strong drift. In the last model each state has every move to every state, at random. All
/// its states emit alike and it may end anywhere, so its runs sum to 1.
fn cases() -> hpoca::Result<[Case; 3]> {
    let of_walk = |name, up: f64| -> hpoca::Result<Case> {
        Ok((name, walk(up)?.machine().clone(), Box::new(move |length| closed_form(up, length))))
    };
    let alphabet = Alphabet::chars("ab")?;
    let emission = DMatrix::from_fn(STATES, 2, |_, symbol| [EMITTED, 1.0 - EMITTED][symbol]);
    let dense = Hpoca::random(STATES, &alphabet, 0)?
        .with_emission(Categorical::new(alphabet, &emission)?)?;
    let dense: Case =
        ("12 states", dense.machine().clone(), Box::new(|length| length as f64 * EMITTED.ln()));
    Ok([of_walk("level walk", 0.5)?, of_walk("drifting walk", 0.9)?, dense])
}

/// The length, the nanoseconds a band level, and the relative error of the logarithm.
type Point = (f64, f64, f64);

fn measure(
    criterion: &mut Criterion,
    (case, model, truth): &Case,
    (name, prepare, way): (&str, Prepare, Way),
) -> Vec<Point> {
    let (scorer, mut points, mut group) =
        (prepare(model, way), Vec::new(), criterion.benchmark_group(*case));
    group.sampling_mode(SamplingMode::Flat).warm_up_time(Duration::from_millis(50));
    group.measurement_time(Duration::from_millis(200));
    for length in LENGTHS {
        let (sequence, mut least) = (vec![0; length], f64::INFINITY);
        let Ok(found) = scorer(&sequence) else { break };
        group.bench_function(BenchmarkId::new(name, length), |bencher| {
            bencher.iter_custom(|count| {
                let start = Instant::now();
                (0..count).for_each(|_| _ = black_box(scorer(&sequence)));
                least = least.min(start.elapsed().as_secs_f64() / count as f64);
                start.elapsed()
            });
        });
        let levels = (length as f64 / 2.0 + 1.0).powi(2);
        points.push((length as f64, least * 1e9 / levels, (found / truth(length) - 1.0).abs()));
    }
    points
}

fn plot(path: &str, cases: &[Case], results: &[Vec<Vec<Point>>]) -> Result<(), Box<dyn Error>> {
    let area = SVGBackend::new(path, (1100, 640)).into_drawing_area();
    area.fill(&WHITE)?;
    let colours = [
        (213, 94, 0),
        (204, 121, 167),
        (0, 158, 115),
        (0, 114, 178),
        (230, 159, 0),
        (86, 180, 233),
        (130, 130, 130),
        (0, 0, 0),
    ];
    for (index, panel) in area.split_evenly((2, cases.len())).iter().enumerate() {
        let (is_error, walk) = (index >= cases.len(), index % cases.len());
        let (title, range) = if is_error {
            ("relative error of ln P", 1e-16..1e-4)
        } else {
            ("ns a band level", 1.0..1e4)
        };
        let mut chart = ChartBuilder::on(panel)
            .caption(format!("{}: {title}", cases[walk].0), ("sans-serif", 17))
            .margin(18)
            .x_label_area_size(36)
            .y_label_area_size(48)
            .build_cartesian_2d((10.0..3e3).log_scale(), range.log_scale())?;
        let y_label = |y: &f64| if is_error { format!("{y:.0e}") } else { format!("{y:.0}") };
        let mut mesh = chart.configure_mesh();
        mesh.light_line_style(TRANSPARENT).label_style(("sans-serif", 14)).x_desc("length");
        mesh.x_label_formatter(&|x| format!("{x:.0}")).y_label_formatter(&y_label).draw()?;
        for ((points, (name, ..)), &(red, green, blue)) in
            results[walk].iter().zip(SCALARS).zip(colours.iter().cycle())
        {
            let style = RGBColor(red, green, blue).filled().stroke_width(2);
            let values = points.iter().map(|&(length, time, error)| {
                (length, if is_error { error.max(1e-16) } else { time })
            });
            let series = chart.draw_series(LineSeries::new(values, style).point_size(3))?;
            series
                .label(*name)
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], style));
        }
        if index == cases.len() {
            chart
                .configure_series_labels()
                .background_style(WHITE)
                .label_font(("sans-serif", 14))
                .position(SeriesLabelPosition::UpperRight)
                .draw()?;
        }
    }
    Ok(area.present()?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let (mut criterion, cases, mut results) =
        (Criterion::default().sample_size(10).configure_from_args(), cases()?, Vec::new());
    for case in &cases {
        results.push(Vec::from_iter(
            SCALARS.iter().map(|&scalar| measure(&mut criterion, case, scalar)),
        ));
    }
    println!("\n| Model | Scalar | {} |", LENGTHS.map(|length| length.to_string()).join(" | "));
    println!("|{}", "---|".repeat(2 + LENGTHS.len()));
    for ((walk, ..), by_scalar) in cases.iter().zip(&results) {
        for ((name, ..), points) in SCALARS.iter().zip(by_scalar) {
            let cell = |at: usize| {
                points.get(at).map_or("underflow".into(), |(_, time, error)| {
                    format!("{time:.1} ns, {error:.0e}").replace("0e0", "0")
                })
            };
            println!(
                "| {walk} | {name} | {} |",
                (0..LENGTHS.len()).map(cell).collect::<Vec<String>>().join(" | ")
            );
        }
    }
    std::env::var("PLOT").map_or(Ok(()), |path| plot(&path, &cases, &results))
}
