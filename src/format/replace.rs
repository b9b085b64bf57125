//! Writing a file whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// A new file that is ready to take the place of the one at `target`.
struct Replacement {
    new: NamedTempFile<File>,
    target: PathBuf,
}

/// `None` for a device or a pipe, which is written in place.
fn prepare(path: &Path) -> io::Result<Option<Replacement>> {
    let old = match fs::metadata(path) {
        Ok(old) if old.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
        Ok(old) if !old.is_file() => return Ok(None),
        // A rename would ignore that the old file may not be written.
        Ok(old) => File::options().append(true).open(path).map(|_| Some(old))?,
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    // A link is kept, even if what it names does not exist yet. `metadata` has refused any cycle.
    let mut target = std::path::absolute(path)?;
    while let Ok(next) = fs::read_link(&target) {
        target.pop();
        target.push(next);
    }
    if target.to_string_lossy().ends_with(std::path::is_separator) {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    let folder = target.parent().unwrap_or(&target);
    let new = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    if let Some(old) = old {
        new.as_file().set_permissions(old.permissions())?;
    }
    Ok(Some(Replacement { new, target }))
}

/// Gives the error that [`replace`] would, as far as that can be known without writing.
pub(super) fn check(path: &Path) -> io::Result<()> {
    prepare(path).map(drop)
}

/// Writes a new file beside the old and renames it, so that no reader sees half of one.
pub(super) fn replace(path: &Path, text: &str) -> io::Result<()> {
    let Some(Replacement { mut new, target }) = prepare(path)? else {
        return fs::write(path, text);
    };
    new.write_all(text.as_bytes())?;
    new.as_file().sync_all()?;
    new.persist(target)?;
    Ok(())
}
