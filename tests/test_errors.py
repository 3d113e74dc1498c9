"""A message is data, which each interface puts in its own words."""

import pickle

import pytest

from bayint._support.errors import (
    BayintWarning,
    InputError,
    InputTypeError,
    Name,
    Remedy,
    SetupError,
    Wording,
)

PARTS = (
    "Column '{a} seed=1' has gaps. ",
    Remedy("Pass {missing}, {exclude} or {categorical}", missing="drop", exclude=["a b", "c,d"]),
    (", or raise ", Name("draws")),
    Wording(", as with .dropna()."),
)


@pytest.mark.parametrize(
    ("kind", "builtin"),
    [
        (InputError, ValueError),
        (InputTypeError, TypeError),
        (SetupError, RuntimeError),
        (BayintWarning, UserWarning),
    ],
)
def test_in_python_it_is_the_usual_error_also_from_a_worker(kind, builtin):
    error = pickle.loads(pickle.dumps(kind("First: ", kind(*PARTS))))
    assert isinstance(error, builtin)
    expected = (
        "First: Column '{a} seed=1' has gaps. Pass missing=\"drop\", exclude=['a b', 'c,d'] or "
        "categorical=, or raise draws, as with .dropna()."
    )
    assert error.args == (expected,)
    assert str(kind(*error.parts)) == expected
