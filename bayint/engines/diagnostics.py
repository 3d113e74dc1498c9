"""Rank-normalised split R-hat and bulk effective sample size (ESS).

Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), Bayesian Analysis 16, 667-718. ArviZ gives
the same figures, but one quantity at a time, which takes longer than the Gibbs sampler does.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.special import ndtri

from bayint._support.arrays import Floats
from bayint._support.errors import BayintWarning
from bayint._support.parallel import in_threads, row_blocks

MAX_R_HAT = 1.02
MIN_ESS_PER_CHAIN = 100
_BLOCK_QUANTITIES = 16


class ConvergenceWarning(BayintWarning):
    """The draws may not represent the posterior. Fit again with more `draws`.

    Examples
    --------
    >>> import warnings
    >>> warnings.simplefilter("error", bayint.ConvergenceWarning)  # stop a script if so
    """


@dataclass(frozen=True)
class Diagnostics:
    """The worst figures over everything that a fit monitors."""

    r_hat: float
    ess: float
    divergences: int
    chains: int
    route: str = ""  # of the Gibbs engine: "condensed", "resampled" or "exact"

    @classmethod
    def worst_of(cls, several: Sequence["Diagnostics"]) -> "Diagnostics":
        """Over imputations, each judged on its own chains."""
        return cls(
            float(np.max([each.r_hat for each in several])),
            float(np.min([each.ess for each in several])),
            sum(each.divergences for each in several),
            several[0].chains,
            " and ".join(sorted({each.route for each in several})),
        )

    @property
    def mixed(self) -> bool:
        return self.r_hat <= MAX_R_HAT and self.ess >= MIN_ESS_PER_CHAIN * self.chains

    @property
    def converged(self) -> bool:
        return self.mixed and self.divergences == 0

    def problems(self) -> list[str]:
        least_ess = MIN_ESS_PER_CHAIN * self.chains
        found = {
            f"R-hat is {self.r_hat:.3f}, above {MAX_R_HAT}": not self.r_hat <= MAX_R_HAT,
            f"ESS is {self.ess:.0f}, under {least_ess}": not self.ess >= least_ess,
            f"Stan had {self.divergences} divergent transitions": self.divergences > 0,
        }
        return [problem for problem, present in found.items() if present]


def r_hat_and_ess(draws: Floats) -> tuple[Floats, Floats]:
    """One figure of each kind per quantity, from draws of shape (quantities, chains, draws)."""
    n_chains, half = draws.shape[1], draws.shape[2] // 2
    size = 2 * n_chains * half
    scores = ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))  # by half ranks

    def normalized(values: Floats) -> Floats:
        ranked = np.empty_like(values)
        for row, own, order in zip(ranked, values, np.argsort(values, axis=1), strict=True):
            ordered = own[order]
            starts = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
            if 0 < len(starts) < size - 2:  # resampled draws repeat, and share their mean rank
                edges = np.concatenate([[0], starts, [size]])
                row[order] = np.repeat(scores[edges[:-1] + edges[1:] - 1], np.diff(edges))
            else:
                row[order] = scores[::2]
        return ranked.reshape(-1, 2 * n_chains, half)

    def of_block(quantities: slice) -> Floats:
        block = draws[quantities]
        split = np.concatenate([block[..., :half], block[..., -half:]], axis=1).reshape(-1, size)
        median = np.sort(split, axis=1)[:, size // 2 - 1 : size // 2 + 1].mean(axis=1)
        bulk, folded = normalized(split), normalized(np.abs(split - median[:, None]))
        return np.array([np.maximum(_r_hat(bulk), _r_hat(folded)), _ess(bulk)])

    r_hat, ess = np.hstack(list(in_threads(of_block, row_blocks(len(draws), _BLOCK_QUANTITIES))))
    return r_hat, ess


def within_each(draws: Floats) -> tuple[Floats, Floats]:
    """The same, for chains that each have their own posterior, as those of imputations do.

    Ranks within each chain take out the differences between them. What is left to find is a chain
    that drifts, or that mixes slowly.
    """
    return r_hat_and_ess(np.argsort(np.argsort(draws, kind="stable")).astype(np.float64))


def _variances(chains: Floats) -> tuple[Floats, Floats]:
    """The variance within chains, and the estimate of the whole posterior's."""
    length = chains.shape[2]
    means = chains.mean(axis=2)
    within = (np.vecdot(chains, chains) - length * means**2).mean(axis=1) / (length - 1)
    return within, within * (length - 1) / length + means.var(axis=1, ddof=1)


def _r_hat(chains: Floats) -> Floats:
    within, overall = _variances(chains)
    return np.sqrt(overall / within)


def _ess(chains: Floats) -> Floats:
    """Sums pairs of autocorrelations while they stay positive and decreasing (Geyer 1992)."""
    _, n_chains, length = chains.shape
    padded = fft.next_fast_len(2 * length, real=True)
    spectrum = fft.rfft(chains - chains.mean(axis=2, keepdims=True), padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    n_pairs = max(1, (length - 1) // 2)
    autocovariance = fft.irfft(power, padded)[:, : 2 * n_pairs] / length
    within, overall = _variances(chains)
    correlation = 1 - (within[:, None] - autocovariance) / overall[:, None]
    correlation[:, 0] = 1

    pairs = correlation[:, ::2] + correlation[:, 1::2]
    pairs[:, -1] = 0
    positive = np.logical_and.accumulate(pairs > 0, axis=1)
    first_dropped = correlation[np.arange(len(pairs)), 2 * positive.sum(axis=1)]
    kept = np.minimum.accumulate(pairs, axis=1) * positive
    time = -1 + 2 * kept.sum(axis=1) + np.maximum(first_dropped, 0)
    size = n_chains * length
    return np.asarray(size / np.maximum(time, 1 / np.log10(size)))
