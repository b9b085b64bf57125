//! Tables, columns and records, as people save them.

use hpoca::{Csv, DataFormat, Limits, Reader, Records, Result, Split, Tokens};

fn numbers(table: Result<Csv>, column: &str) -> Result<Vec<Vec<Option<f64>>>> {
    Ok(table?.numbers(column)?.into_iter().map(|own| own.sequence).collect())
}

fn csv(text: &str) -> Result<Csv> {
    Csv::read(text.as_bytes())
}

#[test]
fn a_table_as_spreadsheets_save_it_reads_as_the_clean_one() {
    for (delimiter, text) in [
        (',', "t,x\n1,1.5\n2,\n3,-4\n"),
        (',', "\u{feff}\"t\",\"x\"\r\n\"1\",\"1.5\"\r\n\"2\",\"NA\"\r\n\"3\",\"-4\""),
        (',', "t,x\r1,1.5\r2,\r3,-4\r"),
        (',', "t,x\r\r\n1,1.5\r\r\n2,\r\r\n3,-4\r\r\n"),
        (',', "Readings of x,\n,\nt,x\n1,1.5\n\n2,\n3,-4\n,\n,\n"),
        (',', "t , x ,,\n1, \"1.5\" ,,\n2, ,,\n3,-4,,\n"),
        (',', "t,x\n1,1.5,\n2,,\n3,-4,\n"),
        (',', "note,x\n\"a, \"\"b\"\"\n\nc\",1.5\nnone,\n\"d\n\",-4\n"),
        (',', "x\n1.5\n\n-4\n\n\n"),
        (',', "x\r\n1.5\r\n\"\"\r\n-4\r\n"),
        (',', "t,x\n1,1.5\n2,-999.0\n3,-4\n"),
        (',', "y,x\n7,1.5\n2,\nNA,-4\n"),
        (',', "y,x\n7,1.5\n,\n2,-4\n"),
        (';', "sep=;\nt;x\n1;1,5\n2;\n3;-4\n"),
        (';', "x\n1,5\n\n-4\n"),
        ('\t', "t\tx\n1\t1.5\n2\t\n3\t-4\n"),
        (' ', "t    x\n1  1.5\n2   NA\n3   -4\n"),
    ] {
        let found = numbers(csv(text).map(|own| own.delimiter(delimiter).missing("-999")), "x");
        assert_eq!(found.unwrap(), [[Some(1.5), None, Some(-4.0)]], "{text:?}");
    }
    assert_eq!(numbers(csv("x\n1\n\"\"\n\n"), "x").unwrap(), [[Some(1.0), None]]);
    assert!(csv("n\n1,000\n950\n").unwrap().delimiter(';').counts("n").is_err());
}

#[test]
fn a_table_that_is_unclear_gets_its_line_and_its_cause() {
    for (delimiter, text, expected) in [
        (
            ',',
            "t;x\n1;2\n",
            "line 1: its columns seem to be separated by ';'; if they are, set the delimiter to ';'",
        ),
        (',', "title\nt,X\n1,2\n", "line 2: the header has no column \"x\"; it has \"t\", \"X\""),
        (',', "x,x\n1,2\n", "two columns are named"),
        (
            ',',
            "x\n1\n2,5\n",
            "line 3: its number of cells is 2, and that of the header 1; if a comma",
        ),
        (',', "t,x,note\n1,2,\n2,2,5,\n", "line 3: its number of cells is 4"),
        (',', "t,x\n1,2\n2\n", "line 3: its number of cells is 1"),
        (',', "t,x\n1,\"1,234\"\n", "thousands separator"),
        (';', "t;x\n1;870\n2;1.234\n", "line 3: \"1.234\" may have"),
        (';', "t;x\n1;8,5\n2;1.234\n", "thousands grouped"),
        (',', "x,note\n1,\"open\n2,\n3,\n", "line 2: it has a quote that does not close"),
        (',', "t,x\n1,2\nt,x\n", "line 3: it repeats the header"),
        (',', "t,x\n1,2\n2,3\nTotal,5\n", "line 4: from here on, the rows look like totals"),
        (',', "t,x\n1,2\n2,3\n,5\nSource: us,\n", "line 4: from here on"),
        (',', "t,x\n[s],\n1,2\n", "line 2: it looks like units"),
        (',', "t,x\n1,2\n,\n2,3\n", "line 3: the row is empty"),
        (',', "x\na,1\n", "row names"),
        (',', "t,x\n\n\"a\nb\",1\n2,#N/A\n", "line 5: column \"x\": \"#N/A\" is not a number"),
        (',', "t,x\n", "no data"),
    ] {
        let message = numbers(csv(text).map(|own| own.delimiter(delimiter)), "x");
        let message = if delimiter == ',' { numbers(csv(text), "x") } else { message };
        let message = message.unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    let given = numbers(csv("t;x\n1;2\n").map(|own| own.delimiter('\t')), "x");
    assert!(given.unwrap_err().to_string().ends_with("separated by ';'"));
}

#[test]
fn ids_part_the_rows_and_inputs_go_with_them() {
    let table = csv("site,a,b,wind\nz,1,2,0.5\ny,,,0.6\n,,,\nz,NA,4,0.7\n")
        .unwrap()
        .id("site")
        .inputs(["wind"]);
    assert_eq!(table.ids().unwrap(), ["z", "y"]);
    let sites = table.readings(&["b", "a"]).unwrap();
    let first =
        [(Some(vec![Some(2), Some(1)]), &[0.5][..]), (Some(vec![Some(4), None]), &[0.7][..])];
    assert_eq!(Vec::from_iter(sites[0].steps()), first);
    assert_eq!(Vec::from_iter(sites[1].steps()), [(None, &[0.6][..])]);
    assert_eq!(
        format!("{:?}", table.vectors(&["a", "b"]).unwrap()[0].sequence),
        "[Some([1.0, 2.0]), Some([NaN, 4.0])]"
    );
    let tokens = table.tokens(&["a", "b"]).unwrap();
    assert_eq!([tokens.line(0, 1), tokens.first_line(1)], [Some(5), Some(3)]);
    let message = table.inputs(["a"]).counts("b").unwrap_err().to_string();
    assert_eq!(message, "line 5: column \"a\" is an input, so it cannot have a gap");
}

fn reader<'t>(format: &DataFormat, text: &'t str) -> Reader<&'t [u8]> {
    format.reader(text.as_bytes(), Limits::default())
}

/// Each sequence as its first line, its id and its tokens.
fn shown(tokens: Result<Tokens>) -> Vec<String> {
    let tokens = tokens.unwrap();
    let one = |(at, own): (usize, Vec<Option<String>>)| {
        let text: String = own.iter().map(|own| own.as_deref().unwrap_or("_")).collect();
        format!("{} {} {text}", tokens.first_line(at).unwrap(), tokens.id(at).unwrap_or("-"))
    };
    tokens.parse(|token| Ok(token.to_owned())).unwrap().into_iter().enumerate().map(one).collect()
}

#[test]
fn records_keep_their_names_and_lose_the_rest() {
    let read = |records, text| reader(&DataFormat::default(), text).records(records).all();
    assert_eq!(
        shown(read(Records::Fasta, ";old\r\n>a first\r\nAC\r\nG T\r\n\r\n> b\r\nTT")),
        ["2 a ACGT", "6 b TT"]
    );
    for (text, expected) in [
        (">a\nGGAACC\n((..)) ( -1.20)\n>b\nGAC\n(.)(-0.5)\n", &["1 a ((..))", "4 b (.)"][..]),
        (">a\nGGA\nACC\n<<.\n.>\n>\n", &["1 a <<..>>"]),
        (">a\nGGA\n((.\nACC\n.)) -3\n", &["1 a ((..))"]),
        (">a\nG.C\n(.) (-1)\nAA\n..\n", &["1 a (.)", "4 - .."]),
        ("GAC\n(.)\nAA\n.. (0.00)\n", &["1 - (.)", "3 - .."]),
        ("(.) (-1)\n(A.)a\n", &["1 - (.)", "2 - (A.)a"]),
    ] {
        assert_eq!(shown(read(Records::DotBracket, text)), expected);
    }
    for (records, text, expected) in [
        (Records::Fasta, "AC\n>a\nAC\n", "line 1: \"AC\" comes before any name"),
        (Records::Fasta, ">a\n>b\nAC\n", "line 1: the record has no sequence"),
        (Records::Fasta, ">a\nAC>b\nAC\n", "has a name inside it"),
        (Records::Fasta, ">a\nGAC\n(.)\n", "dot-bracket and not FASTA"),
        (Records::DotBracket, ">a\nGAC\n(.)\n...\n", "a record has only one"),
        (Records::DotBracket, ">a\n(.) -1\n... -2\n", "a record has only one"),
        (Records::DotBracket, ">a\nGAC\n(..)\n", "3 bases, and a structure of 4"),
        (Records::DotBracket, "GAC,(.)\n", "do not pair"),
        (Records::DotBracket, "\"(.)\"\n", "neither bases nor a structure"),
        (Records::Fasta, ">a\n1 acgt acgt\n", "numbers or separators"),
        (Records::DotBracket, ">a\nGAC\n", "no structure"),
    ] {
        let message = read(records, text).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    let chars = DataFormat { split: Split::Chars, ..DataFormat::default() };
    for text in [">a\nAC\n", "# a\n>a\nAC\n", "GAC\n... (0)\n", "(.) (-1)\n", "@a\nGAC\n+\nIII\n"] {
        assert!(chars.parse(text).unwrap_err().to_string().contains("looks like"), "{text:?}");
    }
    assert_eq!(shown(chars.parse("><\n<>\n")), ["1 - ><", "2 - <>"]);
    assert_eq!(shown(reader(&chars, ">a\n").records(Records::Lines).all()), ["1 - >a"]);
}

#[test]
fn a_column_neither_shifts_nor_interleaves() {
    let column = |missing: Option<&str>| DataFormat {
        column: true,
        missing: missing.map(Into::into),
        ..Default::default()
    };
    for missing in ["", "NA"] {
        assert_eq!(shown(column(Some(missing)).parse("\n1\n\n\n2\n\n")), ["1 - _1__2"]);
    }
    assert_eq!(shown(column(None).parse("\n1 2\n\n3\n")), ["2 - 123"]);
    for (missing, text, expected) in [
        (None, "1\n\n2\n", "line 2: it is blank"),
        (Some("?"), "1 2\n\n3\n", "line 2: it is blank"),
        (None, "1 2\n3 4\n", "every line has 2 fields"),
        (None, "1\t2\n3\t\n", "every line has 2 fields"),
    ] {
        assert!(
            column(missing).parse(text).unwrap_err().to_string().contains(expected),
            "{text:?}"
        );
        assert!(reader(&column(missing), text).records(Records::Lines).all().is_ok());
    }
    assert_eq!(shown(reader(&column(None), "1 2\n3 4\n").field(1).all()), ["1 - 24"]);
    for text in ["1 2 3\n4 5\n", "1\t\t7\n2\t4\t8\n"] {
        assert!(reader(&column(None), text).field(1).all().is_err());
    }
}

/// Gives a few bytes at a time, as a pipe may.
struct Trickle<'t>(&'t [u8], usize);

impl std::io::Read for Trickle<'_> {
    fn read(&mut self, into: &mut [u8]) -> std::io::Result<usize> {
        let count = self.1.min(into.len());
        self.0.read(&mut into[..count])
    }
}

#[test]
fn a_live_table_gives_the_same_steps_however_it_arrives() {
    let text = "title\r\nid,x,note\r\né,1,\"a\r\nb\"\r\nq,,\r\né,3,\r\n";
    for size in 1..20 {
        let reader =
            DataFormat::default().reader(Trickle(text.as_bytes(), size), Limits::default());
        let steps = Vec::from_iter(reader.table(["x"], Some("id")).live().flat_map(shown));
        assert_eq!(steps, ["3 é 1", "5 q _", "6 é 3"]);
    }
}
