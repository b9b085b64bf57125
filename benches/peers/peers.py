"""Times one Python peer on one job, on one core, and prints the result as JSON.

Usage: peers.py hmmlearn|ten|dynamax|jax JOB.json, where the job has a "model" and its "data".
"""

import contextlib
import json
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

# Thread pools size themselves on import, so this comes first.
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import numpy as np

Array = Any
Model = dict[str, Any]
Result = dict[str, float]


def milliseconds(work: Callable[[], object]) -> float:
    """The least of up to five runs; slow work gets fewer."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < 4:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1000 * min(times)


def blocks(model: Model) -> list[Array]:
    """Zero-stay, zero-up, down, stay and up."""
    zero, positive = model["zero"], model["positive"]
    tables = zero["stay"], zero["up"], positive["down"], positive["stay"], positive["up"]
    return [np.array(table) for table in tables]


def as_hmm(model: Model, length: int) -> tuple[Array, Array, Array]:
    """Initial, transition and emission, with any counter unrolled into the states."""
    initial, emission = np.array(model["initial"]), np.array(model["emission"]["probabilities"])
    if model["kind"] == "hmm":
        return initial, np.array(model["transition"]), emission
    zero_stay, zero_up, down, stay, up = blocks(model)
    states, levels = len(initial), length + 1
    grid = np.zeros((levels, states, levels, states))
    grid[0, :, 0], grid[0, :, 1] = zero_stay, zero_up
    for level in range(1, levels):
        grid[level, :, level - 1] += down
        grid[level, :, level] += stay
        grid[level, :, min(level + 1, length)] += up
    transition = grid.reshape(levels * states, levels * states)
    return initial @ transition[:states], transition, np.tile(emission, (levels, 1))


def as_gaussians(emission: Model) -> tuple[str, Array, Array]:
    """The type of covariance, the means and the covariances, with a row for each state."""
    if emission["type"] == "gaussian":
        return "diag", np.c_[emission["means"]], np.c_[emission["variances"]]
    means = np.array(emission["mean_vectors"])
    if "covariances" in emission:
        return "full", means, np.array(emission["covariances"])
    return "diag", means, np.array(emission["variance_vectors"])


def as_family(model: Model, length: int) -> tuple[Callable[..., Any], dict[str, Array]]:
    """Gives what makes an empty model of this shape, and the values of its attributes."""
    from hmmlearn.hmm import GMMHMM, CategoricalHMM, GaussianHMM, PoissonHMM

    emission = model["emission"]
    if emission["type"] == "categorical":
        initial, transition, table = as_hmm(model, length)
    else:
        initial, transition = np.array(model["initial"]), np.array(model["transition"])
    values = {"startprob_": initial, "transmat_": transition}
    shape = {"n_components": len(initial), "implementation": "scaling"}
    if emission["type"] == "categorical":
        return partial(CategoricalHMM, **shape), values | {"emissionprob_": table}
    if emission["type"] == "poisson":
        return partial(PoissonHMM, **shape), values | {"lambdas_": np.c_[emission["rates"]]}
    shape["covariance_type"], means, covars = as_gaussians(emission.get("components", emission))
    if emission["type"] != "mixture":
        return partial(GaussianHMM, **shape), values | {"means_": means, "covars_": covars}
    weights = np.array(emission["weights"])
    means, covars = (own.reshape(weights.shape + own.shape[1:]) for own in (means, covars))
    values |= {"weights_": weights, "means_": means, "covars_": covars}
    return partial(GMMHMM, n_mix=weights.shape[1], **shape), values


def flattened(data: Array) -> tuple[Array, list[int]]:
    return data.reshape(len(data) * data.shape[1], -1), [data.shape[1]] * len(data)


def best_of_ten(model: Model, data: Array) -> Result:
    """The best likelihood of ten of hmmlearn's own starts, and the time of all."""
    (family, _), rows = as_family(model, data.shape[1]), flattened(data)
    start, scores = time.perf_counter(), []
    for seed in range(10):
        # A start may fail, as when a covariance collapses.
        with contextlib.suppress(ValueError):
            scores.append(family(n_iter=300, tol=1e-4, random_state=seed).fit(*rows).score(*rows))
    return {"log_likelihood": np.nanmax(scores), "em": 1000 * (time.perf_counter() - start)}


def time_hmmlearn(model: Model, data: Array) -> Result:
    (family, values), (column, lengths) = as_family(model, data.shape[1]), flattened(data)

    def fresh() -> Any:
        hmm = family(n_iter=1, init_params="")
        for name, value in values.items():
            setattr(hmm, name, value.copy())
        # A mixture runs k-means before each fit, even where it has its parameters.
        if "weights_" in values:
            hmm.n_features, hmm._init = column.shape[1], lambda *_: hmm._init_covar_priors()
        return hmm

    result = {"log_likelihood": fresh().score(column, lengths)}
    if model["kind"] == "hmm":
        result["score"] = milliseconds(lambda: fresh().score(column, lengths))
        result["viterbi"] = milliseconds(lambda: fresh().decode(column, lengths))
    return result | {"em": milliseconds(lambda: fresh().fit(column, lengths))}


def import_jax() -> Any:
    import jax

    jax.config.update("jax_enable_x64", True)
    return jax


def time_compiled(step: Callable[[], tuple[Array, object]]) -> Result:
    """Times an update that returns the log-likelihood first. Compiling it is not counted."""
    total = float(step()[0])
    ready = import_jax().block_until_ready
    return {"log_likelihood": total, "em": milliseconds(lambda: ready(step()))}


def time_dynamax(model: Model, data: Array) -> Result:
    jax = import_jax()
    from dynamax.hidden_markov_model import CategoricalHMM

    initial, transition, emission = map(jax.numpy.array, as_hmm(model, data.shape[1]))
    hmm = CategoricalHMM(len(initial), 1, emission.shape[1])
    params, props = hmm.initialize(
        initial_probs=initial, transition_matrix=transition, emission_probs=emission[:, None, :]
    )
    state = hmm.initialize_m_step_state(params, props)

    def update(params: Any, symbols: Array) -> tuple[Array, object]:
        statistics, scores = jax.vmap(lambda one: hmm.e_step(params, one, None))(symbols)
        return scores.sum(), hmm.m_step(params, props, statistics, state)

    compiled, symbols = jax.jit(update), jax.numpy.array(data[:, :, None])
    return time_compiled(lambda: compiled(params, symbols))


def time_jax(model: Model, data: Array) -> Result:
    """The same folded band as hpoca's, with the counts taken from the gradient."""
    jax = import_jax()
    jnp = jax.numpy

    def log_likelihood(params: list[Array], symbols: Array) -> Array:
        initial, emission, zero_stay, zero_up, down, stay, up = params
        column, total = jnp.tile(initial, (1, symbols.shape[1], 1)), 0.0
        for time_so_far, seen in enumerate(symbols, start=1):
            zero, positive = column[:1], column[1:]
            after = jnp.concatenate([zero @ zero_stay, zero @ zero_up, positive @ up])
            after = after.at[1:-1].add(positive @ stay).at[:-2].add(positive @ down)
            top = min(time_so_far, len(symbols) - time_so_far)
            after = jnp.concatenate([after[:top], after[top:].sum(axis=0, keepdims=True)])
            after = after * emission.T[seen]
            mass = after.sum(axis=(0, 2))
            column, total = after / mass[:, None], total + jnp.log(mass).sum()
        return total

    def update(params: list[Array], symbols: Array) -> tuple[Array, object]:
        total, gradient = jax.value_and_grad(log_likelihood)(params, symbols)
        counts = [value * slope for value, slope in zip(params, gradient, strict=True)]
        rows = counts[0], counts[1], jnp.hstack(counts[2:4]), jnp.hstack(counts[4:])
        return total, [row / row.sum(axis=-1, keepdims=True) for row in rows]

    arrays = [model["initial"], model["emission"]["probabilities"], *blocks(model)]
    params, symbols = [jnp.array(array) for array in arrays], jnp.array(data.T)
    compiled = jax.jit(update)
    return time_compiled(lambda: compiled(params, symbols))


if __name__ == "__main__":
    peers = {
        "hmmlearn": time_hmmlearn,
        "ten": best_of_ten,
        "dynamax": time_dynamax,
        "jax": time_jax,
    }
    with open(sys.argv[2], encoding="utf-8") as file:
        job = json.load(file)
    print(json.dumps(peers[sys.argv[1]](job["model"], np.array(job["data"]))))
