//! A data file's tokens, with their sequences and their lines.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::settings::Settings;
use crate::Result;
use crate::format::text::{is_printable_ascii, too_large};

/// A data file split into tokens, which remember their lines. In a table, each step has a token for each column that was asked for.
///
/// ```
/// let tokens = hpoca::DataFormat::default().parse("b a\n\na a b\n")?;
/// assert_eq!(tokens.symbols(&tokens.alphabet()?)?[0], [Some(1), Some(0)]);
/// assert_eq!(tokens.first_line(1), Some(3));
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Tokens {
    pub(super) settings: Arc<Settings>,
    /// All tokens, end to end. One that is empty is a gap.
    pub(super) text: String,
    /// Where each token starts in `text`, and where the last one ends.
    pub(super) bounds: Vec<u32>,
    /// The number of each line that has tokens, and the index of its first.
    pub(super) lines: Vec<(usize, usize)>,
    heads: Vec<Head>,
    /// Whether an earlier batch of the file had a line of several tokens.
    pub(super) follows_long_line: bool,
    /// Whether there was no earlier batch.
    pub(super) is_first: bool,
}

/// The start of a sequence.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Head {
    token: usize,
    line: usize,
    id: Option<Box<str>>,
}

impl PartialEq for Tokens {
    fn eq(&self, other: &Self) -> bool {
        (&self.text, &self.bounds, &self.lines, &self.heads)
            == (&other.text, &other.bounds, &other.lines, &other.heads)
            && (&self.settings.format, &self.settings.columns)
                == (&other.settings.format, &other.settings.columns)
    }
}

impl Eq for Tokens {}

/// What a token takes here, as an observation, and in the corpus of a query; and the same for a line and a sequence.
const TOKEN_BYTES: usize = 24;
const LINE_BYTES: usize = 16;
const SEQUENCE_BYTES: usize = 112;

impl Tokens {
    pub(super) fn new(settings: Arc<Settings>) -> Self {
        let (text, lines, heads) = Default::default();
        Tokens {
            settings,
            text,
            bounds: vec![0],
            lines,
            heads,
            follows_long_line: false,
            is_first: true,
        }
    }

    /// The number of sequences.
    pub fn len(&self) -> usize {
        self.heads.len()
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.heads.is_empty()
    }

    /// The tokens of a step: 1, unless several columns of a table were asked for.
    pub fn width(&self) -> usize {
        self.settings.columns.len().max(1)
    }

    /// The name of a sequence's record, or its cell in a table's id column.
    pub fn id(&self, sequence: usize) -> Option<&str> {
        self.heads.get(sequence)?.id.as_deref()
    }

    /// The line, counting from 1, on which a sequence or its record begins.
    pub fn first_line(&self, sequence: usize) -> Option<usize> {
        Some(self.heads.get(sequence)?.line)
    }

    /// The line, counting from 1, that holds a position of a sequence.
    pub fn line(&self, sequence: usize, position: usize) -> Option<usize> {
        let first = self.heads.get(sequence)?.token;
        Some(self.line_of(first.saturating_add(position.saturating_mul(self.width()))))
    }

    /// The tokens of one of a table's columns, by its place among those that were asked for.
    pub fn column(&self, at: usize) -> Option<Tokens> {
        (at < self.width()).then(|| self.columns(at..at + 1))
    }

    pub(super) fn columns(&self, some: Range<usize>) -> Tokens {
        if some.len() == self.width() {
            return self.clone();
        }
        let columns = self.settings.columns[some.clone()].to_vec();
        let mut own = Tokens::new(Arc::new(Settings { columns, ..(*self.settings).clone() }));
        for index in
            (0..self.count()).step_by(self.width()).flat_map(|row| row + some.start..row + some.end)
        {
            own.text.push_str(self.raw(index));
            own.bounds.push(own.text.len() as u32);
        }
        let moved = |token: usize| token / self.width() * some.len();
        own.lines.extend(self.lines.iter().map(|&(line, first)| (line, moved(first))));
        own.heads.extend(
            self.heads.iter().map(|head| Head { token: moved(head.token), ..head.clone() }),
        );
        own
    }

    pub(super) fn count(&self) -> usize {
        self.bounds.len() - 1
    }

    fn raw(&self, index: usize) -> &str {
        &self.text[self.bounds[index] as usize..self.bounds[index + 1] as usize]
    }

    /// A token, unless it stands for a gap.
    pub(super) fn token(&self, index: usize) -> Option<&str> {
        Some(self.raw(index))
            .filter(|&own| !own.is_empty() && Some(own) != self.settings.format.missing.as_deref())
    }

    /// The tokens of a sequence.
    pub(super) fn span(&self, sequence: usize) -> Range<usize> {
        self.heads[sequence].token
            ..self.heads.get(sequence + 1).map_or(self.count(), |next| next.token)
    }

    pub(super) fn line_of(&self, index: usize) -> usize {
        self.lines[self.lines.partition_point(|&(_, first)| first <= index) - 1].0
    }

    /// Begins a sequence, which must get a token.
    pub(super) fn begin(&mut self, line: usize, id: Option<&str>) {
        self.heads.push(Head { token: self.count(), line, id: id.map(Into::into) });
    }

    /// The same, unless the last has this id.
    pub(super) fn resume(&mut self, line: usize, id: Option<&str>) {
        if self.heads.last().is_none_or(|last| last.id.as_deref() != id) {
            self.begin(line, id);
        }
    }

    /// Begins a line, which must get a token.
    pub(super) fn open(&mut self, line: usize) {
        self.lines.push((line, self.count()));
    }

    /// Refuses this many more tokens and bytes if they would not fit in memory once they are observations.
    #[inline]
    fn allow(&self, tokens: usize, text: usize) -> Result<u32> {
        let (end, limits) = (self.text.len() + text, &self.settings.limits);
        let bytes = end
            + TOKEN_BYTES * (self.count() + tokens)
            + LINE_BYTES * self.lines.len()
            + SEQUENCE_BYTES * self.len();
        if bytes > limits.memory {
            limits.allow_bytes(bytes as f64)?;
        }
        u32::try_from(end).map_err(|_| too_large())
    }

    #[inline]
    pub(super) fn push(&mut self, token: &str) -> Result<()> {
        let end = self.allow(1, token.len())?;
        // Most tokens are a byte or two, for which a call to copy them would cost more than the rest.
        match token.as_bytes() {
            &[byte] => self.text.push(char::from(byte)),
            _ => self.text.push_str(token),
        }
        self.bounds.push(end);
        Ok(())
    }

    /// Adds a line that is a step at which nothing was seen.
    pub(super) fn push_gap(&mut self, line: usize) -> Result<()> {
        self.resume(line, None);
        self.open(line);
        (0..self.width()).try_for_each(|_| self.push(""))
    }

    /// Adds each character as a token.
    pub(super) fn push_chars(&mut self, text: &str) -> Result<()> {
        if !is_printable_ascii(text) {
            return text.split_inclusive(|_| true).try_for_each(|token| self.push(token));
        }
        let (start, end) = (self.text.len() as u32, self.allow(text.len(), text.len())?);
        self.text.push_str(text);
        self.bounds.extend((start..end).map(|before| before + 1));
        Ok(())
    }

    /// Makes each step a sequence.
    pub(super) fn by_step(self) -> Self {
        let steps = |sequence: usize| {
            let head = &self.heads[sequence];
            self.span(sequence).step_by(self.width()).map(|token| Head { token, ..head.clone() })
        };
        Tokens { heads: (0..self.len()).flat_map(steps).collect(), ..self }
    }

    /// Joins the sequences that have the same id, in order of first appearance.
    pub(super) fn joined(self) -> Result<Self> {
        let (mut numbers, mut groups) = (HashMap::new(), Vec::<Vec<usize>>::new());
        for sequence in 0..self.len() {
            let group = *numbers.entry(self.id(sequence)).or_insert(groups.len());
            groups.resize(numbers.len(), Vec::new());
            groups[group].push(sequence);
        }
        if groups.len() == self.len() {
            return Ok(self);
        }
        let mut all = Tokens::new(self.settings.clone());
        for group in groups {
            all.begin(self.heads[group[0]].line, self.id(group[0]));
            for index in group.into_iter().flat_map(|sequence| self.span(sequence)) {
                if index % self.width() == 0 {
                    all.open(self.line_of(index));
                }
                all.push(self.raw(index))?;
            }
        }
        Ok(all)
    }
}
