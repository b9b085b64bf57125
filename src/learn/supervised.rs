//! Counts where the paths are known. The paths are gone through once, however many models are tried on them.

use super::counts::Counts;
use super::emitted::Emitted;
use crate::emission::{Observed, given};
use crate::infer::check::check_stateless;
use crate::infer::observations::Emitting;
use crate::infer::source::{Outline, Source};
use crate::model::{Part, Silent, Taken, Walker, parts};
use crate::scalar::sum;
use crate::{Emission, Error, Path, Process, Result, Scalar, Scaled};

/// The most kinds of part that are told apart by a table.
const MOST_KINDS: f64 = 1e7;

/// A part of a run, with the summed weight of all that the model cannot tell from it.
struct Tallied<'a> {
    taken: Taken,
    inputs: &'a [f64],
    weight: f64,
    /// The first path that has it, and where.
    origin: (usize, Part),
}

/// The parts of all runs.
struct Parts<'a> {
    list: Vec<Tallied<'a>>,
    /// For each kind, one more than its index in the list. Empty if every part is of its own kind.
    places: Vec<u32>,
}

/// The observations of one emitter, each with its weight and its path.
type Seen<T> = (Observed<T>, Vec<f64>, Vec<usize>);

/// What some paths did.
pub(super) struct Census<'a, E: Emission> {
    sizes: Vec<(usize, f64)>,
    parts: Parts<'a>,
    /// The weight of each entry of the emission's table, and the first path that has it.
    table: Vec<(f64, usize)>,
    /// Where the emission has densities instead.
    pub seen: Vec<Seen<E::Observation>>,
}

impl<'a> Parts<'a> {
    fn new(model: &Silent) -> Self {
        let (structure, zones) = (model.structure(), model.rules.zones.len());
        let each =
            [structure.states, structure.rise() + structure.fall() + 1, model.layout().labels + 1];
        let kinds = (each.iter().map(|&own| own as f64).product::<f64>() + 2.0)
            * (zones * structure.states) as f64;
        let are_alike =
            structure.inputs == 0 && !structure.reads_counter() && structure.jump.is_none();
        Parts {
            list: Vec::new(),
            places: vec![0; if are_alike && kinds <= MOST_KINDS { kinds as usize } else { 0 }],
        }
    }

    /// Adds those of a path. `symbols` has what each step reads, if the steps read anything.
    fn add(
        &mut self,
        model: &Silent,
        (id, path, weight): (usize, &Path, f64),
        outline: Outline<'a>,
        symbols: &[Option<usize>],
    ) {
        let (structure, rules) = (model.structure(), &model.rules);
        let (states, fall, labels) =
            (structure.states, structure.fall(), model.layout().labels + 1);
        let (changes, sources) = (structure.rise() + fall + 1, rules.zones.len() * states);
        let source = |at: crate::Configuration| rules.zone(at.counter) * states + at.state;
        let kind = |taken: Taken| match taken {
            Taken::Nothing => None,
            Taken::Start(at) => (at.counter == 0).then_some(at.state),
            Taken::End(at) => Some(sources + source(at)),
            Taken::Step { from, to, symbol } => {
                let change = to
                    .counter
                    .checked_add(fall)?
                    .checked_sub(from.counter)
                    .filter(|&own| own < changes)?;
                let reading = symbol.map_or(0, |symbol| symbol + 1);
                Some(
                    2 * sources
                        + ((source(from) * changes + change) * states + to.state) * labels
                        + reading,
                )
            }
        };
        let symbol = |position: usize| symbols.get(position).copied().flatten();
        let _ = parts(model, path, outline.known, symbol, |part, taken| {
            match kind(taken).and_then(|kind| self.places.get_mut(kind)) {
                Some(&mut place) if place > 0 => self.list[place as usize - 1].weight += weight,
                place => {
                    place.into_iter().for_each(|place| *place = self.list.len() as u32 + 1);
                    let inputs = outline.inputs.get(part.position()).map_or(&[][..], Vec::as_slice);
                    self.list.push(Tallied { taken, inputs, weight, origin: (id, part) });
                }
            }
            Ok(())
        });
    }

    /// Adds each parameter's uses, and gives the summed log-probability; or else the first part that has no weight.
    fn weigh(&self, model: &Silent, uses: &mut [f64]) -> Result<Result<f64, (usize, Part)>> {
        let (mut walker, mut log_joint) = (Walker::new(model), 0.0);
        for &Tallied { taken, inputs, weight, origin } in &self.list {
            let (terms, taken) = walker
                .terms((origin.1, taken), inputs)
                .map_err(|error| error.counted_from(origin.0))?;
            // Several terms share a step under a missing symbol, or at the capacity.
            let weight_of = |term| terms.weight(term, |index| model.chain[index].to_scaled());
            let total = sum(taken.iter().map(weight_of));
            if total == Scaled::ZERO {
                return Ok(Err(origin));
            }
            log_joint += weight * total.ln();
            for term in taken {
                let share = weight * (weight_of(term) / total).value();
                terms
                    .parameters(term)
                    .for_each(|(index, power)| uses[index] += share * f64::from(power));
            }
        }
        Ok(Ok(log_joint))
    }
}

impl<'a, E: Emission> Census<'a, E> {
    /// It serves any model with this one's dynamics.
    pub fn new(
        model: &Process<E>,
        sequences: &'a dyn Source<E>,
        paths: &[&Path],
        weights: &[f64],
    ) -> Result<Self> {
        if !model.named.is_empty() || model.structure().is_continuous {
            let reason =
                "with named parameters or continuous time, say what is `Known` and call `fit`";
            return Err(Error::invalid("supervised", reason));
        }
        let (layout, walker) = (model.layout(), Walker::new(model));
        let mut census = Census {
            sizes: Vec::with_capacity(paths.len()),
            parts: Parts::new(model),
            table: vec![(0.0, usize::MAX); layout.emitters * layout.symbols],
            seen: vec![
                Default::default();
                if layout.has_densities() { layout.emitters } else { 0 }
            ],
        };
        let (mut items, mut symbols) = (Vec::new(), Vec::new());
        for (id, (path, &weight)) in paths.iter().zip(weights).enumerate() {
            let outline = sequences.outline(id);
            census.sizes.push((outline.length, weight));
            if weight == 0.0 {
                continue;
            }
            walker.check(format_args!("path {id}"), path, outline.length)?;
            check_stateless(model, id, outline.length)?;
            if model.is_stateless(outline.length) {
                continue;
            }
            sequences.copy(id, 0..outline.length, &mut items);
            symbols.clear();
            symbols.extend(
                items.iter().filter(|_| layout.labels > 0).map(|item| E::symbol(item.as_ref()?)),
            );
            census.parts.add(model, (id, path, weight), outline, &symbols);
            for (position, item) in items.drain(..).enumerate() {
                let (Some(value), emitter) = (item, model.rules.emitter(path.at(position))) else {
                    continue;
                };
                if let Some((observed, weights, ids)) = census.seen.get_mut(emitter) {
                    observed.push(
                        &model.emission,
                        value,
                        outline.inputs.get(position).map_or(&[], Vec::as_slice),
                    );
                    weights.push(weight);
                    ids.push(id);
                } else if let Some(symbol) = E::symbol(&value).filter(|_| layout.symbols > 0) {
                    let (all, first) = &mut census.table[emitter * layout.symbols + symbol];
                    (*all, *first) = (*all + weight, id.min(*first));
                }
            }
        }
        Ok(census)
    }

    /// How often the paths use each of a model's parameters.
    pub fn counts(&self, model: &Process<E>) -> Result<Counts<E>> {
        let (mut counts, mut uses) =
            (Counts::zero(model, &self.sizes), vec![0.0; model.chain.len()]);
        let chain = self.parts.weigh(model, &mut uses)?;
        // The first path that cannot emit its observations.
        let mut mute = usize::MAX;
        let mut emit = |weight: f64, ln: f64, id: usize| {
            counts.log_joint += weight * ln;
            mute = if ln == f64::NEG_INFINITY { mute.min(id) } else { mute };
        };
        for (&(weight, id), entry) in self.table.iter().zip(model.emission.table()) {
            uses.push(weight);
            emit(weight, if weight > 0.0 { f64::ln(*entry) } else { 0.0 }, id);
        }
        for (emitter, (observed, weights, ids)) in self.seen.iter().enumerate() {
            for (at, value) in observed.values.iter().enumerate() {
                emit(
                    weights[at],
                    given(&model.emission, observed.inputs(at))?.log_density(emitter, value),
                    ids[at],
                );
            }
            let own = vec![(emitter, weights.clone())];
            counts.emitted[emitter] =
                Emitted::of(model, &Emitting::new(&model.emission, observed), own)?.remove(0);
        }
        let (id, cause) = match chain {
            Err((id, part)) if id <= mute => (id, part.to_string()),
            Ok(log_joint) if mute == usize::MAX => {
                counts.log_joint += log_joint;
                return Ok(Counts {
                    values: uses.iter().map(Scalar::to_scaled).collect(),
                    ..counts
                });
            }
            _ => (mute, "it cannot emit the observations".into()),
        };
        Err(Error::invalid(
            format!("path {id}"),
            format!("it is not an accepted run that the model allows: {cause}"),
        ))
    }
}
