"""`Coverage`: a study's tidy tables."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayint._support.arguments import check_known
from bayint._support.arrays import Floats
from bayint._support.intervals import excludes_zero
from bayint._support.labels import name_index, with_scale
from bayint._support.printout import Printable
from bayint.shapley.bands import is_clear
from bayint.studies.replicates import Record, Study
from bayint.studies.truth import Target

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Coverage(Printable):
    """The results of `coverage`. docs/studies.md defines the columns.

    Attributes
    ----------
    by_model, by_feature, by_row
        DataFrames with a row for each model; each model and feature; and each test row too.
    by_fifth, by_pair
        A row for each model, feature and fifth of its values; and for each model and pair.
    replicates
        A row for each model and replicate: converged, error, prediction_mse, seconds.

    Examples
    --------
    >>> result = bayint.studies.coverage(bayint.studies.two_way(), replicates=20, chains=1)
    >>> result.plot_coverage()
    >>> result.plot_estimates("x1")
    """

    def __init__(self, study: Study, records: Sequence[Record]) -> None:
        self._study = study
        per_model = [
            _tables(study, {key: np.array([r[key][at] for r in records]) for key in records[0]})
            for at in range(len(study.models))
        ]
        tables = [
            with_scale(_with_model(each, list(study.models)), study.target.scale)
            for each in zip(*per_model, strict=True)
        ]
        self.by_model, self.by_feature, self.by_fifth, self.by_row = tables[:4]
        self.by_pair, self.replicates = tables[4:]

    def plot_coverage(self, ax: "Axes | None" = None) -> "Axes":
        """Each feature's median and quartiles of coverage over the test rows, for every model.

        Parameters
        ----------
        ax
            The axes to draw on; by default new ones.
        """
        from bayint.plots import studies

        return studies.coverage_quartiles(self.by_feature, self._study.prob, ax)

    def plot_estimates(self, feature: Hashable, ax: "Axes | None" = None) -> "Axes":
        """A feature's estimated against its true values, with mean intervals, for every model.

        Parameters
        ----------
        feature
            The name of a predictor.
        ax
            The axes to draw on; by default new ones.
        """
        from bayint.plots import studies

        check_known("feature", [feature], self._study.target.rows.columns, "the features")
        rows = self.by_row[self.by_row["feature"] == feature]
        return studies.estimates(rows, feature, self._study.target.scale.brief, ax)

    def _facts(self) -> dict[str, str]:
        study = self._study
        facts = {
            "Truth": repr(study.truth),
            "Design": f"{self.by_model['replicates'][0]:,} replicates of {study.n_train:,} rows, "
            f"{len(study.target.rows):,} test rows, {100 * study.prob:g}% intervals, "
            f"seed {study.seed}",
        }
        for line in self.by_model.to_dict("records"):
            facts[f"Model {line['model']}"] = (
                "coverage {coverage:.3f} ± {coverage_se:.3f}, width {width:.3g}, interval score "
                "{interval_score:.3g}; {not_converged} not converged, {failed} failed"
            ).format_map(line)
        return facts | {
            "Tables": ".by_model, .by_feature, .by_fifth, .by_row, .by_pair, .replicates"
        }


def _with_model(tables: Sequence[pd.DataFrame], names: list[str]) -> pd.DataFrame:
    joined = pd.concat(tables, ignore_index=True)
    joined.insert(0, "model", name_index(names, "model").repeat(len(tables[0])))
    return joined


def _tables(study: Study, record: Record) -> tuple[pd.DataFrame, ...]:
    """One model's tables, from its arrays over the replicates."""
    target, fitted = study.target, record["error"] == ""
    # With no fit at all, the failures' NaNs carry through.
    used = fitted if fitted.any() else ...
    estimate, lower, upper = np.moveaxis(record["shapley"][used], 1, 0)
    error = estimate - target.shapley
    bias = error.mean(axis=0)
    miss = np.maximum(np.maximum(lower - target.shapley, target.shapley - upper), 0)
    measures = {  # each of shape (replicates, rows, features)
        "coverage": 1 - np.sign(miss),
        "width": upper - lower,
        "interval_score": upper - lower + 2 / (1 - study.prob) * miss,
        "rmse": error**2,
        "excludes_zero": excludes_zero(lower, upper),
    }

    features = name_index(target.rows.columns, "feature")
    is_noise = np.array([feature in target.noise for feature in features])
    kinds = np.where(is_noise, "noise", "signal")
    row, feature = np.indices(target.shapley.shape).reshape(2, -1)
    by_row = {
        "feature": features[feature],
        "kind": kinds[feature],
        "row": target.rows.index[row],
        "truth": target.shapley.ravel(),
        **{
            name: values.mean(axis=0).ravel()
            for name, values in (("estimate", estimate), ("lower", lower), ("upper", upper))
        },
        **_summarise(measures, ()),
        "bias": bias.ravel(),
    }
    # The test rows are the background, so that signed biases cancel over them.
    absolute_bias = np.abs(bias).mean(axis=0)
    quartiles = np.quantile(measures["coverage"].mean(axis=0), [0.25, 0.5, 0.75], axis=0)
    by_feature = {"feature": features, "kind": kinds, **_summarise(measures, (1,))}
    by_feature["bias"] = absolute_bias
    by_feature |= dict(
        zip(("coverage_q25", "coverage_q50", "coverage_q75"), quartiles, strict=True)
    )
    clear = is_clear(record["tail_prob"][used], study.prob).mean(axis=0)
    by_feature["clear"] = np.diag(clear)

    replicates = {
        "replicate": np.arange(len(fitted)),
        "converged": record["converged"],
        "error": record["error"],
        "prediction_mse": np.mean((record["eta"] - target.eta) ** 2, axis=1),
        "seconds": record["seconds"],
    }
    by_model = _summarise(measures, (1, 2))
    excluding = pd.Series(by_feature["excludes_zero"])
    by_model |= {
        "bias": absolute_bias.mean(),
        "excludes_zero_signal": excluding[~is_noise].mean(),
        "excludes_zero_noise": excluding[is_noise].mean(),
        "prediction_mse": pd.Series(replicates["prediction_mse"]).mean(),
        "replicates": len(fitted),
        "not_converged": np.sum(fitted & ~record["converged"]),
        "failed": np.sum(~fitted),
    }
    del by_model["excludes_zero"]
    by_fifth, by_pair = _by_fifth(target, kinds, measures), _by_pair(target, clear)
    tables: list[Any] = [by_model, by_feature, by_fifth, by_row, by_pair, replicates]
    return tuple(pd.DataFrame(table) for table in tables)


def _by_fifth(target: Target, kinds: Any, measures: dict[str, Floats]) -> list[dict[str, Any]]:
    lines = []
    for at, (feature, values) in enumerate(target.rows.items()):
        for fifth, rows in values.groupby(_fifths(values), observed=True).indices.items():
            figures = _summarise({name: each[:, rows, at] for name, each in measures.items()}, (1,))
            labels = {"feature": feature, "kind": kinds[at], "fifth": fifth, "rows": len(rows)}
            lines.append(labels | {name: figure.item() for name, figure in figures.items()})
    return lines


def _fifths(values: "pd.Series[Any]") -> Any:
    """1 to 5, with equal values together; or a category's own levels."""
    if values.dtype.kind not in "iuf" or values.nunique() <= 2:
        return values
    return 1 + (5 * (values.rank().to_numpy(float) - 0.5) / len(values)).astype(int)


def _by_pair(target: Target, clear: Floats) -> dict[str, Any]:
    names = target.rows.columns
    first, second = np.triu_indices(len(names), 1)
    pairs, additive = zip(names[first], names[second], strict=True), set(target.additive)
    is_noise = [pair in additive or not set(pair).isdisjoint(target.noise) for pair in pairs]
    return {
        "feature": names[first],
        "other": names[second],
        "kind": np.where(is_noise, "noise", "signal"),
        "clear": clear[first, second],
    }


def _summarise(measures: dict[str, Floats], over: tuple[int, ...]) -> dict[str, Any]:
    """Average within each replicate first: only replicates are independent of each other."""
    columns: dict[str, Any] = {}
    for name, values in measures.items():
        per_replicate = pd.DataFrame(values.mean(axis=over).reshape(len(values), -1))
        columns[name] = per_replicate.mean().to_numpy()
        if name == "coverage":
            columns["coverage_se"] = per_replicate.sem().to_numpy()
    return columns | {"rmse": np.sqrt(columns["rmse"])}
