"""`help()` describes every argument of a public function or class, and gives an example."""

import doctest
import inspect
import re
from operator import attrgetter

import pytest

import bayint

NAMES = [
    *bayint.__all__,
    *(f"studies.{name}" for name in bayint.studies.__all__),
    *(f"datasets.{name}" for name in dir(bayint.datasets) if name.startswith("load_")),
]
PUBLIC = {name: found for name in NAMES if callable(found := attrgetter(name)(bayint))}
# Users get these from a function, and never call them.
NOT_CALLED = {"Fit", "ShapleyValues", "studies.Coverage", "studies.Approximation"}
WITHOUT_EXAMPLES = {"Fit", "ShapleyValues"}


def described_parameters(docstring):
    """The names on the unindented lines of its Parameters section."""
    section = re.search(r"^Parameters\n-+\n(.*?)(\n\n\w+\n-+\n|\Z)", docstring, re.M | re.S)
    headings = re.findall(r"^\S.*", section[1], re.M) if section else []
    return {name.strip(" *") for heading in headings for name in heading.split(",")}


@pytest.mark.parametrize("name", sorted(PUBLIC.keys() - NOT_CALLED - {"ConvergenceWarning"}))
def test_a_docstring_describes_just_the_parameters_that_there_are(name):
    parameters = inspect.signature(PUBLIC[name]).parameters
    assert described_parameters(inspect.getdoc(PUBLIC[name])) == set(parameters)


@pytest.mark.parametrize("name", sorted(PUBLIC.keys() - WITHOUT_EXAMPLES))
def test_a_docstring_has_an_example_that_uses_only_public_names(name):
    examples = doctest.DocTestParser().get_examples(inspect.getdoc(PUBLIC[name]))
    code = "".join(example.source for example in examples)
    compile(code, name, "exec")
    used = set(re.findall(r"\bbayint\.((?:studies\.|datasets\.)?\w+)", code))
    assert used
    assert used <= PUBLIC.keys()
