"""From a formula and a table to frozen terms and a latent Gaussian model."""

from geovary.design.assembly.effects import Effect, FixedColumn
from geovary.design.assembly.predictor_rows import Rows
from geovary.design.design import Design
from geovary.design.queries.coefficients import Coefficient

__all__ = ["Coefficient", "Design", "Effect", "FixedColumn", "Rows"]
