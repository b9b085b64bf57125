//! Named symbols.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use crate::{Error, Result};

/// Distinct names for the symbols 0, 1, 2 and so on. Cheap to clone.
///
/// ```
/// let alphabet = hpoca::Alphabet::new(["in", "out"])?;
/// assert_eq!(alphabet.encode(["out", "in"])?, [1, 0]);
/// assert_eq!(alphabet.decode(&[0])?, ["in"]);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Alphabet {
    names: Arc<[String]>,
    indices: Arc<HashMap<String, usize>>,
}

impl Alphabet {
    /// The symbols with these names, in this order.
    ///
    /// # Errors
    /// If there are none, or a name is empty or repeated.
    pub fn new(names: impl IntoIterator<Item = impl Into<String>>) -> Result<Self> {
        Self::of("alphabet", names)
    }

    /// [`new`](Self::new) for any list of names; errors blame `place`.
    pub(crate) fn of(
        place: &str,
        names: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self> {
        let names: Arc<[String]> = names.into_iter().map(Into::into).collect();
        let mut indices = HashMap::new();
        for (index, name) in names.iter().enumerate() {
            if name.is_empty() {
                return Err(Error::invalid(place, format!("name {index} is empty")));
            }
            if indices.insert(name.clone(), index).is_some() {
                return Err(Error::invalid(place, format!("{name:?} is there twice")));
            }
        }
        if names.is_empty() {
            return Err(Error::invalid(place, "it is empty"));
        }
        Ok(Alphabet { names, indices: Arc::new(indices) })
    }

    /// One symbol for each character.
    ///
    /// # Errors
    /// If there are none, or one is repeated.
    pub fn chars(characters: &str) -> Result<Self> {
        Self::new(characters.chars())
    }

    /// The names, in the order of their symbols.
    #[inline]
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The symbol with this name.
    pub fn index(&self, name: &str) -> Option<usize> {
        self.indices.get(name).copied()
    }

    /// The symbols with these names.
    ///
    /// # Errors
    /// [`Error::UnknownSymbol`].
    pub fn encode(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Vec<usize>> {
        let symbol = |(position, name): (usize, _)| {
            let name = AsRef::<str>::as_ref(&name);
            self.index(name).ok_or_else(|| Error::UnknownSymbol { symbol: name.into(), position })
        };
        names.into_iter().enumerate().map(symbol).collect()
    }

    /// The symbols of a text in which each character is one.
    ///
    /// # Errors
    /// [`Error::UnknownSymbol`].
    pub fn encode_chars(&self, text: &str) -> Result<Vec<usize>> {
        self.encode(text.split_inclusive(|_| true))
    }

    /// The names of these symbols.
    ///
    /// # Errors
    /// [`Error::Observation`] for an index outside the alphabet.
    pub fn decode(&self, symbols: &[usize]) -> Result<Vec<&str>> {
        let name = |(position, &symbol): (usize, &usize)| match self.names.get(symbol) {
            Some(name) => Ok(name.as_str()),
            None => Err(Error::Observation { sequence: 0, position, value: symbol.to_string() }),
        };
        symbols.iter().enumerate().map(name).collect()
    }
}

impl fmt::Debug for Alphabet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.names.fmt(f)
    }
}
