"""A long fit says so, and shows that it is alive."""

from threading import Event

import numpy as np
import pandas as pd
import pytest
from helpers import quick_fit

import bayint
from bayint import fitting
from bayint._support import progress


def test_a_large_fit_says_so_before_any_work(monkeypatch, capsys):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(fitting, "planned", interrupted)
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 121)))
    for shown in (True, False):
        with pytest.raises(KeyboardInterrupt):
            bayint.fit(wide, 0, progress=shown)
        assert ("may take minutes: 2,000 rows" in capsys.readouterr().err) == shown


def test_a_small_fit_does_not(data, capsys):
    quick_fit(data, "y", progress=True)
    assert "minutes" not in capsys.readouterr().err


def test_a_stage_is_drawn_while_its_work_gives_no_sign(monkeypatch, capsys):
    drawn, display = Event(), progress.tqdm.display
    monkeypatch.setattr(progress.tqdm, "display", lambda *a, **k: (display(*a, **k), drawn.set()))
    monkeypatch.setattr(progress, "_TICK_SECONDS", 0.01)
    monkeypatch.setattr(progress, "_BRIEF_SECONDS", 0.02)
    with progress.stage("Choosing the terms", shown=True):
        assert drawn.wait(30)
    assert "Choosing the terms: 00:" in capsys.readouterr().err
