"""`Survey`: the columns that describe a complex sample."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from bayint._support.arguments import is_several
from bayint._support.errors import InputTypeError


@dataclass(frozen=True)
class Survey:
    """A sampling design, for `bayint.fit(..., survey=)`. Results then describe the population.

    Parameters
    ----------
    weights
        The column of sampling weights, or of inverse probabilities. Their scale does not matter.
        Rows of weight 0 are left out.
    strata
        The column of sampling strata, if there are any.
    psu
        The column of primary sampling units. Their numbers may repeat across strata. By default
        each row was sampled on its own.
    subset
        The rows to analyse: a column of true and false, or such a Series or array. Use this and
        do not filter the table, since intervals need the whole design.

    Examples
    --------
    >>> design = bayint.Survey(weights="weight", strata="stratum", psu="psu", subset="adult")
    >>> design.weights
    'weight'
    """

    weights: Hashable
    strata: Hashable | None = None
    psu: Hashable | None = None
    subset: Any = None

    def __post_init__(self) -> None:
        for argument in ("weights", "strata", "psu"):
            name = getattr(self, argument)
            if not isinstance(name, Hashable) or (name is None and argument == "weights"):
                raise InputTypeError(
                    f"Survey's {argument} must be the name of a column, but got a "
                    f"{type(name).__name__}. Add the values to data, as with data.assign(...)."
                )

    @property
    def design_columns(self) -> list[Hashable]:
        return [name for name in (self.weights, self.strata, self.psu) if name is not None]

    @property
    def subset_column(self) -> Hashable | None:
        return None if is_several(self.subset) else self.subset
