"""Users' scikit-learn estimators."""

from typing import Any


def seeded_copy(learner: Any, seed: int) -> Any:
    """An unfitted copy, with `seed` for each `random_state` that was None, nested or not."""
    from sklearn.base import clone  # slow to import

    settings = learner.get_params().items()
    unseeded = [name for name, value in settings if name.endswith("random_state") and value is None]
    return clone(learner).set_params(**dict.fromkeys(unseeded, seed))
