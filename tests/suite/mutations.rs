//! Damaged files get an error or a usable result, and never a panic.
#![cfg(feature = "serde")]

use hpoca::prelude::*;
use hpoca::{AnyModel, DataFormat, Machine, Split, Stored};
use proptest::prelude::*;
use proptest::sample::{Index, select};

const PIECES: &[&str] = &[
    "",
    "0",
    "1",
    "-1",
    "0.5",
    "1e-320",
    "1e308",
    "1e999",
    "18446744073709551615",
    "4294967296",
    "null",
    "NaN",
    "[]",
    "[[]]",
    "{}",
    "\"\"",
    "\"half\"",
    "\"poca\"",
    "\"hmm\"",
    "\"down\"",
    "\"zero\"",
    "\"gaussian\"",
    "\"",
    ",",
    ";",
    "?",
    " ",
    "\t",
    "\r",
    "\n",
    "\0",
    "\u{feff}",
    "é",
    "[",
    "]",
];

/// Texts with a few words swapped for awkward ones, and sometimes a byte changed or the end cut off.
fn mutated(texts: Vec<String>) -> impl Strategy<Value = Vec<u8>> {
    let swaps = prop::collection::vec((any::<Index>(), select(PIECES)), 1..3);
    let damage = prop::option::weighted(0.2, (any::<Index>(), any::<Option<u8>>()));
    (select(texts), swaps, damage).prop_map(|(text, swaps, damage)| {
        let is_word = |byte: &u8| !b"[]{},: \n".contains(byte);
        let mut words: Vec<&[u8]> =
            text.as_bytes().chunk_by(|a, b| is_word(a) && is_word(b)).collect();
        swaps.into_iter().for_each(|(at, piece)| *at.get_mut(&mut words) = piece.as_bytes());
        let mut bytes = words.concat();
        match damage {
            Some((at, Some(byte))) => *at.get_mut(&mut bytes) = byte,
            Some((at, None)) => bytes.truncate(at.index(bytes.len())),
            None => {}
        }
        bytes
    })
}

fn model_files() -> Vec<String> {
    let symbols = crate::common::alphabet("ab");
    let capped =
        Hpoca::random(1, &symbols, 0).unwrap().with_max_counter(MaxCounter::At(3)).unwrap();
    vec![
        serde_json::to_string(&capped).unwrap(),
        serde_json::to_string(&Poca::random(1, &symbols, 0).unwrap()).unwrap(),
        serde_json::to_string(
            &Hmm::uniform(Gaussian::standard(2).unwrap()).unwrap().with_finals(&[1]).unwrap(),
        )
        .unwrap(),
        serde_json::to_string(&Hmm::uniform(Poisson::standard(2).unwrap()).unwrap()).unwrap(),
    ]
}

fn exercise<E: Stored + PartialEq>(model: &Machine<E>, bytes: usize) {
    assert!(model.parameters().count() < bytes);
    assert!(Machine::from_json(&model.to_json().unwrap()).is_ok_and(|again| again == *model));
    let Ok(samples) = model.sample(4, 3, 0) else { return };
    assert!(model.score_all(&samples).unwrap().iter().all(|score| !score.log_likelihood.is_nan()));
    let history = Fit::new().iterations(4).refine(model, &samples).map(|fitted| fitted.history);
    assert!(history.unwrap_or_default().iter().all(|objective| !objective.is_nan()));
}

proptest! {
    #![proptest_config(crate::common::seeded(20_000))]

    #[test]
    fn a_mutated_model_file(bytes in mutated(model_files())) {
        match AnyModel::from_json(&String::from_utf8_lossy(&bytes)) {
            Ok(AnyModel::Categorical(model)) => exercise(&model, bytes.len()),
            Ok(AnyModel::Poisson(model)) => exercise(&model, bytes.len()),
            Ok(AnyModel::Gaussian(model)) => exercise(&model, bytes.len()),
            Ok(AnyModel::Poca(model)) => exercise(model.machine(), bytes.len()),
            Err(error) => prop_assert!((1..1000).contains(&error.to_string().len())),
        }
    }

    #[test]
    fn a_mutated_data_file(
        bytes in mutated(["a b ? a\nb b\n\nb a b\n", "1,2,3\n4,?,6\n7,8\n", "0.5\n-1e3\n?\n2\n3\n"].map(String::from).into()),
        split in select(&[Split::Whitespace, Split::Chars, Split::Delimiter(','), Split::Delimiter('\t')]),
        column in any::<bool>(),
        missing in prop::option::of(select(&["?", ""])),
    ) {
        let Ok(tokens) = DataFormat { split, column, missing: missing.map(String::from) }.read(&bytes[..]) else {
            return Ok(());
        };
        if let Ok(alphabet) = tokens.alphabet() {
            let sequences = tokens.symbols(&alphabet)?;
            prop_assert!(sequences.concat().len() <= bytes.len() + 1);
            prop_assert!(tokens.line(sequences.len() - 1, usize::MAX).is_some());
        }
        prop_assert!(tokens.numbers().unwrap_or_default().concat().iter().flatten().all(|x| x.is_finite()));
        prop_assert!(tokens.counts().is_err() || tokens.numbers().is_ok());
    }
}
