"""A fit's draws in ArviZ's schema."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayint._support.arrays import Floats, check_size
from bayint._support.errors import InputError
from bayint._support.intervals import draw_blocks
from bayint._support.labels import draws_array, name_index, row_index
from bayint._support.parallel import in_threads
from bayint.posterior.pointwise import pointwise_log_likelihood
from bayint.posterior.posterior import Posterior

# A fit keeps these as floats, but ArviZ masks and counts with them.
_STATISTIC_TYPES = {"diverging": bool, "tree_depth": int, "n_steps": int}


def arviz_tree(posteriors: Sequence[Posterior], log_likelihood: bool) -> xr.DataTree:
    first = posteriors[0]
    groups = {
        "posterior": _parameters(posteriors),
        "sample_stats": {
            name: _sampler_statistic(name, posteriors) for name in first.draws.sample_stats
        },
    }
    if outcomes := [p.training.y for p in posteriors if p.training]:
        rows = _rows(first)
        groups["observed_data"] = {"y": xr.DataArray(_shared(outcomes), {"row": rows.to_numpy()})}
        for name, each in _follow_up(posteriors).items():
            groups["observed_data"][name] = xr.DataArray(each, {"row": rows.to_numpy()})
    if log_likelihood:
        if len(posteriors) > 1:
            raise InputError(
                "Each imputation has its own likelihood, so LOO applies to one at a time. Use "
                "fit.imputations[k].to_arviz(log_likelihood=True), and average what ArviZ finds."
            )
        if first.grouping:
            raise InputError(
                "ArviZ would take the rows as independent and of equal weight. Use fit.check() or "
                f"bayint.compare, which leave out each {first.grouping.unit_name}."
            )
        groups["log_likelihood"] = {"y": _log_likelihood(first.as_sampled())}

    attrs = {"inference_library": "bayint", "outcome": first.family.description}
    datasets = {name: xr.Dataset(group, attrs=attrs) for name, group in groups.items() if group}
    if len(posteriors) > 1:
        of_chain = np.repeat(np.arange(len(posteriors)), len(first.draws.coef))
        datasets["posterior"].coords["imputation"] = "chain", of_chain
    return xr.DataTree.from_dict(datasets)


def _sampler_statistic(name: str, posteriors: Sequence[Posterior]) -> xr.DataArray:
    values = np.concatenate([p.draws.sample_stats[name] for p in posteriors])
    return draws_array(values.astype(_STATISTIC_TYPES.get(name, float)))


def _rows(posterior: Posterior) -> "pd.Index[Any]":
    """The tuples of a MultiIndex become text, so that ArviZ can save them."""
    given = posterior.read("data", None).given
    return row_index(given).map(str) if given.index.nlevels > 1 else row_index(given)


def _parameters(posteriors: Sequence[Posterior]) -> dict[str, xr.DataArray]:
    """The terms that every imputation has, and the scales."""
    first = posteriors[0]
    terms = name_index(first.design.table.labels, "term")
    for posterior in posteriors:
        terms = terms[terms.isin(posterior.design.table.labels)]
    effects = np.moveaxis(np.hstack([p.term_draws(terms) for p in posteriors]), 0, -1)
    parameters = {"effect": draws_array(effects, terms, scale=first.family.link_scale.full)}
    for name in first.draws.scales:
        if all(name in p.draws.scales for p in posteriors):
            axes = first.design.scale_axes.get(name, {})
            parameters[name] = draws_array(
                np.concatenate([p.draws.scales[name] for p in posteriors]),
                *(name_index(labels, axis) for axis, labels in axes.items()),
            )
    return parameters | _baseline(posteriors)


def _baseline(posteriors: Sequence[Posterior]) -> dict[str, xr.DataArray]:
    """Each piece's cumulative hazard, if there are pieces and the imputations share them."""
    baselines, timing = [p.baseline for p in posteriors if p.baseline], posteriors[0].family.timing
    if timing is None or len({each.knots for each in baselines}) > 1:
        return {}
    labels = [
        f"{timing.stratum_label(stratum)} {start:.10g} to {end:.10g}".strip()
        for stratum, knots in enumerate(baselines[0].knots)
        for start, end in pairwise(knots)
    ]
    values = np.hstack([each.increments for each in baselines]).T
    by_chain = values.reshape(-1, posteriors[0].draws.coef.shape[1], len(labels))
    return {"baseline": draws_array(by_chain, name_index(labels, "piece"))}


def _follow_up(posteriors: Sequence[Posterior]) -> dict[str, Floats]:
    """Missing where imputations differ."""
    copies = [p.training.follow_up for p in posteriors if p.training and p.training.follow_up]
    times = {"entry": [each.entry for each in copies], "time": [each.time for each in copies]}
    return {name: _shared(each) for name, each in times.items() if each}


def _shared(copies: Sequence[Floats]) -> Floats:
    return np.where(np.ptp(copies, axis=0) == 0, copies[0], np.nan)


def _log_likelihood(posterior: Posterior) -> xr.DataArray:
    training = posterior.own_rows("Leave log_likelihood=True out")
    n_draws, draws = posterior.coef.shape[1], posterior.draws
    remedy = "Fit with fewer draws, or compare models on held-out rows."
    check_size("The pointwise log-likelihood", remedy, draws=n_draws, rows=posterior.n_rows)
    values: Floats = np.empty((n_draws, posterior.n_rows))
    pointwise = pointwise_log_likelihood(posterior, training)

    def fill(rows: slice) -> None:
        values[:, rows] = pointwise(rows).T

    list(in_threads(fill, draw_blocks(posterior.n_rows, n_draws)))
    return draws_array(values.reshape(*draws.coef.shape[:2], -1), _rows(posterior))
