"""What a study needs from a source of data whose Shapley values are known."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass

import pandas as pd
from numpy.random import Generator

from bayint._support.arrays import Floats
from bayint._support.scales import Scale
from bayint.data.training import Training


@dataclass(frozen=True, eq=False)
class Target:
    """The test rows, which are also the background, and the truth about them."""

    rows: pd.DataFrame  # the predictors
    shapley: Floats  # (rows, features)
    eta: Floats  # (rows,): the linear predictor
    noise: tuple[Hashable, ...]  # the features that have no effect
    scale: Scale
    additive: tuple[tuple[Hashable, Hashable], ...] = ()  # pairs known not to interact, in order


class Truth(ABC):
    @abstractmethod
    def target(self, n_test: int, n_train: int, rng: Generator) -> Target:
        """Choose the test rows, which every replicate shares."""

    @abstractmethod
    def training(self, n_train: int, target: Target, rng: Generator) -> Training:
        """One replicate's rows."""
