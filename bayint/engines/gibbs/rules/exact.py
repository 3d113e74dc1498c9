"""Sweeps of the rule ensemble on a family's real likelihood.

The chain on the surrogate has the prior's changed variables, and the `Position` the original ones.
"""

import math

from numpy.random import Generator

from bayint._support.arrays import Floats
from bayint._support.compiled import kernel, large_kernel
from bayint.engines.condensed import Condensed
from bayint.engines.gibbs.exact import (
    REFRESH_EVERY,
    STRETCH,
    Normalizer,
    Position,
    Rows,
    add_term,
    decide,
    evaluate_trial,
    move_shape,
    refresh,
    try_coef,
    try_stretch,
)
from bayint.engines.gibbs.hamiltonian import move_jointly
from bayint.engines.gibbs.regression import (
    Regression,
    copy,
    dot,
    move_to,
    set_residual,
    terms_above,
)
from bayint.engines.gibbs.rules.horseshoe import (
    Horseshoe,
    Scales,
    log_tau_density,
    typical_variance,
)
from bayint.engines.gibbs.rules.sweep import MoveCounts, RuleChain, update_each, update_large
from bayint.engines.gibbs.running import Sweeps, keep_draw
from bayint.engines.gibbs.steps import propose, tuning_rate
from bayint.families.clusters.quadrature import Density
from bayint.families.family import UNPENALIZED_VARIANCE
from bayint.models.rules.prior import HorseshoePrior

_LARGE = 3.0  # a rule is moved jointly if the data give it this many times its prior's precision
_STRETCHES = 3
N_KINDS = 4  # of proposal from the surrogate
_SINGLES, _SWAPS, _RESIZES, _TAU = range(N_KINDS)
# Many moves at once are refused as a whole, so warm-up cuts them into parts until this share pass.
_TARGET_ACCEPTANCE, _MOST_PARTS = 0.5, 8.0
_TAU_STEPS = 4  # in one proposal, since they cost less than its judging
_ROUNDING = 1e-12  # a relative change that is no move


@kernel
def exact_sweeps(
    density: Density,
    normalizer: Normalizer,
    rows: Rows,
    position: Position,
    surrogate: Condensed,
    prior: HorseshoePrior,
    horseshoe: Horseshoe,
    counts: MoveCounts,
    chain: RuleChain,
    rng: Generator,
    sweeps: Sweeps,
    out: Floats,
) -> None:
    state, scales = chain.regression, chain.scales
    for sweep in range(sweeps.first, sweeps.stop):
        rate = tuning_rate(sweep, sweeps.warmup)
        if sweep % REFRESH_EVERY == 0:
            refresh(density, rows, position)
            set_residual(surrogate, state)
        move_to(surrogate, state, _changed(prior, position.coef, state.coef))
        for kind in range(N_KINDS):
            n_parts, n_accepted = int(chain.tuning.n_parts[kind] + 0.5), 0
            for turn in range(sweep * n_parts, (sweep + 1) * n_parts):
                held = Scales(scales.variance.copy(), scales.sigma_tau.copy())
                before, residual = state.coef.copy(), state.residual.copy()
                gain = _move_on_surrogate(
                    surrogate, horseshoe, counts, chain, kind, turn, n_parts, rate, rng
                )
                proposed = _original(prior, position.coef, before, state.coef)
                growth = scales.sigma_tau[0] / held.sigma_tau[0]
                if _try_grown(density, rows, position, proposed, growth, -gain, rng):
                    n_accepted += 1
                else:
                    copy(held.variance, scales.variance)
                    copy(held.sigma_tau, scales.sigma_tau)
                    copy(before, state.coef)
                    copy(residual, state.residual)
            if kind != _TAU:
                more = math.exp(rate * (_TARGET_ACCEPTANCE - n_accepted / n_parts))
                parts = min(chain.tuning.n_parts[kind] * more, _MOST_PARTS)
                chain.tuning.n_parts[kind] = max(parts, 1.0)
        variance = scales.variance.copy()
        copy(prior.linear_variance, variance[: horseshoe.n_linear])
        for rule, length in enumerate(prior.length):
            variance[horseshoe.n_linear + rule] /= length**2
        large = terms_above(surrogate.gram, scales.variance, _LARGE)
        move_jointly(density, rows, position, variance, large, rate, rng)
        _stretch_rules(density, rows, position, horseshoe, scales, rng)
        tau = scales.sigma_tau[0]
        _stretch_all(density, rows, position, horseshoe, prior.linear_variance, scales, rate, rng)
        _grow(surrogate, state, scales.sigma_tau[0] / tau)
        move_shape(density, normalizer, rows, position, rate, rng)
        changed = _changed(prior, position.coef, state.coef)
        keep_draw(sweeps, sweep, changed, scales.sigma_tau, position.shape[0], out)


@kernel
def _move_on_surrogate(
    surrogate: Condensed,
    prior: Horseshoe,
    counts: MoveCounts,
    chain: RuleChain,
    kind: int,
    turn: int,
    n_parts: int,
    rate: float,
    rng: Generator,
) -> float:
    """Moves of one kind, in a random direction to be reversible. Returns the likelihood's gain."""
    # The first pseudo-observations are the linear terms' prior, which the real posterior shares.
    residual, backward = chain.regression.residual[prior.n_linear :], rng.random() < 0.5
    before = dot(residual, residual)
    if kind == _SINGLES:
        update_each(surrogate, prior, chain, turn, n_parts, rate > 0, backward, rng)
    else:
        only = MoveCounts(
            counts.swaps * (kind == _SWAPS) / n_parts,
            counts.resizes * (kind == _RESIZES) / n_parts,
            counts.tau_steps * (kind == _TAU) * _TAU_STEPS,
            False,
        )
        update_large(surrogate, prior, only, chain, rate, backward, rng)
    return (before - dot(residual, residual)) / 2


@kernel
def _differ(one: float, other: float) -> bool:
    return abs(one - other) > _ROUNDING * abs(one)


@large_kernel
def _try_grown(
    density: Density,
    rows: Rows,
    position: Position,
    coef: Floats,
    growth: float,
    log_ratio: float,
    rng: Generator,
) -> bool:
    """As `try_coef`, at the cost of those that are not `growth` times what they were."""
    for i in range(len(rows.offset)):
        position.trial_eta[i] = rows.offset[i] + growth * (position.eta[i] - rows.offset[i])
    for term in range(len(coef)):
        if _differ(coef[term], growth * position.coef[term]):
            add_term(rows, term, coef[term] - growth * position.coef[term], position.trial_eta)
    proposed = evaluate_trial(density, rows, position, position.shape[0])
    return decide(position, coef, proposed, log_ratio, rng)


@kernel
def _grow(surrogate: Condensed, state: Regression, growth: float) -> None:
    """Multiply every coefficient, without reading any column."""
    for term in range(len(state.coef)):
        state.coef[term] *= growth
    for i, target in enumerate(surrogate.target):
        state.residual[i] = target - growth * (target - state.residual[i])


@large_kernel
def _original(prior: HorseshoePrior, coef: Floats, before: Floats, after: Floats) -> Floats:
    """What becomes of `coef` in a move of the changed variables, at the cost of those that move."""
    coef, n_linear = coef.copy(), len(prior.projection)
    for term in range(n_linear):
        coef[term] += after[term] - before[term]
    for rule, length in enumerate(prior.length):
        shift = after[n_linear + rule] - before[n_linear + rule]
        if shift != 0:
            coef[n_linear + rule] = after[n_linear + rule] / length
            for term in range(n_linear):
                coef[term] -= prior.projection[term, rule] * shift
    return coef


@large_kernel
def _changed(prior: HorseshoePrior, coef: Floats, earlier: Floats) -> Floats:
    """A rule that has not moved keeps its `earlier` value to the last bit, and so costs nothing."""
    changed, n_linear = earlier.copy(), len(prior.projection)
    for rule, length in enumerate(prior.length):
        if _differ(earlier[n_linear + rule], coef[n_linear + rule] * length):
            changed[n_linear + rule] = coef[n_linear + rule] * length
    for term in range(n_linear):
        changed[term] = coef[term] + dot(prior.projection[term], changed[n_linear:])
    return changed


@kernel
def _stretch_rules(
    density: Density,
    rows: Rows,
    position: Position,
    prior: Horseshoe,
    scales: Scales,
    rng: Generator,
) -> None:
    """Multiply a rule's coefficient and its prior sd by c, for one whose rows have no events.

    The data bound it on one side only, so it has the prior's long tail. At random, the intercept
    makes up for it, which moves the other rows instead. The rule is chosen in proportion to its
    sd, so the ratio holds the chance of choosing it again, beside the density of the log sd.
    """
    variance = scales.variance
    for _ in range(_STRETCHES if len(variance) > prior.n_linear else 0):
        total = 0.0
        for other in range(prior.n_linear, len(variance)):
            total += math.sqrt(variance[other])
        left = total * rng.random()
        for rule in range(prior.n_linear, len(variance)):
            left -= math.sqrt(variance[rule])
            if left < 0:
                break
        c, old, coef = math.exp(propose(1.0, rng)), variance[rule], position.coef.copy()
        if c * c * old > prior.largest_variance:
            continue
        coef[0] -= (c - 1) * coef[rule] * (rng.random() < 0.5)
        coef[rule] *= c
        typical = typical_variance(prior, scales, rule)
        log_ratio = math.log(c * (typical + old) / (typical + c * c * old))
        log_ratio += math.log(c * total / (total + (c - 1) * math.sqrt(old)))
        log_ratio += (position.coef[0] ** 2 - coef[0] ** 2) / (2 * UNPENALIZED_VARIANCE)
        if try_coef(density, rows, position, coef, log_ratio, rng):
            variance[rule] *= c * c


@kernel
def _stretch_all(
    density: Density,
    rows: Rows,
    position: Position,
    prior: Horseshoe,
    linear_variance: Floats,
    scales: Scales,
    rate: float,
    rng: Generator,
) -> None:
    """Multiply tau and every coefficient by c, for small tables, which many rules can separate.

    The rules' prior sds are stretched too, which cancels their Jacobian.
    """
    variance = scales.variance
    for _ in range(_STRETCHES):
        step, tau = propose(position.step_sizes[STRETCH], rng), scales.sigma_tau[0]
        c = math.exp(step)
        log_ratio = log_tau_density(prior, c * tau) - log_tau_density(prior, tau)
        for term in range(prior.n_linear):
            log_ratio += step - (c * c - 1) * position.coef[term] ** 2 / (2 * linear_variance[term])
        for rule in range(prior.n_linear, len(variance)):
            if c * c * variance[rule] > prior.largest_variance:
                log_ratio = -math.inf
        if try_stretch(density, rows, position, step, log_ratio, rate, rng):
            scales.sigma_tau[0] *= c
            for rule in range(prior.n_linear, len(variance)):
                variance[rule] *= c * c
