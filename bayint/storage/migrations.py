"""From each older file format's description of an imputation to the next one's."""

from typing import Any

import numpy as np

from bayint.data.columns import Numeric
from bayint.terms.contrasts import TermTable
from bayint.terms.curves import STRAIGHT, Spline
from bayint.terms.factors import Standardized

Described = dict[str, Any]


def _name_the_family(described: Described) -> Described:
    """Format 1 had two families, which it told apart by the type of the outcome."""
    family = "gaussian" if isinstance(described["outcome"], Numeric) else "binomial"
    return described | {"family": family, "person_time": None, "robust": None}


def _curve_as_spline(
    predictor: int, standardized: Standardized, knots: tuple[float, ...], weights: tuple[float, ...]
) -> Spline:
    """Format 1's weighted sum of 1, z and two natural splines in truncated powers of z."""
    z = np.array(knots)
    cubes = np.maximum(z - z[:-1, None], 0) ** 3 / (z[-1] - z[:-1, None])
    heights = weights @ np.vstack([np.ones_like(z), z, cubes[:-1] - cubes[-1]])[: len(weights)]
    at_knots = tuple(STRAIGHT(z).tolist()), tuple(heights.tolist())
    return Spline(predictor, standardized, STRAIGHT, *at_knots, slope=0.0)


# By tag, what takes a record's fields; and by tag and field, the field's present name.
RETIRED_RECORDS: dict[str, Any] = {"curve": _curve_as_spline, "report": TermTable}
RENAMED_FIELDS = {("design", "report"): "table"}
_STEPS = (_name_the_family,)
FORMAT = 1 + len(_STEPS)


def migrated(described: Described, version: int) -> Described:
    for step in _STEPS[version - 1 :]:
        described = step(described)
    return described
