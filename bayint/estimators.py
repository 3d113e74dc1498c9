"""scikit-learn estimators, for cross-validation and pipelines."""

from dataclasses import fields, is_dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.utils import check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from bayint._support.arguments import check_known, listing
from bayint._support.arrays import Floats
from bayint._support.errors import InputError
from bayint.data.foreign import as_pandas
from bayint.data.stacks import check_not_stacked
from bayint.fitting import fit
from bayint.models.linked import LinkedShrinkage
from bayint.models.model import Model


def _options(model: Any) -> dict[str, Any]:
    model = LinkedShrinkage() if model is None else model
    if not is_dataclass(model):  # which fit reports
        return {}
    options = {field.name: getattr(model, field.name) for field in fields(model)}
    for name, value in list(options.items()):
        if hasattr(value, "get_params"):
            options |= {f"{name}__{key}": inner for key, inner in value.get_params().items()}
    return options


def _with_options(model: Any, options: dict[str, Any]) -> Any:
    """A changed copy, since a model is frozen and its learner is the user's."""
    own = {name: value for name, value in options.items() if "__" not in name}
    check_known("model__", own, _options(model), f"the options of {type(model).__name__}")
    nested: dict[str, dict[str, Any]] = {}
    for name in options.keys() - own.keys():
        owner, _, key = name.partition("__")
        nested.setdefault(owner, {})[key] = options[name]
    for owner, settings in nested.items():
        learner = own.get(owner, getattr(model, owner, None))
        if not hasattr(learner, "set_params"):
            raise InputError(
                f"model__{owner}__{min(settings)} needs a model whose {owner} is an estimator, "
                f"but the model is {model!r}."
            )
        own[owner] = clone(learner).set_params(**settings)
    return replace(model, **own)


class _Estimator(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        model: Model | None = None,
        *,
        categorical: Any = (),
        engine: str = "gibbs",
        chains: int = 4,
        draws: int = 1000,
        warmup: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.model = model
        self.categorical = categorical
        self.engine = engine
        self.chains = chains
        self.draws = draws
        self.warmup = warmup
        self.random_state = random_state

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """With `deep`, also the model's options and its learner's, as in model__curvature."""
        params: dict[str, Any] = super().get_params(deep)
        if deep:
            params |= {f"model__{name}": value for name, value in _options(self.model).items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Takes every name that `get_params` lists."""
        nested = [name for name in params if name.startswith("model__")]
        options = {name.removeprefix("model__"): params.pop(name) for name in nested}
        super().set_params(**params)
        if options:
            self.model = _with_options(self.model or LinkedShrinkage(), options)
        return self

    def _read(self, X: Any, y: Any, **checks: Any) -> tuple[pd.DataFrame, Any]:
        """A DataFrame keeps its categories and gets bayint's checks; an array must be numbers."""
        if not isinstance(X := as_pandas(X), pd.DataFrame):
            X, y = validate_data(self, X, y, ensure_min_samples=2, **checks)
            self._by_position = True
            return pd.DataFrame(X), y
        check_not_stacked("X", X)  # folds would share participants
        self._by_position = False
        validate_data(self, X, y, skip_check_array=True)
        check_consistent_length(X, y)
        return X, column_or_1d(y, warn=True)

    def _fit(self, X: pd.DataFrame, y: Any, **outcome_options: Any) -> Self:
        outcome = "y"
        while outcome in X.columns:
            outcome += "_"
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        options = self.get_params(deep=False)
        options["model"] = self.model or LinkedShrinkage()
        del options["random_state"]
        self.fit_ = fit(
            X.assign(**{outcome: y}),
            outcome,
            predictors=X.columns,
            seed=int(seed),
            progress=False,
            **options,
            **outcome_options,
        )
        return self

    def _mean(self, X: Any) -> Floats:
        check_is_fitted(self)
        if isinstance(X := as_pandas(X), pd.DataFrame):
            check_not_stacked("X", X)
        if self._by_position or not isinstance(X, pd.DataFrame):
            X = pd.DataFrame(validate_data(self, X, reset=False), columns=self.fit_.predictors)
        return np.array(self.fit_.predict(X)["mean"], dtype=float)


class BayintRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """`bayint.fit` for a numeric outcome, as a scikit-learn estimator.

    Parameters
    ----------
    model
        `LinkedShrinkage` (the default) or `RuleEnsemble`. Its options are parameters too, as in
        `model__curvature`.
    family
        "gaussian", "poisson", "negative_binomial" or "gamma".
    categorical, engine, chains, draws, warmup
        As for `bayint.fit`.
    random_state
        The seed: a number, a `RandomState`, or None.

    Attributes
    ----------
    fit_
        The `bayint.Fit`, for intervals, Shapley values and effects.

    Examples
    --------
    >>> from sklearn.model_selection import cross_val_score
    >>> data = bayint.datasets.load_nhanes()
    >>> cross_val_score(bayint.BayintRegressor(), data[["age", "sex"]], data["sbp"], cv=3)
    """

    def __init__(
        self,
        model: Model | None = None,
        *,
        family: str = "gaussian",
        categorical: Any = (),
        engine: str = "gibbs",
        chains: int = 4,
        draws: int = 1000,
        warmup: int | None = None,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            model,
            categorical=categorical,
            engine=engine,
            chains=chains,
            draws=draws,
            warmup=warmup,
            random_state=random_state,
        )
        self.family = family

    def fit(self, X: Any, y: Any) -> Self:
        return self._fit(*self._read(X, y, y_numeric=True))

    def predict(self, X: Any) -> Floats:
        """The posterior mean."""
        return self._mean(X)


class BayintClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """`bayint.fit` for an outcome of two classes, as a scikit-learn estimator.

    Parameters
    ----------
    model
        `LinkedShrinkage` (the default) or `RuleEnsemble`. Its options are parameters too, as in
        `model__curvature`.
    categorical, engine, chains, draws, warmup
        As for `bayint.fit`.
    random_state
        The seed: a number, a `RandomState`, or None.

    Attributes
    ----------
    classes_
        The two classes in sorted order. The second is the event.
    fit_
        The `bayint.Fit`, for intervals, Shapley values and effects.

    Examples
    --------
    >>> data = bayint.datasets.load_nhanes()
    >>> x = data[["age", "sex", "bmi"]]
    >>> bayint.BayintClassifier().fit(x, data["diabetes"]).predict_proba(x.head())
    """

    def fit(self, X: Any, y: Any) -> Self:
        X, y = self._read(X, y)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if len(self.classes_) != 2:
            raise InputError(
                f"Only binary classification is supported. y has {len(self.classes_)} class(es): "
                f"{listing(self.classes_)}. Recode it to two."
            )
        return self._fit(X, y, family="binomial", event=self.classes_.tolist()[1])

    def predict_proba(self, X: Any) -> Floats:
        """The posterior mean probability of each class."""
        risk = self._mean(X)
        return np.column_stack([1 - risk, risk])

    def predict(self, X: Any) -> Any:
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
