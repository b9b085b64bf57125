//! Long inputs that are built to fool a window.

use hpoca::nalgebra::DMatrix;
use hpoca::prelude::*;
use hpoca::rand::RngExt;
use hpoca::{Annotated, Configuration, Dynamics, Ending, Known, Process, Steps, Structure};

use super::cases::Generator;

const DOWN: Option<usize> = Some(0);
const UP: Option<usize> = Some(2);
const IDLE: Option<usize> = Some(3);

/// Queues of several moods. A state is a mood and the last event: down, stay, up, or idle at a level that is too
/// low to go down from. Each mood has a row of parameters for its events, and one for the next mood.
#[derive(Clone, Copy, Debug)]
struct Queue {
    moods: usize,
    /// The size of a move down, and of one up.
    jumps: (i32, i32),
    ends_at_zero: bool,
}

impl Dynamics for Queue {
    fn structure(&self) -> Structure {
        let (down, up) = self.jumps;
        Structure::new(4 * self.moods).moves(-down..=up).zones(1..=down as usize)
    }

    fn steps(&self, from: Configuration, _: &[f64], steps: &mut Steps) {
        let (down, up) = self.jumps;
        let first = if from.counter < down as usize {
            (3, -(from.counter.min(1) as i32))
        } else {
            (0, -down)
        };
        for mood in 0..self.moods {
            for (event, (state, change)) in [first, (1, 0), (2, up)].into_iter().enumerate() {
                let step = steps.to(4 * mood + state, change).parameter((2 * mood, event));
                step.parameter((from.state / 4 * 2 + 1, mood));
            }
        }
    }

    fn end(&self, at: Configuration, ending: &mut Ending) {
        if at.counter == 0 || !self.ends_at_zero {
            ending.accept();
        }
    }
}

pub struct Trap {
    pub name: &'static str,
    pub model: Process<Categorical>,
    pub sequence: Annotated<Vec<Option<usize>>>,
}

pub const TRAPS: usize = 10;

impl Generator {
    /// Each mood has its chances of going down and up, and of turning into the next. An event is logged as each
    /// other one with the chance `noise`.
    fn queue(&mut self, moods: &[[f64; 3]], noise: f64, queue: Queue) -> Process<Categorical> {
        let mut rows = Vec::new();
        for (mood, &[down, up, turn]) in moods.iter().enumerate() {
            let mut next = vec![0.0; moods.len()];
            next[mood] += 1.0 - turn;
            next[(mood + 1) % moods.len()] += turn;
            rows.extend([vec![down, 1.0 - down - up, up], next]);
        }
        let logged = DMatrix::from_fn(4 * moods.len(), 4, |state, symbol| {
            if state % 4 == symbol { 1.0 - 3.0 * noise } else { noise }
        });
        let emission = Categorical::new(Alphabet::chars("-.+_").unwrap(), &logged).unwrap();
        let rows: Vec<&[f64]> = rows.iter().map(Vec::as_slice).collect();
        Process::new(Queue { moods: moods.len(), ..queue }, &rows, emission).unwrap()
    }

    /// The log of a queue with these chances that starts empty.
    fn log(&mut self, down: f64, up: f64, noise: f64, length: usize) -> Vec<Option<usize>> {
        let queue = Queue { moods: 1, jumps: (1, 1), ends_at_zero: false };
        let model = self.queue(&[[down, up, 0.0]], noise, queue);
        let run = model.sample(length, 1, self.0.random()).unwrap().remove(0);
        run.observations.into_iter().map(Some).collect()
    }

    pub fn trap(&mut self, number: usize) -> Trap {
        let (noise, length) =
            (self.pick(&[1e-9, 1e-4, 0.003, 0.02]), self.0.random_range(700..1000));
        let (down, up) = (self.0.random_range(0.4..0.6), self.0.random_range(0.05..0.15));
        let jumps = if self.one_in(4) { self.pick(&[(2, 1), (3, 2), (2, 2)]) } else { (1, 1) };
        let queue = Queue { moods: 1, jumps, ends_at_zero: self.one_in(2) };
        let (calm, height) = (self.log(down, up, noise, length), self.0.random_range(55..100));
        // Before the descent, being that high has a probability under 1e-30.
        let peak = [vec![None; 3 * height], vec![DOWN; height]].concat();
        let (stable, blank, mut known) = (vec![[down, up, 0.0]], vec![None; 2 * length], None);
        let (name, moods, parts) = match number {
            0 => ("a climb hidden in a gap", stable, vec![calm.clone(), peak, calm]),
            1 => {
                let early = [vec![UP; height / 2], vec![DOWN; height / 2]].concat();
                ("a late second peak", stable, vec![early, calm.clone(), calm, peak])
            }
            2 => {
                // The arrivals turn out to have been noise, as the queue is idle for long.
                let turn = [vec![UP; height / 3], vec![IDLE; height]].concat();
                ("evidence that reverses", stable, vec![calm.clone(), turn, calm])
            }
            3 => {
                let moods = vec![[down, up, self.pick(&[1e-35, 1e-60, 1e-200])], [up, down, 1e-3]];
                let descent = vec![DOWN; 4 * height];
                ("a state that alone drifts up", moods, vec![calm, vec![None; 8 * height], descent])
            }
            4 => {
                let moods = if self.one_in(3) { vec![[0.1, 0.6, 0.0]] } else { stable };
                ("a blank sequence", moods, vec![blank])
            }
            5 => {
                let walk = self.log(0.1, 0.1, noise, 2 * length);
                (
                    "a level walk",
                    vec![[0.1, 0.1, 0.0]],
                    vec![if self.one_in(3) { blank } else { walk }],
                )
            }
            6 => (
                "an overload",
                vec![[0.15, 0.45, 0.0]],
                vec![self.log(0.15, 0.45, noise, 2 * length)],
            ),
            7 => {
                let (climb, end) =
                    (self.log(0.25, 0.35, noise, 2 * length), self.pick(&[DOWN, IDLE]));
                (
                    "an overload that ends",
                    vec![[0.25, 0.35, 0.0]],
                    vec![climb, vec![end; 4 * height]],
                )
            }
            8 => {
                let told = self.pick(&[0, 1, 2]);
                let told =
                    [Known::counter(height), Known::counters(height..), Known::counters(..2)][told]
                        .clone();
                known = Some((length + 3 * height, told));
                ("a counter that is told", stable, vec![calm.clone(), vec![None; 3 * height], calm])
            }
            _ => {
                let (down, up) = (self.0.random_range(0.1..0.45), self.0.random_range(0.1..0.45));
                let mut other = self.log(down, up, 0.1, 2 * length);
                other.iter_mut().filter(|event| **event == IDLE).for_each(|event| *event = DOWN);
                ("another queue's log", stable, vec![other])
            }
        };
        let model = self.queue(&moods, if number == 9 { 0.15 } else { noise }, queue);
        let sequence = known
            .into_iter()
            .fold(Annotated::new(parts.concat()), |sequence, (at, known)| sequence.at(at, known));
        Trap { name, model, sequence }
    }
}
