"""The model of a field on a mesh."""

from geovary.arrays import Array, Sparse
from geovary.domains.domain import require
from geovary.domains.mesh.mesh import Mesh
from geovary.fields.spatial.aggregation import Coarse
from geovary.fields.spatial.edge_terms import WithEdgeTerms
from geovary.fields.spatial.elements import Elements
from geovary.fields.spatial.matern import anisotropy_hypers, matern, range_hyper
from geovary.fields.structure import Structure
from geovary.formula.encoding.entries import Entries
from geovary.formula.encoding.frame import Frame, Schema
from geovary.parameters.priors import WIDE_SD
from geovary.terms.builder import Builder
from geovary.terms.field_models.field_model import MeshModel
from geovary.terms.options import Option, count, distribution, flag, held, sharing


class MaternModel(MeshModel):
    name, baseline_sd = "matern", WIDE_SD
    range = Option(sharing, "shared")
    range_prior = Option(distribution, None, prior_of="range")
    kappa_prior = Option(distribution, None)
    anisotropy = Option(flag, False)
    vertices = Option(count(3), None)

    @property
    def on_vertices(self) -> bool:
        return self.vertices is None

    def size(self, schema: Schema) -> int:
        mesh = self._with_edge_terms(schema)
        return schema.places + (0 if mesh is None else len(mesh.edges.lengths))

    def unknowns(self, schema: Schema) -> int:
        return self.size(schema) if self.vertices is None else min(self.vertices, schema.places)

    def entries(self, frame: Frame) -> Entries:
        if (mesh := self._with_edge_terms(frame.schema)) is None:
            return frame.place_entries
        if WithEdgeTerms not in frame.cache:
            frame.cache[WithEdgeTerms] = Entries.of(mesh.project_with_edges(frame.table))
        return frame.cache[WithEdgeTerms]

    def _with_edge_terms(self, schema: Schema) -> Mesh | None:
        """The mesh, if this field has a term for each of its edges."""
        mesh = schema.space
        return mesh if isinstance(mesh, Mesh) and mesh.edge_terms and self.on_vertices else None

    def structure(self, builder: Builder) -> Structure:
        mesh = require(builder.schema.space, Mesh, "This field")
        related = "range_prior", "kappa_prior", "anisotropy"
        key, label, agreed = builder.shared(self, "range", *related, label="space")
        extent, given = (
            builder.once("span", mesh.span, builder.places),
            (held(self.range), agreed.kappa_prior),
        )
        reach = builder.once(key, range_hyper, label, extent, agreed.range_prior, *given)
        shape = builder.once((key, "H"), anisotropy_hypers, label) if agreed.anisotropy else None
        if self.vertices is None:
            geometry = mesh.vertices, mesh.triangles, mesh.barrier, mesh.barrier_fraction, mesh.radius
            field = matern(builder.once("elements", Elements, *geometry), reach, shape)
            if mesh.edge_terms:
                return builder.once((WithEdgeTerms, field), WithEdgeTerms, field, mesh.edges.lengths)
            return field
        points = builder.once("points", mesh.positions, builder.places)
        elements, spread = builder.once(
            ("vertices", self.vertices), _coarse_elements, mesh, points, self.vertices
        )
        return Coarse(matern(elements, reach, shape), spread)


def _coarse_elements(mesh: Mesh, points: Array, count: int) -> tuple[Elements, Sparse]:
    from geovary.domains.mesh.coarse_mesh import coarse_mesh

    vertices, triangles, barrier, spread = coarse_mesh(mesh, points, count)
    return Elements(vertices, triangles, barrier, mesh.barrier_fraction, mesh.radius), spread
