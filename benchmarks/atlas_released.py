"""Fits for atlas_peers.py, with the bayint in the given folder. Pickles go in and out."""

import pickle
import sys
import warnings
from pathlib import Path

import bayint


def estimate(table, rows, prob, settings):
    fit = bayint.fit(table, "y", chains=1, seed=0, progress=False, **settings)
    values = fit.shapley(rows, rows, prob=prob)
    shapley = values.summary()[["mean", "lower", "upper"]].to_numpy().T.reshape(3, *rows.shape)
    eta = shapley[0].sum(axis=1) + values.baseline.to_numpy().mean()
    return shapley, eta, fit.diagnostics.converged


if __name__ == "__main__":
    if not Path(bayint.__file__).is_relative_to(sys.argv[1]):
        sys.exit(f"{sys.argv[1]} holds no bayint; the one found is {bayint.__file__}.")
    warnings.simplefilter("ignore")  # the study counts the fits that did not converge
    while sys.stdin.buffer.peek(1):
        task = pickle.load(sys.stdin.buffer)
        try:
            answer = estimate(*task)
        except ValueError as refusal:
            answer = str(refusal)
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()
