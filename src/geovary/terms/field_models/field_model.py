"""What every model of a field over space or time provides."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

from geovary.fields.structure import Structure
from geovary.formula.encoding.entries import Entries
from geovary.formula.encoding.frame import Frame, Schema
from geovary.parameters.priors import NARROW_SD
from geovary.terms.axes import Axis
from geovary.terms.builder import Builder
from geovary.terms.options import Configurable, Option, flag

SPACE_MODELS: dict[str, type["SpaceModel"]] = {}
TIME_MODELS: dict[str, type["TimeModel"]] = {}


class FieldModel(Configurable, Axis):
    """The prior of a field along places or periods. A subclass that sets `name` can be chosen with model=.

    Terms take the options that it declares, and it is made from a term's options.
    """

    registry: ClassVar[dict[str, Any]]
    scale = Option(flag, True)

    def __init__(self, options: Mapping[str, Any]) -> None:
        self.options = options

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            cls.registry[cls.name] = cls

    @abstractmethod
    def structure(self, builder: Builder) -> Structure:
        """Its precision, with variance 1 unless it uses `builder.sd`."""

    @property
    def centred(self) -> bool:
        """Whether it sums to zero, and so needs a global effect beside it."""
        return False

    def objection(self) -> str | None:
        """Why it cannot have these options, if it cannot."""
        return None


class SpaceModel(FieldModel):
    """discrete: it is for areas, and not for a mesh. independent: neighbouring places are unrelated.

    baseline_sd: the default prior of its standard deviation where it multiplies no numeric covariate.
    """

    registry = SPACE_MODELS
    discrete: ClassVar[bool]
    independent = False
    baseline_sd = NARROW_SD
    piece_levels = Option(partial(flag, words=("largest",)), True)

    @property
    def on_vertices(self) -> bool:
        """Whether it has a latent value at each vertex of the model's mesh."""
        return not self.discrete

    @property
    def width(self) -> int:
        return 1 if self.discrete else 3

    def size(self, schema: Schema) -> int:
        return schema.places

    def entries(self, frame: Frame) -> Entries:
        return frame.place_entries


class AreaModel(SpaceModel):
    """A model with one value for each area, in the order of the map."""

    discrete, neighbours = True, 7


class MeshModel(SpaceModel):
    """A model with one value for each vertex of the mesh."""

    discrete, neighbours = False, 30


class TimeModel(FieldModel):
    """A model with one value for each period, those `schema.before` and `schema.after` the data included.

    Adding periods at either end must leave the distribution of the others as it was.
    continuous: it has values between two periods, which `fields.temporal.bridge` gives.
    autoregressive: it reverts to its mean at a rate that is a parameter.
    """

    registry = TIME_MODELS
    neighbours = 3
    continuous = False
    autoregressive = False

    @property
    def flat(self) -> bool:
        """Whether its level has a flat prior, and so takes the place of a global effect."""
        return False

    @property
    def random_level(self) -> bool:
        """Whether that level counts as a random effect all the same."""
        return False

    def size(self, schema: Schema) -> int:
        return schema.axis.size

    def entries(self, frame: Frame) -> Entries:
        return frame.period_entries if self.continuous else Entries.at(frame.period_positions)
