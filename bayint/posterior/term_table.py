"""The table of terms. One that an imputation lacks is 0 in that imputation's draws."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from bayint._support.arguments import as_tuple, check_count, check_known
from bayint._support.arrays import Floats, check_size
from bayint._support.formats import round_unit
from bayint._support.intervals import SUMMARY_COLUMNS, summary_of
from bayint._support.labels import name_index, with_scale
from bayint.data.columns import Numeric
from bayint.engines.diagnostics import r_hat_and_ess, within_each
from bayint.posterior.posterior import Posterior, count_draws
from bayint.terms.factors import Standardized


def term_table(posteriors: Sequence[Posterior], prob: float, n_rules: int | None) -> pd.DataFrame:
    """R-hat and ESS are found within each imputation."""
    ranking = _shown_terms(posteriors, n_rules)
    labels = name_index(ranking.index, "term")
    check_size("This table", "Lower n_rules.", terms=len(labels), draws=count_draws(posteriors))
    draws = [posterior.term_draws(labels) for posterior in posteriors]
    r_hat, ess = _r_hat_and_ess(posteriors, labels, draws)
    table = _summarised(draws, labels, prob).assign(r_hat=r_hat, ess=ess)
    return with_scale(table.join(ranking.set_axis(labels)), posteriors[0].family.link_scale)


def _r_hat_and_ess(
    posteriors: Sequence[Posterior], labels: "pd.Index[Any]", draws: Sequence[Floats]
) -> tuple[Floats, Floats]:
    if posteriors[0].imputation and len(posteriors) > 1:  # a short chain each, on the same terms
        return within_each(np.hstack(draws))
    r_hat, ess = np.zeros((2, len(labels)))
    for posterior, effects in zip(posteriors, draws, strict=True):
        present = labels.isin(posterior.design.table.labels)
        its_r_hat, its_ess = r_hat_and_ess(effects[present])
        r_hat[present] = np.maximum(r_hat[present], its_r_hat)
        ess[present] += its_ess
    return r_hat, ess


def chosen_terms(posteriors: Sequence[Posterior], terms: Any, prob: float) -> pd.DataFrame:
    """The summaries of the named terms, or of a number of the most notable."""
    named = isinstance(terms, Iterable)
    if named:
        known = dict.fromkeys(label for p in posteriors for label in p.design.table.labels)
        check_known("terms", as_tuple(terms), known, "the terms of fit.summary()")
        check_count("The number of terms", len(as_tuple(terms)), 1)
        labels = name_index(dict.fromkeys(as_tuple(terms)), "term")
    else:
        check_count("terms", terms, 1)
        ranking = _shown_terms(posteriors, terms).iloc[1:]  # without the intercept
        labels = name_index(ranking.index, "term")
    table = _summarised([posterior.term_draws(labels) for posterior in posteriors], labels, prob)
    if not named:
        table = most_notable(posteriors, table.join(ranking), terms)
    table = table.assign(is_bend=table.index.isin(list(bends_of_means(posteriors))))
    units = {label: unit for each in posteriors for label, unit in _round_units(each)}
    table = table.assign(units=table.index.to_series().map(lambda label: units.get(label, ())))
    return with_scale(table, posteriors[0].family.link_scale)


def _round_units(posterior: Posterior) -> Iterator[tuple[str, tuple[float, ...]]]:
    """For each slope or product of slopes: a round change, near one sd, in each of its numbers."""
    table, terms = posterior.design.table, list(posterior.design.terms)
    bends = {bend.row for bend in table.bends}
    sds = {j: each.sd for j, each in enumerate(posterior.columns) if isinstance(each, Numeric)}
    for row, (label, own) in enumerate(zip(table.labels, table.own_terms, strict=True)):
        numbers = [factor for factor in terms[own] if isinstance(factor, Standardized)]
        if row not in bends:
            yield label, tuple(round_unit(sds[factor.predictor]) for factor in numbers)


def most_notable(posteriors: Sequence[Posterior], table: pd.DataFrame, count: int) -> pd.DataFrame:
    """By importance if there are rules, or else by distance from 0 in posterior sds.

    Noise gives every draw a bend. So a bend's distance is that of the posterior mean's curve, and
    its sd is how far the draws' curves lie from that one.
    """
    bends = bends_of_means(posteriors)
    distance = np.array([bends.get(label, abs(mean)) for label, mean in table["mean"].items()])
    variance = table["sd"] ** 2 + (table["mean"] ** 2 - distance**2)
    score = table.get("importance", distance / variance**0.5)
    return table.iloc[np.argsort(-score.to_numpy(), kind="stable")[:count]]


def bends_of_means(posteriors: Sequence[Posterior]) -> dict[Hashable, float]:
    """By label, the bend at the posterior mean, averaged over the imputations."""
    found: dict[Hashable, float] = defaultdict(float)
    for posterior in posteriors:
        table = posterior.design.table
        at_mean = table.effects(posterior.draws.coef.mean(axis=(0, 1), keepdims=True)).ravel()
        for bend in table.bends:
            found[table.labels[bend.row]] += at_mean[bend.row] / len(posteriors)
    return dict(found)


def _summarised(draws: Sequence[Floats], labels: "pd.Index[Any]", prob: float) -> pd.DataFrame:
    summaries = summary_of(np.hstack(draws).reshape(len(labels), -1), prob)
    return pd.DataFrame(summaries.T, index=labels, columns=SUMMARY_COLUMNS)


def _shown_terms(posteriors: Sequence[Posterior], n_rules: int | None) -> pd.DataFrame:
    """By label: every term but the rules, then the most important of those."""
    by_label = pd.concat(map(_ranking, posteriors)).groupby(level=0, sort=False)
    pooled = by_label.mean()
    if "importance" not in pooled:
        return pooled.loc[_merged_labels(posteriors)]
    pooled["importance"] *= by_label.size() / len(posteriors)
    is_rule = pooled.pop("is_rule") > 0
    rules = pooled[is_rule].sort_values("importance", ascending=False, kind="stable")
    return pd.concat([pooled[~is_rule], rules.iloc[:n_rules]])


def _merged_labels(posteriors: Sequence[Posterior]) -> list[str]:
    """A row that only a later imputation has follows the row before it there."""
    merged = list(posteriors[0].design.table.labels)
    for posterior in posteriors[1:]:
        known = set(merged)
        for before, label in pairwise(posterior.design.table.labels):
            if label not in known:
                merged.insert(merged.index(before) + 1, label)
    return merged


def _ranking(posterior: Posterior) -> pd.DataFrame:
    table = posterior.design.table
    if table.ranking is None:
        return pd.DataFrame(index=list(table.labels))
    spread, support = table.ranking
    n_linear = len(spread) - len(support)
    columns = {
        "support": np.append(np.full(n_linear, np.nan), support),
        "importance": np.abs(table.effects(posterior.draws.coef)).mean(axis=(1, 2)) * spread,
        "is_rule": np.arange(len(spread)) >= n_linear,
    }
    return pd.DataFrame(columns, index=list(table.labels))
