"""Random-walk Metropolis steps whose size is tuned during warm-up."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Floats
from bayint._support.compiled import kernel

FORWARD: Any = np.False_  # for `backward`; a literal would compile each kernel a second time
_TARGET_ACCEPTANCE = 0.35
_LARGEST_STEP = 4.0


@kernel
def propose(step_size: float, rng: Generator) -> float:
    """A symmetric step that is never tiny, which mixes faster than a normal one.

    Yang and Rodríguez (2013), PNAS 110, 19307-19312.
    """
    uniform = rng.random() - 0.5
    return step_size * (math.copysign(0.5, uniform) + 2 * uniform)


@kernel
def accepts(log_ratio: float, rng: Generator) -> bool:
    """The Metropolis decision; NaN is rejected."""
    return log_ratio > -rng.standard_exponential()


@kernel
def tune(step_sizes: Floats, move: int, accepted: bool, rate: float) -> None:
    """Nudge a step size towards the target acceptance; `rate` is 0 after warm-up."""
    if rate > 0:
        tuned = step_sizes[move] * math.exp(rate * (accepted - _TARGET_ACCEPTANCE))
        step_sizes[move] = min(tuned, _LARGEST_STEP)


@kernel
def tuning_rate(sweep: int, warmup: int) -> float:
    return 2 / math.sqrt(sweep + 4) if sweep < warmup else 0.0
