"""Bayesian regression with interactions, explained by Shapley values with credible intervals."""

from bayint import datasets
from bayint.fitting import fit
from bayint.models.linked import LinkedShrinkage
from bayint.models.rules.ensemble import RuleEnsemble
from bayint.result import Fit
from bayint.samplers.diagnostics import ConvergenceWarning
from bayint.shapley.values import ShapleyValues

__version__ = "0.1.0"
__all__ = [
    "ConvergenceWarning",
    "Fit",
    "LinkedShrinkage",
    "RuleEnsemble",
    "ShapleyValues",
    "datasets",
    "fit",
]
