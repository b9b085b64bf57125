//! Refusing a file of lines that starts like one of records.

use super::hint::{AS_THEY_ARE, Hint, quoted};
use super::records::{is_bases, is_comment, is_structure, without_energy};
use super::settings::Settings;
use super::split::Records;
use crate::Result;

#[derive(Debug, Default)]
pub(super) struct Start {
    /// The lines so far that are neither blank nor comments.
    lines: usize,
    /// Whether the first starts as a read of FASTQ does.
    is_read: bool,
    /// The length of the last, if it might be bases.
    bases: Option<usize>,
}

impl Start {
    #[inline]
    pub fn check(&mut self, settings: &Settings, line: usize, text: &str) -> Result<()> {
        if self.lines > 2 || is_comment(text) {
            return Ok(());
        }
        let fasta = ("if it is FASTA", Hint::Records(Records::Fasta));
        let structure = ("if each record has a structure", Hint::Records(Records::DotBracket));
        let (plain, word) =
            (("if it is a sequence like any other", AS_THEY_ARE), without_energy(text));
        let has_energy = word.len() < text.len() && word.contains('(');
        let (reason, hints) = match self.lines {
            0 if text.starts_with('>') && text.contains(char::is_alphanumeric) => {
                ("looks like the name of a record", &[fasta, structure, plain][..])
            }
            0 | 1 if is_structure(word) && (has_energy || self.bases == Some(word.len())) => {
                ("looks like the structure of a record", &[structure, plain][..])
            }
            2 if self.is_read && self.bases.is_some() && text.starts_with('+') => {
                ("looks like a line of FASTQ, which must be converted to FASTA", &[plain][..])
            }
            _ => {
                self.is_read |= self.lines == 0 && text.starts_with('@');
                self.bases = (is_bases(text) && text.len() > 2 && !text.contains([' ', '.']))
                    .then_some(text.len());
                self.lines += 1;
                return Ok(());
            }
        };
        Err(settings.refusal(line, format!("{} {reason}", quoted(text)), hints))
    }
}
