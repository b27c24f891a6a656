"""Independent effects."""

import numpy as np

from geovary.fields.structure import Constant, Structure, diagonal


def iid(levels: int, before: int = 0, after: int = 0) -> Structure:
    """N(0, 1) at each fitted level, and at the new ones `before` and `after` them."""
    return Constant(diagonal(np.ones(before + levels + after)), 0.0)
