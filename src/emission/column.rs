//! Any of the crate's families, with its observations as cells of a row of numbers.

use std::borrow::Cow;
use std::ops::Range;

use super::family::Blend;
use super::{
    Binomial, Categorical, Columns, Emission, Gaussian, Mixture, MultivariateGaussian,
    NegativeBinomial, Poisson,
};
use crate::Result;

/// An observation that some cells of a row stand for. A cell that is NaN is missing.
pub(super) trait Cells: Clone {
    /// `None` if it is missing.
    fn read(cells: &[f64]) -> Option<Self>;

    fn write(self, row: &mut Vec<f64>);

    /// Whether the cells are missing, or are such an observation.
    fn is_valid(_: &[f64]) -> bool {
        true
    }

    /// The rows themselves, if they are such observations.
    fn borrow(_: &[Vec<f64>]) -> Option<&[Self]> {
        None
    }

    /// The observations in these cells of some rows, and the index of each row that has one.
    fn gather(rows: &[Vec<f64>], cells: Range<usize>) -> (Cow<'_, [Self]>, Vec<usize>) {
        let is_whole = cells.start == 0 && rows.first().is_some_and(|row| row.len() == cells.end);
        if let Some(rows) = Self::borrow(rows).filter(|_| is_whole) {
            return (rows.into(), (0..rows.len()).collect());
        }
        let read = |(at, row): (usize, &Vec<f64>)| Some((Self::read(row.get(cells.clone())?)?, at));
        let (values, places): (Vec<Self>, _) = rows.iter().enumerate().filter_map(read).unzip();
        (values.into(), places)
    }
}

impl Cells for f64 {
    #[inline]
    fn read(cells: &[f64]) -> Option<Self> {
        cells.first().copied().filter(|cell| !cell.is_nan())
    }

    fn write(self, row: &mut Vec<f64>) {
        row.push(self);
    }
}

macro_rules! whole_cells {
    ($($whole:ty)*) => {$(
        impl Cells for $whole {
            #[inline]
            fn read(cells: &[f64]) -> Option<Self> {
                f64::read(cells).map(|cell| cell as Self)
            }

            fn write(self, row: &mut Vec<f64>) {
                row.push(self as f64);
            }

            fn is_valid(cells: &[f64]) -> bool {
                f64::read(cells).is_none_or(|cell| cell <= 2f64.powi(53) && cell as Self as f64 == cell)
            }
        }
    )*};
}

whole_cells!(u64 usize);

impl Cells for Vec<f64> {
    fn read(cells: &[f64]) -> Option<Self> {
        cells.iter().any(|cell| !cell.is_nan()).then(|| cells.to_vec())
    }

    fn write(self, row: &mut Vec<f64>) {
        row.extend(self);
    }

    fn borrow(rows: &[Vec<f64>]) -> Option<&[Self]> {
        Some(rows)
    }
}

/// Evaluates `$body` with a column's family.
macro_rules! each {
    ($column:expr, $family:ident => $body:expr) => {
        match $column {
            Column::Categorical($family) => $body,
            Column::Poisson($family) => $body,
            Column::Gaussian($family) => $body,
            Column::Binomial($family) => $body,
            Column::NegativeBinomial($family) => $body,
            Column::MultivariateGaussian($family) => $body,
            Column::Mixture($family) => $body,
        }
    };
}
pub(super) use each;

macro_rules! column {
    ($($(#[$doc:meta])* $variant:ident($family:ty),)*) => {
        /// One family of some [`Columns`]. Each of them converts `into` it.
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Column {
            $($(#[$doc])* $variant($family),)*
        }

        impl Column {
            /// Each family's [`blend`](Emission::blend), by its [`tag`](Self::tag).
            pub(super) const BLENDS: &[Blend] = &[$(<$family>::blend,)*];

            pub(super) fn tag(&self) -> usize {
                [$(matches!(self, Column::$variant(_)),)*].iter().take_while(|&&is| !is).count()
            }
        }
    };
}

column! {
    /// Its cell is the index of a symbol.
    Categorical(Categorical),
    /// Its cell is a count.
    Poisson(Poisson),
    /// Its cell is a measurement.
    Gaussian(Gaussian),
    /// Its cell is a count.
    Binomial(Binomial),
    /// Its cell is a count.
    NegativeBinomial(NegativeBinomial),
    /// It has a cell for each dimension.
    MultivariateGaussian(MultivariateGaussian),
    /// It has the cells of its components.
    Mixture(Mixture<Columns>),
}

macro_rules! into_column {
    ($($family:ident)*) => {$(
        impl From<$family> for Column {
            fn from(family: $family) -> Self {
                Column::$family(family)
            }
        }

        impl From<$family> for Columns {
            fn from(family: $family) -> Self {
                Column::from(family).into()
            }
        }
    )*};
}

into_column!(Categorical Poisson Gaussian Binomial NegativeBinomial MultivariateGaussian);

impl<E: Emission + Into<Columns>> From<Mixture<E>> for Column {
    fn from(mixture: Mixture<E>) -> Self {
        Column::Mixture(mixture.with(mixture.components().clone().into()))
    }
}

impl<E: Emission + Into<Columns>> From<Mixture<E>> for Columns {
    fn from(mixture: Mixture<E>) -> Self {
        Column::from(mixture).into()
    }
}

impl Column {
    /// The cells that it has in a row.
    pub fn width(&self) -> usize {
        match self {
            Column::MultivariateGaussian(family) => family.dimensions(),
            Column::Mixture(family) => family.components().width(),
            _ => 1,
        }
    }

    /// The column with a floor for its variances; `None` if it has none.
    pub(super) fn with_variance_floor(&self, floor: f64) -> Option<Result<Self>> {
        Some(match self {
            Column::Gaussian(family) => family.with_variance_floor(floor).map(Into::into),
            Column::MultivariateGaussian(family) => {
                family.with_variance_floor(floor).map(Into::into)
            }
            Column::Mixture(family) => {
                family.components().floored_at(floor)?.map(|own| Column::Mixture(family.with(own)))
            }
            _ => return None,
        })
    }
}
