//! Expected counts in transit between workers. The form is for one release, not for keeping.

use std::marker::PhantomData;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::formula::{Named, Slopes};
use crate::learn::emitted::Emitted;
use crate::model::Layout;
use crate::{Counts, Scaled};

/// A mantissa and a power of two.
type Number = (f64, f64);

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Record {
    layout: Layout,
    values: Vec<Number>,
    emitted: Vec<(Number, Vec<f64>)>,
    /// Each named parameter, with the gradient in it.
    named: Named,
    gradient: Vec<Option<f64>>,
    lengths: Vec<(u32, f64)>,
    members: u64,
    log_joint: f64,
}

impl Record {
    /// `None` unless it could have come from an E-step.
    fn into_counts<E>(self) -> Option<Counts<E>> {
        let layout = self.layout;
        let is_sound = layout.has_len(self.values.len())
            && self.emitted.len() == if layout.has_densities() { layout.emitters } else { 0 }
            && self.gradient.len() == self.named.len()
            && self.lengths.iter().all(|&(_, weight)| weight > 0.0 && weight.is_finite());
        let emitted = |(weight, statistics)| {
            Some(Emitted { weight: Scaled::from_parts(weight)?, statistics })
        };
        let mut slopes = is_sound.then(|| Slopes::zero(self.named.len()))?;
        slopes
            .gradient
            .iter_mut()
            .zip(self.gradient)
            .for_each(|(own, read)| *own = read.unwrap_or(f64::NAN));
        Some(Counts {
            named: self.named,
            slopes,
            levels: 0,
            layout,
            values: self.values.into_iter().map(Scaled::from_parts).collect::<Option<_>>()?,
            emitted: self.emitted.into_iter().map(emitted).collect::<Option<_>>()?,
            lengths: self
                .lengths
                .into_iter()
                .map(|(length, weight)| (length as usize, weight))
                .collect(),
            members: self.members,
            log_joint: self.log_joint,
            emission: PhantomData,
        })
    }
}

impl<E> Serialize for Counts<E> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let record = Record {
            layout: self.layout.clone(),
            named: self.named.clone(),
            gradient: self
                .slopes
                .gradient
                .iter()
                .map(|&own| own.is_finite().then_some(own))
                .collect(),
            values: self.values.iter().map(|value| value.to_parts()).collect(),
            emitted: self
                .emitted
                .iter()
                .map(|e| (e.weight.to_parts(), e.statistics.clone()))
                .collect(),
            lengths: self
                .lengths
                .iter()
                .map(|(&length, &weight)| (length as u32, weight))
                .collect(),
            members: self.members,
            log_joint: self.log_joint,
        };
        record.serialize(serializer)
    }
}

impl<'de, E> Deserialize<'de> for Counts<E> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let counts = Record::deserialize(deserializer)?.into_counts();
        counts.ok_or_else(|| {
            serde::de::Error::custom("the counts have the wrong shape or an invalid number")
        })
    }
}
