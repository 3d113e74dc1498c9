"""A message is data, which each interface puts in its own words."""

import ast
import pickle
from pathlib import Path
from string import Formatter

import pytest
from helpers import FIT, run

import bayint
from bayint._support.errors import (
    BayintWarning,
    InputError,
    InputTypeError,
    Name,
    Remedy,
    SetupError,
    Wording,
)
from bayint.cli import analysis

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


@pytest.fixture
def fail_with(tmp_path, monkeypatch):
    def run_a_command_that_raises(error):
        def fail(_):
            raise error

        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(analysis, "fit_files", fail)
        Path("cohort.csv").touch()
        return run(FIT)

    return run_a_command_that_raises


def test_a_command_names_its_options_and_leaves_the_users_text_alone(fail_with):
    result = fail_with(pickle.loads(pickle.dumps(InputError(*PARTS, Remedy(" Or {groups}.")))))
    assert result.exit_code == 2
    assert result.stderr == (
        "Error: Column '{a} seed=1' has gaps. Pass --missing drop, --exclude 'a b,\"c,d\"' or "
        "--categorical, or raise --draws Or groups=.\n"
    )


@pytest.mark.parametrize("kind", [TypeError, ValueError, RuntimeError, KeyError])
def test_a_fault_in_bayint_is_not_blamed_on_the_input(fail_with, kind):
    result = fail_with(kind("seed=1"))
    assert result.exit_code == 70
    for text in ("Traceback", kind.__name__, "seed=1", "a fault in bayint"):
        assert text in result.stderr


def test_every_remedy_is_fixed_text_that_uses_its_values():
    calls = [
        node
        for path in Path(bayint.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Remedy"
    ]
    assert calls
    for call in calls:
        assert isinstance(call.args[0], ast.Constant), ast.unparse(call)
        fields = {field for _, field, _, _ in Formatter().parse(call.args[0].value)}
        assert {keyword.arg for keyword in call.keywords if keyword.arg} <= fields
