"""The models of a field over periods."""

from geovary.fields.iid import iid
from geovary.fields.structure import Structure
from geovary.fields.temporal.ar1 import ar1, rho_hyper
from geovary.fields.temporal.drift import Drift, trend_hyper
from geovary.fields.temporal.walks import random_walk, seasonal
from geovary.formula.encoding.frame import Schema
from geovary.terms.builder import Builder
from geovary.terms.field_models.field_model import TimeModel
from geovary.terms.options import Option, count, distribution, flag, held, one_of, sharing, whole


class WalkModel(TimeModel):
    name, order, continuous = "rw1", 1, True
    start = Option(one_of(("centred", "flat", "proper")), "centred")
    haar = Option(flag, None)

    @property
    def centred(self) -> bool:
        return self.start == "centred"

    @property
    def flat(self) -> bool:
        return self.start == "flat"

    @property
    def random_level(self) -> bool:
        return self.flat and self.order == 1

    def structure(self, builder: Builder) -> Structure:
        schema = builder.schema
        arguments = schema.periods, self.order, self.start, self.scale, schema.before, schema.after
        return builder.once((*arguments, self.haar), random_walk, *arguments, bool(self.haar))


class SecondOrderWalkModel(WalkModel):
    name, order = "rw2", 2


class _KnotModel(TimeModel):
    """A model that knots= can put on fewer times than there are periods."""

    continuous = True
    knots = Option(count(2), None)

    def unknowns(self, schema: Schema) -> int:
        return schema.axis.size - max(schema.periods - (self.knots or schema.periods), 0)


class DriftModel(_KnotModel):
    name, centred = "drift", True
    trend = Option(sharing, "own")
    trend_prior = Option(distribution, None, prior_of="trend")

    def structure(self, builder: Builder) -> Structure:
        schema, trend = builder.schema, None
        knots = min(self.knots or schema.periods, schema.periods)
        if knots > 2:  # through two values, a walk is a line already
            key, label, agreed = builder.shared(self, "trend", "trend_prior")
            trend = builder.once(key, trend_hyper, label, agreed.trend_prior, held(self.trend))
        return Drift(schema.periods, knots, trend, schema.before, schema.after)


class Ar1Model(_KnotModel):
    name, autoregressive = "ar1", True
    rho = Option(sharing, "own")
    rho_prior = Option(distribution, None, prior_of="rho")

    def structure(self, builder: Builder) -> Structure:
        key, label, agreed = builder.shared(self, "rho", "rho_prior", label="time")
        rho = builder.once(key, rho_hyper, label, agreed.rho_prior, held(self.rho))
        return ar1(builder.schema.periods, rho, builder.schema.before, builder.schema.after, self.knots)


class IndependentPeriods(TimeModel):
    name, neighbours = "iid", 1

    def structure(self, builder: Builder) -> Structure:
        return iid(builder.schema.periods, builder.schema.before, builder.schema.after)


class SeasonalModel(TimeModel):
    name, centred = "seasonal", True
    period = Option(whole, None)

    def objection(self) -> str | None:
        advice = "A seasonal term needs the number of periods in a cycle, as in period=12."
        return advice if self.period is None else None

    def structure(self, builder: Builder) -> Structure:
        schema = builder.schema
        assert self.period is not None
        return seasonal(schema.periods, self.period, self.scale, schema.before, schema.after)
