"""Bayesian regression with interactions, explained by Shapley values with credible intervals."""

from bayint import datasets, studies
from bayint.coefficients import Level, shapley_from_coefficients
from bayint.fitting import fit
from bayint.models.linked import LinkedShrinkage
from bayint.models.rules.ensemble import RuleEnsemble
from bayint.result import Fit
from bayint.samplers.diagnostics import ConvergenceWarning
from bayint.shapley.values import ShapleyValues
from bayint.version import __version__

__all__ = [
    "ConvergenceWarning",
    "Fit",
    "Level",
    "LinkedShrinkage",
    "RuleEnsemble",
    "ShapleyValues",
    "__version__",
    "datasets",
    "fit",
    "shapley_from_coefficients",
    "studies",
]
