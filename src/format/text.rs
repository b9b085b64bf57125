//! Text, as every file has it.

use std::borrow::Cow;
use std::io::{self, Read};

use unicode_normalization::UnicodeNormalization;

use crate::{Error, Result};

/// The most bytes of a model file, or of as much of a data file as is held at once.
pub(super) const MOST_BYTES: u64 = 1 << 30;

pub(super) fn too_large() -> Error {
    Error::invalid("the file", "it is over the limit of 1 GiB")
}

pub(super) fn to_text(bytes: Vec<u8>) -> Result<String> {
    let reason =
        "the file is not UTF-8 text (it may be UTF-16, Latin-1 or compressed); save it as UTF-8";
    Ok(String::from_utf8(bytes).map_err(|_| io::Error::new(io::ErrorKind::InvalidData, reason))?)
}

/// The one spelling of text that looks the same, such as `é` as one character or as two.
pub(super) fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.nfc().collect::<String>().into() }
}

pub(super) fn is_printable_ascii(text: &str) -> bool {
    // With no early exit, this loop is vectorised.
    text.bytes().fold(true, |all, byte| all & (b' '..=b'~').contains(&byte))
}

pub(super) fn read_text(input: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    if input.take(MOST_BYTES + 1).read_to_end(&mut bytes)? as u64 > MOST_BYTES {
        return Err(too_large());
    }
    to_text(bytes)
}
