//! Names stay text in pictures.
#![cfg(feature = "pictures")]

use hpoca::prelude::*;

const NAMES: [&str; 3] =
    ["</text><script>alert('&amp;')</script>", "\"]; x -> y [label=\"\\N\\", "a\n\0é"];

fn hostile() -> Poca {
    let [markup, quotes, control] = NAMES;
    Poca::builder()
        .always(markup, quotes, Move::Up, quotes, 1.0)
        .rule(quotes, When::Positive, markup, Move::Stay, control, 1.0)
        .rule(control, When::Positive, control, Move::Down, markup, 1.0)
        .build()
        .unwrap()
}

#[test]
fn an_svg_is_well_formed_and_holds_each_name_as_text() {
    let svg = hostile().counter_svg(&[0, 1, 2]).unwrap();
    let document = roxmltree::Document::parse(&svg).unwrap();
    assert!(!document.descendants().any(|node| node.has_tag_name("script")));
    for name in [NAMES[0], NAMES[1], "a\\n\\u{0}é"] {
        let texts = document
            .descendants()
            .filter(|node| node.is_text() && node.text().unwrap().trim() == name);
        assert_eq!(texts.count(), 2, "{name} is a state and a symbol");
    }
}

#[test]
fn an_svg_of_any_length_stays_small() {
    let model = crate::common::queue(0.35, 0.35, 0.3, 0.2);
    for length in [0, 1, 3000] {
        let svg = model.counter_svg(&model.sample(length, 1, 0).unwrap()[0]).unwrap();
        assert!(roxmltree::Document::parse(&svg).is_ok() && svg.len() < 3_000_000);
    }
}

#[test]
fn no_name_breaks_out_of_a_dot_label() {
    let dot = hostile().to_dot(0.0);
    let unescaped = dot.replace("\\\\", "").replace("\\\"", "");
    let code: String = unescaped.split('"').step_by(2).collect();
    assert_eq!(code.matches("->").count(), 5);
    assert!(!code.contains(['<', '\\', '&']) && !dot.contains('\0'));
    assert!(dot.contains("alert('&amp;amp;')") && !unescaped.contains("\\N"));
}
