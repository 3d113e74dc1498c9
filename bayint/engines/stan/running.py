"""Run a Stan program through CmdStan, with smaller steps if it diverges."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from bayint._support.arrays import Floats
from bayint._support.progress import progress_bar
from bayint.engines.diagnostics import Diagnostics
from bayint.engines.records import Diagnose, Draws, Settings
from bayint.engines.stan.chains import run_chains, unwinding_on_sigterm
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
    starts = [program.start(rng) for _ in range(settings.chains)]
    seed = rng.integers(2**31)
    method = ["method=sample", f"num_warmup={warmup}", f"num_samples={settings.draws}", "adapt"]
    method += [f"delta={target_acceptance}"] if warmup else ["engaged=0"]
    iterations = settings.chains * (warmup + settings.draws)
    with (
        unwinding_on_sigterm(),  # the folder holds participants' data
        cmdstanpy.disable_logging(),  # it would log what `diagnose` reports
        TemporaryDirectory(prefix="bayint-") as temporary,
    ):
        built = executable(PROGRAMS / f"{program.name}.stan", settings.progress)
        model = cmdstanpy.CmdStanModel(exe_file=built)  # on Windows, puts Stan's libraries in PATH
        data, commands, outputs = Path(temporary, "data.json"), [], []
        cmdstanpy.write_stan_json(str(data), program.data)
        for chain, start in enumerate(starts, 1):
            init, csv = Path(temporary, f"init{chain}.json"), Path(temporary, f"chain{chain}.csv")
            cmdstanpy.write_stan_json(str(init), start)
            inputs = [
                f"id={chain}",
                "random",
                f"seed={seed}",
                f"init={init}",
                "data",
                f"file={data}",
            ]
            output = ["output", f"file={csv}", "sig_figs=12", "refresh=1", "save_cmdstan_config=1"]
            commands.append([str(model.exe_file), *inputs, *output, *method])
            outputs += [csv, csv.with_name(f"{csv.stem}_config.json")]
        with progress_bar("Sampling", iterations, "iterations", settings.progress) as bar:
            run_chains(commands, bar.update)
        result: Any = cmdstanpy.from_output_files(outputs)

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
