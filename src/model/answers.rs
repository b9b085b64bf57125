//! A model's answers for many rows of inputs at once. The dynamics is asked as seldom as it can be, and each formula
//! is computed for all rows together.

use super::process::Process;
use super::rules::{Question, Rules};
use super::terms::Terms;
use crate::formula::{Place, Points, Pull, Slopes, Valued};
use crate::{Error, Formula, Result};

/// Is shown a question, the number of a row and the answer. It may put a pull on each term, if slopes are wanted.
pub(crate) type Reader<'a> = &'a mut dyn FnMut(Question, usize, &Terms, &mut [Pull]);

/// An error, and the number of the row that it was found at.
pub(crate) type Fault = (usize, Error);

/// The answers that a reader needs.
pub(crate) enum Wanted<'s> {
    All,
    Steps,
    /// The starts and the ends.
    Ends,
    /// Those with an entry of a row of parameters.
    Entries,
    /// Those with a formula. The pulls on their terms go to these slopes.
    Slopes(&'s mut Slopes),
}

/// One formula at one place, with the pull on it at each of its points.
struct Slot {
    formula: Formula,
    place: Place,
    valued: Valued,
    pulls: Vec<Pull>,
}

/// Some rows that the dynamics cannot tell apart, as only formulas read their differences.
struct Batch<'r> {
    /// The number of the first.
    first: usize,
    points: Points<'r>,
    slots: Vec<Slot>,
}

impl Batch<'_> {
    /// The index of the slot of a formula that answers a question.
    fn slot(
        &mut self,
        rules: &Rules,
        question: Question,
        formula: &Formula,
    ) -> Result<usize, Fault> {
        let (state, counter) = question.place();
        let place = (
            state * usize::from(formula.state_counts().next().is_some()),
            counter * usize::from(formula.reads_counter()),
        );
        let is_it = |slot: &Slot| slot.place == place && slot.formula == *formula;
        if let Some(known) = self.slots.iter().position(is_it) {
            return Ok(known);
        }
        let valued = formula.at(&Points { places: &[place], ..self.points });
        for (row, &value) in valued.value.cells.iter().enumerate() {
            rules
                .check_factor(question, formula, value)
                .map_err(|error| (self.first + row, error))?;
        }
        let count = if self.points.has_slopes { valued.value.cells.len() } else { 0 };
        let (formula, pulls) = (formula.clone(), vec![Pull::default(); count]);
        self.slots.push(Slot { formula, place, valued, pulls });
        Ok(self.slots.len() - 1)
    }
}

impl<E: ?Sized> Process<E> {
    /// The weight of an end that the model decides, and not its dynamics. Gives whether it is such an end.
    fn overrules(&self, question: Question, terms: &mut Terms) -> bool {
        match question {
            Question::End(_) if self.ignores_ends => terms.set_to_one(),
            Question::End(at) if !self.finals[at.state] => terms.clear(),
            _ => return false,
        }
        true
    }

    /// The model's answer, before its formulas have values.
    fn ask(&self, question: Question, inputs: &[f64], terms: &mut Terms) -> Result<()> {
        if self.overrules(question, terms) {
            Ok(())
        } else {
            self.rules.ask(question, inputs, terms)
        }
    }

    /// The model's checked answer for one row of inputs.
    pub(crate) fn answer(
        &self,
        question: Question,
        inputs: &[f64],
        terms: &mut Terms,
    ) -> Result<()> {
        if self.overrules(question, terms) {
            return Ok(());
        }
        self.rules.answer(question, inputs, self.point(), terms)
    }

    /// Shows `read` the checked answer to each question for each row.
    pub(crate) fn answers(
        &self,
        questions: &[Question],
        rows: &[Vec<f64>],
        wanted: &mut Wanted,
        read: Reader,
    ) -> Result<(), Fault> {
        let size = if self.rules.structure.given > 0 { 1 } else { rows.len().max(1) };
        let (terms, has_slopes) = (&mut Terms::default(), matches!(wanted, Wanted::Slopes(_)));
        for (first, rows) in (0..).step_by(size).zip(rows.chunks(size)) {
            let points = Points { named: &self.named, rows, places: &[], has_slopes };
            let mut batch = Batch { first, points, slots: Vec::new() };
            for &question in questions {
                let is_step = matches!(question, Question::Steps(_));
                if matches!((&wanted, is_step), (Wanted::Steps, false) | (Wanted::Ends, true)) {
                    continue;
                }
                self.ask(question, &rows[0], terms).map_err(|error| (first, error))?;
                let is_wanted = match wanted {
                    Wanted::All | Wanted::Steps | Wanted::Ends => true,
                    Wanted::Entries => terms.has_entries(),
                    Wanted::Slopes(_) => !terms.formulas.is_empty(),
                };
                if is_wanted {
                    self.answer_all(question, terms, &mut batch, read)?;
                }
            }
            for Slot { valued, pulls, .. } in batch.slots {
                if let Wanted::Slopes(slopes) = wanted {
                    let Valued { value, .. } = &valued;
                    slopes.add(&valued, value.shape, |at| (pulls[at], value.cells[at]));
                }
            }
        }
        Ok(())
    }

    fn answer_all(
        &self,
        question: Question,
        terms: &mut Terms,
        batch: &mut Batch,
        read: Reader,
    ) -> Result<(), Fault> {
        let slots = terms.formulas.iter().map(|formula| batch.slot(&self.rules, question, formula));
        let slots = slots.collect::<Result<Vec<usize>, _>>()?;
        let count = if batch.points.has_slopes { terms.list.len() } else { 0 };
        let mut pulls = vec![Pull::default(); count];
        for (row, number) in (batch.first..).enumerate().take(batch.points.rows.len()) {
            terms.values.clear();
            terms.values.extend(slots.iter().map(|&at| batch.slots[at].valued.value.get(row, 0)));
            // Slopes are of weights that have been checked.
            if !batch.points.has_slopes {
                self.rules.check_sum(question, self.point(), terms).map_err(|e| (number, e))?;
            }
            read(question, number, terms, &mut pulls);
            for (term, pull) in terms.list.iter().zip(&mut pulls) {
                for formula in terms.formulas_of(term) {
                    let Slot { valued, pulls, .. } = &mut batch.slots[slots[formula]];
                    pulls[valued.value.shape.index(row, 0)] += *pull;
                }
                *pull = Pull::default();
            }
        }
        Ok(())
    }
}
