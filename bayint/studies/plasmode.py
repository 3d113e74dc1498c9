"""A plasmode simulation (Franklin et al. 2014): real predictors, and a known mean function."""

import hashlib
from collections.abc import Hashable, Iterable
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.random import Generator

from bayint._support.arguments import as_tuple, check_known
from bayint._support.errors import InputError
from bayint.data.columns import numbers_of_levels
from bayint.data.foreign import as_pandas
from bayint.data.frames import check_frame, incomplete_rows, select_columns
from bayint.data.kinds import read_column
from bayint.studies.known_function import OUTCOME, TIME, KnownFunction


@dataclass(frozen=True, repr=False)
class Plasmode(KnownFunction):
    """y = f(x) + noise, for predictors that are drawn from your own table, with replacement.

    Parameters
    ----------
    components
        f is their sum: vectorised functions, each under the name or names of its columns. They
        get arrays of the columns' own values, which for a category are its labels.
    data
        The predictors, without missing values. A column that no component names has no effect.
    categorical
        Numeric columns that are codes of a category.
    name, sd, family, threshold, shape, design
        As for `Simulation`.

    Examples
    --------
    >>> import numpy as np
    >>> predictors = bayint.datasets.load_nhanes()[["age", "sex", "bmi", "sbp"]]
    >>> components = {"bmi": np.log, ("age", "sex"): lambda age, sex: age / 50 * (sex == "male")}
    >>> truth = bayint.studies.Plasmode(components, predictors, sd=1)
    """

    data: pd.DataFrame = field(compare=False)
    _: KW_ONLY
    categorical: Iterable[Hashable] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "data", as_pandas(self.data))
        check_frame("data", self.data)
        if taken := [name for name in (OUTCOME, TIME) if name in self.data.columns]:
            raise InputError(
                f"data has a column {taken[0]!r}, which is a name of the simulated outcome. "
                "Pass only the predictors, or rename it."
            )
        incomplete, counts = incomplete_rows(self.data)
        if incomplete.any():
            raise InputError(
                f"data has {incomplete.sum():,} incomplete rows ({counts}). Remove them, as with "
                ".dropna(), or leave those columns out."
            )
        check_known("The mean function", self._used, self._names, "the columns of data")
        check_known("categorical", as_tuple(self.categorical), self._names, "the columns of data")
        if not (finite := np.isfinite(self.eta(self._table))).all():
            row = self._table.iloc[finite.argmin()].to_dict()
            raise InputError(
                f"The mean function is missing or infinite for the row {row}. Define it for "
                "every row, as with np.log1p for a column that has zeros."
            )

    def __repr__(self) -> str:
        hashes = pd.util.hash_pandas_object(self._table, index=False).to_numpy()
        checksum = hashlib.sha256(hashes.tobytes()).hexdigest()[:16]
        names: tuple[str, ...] = "name", "sd", "family", "threshold", "shape", "categorical"
        names += ("design",) * (self.design is not None)
        settings = ", ".join(f"{name}={getattr(self, name)!r}" for name in names)
        return f"{type(self).__name__}({len(self._table):,} rows, {settings}, {checksum=})"

    @cached_property
    def _table(self) -> pd.DataFrame:
        """With its categories marked, as a small sample might not be read the same way."""
        table, declared = select_columns("data", self.data, self._names), as_tuple(self.categorical)
        columns = [read_column(name, values, name in declared) for name, values in table.items()]
        counts = zip(self._names, numbers_of_levels(columns), strict=True)
        return table.astype({name: "category" for name, n_levels in counts if n_levels > 2})

    def _predictors(self, n_rows: int, rng: Generator) -> pd.DataFrame:
        return self._table.iloc[rng.integers(len(self._table), size=n_rows)].reset_index(drop=True)

    @property
    def _names(self) -> list[Hashable]:
        return list(self.data.columns)
