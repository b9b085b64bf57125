//! A sequence's counter posterior as an SVG.

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::names::{printable, state_name};
use crate::{Emission, Error, Evaluator, Path, Result, Scalar, Sequence};

const SIZE: (u32, u32) = (880, 340);
/// A longer or deeper sequence is averaged into this many columns and rows.
const GRID: (usize, usize) = (400, 80);
/// The most positions that each get their symbol.
const MOST_SYMBOLS: usize = 110;
/// A probability too faint to see.
const FAINT: f64 = 0.005;
const SHADE: RGBColor = RGBColor(0, 114, 178);
const LINE: RGBColor = RGBColor(213, 94, 0);
const FONT: (&str, u32) = ("sans-serif", 15);
const STATES: [RGBColor; 8] = [
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    RGBColor(240, 228, 66),
    RGBColor(60, 60, 60),
    RGBColor(140, 86, 75),
    RGBColor(170, 170, 170),
];

struct Picture {
    posterior: Vec<Vec<f64>>,
    path: Path,
    symbols: Vec<String>,
    states: Vec<String>,
}

type Drawn = std::result::Result<(), DrawingAreaErrorKind<std::io::Error>>;

impl Picture {
    fn draw(&self, area: &DrawingArea<SVGBackend, Shift>) -> Drawn {
        let (length, path) = (self.posterior.len().max(1), &self.path);
        let visible = self.posterior.iter().filter_map(|row| row.iter().rposition(|&p| p >= FAINT));
        let levels = 2 + visible.chain(path.counters.iter().copied()).max().unwrap_or(0);
        let (across, up) = (length.div_ceil(GRID.0), levels.div_ceil(GRID.1));

        area.fill(&WHITE)?;
        let mut chart = ChartBuilder::on(area)
            .margin(14)
            .margin_top(78)
            .x_label_area_size(42)
            .y_label_area_size(52)
            .build_cartesian_2d(-0.5..length as f64 - 0.5, -0.5..levels as f64 - 0.5)?;
        let whole = |value: &f64| {
            if value.fract() == 0.0 { format!("{:.0}", value.abs()) } else { String::new() }
        };
        let mut mesh = chart.configure_mesh();
        mesh.disable_mesh().label_style(FONT).x_desc("position").y_desc("counter");
        mesh.x_labels(length.min(10))
            .y_labels(levels.min(10))
            .x_label_formatter(&whole)
            .y_label_formatter(&whole)
            .draw()?;

        let edge = |index: usize| index as f64 - 0.5;
        for (column, rows) in self.posterior.chunks(across).enumerate() {
            let (left, right) = (column * across, column * across + rows.len());
            for low in (0..levels).step_by(up) {
                let mass: f64 = rows.iter().flat_map(|row| row.iter().skip(low).take(up)).sum();
                let corners = [(edge(left), edge(low)), (edge(right), edge(low + up))];
                let shade = Some(mass / rows.len() as f64).filter(|&p| p >= FAINT);
                chart.draw_series(
                    shade.map(|p| Rectangle::new(corners, SHADE.mix(p.sqrt()).filled())),
                )?;
            }
            let [left_x, right_x] = [left, right].map(|at| chart.backend_coord(&(edge(at), 0.0)).0);
            let colour = STATES[path.states[left] % STATES.len()];
            area.draw(&Rectangle::new([(left_x, 42), (right_x, 52)], colour.filled()))?;
        }
        let counters = path.counters.iter().enumerate().step_by(across);
        chart.draw_series(LineSeries::new(
            counters.map(|(at, &c)| (at as f64, c as f64)),
            LINE.stroke_width(2),
        ))?;
        let centred = TextStyle::from(FONT).pos(Pos::new(HPos::Center, VPos::Center));
        for (at, symbol) in self.symbols.iter().enumerate() {
            area.draw_text(symbol, &centred, (chart.backend_coord(&(at as f64, 0.0)).0, 65))?;
        }
        self.legend(area)
    }

    fn legend(&self, area: &DrawingArea<SVGBackend, Shift>) -> Drawn {
        let text = TextStyle::from(FONT).pos(Pos::new(HPos::Left, VPos::Center));
        area.draw_text("state", &text, (18, 47))?;
        let keys = [("posterior", SHADE), ("Viterbi path", LINE)].into_iter();
        // With more states than colours, a key would mislead.
        let states = self.states.iter().filter(|_| self.states.len() <= STATES.len());
        let mut x = 66;
        for (name, colour) in keys.chain(states.map(String::as_str).zip(STATES)) {
            area.draw(&Rectangle::new([(x, 14), (x + 14, 26)], colour.filled()))?;
            area.draw_text(name, &text, (x + 19, 20))?;
            x += 36 + 8 * name.chars().count().min(1000) as i32;
        }
        Ok(())
    }
}

impl<E: Emission, S: Scalar> Evaluator<'_, E, S> {
    /// An SVG of the counter's posterior over a sequence, with the Viterbi path's counter and states.
    /// It needs the feature `pictures`.
    ///
    /// # Errors
    /// Those of [`counter_posterior`](Self::counter_posterior).
    pub fn counter_svg(
        &self,
        sequence: &(impl Sequence<E::Observation> + ?Sized),
    ) -> Result<String> {
        let (model, items) = (self.process(), sequence.items());
        let (posterior, path) = (self.counter_posterior(sequence)?, self.viterbi(sequence)?);
        let names = model.emission.alphabet().filter(|_| items.len() <= MOST_SYMBOLS);
        let name = |observation: Option<E::Observation>| {
            let (names, symbol) = (names?.names(), observation.as_ref().and_then(E::symbol));
            Some(
                symbol
                    .and_then(|symbol| names.get(symbol))
                    .map_or("?".into(), |name| printable(name)),
            )
        };
        let symbols = items.iter().filter_map(|item| name(item.clone().into())).collect();
        let states = (0..model.structure().states).map(|state| state_name(model, state)).collect();

        let mut svg = String::new();
        let area = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
        let drawn =
            Picture { posterior, path, symbols, states }.draw(&area).and_then(|()| area.present());
        drawn.map_err(|error| Error::invalid("the picture", error))?;
        drop(area);
        Ok(svg)
    }
}
