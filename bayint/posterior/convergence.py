"""What a fit's convergence is judged on, and what to say if it fails."""

from collections.abc import Callable

import numpy as np

from bayint._support.arrays import Floats, sample_rows
from bayint._support.errors import Message, Remedy
from bayint.engines.diagnostics import Diagnostics, r_hat_and_ess
from bayint.engines.records import Diagnose, Draws
from bayint.shapley import closed_form, reductions
from bayint.shapley.outputs import Linear
from bayint.terms.design import Design

_MONITORED_VALUES = 1000  # rows times predictors
_LEAST_MONITORED_ROWS = 30


def monitor(design: Design, x: Floats) -> Callable[[Draws], Floats]:
    """From draws to the quantities that are judged, of shape (quantities, chains, draws)."""
    return _shapley_and_fitted(design, x) if design.interchangeable else _parameters(design)


def diagnoser(design: Design, x: Floats) -> Diagnose:
    monitored = monitor(design, x)

    def diagnose(draws: Draws) -> Diagnostics:
        r_hat, ess = r_hat_and_ess(monitored(draws))
        divergences = int(np.sum(draws.sample_stats.get("diverging", 0)))
        return Diagnostics(float(r_hat.max()), float(ess.min()), divergences, len(draws.coef))

    return diagnose


def _parameters(design: Design) -> Callable[[Draws], Floats]:
    """The effects that are reported, and every scale."""

    def monitored(draws: Draws) -> Floats:
        scales = [np.moveaxis(np.atleast_3d(values), 2, 0) for values in draws.scales.values()]
        return np.concatenate([design.table.effects(draws.coef), *scales])

    return monitored


def some_shapley_values(design: Design, x: Floats) -> Callable[[Draws], tuple[Floats, Floats]]:
    """For a sample of the rows of x: values of shape (draws, rows, predictors); the baseline."""
    terms, (n_predictors, n_rows) = design.terms, x.shape
    count = max(_LEAST_MONITORED_ROWS, _MONITORED_VALUES // n_predictors)
    chosen = x[:, sample_rows(n_rows, count)]
    attribution, term_means = closed_form.of_each_predictor(terms, chosen, x)

    def values(draws: Draws) -> tuple[Floats, Floats]:
        coef = draws.coef.reshape(-1, len(terms)).T
        return reductions.all_draws(Linear(attribution, coef)), term_means @ coef

    return values


def _shapley_and_fitted(design: Design, x: Floats) -> Callable[[Draws], Floats]:
    of_some_rows = some_shapley_values(design, x)

    def monitored(draws: Draws) -> Floats:
        shapley, baseline = of_some_rows(draws)
        fitted = shapley.sum(axis=2) + baseline[:, None]
        values = np.hstack([shapley.reshape(len(shapley), -1), fitted]).T
        return np.asarray(values[np.ptp(values, axis=1) > 0].reshape(-1, *draws.coef.shape[:2]))

    return monitored


def convergence_message(diagnostics: Diagnostics, draws: int) -> Message:
    parts: list[Message] = [f"The fit has not converged: {'; '.join(diagnostics.problems())}."]
    if not diagnostics.mixed:
        parts += [
            Remedy(" Fit again with more draws, such as {draws}.", draws=max(4 * draws, 1000)),
            " If that fails, look for nearly collinear predictors, or one that separates the "
            "outcome.",
        ]
    if diagnostics.divergences:
        parts.append(
            Remedy(" {engine} samples the same posterior and cannot diverge.", engine="gibbs")
        )
    return tuple(parts)
