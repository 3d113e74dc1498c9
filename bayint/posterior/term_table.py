"""The table of terms. One that an imputation lacks is 0 in that imputation's draws."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayint._support.arguments import as_tuple, check_count, check_known
from bayint._support.arrays import Floats, check_size
from bayint._support.intervals import SUMMARY_COLUMNS, summary_of
from bayint._support.labels import name_index, with_scale
from bayint.engines.diagnostics import r_hat_and_ess
from bayint.posterior.posterior import Posterior, count_draws


def term_table(posteriors: Sequence[Posterior], prob: float, n_rules: int | None) -> pd.DataFrame:
    """R-hat and ESS are found within each imputation."""
    ranking = _shown_terms(posteriors, n_rules)
    labels = name_index(ranking.index, "term")
    check_size("This table", "Lower n_rules.", terms=len(labels), draws=count_draws(posteriors))
    draws = [posterior.term_draws(labels) for posterior in posteriors]
    r_hat, ess = np.zeros((2, len(labels)))
    for posterior, effects in zip(posteriors, draws, strict=True):
        present = labels.isin(posterior.design.table.labels)
        its_r_hat, its_ess = r_hat_and_ess(effects[present])
        r_hat[present] = np.maximum(r_hat[present], its_r_hat)
        ess[present] += its_ess
    table = _summarised(draws, labels, prob).assign(r_hat=r_hat, ess=ess)
    return with_scale(table.join(ranking.set_axis(labels)), posteriors[0].family.link_scale)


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
        table = most_notable(table.join(ranking), terms)
    return with_scale(table, posteriors[0].family.link_scale)


def most_notable(table: pd.DataFrame, count: int) -> pd.DataFrame:
    """By importance if there are rules, or else by distance from 0 in posterior sds."""
    score = table.get("importance", table["mean"].abs() / table["sd"])
    return table.iloc[np.argsort(-score.to_numpy(), kind="stable")[:count]]


def _summarised(draws: Sequence[Floats], labels: "pd.Index[Any]", prob: float) -> pd.DataFrame:
    summaries = summary_of(np.hstack(draws).reshape(len(labels), -1), prob)
    return pd.DataFrame(summaries.T, index=labels, columns=SUMMARY_COLUMNS)


def _shown_terms(posteriors: Sequence[Posterior], n_rules: int | None) -> pd.DataFrame:
    """By label: every term but the rules, then the most important of those."""
    by_label = pd.concat(map(_ranking, posteriors)).groupby(level=0, sort=False)
    pooled = by_label.mean()
    if "importance" not in pooled:
        return pooled
    pooled["importance"] *= by_label.size() / len(posteriors)
    is_rule = pooled.pop("is_rule") > 0
    rules = pooled[is_rule].sort_values("importance", ascending=False, kind="stable")
    return pd.concat([pooled[~is_rule], rules.iloc[:n_rules]])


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
