"""One replicate of a study: draw a training set, and fit every model to it."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayint._support.errors import InputError
from bayint.data.coding import encode
from bayint.data.training import Training
from bayint.fitting import Sampling, fit_tables
from bayint.models.model import Model
from bayint.studies.estimates import Comparator, Estimate
from bayint.studies.truth import Target, Truth

# Arrays with a first axis of models: the fields of Estimate, seconds and error.
Record = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Study:
    truth: Truth
    target: Target
    models: Mapping[str, Model | Comparator]
    n_train: int
    sampling: Sampling
    prob: float
    seed: int

    def run(self, replicate: int) -> tuple[int, Record]:
        """The result depends on the seed and the replicate's number alone."""
        seed = int(self._seeds(replicate)[1].generate_state(1)[0])
        training, lines = None, []
        shape = self.target.shapley.shape
        for model in self.models.values():
            began, error = time.perf_counter(), ""
            try:
                training = training or self.training(replicate)
                estimate = self._estimate(model, training, seed)
                if training.family.takes_time:  # where the baseline leaves eta's level arbitrary
                    level = np.mean(self.target.eta - estimate.eta)
                    estimate = estimate._replace(eta=estimate.eta + level)
            except InputError as refusal:  # a sample may lack a level, or any event
                estimate = Estimate(np.full((3, *shape), np.nan), np.full(shape[0], np.nan), False)
                error = str(refusal)
            if estimate.tail_prob is None:
                estimate = estimate._replace(tail_prob=np.full((shape[1], shape[1]), np.nan))
            lines.append((*estimate, time.perf_counter() - began, error))
        names = *Estimate._fields, "seconds", "error"
        return replicate, dict(zip(names, map(np.array, zip(*lines, strict=True)), strict=True))

    def training(self, replicate: int) -> Training:
        rng = np.random.default_rng(self._seeds(replicate)[0])
        return self.truth.training(self.n_train, self.target, rng)

    def _seeds(self, replicate: int) -> list[np.random.SeedSequence]:
        """For the data, and for the fits."""
        return np.random.SeedSequence(self.seed, spawn_key=(replicate,)).spawn(2)

    def _estimate(self, model: Model | Comparator, training: Training, seed: int) -> Estimate:
        rows = self.target.rows
        if isinstance(model, Comparator):
            return model.estimate(training, encode(rows, training.columns), self.prob)
        fit = fit_tables([training], model, self.sampling, seed, progress=False)
        values = fit.shapley(rows, rows, prob=self.prob)
        figures = values.summary()[["mean", "lower", "upper"]].to_numpy().T
        shapley = figures.reshape(3, *self.target.shapley.shape)
        eta = shapley[0].sum(axis=1) + values.baseline.to_numpy().mean()
        explanation = values._explanation
        tail_prob = np.diag(explanation.importance()["tail_prob"][0])
        first, second = np.triu_indices(len(tail_prob), 1)
        of_pairs = explanation.pair_figures("total")["tail_prob"]
        tail_prob[first, second] = tail_prob[second, first] = of_pairs
        return Estimate(shapley, eta, fit.diagnostics.converged, tail_prob)
