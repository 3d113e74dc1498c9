"""All of a fit but its large arrays, as JSON that keeps the types of names and levels.

The tags, and the names of the tagged classes' fields, belong to the file format.
"""

import dataclasses
import datetime
import json
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayint._support.errors import InputTypeError
from bayint.data.columns import Categorical, Constant, Numeric
from bayint.data.survey import Survey
from bayint.data.units import Grouping
from bayint.engines.diagnostics import Diagnostics
from bayint.families.follow_up import Timing
from bayint.imputation.record import Imputation
from bayint.models.linked import LinkedShrinkage
from bayint.models.rules.conditions import Between
from bayint.models.rules.ensemble import RuleEnsemble, SavedLearner
from bayint.models.rules.ramps import QuantileScale, Ramp
from bayint.posterior.observations import ResidualShape
from bayint.posterior.robust import Robustness
from bayint.posterior.variance_function import VarianceFunction
from bayint.storage.migrations import RENAMED_FIELDS, RETIRED_RECORDS
from bayint.terms.contrasts import Bend, Ranking, TermTable
from bayint.terms.curves import Coordinate, Excess, Fenced, Spline, Step
from bayint.terms.design import Design, Part
from bayint.terms.factors import ByLevel, Standardized
from bayint.terms.terms import Terms

_RECORDS: dict[str, Any] = {
    "numeric": Numeric,
    "categorical": Categorical,
    "constant": Constant,
    "timing": Timing,
    "survey": Survey,
    "grouping": Grouping,
    "standardized": Standardized,
    "by_level": ByLevel,
    "fenced": Fenced,
    "excess": Excess,
    "step": Step,
    "coordinate": Coordinate,
    "spline": Spline,
    "bend": Bend,
    "between": Between,
    "ramp": Ramp,
    "quantile_scale": QuantileScale,
    "terms": Terms,
    "part": Part,
    "ranking": Ranking,
    "term_table": TermTable,
    "design": Design,
    "diagnostics": Diagnostics,
    "imputation": Imputation,
    "robustness": Robustness,
    "variance_function": VarianceFunction,
    "residual_shape": ResidualShape,
    "linked_shrinkage": LinkedShrinkage,
    "rule_ensemble": RuleEnsemble,
    "saved_learner": SavedLearner,
}


def _timestamp(text: str, zone: str | None) -> Any:
    moment: Any = pd.Timestamp(text)
    return moment.tz_convert(zone) if zone else moment


# By tag: a type, the arguments that describe a value, and what makes it again from them.
_VALUES: dict[str, tuple[type, Callable[[Any], Any], Callable[..., Any]]] = {
    "mapping": (dict, lambda d: [list(d.items())], dict),
    "interval": (pd.Interval, lambda i: (i.left, i.right, i.closed), pd.Interval),
    "timestamp": (
        datetime.datetime,
        lambda t: (t.isoformat(), getattr(t.tzinfo, "key", None)),
        _timestamp,
    ),
    "date": (datetime.date, lambda d: [d.isoformat()], datetime.date.fromisoformat),
    "time": (datetime.time, lambda t: [t.isoformat()], datetime.time.fromisoformat),
    "duration": (datetime.timedelta, lambda d: [pd.Timedelta(d).value], pd.Timedelta),
    "period": (pd.Period, lambda p: (p.start_time, p.freqstr), pd.Period),
    "decimal": (Decimal, lambda d: [str(d)], Decimal),
    "bytes": (bytes, lambda b: [b.hex()], bytes.fromhex),
    "missing": (type(pd.NA), lambda _: [], lambda: pd.NA),
    "array": (np.ndarray, lambda a: (a.tolist(), a.dtype.name), np.array),
    "sparse": (
        sparse.csr_array,
        lambda m: (m.data, m.indices, m.indptr, m.shape),
        lambda data, indices, indptr, shape: sparse.csr_array((data, indices, indptr), shape),
    ),
}


def to_json(value: Any) -> str:
    return json.dumps(_plain(value))


def from_json(text: str) -> Any:
    """Sequences come back as tuples. Nothing is made but the types listed here."""
    return _restored(json.loads(text))


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if hasattr(value, "get_params"):
        value = SavedLearner(repr(value))
    if value is None or isinstance(value, str | int | float):
        return value
    for tag, record in _RECORDS.items():
        if type(value) is record:
            names = getattr(record, "_fields", None) or [f.name for f in dataclasses.fields(record)]
            return {tag: {name: _plain(getattr(value, name)) for name in names}}
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    for tag, (kind, describe, _) in _VALUES.items():
        if isinstance(value, kind):
            return {tag: describe(value) if tag == "array" else _plain(describe(value))}
    raise InputTypeError(
        f"The name or level {value!r} is a {type(value).__name__}, which a file cannot hold. Turn "
        "it into text, as with .astype(str), and fit again; or pickle this fit."
    )


def _restored(plain: Any) -> Any:
    if isinstance(plain, list):
        return tuple(map(_restored, plain))
    if not isinstance(plain, dict):
        return plain
    ((tag, content),) = plain.items()
    if make := _RECORDS.get(tag) or RETIRED_RECORDS.get(tag):
        fields = {RENAMED_FIELDS.get((tag, name), name): item for name, item in content.items()}
        return make(**{name: _restored(item) for name, item in fields.items()})
    return _VALUES[tag][2](*(content if tag == "array" else _restored(content)))
