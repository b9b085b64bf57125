//! The named parameters of a model, with their values.

use std::sync::Arc;

use super::domain::Domain;
use super::expression::Formula;
use crate::{Error, Result};

/// The most named parameters of a model.
const MOST_NAMED: usize = 1000;

/// In the order of their first use.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(try_from = "Vec<Entry>", into = "Vec<Entry>"))]
pub(crate) struct Named {
    list: Arc<Vec<(String, Domain)>>,
    values: Vec<f64>,
}

impl Named {
    /// The parameters of some formulas, each in the middle of its domain. [`fault`](Self::fault) finds those that
    /// have two domains, or are too many.
    pub fn of<'f>(formulas: impl IntoIterator<Item = &'f Formula>) -> Self {
        let mut list: Vec<(String, Domain)> = Vec::new();
        for (name, domain) in formulas.into_iter().flat_map(Formula::parameters) {
            if list.len() < MOST_NAMED && list.iter().all(|(known, _)| known != name) {
                list.push((name.into(), domain));
            }
        }
        Named { values: list.iter().map(|own| own.1.middle()).collect(), list: list.into() }
    }

    /// What keeps a formula from being computed with these parameters, if anything.
    pub fn fault(&self, formula: &Formula) -> Option<String> {
        formula.parameters().find_map(|(name, domain)| match self.find(name) {
            Some(index) if self.domain(index) == domain => None,
            Some(index) => {
                let [one, other] = [self.domain(index), domain].map(|d| format!("{d:?}"));
                let kinds = format!("{one} in one formula and {other} in another").to_lowercase();
                Some(format!("{name:?} is {kinds}"))
            }
            None if self.len() == MOST_NAMED => Some(format!("over {MOST_NAMED} parameters")),
            None => Some(format!("{name:?} is in none of the structure's formulas")),
        })
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn name(&self, index: usize) -> &str {
        &self.list[index].0
    }

    pub fn domain(&self, index: usize) -> Domain {
        self.list[index].1
    }

    pub fn value(&self, index: usize) -> f64 {
        self.values[index]
    }

    /// Whether a parameter has the value that it starts at.
    pub fn is_unset(&self, index: usize) -> bool {
        self.values[index] == self.domain(index).middle()
    }

    /// Each name with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, f64)> {
        (0..self.len()).map(|index| (self.name(index), self.values[index]))
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.list.iter().position(|(known, _)| known == name)
    }

    /// [`find`](Self::find), or an error.
    pub fn locate(&self, name: &str) -> Result<usize> {
        self.find(name).ok_or_else(|| {
            let names: Vec<&str> = self.iter().map(|(name, _)| name).collect();
            let reason = format!("the model has no such parameter; its names are {names:?}");
            Error::invalid(format!("{name:?}"), reason)
        })
    }

    pub fn set(&mut self, index: usize, value: f64) -> Result<()> {
        self.domain(index).check(self.name(index), value)?;
        self.values[index] = value;
        Ok(())
    }

    /// Takes the value of each parameter that `other` has too, with the same domain.
    pub fn adopt(&mut self, other: &Named) {
        for (own, value) in self.list.iter().zip(&mut self.values) {
            if let Some(index) = other.list.iter().position(|theirs| theirs == own) {
                *value = other.values[index];
            }
        }
    }

    /// The parameters with each link greater by its step.
    pub fn moved(&self, steps: &[f64]) -> Result<Self> {
        let mut moved = self.clone();
        for (index, &step) in steps.iter().enumerate() {
            moved.set(index, self.domain(index).moved(self.values[index], step))?;
        }
        Ok(moved)
    }
}

/// A parameter as files have it.
#[cfg(feature = "serde")]
#[derive(serde::Serialize, serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: String,
    range: Domain,
    value: f64,
}

#[cfg(feature = "serde")]
impl From<Named> for Vec<Entry> {
    fn from(named: Named) -> Self {
        let entry = |((name, range), value): (&(String, Domain), f64)| Entry {
            name: name.clone(),
            range: *range,
            value,
        };
        named.list.iter().zip(named.values).map(entry).collect()
    }
}

#[cfg(feature = "serde")]
impl TryFrom<Vec<Entry>> for Named {
    type Error = Error;

    fn try_from(entries: Vec<Entry>) -> Result<Self> {
        Error::check_size("the list of parameters", entries.len().min(MOST_NAMED), entries.len())?;
        entries.iter().try_for_each(|entry| entry.range.check(&entry.name, entry.value))?;
        let (list, values): (Vec<_>, _) =
            entries.into_iter().map(|own| ((own.name, own.range), own.value)).unzip();
        Ok(Named { list: list.into(), values })
    }
}

#[cfg(feature = "serde")]
impl Named {
    /// Those whose names are kept.
    pub fn only(&self, is_kept: impl Fn(&str) -> bool) -> Self {
        let kept = self.list.iter().cloned().zip(&self.values).filter(|(own, _)| is_kept(&own.0));
        let (list, values): (Vec<_>, _) = kept.map(|(own, value)| (own, *value)).unzip();
        Named { list: list.into(), values }
    }

    /// Checks that a file's list has just these parameters, in any order.
    pub fn check_same(&self, listed: &Named) -> Result<()> {
        if self.len() == listed.len() && self.list.iter().all(|own| listed.list.contains(own)) {
            return Ok(());
        }
        Err(Error::invalid(
            "parameters",
            format!("the formulas need just these, each once: {:?}", self.list),
        ))
    }
}
