"""A field model and a kind of term that the package does not have. Importing this makes their names known."""

import numpy as np
from scipy import sparse

from geovary.fields.iid import iid
from geovary.fields.structure import Constant
from geovary.terms import AreaModel, CurveTerm, Option, Spline, SplineBasis
from geovary.terms.options import count, number


class Blended(AreaModel):
    """Precision s (D - W) + (1 - s) I, between independent areas at s = 0 and Besag's model at s = 1."""

    name = "blended"
    smoothing = Option(number, 0.9)

    def objection(self):
        return None if 0 <= self.smoothing < 1 else "smoothing= must be at least 0 and below 1."

    def structure(self, builder):
        laplacian = sparse.csgraph.laplacian(builder.schema.space.adjacency.astype(float))
        matrix = self.smoothing * laplacian + (1 - self.smoothing) * sparse.eye_array(laplacian.shape[0])
        return Constant(sparse.csr_array(matrix), np.linalg.slogdet(matrix.toarray())[1])


class Steps(CurveTerm):
    """steps(x, bins=5): an independent effect for each of some equally wide intervals of x."""

    kind = call = "steps"
    bins = Option(count(2), 5)

    def axes(self, columns, coder):
        if len(self.over) > 1:
            raise self.error("steps() takes one covariate.")
        x = self.covariates(coder)[0]
        intervals = Spline(self.over[0], x.min(), x.max(), self.bins + 1, degree=0, order=0, cyclic=False)
        return [(SplineBasis((intervals,), "steps"),)] * len(columns)

    def structure(self, builder):
        return iid(self.bins)
