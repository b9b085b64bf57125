//! A dynamics that makes no sense, and inputs that it cannot take, get an error that names the place.

use hpoca::prelude::*;
use hpoca::{
    Annotated, Configuration, Dynamics, Ending, Error, Known, Process, Row, Starts, Steps,
    Structure,
};

/// A walk in two states, in which `twist` says what state 1 does from level 3 up.
#[derive(Debug)]
struct Walk {
    structure: Structure,
    twist: fn(Configuration, &[f64], &mut Steps),
    start: usize,
    end: f64,
}

impl Dynamics for Walk {
    fn structure(&self) -> Structure {
        self.structure.clone()
    }

    fn start(&self, _: &[f64], starts: &mut Starts) {
        starts.at(0, self.start);
    }

    fn steps(&self, from: Configuration, inputs: &[f64], steps: &mut Steps) {
        if from.state == 1 && from.counter >= 3 {
            return (self.twist)(from, inputs, steps);
        }
        steps.to(1, 1);
    }

    fn end(&self, _: Configuration, ending: &mut Ending) {
        ending.accept().times(self.end);
    }
}

fn walk(twist: fn(Configuration, &[f64], &mut Steps)) -> Walk {
    Walk { structure: Structure::new(2).moves(-4..=1).zones([3]), twist, start: 0, end: 1.0 }
}

fn sound() -> Walk {
    walk(|_, _, steps| _ = steps.to(0, -1))
}

fn build(walk: Walk) -> hpoca::Result<Process<Poisson>> {
    Process::new(walk, &[&[0.25, 0.75]], Poisson::standard(2)?)
}

#[test]
fn a_bad_step_names_its_state_and_its_zone() {
    let row = Row::Steps { state: 1, zone: 3 };
    let short = build(walk(|_, _, steps| _ = steps.to(0, 0).parameter((0, 1)))).unwrap_err();
    assert!(matches!(short, Error::RowSum { row: found, sum: 0.75 } if found == row));
    assert_eq!(
        short.to_string(),
        "the row of state 1 in the zone from level 3 sums to 0.75, not 1"
    );
    assert!(matches!(build(walk(|_, _, _| ())), Err(Error::RowSum { sum: 0.0, .. })));
    for (walk, expected) in [
        (walk(|_, _, steps| _ = steps.to(0, -4)), "below zero"),
        (walk(|_, _, steps| _ = steps.to(0, i32::MIN)), "not among the structure's"),
        (walk(|_, _, steps| _ = steps.to(2, 0)), "there is no state 2"),
        (walk(|_, _, steps| _ = steps.to(0, 0).times(f64::NAN)), "NaN"),
        (walk(|_, _, steps| _ = steps.to(0, 0).times(-1.0).times(-1.0)), "-1"),
        (walk(|_, _, steps| _ = steps.to(0, 0).over(0.0)), "divided by 0"),
        (walk(|_, _, steps| _ = steps.to(0, 0).times_exp(f64::INFINITY)), "exp(inf)"),
        (walk(|_, _, steps| _ = steps.to(0, 0).parameter((0, 2))), "no parameter[0][2]"),
        (walk(|_, _, steps| _ = steps.to(0, 0).parameter((usize::MAX, 0))), "no parameter"),
        (walk(|_, _, steps| _ = steps.reading(0, 0, 0)), "0 labels"),
        (walk(|from, _, steps| _ = steps.to(usize::from(from.counter > 9), 0)), "another zone"),
    ] {
        let error = build(walk).unwrap_err();
        assert!(
            matches!(&error, Error::Dynamics { row: found, reason } if *found == row && reason.contains(expected)),
            "{error}"
        );
    }
}

#[test]
fn a_bad_start_end_or_structure_is_refused() {
    let with = |structure| Walk { structure, ..sound() };
    for (walk, expected) in [
        (
            Walk { end: 1.5, ..sound() },
            "the end of state 0 in the zone from level 0: it weighs 1.5",
        ),
        (Walk { start: usize::MAX, ..sound() }, "a run starts at counter"),
        (Walk { start: 5, ..with(sound().structure.capacity(4)) }, "the most is 4"),
        (with(sound().structure.stops()), "sums to 2"),
        (with(sound().structure.start_rows(2)), "start_rows"),
        (with(sound().structure.moves(i32::MIN..=i32::MAX)), "the structure"),
        (with(sound().structure.zones(1..)), "the structure"),
        (with(Structure::new(0)), "at least one"),
        (with(Structure::new(usize::MAX)), "the structure"),
        (with(Structure::new(3).moves(-1..=1).zones([3])), "has 2 entries where 3 are needed"),
    ] {
        let error = build(walk).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    let rows = Process::new(sound(), &[&[0.5, 0.5], &[0.5, 0.6]], Poisson::standard(2).unwrap());
    assert!(matches!(rows, Err(Error::RowSum { row: Row::Parameters(1), .. })));
    assert!(build(Walk { start: 5, ..sound() }).unwrap().with_capacity(4).is_err());
    assert!(
        build(sound())
            .unwrap()
            .with_capacity(usize::MAX)
            .unwrap()
            .log_joint(&[1, 2])
            .unwrap()
            .is_finite()
    );
}

#[test]
fn a_row_that_sums_to_one_only_at_the_given_values_is_refused() {
    let lucky = || {
        walk(|_, _, steps| {
            steps.to(0, -1).parameter((0, 0));
            steps.to(1, 0).times(0.75);
        })
    };
    assert!(build(lucky()).unwrap_err().to_string().contains("whatever the parameters are"));
    let driven = build(Walk { structure: lucky().structure.inputs(1), ..lucky() }).unwrap();
    let fitted = Fit::new().refine(&driven, &[Annotated::new([1; 12]).with_inputs([[0.0]; 12])]);
    let Err(Error::Inputs { position: 0, reason, .. }) = fitted else { panic!("{fitted:?}") };
    assert!(matches!(*reason, Error::RowSum { row: Row::Steps { state: 1, zone: 3 }, .. }));
}

#[test]
fn a_fit_says_what_it_cannot_use() {
    let (model, data) = (build(sound()).unwrap(), [[1; 5]]);
    let frozen = Fit::new().freeze_group(hpoca::Group::Initial).refine(&model, &data);
    assert!(frozen.unwrap_err().to_string().contains("start_rows"));
    let mut path = model.viterbi(&data[0]).unwrap();
    path.counters[2] = 9;
    assert!(
        Fit::new()
            .supervised(&model, &data, [&path])
            .unwrap_err()
            .to_string()
            .ends_with("position 2")
    );
}

#[test]
fn bad_inputs_name_their_position() {
    let driven = walk(|_, inputs, steps| {
        steps.to(0, -1).times(inputs[0]);
        steps.to(1, 0).times(1.0 - inputs[0]);
    });
    let model = build(Walk { structure: driven.structure.clone().inputs(1), ..driven }).unwrap();
    let given = |rows: &[&[f64]]| Annotated::new(vec![1u64; 3]).with_inputs(rows);
    let good = given(&[&[0.5], &[0.5], &[0.5]]);
    for (rows, position, expected) in [
        (&[&[0.5][..], &[0.5]][..], 2, "no inputs"),
        (&[], 0, "no inputs"),
        (&[&[0.5], &[0.5], &[0.5], &[0.5]], 3, "has 4 entries where 3 are needed"),
        (&[&[0.5], &[0.5, 0.5], &[0.5]], 1, "has 2 entries where 1 are needed"),
        (&[&[0.5], &[0.5], &[f64::NAN]], 2, "NaN"),
        (
            &[&[0.5], &[1.5], &[0.5]],
            1,
            "state 1 in the zone from level 3: a weight is multiplied by -0.5",
        ),
    ] {
        let data = [good.clone(), given(rows)];
        for error in
            [model.score_all(&data).unwrap_err(), Fit::new().fit(&model, &data).unwrap_err()]
        {
            assert!(
                matches!(error, Error::Inputs { sequence: 1, position: found, .. } if found == position),
                "{error}"
            );
            assert!(error.to_string().contains(expected), "{error}");
        }
    }
    let mut filter = model.filter().unwrap();
    assert!(matches!(filter.push(1), Err(Error::Inputs { position: 0, .. })));
    filter.push_with(1, &[0.5], &[]).unwrap();
    assert!(matches!(filter.push_with(1, &[2.0], &[]), Err(Error::Inputs { position: 1, .. })));
    assert!(matches!(filter.forecast(2), Err(Error::Inputs { .. })));
    assert!(matches!(model.sample(3, 1, 0), Err(Error::Inputs { .. })));
    assert!(model.log_joint(&[0u64; 0]).is_err());

    // Inputs are not ignored by a model that takes none.
    assert!(matches!(build(sound()).unwrap().log_joint(&good), Err(Error::Inputs { .. })));
}

#[test]
fn what_is_known_must_name_a_position_and_a_state() {
    let model = build(sound()).unwrap();
    for (position, known, expected) in [
        (2, Known::state(0), "position 2"),
        (1, Known::state(2), "position 1: there is no state 2"),
    ] {
        let error = model.log_joint(&Annotated::new([1, 1]).at(position, known)).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}
