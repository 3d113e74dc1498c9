"""Run a Stan program through cmdstanpy, with smaller steps if it diverges."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from bayint._support.arrays import Floats
from bayint._support.parallel import core_count
from bayint.engines.diagnostics import Diagnostics
from bayint.engines.records import Diagnose, Draws, Settings
from bayint.engines.stan.cmdstan import PROGRAMS, executable

_ARVIZ_NAMES = {
    "lp__": "lp",
    "accept_stat__": "acceptance_rate",
    "stepsize__": "step_size",
    "treedepth__": "tree_depth",
    "n_leapfrog__": "n_steps",
    "divergent__": "diverging",
    "energy__": "energy",
}


@dataclass(frozen=True, eq=False)
class Program:
    """A program in `stan/`, with its inputs."""

    name: str
    data: dict[str, Any]
    start: Callable[[np.random.Generator], dict[str, Any]]  # one chain's initial values
    scales: Mapping[str, tuple[int, ...]]  # the variables to keep beside `coef`, and their shapes
    warmup: int  # the default
    target_acceptances: tuple[float, ...]  # tried in turn


def run_stan(program: Program, settings: Settings, diagnose: Diagnose) -> tuple[Draws, Diagnostics]:
    rng = np.random.default_rng(settings.seed)
    for target_acceptance in program.target_acceptances:
        draws = _sample(program, settings, target_acceptance, rng)
        diagnostics = diagnose(draws)
        if diagnostics.divergences == 0:
            break
    return draws, diagnostics


def _sample(
    program: Program, settings: Settings, target_acceptance: float, rng: np.random.Generator
) -> Draws:
    import cmdstanpy  # only this engine should pay for the import

    warmup = program.warmup if settings.warmup is None else settings.warmup
    adaptation: dict[str, Any] = {"adapt_delta": target_acceptance} if warmup else {}
    # cmdstanpy would log what `diagnose` reports.
    with cmdstanpy.disable_logging(), TemporaryDirectory(prefix="bayint-") as folder:
        built = executable(PROGRAMS / f"{program.name}.stan", settings.progress)
        result = cmdstanpy.CmdStanModel(exe_file=built).sample(
            data=program.data,
            inits=[program.start(rng) for _ in range(settings.chains)],
            seed=int(rng.integers(2**31)),
            chains=settings.chains,
            parallel_chains=min(settings.chains, core_count()),
            iter_warmup=warmup,
            iter_sampling=settings.draws,
            adapt_engaged=warmup > 0,
            sig_figs=12,
            output_dir=folder,
            show_progress=settings.progress,
            **adaptation,
        )

        def variable(name: str, shape: tuple[int, ...]) -> Floats:
            values = result.stan_variable(name) if all(shape) else np.empty(0)
            return values.reshape(settings.chains, settings.draws, *shape)

        return Draws(
            coef=variable("coef", (-1,)),
            scales={name: variable(name, shape) for name, shape in program.scales.items()},
            sample_stats={
                _ARVIZ_NAMES[name]: values.T.copy()
                for name, values in result.method_variables().items()
            },
        )
