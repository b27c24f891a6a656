"""The models that model= names. Importing a class makes its name known."""

from geovary.terms.field_models import areal, geostatistical, temporal

__all__ = ["areal", "geostatistical", "temporal"]
