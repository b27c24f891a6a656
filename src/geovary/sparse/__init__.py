"""Sparse symmetric algebra under linear constraints, on arrays alone."""

from geovary.sparse.allocator import reuse_freed_memory
from geovary.sparse.analysis import Analysis
from geovary.sparse.factor import Factor, NotPositiveDefinite
from geovary.sparse.gram import Gram

__all__ = ["Analysis", "Factor", "Gram", "NotPositiveDefinite"]

reuse_freed_memory()
