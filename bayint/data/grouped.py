"""Read the columns that say how rows are grouped: clusters, or a survey's design."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayint._support.arguments import is_several, listing
from bayint._support.arrays import Bools, Floats, Ints
from bayint._support.errors import InputError, InputTypeError, Message, Remedy, Wording
from bayint.data.frames import incomplete_rows, row_values, select_columns
from bayint.data.kinds import as_floats, holds_numbers
from bayint.data.survey import Survey
from bayint.data.units import LEAST_DEGREES_OF_FREEDOM, Grouping, Units
from bayint.families.follow_up import FollowUp

_FEW_EFFECTIVE_ROWS = 10
_TRUTHS = {True: True, False: False, "yes": True, "no": False, "true": True, "false": False}


class UnitColumns(NamedTuple):
    """The arguments `cluster` and `survey` of `bayint.fit`."""

    cluster: Hashable | None
    survey: Survey | None

    @property
    def named(self) -> dict[str, list[Hashable]]:
        """The columns, by argument."""
        if self.survey is None:
            return {} if self.cluster is None else {"cluster": [self.cluster]}
        survey = self.survey
        found = vars(survey) | {"subset": survey.subset_column}
        return {argument: [name] for argument, name in found.items() if name is not None}

    def check(self, predictors: Sequence[Hashable]) -> None:
        """Refuse arguments that do not go together."""
        if not isinstance(self.survey, Survey | None):
            raise InputTypeError(
                f'survey must be bayint.Survey(weights="column"), but got {self.survey!r}.'
            )
        if is_several(self.cluster) and not isinstance(self.cluster, tuple):
            raise InputTypeError(
                f"cluster must be the name of one column, but got a {type(self.cluster).__name__}. "
                "For clusters within clusters, name the outer ones."
            )
        if self.cluster is not None and self.survey is not None:
            raise InputError(
                Remedy("{cluster} cannot be combined with ", cluster=self.cluster),
                Wording(
                    "survey=. Name the clusters as Survey's psu, ",
                    "--weights. Name the clusters as --psu, ",
                ),
                "and the intervals allow for them.",
            )
        if self.cluster is not None and self.cluster in predictors:
            raise InputError(
                Remedy("{cluster} cannot also be in {predictors}. ", cluster=self.cluster),
                "Each cluster gets an intercept of its own. Remove it from the predictors.",
            )

    def inside(self, data: pd.DataFrame) -> pd.DataFrame:
        """The rows of the subset whose weight is above 0."""
        if (survey := self.survey) is None:
            return data
        if survey.subset is not None:
            data = data[_read_subset(row_values("subset", survey.subset, data))]
        columns = select_columns("data", data, list(dict.fromkeys(survey.design_columns)))
        inside = _read_weights(columns[survey.weights]) > 0
        incomplete, counts = incomplete_rows(columns[inside])
        if incomplete.any():
            raise InputError(
                f"The survey's design is unknown in {incomplete.sum():,} rows ({counts}). Fill it "
                "in, or give those rows a weight of 0."
            )
        return data[inside]

    def read(self, whole: pd.DataFrame, used: pd.DataFrame, n_outside: int) -> Units | None:
        """Of the rows `used`, with the design of the `whole` table."""
        if self.survey is not None:
            survey = replace(self.survey, subset=self.survey.subset_column)
            grouping = Grouping(None, survey, 0, _sizes(survey, whole, used), n_outside)
        elif self.cluster is not None:
            grouping = Grouping(self.cluster, None, 0, ())
        else:
            return None
        units = read_units(used, grouping)
        check_enough(units)
        return units


def read_units(rows: pd.DataFrame, grouping: Grouping) -> Units:
    """From complete rows. `grouping` gives the columns, and the sizes of a survey's strata."""
    if (survey := grouping.survey) is None:
        codes, labels = _numbered(rows[grouping.cluster])
        grouping = replace(grouping, n_units=len(labels), sizes=(len(labels),))
        return Units(grouping, codes, 0 * codes, None, tuple(labels.tolist()))
    stratum = np.zeros(len(rows), np.int64)
    if survey.strata is not None:
        stratum = _numbered(rows[survey.strata])[0]
    within = np.arange(len(rows)) if survey.psu is None else _numbered(rows[survey.psu])[0]
    present, codes = np.unique(stratum * len(rows) + within, return_inverse=True)
    grouping, weights = replace(grouping, n_units=len(present)), _read_weights(rows[survey.weights])
    return Units.weighted(grouping, codes, stratum, weights)


def check_outcome_varies(units: Units, y: Floats, follow_up: FollowUp | None) -> None:
    """Refuse clusters whose rows cannot tell their intercepts from the noise."""
    if (name := units.grouping.cluster) is None:
        return
    order = np.lexsort((y if follow_up is None else follow_up.entry, units.codes))
    same = np.diff(units.codes[order]) == 0  # as the row before
    if follow_up is None:
        if not np.diff(y[order])[same].any():
            raise InputError(
                f"The outcome never varies within a cluster of {name!r}, so that each cluster is "
                "one observation. Give each a single row, ",
                Remedy("and leave {cluster} out."),
            )
        return
    in_turn = (follow_up.entry[order][1:] >= follow_up.time[order][:-1])[same].all()
    if in_turn and np.bincount(units.codes, follow_up.cause > 0).max() <= 1:
        raise InputError(
            f"Each cluster of {name!r} is one follow-up, cut into periods, with one event at most. "
            "Such rows count as independent, and say nothing of a frailty. ",
            Remedy("Leave {cluster} out, and pass {exclude}.", exclude=[name]),
        )


def unit_cautions(grouping: Grouping) -> Iterator[Message]:
    if grouping.survey and (lonely := grouping.sizes.count(1)):
        yield (
            f"In {lonely:,} of the {len(grouping.sizes):,} strata of {grouping.survey.strata!r} "
            "there is only one PSU. It is compared with the mean of all strata, which widens the "
            "intervals a little. If the table was filtered, pass all of it, with a subset."
        )


def _numbered(values: "pd.Series[Any]") -> tuple[Ints, "pd.Index[Any]"]:
    try:
        codes, labels = pd.factorize(values, sort=True)
    except TypeError as error:
        raise InputTypeError(
            f"Column {values.name!r} holds values such as {listing(values.iloc[:1])}, which cannot "
            "serve as labels. Convert them, as with .astype(str)."
        ) from error
    return codes.astype(np.int64), labels


def _sizes(survey: Survey, whole: pd.DataFrame, used: pd.DataFrame) -> tuple[int, ...]:
    psu = np.arange(len(whole)) if survey.psu is None else _numbered(whole[survey.psu])[0]
    if survey.strata is None:
        return (len(np.unique(psu[psu >= 0])),)
    stratum, labels = _numbered(whole[survey.strata])
    known = (psu >= 0) & (stratum >= 0)
    units = np.unique(stratum[known] * len(whole) + psu[known])
    positions = labels.get_indexer(_numbered(used[survey.strata])[1])
    return tuple(np.bincount(units // len(whole))[positions].tolist())


def _read_weights(values: "pd.Series[Any]") -> Floats:
    subject = f"The weights {values.name!r}"
    if not holds_numbers(values):
        raise InputError(
            f"{subject} must be numbers, but have type {values.dtype} "
            f"({listing(values.iloc[:2])}). Convert them."
        )
    weights = as_floats(values)
    if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
        raise InputError(
            f"{subject} must be 0 or more, but are negative, missing or infinite in {bad.sum():,} "
            f"rows ({listing(np.unique(weights[bad]), 3)}). Correct them, or give 0 to the rows "
            "that took no part."
        )
    if not weights.any():
        raise InputError(f"{subject} are 0 in every row. Check that column, and any subset.")
    return weights


def _read_subset(values: "pd.Series[Any]") -> Bools:
    subject = "The subset" if values.name is None else f"The subset {values.name!r}"
    meanings = {
        value: _TRUTHS.get(value.strip().lower() if isinstance(value, str) else value)
        for value in values.unique()
    }
    if strays := [value for value, meaning in meanings.items() if meaning is None]:
        raise InputError(
            f"{subject} must be true or false (or 1 or 0) in every row, but has "
            f"{listing(strays, 3)}. Recode those."
        )
    inside = values.isin([value for value, meaning in meanings.items() if meaning]).to_numpy(bool)
    if not inside.any():
        raise InputError(f"{subject} is false in every row. Check it.")
    return inside


def check_enough(units: Units) -> None:
    grouping, least = units.grouping, LEAST_DEGREES_OF_FREEDOM
    if grouping.survey is None and grouping.degrees_of_freedom < least:
        raise InputError(
            f"The cluster {grouping.cluster!r} has {grouping.n_units} values in the rows used, and "
            f"their variation needs at least {least + 1}. Make it a predictor instead: ",
            Remedy("leave {cluster} out, and pass {categorical}.", categorical=[grouping.cluster]),
        )
    if grouping.survey is None and grouping.n_units == len(units.codes):
        raise InputError(
            f"The cluster {grouping.cluster!r} differs in every row, so the rows are independent. ",
            Remedy("Leave {cluster} out, and pass {exclude}.", exclude=[grouping.cluster]),
        )
    if grouping.survey and grouping.degrees_of_freedom < least:
        raise InputError(
            f"The rows used lie in {grouping.n_units:,} PSUs of {len(grouping.sizes):,} strata "
            f"({listing(grouping.columns[1:])}), and intervals need at least {least} more PSUs "
            "than strata. Check that the two are not swapped, merge strata, or widen the subset."
        )
    if grouping.survey and grouping.effective_rows < min(_FEW_EFFECTIVE_ROWS, len(units.codes) / 2):
        raise InputError(
            f"The weights {grouping.survey.weights!r} are so uneven that the rows say no more than "
            f"{grouping.effective_rows} would. Check the largest ones, or trim them."
        )
