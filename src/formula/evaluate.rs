//! Computing a formula at many points at once, with its derivatives.

use super::domain::Domain;
use super::expression::{Formula, Item};
use super::field::{Field, Shape};
use super::named::Named;
use super::operation::{ANYTHING, Binary, Span, Unary, hull, times};

/// How many times as high the last counter of a piece is as its first.
const PIECE: f64 = 1.2;

/// A state and a counter.
pub(crate) type Place = (usize, usize);

/// Each row of inputs together with each place.
#[derive(Clone, Copy)]
pub(crate) struct Points<'a> {
    pub named: &'a Named,
    pub rows: &'a [Vec<f64>],
    pub places: &'a [Place],
    /// Whether derivatives are wanted.
    pub has_slopes: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Valued {
    pub value: Field,
    /// The index of each parameter that it has, with the derivative in that one's link.
    pub slopes: Vec<(usize, Field)>,
    /// For each exponent in it and each two of its parameters, the mean product of that exponent's derivatives in them.
    /// A link counts as an exponent. The formula is only near linear while all of these move little.
    pub exponents: Vec<(usize, usize, f64)>,
}

impl Points<'_> {
    /// What the points do not have is NaN.
    fn operand(&self, item: &Item) -> Valued {
        let by_place = |cell: &dyn Fn(&Place) -> f64| Field {
            shape: Shape { rows: 1, places: self.places.len() },
            cells: self.places.iter().map(cell).collect(),
        };
        let (mut slopes, mut exponents) = (Vec::new(), Vec::new());
        let value = match *item {
            Item::Number(number) => Field::constant(number),
            Item::Parameter(ref name, domain) => {
                let index = self.named.find(name);
                let value = index.map_or(f64::NAN, |index| self.named.value(index));
                let slope = |index| (index, Field::constant(domain.slope(value)));
                slopes.extend(index.filter(|_| self.has_slopes).map(slope));
                exponents.extend(
                    slopes.iter().filter(|_| domain != Domain::Real).map(|own| (own.0, own.0, 1.0)),
                );
                Field::constant(value)
            }
            Item::Input(index) => {
                let input = |row: &Vec<f64>| row.get(usize::from(index)).copied();
                Field {
                    shape: Shape { rows: self.rows.len(), places: 1 },
                    cells: self.rows.iter().map(|row| input(row).unwrap_or(f64::NAN)).collect(),
                }
            }
            Item::Counter => by_place(&|place| place.1 as f64),
            Item::InState(state, _) => by_place(&|place| f64::from(place.0 == state)),
            _ => Field::constant(f64::NAN),
        };
        Valued { value, slopes, exponents }
    }
}

/// The chain rule: multiplies the derivatives by a factor, which is only worked out if there are any.
fn chain(slopes: &mut [(usize, Field)], factor: impl FnOnce() -> Field) {
    if !slopes.is_empty() {
        let factor = factor();
        slopes.iter_mut().for_each(|(_, slope)| *slope = slope.zip(&factor, times));
    }
}

fn unary(operation: Unary, Valued { value: x, mut slopes, mut exponents }: Valued) -> Valued {
    for (a, first) in slopes.iter().filter(|_| matches!(operation, Unary::Exp | Unary::Logistic)) {
        for (b, second) in &slopes {
            let products = first.zip(second, |a, b| a * b).cells;
            exponents.push((*a, *b, products.iter().sum::<f64>() / products.len().max(1) as f64));
        }
    }
    let value = x.map(|x| operation.value(x));
    chain(&mut slopes, || x.zip(&value, |x, y| operation.slope(x, y)));
    Valued { value, slopes, exponents }
}

fn binary(operation: Binary, first: Valued, second: Valued) -> Valued {
    let Valued { value: a, mut slopes, mut exponents } = first;
    let (b, mut others) = (second.value, second.slopes);
    exponents.extend(second.exponents);
    if operation != Binary::Add {
        chain(&mut slopes, || a.zip(&b, |a, b| operation.slopes(a, b)[0]));
        chain(&mut others, || a.zip(&b, |a, b| operation.slopes(a, b)[1]));
    }
    for (index, other) in others {
        match slopes.iter_mut().find(|(own, _)| *own == index) {
            Some((_, slope)) => *slope = slope.zip(&other, |a, b| a + b),
            None => slopes.push((index, other)),
        }
    }
    Valued { value: a.zip(&b, |a, b| operation.value(a, b)), slopes, exponents }
}

impl Formula {
    pub(crate) fn at(&self, points: &Points) -> Valued {
        let valued = self.fold(|item| points.operand(item), unary, binary);
        valued.unwrap_or_else(|| points.operand(&Item::TooLarge))
    }

    /// Bounds on its values at one row and one state, over a span of counters. Each use of the counter is bounded by itself,
    /// which is loose where there are several; so the span is then taken in short pieces.
    pub(crate) fn span(
        &self,
        named: &Named,
        row: &[Vec<f64>],
        state: usize,
        [first, last]: Span,
    ) -> Span {
        let points = Points { named, rows: row, places: &[(state, 0)], has_slopes: false };
        let over = |piece: Span| {
            let operand = |item: &Item| match item {
                Item::Counter => piece,
                _ => [points.operand(item).value.cells[0]; 2],
            };
            self.fold(operand, Unary::span, Binary::span).unwrap_or(ANYTHING)
        };
        if self.items.iter().filter(|item| **item == Item::Counter).count() < 2 {
            return over([first, last]);
        }
        let starts =
            std::iter::successors(Some(first), |&own| (own < last).then_some(PIECE * own + 1.0));
        let pieces = starts.map(|start| over([start.min(last), (PIECE * start + 1.0).min(last)]));
        pieces.reduce(|a, b| hull([a[0], a[1], b[0], b[1]])).unwrap_or(ANYTHING)
    }
}
