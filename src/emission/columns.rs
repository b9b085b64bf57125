//! Independent columns, each of its own family.

use std::borrow::Cow;
use std::ops::Range;

use rand::{Rng, RngExt};

use super::column::{Cells, Column, each};
use super::family::{Emission, Summary, telling};
use super::parts::{self, Part};
use super::seeding::clustered;
use crate::kernel::{STRIP, Strip};
use crate::{Error, Rank, Result};

/// Several things are seen at each step, which are independent given the state, and each of which has its own family. An
/// observation is a row of numbers, with NaN for any that is missing. A symbol is its index.
///
/// ```
/// use hpoca::prelude::*;
/// use hpoca::{Binomial, Columns};
///
/// // A response time, a count of fixations, and whether the answer was right.
/// let emission = Columns::new([
///     Gaussian::new([5.5, 6.4], [0.04, 0.06])?.into(),
///     Poisson::new([2.0, 6.0])?.into(),
///     Binomial::new(1, [0.5, 0.9])?.into(),
/// ])?;
/// let trials = [vec![5.4, 1.0, 0.0], vec![6.5, f64::NAN, 1.0]];
/// assert_eq!(Hmm::uniform(emission)?.viterbi(&trials)?.states, [0, 1]);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Columns {
    columns: Vec<Column>,
    /// The cells of each.
    cells: Vec<Range<usize>>,
}

impl From<Column> for Columns {
    fn from(column: Column) -> Self {
        Columns { cells: std::iter::once(0..column.width()).collect(), columns: vec![column] }
    }
}

impl Columns {
    /// From the families, in the order of a row.
    ///
    /// # Errors
    /// If there are none, or they differ in their number of states.
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Result<Self> {
        let (columns, mut cells, mut end) = (Vec::from_iter(columns), Vec::new(), 0);
        let states = |column: &Column| each!(column, family => family.states());
        let first = columns.first().ok_or_else(|| Error::invalid("columns", "there are none"))?;
        for (at, column) in columns.iter().enumerate() {
            if states(column) != states(first) {
                let reason =
                    format!("it has {} states, and column 0 has {}", states(column), states(first));
                return Err(Error::invalid(format!("column {at}"), reason));
            }
            cells.push(end..end + column.width());
            end += column.width();
        }
        Ok(Columns { columns, cells })
    }

    /// The families, in the order of a row.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The numbers in a row.
    pub fn width(&self) -> usize {
        self.cells.last().map_or(0, |last| last.end)
    }

    /// The family that says what each cell of a row is. For a mixture, those are its components'.
    pub fn cells(&self) -> Vec<&Column> {
        fn of(column: &Column) -> Vec<&Column> {
            match column {
                Column::Mixture(mixture) => mixture.components().cells(),
                _ => vec![column; column.width()],
            }
        }
        self.columns.iter().flat_map(of).collect()
    }

    /// The columns with this floor for the variances of their measurements, in place of the data's.
    ///
    /// # Errors
    /// Unless the floor is finite and positive, and some column has a variance.
    pub fn with_variance_floor(&self, floor: f64) -> Result<Self> {
        let none = || Err(Error::invalid("the variance floor", "only a gaussian emission has one"));
        self.floored_at(floor).unwrap_or_else(none)
    }

    pub(super) fn floored_at(&self, floor: f64) -> Option<Result<Self>> {
        let floored = Vec::from_iter(self.columns.iter().map(|own| own.with_variance_floor(floor)));
        let has_any = floored.iter().any(Option::is_some);
        let columns = floored
            .into_iter()
            .zip(&self.columns)
            .map(|(new, old)| new.unwrap_or_else(|| Ok(old.clone())));
        has_any.then(|| Self::new(columns.collect::<Result<Vec<_>>>()?))
    }

    fn iter(&self) -> impl Iterator<Item = (&Column, Range<usize>)> {
        self.columns.iter().zip(self.cells.iter().cloned())
    }

    /// Each column with its cells of a row; none if that is too short.
    fn split<'r>(&self, row: &'r [f64]) -> impl Iterator<Item = (&Column, &'r [f64])> {
        self.iter().map(|(column, cells)| (column, row.get(cells).unwrap_or_default()))
    }

    fn map(&self, column: impl FnMut((&Column, Range<usize>)) -> Column) -> Self {
        Columns { columns: self.iter().map(column).collect(), cells: self.cells.clone() }
    }

    /// For each of some states with its shares; or, if they are not `by_state`, for the shares alone.
    fn summarise_each(
        &self,
        rows: &[Vec<f64>],
        shares: &[(usize, Vec<f64>)],
        by_state: bool,
    ) -> Vec<Vec<f64>> {
        let mut all = Vec::from_iter(shares.iter().map(|_| Vec::new()));
        for (column, cells) in self.iter() {
            let own = each!(column, family => summaries(family, (rows, cells), shares, by_state));
            for (parts, (share, statistics)) in all.iter_mut().zip(own) {
                parts.push(Part { tag: column.tag(), share, statistics });
            }
        }
        let first = |parts: &[Part<Vec<f64>>]| parts.first()?.statistics.first().copied();
        all.iter().map(|parts| parts::pack(first(parts).unwrap_or(0.0), parts)).collect()
    }
}

/// [`Emission::log_densities`], in which values that have the same small key are asked for once.
fn distinct_log_densities<E: Emission>(
    family: &E,
    first: usize,
    values: &[E::Observation],
    logs: &mut [Strip],
) {
    if values.first().is_none_or(|value| family.key(value).is_none()) {
        return family.log_densities(first, values, logs);
    }
    let (mut distinct, mut of_key, mut places) =
        (Vec::with_capacity(values.len()), [u8::MAX; 256], [0; STRIP]);
    for (value, place) in values.iter().zip(&mut places) {
        let mut unkept = u8::MAX;
        let known = family.key(value).and_then(|key| of_key.get_mut(key)).unwrap_or(&mut unkept);
        if *known == u8::MAX {
            *known = distinct.len() as u8;
            distinct.push(value.clone());
        }
        *place = usize::from(*known);
    }
    family.log_densities(first, &distinct, logs);
    logs.iter_mut().for_each(|logs| *logs = places.map(|place| logs[place]));
}

/// For each state, the share of the rows that a family has a value in, and the statistics of those.
fn summaries<E: Emission<Observation: Cells>>(
    family: &E,
    (rows, cells): (&[Vec<f64>], Range<usize>),
    shares: &[(usize, Vec<f64>)],
    by_state: bool,
) -> Vec<(f64, Vec<f64>)> {
    let (values, places) = Cells::gather(rows, cells);
    let (mut shares, mut totals) = (Cow::from(shares), vec![1.0; shares.len()]);
    if places.len() < rows.len() {
        for ((_, own), total) in shares.to_mut().iter_mut().zip(&mut totals) {
            *own = places.iter().map_while(|&at| own.get(at).copied()).collect();
            *total = parts::share_out(own);
        }
    }
    let statistics = match by_state {
        true => family.summarise_states(&values, &shares),
        false => shares.iter().map(|(_, own)| family.summarise(&values, own)).collect(),
    };
    totals.into_iter().zip(statistics).collect()
}

impl Emission for Columns {
    type Observation = Vec<f64>;

    fn states(&self) -> usize {
        each!(&self.columns[0], family => family.states())
    }

    fn log_density(&self, state: usize, row: &Vec<f64>) -> f64 {
        let one = |(column, cells): (&Column, &[f64])| each!(column, family => Cells::read(cells).map_or(0.0, |own| family.log_density(state, &own)));
        self.split(row).map(one).fold(0.0, added)
    }

    fn log_densities(&self, first: usize, rows: &[Vec<f64>], logs: &mut [Strip]) {
        let (rows, mut own) = (&rows[..rows.len().min(STRIP)], vec![[0.0; STRIP]; logs.len()]);
        logs.fill([0.0; STRIP]);
        for (column, cells) in self.iter() {
            let places = each!(column, family => {
                let (values, places) = Cells::gather(rows, cells);
                distinct_log_densities(family, first, &values, &mut own);
                places
            });
            for (logs, own) in logs.iter_mut().zip(&own) {
                places.iter().zip(own).for_each(|(&at, &own)| logs[at] = added(logs[at], own));
            }
        }
    }

    fn log_ratio(&self, state: usize, other: usize, row: &Vec<f64>) -> f64 {
        let one = |(column, cells): (&Column, &[f64])| each!(column, family => Cells::read(cells).map_or(0.0, |own| family.log_ratio(state, other, &own)));
        self.split(row).map(one).sum()
    }

    fn ranks(&self, state: usize, row: &Vec<f64>) -> Result<Vec<Rank>> {
        let mut all = Vec::new();
        for ((column, cells), own) in self.split(row).zip(&self.cells) {
            let ranks = each!(column, family => Cells::read(cells).map(|value| family.ranks(state, &value)));
            let ranks = ranks.transpose()?.into_iter().flatten();
            all.extend(ranks.map(|rank| Rank { reading: own.start + rank.reading, ..rank }));
        }
        Ok(all)
    }

    fn sample(&self, state: usize, rng: &mut dyn Rng) -> Vec<f64> {
        let mut row = Vec::new();
        for column in &self.columns {
            each!(column, family => family.sample(state, rng).write(&mut row));
        }
        row
    }

    fn is_blank(&self, row: &Vec<f64>) -> bool {
        row.iter().all(|cell| cell.is_nan())
    }

    fn free_parameters(&self) -> usize {
        self.columns.iter().map(|column| each!(column, family => family.free_parameters())).sum()
    }

    fn admits(&self, row: &Vec<f64>) -> bool {
        fn admits<E: Emission<Observation: Cells>>(family: &E, cells: &[f64]) -> bool {
            E::Observation::is_valid(cells)
                && Cells::read(cells).is_none_or(|own| family.admits(&own))
        }
        row.len() == self.width()
            && self.split(row).all(|(column, cells)| each!(column, family => admits(family, cells)))
    }

    fn key(&self, row: &Vec<f64>) -> Option<usize> {
        let [column] = &self.columns[..] else { return None };
        (row.len() == 1).then(|| each!(column, family => family.key(&Cells::read(row)?)))?
    }

    fn summarise(&self, rows: &[Vec<f64>], shares: &[f64]) -> Vec<f64> {
        self.summarise_each(rows, &[(0, shares.to_vec())], false).remove(0)
    }

    fn summarise_states(&self, rows: &[Vec<f64>], shares: &[(usize, Vec<f64>)]) -> Vec<Vec<f64>> {
        self.summarise_each(rows, shares, true)
    }

    fn blend(statistics: &mut [f64], other: &[f64], share: f64) {
        parts::blend(statistics, other, share, |tag| Column::BLENDS[tag % Column::BLENDS.len()]);
    }

    fn refit(&self, summaries: &[Option<Summary>]) -> Result<Self> {
        let refit = |(at, column): (usize, &Column)| {
            let own = Vec::from_iter(summaries.iter().map(|all| parts::summary(all.as_ref(), at)));
            each!(column, family => family.refit(&own).map(Column::from))
        };
        Self::new(self.columns.iter().enumerate().map(refit).collect::<Result<Vec<_>>>()?)
    }

    fn adapt(&self, rows: &[Vec<f64>]) -> Self {
        self.map(|(column, cells)| each!(column, family => family.adapt(&Cells::gather(rows, cells).0).into()))
    }

    fn release(&self) -> Self {
        self.map(|(column, _)| each!(column, family => family.release().into()))
    }

    /// Most starts cluster whole rows. A lone column keeps its own way, and so does a mixture, which has its components to part.
    fn restart(&self, rows: &[Vec<f64>], rng: &mut dyn Rng) -> Self {
        let is_joint = self.columns.len() > 1 && !rng.random_ratio(1, 8);
        let start = if is_joint { clustered(self, rows, rng) } else { self.clone() };
        start.map(|(column, cells)| {
            if is_joint && !matches!(column, Column::Mixture(_)) {
                return column.clone();
            }
            each!(column, family => match &*Cells::gather(rows, cells).0 {
                [] => column.clone(),
                values => family.restart(values, rng).into(),
            })
        })
    }

    fn floored(&self) -> Vec<usize> {
        let all = self.columns.iter().flat_map(|column| each!(column, family => family.floored()));
        std::collections::BTreeSet::from_iter(all).into_iter().collect()
    }

    /// Those of each column, with the other columns at their mean heights.
    fn peaks(&self, state: usize) -> Vec<(f64, f64)> {
        let all = Vec::from_iter(
            self.columns.iter().map(|column| each!(column, family => family.peaks(state))),
        );
        let mean = |peaks: &Vec<(f64, f64)>| {
            peaks.iter().map(|(share, height)| share * height).sum::<f64>()
        };
        let total: f64 = all.iter().map(mean).sum();
        let mut peaks = Vec::new();
        for own in all.iter().filter(|own| own.len() > 1) {
            peaks.extend(own.iter().map(|&(share, height)| (share, total - mean(own) + height)));
        }
        if peaks.is_empty() { vec![(1.0, total)] } else { peaks }
    }

    fn location(&self, state: usize) -> Option<f64> {
        let each = self
            .columns
            .iter()
            .map(|column| move |state| each!(column, family => family.location(state)));
        telling(each, self.states(), state)
    }

    fn reordered(&self, order: &[usize]) -> Option<Self> {
        let one =
            |column: &Column| each!(column, family => family.reordered(order).map(Column::from));
        Self::new(self.columns.iter().map(one).collect::<Option<Vec<_>>>()?).ok()
    }

    fn describe(&self, state: usize) -> Option<String> {
        let each = self
            .columns
            .iter()
            .filter_map(|column| each!(column, family => family.describe(state)));
        Some(Vec::from_iter(each).join("; "))
    }
}

/// The sum of two log-densities, which is minus infinity only if one is.
#[inline]
fn added(a: f64, b: f64) -> f64 {
    if a + b == f64::NEG_INFINITY && a.is_finite() && b.is_finite() { f64::MIN } else { a + b }
}
