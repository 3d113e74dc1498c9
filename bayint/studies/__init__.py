"""Simulation studies of Shapley intervals."""

from bayint.studies.approaches import Approximation, approximation
from bayint.studies.designs import Clusters, TwoStageSample
from bayint.studies.generators import Simulation, friedman, null, steps, two_way
from bayint.studies.least_squares import LeastSquares
from bayint.studies.master_table import MasterTable
from bayint.studies.noise import add_noise
from bayint.studies.plasmode import Plasmode
from bayint.studies.refitting import shapley_by_refitting
from bayint.studies.results import Coverage
from bayint.studies.running import coverage

__all__ = [
    "Approximation",
    "Clusters",
    "Coverage",
    "LeastSquares",
    "MasterTable",
    "Plasmode",
    "Simulation",
    "TwoStageSample",
    "add_noise",
    "approximation",
    "coverage",
    "friedman",
    "null",
    "shapley_by_refitting",
    "steps",
    "two_way",
]
