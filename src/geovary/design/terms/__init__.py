"""One class for each kind of term, and one for each model that a field over space or time can have."""

from geovary.design.terms.axes import Axis, Levels
from geovary.design.terms.builder import Builder
from geovary.design.terms.field_models.field_model import AreaModel, MeshModel, TimeModel
from geovary.design.terms.kinds.field_terms import FieldTerm, SpaceTerm, SpaceTimeTerm, TimeTerm
from geovary.design.terms.kinds.group import GroupTerm
from geovary.design.terms.kinds.smooth import CurveTerm, SmoothTerm
from geovary.design.terms.kinds.vary import VaryTerm
from geovary.design.terms.options import Option
from geovary.design.terms.spline_basis import Spline, SplineBasis
from geovary.design.terms.term import Term

__all__ = [
    "AreaModel",
    "Axis",
    "Builder",
    "CurveTerm",
    "FieldTerm",
    "GroupTerm",
    "Levels",
    "MeshModel",
    "Option",
    "SmoothTerm",
    "SpaceTerm",
    "SpaceTimeTerm",
    "Spline",
    "SplineBasis",
    "Term",
    "TimeModel",
    "TimeTerm",
    "VaryTerm",
]
