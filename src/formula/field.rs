//! A number for each row of inputs and each place, kept only along the sides on which it varies.

/// How many rows and how many places. A side on which nothing varies has 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    pub rows: usize,
    pub places: usize,
}

impl Shape {
    pub const POINT: Shape = Shape { rows: 1, places: 1 };

    pub fn len(self) -> usize {
        self.rows * self.places
    }

    /// The shape that varies wherever either does.
    pub fn join(self, other: Shape) -> Shape {
        let side = |a: usize, b: usize| if a == 1 { b } else { a };
        Shape { rows: side(self.rows, other.rows), places: side(self.places, other.places) }
    }

    #[inline]
    pub fn index(self, row: usize, place: usize) -> usize {
        let along = |at: usize, side: usize| if side == 1 { 0 } else { at };
        along(row, self.rows) * self.places + along(place, self.places)
    }

    /// Each row and place, in the order of their indices.
    pub fn points(self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.rows).flat_map(move |row| (0..self.places).map(move |place| (row, place)))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub shape: Shape,
    pub cells: Vec<f64>,
}

impl Field {
    pub(super) fn constant(value: f64) -> Self {
        Field { shape: Shape::POINT, cells: vec![value] }
    }

    #[inline]
    pub fn get(&self, row: usize, place: usize) -> f64 {
        self.cells[self.shape.index(row, place)]
    }

    #[inline]
    pub(super) fn map(&self, cell: impl Fn(f64) -> f64) -> Self {
        Field { shape: self.shape, cells: self.cells.iter().map(|&x| cell(x)).collect() }
    }

    #[inline]
    pub(super) fn zip(&self, other: &Field, cell: impl Fn(f64, f64) -> f64) -> Self {
        let shape = self.shape.join(other.shape);
        let cells = match (&self.cells[..], &other.cells[..]) {
            (&[a], _) => return other.map(|b| cell(a, b)),
            (_, &[b]) => return self.map(|a| cell(a, b)),
            (a, b) if self.shape == other.shape => {
                a.iter().zip(b).map(|(&a, &b)| cell(a, b)).collect()
            }
            _ => shape.points().map(|(r, p)| cell(self.get(r, p), other.get(r, p))).collect(),
        };
        Field { shape, cells }
    }
}
