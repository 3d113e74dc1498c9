"""The prior of terms that are not shrunk."""

import math
from collections.abc import Iterable

import numpy as np

from bayint._support.arrays import Floats
from bayint.families.family import UNPENALIZED_VARIANCE, Family
from bayint.terms.factors import ByLevel
from bayint.terms.terms import Term

# On the link scale: of the difference between two levels, or the effect of one sd of a number.
# That keeps a level without events from an absurd estimate, much as Firth's correction does
# (Gelman et al. 2008, Annals of Applied Statistics 2, 1360-1383).
WEAK_SD = 2.5


def weak_variances(terms: Iterable[Term], family: Family) -> Floats:
    """For each term. The intercept's is vague, as are all where no outcome can be separated."""

    def variance(term: Term) -> float:
        if family.quadratic or not term:
            return UNPENALIZED_VARIANCE
        # Two of K levels lie sqrt(2K) apart in a category's coded columns.
        return WEAK_SD**2 / math.prod(2 * len(f.numbers) for f in term if isinstance(f, ByLevel))

    return np.array([variance(term) for term in terms])
