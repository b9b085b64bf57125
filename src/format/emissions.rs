//! How emissions are recorded in a model file.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::rows::{Rows, to_matrix, to_rows};
use crate::model::words::words;
use crate::{
    Alphabet, Binomial, Categorical, Column, Columns, Emission, Error, Gaussian, Labels, Mixture,
    MultivariateGaussian, NegativeBinomial, Poisson, Result,
};

/// An emission that a model file can hold. Implement it to save models with a family of your own.
///
/// ```
/// use hpoca::prelude::*;
/// use hpoca::rand::{Rng, RngExt};
/// use hpoca::{Emission, Stored};
///
/// #[derive(Clone, Debug)]
/// struct Coins(Vec<f64>);
/// # impl Emission for Coins {
/// #     type Observation = bool;
/// #     fn states(&self) -> usize { self.0.len() }
/// #     fn free_parameters(&self) -> usize { self.0.len() }
/// #     fn sample(&self, state: usize, rng: &mut dyn Rng) -> bool { rng.random_bool(self.0[state]) }
/// #     fn log_density(&self, state: usize, &heads: &bool) -> f64 { if heads { self.0[state] } else { 1.0 - self.0[state] }.ln() }
/// # }
///
/// impl Stored for Coins {
///     type Record = Vec<f64>;
///
///     fn to_record(&self) -> Option<Vec<f64>> { Some(self.0.clone()) }
///     fn from_record(record: Vec<f64>) -> hpoca::Result<Self> { Ok(Coins(record)) }
/// }
///
/// let file = Hmm::uniform(Coins(vec![0.2, 0.9]))?.to_json()?;
/// assert_eq!(Hmm::<Coins>::from_json(&file)?.emission().0, [0.2, 0.9]);
/// # Ok::<(), hpoca::Error>(())
/// ```
pub trait Stored: Emission {
    /// The value of the file's `emission` field.
    type Record: Serialize + DeserializeOwned;

    /// The record; `None` only for the [`Kind::Poca`](crate::Kind::Poca), which has no such field.
    fn to_record(&self) -> Option<Self::Record>;

    /// The emission of a record.
    ///
    /// # Errors
    /// If the record is not valid.
    fn from_record(record: Self::Record) -> Result<Self>;

    /// The family as which a `poca`'s file is read, if it [is labels](Emission::is_labels). With the default,
    /// such a file is refused.
    fn from_labels(_labels: Labels) -> Option<Self> {
        None
    }
}

words! {
    /// The built-in families.
    Family {
        Categorical = "categorical",
        Poisson = "poisson",
        Gaussian = "gaussian",
        Binomial = "binomial",
        NegativeBinomial = "negative_binomial",
        Multivariate = "multivariate_gaussian",
        Diagonal = "diagonal_gaussian",
        Mixture = "mixture",
        Columns = "columns",
    }
}

macro_rules! record {
    ($($field:ident: $type:ty,)*) => {
        /// The record of any built-in family.
        ///
        /// It is no tagged enum, because serde buffers the fields of one, and numbers do not survive that if any
        /// crate in the program turns on serde_json's `arbitrary_precision`.
        #[derive(Serialize, Deserialize)]
        #[serde(deny_unknown_fields, expecting = "an emission")]
        pub struct Record {
            #[serde(rename = "type")]
            pub(super) family: Family,
            $(#[serde(skip_serializing_if = "Option::is_none")] $field: Option<$type>,)*
        }

        impl Record {
            fn empty(family: Family) -> Self {
                Record { family, $($field: None,)* }
            }

            /// Each field, and whether the record has it.
            fn fields(&self) -> Vec<(&'static str, bool)> {
                vec![$((stringify!($field), self.$field.is_some()),)*]
            }
        }
    };
}

record! {
    alphabet: Vec<String>,
    probabilities: Rows,
    rates: Vec<f64>,
    means: Vec<f64>,
    variances: Vec<f64>,
    sizes: Vec<f64>,
    trials: u64,
    chances: Vec<f64>,
    mean_vectors: Rows,
    variance_vectors: Rows,
    covariances: Vec<Rows>,
    weights: Rows,
    components: Box<Record>,
    columns: Vec<Record>,
}

impl Family {
    fn check(self, expected: Family) -> Result<()> {
        if self != expected {
            return Err(Error::invalid(
                "emission.type",
                format!("expected {expected}, found {self}"),
            ));
        }
        Ok(())
    }
}

impl Record {
    /// Checks that the record is of `family`, and has just these fields.
    fn check(&self, family: Family, fields: &[&str]) -> Result<()> {
        self.family.check(family)?;
        match self.fields().into_iter().find(|(name, is_there)| *is_there != fields.contains(name))
        {
            Some((name, is_there)) => {
                let fault = if is_there { "unknown" } else { "missing" };
                Err(Error::invalid("emission", format!("{fault} field `{name}` for {family}")))
            }
            None => Ok(()),
        }
    }
}

/// A matrix as wide as its first row.
fn matrix(name: &str, rows: Option<Rows>) -> Result<nalgebra::DMatrix<f64>> {
    let rows = rows.unwrap_or_default();
    to_matrix(&format!("emission.{name}"), &rows, rows.first().map_or(0, Vec::len))
}

impl Stored for Categorical {
    type Record = Record;

    fn to_record(&self) -> Option<Record> {
        let (alphabet, probabilities) =
            (Some(self.alphabet().names().to_vec()), Some(to_rows(&self.probabilities())));
        Some(Record { alphabet, probabilities, ..Record::empty(Family::Categorical) })
    }

    fn from_record(record: Record) -> Result<Self> {
        record.check(Family::Categorical, &["alphabet", "probabilities"])?;
        let (names, rows) = record.alphabet.zip(record.probabilities).unwrap_or_default();
        let probabilities = to_matrix("emission.probabilities", &rows, names.len())?;
        Categorical::new(Alphabet::new(names)?, &probabilities)
    }
}

/// For a family whose fields are its methods' values, and the arguments of its `new`.
macro_rules! stored_as {
    ($family:ident { $($field:ident: $method:ident),* }) => {
        impl Stored for $family {
            type Record = Record;

            fn to_record(&self) -> Option<Record> {
                Some(Record { $($field: Some(self.$method().into()),)* ..Record::empty(Family::$family) })
            }

            fn from_record(record: Record) -> Result<Self> {
                record.check(Family::$family, &[$(stringify!($field)),*])?;
                Self::new($(record.$field.unwrap_or_default()),*)
            }
        }
    };
}

stored_as!(Poisson { rates: rates });
stored_as!(Gaussian { means: means, variances: variances });
stored_as!(Binomial { trials: trials, chances: probabilities });
stored_as!(NegativeBinomial { means: means, sizes: sizes });

impl Stored for MultivariateGaussian {
    type Record = Record;

    fn to_record(&self) -> Option<Record> {
        let mean_vectors = Some(to_rows(&self.means()));
        Some(if self.is_diagonal() {
            let variance_vectors = Some(to_rows(&self.variances()));
            Record { mean_vectors, variance_vectors, ..Record::empty(Family::Diagonal) }
        } else {
            let covariances = Some(self.covariances().iter().map(to_rows).collect());
            Record { mean_vectors, covariances, ..Record::empty(Family::Multivariate) }
        })
    }

    fn from_record(record: Record) -> Result<Self> {
        if record.family == Family::Diagonal {
            record.check(Family::Diagonal, &["mean_vectors", "variance_vectors"])?;
            let variances = matrix("variance_vectors", record.variance_vectors)?;
            return Self::diagonal(&matrix("mean_vectors", record.mean_vectors)?, &variances);
        }
        record.check(Family::Multivariate, &["mean_vectors", "covariances"])?;
        let one = |(state, rows)| matrix(&format!("covariances[{state}]"), Some(rows));
        let covariances = record.covariances.into_iter().flatten().enumerate().map(one);
        Self::new(
            &matrix("mean_vectors", record.mean_vectors)?,
            &covariances.collect::<Result<Vec<_>>>()?,
        )
    }
}

/// The record of a mixture of any family.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mixture")]
pub struct MixtureRecord<R> {
    #[serde(rename = "type")]
    family: Family,
    weights: Rows,
    components: R,
}

impl<E: Stored> Stored for Mixture<E> {
    type Record = MixtureRecord<E::Record>;

    fn to_record(&self) -> Option<Self::Record> {
        let (weights, components) = (to_rows(&self.weights()), self.components().to_record()?);
        Some(MixtureRecord { family: Family::Mixture, weights, components })
    }

    fn from_record(MixtureRecord { family, weights, components }: Self::Record) -> Result<Self> {
        family.check(Family::Mixture)?;
        Self::new(&matrix("weights", Some(weights))?, E::from_record(components)?)
    }
}

/// A lone column has the record of its own family, so every built-in family can be read as columns.
impl Stored for Columns {
    type Record = Record;

    fn to_record(&self) -> Option<Record> {
        let one = |column: &Column| match column {
            Column::Categorical(family) => family.to_record(),
            Column::Poisson(family) => family.to_record(),
            Column::Gaussian(family) => family.to_record(),
            Column::Binomial(family) => family.to_record(),
            Column::NegativeBinomial(family) => family.to_record(),
            Column::MultivariateGaussian(family) => family.to_record(),
            Column::Mixture(family) => family.to_record().map(|own| Record {
                weights: Some(own.weights),
                components: Some(Box::new(own.components)),
                ..Record::empty(Family::Mixture)
            }),
        };
        let mut all: Vec<Record> = self.columns().iter().map(one).collect::<Option<_>>()?;
        if all.len() == 1 {
            all.pop()
        } else {
            Some(Record { columns: Some(all), ..Record::empty(Family::Columns) })
        }
    }

    fn from_record(record: Record) -> Result<Self> {
        Ok(match record.family {
            Family::Categorical => Categorical::from_record(record)?.into(),
            Family::Poisson => Poisson::from_record(record)?.into(),
            Family::Gaussian => Gaussian::from_record(record)?.into(),
            Family::Binomial => Binomial::from_record(record)?.into(),
            Family::NegativeBinomial => NegativeBinomial::from_record(record)?.into(),
            Family::Multivariate | Family::Diagonal => {
                MultivariateGaussian::from_record(record)?.into()
            }
            Family::Mixture => {
                record.check(Family::Mixture, &["weights", "components"])?;
                let components =
                    record.components.map_or(Record::empty(Family::Columns), |own| *own);
                Mixture::new(&matrix("weights", record.weights)?, Self::from_record(components)?)?
                    .into()
            }
            Family::Columns => {
                record.check(Family::Columns, &["columns"])?;
                let each: Result<Vec<_>> =
                    record.columns.into_iter().flatten().map(Self::from_record).collect();
                Self::new(each?.iter().flat_map(Self::columns).cloned())?
            }
        })
    }
}

impl Stored for Labels {
    type Record = Record;

    fn to_record(&self) -> Option<Record> {
        None
    }

    fn from_record(_: Record) -> Result<Self> {
        Err(Error::invalid("kind", "expected poca"))
    }

    fn from_labels(labels: Labels) -> Option<Self> {
        Some(labels)
    }
}
