"""The models of a field over areas."""

from abc import abstractmethod

from geovary.domains.areas.areas import Areas
from geovary.domains.domain import require
from geovary.fields.iid import iid
from geovary.fields.spatial.aggregation import Coarse
from geovary.fields.spatial.autoregressive import car, dependence_hyper, sar
from geovary.fields.spatial.besag import besag
from geovary.fields.spatial.bym import bym, bym2
from geovary.fields.spatial.graph import Graph
from geovary.fields.spatial.leroux import leroux
from geovary.fields.spatial.mixing import mixing_hyper
from geovary.fields.structure import Structure
from geovary.formula.encoding.frame import Schema
from geovary.terms.axes import axis_of
from geovary.terms.builder import Builder
from geovary.terms.field_models.coarsening import coarse_graph
from geovary.terms.field_models.field_model import AreaModel, TimeModel
from geovary.terms.options import Option, count, distribution, held, number, sharing


def graph_of(builder: Builder) -> Graph:
    return builder.once("graph", Graph, require(builder.schema.space, Areas, "This field").adjacency)


class _RegionModel(AreaModel):
    """A model that regions= can put on groups of neighbouring areas."""

    regions = Option(count(2), None)

    @abstractmethod
    def on_graph(self, graph: Graph, builder: Builder) -> Structure: ...

    def unknowns(self, schema: Schema) -> int:
        return min(self.regions or schema.places, schema.places)

    def structure(self, builder: Builder) -> Structure:
        graph = graph_of(builder)
        if self.regions is None or self.regions >= graph.size:
            return self.on_graph(graph, builder)
        coarse, members = builder.once(("regions", self.regions), coarse_graph, graph, self.regions)
        return Coarse(self.on_graph(coarse, builder), members)


class BesagModel(_RegionModel):
    name, centred = "besag", True

    def on_graph(self, graph: Graph, builder: Builder) -> Structure:
        return besag(graph, self.scale, self.piece_levels)


class _ConvolutionModel(AreaModel):
    centred = True

    def unknowns(self, schema: Schema) -> int:
        return 2 * schema.places


class BymModel(_ConvolutionModel):
    name = "bym"
    sd_iid = Option(number, None)
    prior_iid = Option(distribution, None, prior_of="sd_iid")

    def structure(self, builder: Builder) -> Structure:
        sds = builder.sd(" structured"), builder.extra_sd(" unstructured", self.prior_iid, self.sd_iid)
        return bym(graph_of(builder), *sds, self.scale, self.piece_levels)


class Bym2Model(_ConvolutionModel):
    name = "bym2"
    mixing = Option(number, None)
    mixing_prior = Option(distribution, None, prior_of="mixing")

    def objection(self) -> str | None:
        advice = "The model 'bym2' is scaled by definition. With scale=False, add model='besag' or 'bym'."
        return None if self.scale else advice

    def structure(self, builder: Builder) -> Structure:
        graph, given = graph_of(builder), (self.mixing_prior, self.mixing, bool(self.piece_levels))
        return bym2(
            graph, builder.own("mixing", mixing_hyper, builder.label, graph, *given), self.piece_levels
        )


class CarModel(_RegionModel):
    name, precision = "car", staticmethod(car)
    dependence = Option(sharing, "shared")
    dependence_prior = Option(distribution, None, prior_of="dependence")

    def on_graph(self, graph: Graph, builder: Builder) -> Structure:
        time = axis_of(builder.axes, TimeModel)
        suffix = " in space" if time and time.autoregressive else ""  # both parameters are shown as rho
        key, label, agreed = builder.shared(
            self, "dependence", "dependence_prior", label="space", suffix=suffix
        )
        given = agreed.dependence_prior, held(self.dependence)
        return self.precision(graph, builder.once(key, dependence_hyper, label, self.name, *given))


class SarModel(CarModel):
    name, precision = "sar", staticmethod(sar)


class LerouxModel(CarModel):
    name, precision = "leroux", staticmethod(leroux)


class IndependentAreas(AreaModel):
    name, independent, neighbours = "iid", True, 1

    def structure(self, builder: Builder) -> Structure:
        return builder.once("iid", iid, builder.schema.places)
