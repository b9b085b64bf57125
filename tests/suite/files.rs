//! Model files and data files.
#![cfg(feature = "serde")]

use hpoca::prelude::*;
use hpoca::testing::{automata, models};
use hpoca::{AnyModel, DataFormat, Error, Machine, Row, Split};
use proptest::prelude::*;

const WALK: &str = r#"{ "version": 1, "kind": "hpoca", "initial": [1.0], "final": [0], "max_counter": "half",
  "zero": { "stay": [[0.4]], "up": [[0.6]] },
  "positive": { "down": [[0.4]], "stay": [[0.2]], "up": [[0.4]] },
  "emission": { "type": "categorical", "alphabet": ["a"], "probabilities": [[1.0]] } }"#;

proptest! {
    #![proptest_config(crate::common::seeded(100))]

    #[test]
    fn save_then_load_gives_the_same_bits(model in models(1..=5, 1..=4)) {
        prop_assert_eq!(&Machine::from_json(&model.to_json()?)?, &model);
        prop_assert_eq!(&serde_json::from_str::<Machine>(&serde_json::to_string(&model)?)?, &model);
    }

    #[test]
    fn an_automaton_keeps_its_bits_too(model in automata(1..=4, 1..=3)) {
        prop_assert_eq!(AnyModel::from_json(&model.to_json()?)?, AnyModel::Poca(model));
    }
}

#[test]
fn a_saved_file_replaces_the_old_and_leaves_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.json");
    let model = crate::common::queue(0.4, 0.3, 0.3, 0.1)
        .with_state_names(["out", "\"idle\"", "in"])
        .unwrap();
    std::fs::write(&path, "old").unwrap();
    model.save(&path).unwrap();
    assert_eq!(H1mm::load(&path).unwrap(), model);
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
    assert_eq!(
        Hmm::<Categorical>::load(&path).unwrap_err().to_string(),
        "kind: expected hmm, found h1mm"
    );
}

#[test]
fn a_bad_model_file_names_the_place() {
    for (good, bad, expected) in [
        ("\"version\": 1", "\"novelty\": 0, \"version\": 2", "the file has version 2"),
        ("\"final\"", "\"finals\"", "unknown field `finals`"),
        ("[[0.2]]", "[[0.1]]", "positive row 0 sums to 0.9"),
        ("[[0.2]]", "[[-0.2]]", "positive.stay[0][0] is -0.2"),
        ("[[0.2]]", "[[null]]", "positive.stay[0][0]: invalid type: null"),
        ("[[0.2]]", "[[NaN]]", "positive.stay[0][0]: expected value at line 3"),
        ("[[0.2]]", "[[0.1, 0.1]]", "positive.stay[0] has 2 entries where 1"),
        ("[[0.2]]", "[]", "positive.stay has 0 entries where 1"),
        ("[[1.0]]", "[[1.0], [1.0]]", "the emission's list of states has 2"),
        ("[\"a\"]", "[\"a\"], \"rates\": [1]", "unknown field `rates`"),
        ("\"half\"", "-1", "max_counter: expected a whole number or \"half\""),
        ("[0]", "[1]", "final: there is no state 1"),
        ("\"hpoca\"", "\"hmm\"", "transition: this kind of model needs the field"),
        (
            "\"final\": [0]",
            "\"transition\": [[1.0]]",
            "transition: the kind hpoca has no such field",
        ),
    ] {
        let text = WALK.replace(good, bad);
        let message = AnyModel::from_json(&text).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
        assert!(serde_json::from_str::<Hpoca>(&text).is_err());
    }
    let typed = AnyModel::from_json(&WALK.replace("[[1.0]]", "[[0.5]]"));
    assert!(matches!(typed, Err(Error::RowSum { row: Row::Emission(0), .. })));
    assert_eq!(
        AnyModel::from_json(&format!("\u{feff}{WALK}")).unwrap(),
        AnyModel::from_json(WALK).unwrap()
    );
}

fn format(split: Split) -> DataFormat {
    DataFormat { split, missing: Some("?".into()), ..DataFormat::default() }
}

fn read(format: &DataFormat, text: impl AsRef<[u8]>) -> hpoca::Result<Vec<Vec<Option<usize>>>> {
    let tokens = format.read(text.as_ref())?;
    tokens.check_for_training()?;
    tokens.symbols(&tokens.alphabet()?)
}

#[test]
fn files_as_people_save_them_read_as_clean_ones() {
    let expected = [vec![Some(0), Some(1), None], vec![Some(1), Some(0)]];
    for (split, text) in [
        (Split::Whitespace, "a é ?\né a\n"),
        (Split::Whitespace, "\u{feff}a\té  ? \r\n\r\n \r\n é\u{a0}a"),
        (Split::Whitespace, "a é ?\ré a\r"),
        (Split::Chars, "\u{feff}aé? \t\r\n\n  éa\r\n"),
        (Split::Delimiter(','), "a, é ,?\r\n,,\r\n\"é\",\"a\",\r\n"),
        (Split::Chars, "ae\u{301}?\néa\n"),
        (Split::Delimiter(';'), "sep=;\r\na;é;?\r\né;a\r\n"),
        (Split::Delimiter('\t'), "a\té\t?\n\t\t\né\ta\t\n"),
    ] {
        assert_eq!(read(&format(split), text).unwrap(), expected, "{text:?}");
    }
    let decomposed = Alphabet::new(["a", "e\u{301}"]).unwrap();
    assert_eq!(
        format(Split::Chars).parse("aé?\néa").unwrap().symbols(&decomposed).unwrap(),
        expected
    );
    let column = DataFormat { column: true, ..format(Split::Whitespace) };
    assert_eq!(read(&column, "a\né\n?\n\n").unwrap(), expected[..1]);
    assert_eq!(column.parse("a\n\né\n?\n").unwrap().line(0, 2), Some(3));
}

#[test]
fn an_ambiguous_data_file_gets_its_cause() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    for (split, text, expected) in [
        (Split::Whitespace, b"abab\nbaba\n".to_vec(), "`Split::Chars`"),
        (Split::Whitespace, b"a\nb\na\n".to_vec(), "set `column`"),
        (Split::Whitespace, b"a,b\nb,a\n".to_vec(), "set the delimiter"),
        (Split::Whitespace, b"a b\nb, a\n".to_vec(), "line 2: \"b,\" has a comma"),
        (Split::Delimiter(','), b"a,b\nb,,a\n".to_vec(), "line 2: position 1 is empty"),
        (Split::Whitespace, utf16("\u{feff}a b\n"), "UTF-16"),
        (Split::Chars, utf16("ab\n"), "UTF-16"),
        (Split::Whitespace, b"\n \n".to_vec(), "no data"),
    ] {
        let message = read(&format(split), text).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn symbols_are_written_only_so_that_they_read_back() {
    assert_eq!(format(Split::Delimiter(',')).join(&["a b", "c"]).unwrap(), "a b,c");
    assert!(format(Split::Whitespace).join(&["a b", "c"]).is_err());
    assert!(format(Split::Chars).join(&["ab"]).is_err());
}

#[test]
fn batches_of_any_size_hold_the_lines_of_the_whole_file() {
    let (format, alphabet) = (format(Split::Whitespace), Alphabet::chars("aé").unwrap());
    let text = "\u{feff}a é\r\n\r\né ?\ra\n\né\r\n".repeat(40) + "a";
    let lines = |tokens: hpoca::Tokens| {
        let sequences = (0..).zip(tokens.symbols(&alphabet).unwrap());
        sequences.map(|(index, symbols)| (tokens.line(index, 0), symbols)).collect::<Vec<_>>()
    };
    let whole = lines(format.parse(&text).unwrap());
    for memory in (1..40).map(|block| 1024 + 256 * block) {
        let reader =
            || format.reader(text.as_bytes(), hpoca::Limits { memory, ..Default::default() });
        assert_eq!(reader().flat_map(|batch| lines(batch.unwrap())).collect::<Vec<_>>(), whole);
        assert!(matches!(reader().all(), Err(Error::MemoryLimit { .. })));
    }
}

#[cfg(unix)]
#[test]
fn a_link_is_kept_even_if_it_dangles() {
    let (folder, model) = (tempfile::tempdir().unwrap(), crate::common::queue(0.4, 0.3, 0.3, 0.1));
    let link = folder.path().join("latest.json");
    std::os::unix::fs::symlink("model.json", &link).unwrap();
    for _ in 0..2 {
        model.save(&link).unwrap();
        assert!(link.is_symlink());
        assert_eq!(H1mm::load(folder.path().join("model.json")).unwrap(), model);
    }
}
