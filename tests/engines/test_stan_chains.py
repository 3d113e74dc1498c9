"""Stan's processes end with the fit, however it ends."""

import os
import signal
import sys
import time
from pathlib import Path

import psutil
import pytest
from helpers import quick_fit

from bayint.engines.stan.chains import run_chains

ENDLESS = "bayint.fit(pd.read_csv('cohort.csv'), 'y', engine='stan', warmup=10**8, progress=False)"
SCRIPT = ["-c", f"import bayint, pandas as pd; {ENDLESS}"]
COMMAND = "-m bayint fit cohort.csv --outcome y --out out --engine stan --warmup 100000000"


def within(seconds, condition):
    deadline = time.monotonic() + seconds
    while not (found := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return found


def runs(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(
    ("arguments", "killer", "code"),
    [
        (SCRIPT, signal.SIGTERM, -signal.SIGTERM),
        (SCRIPT, signal.SIGKILL, -signal.SIGKILL),
        (COMMAND.split(), signal.SIGTERM, 128 + signal.SIGTERM),
    ],
)
def test_no_chain_outlives_python(cmdstan, data, tmp_path, arguments, killer, code):
    quick_fit(data, "y", engine="stan")  # compiles
    data.to_csv(tmp_path / "cohort.csv", index=False)
    (temporary := tmp_path / "temporary").mkdir()
    env = os.environ | {"TMPDIR": str(temporary), "PYTHONPATH": str(Path(__file__).parents[2])}
    python, chains = psutil.Popen([sys.executable, *arguments], cwd=tmp_path, env=env), []
    try:
        assert within(120, lambda: list(temporary.glob("*/chain1.csv")))
        chains = python.children()
        assert chains
        python.send_signal(killer)
        assert python.wait(20) == code
        assert within(20, lambda: not any(map(runs, chains)))
        assert killer == signal.SIGKILL or not list(temporary.glob("*/*"))
    finally:
        for process in filter(runs, [python, *chains]):
            process.kill()


def test_a_failed_chain_is_quoted_and_stops_the_others():
    failing, endless = "raise SystemExit('no initial values')", "import time; time.sleep(600)"
    with pytest.raises(RuntimeError, match=r"code 1, after:\nno initial values"):
        run_chains([[sys.executable, "-c", code] for code in (failing, endless)], lambda: None)


def test_stan_runs_without_warm_up_and_with_one_chain(cmdstan, data):
    tree = quick_fit(data, "y", engine="stan", warmup=0, chains=1).to_arviz()
    assert tree.sample_stats["diverging"].shape == (1, 30)
    assert tree.sample_stats["diverging"].dtype == bool
