"""Which numbers in a column stand for the codes that the user named as missing."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from bayint.data.kinds import as_floats
from bayint.data.spelling import OTHER_MARK, as_label, as_number
from bayint.readers.records import Options, Source


def missing_codes(values: "pd.Series[Any]", source: Source, options: Options) -> set[Any]:
    """The codes as stored: in single precision, 99.9 is 99.90000152587891."""
    readings = (as_number(t, mark) for t in options.missing_in(values.name) for mark in OTHER_MARK)
    named = {code for code in readings if code is not None}
    codes = named | set(labelled_codes(values.name, source, options))
    for code in filter(math.isfinite, named):
        if bits := source.fraction_bits.get(values.name):
            codes |= _rounded_from(code, values, bits)
        elif code % 1:  # it may have been single before an export, which Stata does to 8 digits
            single = float(np.float32(code))
            codes |= {single, float(f"{single:.8g}")}
    return codes


def labelled_codes(name: Hashable, source: Source, options: Options) -> list[Any]:
    """The codes whose value labels were named as missing."""
    given = options.missing_in(name)
    return [
        code for code, text in source.value_labels.get(name, {}).items() if as_label(text) in given
    ]


def _rounded_from(code: float, values: "pd.Series[Any]", bits: int) -> set[float]:
    """The values that are next to `code`, if so few bits cannot hold it exactly."""
    spacing = 2.0 ** (math.frexp(code)[1] - 1 - bits)
    if code % spacing == 0 or values.dtype.kind != "f":
        return set()
    numbers = as_floats(values)
    return set(np.unique(numbers[np.abs(numbers - code) < spacing]).tolist())
