"""One likelihood of the rotavirus model, exactly in numpy and by pypomp's particle filter.

Usage: rotavirus.py JOB.json, where the job has the "cases", the "values" of the parameters, and the
"seconds" that the particle filter may take.

It prints a number on each line: numpy's time and score; then the filter's time, its particles, and the
mean and the deviation of its scores.
"""

import json
import os
import sys
import time
from typing import Any

# Thread pools size themselves on import, so this comes first.
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pypomp
from numpy.typing import NDArray
from pypomp.types import CovarDict, ObservationDict, ParamDict, RNGKey, StateDict
from scipy.special import gammaln
from scipy.stats import binom

Array = NDArray[np.float64]

REPORTED = 0.043
# A level matters if its density of a week's report is within this many nats of the highest.
DEPTH = 30.0
ROWS = 64
REPEATS = 40


def seasons(values: list[float], weeks: int) -> tuple[Array, Array]:
    """Each week's cases from outside, and those for each case of the week before."""
    angles = 2 * np.pi * np.arange(1, weeks + 1) / 52
    terms = np.stack([np.ones(weeks), np.sin(angles), np.cos(angles)], axis=1)
    return np.exp(terms @ values[:3]), np.exp(terms @ values[3:6])


def exact(cases: list[int], values: list[float]) -> float:
    (outside, each), size = seasons(values, len(cases)), np.exp(-values[6])
    every = np.arange(int(3 * (max(cases) + DEPTH) / REPORTED), dtype=np.float64)
    ways = gammaln(every + size) - gammaln(size) - gammaln(every + 1)
    windows = {}
    for count in set(cases):
        densities = binom.logpmf(count, every, REPORTED)
        matters = np.flatnonzero(densities > densities.max() - DEPTH)
        window = slice(matters[0], matters[-1] + 1)
        windows[count] = window, np.exp(densities[window])

    window, seen = windows[cases[0]]
    column, score = seen / seen.sum(), 0.0
    for week, count in enumerate(cases[1:], 1):
        means = outside[week] + each[week] * every[window]
        window, seen = windows[count]
        sources = np.stack(
            [-np.log1p(size / means), -size * np.log1p(means / size), np.ones_like(means)], axis=1
        )
        targets = np.stack([every[window], np.ones_like(seen), ways[window]])
        landed = np.zeros_like(seen)
        # A few rows at a time stay in the cache.
        for first in range(0, len(means), ROWS):
            block = sources[first : first + ROWS] @ targets
            landed += column[first : first + ROWS] @ np.exp(block, out=block)
        column = landed * seen
        score += np.log(column.sum())
        column /= column.sum()
    return score


def particle_model(cases: list[int], values: list[float]) -> Any:
    (outside, each), first = seasons(values, len(cases)), cases[0]

    def start(theta_: ParamDict, key: RNGKey, covars: CovarDict, t0: float) -> Any:
        mean = (first + 1) * (1 - REPORTED) / REPORTED
        return {"X": first + pypomp.random.fast_nbinomial(key, first + 1.0, mu=mean)}

    def step(
        state: StateDict, theta: ParamDict, key: RNGKey, covars: CovarDict, t: float, dt: float
    ) -> Any:
        mean = covars["outside"] + covars["each"] * state["X"]
        return {"X": pypomp.random.fast_nbinomial(key, theta["size"], mu=mean)}

    def density(
        seen: ObservationDict, state: StateDict, theta: ParamDict, covars: CovarDict, t: float
    ) -> Any:
        ln = jax.scipy.stats.binom.logpmf(seen["cases"], state["X"], REPORTED)
        return jnp.where(state["X"] >= seen["cases"], ln, -100.0)

    times = np.arange(len(cases), dtype=np.float64)
    # A step reads the covariates of the time that it leaves.
    covariates = {"outside": np.roll(outside, -1), "each": np.roll(each, -1)}
    return pypomp.Pomp(
        ys=pd.DataFrame({"cases": cases[1:]}, index=times[1:], dtype=np.float64),
        theta=pypomp.PompParameters({"size": float(np.exp(-values[6]))}),
        statenames=["X"],
        t0=0.0,
        rinit=start,
        rproc=step,
        dmeas=density,
        nstep=1,
        covars=pd.DataFrame(covariates, index=times),
    )


def filtered(model: Any, particles: int, seed: int) -> tuple[float, float]:
    """The time and the score of one filter."""
    began = time.perf_counter()
    model.pfilter(J=particles, key=jax.random.key(seed))
    score = float(np.asarray(model.results_history[-1].logLiks).item())
    return time.perf_counter() - began, score


def main() -> None:
    with open(sys.argv[1]) as file:
        job = json.load(file)
    times = []
    for _ in range(2):
        began = time.perf_counter()
        score = exact(job["cases"], job["values"])
        times.append(time.perf_counter() - began)

    # The first filter of each size compiles it, and is not timed.
    model, particles = particle_model(job["cases"], job["values"]), 1000
    for _ in range(2):
        seconds = min(filtered(model, particles, seed)[0] for seed in range(4))
        particles = max(10, round(particles * job["seconds"] / seconds))
    runs = np.array([filtered(model, particles, seed) for seed in range(REPEATS + 1)][1:])
    found = [np.median(runs[:, 0]), particles, runs[:, 1].mean(), runs[:, 1].std(ddof=1)]
    print(min(times), score, *found, sep="\n")


if __name__ == "__main__":
    main()
