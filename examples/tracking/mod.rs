//! How well a filter has followed a queue, in a number and in a picture.

use std::error::Error;

use hpoca::Belief;
use plotters::prelude::*;

pub fn mean_error(beliefs: &[Belief], lengths: &[usize]) -> f64 {
    let error =
        |(belief, &length): (&Belief, &usize)| (belief.mean_counter() - length as f64).abs();
    beliefs.iter().zip(lengths).map(error).sum::<f64>() / lengths.len() as f64
}

/// Draws the truth, the estimate and its band. `unit` is what a step is called.
pub fn plot(
    path: &str,
    unit: &str,
    beliefs: &[Belief],
    lengths: &[usize],
) -> Result<(), Box<dyn Error>> {
    let area = SVGBackend::new(path, (820, 320)).into_drawing_area();
    area.fill(&WHITE)?;
    let bound =
        |p: f64| beliefs.iter().map(move |belief| belief.counter_quantile(p) as f64).enumerate();
    let top = bound(0.95).map(|(_, length)| length).fold(1.0, f64::max) * 1.35;
    let mut chart = ChartBuilder::on(&area)
        .margin(16)
        .x_label_area_size(40)
        .y_label_area_size(48)
        .build_cartesian_2d(0..lengths.len(), 0.0..top)?;
    let mut mesh = chart.configure_mesh();
    mesh.disable_mesh()
        .label_style(("sans-serif", 15))
        .y_label_formatter(&|length| format!("{length:.0}"));
    mesh.x_desc(unit).y_desc("queue length").draw()?;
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
