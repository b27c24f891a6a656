"""From a formula and a table to frozen terms and a latent Gaussian model."""

from geovary.design.coefficients import Coefficient
from geovary.design.design import Design
from geovary.design.effects import Effect, FixedColumn
from geovary.design.predictor import Rows

__all__ = ["Coefficient", "Design", "Effect", "FixedColumn", "Rows"]
