"""What one fit has learnt of its hyperparameters, which spares the fit of a like model some of its steps."""

from dataclasses import dataclass

from geovary.arrays import Array
from geovary.inference.model import LatentModel
from geovary.parameters.scales import Scale


@dataclass(frozen=True, eq=False)
class Guide:
    """The margins of theta's posterior. They place the first points of an integration, and give them no weight.

    labels: those of the hyperparameters. mode: that of the free ones.
    steps: those of the `Reparametrisation` in whose coordinates the next two are.
    quantiles: (d, scores), as distances from the mode. sds: those that the information at the mode implies.
    """

    labels: tuple[tuple[str, Scale, bool], ...]
    mode: Array
    steps: Array
    quantiles: Array
    sds: Array


def labels_of(model: LatentModel) -> tuple[tuple[str, Scale, bool], ...]:
    """Two models with the same labels have hyperparameters of the same kinds, in the same order."""
    return tuple((hyper.parameter, hyper.scale, hyper.fixed is None) for hyper in model.hypers)
