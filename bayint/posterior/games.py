"""The Shapley values of a fit: one game for each imputation."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayint._support.arguments import check_choice
from bayint._support.arrays import Floats, Ints
from bayint._support.errors import InputError, Remedy
from bayint._support.parallel import single_threaded_blas
from bayint.data.coding import Rows, decode_column
from bayint.data.columns import Column
from bayint.data.imputations import Frames, per_imputation
from bayint.posterior.posterior import Posterior, read_each, row_weights
from bayint.posterior.risks import Risks, read_period, risk_scale, strata_column, time_needed
from bayint.shapley.closed_form import background_means
from bayint.shapley.estimated.games import Estimated
from bayint.shapley.estimated.means import InverseLink, LinearPredictor, Mean
from bayint.shapley.estimated.method import Method
from bayint.shapley.estimated.response import solve_for_mean
from bayint.shapley.estimated.risk import risk_of
from bayint.shapley.estimated.solving import Problem, solve
from bayint.shapley.estimated.term_worth import TermValuer
from bayint.shapley.explanation import Explanation
from bayint.shapley.games import ClosedForm, Game
from bayint.shapley.players import assign_players


def explain_fit(
    posteriors: Sequence[Posterior],
    data: Frames | None,
    background: Frames | None,
    background_weights: Any,
    groups: Any,
    method: Method,
    scale: str,
    prob: float,
) -> Explanation:
    check_choice("scale", scale, ("link", "response"))
    columns, family = posteriors[0].columns, posteriors[0].family
    linear = scale == "link" or family.link.is_identity
    if family.takes_time and not linear:
        raise time_needed(family)
    features, player_of = assign_players([column.name for column in columns], groups)
    copies = read_each(posteriors, "data", data)
    frames = per_imputation("background", background, len(posteriors))
    games: list[Game] = []
    words = "interventional, exact"
    for number, (posterior, rows, frame) in enumerate(zip(posteriors, copies, frames, strict=True)):
        if method.is_interventional and linear:
            design, means = posterior.design, posterior.background_means(frame, background_weights)
            coef = posterior.draws.coef
            games.append(ClosedForm(design.terms, design.parts, coef, rows.x, means, player_of))
        else:
            x, weights = posterior.background(frame, background_weights)
            with single_threaded_blas():
                problem = _problem(
                    posterior, posterior.columns, rows.x, player_of, x, weights, method, number
                )
                games.append(_estimated(posterior, problem, x, weights, method.n_samples, linear))
            words = method.in_words(problem.coalitions, len(weights))
    units = family.link_scale if linear else family.response_scale
    return Explanation(
        games,
        columns,
        copies,
        features,
        player_of,
        prob,
        units,
        words,
        not method.is_interventional,
        row_weights(posteriors, data),
    )


def explain_risk(
    posteriors: Sequence[Posterior],
    data: Frames | None,
    background: Frames | None,
    background_weights: Any,
    groups: Any,
    method: Method,
    scale: str,
    prob: float,
    at: Any,
    since: Any,
) -> Explanation:
    """Values in the risk by a time. That depends on the baseline's stratum, so it plays too."""
    family = posteriors[0].family
    times, start = read_period(family, at, since, scale)
    if len(times) > 1:
        raise InputError(Remedy("Shapley values are for one time. Give {at} a single number."))
    strata = strata_column(family)
    columns = (*posteriors[0].columns, *strata)
    features, player_of = assign_players([column.name for column in columns], groups)
    explained = per_imputation("data", data, len(posteriors))
    compared = per_imputation("background", background, len(posteriors))
    games, copies = [], []
    for number, posterior in enumerate(posteriors):
        rows = posterior.read("data", explained[number])
        x, weights = posterior.background(compared[number], background_weights)
        risks = Risks(posterior, "data", explained[number], times, start)
        others = Risks(posterior, "background", compared[number], times, start)
        for column in strata:
            given = rows.given.copy()
            given[column.name] = decode_column(risks.strata.astype(float), column, "object")
            rows, x = Rows(given, np.vstack([rows.x, risks.strata])), np.vstack([x, others.strata])
        causes = [LinearPredictor(cause.design.terms, cause.coef) for cause in posterior.causes]
        n_strata = len(strata[0].levels) if strata else 1
        with single_threaded_blas():
            problem = _problem(posterior, columns, rows.x, player_of, x, weights, method, number)
            risk = risk_of(causes, risks.incidence, n_strata, len(columns))
            solution, baseline = solve_for_mean(problem, risk, x, weights, method.n_samples)
        games.append(Estimated(solution, baseline.reshape(posterior.draws.coef.shape[:2])))
        copies.append(rows)
    words = method.in_words(problem.coalitions, len(weights))
    units = risk_scale(family, times, start)
    return Explanation(
        games,
        columns,
        copies,
        features,
        player_of,
        prob,
        units,
        words,
        not method.is_interventional,
        row_weights(posteriors, data),
    )


def _problem(
    posterior: Posterior,
    columns: Sequence[Column],
    x: Floats,
    player_of: Ints,
    background: Floats,
    weights: Floats,
    method: Method,
    imputation: int,
) -> Problem:
    terms, mean_coef = posterior.design.terms, posterior.coef.mean(axis=1)

    def eta(rows: Floats) -> Floats:
        blocks = terms.blocks(rows.shape[1])
        return np.concatenate([mean_coef @ terms.evaluate(rows[:, block]) for block in blocks])

    return method.problem(columns, x, player_of, background, weights, eta, imputation)


def _estimated(
    posterior: Posterior,
    problem: Problem,
    background: Floats,
    weights: Floats,
    n_samples: int,
    linear: bool,
) -> Estimated:
    terms, coef = posterior.design.terms, posterior.draws.coef
    if not linear:
        mean = Mean.of([LinearPredictor(terms, posterior.coef)], InverseLink(posterior.family.link))
        solution, baseline = solve_for_mean(problem, mean, background, weights, n_samples)
        return Estimated(solution, baseline.reshape(coef.shape[:2]))
    operator = problem.operator(len(terms))
    valuer = TermValuer(terms, posterior.coef.mean(axis=1), n_samples, len(weights))
    means = background_means(terms, background, weights)[:, 0]
    return Estimated(
        solve(problem, valuer, means, operator), coef @ means, coef, posterior.design.parts
    )
