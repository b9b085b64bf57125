//! Reading a data file, whole or a batch of lines at a time.

use std::io::Read;

use super::text::{DataFormat, MOST_BYTES, Split, composed, to_text, too_large};
use super::tokens::Tokens;
use crate::{Error, Limits, Result};

/// The bytes read at a time, and so about the size of a batch.
const BLOCK: usize = 1 << 20;

impl DataFormat {
    /// Reads UTF-8 text and splits it, after Unicode normalisation (NFC), within the default [`Limits`].
    ///
    /// # Errors
    /// As for [`Reader::all`].
    pub fn read(&self, input: impl Read) -> Result<Tokens> {
        self.reader(input, Limits::default()).all()
    }

    /// [`read`](Self::read) for a text that is in memory.
    ///
    /// # Errors
    /// As for [`Reader::all`].
    pub fn parse(&self, text: &str) -> Result<Tokens> {
        self.read(text.as_bytes())
    }

    /// Starts to read a file that may be large.
    pub fn reader<R: Read>(&self, input: R, limits: Limits) -> Reader<R> {
        let missing = self.missing.as_deref().map(|token| composed(token).into_owned());
        let empty = Tokens::new(DataFormat { missing, ..self.clone() });
        Reader { input, limits, empty, rest: Vec::new(), line: 0, has_data: false, is_over: false }
    }
}

/// A data file that is being read. As an iterator it gives batches of whole sequences, about a megabyte
/// each, so that a file of any size can be scored. Its errors are those of [`all`](Self::all).
///
/// ```
/// use hpoca::{Alphabet, DataFormat, Limits};
///
/// let (alphabet, mut sequences) = (Alphabet::chars("ab")?, 0);
/// for batch in DataFormat::default().reader("a b\nb b a\n".as_bytes(), Limits::default()) {
///     sequences += batch?.symbols(&alphabet)?.len();
/// }
/// assert_eq!(sequences, 2);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Debug)]
pub struct Reader<R> {
    input: R,
    limits: Limits,
    /// What the next batch starts from.
    empty: Tokens,
    /// The start of a line that has not ended yet.
    rest: Vec<u8>,
    /// The number of the last line read.
    line: usize,
    has_data: bool,
    is_over: bool,
}

impl<R: Read> Reader<R> {
    /// The rest of the file at once.
    ///
    /// # Errors
    /// [`Error::Io`]; [`Error::Data`] for a line that cannot be split; [`Error::NoData`] if there is no
    /// token; [`Error::Invalid`] past 1 GiB of text; or [`Error::MemoryLimit`] if the tokens, as
    /// observations, would not fit.
    pub fn all(mut self) -> Result<Tokens> {
        self.batch(|_| false)?.ok_or(Error::NoData)
    }

    fn batch(&mut self, is_enough: impl Fn(&Tokens) -> bool) -> Result<Option<Tokens>> {
        let (mut tokens, mut held) = (self.empty.clone(), 0);
        while !self.is_over && !is_enough(&tokens) {
            let text = self.lines(held)?;
            held += text.len();
            for text in composed(&text)
                .lines()
                .flat_map(|line| line.strip_suffix('\r').unwrap_or(line).split('\r'))
            {
                self.line += 1;
                // Files that were joined end to end have a byte-order mark inside as well.
                let text = text.trim_start_matches('\u{feff}');
                // A spreadsheet may announce its delimiter.
                let announced = text.strip_prefix("sep=").and_then(|rest| rest.parse().ok());
                if self.line > 1 || announced.map(Split::Delimiter) != Some(tokens.format().split) {
                    tokens.push_line(self.line, text, &self.limits)?;
                }
            }
        }
        self.has_data |= !tokens.is_empty();
        self.empty.continue_from(&tokens);
        if self.has_data { Ok(Some(tokens).filter(|t| !t.is_empty())) } else { Err(Error::NoData) }
    }

    /// The next whole lines, for a batch that has `held` bytes.
    fn lines(&mut self, held: usize) -> Result<String> {
        // A batch of the shortest lines must fit the limit.
        let block = BLOCK.min(self.limits.memory / 256).max(1);
        loop {
            let known = self.rest.len();
            self.is_over =
                self.input.by_ref().take(block as u64).read_to_end(&mut self.rest)? < block;
            if (held + self.rest.len()) as u64 > MOST_BYTES {
                return Err(too_large());
            }
            // A carriage return that comes last may be half of a line's end.
            let new = &self.rest[known..];
            let last =
                new.strip_suffix(b"\r").unwrap_or(new).iter().rposition(|b| b"\r\n".contains(b));
            let end =
                if self.is_over { Some(self.rest.len()) } else { last.map(|at| known + at + 1) };
            if let Some(end) = end {
                let rest = self.rest.split_off(end);
                return to_text(std::mem::replace(&mut self.rest, rest));
            }
        }
    }
}

impl<R: Read> Iterator for Reader<R> {
    type Item = Result<Tokens>;

    fn next(&mut self) -> Option<Result<Tokens>> {
        if self.is_over {
            return None;
        }
        let batch = self.batch(|tokens| !tokens.is_empty() && !tokens.format().column);
        self.is_over |= batch.is_err();
        batch.transpose()
    }
}
