"""The Shapley values of a fit: one game for each imputation."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayint._support.arguments import check_choice
from bayint._support.arrays import Floats, Ints
from bayint._support.errors import InputError
from bayint._support.parallel import single_threaded_blas
from bayint.data.imputations import Frames, per_imputation
from bayint.posterior.posterior import Posterior, read_each
from bayint.shapley.closed_form import background_means
from bayint.shapley.estimated.games import Estimated
from bayint.shapley.estimated.method import Method
from bayint.shapley.estimated.response import Response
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
        raise InputError('A time to event has Shapley values on scale="link" only.')
    interventional = set(method.names) == {"interventional"}
    if background_weights is not None and not interventional:
        raise InputError(
            f'background_weights needs approach="interventional", but got {method.approach!r}. '
            "Pass a background that was sampled by those weights."
        )
    features, player_of = assign_players([column.name for column in columns], groups)
    copies = read_each(posteriors, "data", data)
    frames = per_imputation("background", background, len(posteriors))
    games: list[Game] = []
    words = "interventional, exact"
    for number, (posterior, rows, frame) in enumerate(zip(posteriors, copies, frames, strict=True)):
        if interventional and linear:
            design, means = posterior.design, posterior.background_means(frame, background_weights)
            coef = posterior.draws.coef
            games.append(ClosedForm(design.terms, design.parts, coef, rows.x, means, player_of))
        else:
            x, weights = posterior.background(frame, background_weights)
            with single_threaded_blas():
                problem = _problem(posterior, rows.x, player_of, x, weights, method, number)
                games.append(_estimated(posterior, problem, x, weights, method.n_samples, linear))
            words = method.in_words(problem.coalitions, len(weights))
    units = family.link_scale if linear else family.response_scale
    return Explanation(
        games, columns, copies, features, player_of, prob, units, words, not interventional
    )


def _problem(
    posterior: Posterior,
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

    return method.problem(posterior.columns, x, player_of, background, weights, eta, imputation)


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
        response = Response(terms, posterior.family.link, posterior.coef, background, weights)
        solution, baseline = response.solution(problem, n_samples)
        return Estimated(solution, baseline.reshape(coef.shape[:2]))
    operator = problem.operator(len(terms))
    valuer = TermValuer(terms, posterior.coef.mean(axis=1), n_samples, len(weights))
    means = background_means(terms, background, weights)[:, 0]
    return Estimated(
        solve(problem, valuer, means, operator), coef @ means, coef, posterior.design.parts
    )
