"""`compare`: fits of one table, ranked by how well they predict left-out rows."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from bayint._support.arrays import Floats, Ints
from bayint._support.errors import InputError, InputTypeError, Remedy
from bayint._support.labels import name_index
from bayint._support.tables import Table
from bayint.checks.accuracy import Accuracy
from bayint.checks.left_out import LeftOut
from bayint.data.columns import Categorical
from bayint.data.training import Training
from bayint.models.linked import LinkedShrinkage
from bayint.result import Fit


class Comparison(Table):
    """Prints every column, without digits that mean nothing."""

    def __repr__(self) -> str:
        return self.to_string(float_format="{:,.1f}".format)

    def _repr_html_(self) -> str:
        return self.to_html(float_format="{:,.1f}".format)


def compare(*fits: Fit, **named: Fit) -> pd.DataFrame:
    """Rank fits of one table by their approximate leave-one-out accuracy, the best first.

    The fits may differ in model, predictors and family. They must have the same rows and outcome,
    and their training rows.

    Parameters
    ----------
    *fits
        Fits that are labelled by their position, from 0.
    **named
        Fits that are labelled by their keywords.

    Returns
    -------
    A row for each fit. `elpd` is the sum of the rows' log predictive densities when each is left
    out, with its standard error `se`. `difference` is from the best fit, with `difference_se`: one
    under twice that decides nothing. `parameters` is their effective number, and `reliable` says
    whether the approximation holds for nearly all rows.

    Examples
    --------
    >>> data = bayint.datasets.load_nhanes()
    >>> small = bayint.fit(data, "sbp", ["age"])
    >>> bayint.compare(small=small, large=bayint.fit(data, "sbp", ["age", "sex", "bmi"]))
    """
    given: dict[Hashable, Any] = dict([*enumerate(fits), *named.items()])
    for label, fit in given.items():
        if not isinstance(fit, Fit):
            raise InputTypeError(
                f"compare takes fits, as in compare(first, second), but fit {label!r} is a "
                f"{type(fit).__name__}."
            )
    if len(given) < 2:
        raise InputError(
            f"compare needs two fits or more, but got {len(given)}. For one, use fit.check()."
        )
    tables = {
        label: [
            each.own_rows(f"To compare fit {label!r}, fit the table again")
            for each in fit._posteriors
        ]
        for label, fit in given.items()
    }
    first = next(iter(tables))
    orders = {
        label: _matching_rows(tables[first], copies, f"Fits {first!r} and {label!r}")
        for label, copies in tables.items()
    }
    accuracies = {
        label: Accuracy.of(list(map(LeftOut.of_causes, fit._posteriors)))
        for label, fit in given.items()
    }
    ranked = sorted(given, key=lambda label: -accuracies[label].elpd)
    best, lines = accuracies[ranked[0]].pointwise[orders[ranked[0]]], []
    for label in ranked:
        accuracy, fit = accuracies[label], given[label]
        difference, error = accuracies[first].total(accuracy.pointwise[orders[label]] - best)
        lines.append(
            {
                "model": "linked" if isinstance(fit.model, LinkedShrinkage) else "rules",
                "family": fit.family,
                "elpd": accuracy.elpd,
                "se": accuracy.se,
                "difference": difference,
                "difference_se": error,
                "parameters": accuracy.parameters,
                "reliable": accuracy.is_reliable,
            }
        )
    return Comparison(lines, index=name_index(ranked, "fit"))


def _matching_rows(left: list[Training], right: list[Training], subject: str) -> Ints:
    """Where each of the left's rows is in the right, once the two are known to be comparable."""
    ours, theirs = left[0].rows.index, right[0].rows.index
    order = np.arange(len(theirs))
    if not ours.equals(theirs):
        alike = len(ours) == len(theirs) and ours.is_unique and theirs.is_unique
        if not alike or ((order := theirs.get_indexer(ours)) < 0).any():
            raise InputError(
                f"{subject} used different rows ({len(ours):,} and {len(theirs):,}, matched by "
                "their labels), so their accuracies cannot be compared. Drop the rows that are "
                "incomplete for either, and fit both to that one table."
            )
    if not np.array_equal(_design(left[0], np.arange(len(order))), _design(right[0], order)):
        raise InputError(
            f"{subject} differ in their clusters or survey design, and so in what is left out. ",
            Remedy("Give both the same {cluster} or survey."),
        )
    family, other = left[0].family, right[0].family
    if family.likelihood_kind != other.likelihood_kind:
        raise InputError(
            f"{subject} cannot be compared: a {family.title} fit gives each outcome "
            f"{family.likelihood_kind}, and a {other.title} fit gives it {other.likelihood_kind}. "
            "Fit both with families of one kind."
        )
    n_copies = max(len(left), len(right))
    if not all(
        np.array_equal(_outcome(left[k % len(left)]), _outcome(right[k % len(right)])[order])
        for k in range(n_copies)
    ):
        raise InputError(
            f"{subject} have different outcomes ({family.outcome.name!r} and "
            f"{other.outcome.name!r}, compared row by row with any times), so they cannot be "
            'ranked. Fit both to the same columns; in place of a log, try family="gamma".'
        )
    return order


def _design(training: Training, order: Ints) -> Floats:
    """Each row's unit, numbered as they come, and any weight."""
    if (units := training.units) is None:
        return np.empty(0)
    weights = [] if units.weights is None else [units.weights[order]]
    return np.array([pd.factorize(units.codes[order])[0], *weights], np.float64)


def _outcome(training: Training) -> Any:
    """Levels are told by their names, since any may be the event. A time is part of the outcome."""
    outcome, follow_up = training.family.outcome, training.follow_up
    if not isinstance(outcome, Categorical):
        return training.y
    levels = np.array(outcome.levels, dtype=object)
    if follow_up is None:
        return levels[training.y.astype(np.intp)]
    ending = np.where(follow_up.cause > 0, levels[follow_up.cause], np.array(None))
    return np.column_stack([ending, follow_up.entry, follow_up.time])
