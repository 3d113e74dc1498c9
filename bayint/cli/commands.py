"""The commands and their options. Each imports its work only when it runs."""

from typing import Any

import click
from click import Choice, option

from bayint.cli import options as shared
from bayint.cli.failures import Command
from bayint.version import __version__

_APPROACHES = "interventional", "ctree", "gaussian", "copula", "empirical", "combined"


class _Program(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        # On Windows, click would replace the ? of `--na-values ?` by the names of files.
        return super().main(*args, windows_expand_args=False, **kwargs)


@click.group(
    cls=_Program, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="bayint")
def main() -> None:
    """Bayesian regression with interactions, explained by Shapley values with credible intervals.

    Exit codes: 0 done, 2 bad input, 3 done but not converged, 70 a fault in bayint.
    """


@main.command(cls=Command)
@click.argument("files", metavar="FILE...", callback=shared.matching_files, nargs=-1, required=True)
@option("--outcome", required=True, metavar="NAME", help="The column to model.")
@option("--out", required=True, type=shared.FOLDER, help="The folder for the results.")
@option("--model", type=Choice(["linked", "rules"]), default="linked", show_default=True)
@shared.names("--exposure", "The predictors that the report leads with.")
@shared.names("--subgroups", "Predictors within whose levels each exposure's effect is also given.")
@shared.together(shared.variables, shared.identifier, shared.reading)
@shared.together(shared.names("--auxiliary", "Columns that only help to impute."), shared.models)
@shared.together(shared.sampling, shared.results)
@option("--include-data", is_flag=True, help="Keep the participants' rows in the saved fit.")
def fit(**options: Any) -> None:
    """Fit a table, and write its tables and a report.

    FILE is CSV, TSV, Excel, Parquet, SPSS, Stata or SAS; several are imputations of one table. Of
    the results, report.html is made to be shared, and shapley.csv holds each participant's values.
    """
    from bayint.cli import analysis

    analysis.fit_files(options)


@main.command(cls=Command)
@shared.new_rows
@option(
    "--background", type=shared.FILE, help="Rows to compare with; by default the training rows."
)
@option("--approach", type=Choice(_APPROACHES), help="Interventional by default.")
@option(
    "--scale",
    type=Choice(["link", "response"]),
    help="Link (log-odds, log rate; the default), or response (probability, rate).",
)
@option("--part", default="total", help="Or main, interaction, linear or rule.")
@option("--n-samples", type=int, help="For a coalition, where there is no closed form.")
@option("--max-coalitions", type=int, help="Beyond this many, coalitions are sampled.")
@shared.together(shared.period, shared.seed, shared.reading, shared.results)
def explain(**options: Any) -> None:
    """Give the Shapley values of each row in FILE, as CSV.

    FIT is a saved fit, or the folder that `bayint fit` wrote.
    """
    from bayint.cli import new_rows

    new_rows.explain(options)


@main.command(cls=Command)
@shared.new_rows
@option(
    "--scale",
    type=Choice(["link", "response"]),
    help="Response (probability, rate; the default), or link (log-odds, log rate).",
)
@option(
    "--interval",
    type=Choice(["mean", "observation"]),
    help="For the mean by default. A new count needs its person-time in FILE.",
)
@option(
    "--cluster",
    type=Choice(["typical", "known"]),
    help="A typical one by default. Each row's own needs a fit that was saved with its rows.",
)
@shared.together(shared.period, shared.reading, shared.results)
def predict(**options: Any) -> None:
    """Predict each row in FILE, as CSV.

    FIT is a saved fit, or the folder that `bayint fit` wrote.
    """
    from bayint.cli import new_rows

    new_rows.predict(options)


@main.command(cls=Command)
@shared.saved_fit
@shared.names("--exposure", "The predictors to change, each in turn; by default all.")
@option("--mixture", is_flag=True, help="Move the exposures together, through their quantiles.")
@shared.names("--change", "An amount to add, or values to compare, the reference first.")
@shared.names("--by", "Columns that make strata.")
@option("--compare", is_flag=True, help="Give each stratum's effect against the first's.")
@option("--curve", is_flag=True, help="Give the exposure-response curve.")
@shared.names("--reference", "The value that a curve is against; by default the median.")
@shared.names("--values", "The values along a curve.")
@option("--simultaneous", is_flag=True, help="Give a band that holds the whole curve.")
@option("--measure", help="Such as risk_ratio; by default that of the family's coefficients.")
@option("--at", type=float, help="For a time to event: the time of the risk.")
@shared.since
@option(
    "--conditional/--marginal",
    default=None,
    help="Average the rows' own ratios (the default without --measure), or their outcomes.",
)
@option("--corrected/--no-corrected", default=None, help="Undo shrinkage (the default).")
@option("--data", type=shared.FILE, help="The rows to average over.")
@shared.together(shared.reading, shared.results)
def effects(**options: Any) -> None:
    """Give effects, contrasts between strata, or a curve, as CSV.

    FIT is a saved fit, or the folder that `bayint fit` wrote. Unless it was made with
    --include-data, give the file that was fitted as --data.
    """
    from bayint.cli import effects

    effects.effects(options)


@main.command(cls=Command)
@click.argument("truth")
@option(
    "--out", required=True, type=shared.FOLDER, help="The folder to write to, and to resume from."
)
@option(
    "--model",
    type=Choice(["linked", "rules", "least-squares"]),
    multiple=True,
    default=["linked", "least-squares"],
    show_default=True,
    help="May be repeated.",
)
@option("--replicates", type=int, default=100, show_default=True, help="Training sets.")
@option("--n-train", type=int, help="The rows in each.")
@option("--n-test", type=int, help="The rows that intervals are checked on.")
@option("--n-jobs", type=int, help="Workers; by default one to a core.")
@option("--sd", type=float, help="Of a generator's noise.")
@option("--outcome", metavar="NAME", help="Of a master table.")
@option(
    "--noise", type=click.IntRange(0), default=0, help="Noise columns to add to a master table."
)
@shared.together(shared.variables, shared.reading, shared.models, shared.sampling, shared.results)
def coverage(**options: Any) -> None:
    """Measure how often Shapley intervals cover.

    TRUTH is friedman, two_way, steps or null, or the file of a large master table. Run the same
    command again to resume, or with more --replicates to go on.
    """
    from bayint.cli import study

    study.coverage(options)


@main.command(cls=Command)
@option("--out", type=shared.FOLDER, help="A folder for the tables and the report.")
@shared.results
def demo(**options: Any) -> None:
    """Analyse cholesterol in the example data."""
    from bayint.cli import analysis

    analysis.demo(options)


@main.command(cls=Command)
def doctor() -> None:
    """Say whether the Stan engine works, and how to mend it. Exits with 1 if it does not."""
    from bayint.cli import diagnosis

    diagnosis.check_engines()
