"""Each training row as the fit would predict it without that row, by importance sampling.

Leaving a row out weights each draw by 1 / its likelihood of that row. Most rows barely change the
weights, so a few hundred draws serve. The others get more draws, with Pareto smoothing (Vehtari,
Gelman and Gabry 2017, Statistics and Computing 27).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from bayint._support.arrays import Bools, Floats
from bayint._support.intervals import draw_blocks
from bayint._support.parallel import in_threads, single_threaded_blas
from bayint.checks.groups import Scores, ScoresOfUnits
from bayint.checks.left_out_units import WithoutUnits
from bayint.data.training import Training
from bayint.families.family import even_shares
from bayint.posterior.posterior import Posterior, family_parameters, with_person_time

LARGEST_PARETO_K = 0.7  # beyond it, a row's weights rest on too few draws
# Every row gets about so many rows times draws. The more rows, the less each one's error matters.
_CELLS, _LEAST_DRAWS, _MOST_DRAWS = 1_500_000, 48, 500
_UNIT_DRAWS = 128  # with clusters, whose intercepts they integrate over
_DRAWS_PER_SD, _REACH = 30, 4.5  # more if those are large beside the noise; and over so many sds
_UNEVEN = 0.6  # the sd of a row's log weights, from which they are smoothed
_UNUSABLE = 1.5  # and from which they cannot be trusted unsmoothed
_MOST_SMOOTHED, _MOST_SMOOTHED_DRAWS = 60, 4000
_LEAST_SMOOTHED_DRAWS = 50  # with fewer, there is no tail to fit


class _Figures(NamedTuple):
    """Of shape (rows,)."""

    elpd: Floats
    expected: Floats
    prediction: Floats
    drawn: Floats
    influence: Floats
    pareto_k: Floats
    uncertainty: Floats


@dataclass(frozen=True, eq=False)
class LeftOut:
    """Every array has a value for each training row."""

    training: Training
    elpd: Floats  # the log density of its outcome, when it is left out
    expected: Floats  # its expected outcome, when it is left out
    # The same, but for a time to event its hazard ratio: its expected events depend on its time.
    prediction: Floats
    drawn: Floats  # one draw of that
    # The sd of its log-likelihood over the draws. To first order, that is the most posterior sds
    # by which leaving it out moves any estimate.
    influence: Floats
    pareto_k: Floats  # NaN where the weights needed no smoothing
    uncertainty: Floats  # the posterior variance of its expected outcome, when it is not left out
    variance: Floats  # of its outcome, by the family
    # Of a time to event with clusters: their sd, and the factor of each row's own.
    cluster_sd: float = 0.0
    frailty: Floats | float = 1.0

    @classmethod
    def of_causes(cls, posterior: Posterior) -> list["LeftOut"]:
        """Of the outcome, and then of any competing causes, whose posteriors are independent."""
        training = posterior.own_rows("A check needs them: fit the table again")
        pairs = zip(posterior.causes, (training, *training.competing()), strict=True)
        return [cls._of(cause.as_sampled(), table) for cause, table in pairs]

    @classmethod
    def _of(cls, posterior: Posterior, training: Training) -> "LeftOut":
        n_rows = len(training.y)
        if training.units:
            return cls._of_units(posterior, training)
        count = int(np.clip(_CELLS // n_rows, _LEAST_DRAWS, _MOST_DRAWS))
        at = _under_draws(posterior, training, count)

        def of_block(rows: slice) -> _Figures:
            return _weighted(*at(rows), rows.start)

        figures = np.hstack(list(in_threads(of_block, draw_blocks(n_rows, count))))
        influence = _Figures(*figures).influence
        uneven = np.argsort(-influence)[: min(_MOST_SMOOTHED, np.sum(influence > _UNEVEN))]
        if uneven.size and posterior.coef.shape[1] >= _LEAST_SMOOTHED_DRAWS:
            with single_threaded_blas():
                many = _under_draws(posterior, training, _MOST_SMOOTHED_DRAWS)
                figures[:, uneven] = _weighted(*many(uneven), 0, smoothed=True)
        found = _Figures(*figures)
        return cls(training, *found, _family_variance(posterior, found.expected))

    @classmethod
    def _of_units(cls, posterior: Posterior, training: Training) -> "LeftOut":
        """Whole clusters or PSUs are left out, so a row is predicted for a new cluster."""
        with single_threaded_blas():
            shift, slope = WithoutUnits.of(posterior)
        sd, n_rows = float(np.median(posterior.cluster_sd)), len(shift)
        fine = round(_DRAWS_PER_SD * float(np.median(posterior.relative_cluster_sd)))
        count = min(max(_UNIT_DRAWS, fine) if sd else _LEAST_DRAWS, posterior.coef.shape[1])
        # Each draw gets an intercept from an even grid, which has no gaps in the tails.
        scores = (2 * even_shares(count) - 1) * (_REACH if sd else 0)
        at, shares = _under_draws(posterior, training, count, shift), softmax(-(scores**2) / 2)
        link = posterior.family.link

        def of_block(rows: slice) -> Floats:
            log_likelihood, mean, _ = at(rows, sd * scores)
            expected, elpd = mean @ shares, logsumexp(log_likelihood, axis=1, b=shares)
            if training.follow_up:  # the frail fall away, so their hazards count for less
                expected = -logsumexp(-mean, axis=1, b=shares)
            own = (_family_variance(posterior, mean) + (mean - expected[:, None]) ** 2) @ shares
            return np.array([elpd, expected, expected if training.follow_up else own])

        elpd, expected, variance = np.hstack(list(in_threads(of_block, draw_blocks(n_rows, count))))
        eta, spread = posterior.training_eta
        prediction = link.mean(eta + shift) if training.follow_up else expected
        uncertainty, frailty = link.slope(expected) ** 2 * spread, np.ones(n_rows)
        if training.follow_up:
            likelihood = posterior.likelihood
            frailty = np.exp(
                likelihood.given_intercepts(eta, 1.0).outcome.offset - likelihood.outcome.offset
            )
        influence, unsmoothed = np.abs(slope) * np.sqrt(spread), np.full(n_rows, np.nan)
        found = elpd, expected, prediction, prediction, influence, unsmoothed, uncertainty
        return cls(training, *found, variance, sd, frailty)

    @property
    def weights(self) -> Floats:
        """A survey's, or ones."""
        return np.ones(len(self.elpd)) if self.training.weights is None else self.training.weights

    def scores(self, values: Floats, information: Floats) -> Scores:
        """For tests of these residuals, by the study's independent units."""
        if units := self.training.units:
            return ScoresOfUnits(self.weights * values, self.weights * information, units)
        return Scores(values, information)

    @property
    def effective_rows(self) -> float:
        return self.training.likelihood.effective_rows

    @property
    def residual(self) -> Floats:
        return self.training.y - self.expected

    @property
    def pearson(self) -> Floats:
        """The residual, in the family's sds."""
        return np.asarray(self.residual / np.sqrt(np.maximum(self.variance, np.finfo(float).tiny)))

    @property
    def leverage(self) -> Floats:
        """The share of its fitted value that its own outcome decides."""
        return np.asarray(self.uncertainty / np.maximum(self.variance, self.uncertainty + 1e-300))

    @property
    def information(self) -> Floats:
        """The precision with which each row alone would give its linear predictor."""
        slope = self.training.family.link.slope(self.expected)
        return np.asarray(slope**2 / np.maximum(self.variance, np.finfo(float).tiny))

    @property
    def score(self) -> Floats:
        """The slope of its log-likelihood in its linear predictor."""
        return np.asarray(self.pearson * np.sqrt(self.information))

    @property
    def unreliable(self) -> Bools:
        unsmoothed = np.isnan(self.pareto_k)
        return np.where(unsmoothed, self.influence > _UNUSABLE, self.pareto_k > LARGEST_PARETO_K)


def _family_variance(posterior: Posterior, mean: Floats) -> Floats:
    family, parameters = posterior.family, family_parameters([posterior])
    return family.variance(mean, {name: family.typical(each) for name, each in parameters.items()})


def _under_draws(
    posterior: Posterior, training: Training, most: int, shift: Floats | None = None
) -> Callable[..., tuple[Floats, Floats, Floats]]:
    """From some rows to their log-likelihoods, expected outcomes and predictions.

    Each has shape (rows, draws), for at most so many draws that are evenly spread over the chains.
    `shift` is added to each row's eta, and any `intercepts` to each draw's.
    """
    total, family, terms = posterior.coef.shape[1], posterior.family, posterior.design.terms
    kept = np.linspace(0, total - 1, min(most, total)).astype(np.intp)
    parameters = {name: each[kept] for name, each in family_parameters([posterior]).items()}
    coef = posterior.coef[:, kept]
    # Moved onto the mean of all draws, which removes most of the error of thinning.
    coef += (posterior.coef.mean(axis=1) - coef.mean(axis=1))[:, None]
    baseline, over_time = posterior.baseline, None
    if baseline and training.follow_up:
        thinned = replace(baseline, increments=baseline.increments[:, kept])
        over_time = thinned.with_expected(training.follow_up)

    def at(rows: Any, intercepts: Floats | float = 0.0) -> tuple[Floats, Floats, Floats]:
        eta = terms.evaluate(training.x[:, rows]).T @ coef
        if shift is not None:
            eta += shift[rows, None] + intercepts
        eta = with_person_time(eta, training.person_time, rows)
        mean = family.link.mean(eta)
        if over_time:
            return *over_time(eta, rows), mean
        return family.log_likelihood(training.y[rows], eta, parameters), mean, mean

    return at


def _weighted(
    log_likelihood: Floats, mean: Floats, predictions: Floats, seed: int, smoothed: bool = False
) -> _Figures:
    n_rows = len(mean)
    if smoothed:
        log_weights, pareto_k = _smoothed_log_weights(log_likelihood)
        weights, elpd = np.exp(log_weights), logsumexp(log_weights + log_likelihood, axis=1)
    else:
        least = log_likelihood.min(axis=1)
        weights, pareto_k = np.exp(least[:, None] - log_likelihood), np.full(n_rows, np.nan)
        elpd = least - np.log(weights.mean(axis=1))
    cumulative = np.cumsum(weights, axis=1)
    expected, prediction = (
        np.vecdot(weights, each) / cumulative[:, -1] for each in (mean, predictions)
    )
    chosen = cumulative >= cumulative[:, -1:] * np.random.default_rng(seed).random((n_rows, 1))
    drawn = predictions[np.arange(n_rows), chosen.argmax(axis=1)]
    influence = log_likelihood.std(axis=1, ddof=1)
    return _Figures(elpd, expected, prediction, drawn, influence, pareto_k, mean.var(axis=1))


def _smoothed_log_weights(log_likelihood: Floats) -> tuple[Floats, Floats]:
    """And each row's Pareto k."""
    from arviz_stats.base import array_stats  # slow to import, and many fits never need it

    # A chain may repeat a draw, and a Pareto tail cannot be fitted to ties.
    untied = log_likelihood + np.linspace(0, 1e-6, log_likelihood.shape[1])
    log_weights, pareto_k = array_stats.psislw(untied)
    return log_weights, pareto_k
