//! Reading a data file, whole or a batch of lines at a time.

use std::io::{ErrorKind, Read};
use std::sync::Arc;

use super::hint::Hint;
use super::lines::Lines;
use super::records::Record;
use super::settings::Settings;
use super::split::{DataFormat, Records, control};
use super::table::Table;
use super::tokens::Tokens;
use crate::format::text::{MOST_BYTES, composed, to_text, too_large};
use crate::{Error, Limits, Result};

/// The bytes read at a time, and so about the size of a batch.
const BLOCK: usize = 1 << 20;
const LIVE_BLOCK: usize = 1 << 14;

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
        let (records, field, columns, id, is_live) = Default::default();
        let (format, wording) = (DataFormat { missing, ..self.clone() }, Hint::words);
        let settings = Settings { format, records, field, columns, id, is_live, limits, wording };
        Reader { input, settings: Arc::new(settings), progress: Progress::default() }
    }
}

/// A data file that is being read. As an iterator it gives batches of whole sequences, about a megabyte
/// each, so that a file of any size can be scored; a table is one batch. Its errors are those of [`all`](Self::all).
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
    settings: Arc<Settings>,
    progress: Progress,
}

#[derive(Debug, Default)]
struct Progress {
    /// The start of a line that has not ended yet.
    rest: Vec<u8>,
    /// The number of the last line read.
    line: usize,
    /// Whether the last line ended with a carriage return, which may be half of its end.
    has_return: bool,
    has_data: bool,
    has_long_line: bool,
    is_over: bool,
    /// The one that the settings call for takes the lines.
    lines: Lines,
    record: Record,
    table: Table,
}

impl<R: Read> Reader<R> {
    fn with(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(Arc::make_mut(&mut self.settings));
        self
    }

    /// Says what the lines make up. Without it, they are [`Records::Lines`], but a file that may be something else is refused.
    ///
    /// ```
    /// use hpoca::{DataFormat, Limits, Records};
    ///
    /// let file = ">hairpin\nGGGAAACCC\n(((...))) (-1.20)\n".as_bytes();
    /// let tokens = DataFormat::default().reader(file, Limits::default()).records(Records::DotBracket).all()?;
    /// assert_eq!(tokens.id(0), Some("hairpin"));
    /// assert_eq!(tokens.alphabet()?.names(), ["(", ")", "."]);
    /// # Ok::<(), hpoca::Error>(())
    /// ```
    #[must_use]
    pub fn records(self, records: Records) -> Self {
        self.with(|settings| settings.records = Some(records))
    }

    /// Takes only this field of each line, counting from 0. The file is then one sequence.
    #[must_use]
    pub fn field(self, field: usize) -> Self {
        self.with(|settings| (settings.field, settings.format.column) = (Some(field), true))
    }

    /// Reads these columns of a table, as [`Csv`](super::Csv) does. The `id` column parts its rows into sequences.
    #[must_use]
    pub fn table<'n>(self, columns: impl IntoIterator<Item = &'n str>, id: Option<&str>) -> Self {
        let name = |name: &str| composed(name.trim()).into_owned();
        self.with(|own| {
            (own.columns, own.id) = (columns.into_iter().map(name).collect(), id.map(name))
        })
    }

    /// Gives a batch as soon as a line has arrived, with each step as a sequence of its own. That has the [id](Tokens::id) of the
    /// sequence that it is from, and the [first line](Tokens::first_line) of any record. A record still waits for the next.
    #[must_use]
    pub fn live(self) -> Self {
        self.with(|settings| settings.is_live = true)
    }

    /// Sets the words in which errors suggest a setting, such as `pass --chars`.
    #[must_use]
    pub fn wording(self, wording: fn(Hint) -> String) -> Self {
        self.with(|settings| settings.wording = wording)
    }

    /// The rest of the file at once.
    ///
    /// # Errors
    /// [`Error::Io`]; [`Error::Data`] for a line that cannot be read, or in more than one way; [`Error::NoData`] if there is no
    /// token; [`Error::Invalid`] for settings that clash, or past 1 GiB of text; or [`Error::MemoryLimit`] if the tokens, as
    /// observations, would not fit.
    pub fn all(mut self) -> Result<Tokens> {
        self.batch(false)?.ok_or(Error::NoData)
    }

    fn batch(&mut self, may_be_part: bool) -> Result<Option<Tokens>> {
        let settings = &self.settings.clone();
        settings.check()?;
        let (mut tokens, mut held) = (Tokens::new(settings.clone()), 0);
        (tokens.follows_long_line, tokens.is_first) =
            (self.progress.has_long_line, !self.progress.has_data);
        while !self.progress.is_over && (tokens.is_empty() || !may_be_part) {
            let text = self.lines(held)?;
            held += text.len();
            self.progress.take(settings, &text, &mut tokens)?;
        }
        self.progress.has_data |= !tokens.is_empty();
        self.progress.has_long_line = !tokens.is_all_single();
        match tokens {
            _ if !self.progress.has_data => Err(Error::NoData),
            tokens if settings.is_live => Ok(Some(tokens.by_step())),
            tokens if settings.id.is_some() && !may_be_part => tokens.joined().map(Some),
            tokens => Ok(Some(tokens)),
        }
        .map(|tokens| tokens.filter(|tokens| !tokens.is_empty()))
    }

    /// The next whole lines, for a batch that has `held` bytes.
    fn lines(&mut self, held: usize) -> Result<String> {
        let (Settings { limits, is_live, .. }, Progress { rest, is_over, .. }) =
            (&*self.settings, &mut self.progress);
        // A batch of the shortest lines must fit the limit.
        let block = if *is_live { LIVE_BLOCK } else { BLOCK }.min(limits.memory / 256).max(1);
        loop {
            let known = rest.len();
            if *is_live {
                let bytes = &mut [0; LIVE_BLOCK][..block];
                match self.input.read(bytes) {
                    Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                    count => rest.extend_from_slice(&bytes[..count?]),
                }
                *is_over = rest.len() == known;
            } else {
                *is_over = self.input.by_ref().take(block as u64).read_to_end(rest)? < block;
            }
            if (held + rest.len()) as u64 > MOST_BYTES {
                return Err(too_large());
            }
            let last = |end: u8| rest[known..].iter().rposition(|&byte| byte == end);
            let last = last(b'\n').or_else(|| last(b'\r'));
            if let Some(end) =
                if *is_over { Some(rest.len()) } else { last.map(|at| known + at + 1) }
            {
                let after = rest.split_off(end);
                return to_text(std::mem::replace(rest, after));
            }
        }
    }
}

impl Progress {
    fn take(&mut self, settings: &Settings, text: &str, tokens: &mut Tokens) -> Result<()> {
        let had_return = std::mem::replace(&mut self.has_return, text.ends_with('\r'));
        let text = composed(text.strip_prefix('\n').filter(|_| had_return).unwrap_or(text));
        for text in
            text.lines().flat_map(|line| line.strip_suffix('\r').unwrap_or(line).split('\r'))
        {
            self.line += 1;
            // Files that were joined end to end have a byte-order mark inside as well.
            let (number, text) = (self.line, text.trim_start_matches('\u{feff}'));
            // NCBI parts the several names of a record with a control character.
            let is_name = settings.has_names() && text.starts_with('>');
            let text = if is_name { text.split('\u{1}').next().unwrap_or(text) } else { text };
            let line = (number, text);
            if let Some(own) = control(text) {
                let reason = format!(
                    "it has the control character {own:?}; if the file is UTF-16, save it as UTF-8"
                );
                return Err(Error::Data { line: number, reason });
            }
            // A spreadsheet may announce its delimiter.
            let announced = || text.strip_prefix("sep=")?.parse().ok();
            match () {
                () if number == 1
                    && announced().is_some()
                    && announced() == settings.delimiter() => {}
                () if settings.is_table() => self.table.take(line),
                () if settings.has_names() => self.record.take(settings, line, tokens)?,
                () => self.lines.take(settings, line, tokens)?,
            }
        }
        if settings.is_table() {
            self.table.parse(settings, tokens)?;
        }
        match () {
            () if !self.is_over => Ok(()),
            () if settings.is_table() => self.table.finish(settings),
            () if settings.has_names() => self.record.finish(tokens),
            () => self.lines.finish(settings),
        }
    }
}

impl<R: Read> Iterator for Reader<R> {
    type Item = Result<Tokens>;

    fn next(&mut self) -> Option<Result<Tokens>> {
        if self.progress.is_over {
            return None;
        }
        let settings = &self.settings;
        let batch = self.batch(settings.is_live || settings.is_by_line() || settings.has_names());
        self.progress.is_over |= batch.is_err();
        batch.transpose()
    }
}
