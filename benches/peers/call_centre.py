"""The call centre's fit with standard errors, in numpy and scipy.

Usage: call_centre.py JOB.json

All days are filtered at once, with one matrix exponential for each distinct rate. It prints its
result and its time as JSON.
"""

import json
import os
import sys
import time

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import expm
from scipy.optimize import minimize

Array = NDArray[np.float64]

SERVERS = 6
LENGTHS = np.arange(21)


class Centre:
    """Days of equal length, as [minute][day]. A missing wait is NaN."""

    def __init__(self, waits: Array, rush: Array) -> None:
        self.waits = waits
        self.rushes, which = np.unique(rush, return_inverse=True)
        self.which = which.reshape(rush.shape)
        self.is_shared = bool((self.which == self.which[:, :1]).all())
        self.evaluations = 0

    def cost(self, theta: Array) -> float:
        """Minus the log-likelihood."""
        self.evaluations += 1
        service, deviation = np.exp(theta[2:])
        rates = np.zeros((len(self.rushes), len(LENGTHS), len(LENGTHS)))
        rates[:, LENGTHS[:-1], LENGTHS[1:]] = np.exp(theta[0] + theta[1] * self.rushes)[:, None]
        rates[:, LENGTHS[1:], LENGTHS[:-1]] = service * np.minimum(LENGTHS[1:], SERVERS)
        rates[:, LENGTHS, LENGTHS] = -rates.sum(axis=2)
        steps = expm(rates)
        means = np.maximum(LENGTHS - (SERVERS - 1), 0) / (SERVERS * service)
        scores = (self.waits[:, :, None] - means) / deviation
        densities = np.exp(-0.5 * scores**2) / (deviation * np.sqrt(2 * np.pi))
        densities[np.isnan(self.waits)] = 1.0
        beliefs = np.zeros(densities.shape[1:])
        beliefs[:, 0] = 1.0
        totals = np.empty(self.waits.shape)
        for minute, (which, density) in enumerate(zip(self.which, densities, strict=True)):
            if self.is_shared:
                beliefs = beliefs @ steps[which[0]]
            else:
                beliefs = np.einsum("di,dij->dj", beliefs, steps[which])
            beliefs *= density
            totals[minute] = beliefs.sum(axis=1)
            beliefs /= totals[minute][:, None]
        return -float(np.log(totals).sum())

    def errors(self, theta: Array, step: float = 1e-4) -> Array:
        """From second differences, two evaluations for each entry of the triangle."""
        moves = step * np.eye(len(theta))
        centre = self.cost(theta)

        def bend(move: Array) -> float:
            return (self.cost(theta + move) + self.cost(theta - move) - 2 * centre) / step**2

        curvature = np.diag([bend(move) for move in moves])
        for a, b in zip(*np.triu_indices(len(theta), 1), strict=True):
            both = bend(moves[a] + moves[b]) - curvature[a, a] - curvature[b, b]
            curvature[a, b] = curvature[b, a] = both / 2
        errors: Array = np.sqrt(np.diag(np.linalg.inv(curvature)))
        return errors


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as file:
        job = json.load(file)
    waits, rush = (np.array(job[key], dtype=float).T for key in ("waits", "rush"))
    began = time.perf_counter()
    centre = Centre(waits, rush)
    # Of BFGS, L-BFGS-B and SLSQP, this took the fewest evaluations to get within 1e-5.
    fitted = minimize(centre.cost, np.zeros(4), method="BFGS", options={"gtol": 0.1})
    errors = centre.errors(fitted.x)
    result = {
        "milliseconds": 1e3 * (time.perf_counter() - began),
        "evaluations": centre.evaluations,
        "log_likelihood": -fitted.fun,
        "standard_errors": errors.tolist(),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
