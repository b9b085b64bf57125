//! The options that say how a data file is laid out.

use std::io::Read;
use std::num::NonZeroUsize;

use anyhow::{Result, bail};
use clap::Args;
use hpoca::{DataFormat, Hint, Limits, Reader, Records, Split};

#[derive(Args, Clone)]
pub struct Reading {
    /// Each character is a symbol
    #[arg(long, global = true)]
    pub chars: bool,
    /// Split lines at this character, not at white space; a table is split at commas by default
    #[arg(long, global = true, value_name = "CHAR", value_parser = character)]
    pub delimiter: Option<char>,
    /// The whole file is one sequence
    #[arg(long, global = true)]
    pub column: bool,
    /// The sequence is the Nth field of each line, counting from 1
    #[arg(long, global = true, value_name = "N")]
    field: Option<NonZeroUsize>,
    /// The token of a missing observation
    #[arg(long, global = true, value_name = "TOKEN", allow_hyphen_values = true)]
    missing: Option<String>,
    /// The file is a table with a header, and these columns are what is observed
    #[arg(long = "value", global = true, value_name = "NAME[,NAME]")]
    values: Vec<String>,
    /// The column that parts a table's rows into sequences
    #[arg(long, global = true, value_name = "NAME")]
    pub id: Option<String>,
    /// lines, fasta or dot-bracket [default: lines, unless the file looks like something else]
    #[arg(long = "format", global = true, value_name = "FORMAT")]
    records: Option<Records>,
}

fn character(text: &str) -> Result<char, std::char::ParseCharError> {
    if text == "\\t" { Ok('\t') } else { text.parse() }
}

fn wording(hint: Hint) -> String {
    match hint {
        Hint::Chars => "pass --chars".into(),
        Hint::Delimiter(None) => "pass --delimiter".into(),
        Hint::Delimiter(Some(own)) => format!("pass --delimiter {own:?}"),
        Hint::Column => "pass --column".into(),
        Hint::Missing => "pass it as --missing".into(),
        Hint::Blank => "pass --missing ''".into(),
        Hint::Table => "pass --value with the name of a column".into(),
        Hint::Field => "pass --field with its number".into(),
        Hint::Records(records) => format!("pass --format {records}"),
        _ => "see --help".into(),
    }
}

impl Reading {
    /// The names of the value columns. They are a row of CSV, so one that has a comma is quoted.
    pub fn values(&self) -> Vec<String> {
        let names = |list: &String| {
            let mut reader =
                csv::ReaderBuilder::new().has_headers(false).from_reader(list.as_bytes());
            let names = reader.records().next().and_then(Result::ok);
            names.map_or(vec![list.clone()], |names| names.iter().map(Into::into).collect())
        };
        self.values.iter().flat_map(names).collect()
    }

    pub fn has_records(&self) -> bool {
        self.records.is_some_and(|records| records != Records::Lines)
    }

    /// Each option, and whether it was given.
    pub fn given(&self) -> [(&'static str, bool); 8] {
        [
            ("--chars", self.chars),
            ("--delimiter", self.delimiter.is_some()),
            ("--column", self.column),
            ("--value", !self.values.is_empty()),
            ("--id", self.id.is_some()),
            ("--field", self.field.is_some()),
            ("--missing", self.missing.is_some()),
            ("--format", self.records.is_some()),
        ]
    }

    /// Refuses options that contradict each other.
    pub fn check(&self) -> Result<()> {
        let has = |name: &str| self.given().contains(&(name, true));
        let pairs = [
            ("--chars", "--delimiter"),
            ("--value", "--chars"),
            ("--value", "--field"),
            ("--value", "--format"),
            ("--id", "--column"),
        ];
        let of_records = ["--delimiter", "--column", "--field"].map(|name| ("--format", name));
        let mut all =
            pairs.into_iter().chain(of_records.into_iter().filter(|_| self.has_records()));
        match all.find(|(a, b)| has(a) && has(b)) {
            Some((a, b)) => bail!("{a} cannot be used with {b} here"),
            None if has("--id") && !has("--value") => {
                bail!("--id is a column of a table; pass --value too")
            }
            None => Ok(()),
        }
    }

    pub fn format(&self) -> DataFormat {
        let split = if self.chars { Split::Chars } else { Split::Whitespace };
        let split = self.delimiter.map_or(split, Split::Delimiter);
        DataFormat { split, column: self.column, missing: self.missing.clone() }
    }

    pub fn reader<R: Read>(&self, input: R, limits: Limits) -> Reader<R> {
        let reader = self.format().reader(input, limits).wording(wording);
        let reader = self.records.into_iter().fold(reader, Reader::records);
        let reader =
            self.field.into_iter().fold(reader, |reader, field| reader.field(field.get() - 1));
        reader.table(self.values().iter().map(String::as_str), self.id.as_deref())
    }
}
