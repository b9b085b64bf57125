//! The reported cases, the hidden ones and their forecast, as SVG.

use hpoca::Belief;
use plotters::prelude::*;

use super::counted::Result;
use super::model::REPORTED;

/// The latest weeks that are drawn.
const SHOWN: usize = 156;

/// `hidden` has a belief for each week from `first` on, and `ahead` one for each week after those.
pub fn draw(
    path: &str,
    first: usize,
    reported: &[Option<u64>],
    hidden: &[Belief],
    ahead: &[Belief],
) -> Result<()> {
    let skipped = hidden.len().saturating_sub(SHOWN);
    let (first, reported, hidden) = (first + skipped, &reported[skipped..], &hidden[skipped..]);
    let (now, top) = (
        first + hidden.len() - 1,
        hidden.iter().chain(ahead).map(|own| own.counter_quantile(0.975)).max(),
    );
    let (weeks, top) = (first..now + ahead.len() + 1, 1.3 * top.unwrap_or(0).max(1) as f64);

    let area = SVGBackend::new(path, (860, 340)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .margin(14)
        .x_label_area_size(40)
        .y_label_area_size(62)
        .right_y_label_area_size(56)
        .build_cartesian_2d(weeks.clone(), 0.0..top)?
        .set_secondary_coord(weeks, 0.0..top * REPORTED);
    let (font, whole) = (("sans-serif", 15), |cases: &f64| format!("{cases:.0}"));
    chart
        .configure_mesh()
        .disable_mesh()
        .label_style(font)
        .y_label_formatter(&whole)
        .x_desc("week")
        .y_desc("true cases")
        .draw()?;
    chart
        .configure_secondary_axes()
        .label_style(font)
        .y_label_formatter(&whole)
        .y_desc("reported cases")
        .draw()?;

    let forecast = Vec::from_iter(hidden.last().into_iter().chain(ahead).cloned());
    let parts = [
        (first, hidden, RGBColor(0, 114, 178), "true cases, 95% band"),
        (now, &forecast, RGBColor(213, 94, 0), "forecast, 95% band"),
    ];
    for (first, beliefs, colour, label) in parts {
        let line = |value: &dyn Fn(&Belief) -> f64| {
            Vec::from_iter((first..).zip(beliefs.iter().map(value)))
        };
        let [low, high] =
            [0.025, 0.975].map(|share| line(&|belief| belief.counter_quantile(share) as f64));
        let band = Polygon::new(
            Vec::from_iter(high.into_iter().chain(low.into_iter().rev())),
            colour.mix(0.3),
        );
        let key =
            move |(x, y)| PathElement::new([(x, y), (x + 18, y)], colour.mix(0.5).stroke_width(9));
        chart.draw_series([band])?.label(label).legend(key);
        chart.draw_series(LineSeries::new(line(&Belief::mean_counter), colour.stroke_width(2)))?;
    }
    let dots = (first..)
        .zip(reported)
        .filter_map(|(week, cases)| Some(Circle::new((week, (*cases)? as f64), 2, BLACK.filled())));
    chart
        .draw_secondary_series(dots)?
        .label("reported cases")
        .legend(|(x, y)| Circle::new((x + 9, y), 2, BLACK.filled()));
    chart
        .configure_series_labels()
        .label_font(font)
        .position(SeriesLabelPosition::UpperMiddle)
        .draw()?;
    Ok(area.present()?)
}
