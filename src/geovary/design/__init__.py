"""From a formula and a table to frozen terms and a latent Gaussian model."""

from geovary.design.design import Design
from geovary.design.predictor import Rows

__all__ = ["Design", "Rows"]
