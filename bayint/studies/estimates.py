"""What a study needs from a model in each replicate."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from bayint._support.arrays import Floats
from bayint.data.training import Training


class Estimate(NamedTuple):
    """One model's answer in one replicate."""

    shapley: Floats  # (3, test rows, features): estimate, lower, upper
    eta: Floats  # (test rows,)
    converged: bool
    tail_prob: Floats | None = None  # (features, features): the diagonal has each feature's own


class Comparator(ABC):
    """A model that `bayint.fit` does not fit."""

    @abstractmethod
    def estimate(self, training: Training, x: Floats, prob: float) -> Estimate:
        """For the encoded rows `x`, which are also the background."""
