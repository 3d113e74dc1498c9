"""A Stan program, put together from a prior and a family in `stan/`, with its inputs."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bayint._support.arrays import Floats, check_size
from bayint.engines.condensed import Condensed
from bayint.engines.records import Problem
from bayint.families.family import Family

_PACKAGE = Path(__file__).parents[2]
# A wheel carries the programs inside the package; a checkout keeps them beside it.
PROGRAMS = _PACKAGE / "stan" if (_PACKAGE / "stan").is_dir() else _PACKAGE.parent / "stan"
_BLOCKS = (
    "functions", "data", "transformed data", "parameters", "transformed parameters", "model",
    "generated quantities",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class PriorPart:
    """What a prior in `stan/priors/` adds to a program."""

    name: str
    data: dict[str, Any]
    start: Callable[[np.random.Generator], dict[str, Any]]  # one chain's initial values
    scales: Mapping[str, tuple[int, ...]]  # the variables to keep beside `coef`, and their shapes
    warmup: int  # the default
    target_acceptances: tuple[float, ...]  # tried in turn
    changed_columns: Callable[[Floats], Floats] = np.asarray  # from the terms' values to Stan's x


def source(prior: str, family: str) -> str:
    """Each block holds the prior's lines, then the family's."""
    paths = PROGRAMS / "priors" / f"{prior}.stan", PROGRAMS / "families" / f"{family}.stan"
    found = re.findall(r"(?ms)^([a-z ]+) \{\n(.*?)^\}", "".join(map(_with_includes, paths)))
    return "".join(
        f"{block} {{\n{''.join(lines for name, lines in found if name == block)}}}\n"
        for block in _BLOCKS
    )


def _with_includes(path: Path) -> str:
    """CmdStan's make cannot take an include path that has spaces."""
    return re.sub(
        r"(?m)^ *#include (\S+)$",
        lambda line: _with_includes(path.parent / line[1]),
        path.read_text(encoding="utf-8"),
    )


def check_rows_fit(problem: Problem) -> None:
    check_design_size(problem.likelihood.family, problem.x.shape[1], len(problem.terms))


def check_design_size(family: Family, n_rows: int, n_terms: int) -> None:
    """Stan holds the design whole, unless it is condensed."""
    if not family.quadratic:
        shape = {"rows": n_rows, "terms": n_terms}
        check_size("The design for Stan", 'engine="gibbs" has no such limit.', **shape)


def family_data(problem: Problem, prior: PriorPart) -> dict[str, Any]:
    terms, outcome = problem.terms, problem.likelihood.outcome
    if problem.likelihood.family.quadratic:
        condensed = Condensed.of_quadratic(problem)
        columns, y, n_rows = condensed.columns, condensed.target, condensed.n_rows
    else:
        columns, y, n_rows = terms.evaluate(problem.x), outcome.y, len(outcome.y)
    sizes = {"n_terms": len(terms), "n_rows": n_rows, "n_held": len(y)}
    offset = outcome.offset[: len(y)]
    rows = {"x": prior.changed_columns(columns).T, "y": y, "eta_offset": offset}
    return sizes | rows | problem.likelihood.stan_data
