"""The example data, the docs' examples, and the wheel."""

import inspect
import os
import re
import shutil
import subprocess
import sys
import zipfile
from operator import attrgetter
from pathlib import Path

import pytest
from helpers import with_few_replicates

import bayint

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLES = [page for page in PAGES if "```python" in page.read_text()]


def test_nhanes_is_adults_in_natural_units():
    complete, everyone = bayint.datasets.load_nhanes(), bayint.datasets.load_nhanes(False)
    assert (len(complete), len(everyone)) == (4071, 5265)
    assert not complete.isna().any(axis=None)
    assert complete.age.agg(["min", "max"]).tolist() == [20, 80]
    assert 180 < complete.total_chol.mean() < 200
    assert 120 < complete.sbp.mean() < 135
    assert complete.income_poverty_ratio.min() == 0
    assert complete.smoking.value_counts().index.tolist() == ["never", "former", "current"]


@pytest.mark.parametrize("page", EXAMPLES, ids=lambda page: page.name)
def test_examples_in_the_docs_run(cmdstan, page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    code = "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
    exec(with_few_replicates(code), names)
    assert any(isinstance(value, bayint.Fit | bayint.studies.Coverage) for value in names.values())


def test_the_reference_has_every_public_name_with_its_arguments():
    page = (ROOT / "docs" / "reference.md").read_text()
    calls = dict(re.findall(r"`([\w.]+)\((.*?)\)`", page))
    del calls["help"]
    for name, arguments in calls.items():
        parameters = inspect.signature(attrgetter(name)(bayint)).parameters.values()
        bare = [inspect.Parameter(p.name, p.kind) for p in parameters if p.name != "self"]
        assert f"{name}({arguments})" == f"{name}{inspect.Signature(bare)}"
    public = [*bayint.__all__, *(f"studies.{name}" for name in bayint.studies.__all__)]
    public += [*dir(bayint.Fit), *dir(bayint.ShapleyValues)]
    absent = [name for name in public if name[0] != "_" and not re.search(rf"[`.]{name}\b", page)]
    assert not absent


def test_links_in_the_docs_lead_somewhere():
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert anchor in anchors, (page.name, path, anchor)


def test_the_readme_leads_to_every_page():
    linked = re.findall(r"\]\((docs/[\w/-]+\.md)", (ROOT / "README.md").read_text())
    assert {ROOT / path for path in linked} == set(PAGES[1:])


def test_pages_that_the_code_cites_exist():
    for source in ROOT.glob("bayint/**/*.py"):
        for path in re.findall(r"docs/[\w/-]+\.md", source.read_text()):
            assert (ROOT / path).exists(), (source.name, path)


def test_the_wheel_runs_both_engines_outside_the_checkout(cmdstan, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    site = tmp_path / "site packages"
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site)
    for compiled in ROOT.glob("bayint/**/*.nb[ic]"):  # valid only if the wheel has every source
        copy = site / compiled.relative_to(ROOT)
        copy.parent.mkdir(exist_ok=True, parents=True)
        shutil.copy(compiled, copy)
    script = """if True:
        import bayint
        from bayint.engines.stan.program import PROGRAMS
        print(PROGRAMS)
        for engine in ("gibbs", "stan"):
            data = bayint.datasets.load_nhanes()[["total_chol", "age", "sex", "bmi"]]
            fit = bayint.fit(data, "total_chol", engine=engine, seed=1)
            print(fit.shapley().importance().index[0], fit.diagnostics.converged)
    """
    environment = os.environ | {"PYTHONPATH": str(site)}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    lines = [line for line in printed.decode().splitlines() if line.strip()]
    assert lines == [str(site / "bayint" / "stan"), "age True", "age True"]
