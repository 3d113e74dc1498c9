"""Run a Stan program through CmdStan, with smaller steps if it diverges."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from bayint._support.arrays import Floats
from bayint._support.progress import progress_bar
from bayint.engines.diagnostics import Diagnostics
from bayint.engines.records import Diagnose, Draws, Problem, Settings
from bayint.engines.stan.chains import run_chains, unwinding_on_sigterm
from bayint.engines.stan.cmdstan import executable
from bayint.engines.stan.linked import linked_part
from bayint.engines.stan.program import PriorPart, check_rows_fit, family_data, source
from bayint.engines.stan.rules import rules_part
from bayint.families.family import Family
from bayint.models.linked_prior import LinkedPrior

_ARVIZ_NAMES = {
    "lp__": "lp",
    "accept_stat__": "acceptance_rate",
    "stepsize__": "step_size",
    "treedepth__": "tree_depth",
    "n_leapfrog__": "n_steps",
    "divergent__": "diverging",
    "energy__": "energy",
}


def sample_by_stan(
    problem: Problem, settings: Settings, diagnose: Diagnose
) -> tuple[Draws, Diagnostics]:
    check_rows_fit(problem)
    prior, rng = problem.plan.prior, np.random.default_rng(settings.seed)
    part = linked_part(prior, problem) if isinstance(prior, LinkedPrior) else rules_part(prior)
    inputs, family = part.data | family_data(problem, part), problem.likelihood.family
    for target_acceptance in part.target_acceptances:
        draws = _sample(part, family, inputs, settings, target_acceptance, rng)
        diagnostics = diagnose(draws)
        if diagnostics.divergences == 0:
            break
    return draws, diagnostics


def _sample(
    prior: PriorPart,
    family: Family,
    inputs: dict[str, Any],
    settings: Settings,
    target_acceptance: float,
    rng: np.random.Generator,
) -> Draws:
    import cmdstanpy  # only this engine should pay for the import

    warmup = prior.warmup if settings.warmup is None else settings.warmup
    intercepts = {"intercept_z": np.zeros(inputs["n_clusters"])}
    starts = [prior.start(rng) | intercepts for _ in range(settings.chains)]
    seed = rng.integers(2**31)
    method = ["method=sample", f"num_warmup={warmup}", f"num_samples={settings.draws}", "adapt"]
    method += [f"delta={target_acceptance}"] if warmup else ["engaged=0"]
    iterations = settings.chains * (warmup + settings.draws)
    with (
        unwinding_on_sigterm(),  # the folder holds participants' data
        cmdstanpy.disable_logging(),  # it would log what `diagnose` reports
        TemporaryDirectory(prefix="bayint-") as temporary,
    ):
        built = executable(
            f"{prior.name}_{family.name}", source(prior.name, family.name), settings.progress
        )
        model = cmdstanpy.CmdStanModel(exe_file=built)  # on Windows, puts Stan's libraries in PATH
        data, commands, outputs = Path(temporary, "data.json"), [], []
        cmdstanpy.write_stan_json(str(data), inputs)
        for chain, start in enumerate(starts, 1):
            init, csv = Path(temporary, f"init{chain}.json"), Path(temporary, f"chain{chain}.csv")
            cmdstanpy.write_stan_json(str(init), start)
            files = [
                f"id={chain}",
                "random",
                f"seed={seed}",
                f"init={init}",
                "data",
                f"file={data}",
            ]
            output = ["output", f"file={csv}", "sig_figs=12", "refresh=1", "save_cmdstan_config=1"]
            commands.append([str(model.exe_file), *files, *output, *method])
            outputs += [csv, csv.with_name(f"{csv.stem}_config.json")]
        with progress_bar("Sampling", iterations, "iterations", settings.progress) as bar:
            run_chains(commands, bar.update)
        result: Any = cmdstanpy.from_output_files(outputs)

        def variable(name: str, shape: tuple[int, ...]) -> Floats:
            values = result.stan_variable(name) if all(shape) else np.empty(0)
            return values.reshape(settings.chains, settings.draws, *shape)

        shapes = {**prior.scales, **dict.fromkeys(family.parameters, ())}
        return Draws(
            coef=variable("coef", (-1,)),
            scales={name: variable(name, shape) for name, shape in shapes.items()},
            sample_stats={
                _ARVIZ_NAMES[name]: values.T.copy()
                for name, values in result.method_variables().items()
            },
        )
