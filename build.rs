//! Copies the manual for rustdoc, in which a link to a page is one to its module, and a picture is part of the page.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

/// What the target of a link in a page of `folder` becomes.
fn target(link: &str, folder: &Path) -> Result<String, Box<dyn Error>> {
    let file = link.trim_start_matches("docs/");
    if let Some((page, anchor)) = file.split_once(".md").filter(|_| !link.contains("://")) {
        return Ok(format!("crate::manual::{page}{anchor}"));
    }
    if !link.ends_with(".svg") {
        return Ok(link.into());
    }
    let mut address = String::from("data:image/svg+xml,");
    for byte in fs::read(folder.join(link))? {
        match byte.is_ascii_alphanumeric() || b"=/.,:-".contains(&byte) {
            true => address.push(byte.into()),
            false => write!(address, "%{byte:02X}")?,
        }
    }
    Ok(address)
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=README.md\ncargo::rerun-if-changed=docs");
    let mut pages = vec!["README.md".into()];
    for entry in fs::read_dir("docs")? {
        pages.extend(
            Some(entry?.path()).filter(|path| path.extension().is_some_and(|own| own == "md")),
        );
    }
    for page in &pages {
        let (text, mut copy) = (fs::read_to_string(page)?, String::new());
        let mut rest = &text[..];
        while let Some((before, after)) = rest.split_once("](") {
            let end = after.find(')').unwrap_or(0);
            write!(
                copy,
                "{before}]({}",
                target(&after[..end], Path::parent(page).ok_or("no folder")?)?
            )?;
            rest = &after[end..];
        }
        fs::write(
            Path::new(&env::var("OUT_DIR")?).join(page.file_name().ok_or("no name")?),
            copy + rest,
        )?;
    }
    Ok(())
}
