"""One class for each kind of term, and one for each model that a field over space or time can have."""

from geovary.terms.axes import Axis, Levels
from geovary.terms.builder import Builder
from geovary.terms.field_models.field_model import AreaModel, MeshModel, TimeModel
from geovary.terms.kinds.field_terms import FieldTerm, SpaceTerm, SpaceTimeTerm, TimeTerm
from geovary.terms.kinds.group import GroupTerm
from geovary.terms.kinds.lags import LagTerm
from geovary.terms.kinds.smooth import CurveTerm, SmoothTerm
from geovary.terms.kinds.threshold import ThresholdTerm
from geovary.terms.kinds.vary import VaryTerm
from geovary.terms.options import Option
from geovary.terms.spline_basis import Spline, SplineBasis
from geovary.terms.term import Term

__all__ = [
    "AreaModel",
    "Axis",
    "Builder",
    "CurveTerm",
    "FieldTerm",
    "GroupTerm",
    "LagTerm",
    "Levels",
    "MeshModel",
    "Option",
    "SmoothTerm",
    "SpaceTerm",
    "SpaceTimeTerm",
    "Spline",
    "SplineBasis",
    "Term",
    "ThresholdTerm",
    "TimeModel",
    "TimeTerm",
    "VaryTerm",
]
