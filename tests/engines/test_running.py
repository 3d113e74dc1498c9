"""Seeds, threads, progress, Ctrl-C, and where Stan keeps its files."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import pytest
from helpers import cohort, inside, quick_fit
from pandas.testing import assert_frame_equal
from threadpoolctl import threadpool_info

from bayint.engines.gibbs import running as gibbs
from bayint.engines.gibbs.linked.sampler import LinkedGibbs
from bayint.engines.stan.cmdstan import executable
from bayint.engines.stan.program import PROGRAMS


@pytest.mark.parametrize("binary", [False, True])
def test_a_seed_gives_the_same_draws_on_any_number_of_cores(engine, binary, monkeypatch):
    data, tables = cohort(binary=binary), []
    for cores, seed in ((1, 7), (3, 7), (3, 8)):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", cores)
        tables.append(quick_fit(data, "y", engine=engine, seed=seed, chains=3).summary())
    assert_frame_equal(tables[0], tables[1], check_exact=True)
    assert not tables[1].equals(tables[2])


def test_an_unseeded_fit_can_be_repeated_and_leaves_global_state_alone(data):
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    first = quick_fit(data, "y", seed=None)
    assert first.seed != quick_fit(data, "y", seed=None).seed
    assert_frame_equal(quick_fit(data, "y", seed=first.seed).summary(), first.summary())
    assert (np.random.get_state()[1] == before).all()  # noqa: NPY002


def test_chains_and_blas_do_not_oversubscribe(data, monkeypatch):
    def blas_threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    advance, threads, during, before = LinkedGibbs.advance, set(), set(), blas_threads()

    def spy(*arguments):
        threads.add(threading.current_thread())
        during.update(blas_threads())
        advance(*arguments)

    monkeypatch.setattr(LinkedGibbs, "advance", spy)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 2)
    quick_fit(data, "y", chains=6, draws=100)
    assert max(int(thread.name[-1]) for thread in threads - {threading.current_thread()}) == 1
    assert during == {1}
    assert blas_threads() == before


@pytest.mark.parametrize("settled", [True, False])
def test_a_longer_run_keeps_its_draws_only_if_the_chains_agreed(data, monkeypatch, settled):
    def coef(draws, extensions):
        monkeypatch.setattr(gibbs, "_extension", lambda *_: extensions.pop(0))
        return inside(quick_fit(data, "y", draws=draws, warmup=50, robust=False)).draws.coef

    monkeypatch.setattr(gibbs, "_SETTLED_R_HAT", np.inf if settled else 0)
    every = coef(1000, [1])
    expected = every[:, 5:600:6] if settled else every[:, 405::6]
    np.testing.assert_array_equal(coef(100, [3, 2, 1]), expected)


def test_a_run_that_is_a_little_short_grows_a_little(data, monkeypatch):
    def coef(draws, extensions):
        monkeypatch.setattr(gibbs, "_extension", lambda *_: extensions.pop(0))
        return inside(quick_fit(data, "y", draws=draws, warmup=50, robust=False)).draws.coef

    monkeypatch.setattr(gibbs, "_SETTLED_R_HAT", np.inf)
    kept = np.arange(4, 401, 4)  # thinned by 3 at most at first, and then by 4
    kept[kept <= 300] -= kept[kept <= 300] % 3
    np.testing.assert_array_equal(coef(100, [8, 1.25, 1]), coef(400, [1])[:, kept - 1])


def test_progress_is_shown_on_request_only(data, engine, capfd):
    quick_fit(data, "y", engine=engine)
    assert capfd.readouterr() == ("", "")
    quick_fit(data, "y", engine=engine, progress=True)
    printed = capfd.readouterr()
    assert "100%" in printed.err
    assert printed.out == ""


def test_ctrl_c_stops_the_chains(data, monkeypatch, request):
    # A shell's background job starts with the signal ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    advance, after_signal = LinkedGibbs.advance, []

    def spy(self, state, rng, sweeps, *rest):
        if after_signal or sweeps.first > 100:
            after_signal.append(sweeps)
            assert len(after_signal) < 100, "the chains ran on"
            if after_signal[0] is sweeps:
                signal.raise_signal(signal.SIGINT)
        advance(self, state, rng, sweeps, *rest)

    monkeypatch.setattr(LinkedGibbs, "advance", spy)
    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        quick_fit(data, "y", warmup=10**9)
    assert len(after_signal) < 100
    assert threading.active_count() <= threads + 1  # tqdm keeps one


def test_without_cmdstan_the_error_says_how_to_get_it(data, monkeypatch, tmp_path):
    monkeypatch.delenv("CMDSTAN", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(RuntimeError, match=r"conda-forge cmdstan.*install_cmdstan.*gibbs"):
        quick_fit(data, "y", engine="stan")
    assert not list(tmp_path.iterdir())


def test_parallel_stan_fits_agree_and_leave_no_files(cmdstan, data, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    script = (
        "import helpers;"
        "print(helpers.quick_fit(helpers.cohort(), 'y', engine='stan').summary().to_csv())"
    )
    options = {"cwd": Path(__file__).parents[1], "env": os.environ | {"TMPDIR": str(tmp_path)}}
    with ThreadPoolExecutor() as pool:
        command = [sys.executable, "-c", script]
        tables = set(pool.map(lambda _: subprocess.check_output(command, **options), range(2)))
    assert {table.decode().strip() for table in tables} == {
        quick_fit(data, "y", engine="stan").summary().to_csv().strip()
    }
    assert not list(tmp_path.iterdir())


def test_programs_compile_once_in_a_cache_keyed_by_content(cmdstan, monkeypatch, tmp_path):
    import cmdstanpy

    compiled = []

    def compile_stan_file(source, **_):
        compiled.append(source.read_text())
        source.with_suffix("").touch()
        return source.with_suffix("")

    monkeypatch.setattr(cmdstanpy, "compile_stan_file", compile_stan_file)
    monkeypatch.setattr("bayint.engines.stan.cmdstan.user_cache_path", lambda _: tmp_path / "cache")
    for text in ("one", "one", "two"):
        with ThreadPoolExecutor(4) as pool:
            (built,) = set(pool.map(executable, ["model"] * 4, [text] * 4, [False] * 4))
        assert built.is_relative_to(tmp_path / "cache")
    assert compiled == ["one", "two"]
    assert {path.suffix for path in PROGRAMS.rglob("*") if path.is_file()} == {".stan"}
