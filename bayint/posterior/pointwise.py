"""Each training row's log-likelihood under each draw, which leave-one-out needs."""

from collections.abc import Callable

from bayint._support.arrays import Floats
from bayint.data.training import Training
from bayint.posterior.posterior import Posterior, family_parameters, with_person_time

Pointwise = Callable[[slice], Floats]


def pointwise_log_likelihood(posterior: Posterior, training: Training) -> Pointwise:
    """A function from a run of the posterior's training rows to an array (rows, draws).

    For a time to event it is the log density of the row's exit, with every cause's hazard.
    """
    pairs = zip(posterior.causes, (training, *training.competing()), strict=True)
    first, *others = (_of_one_outcome(cause, table) for cause, table in pairs)
    return lambda rows: sum((other(rows) for other in others), first(rows))


def _of_one_outcome(posterior: Posterior, training: Training) -> Pointwise:
    if posterior.baseline and training.follow_up:
        of_rows = posterior.baseline.of_rows(training.follow_up)
        return lambda rows: of_rows(posterior.eta(training.x[:, rows]), rows)
    parameters = family_parameters([posterior])

    def log_likelihood(rows: slice) -> Floats:
        eta = with_person_time(posterior.eta(training.x[:, rows]), training.person_time, rows)
        return posterior.family.log_likelihood(training.y[rows], eta, parameters)

    return log_likelihood
