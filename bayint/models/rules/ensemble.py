"""The rule ensemble: its options, and the terms and prior that follow from them."""

import math
import warnings
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, compress, count
from typing import Any

import numpy as np
from numpy.random import Generator

from bayint._support.arguments import as_tuple, check_between, check_count, check_flag, listing
from bayint._support.arrays import Floats, check_size
from bayint._support.errors import BayintWarning, InputError, InputTypeError, Name, Remedy, Wording
from bayint.data.columns import Column
from bayint.families.family import UNPENALIZED_VARIANCE
from bayint.families.likelihood import Likelihood
from bayint.models.bases import Basis, bases_of
from bayint.models.bends import choose_bends
from bayint.models.model import Plan
from bayint.models.pilot import fit_pilot
from bayint.models.rules.bins import Bins
from bayint.models.rules.candidates import RuleFilter, ranked_rules
from bayint.models.rules.conditions import Rule
from bayint.models.rules.forest import Bootstrap, parametric_forest, users_forest
from bayint.models.rules.given import Clause, as_clauses, read_rule
from bayint.models.rules.library import Entry, bend_entries, sharp_entries, smooth_entries
from bayint.models.rules.overlap import Overlap, rule_design
from bayint.models.rules.prior import HorseshoePrior
from bayint.models.unpenalized import weak_variances
from bayint.privacy import FEW_ROWS
from bayint.terms.collinearity import collinear_columns
from bayint.terms.design import Table
from bayint.terms.factors import linear_factors
from bayint.terms.terms import INTERCEPT, MAX_FACTORS, MAX_TERMS, Term, Terms

_LEAST_SUPPORT = 0.01  # of a generated rule, and of its complement
_RULES_PER_PRODUCT, _RULES_PER_BEND = 20, 4
_MOST_PAIRED = 2000  # straight products, in the pilot fit that looks for curved ones
_SPANNED = 1e-4  # a term is dropped if the linear terms leave less than this share of its sd
# Chosen by coverage on simulated data: see docs/methods/rule-ensemble.md.
TAU_POWER = 10.0
ROWS_PER_RULE = 10.0
PRODUCT_SPREAD = 4.0
CURVE_SPREAD, CURVED_PRODUCT_SPREAD = 32.0, 24.0  # times the root of a term's relative variance
# On the link scale. Unbounded, a rule whose rows have no events would have no posterior mean, and a
# few hundred rows would be fitted exactly.
LARGEST_SPREAD = 1.5


@dataclass(frozen=True)
class SavedLearner:
    """What a loaded fit keeps of its learner, since a file holds no code."""

    description: str


@dataclass(frozen=True, kw_only=True)
class RuleEnsemble:
    """Unshrunk linear terms, plus rules from trees under a horseshoe prior.

    RuleFit (Friedman and Popescu 2008) with the prior of Nalenz and Villani (2018), as developed
    by Spadaccini, Fokkema and van de Wiel (arXiv 2505.00571). For a rule on m predictors that
    holds for a share r of the rows,

        a ~ N(0, (sigma tau A lambda)^2)        lambda, tau ~ half-Cauchy(0, 1)
        A = (min(r, 1 - r) / max(r, 1 - r))^support_exponent / m^length_exponent

    Parameters
    ----------
    smooth
        True adds a gradual version of each rule, and products of predictors; keeps tau away from
        0; and credits what is linear in a rule to the linear part. Its intervals cover better.
        False is the published model. The default is True, unless `rules` are given.
    n_trees
        The size of the built-in forest.
    max_depth
        The depth of its trees, and so the most conditions in a rule. A learner's trees are read
        down to this depth.
    max_rules
        The most rules to keep, each version counting: the most frequent, with about half the
        room kept first for those on one predictor.
    support_exponent, length_exponent
        How much more rare rules, and long ones, are shrunk. The second defaults to 1, or to the
        published 2 if `smooth` is False.
    learner
        A regressor from scikit-learn, XGBoost or LightGBM, whose trees replace the built-in forest.
    rules
        Your own rules, in place of any trees: each a list of (column, comparison, value).

    Examples
    --------
    >>> model = bayint.RuleEnsemble(rules=[[("age", ">", 52), ("race", "in", ["Black", "Other"])]])
    >>> bayint.fit(bayint.datasets.load_nhanes(), "sbp", model=model).summary()
    """

    smooth: bool | None = None
    n_trees: int = 500
    max_depth: int = 3
    max_rules: int = 2000
    support_exponent: float = 0.5
    length_exponent: float | None = None
    learner: Any = None
    rules: Iterable[Iterable[Clause]] | None = None

    def __post_init__(self) -> None:
        if self.smooth is None:
            object.__setattr__(self, "smooth", self.rules is None)
        check_flag("smooth", self.smooth)
        check_count("n_trees", self.n_trees, 1)
        check_count("max_depth", self.max_depth, 1, MAX_FACTORS)
        check_count("max_rules", self.max_rules, 0, MAX_TERMS)
        check_between("support_exponent", self.support_exponent, -10, 10)
        if self.length_exponent is not None:
            check_between("length_exponent", self.length_exponent, -10, 10)
        if not isinstance(self.learner, SavedLearner | None):
            _check_learner(self.learner)
        if self.rules is not None:
            if self.learner is not None:
                raise InputError("RuleEnsemble got both rules= and learner=. Give one of them.")
            object.__setattr__(self, "rules", tuple(map(as_clauses, as_tuple(self.rules))))

    def plan(self, table: Table, likelihood: Likelihood, seed: np.random.SeedSequence) -> Plan:
        columns, x, family = table.columns, table.x, likelihood.family
        coded, bases = list(map(linear_factors, count(), columns)), None
        if self.smooth and self.rules is None:
            bases = bases_of(table)
            coded = [basis.straight for basis in bases]
            columns = tuple(basis.column for basis in bases)
        factors = [factor for own in coded for factor in own]
        linear_terms = [INTERCEPT, *((factor,) for factor in factors)]
        self._check_size(len(linear_terms), x.shape[1])
        linear = Terms.of(linear_terms).evaluate(x)
        linear_variance = np.full(len(linear), UNPENALIZED_VARIANCE)
        if family.quadratic:
            linear_variance[:] = math.inf
            _check_full_rank(linear, [columns[factor.predictor].name for factor in factors])
        elif self.smooth:
            linear_variance = weak_variances(linear_terms, family)
        pilot = fit_pilot(Terms.of(linear_terms), x, likelihood, linear_variance)
        rng, bends = np.random.default_rng(seed), list[Entry]()
        if bases is not None:
            bends = self._bends(bases, table, likelihood)
        # Trees get the slopes: working residuals would rest on a few rows when events are rare.
        rules = self._rules(table, linear, pilot.slope / likelihood.weights, rng)
        if self.smooth:
            room = self._room - len(bends)
            entries = smooth_entries(rules, columns, coded, table, room, self._products) + bends
        else:
            entries = sharp_entries(rules, columns, self._room)

        def measure(chosen: Iterable[Term]) -> tuple[Terms, Overlap]:
            terms = Terms.of([*linear_terms, *chosen])
            return terms, Overlap.of(terms, x, len(linear), table.weights)

        terms, overlap = measure(entry.term for entry in entries)
        if (spanned := overlap.residual_sd <= _SPANNED * overlap.sd).any():
            entries = list(compress(entries, ~spanned))
            terms, overlap = measure(entry.term for entry in entries)
        mean_of = dict(zip((entry.term for entry in entries), overlap.mean, strict=True))
        support = np.array([mean_of.get(entry.rule or (), np.nan) for entry in entries])

        weight = likelihood.row_weights(pilot.eta, pilot.shape)
        weighted = overlap if np.ptp(weight) == 0 else Overlap.of(terms, x, len(linear), weight)
        length = weighted.residual_sd * np.sqrt(weight.sum())
        rule_scale = self._rule_scale(entries, support, overlap) * length
        # About tau * sum(rule_scale) rules escape shrinkage (Piironen and Vehtari 2017). tau is
        # pushed no further than the rows can afford: a small sample would be fitted exactly.
        affordable = likelihood.effective_rows / ROWS_PER_RULE
        bounded = self.smooth and not family.quadratic
        prior = HorseshoePrior(
            projection=weighted.projection / length,
            length=length,
            rule_scale=rule_scale,
            linear_variance=linear_variance,
            tau_power=TAU_POWER if self.smooth else 0.0,
            tau_knee=affordable / max(affordable, float(rule_scale.sum())),
            largest_sd=LARGEST_SPREAD * math.sqrt(weight.sum()) if bounded else math.inf,
        )
        design = rule_design(
            table, columns, bases, terms, entries, support, overlap, bool(self.smooth)
        )
        return Plan(design, prior, pilot.eta, columns)

    @property
    def is_published(self) -> bool:
        return not self.smooth

    def least_terms(self, columns: Sequence[Column]) -> int:
        return 1 + sum(map(len, map(linear_factors, count(), columns)))

    @property
    def _products(self) -> int:
        return self.max_rules // _RULES_PER_PRODUCT

    @property
    def _room(self) -> int:
        """The most terms under the horseshoe."""
        if self.rules is None:
            return self.max_rules
        n_given = len(as_tuple(self.rules))
        return 2 * n_given + self._products if self.smooth else n_given

    def _check_size(self, n_linear: int, n_rows: int) -> None:
        n_rules = self._room
        if n_linear + n_rules > MAX_TERMS:
            raise InputError(
                f"The design is too large for memory: {n_linear:,} linear terms and up to "
                f"{n_rules:,} rules, and the limit is {MAX_TERMS:,} terms. Use fewer predictors, "
                "or a lower ",
                Name("max_rules"),
                ".",
            )
        remedy = "Use fewer rows or predictors."
        check_size("The design of the linear terms", remedy, rows=n_rows, terms=n_linear)

    def _bends(self, bases: Sequence[Basis], table: Table, likelihood: Likelihood) -> list[Entry]:
        """The default linked model's curves and curved products, in part of the room."""
        pairs = list(combinations(range(len(bases)), 2))
        if sum(len(bases[j].straight) * len(bases[k].straight) for j, k in pairs) > _MOST_PAIRED:
            pairs = []
        groups, _ = choose_bends(bases, pairs, table, likelihood, set(), self._products)
        return bend_entries(groups, self.max_rules // _RULES_PER_BEND)

    def _rules(
        self, table: Table, linear: Floats, residual: Floats, rng: Generator
    ) -> Iterator[Rule]:
        if self.rules is not None:
            return iter(self._given_rules(table, linear, rng))
        bins = Bins.of(table)
        bootstrap = Bootstrap(len(residual), table.unit_codes, table.weights)
        if self.learner is None:
            forest = parametric_forest(bins, residual, bootstrap, self.n_trees, self.max_depth, rng)
        else:
            _check_learner(self.learner)
            rows = bootstrap.of_population(rng)
            forest = users_forest(self.learner, bins, linear, residual, rows, self.max_depth, rng)
        least_rows = max(FEW_ROWS, math.ceil(_LEAST_SUPPORT * len(residual)))
        rule_filter = RuleFilter(table.x, linear, least_rows, rng)
        # Most one-predictor rules come with their complements, so these fill about half the room.
        ranked = ranked_rules(bins, forest, self.max_rules // (2 if self.smooth else 1))
        return (rule for rule in ranked if not rule_filter.objection(rule))

    def _given_rules(self, table: Table, linear: Floats, rng: Generator) -> list[Rule]:
        rule_filter, kept = RuleFilter(table.x, linear, 1, rng), []
        for clauses in as_tuple(self.rules):
            rule = read_rule(clauses, table.columns)
            if objection := rule_filter.objection(rule):
                message = f"The rule {list(clauses)} is left out: {objection}."
                warnings.warn(BayintWarning(message), stacklevel=6)
            else:
                kept.append(rule)
        return kept

    def _rule_scale(self, entries: Sequence[Entry], support: Floats, overlap: Overlap) -> Floats:
        """Each rule's prior scale A_k.

        That of a gradual rule or a product is per sd of what the linear terms leave of it.
        """
        length_exponent = self.length_exponent
        if length_exponent is None:
            length_exponent = 1.0 if self.smooth else 2.0
        balance = np.minimum(support, 1 - support) / np.maximum(support, 1 - support)
        lengths = np.array([float(len(entry.term)) for entry in entries])
        sharp = balance**self.support_exponent / lengths**length_exponent
        spread = np.where(
            np.isnan(support), PRODUCT_SPREAD, sharp * np.sqrt(support * (1 - support))
        )
        for at, entry in enumerate(entries):
            if entry.bend is not None:
                own = CURVE_SPREAD if len(entry.term) == 1 else CURVED_PRODUCT_SPREAD
                spread[at] = own * math.sqrt(entry.bend) * overlap.residual_sd[at]
        is_sharp = [entry.term == entry.rule for entry in entries]
        return np.where(is_sharp, sharp, spread / overlap.residual_sd)


def _check_full_rank(linear: Floats, owners: Sequence[Hashable]) -> None:
    """A flat prior needs it. `linear` holds the intercept, then the columns of `owners`."""
    n_terms, n_rows = linear.shape
    if n_rows <= n_terms:
        raise InputError(
            f"RuleEnsemble does not shrink its {n_terms} linear terms, so it needs more rows than "
            f"that, but data has {n_rows}. Use fewer predictors, or ",
            Wording("LinkedShrinkage.", "--model linked."),
        )
    if (involved := collinear_columns(linear)[1:]).any():
        names = dict.fromkeys(name for name, used in zip(owners, involved, strict=True) if used)
        raise InputError(
            f"The columns {listing(names)} are exactly collinear, and RuleEnsemble does not "
            "shrink linear terms. ",
            Remedy("Leave one out with {exclude}."),
        )


def _check_learner(learner: Any) -> None:
    from sklearn.base import BaseEstimator, is_regressor

    if not (isinstance(learner, BaseEstimator) and is_regressor(learner)):
        raise InputTypeError(
            f"learner must be a regressor such as RandomForestRegressor(), but got {learner!r}. "
            "It is fitted to residuals, whatever the family."
        )
